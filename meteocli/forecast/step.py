"""A training step's forward and backward pass: in parts where memory is short, and replayed as a graph on CUDA."""

import logging
import os
import warnings
from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from meteocli.errors import MeteoError
from meteocli.forecast import team
from meteocli.forecast.device import autocast, is_out_of_memory

log = logging.getLogger(__name__)

# Draws one of so many equal parts of a batch, and returns its mean loss. It must be the same work at every step, with
# whatever varies held in tensors on the device, because a CUDA graph replays its kernels and not its Python.
NextLoss = Callable[[int], Tensor]

_STEPS_BEFORE_GRAPH = 3  # in which cuDNN picks its kernels and the optimiser makes its state
_LARGEST_MEMORY_SHARE = 0.45  # a graph keeps its memory, and validation needs some too


class Step:
    """A call leaves a batch's gradients in the network, and returns its loss without waiting for the device."""

    def __init__(self, network: nn.Module, next_loss: NextLoss, batch: int, parts: int = 1) -> None:
        self.network, self.next_loss, self.batch, self.parts = network, next_loss, batch, parts
        self.device = next(network.parameters()).device
        self._graphed = self._new_graph()
        self._shared: DistributedDataParallel | None = None
        if team.size() > 1:
            self._shared = self._in_every_process()

    @property
    def is_graph(self) -> bool:
        return self._graphed is not None and self._graphed.graph is not None

    def __call__(self) -> Tensor:
        while True:
            try:
                return self._graphed(self._passes) if self._graphed else self._passes()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
            self._split()  # outside the handler, whose traceback holds on to the failed step's tensors

    def _passes(self) -> Tensor:
        self.network.zero_grad()
        losses = []
        for part in range(1, self.parts + 1):
            with self._shared.no_sync() if self._shared and part < self.parts else nullcontext():
                with autocast(self.device):
                    loss = (self._shared or self.next_loss)(self.parts * team.size()) / self.parts
                loss.backward()
            losses.append(loss.detach())
        return torch.stack(losses).sum()

    def _in_every_process(self) -> DistributedDataParallel:
        """A trial step finds how many parts fit, as no process can retry alone later, and any unused weights."""
        self()
        self.parts = int(max(parts for [parts] in team.gathered(self.parts)))
        has_unused = any(weights.grad is None for weights in self.network.parameters() if weights.requires_grad)
        return DistributedDataParallel(_Loss(self.network, self.next_loss), find_unused_parameters=has_unused)

    def _split(self) -> None:
        if self._shared:
            raise MeteoError("A batch no longer fits in memory.", "--set a smaller batch, or start more processes.")
        if self.parts >= self.batch:
            raise MeteoError(
                f"Even one case at a time does not fit in the memory of the {self.device.type.upper()} device.",
                "--set a smaller width or fewer layers, or shorten --history or --horizon.",
            )
        self.parts, self._graphed = min(2 * self.parts, self.batch), self._new_graph()
        log.info(f"A batch does not fit in memory, so it now runs in {self.parts} parts.")

    def _new_graph(self) -> "_Graphed | None":
        wanted = self.device.type == "cuda" and team.size() == 1 and os.environ.get("METEOCLI_CUDA_GRAPHS") != "off"
        return _Graphed() if wanted else None


class _Loss(nn.Module):
    """DistributedDataParallel wants the whole forward pass in one module."""

    def __init__(self, network: nn.Module, next_loss: NextLoss) -> None:
        super().__init__()
        self.network, self.next_loss = network, next_loss

    def forward(self, parts: int) -> Tensor:
        return self.next_loss(parts)


class _Graphed:
    """Small networks spend a GPU's time on launching kernels. A graph launches all of a step's at once."""

    def __init__(self) -> None:
        self.graph: torch.cuda.CUDAGraph | None = None
        self._calls, self._stream, self._loss = 0, torch.cuda.Stream(), torch.empty(0)
        torch.cuda.reset_peak_memory_stats()

    def __call__(self, passes: Callable[[], Tensor]) -> Tensor:
        self._calls += 1
        if self._calls == _STEPS_BEFORE_GRAPH + 1:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                if _can_be_replayed(passes):
                    self._record(passes)
            torch.cuda.current_stream().wait_stream(self._stream)
        if self.graph is None:
            return passes()
        self.graph.replay()
        return self._loss

    def _record(self, passes: Callable[[], Tensor]) -> None:
        generator = torch.cuda.default_generators[torch.cuda.current_device()]
        graph, random_state = torch.cuda.CUDAGraph(), generator.clone_state()
        try:
            with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                self._loss = passes()
            self.graph = graph
        except RuntimeError as error:
            generator.graphsafe_set_state(random_state)  # a failed recording leaves it unusable
            log.warning(f"Training goes on without a CUDA graph: {str(error).splitlines()[0]}")


def _can_be_replayed(passes: Callable[[], Tensor]) -> bool:
    """Rehearse a step: it must leave memory to spare, never wait for the device, and draw nothing on the host."""
    host_random, mode = torch.get_rng_state(), torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            passes()
        finally:
            torch.cuda.set_sync_debug_mode(mode)
    waits = any("called a synchronizing" in str(warning.message) for warning in caught)
    room = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved()
    is_small = torch.cuda.max_memory_allocated() < _LARGEST_MEMORY_SHARE * room
    return is_small and not waits and torch.equal(host_random, torch.get_rng_state())
