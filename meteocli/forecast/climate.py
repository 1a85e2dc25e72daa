"""Each place's climate: harmonics of the day, varying with harmonics of the year."""

import numpy as np

from meteocli.data.sun import day_angle, year_angle
from meteocli.forecast.series import place_blocks

YEAR_HARMONICS = 3
_DAY_HARMONICS = 3
_MONTHS = 12


def fit_climate(
    times: np.ndarray, values: np.ndarray, per_day: int, harmonics: np.ndarray, prior: np.ndarray | None = None
) -> np.ndarray:
    """Least-squares coefficients, `place, term`, of `time, place` values, with each place's number of annual harmonics.

    A place with fewer than the most takes the rest from `prior`, by default the mean of the places with the most.
    """
    terms = _terms(times, per_day)
    coefficients = np.empty((len(harmonics), terms.shape[1]), np.float32)

    def fit(chosen: np.ndarray, prior: np.ndarray) -> None:
        for span in place_blocks(len(times), len(chosen)):
            if (own := chosen[span]).any():
                part = values[:, span] if own.all() else values[:, span][:, own]
                coefficients[span][own] = _fit_places(terms, part, harmonics[span][own], prior)

    best = np.zeros(len(harmonics), bool)
    if prior is None:
        best = (harmonics == harmonics.max()) & ~np.isnan(np.fmax.reduce(values, initial=np.nan))
        fit(best, prior := np.zeros(terms.shape[1], np.float32))
    fit(~best, coefficients[best].mean(0) if best.any() else prior)
    return coefficients


def _fit_places(terms: np.ndarray, values: np.ndarray, harmonics: np.ndarray, prior: np.ndarray) -> np.ndarray:
    present = ~np.isnan(values)
    values = values - (terms @ prior)[:, None]
    used = _year_harmonic_of_term(terms.shape[1]) <= harmonics[:, None]
    terms, used = terms[:, used.any(0)], used[:, used.any(0)]  # without seasons, the systems are far smaller
    counts = np.maximum(present.sum(0), 1)
    means = np.nansum(values, 0, dtype=float) / counts
    normal = np.zeros((len(counts), terms.shape[1] ** 2))
    for start in range(0, len(terms), 4096):
        part = terms[start : start + 4096]
        products = (part[:, :, None] * part[:, None]).reshape(len(part), -1)
        normal += present[start : start + 4096].T.astype(np.float32) @ products
    normal = normal.reshape(-1, *[terms.shape[1]] * 2) * (used[:, :, None] & used[:, None])
    normal += 1e-3 * counts[:, None, None] * np.eye(terms.shape[1])
    moments = np.where(present, values - means.astype(np.float32), 0).T @ terms * used
    coefficients = np.tile(prior.astype(float), (len(counts), 1))
    coefficients[:, : terms.shape[1]] += np.linalg.solve(normal, moments[..., None])[..., 0]
    coefficients[:, 0] += means
    return coefficients.astype(np.float32)


def climate_at(times: np.ndarray, coefficients: np.ndarray, per_day: int) -> np.ndarray:
    """The climate as `time, place`."""
    # In double precision, so that a value does not depend on how many others are computed with it.
    return (_terms(times, per_day).astype(float) @ coefficients.T.astype(float)).astype(np.float32)


def has_seasons(coefficients: np.ndarray) -> bool:
    return bool(coefficients[..., _year_harmonic_of_term(coefficients.shape[-1]) > 0].any())


def years_seen(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each place, in how many years it has seen each of ten calendar months."""
    months, starts = np.unique(times.astype("M8[M]").astype(int), return_index=True)
    seen = np.zeros((_MONTHS, values.shape[1]), int)
    for span in place_blocks(*values.shape):
        np.add.at(seen[:, span], months % _MONTHS, np.logical_or.reduceat(~np.isnan(values[:, span]), starts))
    return np.sort(seen, axis=0)[2]


def _year_harmonic_of_term(terms: int) -> np.ndarray:
    return (np.arange(terms) // (terms // (1 + 2 * YEAR_HARMONICS)) + 1) // 2


def _terms(times: np.ndarray, per_day: int) -> np.ndarray:
    year = _harmonics(year_angle(times), YEAR_HARMONICS)
    day = _harmonics(day_angle(times), min(_DAY_HARMONICS, per_day // 2))
    return (year[:, :, None] * day[:, None]).reshape(len(times), -1).astype(np.float32)


def _harmonics(angle: np.ndarray, count: int) -> np.ndarray:
    waves = [wave(k * angle) for k in range(1, count + 1) for wave in (np.sin, np.cos)]
    return np.stack([np.ones_like(angle), *waves], axis=1)
