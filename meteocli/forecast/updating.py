"""Starting a training run from an earlier model."""

import copy
from collections.abc import Mapping

import numpy as np
import xarray as xr

from meteocli.data.axis import step_of
from meteocli.data.kinds import is_grid
from meteocli.data.names import require_names
from meteocli.data.times import format_span, parse_span
from meteocli.data.units import standard
from meteocli.errors import MeteoError, UsageError
from meteocli.forecast.model_file import Model
from meteocli.forecast.places import at_places, describe_places, match_places
from meteocli.models.entry import Entry
from meteocli.models.options import LoopOptions, configure


def check_step(model: Model, data: xr.Dataset) -> None:
    if step_of(data) != parse_span(model.step):
        raise MeteoError(
            f"The model works in steps of {model.step}, and the data is in steps of {format_span(step_of(data))}.",
            f"Ingest with --step {model.step}.",
        )


def check_units(model: Model, data: xr.Dataset) -> None:
    for name, unit in model.units.items():
        found = data[name].attrs.get("units") if name in data else None
        if unit and found and standard(found) != standard(unit):
            raise MeteoError(
                f"The model learnt {name} in {unit}, and the data has it in {found}.", "Ingest it with --map."
            )


def with_earlier_places(earlier: Model, data: xr.Dataset) -> xr.Dataset:
    """The data at the earlier model's places, followed by any new stations."""
    if is_grid(data) or "station_id" not in earlier.places:
        return match_places(data, earlier.places)
    own = describe_places(data)
    is_new = ~np.isin(own["station_id"], earlier.places["station_id"])
    places = {name: [*earlier.places[name], *np.array(own[name], object)[is_new]] for name in own}
    return at_places(data, places)


def continue_from(
    earlier: Model, entry: Entry, data: xr.Dataset, settings: Mapping[str, object], guidance: xr.Dataset | None
) -> Model:
    """A copy of the earlier model, weights and all, for the data's places."""
    if earlier.name != entry.name or not isinstance(earlier.options, LoopOptions):
        can_go_on = isinstance(earlier.options, LoopOptions)
        remedy = f"Train {earlier.name}, or leave it out." if can_go_on else "Leave it out, and train afresh."
        raise UsageError(f"--from-model holds {earlier.name}, from which {entry.name} cannot go on.", remedy)
    if fixed := [key for key in settings if key.replace("-", "_") not in vars(LoopOptions())]:
        raise UsageError(f"--from-model keeps that model's {fixed[0]}.", "Leave it out of --set, or train afresh.")
    if bool(earlier.guidance) != (guidance is not None):
        raise UsageError(
            f"The earlier model was trained {'with' if earlier.guidance else 'without'} --guidance.", "Do the same."
        )
    check_step(earlier, data)
    check_units(earlier, data)
    require_names(data, earlier.targets)
    model = copy.deepcopy(earlier)
    model.options = configure(earlier.options, settings)
    model.places = describe_places(data)
    return model
