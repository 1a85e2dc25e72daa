"""The one training loop."""

import copy
import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import nn

from meteocli.errors import MeteoError
from meteocli.forecast.budget import Budget
from meteocli.forecast.device import Pacer, autocast
from meteocli.forecast.model_file import Model
from meteocli.forecast.optimisers import make_optimisers
from meteocli.forecast.step import NextLoss, Step
from meteocli.models.options import LoopOptions
from meteocli.progress import task

log = logging.getLogger(__name__)

_FIRST_VALIDATION = 25
_VALIDATION_SPACING = 0.12  # of the steps so far, so that validating takes a shrinking share of the time
_AVERAGE_EVERY = 4


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch without disturbing the caller's random numbers."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield


def train_network(
    model: Model,
    network: nn.Module,
    budget: Budget,
    next_loss: NextLoss,
    validate: Callable[[nn.Module], float],
    parts: int = 1,
    before_step: Callable[[int], object] = lambda done: None,
) -> None:
    """Train until the budget is spent or validation stalls, and leave the best averaged weights in `network`.

    A batch runs in `parts` parts, or in more if it does not fit. The model gets the run's record and curves.
    """
    options, device = model.options, next(network.parameters()).device
    assert isinstance(options, LoopOptions)
    optimisers = make_optimisers(network, options)
    # Moving the copy packs an LSTM's weights together again, as cuDNN needs them.
    averaged = copy.deepcopy(network).to(device).eval().requires_grad_(False)
    step, pacer, validate = Step(network, next_loss, options.batch, parts), Pacer(device), autocast(device)(validate)
    curves: dict[str, list[float]] = {"step": [], "train": [], "valid": []}
    began = budget.elapsed()
    best_loss, best_step, best_state = validate(averaged), 0, copy.deepcopy(averaged.state_dict())
    budget.reserve += 2 * (budget.elapsed() - began)
    done, checked, stalled, note, total = 0, 0, 0, "", torch.zeros((), device=device)
    finished = False
    with task(f"Training {model.name}", 1) as update:
        while not finished:
            rate = options.learning_rate * budget.rate(done)
            before_step(done)
            total += step()
            for optimiser in optimisers:
                for group in optimiser.param_groups:
                    group["lr"] = rate
                optimiser.step()
            pacer.end_step()
            done += 1
            cut_short = budget.is_overdue() and not budget.is_spent(done)
            finished = budget.is_spent(done) or cut_short
            due = finished or done - checked >= max(_FIRST_VALIDATION, _VALIDATION_SPACING * done)
            if due or done % _AVERAGE_EVERY == 0:
                _blend(averaged, network, min(1.0, _AVERAGE_EVERY / (options.averaging * done)))
                update(budget.share(done), note)
            if not due:
                continue
            train_loss, valid_loss = total.item() / (done - checked), validate(averaged)
            if not math.isfinite(train_loss + valid_loss):
                raise MeteoError(f"Training diverged by step {done}.", "Run qc first, or --set a lower learning_rate.")
            for name, value in (("step", done), ("train", train_loss), ("valid", valid_loss)):
                curves[name].append(value)
            checked, stalled, note = done, stalled + 1, f"loss {train_loss:.4f}, validation {valid_loss:.4f}"
            total.zero_()
            if valid_loss < best_loss:
                best_loss, best_step, best_state, stalled = valid_loss, done, copy.deepcopy(averaged.state_dict()), 0
            finished |= stalled >= options.patience
    budget.close_after(done)
    if cut_short:
        log.warning("The time limit cut the last steps short, so --steps will not reproduce this model exactly.")
    network.load_state_dict(best_state)
    model.curves = curves
    model.training |= {"steps": budget.steps, "steps_run": done, "best_step": best_step, "device": device.type}
    if device.type == "cuda":
        model.training["cuda_graph"] = step.is_graph


@torch.no_grad()
def _blend(averaged: nn.Module, network: nn.Module, weight: float) -> None:
    pairs = zip(averaged.state_dict().values(), network.state_dict().values(), strict=True)
    slow, fast = zip(*(pair for pair in pairs if pair[0].is_floating_point()), strict=True)
    torch._foreach_lerp_(slow, fast, weight)
