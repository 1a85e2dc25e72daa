"""A training step's forward and backward pass: in parts where memory is short, and replayed as a graph on CUDA."""

import logging
import os
import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn

from meteocli.errors import MeteoError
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
        for _ in range(self.parts):
            with autocast(self.device):
                loss = self.next_loss(self.parts) / self.parts
            loss.backward()
            losses.append(loss.detach())
        return torch.stack(losses).sum()

    def _split(self) -> None:
        if self.parts >= self.batch:
            raise MeteoError(
                f"Even one case at a time does not fit in the memory of the {self.device.type.upper()} device.",
                "--set a smaller width or fewer layers, or shorten --history or --horizon.",
            )
        self.parts, self._graphed = min(2 * self.parts, self.batch), self._new_graph()
        log.info(f"A batch does not fit in memory, so it now runs in {self.parts} parts.")

    def _new_graph(self) -> "_Graphed | None":
        wanted = self.device.type == "cuda" and os.environ.get("METEOCLI_CUDA_GRAPHS") != "off"
        return _Graphed() if wanted else None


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
