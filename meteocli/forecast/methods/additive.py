"""Networks whose forecast is a sum of a recent mean, a seasonal part and trends."""

import numpy as np
import torch
from torch import Tensor, nn

from meteocli.data.names import COMPONENTS
from meteocli.forecast.channels import is_direction, target_channels
from meteocli.forecast.device import choose_device
from meteocli.forecast.method import Forecast
from meteocli.forecast.methods.network import TrainedNetwork
from meteocli.forecast.series import Series
from meteocli.forecast.windows import Cases, Windows
from meteocli.models.station.atfsas import Atfsas


class Additive(TrainedNetwork):
    def components(self, series: Series, issues: np.ndarray) -> Forecast:
        windows = Windows(self.model, series, choose_device(self.device))
        values = self.everywhere(self._components, windows, issues)
        return {
            name + suffix: values[..., channel, part]
            for channel, (name, _) in enumerate(target_channels(self.model.targets))
            for part, suffix in enumerate(COMPONENTS)
            if not is_direction(name)
        }

    def _components(self, network: nn.Module, windows: Windows, cases: Cases) -> Tensor:
        """As `case, place, lead, target channel, component`.

        The network corrects a baseline, which is shared out in the same way: the history's mean, the climate's cycle
        about it, and the fading of the latest departure, which joins the first trend.
        """
        assert isinstance(network, Atfsas)
        batch = windows.batch(cases)
        seasonal, *trends = network.components(batch) * windows.error * windows.scale
        usual = windows.climate_before(cases).mean(2, keepdim=True)
        departure = (batch.past.mean(2, keepdim=True) + batch.anchor)[..., : windows.shape.targets]
        mean = usual + departure * windows.scale
        seasonal = seasonal + windows.in_units(torch.zeros_like(seasonal), cases) - usual
        trends[0] = trends[0] + (windows.baseline(batch) - departure) * windows.scale
        return torch.stack([mean.expand_as(seasonal), seasonal, *trends], -1)
