"""GCN-BiLSTM: at each step, relu(X W + Â X W') over a graph of stations by distance; then a bidirectional LSTM."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn

from meteocli.models.inputs import Batch, Shape
from meteocli.models.station.options import GraphOptions
from meteocli.models.station.recurrent import Recurrent


def distance_graph(positions: np.ndarray, neighbours: int) -> tuple[np.ndarray, np.ndarray]:
    """For each place: itself and then its nearest others, and those others' weights exp(-(distance / their mean)²).

    A place with no position has no neighbours, and is no one's.
    """
    located = np.flatnonzero(~np.isnan(positions).any(1))
    count = max(0, min(neighbours, len(located) - 1))
    members, weights = np.arange(len(positions))[:, None].repeat(1 + count, 1), np.zeros((len(positions), count))
    if count:
        lat, lon = np.radians(positions[located]).T
        points = np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=1)
        chords, nearest = KDTree(points).query(points, count + 1)
        # Stations that share a position come in any order, so the station itself need not be first.
        others = np.argsort(nearest == np.arange(len(points))[:, None], axis=1, kind="stable")[:, :count]
        chords, nearest = (np.take_along_axis(array, others, 1) for array in (chords, nearest))
        members[located, 1:] = located[nearest]
        weights[located] = np.exp(-((chords / (chords.mean(1, keepdims=True) + 1e-12)) ** 2))
    return members, weights


class GcnBilstm(nn.Module):
    """A case's places are a row of `members`, and the output is for the first of them alone."""

    members: Tensor
    weights: Tensor

    def __init__(self, shape: Shape, options: GraphOptions) -> None:
        super().__init__()
        members, weights = distance_graph(shape.positions, options.neighbours)
        self.register_buffer("members", torch.tensor(members), persistent=False)
        self.register_buffer("weights", torch.tensor(weights).float(), persistent=False)
        self.convolution = nn.Linear(2 * shape.weather, options.graph_width)
        self.recurrent = Recurrent(shape, options, options.graph_width + shape.known)

    def forward(self, batch: Batch) -> Tensor:
        weights = self.weights[batch.place[:, 0]] * batch.reporting[:, 1:]
        weights = weights / weights.sum(1, keepdim=True).clamp(min=1e-6)
        # Not a matrix product, which would run in bfloat16 and drown the small changes from step to step.
        around = (weights[..., None, None] * batch.past[:, 1:]).sum(1, keepdim=True)
        both = batch._replace(past=torch.cat([batch.past[:, :1], around], -1)).weather()
        known = batch.known[:, :1, : both.shape[2]]
        return self.recurrent.read(torch.cat([self.convolution(both).relu(), known], -1))
