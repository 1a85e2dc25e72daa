"""Make the pictures in docs/images/ from the sample data.

python docs/gallery.py
"""

import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).parent

DATA = """
ingest nyc_weather_2013.csv --stations nyc_stations.csv --tz America/New_York -o nyc.nc
qc nyc.nc --fill linear -o clean.nc
train auto clean.nc --target temperature --target precipitation --target wind_speed --target wind_direction \
    --horizon 24h --test-from 2013-11-01 --steps 600 --seed 1 -o auto.safetensors
train linear clean.nc --horizon 24h --test-from 2013-11-01 -o linear.safetensors
predict auto.safetensors clean.nc --from 2013-11-01 -o auto.nc
predict linear.safetensors clean.nc --from 2013-11-01 -o linear.nc
predict persistence clean.nc --horizon 24h --from 2013-11-01 -o persistence.nc
train atfsas clean.nc --test-from 2013-11-01 --steps 400 -o atfsas.safetensors
predict atfsas.safetensors clean.nc --at 2013-11-15T05:00 --components -o parts.nc
ingest midwest_ozone_1987.csv --stations midwest_stations.csv -o ozone.nc
grid ozone.nc -o ozone_map.nc
train linear ozone.nc --history 5d --horizon 3d --test-from 1987-08-15 -o ozone.safetensors
predict ozone.safetensors ozone.nc --from 1987-08-15 -o ozone_linear.nc
predict last-value ozone.nc --horizon 3d --from 1987-08-15 -o ozone_last.nc
grid ozone_linear.nc --like ozone_map.nc -o linear_map.nc
grid ozone_last.nc --like ozone_map.nc -o last_map.nc
"""
PICTURES = {
    "meteogram": "auto.nc --obs clean.nc --station JFK --time 2013-11-28T00:00",
    "map": "ozone_map.nc --obs ozone.nc --time 1987-06-18",
    "lead": "auto.nc linear.nc persistence.nc --obs clean.nc",
    "series": "auto.nc linear.nc --obs clean.nc --station JFK --lead 12h --from 2013-12-01 --to 2013-12-14",
    "errors": "linear_map.nc last_map.nc --obs ozone_map.nc --kind errors --time 1987-08-19",
    "components": "parts.nc --obs clean.nc --station JFK",
    "qc": "clean.nc --kind qc --station EWR --var wind_speed --from 2013-02-08 --to 2013-02-22",
}


def meteocli(command: str, folder: Path) -> None:
    print(f"meteocli {command}", flush=True)
    subprocess.run([sys.executable, "-m", "meteocli", *shlex.split(command)], cwd=folder, check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(DOCS.parent / "sample_data", scratch, dirs_exist_ok=True))
        for command in DATA.strip().splitlines():
            meteocli(command, folder)
        for name, arguments in PICTURES.items():
            meteocli(f"plot {arguments} -o {name}.png", folder)
            shutil.copyfile(folder / f"{name}.png", DOCS / "images" / f"{name}.png")


if __name__ == "__main__":
    main()
