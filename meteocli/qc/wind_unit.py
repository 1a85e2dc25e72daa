"""The check for wind that comes in knots, mph or km/h for a time."""

import numpy as np

from meteocli.qc.arrays import flagged, median, positions, quantiles, shifted, soonest, trailing
from meteocli.qc.days import LEAST_FITTED_DAYS, by_step, daily_levels
from meteocli.qc.series import Series

# All are logarithms of ratios. Knots, the nearest wrong unit, make 0.66.
_HALFWAY = 0.3
_MEAN_RISE = 0.5
_PROOF = 1.5  # the evidence that proves a spell: five days' worth at the least
_ALONE = 1.7  # widens the limits where no neighbours show what the weather did
_LEAST_DAYS = 7
_SEIZED = 0.5  # m/s


def wind_unit_change(series: Series) -> np.ndarray | None:
    """A week or more far above the weeks before, the neighbours, and the station's own windy weeks.

    Days are compared by their strongest winds, which even a worn anemometer measures.
    """
    calendar = series.calendar
    if series.variable.name not in ("wind_speed", "wind_gust") or calendar.fitted_days < LEAST_FITTED_DAYS:
        return None
    peaks = np.log(np.maximum(daily_levels(series, (0.9, 1)).mean(axis=0), 0.6 * _SEIZED))
    anomaly = np.where(peaks > np.log(_SEIZED), peaks - median(trailing(shifted(peaks), 91), 7), np.nan)
    weather = median(np.where(series.neighbours[..., None] >= 0, anomaly[series.neighbours], np.nan).swapaxes(1, 2), 2)
    level = peaks - np.nan_to_num(weather)

    def windy_week(daily: np.ndarray) -> np.ndarray:
        weeks = median(trailing(daily[:, : calendar.fitted_days], 7), 4)
        return quantiles(weeks, (0.7,), 7)[0][:, None]

    # An anemometer that is mended after a seizure only returns to its windy weeks.
    before = np.maximum(median(trailing(shifted(level), 21), 5), windy_week(level) - 0.2)
    starts, proven = _spells(level, before, peaks - windy_week(peaks), np.where(np.isnan(weather), _ALONE, 1))
    proof, end = soonest(proven), shifted(soonest(starts), -1, level.shape[1])
    return by_step(flagged(proof < end, proof - positions(proof)), calendar.per_day, len(calendar.times))


def _spells(
    level: np.ndarray, before: np.ndarray, excess: np.ndarray, leeway: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Page's cumulative sum over the days: where each spell starts, and the days on which it stands proven."""
    starts, proven = np.zeros((2, *level.shape), bool)
    evidence, base, totals = np.zeros(len(level)), np.zeros(len(level)), np.zeros((3, len(level)))
    was_proven = np.zeros(len(level), bool)
    for day in range(level.shape[1]):
        new = starts[:, day] = evidence == 0
        base = np.where(new, before[:, day], base)
        rise = level[:, day] - base
        known = ~np.isnan(rise)
        days, risen, exceeded = totals = totals * ~new + np.where(
            known, [known, rise / leeway[:, day], excess[:, day]], 0
        )
        gain = np.where(known, np.clip(rise - _HALFWAY * leeway[:, day], -0.5, 0.3), 0)
        evidence = np.clip(evidence + gain, 0, _PROOF)
        is_strong = (days >= _LEAST_DAYS) & (risen > _MEAN_RISE * days) & (exceeded > _HALFWAY * days)
        is_full = known & (evidence == _PROOF)
        was_proven = (was_proven & ~new) | (is_full & is_strong)  # a calmer season does not end a proven spell
        proven[:, day] = is_full & was_proven
    return starts, proven
