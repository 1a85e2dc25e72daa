import shlex
import shutil
from contextlib import chdir
from pathlib import Path
from typing import Annotated

import typer

_TEST_FROM = "2013-11-01"
_SCRIPT = (
    "ingest nyc_weather_2013.csv --stations nyc_stations.csv --tz America/New_York -o obs.nc",
    f"qc obs.nc --fit-until {_TEST_FROM} -o clean.nc",
    f"train auto clean.nc --test-from {_TEST_FROM} --time-limit 30s -o model.safetensors",
    f"predict model.safetensors clean.nc --from {_TEST_FROM} -o auto.nc",
    f"predict persistence clean.nc --from {_TEST_FROM} -o persistence.nc",
    "evaluate auto.nc persistence.nc --obs clean.nc --report report.html",
    "predict model.safetensors clean.nc --at 2013-12-19T12:00 --table -o forecast.nc",
    "plot forecast.nc --obs clean.nc --station JFK -o meteogram.png",
    "plot auto.nc persistence.nc --obs clean.nc --kind lead -o error_by_lead.png",
    "ingest midwest_ozone_1987.csv --stations midwest_stations.csv -o ozone.nc",
    "grid ozone.nc --resolution 0.1 -o ozone_map.nc",
    "plot ozone_map.nc --time 1987-06-18 -o ozone_map.png",
)
_MARKER = ".meteocli-demo"


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to put the results.")] = Path("meteocli-demo"),
) -> None:
    """Run the whole chain on the sample data, printing each command."""
    from meteocli.cli import console
    from meteocli.cli.app import run
    from meteocli.errors import MeteoError

    commands = [shlex.split(line) for line in _SCRIPT]
    samples = sorted(_sample_folder().glob("*.csv"))
    written = [sample.name for sample in samples] + ["report.html"] + [command[-1] for command in commands]
    taken = [name for name in written if (folder / name).exists()]
    if taken and not (folder / _MARKER).exists():
        raise MeteoError(f"The demo would overwrite {folder / taken[0]}.", "Give it an empty or a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    for sample in samples:
        shutil.copyfile(sample, folder / sample.name)
    with chdir(folder):
        for line, command in zip(_SCRIPT, commands, strict=True):
            console.show_heading(f"\n$ meteocli {line}", "bold cyan")
            if status := run([*command, "--settings", "none"]):
                raise typer.Exit(status)
    console.show_heading(f"\nDone. Open report.html and the pictures in {folder}")


def _sample_folder() -> Path:
    package = Path(__file__).parent.parent
    in_wheel = package / "sample_data"
    return in_wheel if in_wheel.is_dir() else package.parent / "sample_data"
