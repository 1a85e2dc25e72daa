"""Time a training step of informer and fedformer beside NeuralForecast's, at the same size and batch.

python benchmarks/transformer_step.py        (needs: pip install neuralforecast)

A step is the forward pass, the MAE, its gradient and Adam's update, on one series with 8 calendar features, 48 steps
in and 24 out. Cutting the windows is left out on both sides. The two take turns, and each figure is a median.
"""

import logging
import statistics
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from neuralforecast.models import FEDformer, Informer

from meteocli.forecast.optimisers import make_optimisers
from meteocli.models.inputs import Batch, Shape
from meteocli.models.zoo import ZOO

HISTORY, HORIZON, CALENDAR = 48, 24, 8
# Width, feed-forward width and batch. NeuralForecast's FEDformer only runs with 8 heads.
SIZES = {"our default": (32, 64, 64), "its default": (128, 32, 128), "paper": (512, 2048, 32)}
ROUNDS = 5


def stepper(forward: Callable[[], torch.Tensor], optimiser: torch.optim.Optimizer, bfloat16: bool) -> Callable:
    def step() -> float:
        started = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            loss = forward().float().abs().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return time.perf_counter() - started

    return step


def steps_of(name: str, width: int, hidden: int, rows: int) -> dict[str, Callable]:
    past, known = torch.randn(rows, 1, HISTORY, 1), torch.randn(rows, 1, HISTORY + HORIZON, CALENDAR)
    heads = 8 if name == "fedformer" or width > 128 else {32: 2, 128: 4}[width]
    # NeuralForecast's FEDformer has one moving average, not a mixture.
    extra = {"experts": 1} if name == "fedformer" else {}
    options = replace(ZOO[name].options, width=width, hidden=hidden, heads=heads, **extra)
    shape = Shape(HISTORY, HORIZON, 24, 1, 1, CALENDAR, 0, 0, np.zeros((1, 2)))
    ours = ZOO[name].load_network()(shape, options)
    batch = Batch(**dict.fromkeys(Batch._fields, torch.zeros(rows, 1)) | {"past": past, "known": known})
    same = {"modes": options.modes} if name == "fedformer" else {"factor": options.factor}
    theirs = (FEDformer if name == "fedformer" else Informer)(
        h=HORIZON,
        input_size=HISTORY,
        futr_exog_list=[f"c{i}" for i in range(CALENDAR)],
        hidden_size=width,
        conv_hidden_size=hidden,
        n_head=heads,
        dropout=options.dropout,
        encoder_layers=options.encoder_layers,
        decoder_layers=options.decoder_layers,
        **same,
    )
    windows = {"insample_y": past[:, 0], "futr_exog": known[:, 0]}
    sides = {
        "ours": (lambda: ours(batch), make_optimisers(ours, options)[0]),
        "theirs": (lambda: theirs(windows), torch.optim.Adam(theirs.parameters(), 1e-4)),
    }
    precisions = {"float32": False, "bfloat16": True}
    return {f"{side} {label}": stepper(*sides[side], low) for side in sides for label, low in precisions.items()}


def main() -> None:
    logging.disable(logging.INFO)
    print(f"Milliseconds a step, on {torch.get_num_threads()} threads")
    for name in ("informer", "fedformer"):
        for size, numbers in SIZES.items():
            steps = steps_of(name, *numbers)
            for label, step in list(steps.items()):
                try:
                    step()
                except (RuntimeError, NotImplementedError):  # its Fourier transforms refuse bfloat16
                    if label != "theirs bfloat16":
                        raise
                    del steps[label]
            rounds = [[step() for step in steps.values()] for _ in range(ROUNDS)]
            medians = [1000 * statistics.median(times) for times in zip(*rounds, strict=True)]
            print(f"{name}, {size}:", ", ".join(f"{label} {ms:.1f}" for label, ms in zip(steps, medians, strict=True)))


if __name__ == "__main__":
    main()
