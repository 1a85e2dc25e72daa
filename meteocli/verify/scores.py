"""Every score, as a function of pooled sums. The same functions serve each bootstrap sample."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from meteocli.verify.terms import Quantity

Sums = Mapping[str, np.ndarray]
LOWER, HIGHER, NEITHER = -1, 1, 0
ENDS = ("", "_low", "_high")  # of the names of a score and its interval


@dataclass(frozen=True)
class Score:
    label: str
    sign: int  # which way is better
    bounds: tuple[float, float] = (-np.inf, np.inf)
    of_event: bool = False  # then its columns are SCORE_EVENT


_POSITIVE, _SHARE, _UP_TO_ONE = (0, np.inf), (0, 1), (-np.inf, 1)
SCORES = {
    "mae": Score("MAE", LOWER, _POSITIVE),
    "mse": Score("MSE", LOWER, _POSITIVE),
    "rmse": Score("RMSE", LOWER, _POSITIVE),
    "bias": Score("bias", NEITHER),
    "correlation": Score("correlation", HIGHER, (-1, 1)),
    "within_1": Score("within 1 °C", HIGHER, _SHARE),
    "within_2": Score("within 2 °C", HIGHER, _SHARE),
    "normalised_bias": Score("normalised bias", NEITHER),
    "normalised_error": Score("normalised error", LOWER, _POSITIVE),
    "skill_persistence": Score("skill against persistence", HIGHER, _UP_TO_ONE),
    "skill_climatology": Score("skill against climatology", HIGHER, _UP_TO_ONE),
    "pinball": Score("pinball loss", LOWER, _POSITIVE),
    "coverage": Score("coverage", NEITHER, _SHARE),
    "below_p10": Score("below p10", NEITHER, _SHARE),
    "above_p90": Score("above p90", NEITHER, _SHARE),
    "range_width": Score("range width", NEITHER),
    "brier": Score("Brier score", LOWER, _SHARE),
    "ssim": Score("SSIM", HIGHER, (-1, 1)),
    "base_rate": Score("base rate", NEITHER, _SHARE, True),
    "pod": Score("POD", HIGHER, _SHARE, True),
    "far": Score("FAR", LOWER, _SHARE, True),
    "ts": Score("TS", HIGHER, _SHARE, True),
    "ets": Score("ETS", HIGHER, (-1 / 3, 1), True),
    "frequency_bias": Score("frequency bias", NEITHER, _POSITIVE, True),
    "fss": Score("FSS", HIGHER, _SHARE, True),
}


def score_of(column: str) -> str | None:
    """`ets` for `ets_rain`, `mae` for `mae`, and None for a name that is no score's."""
    of_events = (name for name, score in SCORES.items() if score.of_event and column.startswith(f"{name}_"))
    return column if column in SCORES else next(of_events, None)


def compute(sums: Sums, quantity: "Quantity") -> dict[str, np.ndarray]:
    """The scores that apply, in the order of `SCORES`. One that would divide by zero is NaN."""
    parts: list[Callable[[Sums, Quantity], dict[str, np.ndarray]]] = [_continuous, _probabilistic, _spatial, _events]
    with np.errstate(invalid="ignore", divide="ignore"):
        found = {name: values for part in parts for name, values in part(sums, quantity).items()}
    shape = sums["error"].shape
    return {name: np.broadcast_to(np.where(np.isfinite(v), v, np.nan), shape) for name, v in found.items()}


def _continuous(sums: Sums, quantity: "Quantity") -> dict[str, np.ndarray]:
    weight = sums["weight"]
    mae, mse, bias, anomaly = (sums[name] / weight for name in ("absolute", "squared", "error", "anomaly"))
    scores = {"mae": mae, "mse": mse, "rmse": np.sqrt(mse), "bias": bias}
    if not quantity.circular:
        # The forecast is the observation plus the error, so its moments follow from theirs.
        spread = sums["anomaly_squared"] / weight
        observed, joint = spread - anomaly**2, sums["error_by_anomaly"] / weight - bias * anomaly
        forecast = observed + 2 * joint + mse - bias**2
        varies = (observed > 1e-5 * spread) & (forecast > 1e-5 * (spread + mse))
        scores["correlation"] = np.where(varies, (observed + joint) / np.sqrt(observed * forecast), np.nan).clip(-1, 1)
    if quantity.unit == "degC":
        scores |= {f"within_{degrees}": 1 - sums[f"beyond_{degrees}"] / weight for degrees in (1, 2)}
    if quantity.unit == "ug m-3":
        mean = anomaly + quantity.centre
        scores |= {"normalised_bias": bias / mean, "normalised_error": mae / mean}
    for name in ("persistence", "climatology"):
        ratio = sums[f"loss_beside_{name}"] / sums[f"loss_of_{name}"]
        scores[f"skill_{name}"] = 1 - (np.sqrt(ratio) if quantity.is_total else ratio)
    return scores


def _probabilistic(sums: Sums, quantity: "Quantity") -> dict[str, np.ndarray]:
    scores = {}
    if "ranges" in sums:
        pinball, below, above, width = (sums[name] / sums["ranges"] for name in ("pinball", "below", "above", "width"))
        scores = {"pinball": pinball, "coverage": 1 - below - above, "below_p10": below, "above_p90": above}
        scores["range_width"] = width
    return scores | ({"brier": sums["brier"] / sums["probabilities"]} if "brier" in sums else {})


def _spatial(sums: Sums, quantity: "Quantity") -> dict[str, np.ndarray]:
    return {"ssim": sums["similarity"] / sums["fields"]} if "fields" in sums else {}


def _events(sums: Sums, quantity: "Quantity") -> dict[str, np.ndarray]:
    scores: dict[str, np.ndarray] = {}
    for event in (event.name for event in quantity.events):
        hits, warned, happened = (sums[f"{name}_{event}"] for name in ("hits", "warned", "happened"))
        either, chance = warned + happened - hits, warned * happened / sums["weight"]
        own = {
            "base_rate": happened / sums["weight"],
            "pod": hits / happened,
            "far": 1 - hits / warned,
            "ts": hits / either,
            "ets": (hits - chance) / (either - chance),
            "frequency_bias": warned / happened,
        }
        if f"fraction_error_{event}" in sums:
            own["fss"] = 1 - sums[f"fraction_error_{event}"] / sums[f"fraction_worst_{event}"]
        scores |= {f"{name}_{event}": values for name, values in own.items()}
    return scores
