"""What a grid network's training will cost, worked out before it starts from one window on a corner of the grid."""

import copy
import logging
import math
import time
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from meteocli.errors import MeteoError
from meteocli.forecast.budget import Budget
from meteocli.forecast.device import autocast
from meteocli.forecast.model_file import Model
from meteocli.models.grid.inputs import FrameBatch
from meteocli.models.grid.options import GridOptions

log = logging.getLogger(__name__)

MAX_CPU_WINDOW_BYTES = 12e9
_CPU_BYTES_AT_ONCE = 4e9
_CORNER = 12  # cells a side, or four patches
_PASSES = 3  # a step's arithmetic, in forward passes
_CONVOLVING_SHARE = 0.35  # of a step's time; the rest goes to activations and copies
_SECONDS_A_CALL = {"cpu": 4e-4, "cuda": 5e-5, "mps": 4e-4}  # of a convolution and what goes with it, however small
_LARGE_PRODUCTS = 1e10
_COMPILED_FROM_SECONDS = 300
_SMALLER = "--set a larger patch or coarsen, or a smaller width or fewer layers"


@dataclass(frozen=True)
class Cost:
    """Of one window."""

    calls: int  # of convolutions
    products: float  # multiplications in the forward pass
    memory: float  # bytes kept for the backward pass


@dataclass(frozen=True)
class Plan:
    parameters: int
    memory: float  # bytes, for a whole batch
    parts: int
    validation_windows: int
    compiles: bool


def plan_run(model: Model, network: nn.Module, window: FrameBatch, budget: Budget) -> Plan:
    """Say what the run will take, and refuse one that cannot work."""
    options, device, cost = cast(GridOptions, model.options), window.frames.device, cost_of(network, window)
    on_cuda, is_large = device.type == "cuda", cost.products > _LARGE_PRODUCTS
    room = 0.6 * torch.cuda.mem_get_info(device)[0] if on_cuda else _CPU_BYTES_AT_ONCE
    parts = math.ceil(options.batch / max(1, room // cost.memory))
    arithmetic = _PASSES * options.batch * cost.products / _products_a_second(device) / _CONVOLVING_SHARE
    seconds = arithmetic + parts * cost.calls * _SECONDS_A_CALL[device.type]
    left = budget.seconds - budget.elapsed() if budget.steps is None else budget.steps * seconds
    parameters, memory = sum(weights.numel() for weights in network.parameters()), options.batch * cost.memory
    log.info(
        f"{model.name} has {parameters:,} parameters and reads {' × '.join(map(str, window.frames.shape[3:]))} cells. "
        f"A step will take about {_rough_time(seconds)} and {_rough_size(memory)}"
        + (f", in {parts} parts of {_rough_size(memory / parts)}" if parts > 1 else "")
        + (f"; {budget.steps:,} steps, about {_rough_time(left)}." if budget.steps else ".")
    )
    if not on_cuda and cost.memory > MAX_CPU_WINDOW_BYTES:
        raise MeteoError(
            f"One window needs {_rough_size(cost.memory)}, over the limit of {_rough_size(MAX_CPU_WINDOW_BYTES)}.",
            f"{_SMALLER}.",
        )
    if is_large and budget.steps is None and 3 * seconds > left:
        raise MeteoError(
            f"The time limit is too short for steps of {_rough_time(seconds)}.",
            f"Give a longer --time-limit, or --steps; use a GPU; or {_SMALLER}.",
        )
    validation_windows = 320 if on_cuda else 8 if is_large else 160
    worth_compiling = on_cuda and is_large and left >= _COMPILED_FROM_SECONDS
    compiles = options.compile == "on" or (options.compile == "auto" and worth_compiling)
    return Plan(parameters, memory, parts, validation_windows, compiles)


def cost_of(network: nn.Module, window: FrameBatch) -> Cost:
    network, products = copy.deepcopy(network), []
    kept: dict[int, torch.UntypedStorage] = {}

    def count(layer: nn.Conv2d, inputs: object, output: Tensor) -> None:
        products.append(output.numel() * layer.weight[0].numel())

    def keep(tensor: Tensor) -> Tensor:
        if tensor.shape not in weight_shapes:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor.detach()

    weight_shapes = {weights.shape for weights in network.parameters()}
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.register_forward_hook(count)
    side = max(_CORNER, 4 * max(getattr(network, "patch", [1])))
    corner = FrameBatch(window.frames[..., :side, :side], window.context[..., :side, :side])
    with autocast(window.frames.device), torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        network(corner)
    scale = window.frames.numel() / corner.frames.numel()
    return Cost(len(products), scale * sum(products), scale * sum(storage.nbytes() for storage in kept.values()))


def _products_a_second(device: torch.device) -> float:
    """How fast the device does a middling convolution."""
    side, times = 32 if device.type == "cpu" else 512, []
    frames = torch.zeros(2, 64, side, side, device=device).contiguous(memory_format=torch.channels_last)
    weight = torch.zeros(64, 64, 3, 3, device=device)
    for _ in range(4):
        began = time.perf_counter()
        with autocast(device):
            nn.functional.conv2d(frames, weight, padding=1)[0, 0, 0, 0].item()
        times.append(time.perf_counter() - began)
    return 2 * side**2 * weight.numel() / min(times)


def _rough_time(seconds: float) -> str:
    units = (("days", 86400), ("h", 3600), ("min", 60), ("s", 1))
    unit, size = next(((unit, size) for unit, size in units if seconds >= 2 * size), units[-1])
    return f"{_two_digits(seconds / size)} {unit}"


def _rough_size(size: float) -> str:
    return f"{_two_digits(size / 1e9)} GB" if size >= 1e9 else f"{_two_digits(size / 1e6)} MB"


def _two_digits(number: float) -> str:
    return np.format_float_positional(number, 2, fractional=False, trim="-")
