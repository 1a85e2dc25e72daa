"""The forecast that a grid network corrects: for each lead, one regression that all cells share.

It reads a cell's recent departures and running daily cycle; the weather around it, whose slope tells what the usual
wind will bring; and the mean over the grid, which fades at another pace than local weather. All but the last have
weights that follow the time of day, and the more so where the daily cycle is large.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from meteocli.forecast.frames import Frames

_FITTED_VALUES = 1_000_000  # cases × leads × cells
_FITTED_CELLS = 48
_VALUES_AT_ONCE = 300_000
_PENALTIES = (0.001, 0.003, 0.01, 0.03, 0.1, 1)
_BLURS = (1.5, 4.5)  # standard deviations, in cells
_SPELL_DAYS = 10
_SPELL_WEIGHT = 0.7
_PERSISTENCE_SHARE = 0.25
_OWN, _AROUND, _CLOCK = 9, 4 * len(_BLURS), 3
_SAME_TIME, _NOW, _A_DAY_AGO = 0, 5, 7  # among a cell's own predictors
_TERMS = (1 + _CLOCK) * (_OWN + _AROUND) + _OWN


class FirstGuess:
    """Its weights are `lead, target, term`. Until they are fitted, the guess is the climate."""

    def __init__(self, frames: Frames) -> None:
        self.frames, device, per_day, horizon = frames, frames.device, frames.per_day, frames.model.horizon
        self._same_time_of_day = torch.arange(horizon, device=device) % per_day + 1 - per_day
        self._last_day = torch.arange(-per_day, 1, device=device)
        self._blurs = [[_blur(length, reach).to(device) for length in frames.size] for reach in _BLURS]
        weights = frames.model.arrays.get("first_guess")
        self.weights = (torch.zeros(horizon, frames.targets, _TERMS) if weights is None else torch.tensor(weights)).to(
            device
        )

    def __call__(self, issues: Tensor) -> Tensor:
        """Scaled departures, `case, lead, target, y, x`."""
        own = self._own(self.frames, issues)
        with torch.autocast(self.frames.device.type, enabled=False):
            overall = (self._regional(own, issues) * self.weights[..., -_OWN:]).sum(-1)
            return self._weighted([*own, *self._around(issues)], self.frames, issues) + overall[..., None, None]

    def own_part(self, frames: Frames, issues: Tensor) -> Tensor:
        """The part that comes from each cell's own past, which can be had on a finer grid too."""
        return self._weighted(self._own(frames, issues), frames, issues)

    def fit(self, training: Tensor, validation: Tensor) -> float:
        """Ridge regression, with the penalty that does best on `validation`, which is returned."""
        sums, (normal, moments) = self._sums(training), self._sums(validation)

        def squared_error(penalty: float) -> float:
            weights = _solved(*sums, penalty)
            return float((weights.mT @ (normal @ weights - 2 * moments)).sum())

        penalty = min(_PENALTIES, key=squared_error)
        self._adopt(_solved(*sums, penalty))
        return penalty

    def refit(self, issues: Tensor, penalty: float, hedge: float = 0) -> None:
        """A `hedge` from 0 to 1 prepares for weather that a record of a few weeks has not seen.

        Such a record's climate is one kind of weather, and the regression learns to return to it. So it also learns
        from made-up spells with a larger or smaller daily cycle, and it is blended with damped persistence.
        """
        frames, (normal, moments) = self.frames, self._sums(issues)
        days = torch.arange(len(frames.past), device=frames.device).view(-1, 1, 1, 1) / frames.per_day
        for wave in (torch.sin, torch.cos) if hedge else ():
            spells = frames.with_weather(frames.swing() * wave(math.pi * days / _SPELL_DAYS))
            more_normal, more_moments = (hedge * _SPELL_WEIGHT * part for part in FirstGuess(spells)._sums(issues))
            normal, moments = normal + more_normal, moments + more_moments
        # Yesterday, plus today's departure from it, which fades within half a day.
        damped = torch.zeros_like(moments)
        fading = torch.exp(-2 * torch.arange(1, len(damped) + 1) / frames.per_day).view(-1, 1, 1)
        damped[:, :, _SAME_TIME], damped[:, :, _NOW], damped[:, :, _A_DAY_AGO] = 1, fading, -fading
        self._adopt(_solved(normal, moments, penalty).lerp(damped, hedge * _PERSISTENCE_SHARE))

    def _adopt(self, weights: Tensor) -> None:
        self.frames.model.arrays["first_guess"] = weights[..., 0].float().numpy()
        self.weights = weights[..., 0].float().to(self.frames.device)

    def _sums(self, issues: Tensor) -> tuple[Tensor, Tensor]:
        """The normal equations, as means over a sample of the issues and cells."""
        frames, generator = self.frames, torch.Generator().manual_seed(0)
        cells, horizon = frames.size[0] * frames.size[1], frames.model.horizon
        ever_seen = frames.reporting.any(0).any(0).flatten().nonzero()[:, 0]
        chosen = torch.randperm(len(issues), generator=generator)[
            : max(200, _FITTED_VALUES // horizon // _FITTED_CELLS)
        ]
        normal, moments, count = torch.zeros(()), torch.zeros(()), torch.zeros(())
        for part in issues[chosen].split(max(1, _VALUES_AT_ONCE // horizon // max(cells, 8 * _FITTED_CELLS))):
            some = ever_seen[torch.randperm(len(ever_seen), generator=generator)[:_FITTED_CELLS]]
            own, truth = self._own(frames, part), frames.ahead(part).flatten(3)[..., some]
            local = torch.stack([x.flatten(3)[..., some].expand_as(truth) for x in (*own, *self._around(part))], -1)
            daily = local * frames.daily_range.flatten(1)[:, some, None]
            terms = [local, *(daily * wave.view(-1, 1, 1, 1, 1) for wave in self._clock(part).T)]
            x = torch.cat([*terms, self._regional(own, part)[:, :, :, None].expand(*truth.shape, -1)], -1)
            x, y = (
                v.movedim(0, 2).flatten(2, 3) for v in (x * ~truth.isnan()[..., None], truth.nan_to_num()[..., None])
            )
            normal, moments = normal + (x.mT @ x).cpu().double(), moments + (x.mT @ y).cpu().double()
            count = count + (~truth.isnan()).sum((0, 3)).cpu()[..., None, None]
        return normal / (count + 1), moments / (count + 1)

    def _weighted(self, predictors: list[Tensor], frames: Frames, issues: Tensor) -> Tensor:
        weights = self.weights[..., :-_OWN].unflatten(-1, (1 + _CLOCK, -1))[..., : len(predictors)]
        daily = torch.einsum("nc,lkcp->pnlk", self._clock(issues), weights[:, :, 1:])
        both = torch.stack([weights[:, :, 0].movedim(-1, 0)[:, None].expand_as(daily), daily], 1)[..., None, None]
        sums = both[0] * predictors[0]
        for weight, predictor in zip(both[1:], predictors[1:], strict=True):
            sums.addcmul_(weight, predictor)
        return sums[0].addcmul(sums[1], frames.daily_range)

    def _clock(self, issues: Tensor) -> Tensor:
        return pad(self.frames.clock[self.frames.rows(issues)], (1, 0), value=1.0)

    def _own(self, frames: Frames, issues: Tensor) -> list[Tensor]:
        """Predictors as `case, lead or 1, target, y, x`."""
        rows, past = frames.rows(issues)[:, None], frames.past[:, : frames.targets]
        day, same_time = past[rows + self._last_day], rows + self._same_time_of_day
        recent = [day[:, -1:], day[:, -2:-1], day[:, :1], day[:, 1:].mean(1, keepdim=True)]
        cycles = [cycle[when] for cycle in frames.cycles for when in (same_time, rows - frames.per_day)]
        return [past[same_time], *cycles, *recent]

    def _around(self, issues: Tensor) -> list[Tensor]:
        """At each blur: the last two frames, and the last one's slope along both axes."""
        frames, predictors = self.frames, []
        rows = frames.rows(issues)[:, None] + self._last_day[-2:]
        values, present = frames.past[:, : frames.targets][rows], frames.reporting[rows].float()
        for reach, (down, across) in zip(_BLURS, self._blurs, strict=True):
            before, now = ((down @ values @ across) / (down @ present @ across + 0.01)).chunk(2, 1)
            edged = pad(now, (1, 1, 1, 1, 0, 0), "replicate") * reach
            slopes = edged[..., 2:, 1:-1] - edged[..., :-2, 1:-1], edged[..., 1:-1, 2:] - edged[..., 1:-1, :-2]
            predictors += [now, before, *slopes]
        return predictors

    def _regional(self, own: list[Tensor], issues: Tensor) -> Tensor:
        present = self.frames.reporting[self.frames.rows(issues)[:, None]].float()
        shares = present / present.sum((3, 4), keepdim=True).clamp(min=1)
        return torch.stack(torch.broadcast_tensors(*((part * shares).sum((3, 4)) for part in own)), -1)


def _blur(length: int, reach: float) -> Tensor:
    distance = torch.arange(length)[:, None] - torch.arange(length)
    return torch.exp(-0.5 * (distance / reach) ** 2) * (distance.abs() <= 4 * reach)


def _solved(normal: Tensor, moments: Tensor, penalty: float) -> Tensor:
    return torch.linalg.solve(normal + penalty * torch.eye(_TERMS), moments)
