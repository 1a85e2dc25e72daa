"""The output of `--last` lacks the past that it was judged by, so a second run must not judge it afresh."""

import zlib
from collections.abc import Sequence

import numpy as np
import xarray as xr

from meteocli.data import spill
from meteocli.data.blocks import block_length, spans
from meteocli.data.flags import Flag
from meteocli.qc.findings import FLAG_RECORD, in_order

CHECKSUM = "qc_excerpt_checksum"


def checksum(raw: xr.Dataset, names: Sequence[str], asked: object) -> str:
    """Changes with any value, and with what the checks were `asked`."""
    total = zlib.crc32(repr(asked).encode())
    for array in (raw[name].variable for name in names):
        for span in spans(len(array), block_length(array.size // len(array))):
            total = zlib.crc32(np.nan_to_num(array[span].values.astype("<f4", order="C"), nan=-1e30).data, total)
    return f"{total:08x}"


def recorded_flags(checked: xr.Dataset, names: Sequence[str]) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Each variable's flags and its count of values at each place, as the earlier run left them."""
    flags, counts, times = {}, {}, checked.sizes["time"]
    for name in names:
        parts, counts[name] = [], np.zeros(checked[name].size // times, int)
        for span in spans(times, block_length(len(counts[name]))):
            raw, bits, delay = (
                checked[name + suffix][span].values.reshape(-1, len(counts[name]))
                for suffix in ("_raw", "_qc", "_qc_delay")
            )
            bits = bits & ~int(Flag.FILLED)
            time, place = at = np.nonzero(bits)
            columns = [time + span.start, place, raw[at], bits[at], delay[at]]
            parts.append(spill.kept(np.asarray(np.rec.fromarrays(columns, dtype=FLAG_RECORD))))
            counts[name] += np.count_nonzero(raw == raw, axis=0)
        flags[name] = in_order(parts, times)
    return flags, counts
