"""Time a training step of the recurrent grid networks beside their plain transcriptions, at the same size.

python benchmarks/grid_step.py [--device cuda] [--size NAME]... [--model NAME]... [--compile]

A step is the forward pass, the loss, its gradient and Adam's update, on 8 windows of 24 + 24 frames. The plain side is
tests/forecast/plain_grid.py in float32; ours is the training loop's own step. Each figure is the median of five.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import torch

from meteocli.forecast.device import choose_device, has_fast_bfloat16
from meteocli.forecast.optimisers import make_optimisers
from meteocli.forecast.step import Step
from meteocli.models.grid.inputs import FrameBatch, FrameShape
from meteocli.models.zoo import ZOO

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.forecast.plain_grid import Plain

RECURRENT = ("st-idn", "convlstm", "predrnn", "mim")
# Cells a side, the preset, and settings. `small` is what the defaults make of the paper's kriged ozone.
SIZES = {"small": (12, None, {}), "medium": (81, None, {"patch": 9, "width": 32}), "paper": (81, "paper", {})}
FRAMES, CONTEXT, WINDOWS = 24, 5, 8


def seconds(step: Callable[[], object], device: torch.device) -> float:
    times = []
    for _ in range(5 + (1 if device.type == "cpu" else 5)):  # a GPU's first steps record the graph
        began = time.perf_counter()
        step()
        torch.ones(1, device=device).item()
        times.append(time.perf_counter() - began)
    return statistics.median(times[-5:])


def build(name: str, size: str, device: torch.device) -> tuple:
    side, preset, settings = SIZES[size]
    options = ZOO[name].configured(preset, settings)
    network = ZOO[name].load_network()(FrameShape(FRAMES, FRAMES, 1, CONTEXT, side, side), options).to(device)
    parts = (torch.randn(WINDOWS, 2 * FRAMES, count, side, side, device=device) for count in (1, CONTEXT))
    return network, options, FrameBatch(*parts)


def stepper(
    forward: Callable, holder: torch.nn.Module, optimiser: torch.optim.Optimizer, batch: FrameBatch
) -> Callable:
    def next_loss(parts: int) -> torch.Tensor:
        frames, context = (part[: WINDOWS // parts] for part in batch[:2])
        return (forward(FrameBatch(frames, context)) - frames[:, :FRAMES]).abs().mean()

    step = Step(holder, next_loss, WINDOWS)
    return lambda: (step(), optimiser.step())


def ours(name: str, size: str, device: torch.device, compiled: bool = False, bfloat16: bool = True) -> float:
    network, options, batch = build(name, size, device)
    if compiled:
        network.compile_cells()
    with mock.patch("meteocli.forecast.device.has_fast_bfloat16", return_value=bfloat16 and has_fast_bfloat16(device)):
        return seconds(stepper(network, network, make_optimisers(network, options)[0], batch), device)


def plain(name: str, size: str, device: torch.device) -> float:
    """Without autocast or a graph, but like ours in parts if the batch does not fit."""
    network, _, batch = build(name, size, device)
    forward = Plain(name, network)
    with torch.no_grad():
        forward(FrameBatch(batch.frames[:1], batch.context[:1]))  # which copies the weights
    weights = torch.nn.ParameterList(forward.weights.values())
    forward.weights = dict(zip(forward.weights, weights, strict=True))
    with (
        mock.patch("meteocli.forecast.device.has_fast_bfloat16", return_value=False),
        mock.patch.dict("os.environ", METEOCLI_CUDA_GRAPHS="off"),
    ):
        return seconds(stepper(forward, weights, torch.optim.Adam(weights.parameters()), batch), device)


def report(name: str, size: str, device: torch.device, compiled: bool = False) -> None:
    reference = plain(name, size, device)
    sides = {"compiled" if compiled else "ours": ours(name, size, device, compiled)}
    if has_fast_bfloat16(device) and not compiled:
        sides["ours in float32"] = ours(name, size, device, bfloat16=False)
    figures = ", ".join(f"{side} {1000 * own:.0f} ms ({reference / own:.1f}×)" for side, own in sides.items())
    print(f"{name}, {size}: plain {1000 * reference:.0f} ms, {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--size", action="append", choices=SIZES)
    parser.add_argument("--model", action="append", choices=RECURRENT)
    parser.add_argument("--compile", action="store_true")
    arguments = parser.parse_args()
    device = choose_device(arguments.device)
    print(f"On {device.type}, with {torch.get_num_threads()} threads")
    for size in arguments.size or ["small", "medium"]:
        for name in arguments.model or RECURRENT:
            report(name, size, device, arguments.compile)


if __name__ == "__main__":
    main()
