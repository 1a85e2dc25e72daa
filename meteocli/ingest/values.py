"""Cells as numbers in the variable table's units, with codes and words given their meaning."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from meteocli.data import units
from meteocli.data.variables import describe
from meteocli.ingest.columns import EACH_STATION, Field
from meteocli.ingest.headers import split_unit
from meteocli.ingest.job import AmbiguousError
from meteocli.ingest.summary import Summary

# A code counts as one only where the variable could not have that value.
_LARGE_CODES = (999, 999.9, 999.99, 6999, 7999, 8888, 9999, 9999.9, 32744, 32766, 32767, 32768, 99999, 99999.9)
_CODES = np.array([99, 99.9, 99.99, 990, *_LARGE_CODES, 999998, 999999, 9999999])
_MISSING = {"na", "n/a", "#n/a", "n.a.", "nan", "null", "none", "nil", "m", "missing", "inf", "-inf", "缺测", "—", "–"}
_POINTS = "n nne ne ene e ese se sse s ssw sw wsw w wnw nw nnw".split()  # noqa: SIM905
_CHINESE_POINTS = "北 北东北 东北 东东北 东 东东南 东南 南东南 南 南西南 西南 西西南 西 西西北 西北 北西北".split()  # noqa: SIM905
# North is 360, as in weather reports, where 0 means calm.
_BEARINGS = {name: 22.5 * i or 360.0 for points in (_POINTS, _CHINESE_POINTS) for i, name in enumerate(points)}
_WORDS = {
    "wind_direction": _BEARINGS | dict.fromkeys(("c", "calm", "vrb", "var", "variable", "cv", "静"), np.nan),
    "wind_speed": dict.fromkeys(("calm", "静"), 0.0),
    "precipitation": dict.fromkeys(("t", "tr", "trace", "微量"), 0.0),
}
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_NULL = pa.scalar(None, pa.string())

# For a column with no unit: a range, the share of values in it that rules out the usual unit, and what they look like.
_AIR = ((52, 140, 0.1, "degF"), (180, 340, 0.9, "K"), (52, 600, 0.3, "0.1 degC"), (-700, -90, 0.3, "0.1 degC"))
_DOUBTS = {
    "degC": _AIR,
    "hPa": ((3e4, 11e4, 0.5, "Pa"), (3000, 11000, 0.5, "0.1 hPa"), (50, 110, 0.5, "kPa"), (15, 33, 0.5, "inHg")),
    "dewpoint": ((36, 95, 0.1, "degF"), *_AIR[1:]),
    "relative_humidity": ((0.01, 1, 0.95, "1"),),
    "vapour_pressure": (),
}


def parse_numbers(cells: pa.Array, decimal: str = ".", name: str = "") -> tuple[np.ndarray, pa.Array]:
    """The cells' numbers, and the cells that are neither a number, nor missing, nor a word that `name` can be."""
    if decimal == "." or not pa.types.is_string(cells.type):
        with suppress(pa.ArrowInvalid):
            cells[:200].cast(pa.float64())  # failing is slow, so a few cells go first
            return cells.cast(pa.float64()).to_numpy(zero_copy_only=False), cells[:0]
    coded = cells.dictionary_encode()
    texts = _in_plain_notation(coded.dictionary, decimal)
    numeric = pc.match_substring_regex(texts, _NUMBER)
    numbers = np.append(pc.if_else(numeric, texts, _NULL).cast(pa.float64()).to_numpy(zero_copy_only=False), np.nan)
    unread = np.zeros(len(numbers), bool)
    meanings = _WORDS.get(re.sub(r"_\d+h$", "", name), {})
    others = np.flatnonzero(~numeric.to_numpy(zero_copy_only=False))
    for i, text in zip(others, texts.take(others).to_pylist(), strict=True):
        word = text.casefold().removesuffix("风")
        amount = re.fullmatch(r"([-+]?\d+\.?\d*)\s*(\D.*)", word)
        if word in meanings:
            numbers[i] = meanings[word]
        elif amount and units.standard(amount[2]) == describe(name).unit:
            numbers[i] = float(amount[1])
        else:
            unread[i] = word not in _MISSING and bool(word.strip("-/*.?"))
    index = coded.indices.fill_null(len(texts)).to_numpy()
    return numbers[index], cells.filter(unread[index]) if unread.any() else cells[:0]


def _in_plain_notation(texts: pa.Array, decimal: str) -> pa.Array:
    """`1.013,2` and `1,013.2` as `1013.2`."""
    texts = pc.replace_substring(pc.utf8_trim(pc.utf8_normalize(texts, "NFKC"), " \t'\""), "−", "-")
    # Among decimal commas a point groups thousands, unless some number in the column shows that it does not.
    stray_point = pc.any(pc.match_substring_regex(texts, r"\.(\d{0,2}|\d{4,})$|^-?0\.")).as_py()
    marks = "[, '’]" if decimal == "." else "[ '’]" if stray_point else "[. '’]"
    grouped = pc.match_substring_regex(texts, rf"^[-+]?[1-9]\d?\d?({marks}\d{{3}})+(\{decimal}\d*)?$")
    return pc.replace_substring(pc.if_else(grouped, pc.replace_substring_regex(texts, marks, ""), texts), ",", ".")


def in_table_unit(raw: np.ndarray, field: Field, summary: Summary, dtype: type = np.float32) -> np.ndarray:
    """Codes are decoded first, and only then is anything scaled."""
    raw = np.where(np.isinf(raw), np.nan, raw) if np.isinf(raw).any() else raw
    if field.decode:
        raw = field.decode(raw)
    scale, offset = field.conversion
    low, high = ((bound - offset) / scale for bound in describe(field.name).bounds)
    least, most = np.fmin.reduce(raw, axis=None, initial=np.inf), np.fmax.reduce(raw, axis=None, initial=-np.inf)
    if least < max(low, -990) or most > min(high, 990):
        raw = _without_codes(raw, field, low, high, summary)
    return (raw if (scale, offset) == (1.0, 0.0) else (raw.astype(float) * scale + offset).round(9)).astype(dtype)


def _without_codes(raw: np.ndarray, field: Field, low: float, high: float, summary: Summary) -> np.ndarray:
    raw = _chinese_codes(raw, field)
    size = np.abs(raw)
    suspect = (raw < low) | (raw > high) | ((size > 990) & (describe(field.name).unit != "hPa"))
    if not suspect.any():
        return raw
    coded = suspect & (np.isin(size, _CODES.astype(raw.dtype)) | (size > 1e19))
    if np.isinf(high):
        # Nothing is known of this quantity, so a code is what lies far from the column's other values.
        reach = 1.5 * np.fmax.reduce(size[~coded], initial=0)
        coded &= (size >= 999) & ((size > reach) | (raw <= -9999))
    else:
        coded &= (raw < low) | (raw > high) | (size == raw.dtype.type(999.9))
    if coded.any():
        summary.count("Missing-value codes", coded.sum(), f"{raw[coded][0]:g} in {field.header}")
    return np.where(coded, np.nan, raw)


def _chinese_codes(raw: np.ndarray, field: Field) -> np.ndarray:
    """The codes of CMA and CIMISS, which survive in many tables made from theirs."""
    if field.name == "wind_direction":
        return np.where(
            (raw > 999000) & (raw <= 999016), 360 - (999001 - raw) % 16 * 22.5, np.where(raw > 999016, np.nan, raw)
        )
    if not field.name.startswith("precipitation"):
        return raw
    raw = np.where((raw == 32700) | (raw == 999990), 0, raw)  # a trace
    tenths = 1 if field.unit.startswith("0.1") else 0.1
    raw = np.where((raw >= 30000) & (raw < 32700), raw % 1000 * tenths, raw)  # snow, sleet or dew, and its amount
    return np.where((raw >= 999600) & (raw < 999900), (raw % 100).round(1), raw)


def check_usual_unit(field: Field, parts: list[np.ndarray], source: str, summary: Summary) -> None:
    """Stop unless the values of a column with no unit fit the usual one."""
    stride = 1 + sum(part.size for part in parts) // 50_000
    sample = np.concatenate([part.ravel()[::stride] for part in parts])
    sample = sample[~np.isnan(sample)]
    if not len(sample):
        return
    variable, name = describe(field.name), split_unit(field.header)[0]
    if field.name == "co" and 0 < np.median(sample) < 20:
        # Clean air has 50 µg/m³, and networks differ in the unit, so this is no doubt.
        summary.note(f"{name} has no unit, and values too small for µg/m³: they are read as mg/m³.")
        for part in parts:
            part *= 1000
        return
    doubts = _DOUBTS.get(field.name, _DOUBTS.get(variable.unit, ()))
    if field.name in ("temperature", "temperature_min") and len(sample) >= 24:
        doubts = (*doubts, (40, 140, 0.6, "degF"))  # nowhere is it over 40 °C by night as well as by day
    for low, high, share, unit in (*doubts, (variable.bounds[1] * 1.1, np.inf, 0.5, "UNIT")):
        odd = sample[(sample > low) & (sample <= high)]
        if len(odd) > share * len(sample) and (len(odd) > 2 or len(odd) == len(sample)):
            option = (
                f"--map '{name}={field.name}:{unit}'"
                if field.header != EACH_STATION
                else f"--var '{field.name}:{unit}'"
            )
            looks = "" if unit == "UNIT" else f" They look like {units.symbol(unit) if unit != '1' else 'fractions'}."
            raise AmbiguousError(
                f"{source}: '{name}' has no unit, and values such as {np.median(odd):g} do not fit {field.name} in "
                f"{units.symbol(variable.unit)}.{looks}",
                f"Give the unit: {option}",
            )
