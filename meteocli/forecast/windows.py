"""Cutting windows on the device, and turning a network's corrections back into weather."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from meteocli.data.blocks import block_length
from meteocli.data.persistence import steps_per_day
from meteocli.forecast.channels import from_vector, target_channels
from meteocli.forecast.device import home_for
from meteocli.forecast.features import CLIP, bridge, build_features
from meteocli.forecast.model_file import Model
from meteocli.forecast.series import Series, place_blocks
from meteocli.models.inputs import Batch, Shape

_BASELINE_CASES = 40_000
_GUIDANCE_PENALTY = 0.1


class Cases(NamedTuple):
    issues: Tensor  # case: a row of the series
    places: Tensor  # case, place

    def take(self, which: Tensor | slice) -> "Cases":
        return Cases(self.issues[which], self.places[which])


class Windows:
    """A network predicts `(truth - baseline) / error`: the baseline is the climate plus a fading departure from it."""

    def __init__(self, model: Model, series: Series, device: torch.device, memory: bool = False) -> None:
        self.model, self.device = model, device
        features = build_features(model, series, memory)
        self._rows, self._home = features["past"].shape[1], home_for(sum(a.nbytes for a in features.values()), device)
        self._series = {name: array.flatten(0, 1).to(self._home) for name, array in features.items()}
        self._guidance = None
        if series.guidance is not None:
            self._guidance = [torch.from_numpy(part).to(device) for part in series.guidance.scaled(model, series)]
        self.shape = Shape(
            history=model.history,
            horizon=model.horizon,
            per_day=steps_per_day(series.step),
            channels=features["past"].shape[-1],
            targets=features["truth"].shape[-1],
            known=features["known"].shape[-1],
            state=features["state"].shape[-1],
            guidance=self._guidance[0].shape[-1] if self._guidance else 0,
            positions=np.stack([series.lat, series.lon], axis=1),
        )
        self.scale = torch.tensor(model.scaling["departure_scale"][: self.shape.targets], device=device)
        # For the issue time, the row a day before; for each lead, the latest row at its time of day.
        per_day = self.shape.per_day
        back = [-per_day, *(lead % per_day + 1 - per_day for lead in range(model.horizon))]
        self._same_time_of_day = torch.tensor(back, device=device).clamp(min=-model.history)
        self._known_before = min(model.history, per_day // 8 + 1) if memory else model.history
        anchored = model.scaling["anchored"]
        self._anchored = torch.tensor(anchored, device=device).float() if any(anchored) else None
        self._adopt_baseline()

    def forget_guidance(self) -> None:
        if self._guidance:
            self._guidance[1] = torch.zeros_like(self._guidance[1])

    def batch(self, cases: Cases) -> Batch:
        return self.anchored(self.from_climate(cases))

    def anchored(self, batch: Batch) -> Batch:
        """Departures from the history's own mean, where neither a climate nor guidance tells the season.

        A departure of exactly 0 stands for no observation. It is left out of the mean, and stays 0.
        """
        if self._anchored is None:
            return batch
        chosen = self._anchored * (batch.guidance[:, :, 1:, -1:].sum((2, 3), keepdim=True) == 0)
        anchor = chosen * batch.past.sum(2, keepdim=True) / (batch.past != 0).sum(2, keepdim=True).clamp(min=1)

        def moved(values: Tensor) -> Tensor:
            width = values.shape[-1]
            about_anchor = (values - anchor[..., :width]).clamp(-CLIP, CLIP) * (values != 0)
            return torch.where(chosen[..., :width] > 0, about_anchor, values)

        state = batch.state.unflatten(2, (-1, self.shape.channels))
        state = torch.cat([state[:, :, :1], state[:, :, 1:2] * (1 - chosen), moved(state[:, :, 2:])], 2)
        return batch._replace(past=moved(batch.past), state=state.flatten(2), cycle=moved(batch.cycle), anchor=anchor)

    def from_climate(self, cases: Cases) -> Batch:
        history, horizon = self.shape.history, self.shape.horizon
        past = self._cut("past", cases, 1 - history, history)
        state = self._cut("state", cases, 0, 1)[:, :, 0]
        if "delay" in self._series:
            self._hide_flagged(past, self._cut("delay", cases, 1 - history, history))
        cycle = self._pick("cycle", cases, self._same_time_of_day)
        guidance = past.new_zeros(*cases.places.shape, horizon + 1, 0)
        if self._guidance:
            values, cells = self._guidance
            guidance = values[cells[cases.issues][:, None], cases.places[..., None]]
        known = self._cut("known", cases, 1 - self._known_before, self._known_before + horizon)
        reporting = (state[..., : self.shape.targets].amin(-1) < 1).float()
        return Batch(past, known, state, cycle, guidance, reporting, cases.places, torch.zeros_like(past[:, :, :1]))

    def truth(self, cases: Cases) -> Tensor:
        """The targets' scaled departures, `case, place, lead, target`, with NaN where nothing was observed."""
        return self._cut("truth", cases, 1, self.shape.horizon)

    def changes_ahead(self, cases: Cases, leads: Tensor) -> tuple[Tensor, Tensor]:
        """Each channel's change by those leads, `case, place, lead, channel`, and where that was observed."""
        ages = self._pick("state", cases, leads)[..., : self.shape.channels]
        return self._pick("past", cases, leads) - self._cut("past", cases, 0, 1), ages == 0

    def wanted(self, cases: Cases, batch: Batch) -> Tensor:
        """The output that would be right."""
        return (self.truth(cases) - self.baseline(batch)) / self.error

    def baseline(self, batch: Batch) -> Tensor:
        own = (self._predictors(batch) * self._weights).sum(-1) + batch.anchor[..., : self.shape.targets]
        if not self._guidance:
            return own
        with torch.autocast(own.device.type, enabled=False):
            return own + torch.einsum("cphi,hik->cphk", self._guidance_predictors(batch), self._guidance_weights)

    def restore(self, output: Tensor, cases: Cases, batch: Batch) -> Tensor:
        """A network's output in the target channels' own units."""
        return self.in_units(self.baseline(batch) + output * self.error, cases)

    def climate_before(self, cases: Cases) -> Tensor:
        """The targets' climate over the history."""
        return self._cut("climate", cases, 1 - self.shape.history, self.shape.history)

    def in_units(self, departures: Tensor, cases: Cases) -> Tensor:
        return self._cut("climate", cases, 1, self.shape.horizon) + departures * self.scale

    def fit_baseline(self, cases: Cases) -> None:
        """Least squares for each lead and target, on evenly spread `cases`."""
        wanted = max(
            1, min(_BASELINE_CASES, 4_000_000 // (self.shape.history + self.shape.horizon)) // cases.places.shape[1]
        )
        cases = spread_evenly(cases, wanted)
        batch = self.batch(cases)
        truth = (self.truth(cases) - batch.anchor[..., : self.shape.targets]).flatten(0, 1).cpu().double()
        present = ~truth.isnan()
        x, y = self._predictors(batch).flatten(0, 1).cpu().double() * present[..., None], truth.nan_to_num()
        normal = torch.einsum("nhki,nhkj->hkij", x, x) + torch.eye(x.shape[-1])
        weights = torch.linalg.solve(normal, torch.einsum("nhki,nhk->hki", x, y))
        misses = y - (x * weights).sum(-1)
        if self._guidance:
            misses = self._fit_guidance(batch, misses, present)
        error = (misses.square().sum(0) / present.sum(0).clamp(min=1)).sqrt()
        self.model.arrays["baseline.weights"] = weights.float().numpy()
        self.model.arrays["baseline.error"] = error.clamp(min=0.02).float().numpy()
        self._adopt_baseline()

    def as_variables(self, channels: np.ndarray) -> dict[str, np.ndarray]:
        """`..., target channel` values under their variables' names."""
        parts: dict[str, list[np.ndarray]] = {}
        for index, (name, _) in enumerate(target_channels(self.model.targets)):
            parts.setdefault(name, []).append(channels[..., index])
        return {name: from_vector(*both) if len(both) == 2 else both[0] for name, both in parts.items()}

    def _fit_guidance(self, batch: Batch, misses: Tensor, present: Tensor) -> Tensor:
        """Regress the baseline's `case, lead, target` misses on the guidance, and return what remains of them."""
        x = self._guidance_predictors(batch).flatten(0, 1).cpu()
        weights = torch.zeros(*x.shape[1:], self.shape.targets)
        for lead, target in np.ndindex(misses.shape[1:]):
            rows = present[:, lead, target] & (x[:, lead, -1] > 0)
            known = x[rows, lead].double()
            # A day's stations share their weather, so the penalty grows with the cases.
            normal = known.T @ known + (1 + _GUIDANCE_PENALTY * len(known)) * torch.eye(x.shape[-1])
            weights[lead, :, target] = torch.linalg.solve(normal, known.T @ misses[rows, lead, target])
        self.model.arrays["baseline.guidance"] = weights.numpy()
        return (misses - torch.einsum("nhi,hik->nhk", x, weights)) * present

    def _guidance_predictors(self, batch: Batch) -> Tensor:
        """As `case, place, lead, predictor`, all 0 where there is no guidance. The last is 1 where there is."""
        ahead = batch.guidance[:, :, 1:]
        return torch.cat([self._predictors(batch).flatten(3), ahead], -1) * (ahead[..., -1:] > 0)

    def _adopt_baseline(self) -> None:
        if "baseline.guidance" in self.model.arrays:
            self._guidance_weights = torch.tensor(self.model.arrays["baseline.guidance"], device=self.device)
        if "baseline.weights" in self.model.arrays:
            self._weights = torch.tensor(self.model.arrays["baseline.weights"], device=self.device)
            self.error = torch.tensor(self.model.arrays["baseline.error"], device=self.device)

    def _predictors(self, batch: Batch) -> Tensor:
        now = batch.past[:, :, -1:, : self.shape.targets].expand(-1, -1, self.shape.horizon, -1)
        if not batch.cycle.shape[-1]:
            return now[..., None]
        return torch.stack([now, batch.cycle[:, :, 1:], batch.cycle[:, :, :1].expand_as(now)], -1)

    def _flat(self, cases: Cases) -> Tensor:
        return cases.places * self._rows + (cases.issues + self.shape.history)[:, None]

    def _pick(self, name: str, cases: Cases, offsets: Tensor) -> Tensor:
        return self._fetch(self._series[name], self._flat(cases)[..., None] + offsets)

    def _cut(self, name: str, cases: Cases, offset: int, length: int) -> Tensor:
        """`length` rows from `offset` after each issue, copied from an overlapping view of the series."""
        series = self._series[name]
        width = series.shape[1]
        every_window = series.as_strided((len(series) - length + 1, length * width), (width, 1))
        starts = self._flat(cases) + offset
        return self._fetch(every_window, starts).view(*starts.shape, length, width)

    def _fetch(self, table: Tensor, rows: Tensor) -> Tensor:
        """`table[rows]` on the device, from wherever the series are kept."""
        return table.index_select(0, rows.flatten().to(self._home)).to(self.device).unflatten(0, rows.shape)

    def _hide_flagged(self, past: Tensor, delay: Tensor) -> None:
        """Bridge, in place, the values whose late flags were known by the issue time."""
        history = self.shape.history
        age = torch.arange(history - 1, -1, -1, device=self.device)[:, None]
        flagged = (delay > 0) & (delay <= age)
        touched = flagged.any(-1).any(-1)
        past[touched] = bridge(past[touched].masked_fill(flagged[touched], torch.nan).mT, history)[0].mT


def listed(usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.nonzero`. Of a record in several blocks, a random share: about as many cases as a run can draw."""
    blocks = place_blocks(*usable.shape)
    if len(blocks) == 1:
        return np.nonzero(usable)  # type: ignore[return-value]
    rng, share = np.random.default_rng(0), min(1, 4 * block_length(1) / max(1, int(np.count_nonzero(usable))))
    parts = []
    for span in blocks:
        rows, places = np.nonzero(usable[:, span] & (rng.random(usable[:, span].shape, np.float32) < share))
        parts.append(rows * usable.shape[1] + span.start + places)
    return np.divmod(np.sort(np.concatenate(parts)), usable.shape[1])


def spread_evenly(cases: Cases, count: int) -> Cases:
    """At most `count` cases. The golden ratio keeps them from falling in step with the day or the stations."""
    total = len(cases.issues)
    if total <= count:
        return cases
    which = (np.arange(count) * 0.6180339887498949 % 1 * total).astype(int)
    return cases.take(torch.from_numpy(np.sort(which)).to(cases.issues.device))
