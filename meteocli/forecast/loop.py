"""The one training loop."""

import copy
import logging
import math
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import nn

from meteocli.errors import MeteoError
from meteocli.forecast import team
from meteocli.forecast.budget import Budget
from meteocli.forecast.checkpoint import Checkpoint
from meteocli.forecast.device import Pacer, autocast
from meteocli.forecast.model_file import Model
from meteocli.forecast.run_state import RunState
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
    options, checkpoint = model.options, budget.checkpoint
    assert isinstance(options, LoopOptions)
    run = RunState(network, options)
    device, validate, began = run.device, autocast(run.device)(validate), budget.elapsed()
    if checkpoint:
        checkpoint.require_same(inputs=model.scaling.get("channels"))
    best_loss = _resume(run, checkpoint, validate) if checkpoint and checkpoint.earlier else validate(run.averaged)
    budget.reserve += 2 * (budget.elapsed() - began)
    if checkpoint and checkpoint.earlier:
        budget.resume(**checkpoint.earlier["state"]["budget"])
    note, cut_short, stopped_by = "", False, 0

    def check() -> None:
        nonlocal best_loss, note
        losses = run.total.item() / (run.done - run.checked), validate(run.averaged), best_loss
        train_loss, valid_loss, best_loss = team.gathered(*losses)[0]
        if not math.isfinite(train_loss + valid_loss):
            raise MeteoError(f"Training diverged by step {run.done}.", "Run qc first, or --set a lower learning_rate.")
        for name, value in (("step", run.done), ("train", train_loss), ("valid", valid_loss)):
            run.curves[name].append(value)
        run.checked, run.stalled, note = (
            run.done,
            run.stalled + 1,
            f"loss {train_loss:.4f}, validation {valid_loss:.4f}",
        )
        log.debug(f"Step {run.done}: {note}")
        run.total.zero_()
        if valid_loss < best_loss:
            best_loss, run.best_step, run.stalled = valid_loss, run.done, 0
            run.best = copy.deepcopy(run.averaged.state_dict())

    listening = checkpoint.listening() if checkpoint else nullcontext()
    with team.joined(device), listening, task(f"Training {model.name}", 1) as update:
        _take_own_part(run, budget)
        step, pacer = Step(network, next_loss, options.batch, parts), Pacer(device)
        while not (budget.is_spent(run.done) or cut_short or stopped_by or run.stalled >= options.patience):
            rate, steps = team.gathered(options.learning_rate * budget.rate(run.done), budget.steps or 0)[0]
            budget.steps = int(steps) or None
            before_step(run.done)
            run.total += step()
            for optimiser in run.optimisers:
                for group in optimiser.param_groups:
                    group["lr"] = rate
                optimiser.step()
            pacer.end_step()
            run.done = done = run.done + 1
            stops = team.gathered(budget.is_overdue(), checkpoint.signal if checkpoint else 0)
            cut_short, stopped_by = bool(stops[0][0]) and not budget.is_spent(done), int(max(own[1] for own in stops))
            due = cut_short or budget.is_spent(done)
            due |= done - run.checked >= max(_FIRST_VALIDATION, _VALIDATION_SPACING * done)
            if due or done % _AVERAGE_EVERY == 0:
                _blend(run.averaged, network, min(1.0, _AVERAGE_EVERY / (options.averaging * done)))
                update(budget.share(done), note)
            if due:
                check()
            if checkpoint and (stopped_by or checkpoint.is_due()) and not team.rank():
                checkpoint.save(run.counts() | {"budget": budget.spent()}, run.arrays())
        if stopped_by and run.done > run.checked:
            check()
    budget.close_after(run.done)
    if cut_short:
        log.warning("The time limit cut the last steps short, so --steps will not reproduce this model exactly.")
    network.load_state_dict(run.best)
    model.curves = run.curves
    model.training |= {"steps": budget.steps, "steps_run": run.done, "best_step": run.best_step, "device": device.type}
    if stopped_by:
        model.training["interrupted"] = signal.Signals(stopped_by).name
    if team.size() > 1:
        model.training["processes"] = team.size()
    if device.type == "cuda":
        model.training["cuda_graph"] = step.is_graph


def _resume(run: RunState, checkpoint: Checkpoint, validate: Callable[[nn.Module], float]) -> float:
    """Returns the best weights' loss, measured afresh since late observations may have come in."""
    try:
        run.restore(checkpoint.earlier["state"], checkpoint.arrays)
    except (RuntimeError, KeyError, ValueError) as error:
        raise checkpoint.mismatch("network") from error
    log.info(f"Resuming after step {run.done:,}.")
    best = copy.deepcopy(run.averaged).to(run.device)
    best.load_state_dict(run.best)
    with torch.random.fork_rng(devices=[run.device] if run.device.type == "cuda" else []):
        return validate(best)


def _take_own_part(run: RunState, budget: Budget) -> None:
    """Under torchrun, the other processes draw other cases than the first, and go by its clock."""
    if len({done for [done] in team.gathered(run.done)}) > 1:
        raise MeteoError("Only some of the processes found the run to resume.", "Give -o a file that all can see.")
    if team.rank():
        torch.manual_seed(hash((torch.initial_seed(), team.rank(), run.done)))
        budget.seconds = math.inf


@torch.no_grad()
def _blend(averaged: nn.Module, network: nn.Module, weight: float) -> None:
    pairs = zip(averaged.state_dict().values(), network.state_dict().values(), strict=True)
    slow, fast = zip(*(pair for pair in pairs if pair[0].is_floating_point()), strict=True)
    torch._foreach_lerp_(slow, fast, weight)
