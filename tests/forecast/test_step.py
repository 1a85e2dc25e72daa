"""Splitting a batch that does not fit, and schedules that follow the run's length."""

import itertools

import pytest
import torch
from torch import nn

from meteocli.errors import MeteoError
from meteocli.forecast.budget import Budget
from meteocli.forecast.step import Step

CASES = torch.arange(24.0).view(8, 3) / 8  # exact in bfloat16


def step_with_room_for(cases, error):
    network, drawn = nn.Linear(3, 1), itertools.count()

    def next_loss(parts):
        if len(CASES) // parts > cases:
            network(CASES).sum().backward()  # a failed step leaves some gradients behind
            raise error
        return network(CASES.chunk(parts)[next(drawn) % parts]).float().mean()

    return Step(network, next_loss, len(CASES))


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA"),
        RuntimeError("MPS backend out of memory"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
    ],
)
def test_a_batch_that_does_not_fit_gives_the_same_gradient_in_parts(error):
    step = step_with_room_for(3, error)
    loss = step()
    assert step.parts == 4
    torch.testing.assert_close(step.network.weight.grad[0], CASES.mean(0))
    torch.testing.assert_close(loss, step.network(CASES).mean(), atol=0.02, rtol=0)


def test_a_single_case_that_does_not_fit_is_a_clear_error():
    with pytest.raises(MeteoError, match="one case at a time"):
        step_with_room_for(0, torch.OutOfMemoryError())()


def test_other_errors_are_not_taken_for_a_lack_of_memory():
    with pytest.raises(RuntimeError, match="shapes"):
        step_with_room_for(3, RuntimeError("shapes differ"))()


@pytest.mark.parametrize("seconds", [1, 2.57, 30])
def test_fading_scales_to_a_timed_run_and_its_steps_repeat_it(seconds, monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(Budget, "elapsed", lambda self: next(ticks) / 100)

    def schedule(budget):
        rows = []
        while not budget.is_spent(len(rows)):
            rows.append((budget.rate(len(rows)), budget.fading(len(rows), until=0.5)))
        return rows

    timed = Budget(seconds=seconds, settles_at=0.1)
    rows = schedule(timed)
    assert rows == schedule(Budget(steps=timed.steps, settles_at=0.1))
    shares = [rows[int(share * len(rows))][1] for share in (0.05, 0.3, 0.52)]
    assert shares == pytest.approx([1, 0.5, 0], abs=0.03)
