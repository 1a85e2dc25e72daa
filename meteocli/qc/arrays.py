"""Operations along the last axis, which is time, of arrays with gaps.

A check's answer is an array of delays: the steps after its stamp at which a value is flagged, or NEVER.
"""

import numpy as np

NEVER = np.int16(np.iinfo(np.int16).max)
CACHED_VALUES = 250_000  # about what a processor's cache holds


def flagged(faulty: np.ndarray, delay: np.ndarray | int = 0) -> np.ndarray:
    return np.where(faulty, np.minimum(delay, NEVER).astype(np.int16), NEVER)


def true_at(where: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.nonzero`, which is several times slower in two dimensions than in one."""
    return np.divmod(np.flatnonzero(where), where.shape[1])


def positions(values: np.ndarray) -> np.ndarray:
    return np.arange(values.shape[-1], dtype=np.int32)


def shifted(values: np.ndarray, steps: int = 1, gap: float = np.nan) -> np.ndarray:
    """The values from `steps` earlier; from later, if that is negative."""
    result = np.empty_like(values)
    if steps > 0:
        result[..., :steps], result[..., steps:] = gap, values[..., :-steps]
    else:
        result[..., steps:], result[..., :steps] = gap, values[..., -steps:]
    return result


def latest(where: np.ndarray) -> np.ndarray:
    """The last position so far at which `where` held; -1 if none."""
    return np.maximum.accumulate(where * (positions(where) + 1), axis=-1) - 1


def soonest(where: np.ndarray) -> np.ndarray:
    """The first position from here on at which `where` holds; the length if none."""
    return where.shape[-1] - 1 - latest(where[..., ::-1])[..., ::-1]


def pick(values: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Each row's values at the positions `at`; NaN for a position off either end."""
    rows, length = values.shape
    picked = values.ravel().take(at + np.arange(rows)[:, None] * length, mode="clip")
    picked[(at < 0) | (at >= length)] = np.nan
    return picked


def latched(on: np.ndarray, off: np.ndarray) -> np.ndarray:
    """True from each `on` until the next `off`. Where both hold, `on` wins."""
    state = np.zeros(on.shape, bool)
    rows = on.any(axis=-1)
    state[rows] = latest(on[rows]) >= np.maximum(latest(off[rows]), 0)
    return state


def backdated(proven: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Delays for whole episodes, each from one of `starts` to the next, in which a fault is `proven` at some point."""
    delays = np.full(proven.shape, NEVER)
    rows = proven.any(axis=-1)
    proven, starts = proven[rows], starts[rows]
    proof, end = soonest(proven), shifted(soonest(starts), -1, proven.shape[-1])
    delays[rows] = np.where(latched(proven, starts), 0, flagged(proof < end, proof - positions(proven)))
    return delays


def quantiles(values: np.ndarray, shares: tuple[float, ...], least: int = 1) -> list[np.ndarray]:
    """Quantiles that ignore gaps, many times faster than `np.nanquantile`; NaN from fewer than `least` values."""
    if not values.shape[-1]:
        return [np.full(values.shape[:-1], np.nan, values.dtype) for _ in shares]
    if values.size > 2 * CACHED_VALUES and len(values) > 1:
        # Overlapping windows take no room until they are copied to be sorted.
        halves = (quantiles(half, shares, least) for half in np.array_split(values, 2))
        return [np.concatenate(pair) for pair in zip(*halves, strict=True)]
    ordered = np.array(values, order="C")
    ordered.sort(axis=-1)
    count = np.einsum("...i->...", ordered == ordered, dtype=np.int32, casting="unsafe").ravel()
    first, last, flat = np.arange(count.size) * values.shape[-1], np.maximum(count - 1, 0), ordered.ravel()
    results = []
    for share in shares:
        rank = share * last
        below = rank.astype(np.intp)
        low, high = flat[first + below], flat[first + np.minimum(below + 1, last)]
        between = low + (high - low) * (rank - below).astype(values.dtype)
        results.append(np.where(count >= least, between, np.nan).reshape(values.shape[:-1]))
    return results


def median(values: np.ndarray, least: int = 1) -> np.ndarray:
    return quantiles(values, (0.5,), least)[0]


def trailing(values: np.ndarray, length: int) -> np.ndarray:
    """A view with a new last axis: the `length` values that end at each position."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(length - 1, 0)], constant_values=np.nan)
    return np.lib.stride_tricks.sliding_window_view(padded, length, axis=-1)


def folded(values: np.ndarray, length: int) -> np.ndarray:
    """`place, time` as `place, period, position in the period`, with the last period padded."""
    padded = np.pad(values, ((0, 0), (0, -values.shape[1] % length)), constant_values=np.nan)
    return padded.reshape(len(values), -1, length)
