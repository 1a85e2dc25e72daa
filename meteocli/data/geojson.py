"""Writing stations as GeoJSON: a point for each time and station that has a value."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from meteocli.data.axis import is_daily
from meteocli.data.blocks import Blocks
from meteocli.data.csv_output import long_table
from meteocli.data.kinds import is_grid
from meteocli.errors import UsageError

MAX_FEATURES = 20_000_000
_BATCH = 20_000


def write_geojson(blocks: Blocks, path: Path) -> None:
    frame = blocks.frame
    if is_grid(frame):
        raise UsageError("GeoJSON holds stations, not a grid.", "Write .tif or .nc.")
    count = math.prod(frame.sizes.get(dim, 1) for dim in ("time", "issue_time", "lead", "station"))
    if count > MAX_FEATURES:
        raise UsageError(f"That would be up to {count:,} points; the limit is {MAX_FEATURES:,}.", "Write .nc or .csv.")
    separator, encode = "\n", json.JSONEncoder(ensure_ascii=False).encode
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for _, block in blocks:
            table = long_table(block, is_daily(frame), labels=("station_name", "elevation"), spell=str)
            for batch in table.to_batches(_BATCH):
                columns = [_json_values(column) for column in batch.columns]
                for row in zip(*columns, strict=True):
                    file.write(separator + encode(_feature(dict(zip(table.column_names, row, strict=True)))))
                    separator = ",\n"
        file.write("\n]}\n")


def _json_values(column: pa.Array) -> list[object]:
    if not pa.types.is_floating(column.type):
        return column.to_pylist()
    # By way of text, a float32's 12.3 does not become 12.300000190734863.
    numbers = column.cast(pa.string()).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return pa.array(numbers, mask=~np.isfinite(numbers)).to_pylist()


def _feature(properties: dict[str, Any]) -> dict[str, object]:
    lat, lon = properties.pop("lat"), properties.pop("lon")
    point = None
    if lat is not None and lon is not None:
        point = {"type": "Point", "coordinates": [lon - 360 if lon > 180 else lon, lat]}
    return {"type": "Feature", "geometry": point, "properties": properties}
