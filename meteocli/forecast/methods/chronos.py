"""Chronos-2, a pretrained model that forecasts a series from its own past and that of other variables."""

import functools
from pathlib import Path
from typing import Any, cast

import numpy as np

from meteocli.data.names import QUANTILES
from meteocli.errors import MeteoError, import_extra
from meteocli.forecast.channels import as_vector, from_vector, is_direction
from meteocli.forecast.device import choose_device
from meteocli.forecast.method import Forecast, Method
from meteocli.forecast.series import Series
from meteocli.models.options import ChronosOptions
from meteocli.progress import task

_SERIES_AT_ONCE = 32


class Chronos(Method):
    @property
    def options(self) -> ChronosOptions:
        return cast(ChronosOptions, self.model.options)

    def look_back(self) -> int:
        return self.options.context

    def longest_silence(self) -> float:
        return self.options.context // 8

    def forecast(self, series: Series, issues: np.ndarray) -> Forecast:
        pipeline = _load(self.options.weights, choose_device(self.device).type)
        owners = [name for name in self.model.variables for _ in range(1 + is_direction(name))]
        values = np.empty((len(owners), 3, len(issues), self.model.horizon, series.places), np.float32)
        with task("Chronos", len(issues)) as update:
            for index, issue in enumerate(issues):
                known = {name: series.as_known(name, issue, self.look_back()) for name in self.model.variables}
                channels = [part for name, x in known.items() for part in (as_vector(x) if is_direction(name) else [x])]
                quantiles, _ = pipeline.predict_quantiles(
                    list(np.stack(channels).transpose(2, 0, 1)),
                    prediction_length=self.model.horizon,
                    quantile_levels=[0.5, *QUANTILES.values()],
                    batch_size=max(_SERIES_AT_ONCE, len(owners)),
                )
                values[:, :, index] = np.stack([q.float().cpu().numpy() for q in quantiles]).transpose(1, 3, 2, 0)
                update(index + 1)
        result = {}
        for name in self.model.targets:
            first = owners.index(name)
            if is_direction(name):
                result[name] = from_vector(values[first, 0], values[first + 1, 0])
            else:
                result |= {name + suffix: array for suffix, array in zip(("", *QUANTILES), values[first], strict=True)}
        return result


@functools.cache
def _load(weights: str, device: str) -> Any:
    chronos = import_extra("chronos", "chronos")
    import_extra("transformers", "chronos").logging.disable_progress_bar()
    try:
        return chronos.Chronos2Pipeline.from_pretrained(weights, device_map=device, use_safetensors=True)
    except (OSError, ValueError) as error:
        if weights.startswith((".", "/", "~")) and not Path(weights).is_dir():
            raise MeteoError(f"The folder {weights} does not exist.", "Check --set weights=FOLDER.") from error
        raise MeteoError(
            f"The weights '{weights}' could not be loaded: {str(error).splitlines()[0]}",
            "Without a network, download them elsewhere and add: --set weights=FOLDER",
        ) from error
