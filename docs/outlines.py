"""Make meteocli/plot/outlines.npz from Natural Earth's 1:10m shapefiles. It needs GDAL's ogr2ogr.

python docs/outlines.py /usr/share/magics/10m
"""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np

TARGET = Path(__file__).parent.parent / "meteocli" / "plot" / "outlines.npz"
PER_DEGREE = 100
_PROVINCES = "ne_10m_admin_1_states_provinces_lines"
# Layer: its shapefile, the features taken, and which rings or lines of each. Lakes are the holes in the land.
LAYERS = {
    "coasts": ("ne_10m_land", "1 = 1", slice(1)),
    "lakes": ("ne_10m_land", "1 = 1", slice(1, None)),
    "borders": ("ne_10m_admin_0_boundary_lines_land", "1 = 1", slice(None)),
    "large_provinces": (_PROVINCES, "min_zoom <= 5", slice(None)),
    "small_provinces": (_PROVINCES, "min_zoom > 5 AND min_zoom <= 8", slice(None)),
}


def read_lines(shapefile: Path, where: str, rings: slice) -> list[np.ndarray]:
    command = ["ogr2ogr", "-f", "GeoJSON", "/vsistdout/", str(shapefile), "-where", where, "-explodecollections"]
    output = subprocess.run([*command, "-simplify", str(1 / PER_DEGREE)], check=True, capture_output=True).stdout
    lines = []
    for shape in filter(None, (feature["geometry"] for feature in json.loads(output)["features"])):
        parts = [shape["coordinates"]] if shape["type"] == "LineString" else shape["coordinates"][rings]
        lines += [np.round(np.array(part) * PER_DEGREE).astype("i4") for part in parts]
    return [part for line in lines for part in without_map_edge(line) if np.ptp(part, axis=0).any()]


def without_map_edge(line: np.ndarray) -> list[np.ndarray]:
    """Land is cut along 180° and at the South Pole, where there is no coast."""
    on_edge = (np.abs(line) >= (180 * PER_DEGREE, 89 * PER_DEGREE)).any(axis=1)
    return np.split(line, np.flatnonzero(on_edge[:-1] & on_edge[1:]) + 1)


def main(folder: Path) -> None:
    with zipfile.ZipFile(TARGET, "w", zipfile.ZIP_LZMA) as archive:
        for layer, (name, where, rings) in LAYERS.items():
            lines = read_lines(folder / f"{name}.shp", where, rings)
            # Steps from point to point are small numbers, which compress well.
            moves = np.diff(np.concatenate(lines), axis=0, prepend=np.zeros((1, 2), "i4"))
            lengths = np.array([len(line) for line in lines], "i4")
            for key, array in ((layer, moves), (f"{layer}_lengths", lengths)):
                with archive.open(f"{key}.npy", "w") as member:
                    np.save(member, array)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
