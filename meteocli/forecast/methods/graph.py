"""Networks that read a place's neighbours beside it."""

from torch import Tensor, nn

from meteocli.forecast.methods.network import TrainedNetwork
from meteocli.forecast.windows import Cases, Windows
from meteocli.models.inputs import Batch


class WithNeighbours(TrainedNetwork):
    def run(self, network: nn.Module, windows: Windows, cases: Cases) -> tuple[Tensor, Batch]:
        batch = windows.batch(Cases(cases.issues, network.get_buffer("members")[cases.places[:, 0]]))
        return network(batch), Batch(*(part[:, :1] for part in batch))
