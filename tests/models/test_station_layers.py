"""Each special layer against an independent answer."""

import numpy as np
import pytest
import torch
from scipy.stats import entropy
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.seasonal import STL
from torch import nn
from torch.testing import assert_close

from meteocli.forecast.methods.arima import forecast_weights
from meteocli.models.inputs import Shape
from meteocli.models.station import atfsas, attention, decomposition, fedformer, steps
from meteocli.models.station.alstm import run_cells
from meteocli.models.station.gcn_bilstm import distance_graph
from meteocli.models.station.informer import SampledSparsity
from meteocli.models.station.options import AtfsasOptions, FedformerOptions
from meteocli.models.station.recurrent import Convolution


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def reference_stl(series, period):
    stl = STL(series, period, seasonal=decomposition.SEASONAL_WINDOW, seasonal_deg=0)
    return stl.fit(inner_iter=decomposition.INNER_PASSES, outer_iter=0)


@pytest.mark.parametrize(("length", "period"), [(48, 24), (48, 6), (30, 7), (30, 3), (100, 12), (11, 5), (4, 2)])
def test_the_stl_matrices_equal_statsmodels(length, period):
    series = np.random.default_rng(length).normal(size=length).cumsum() + np.sin(2 * np.pi * np.arange(length) / period)
    seasonal, trend = decomposition.stl(length, period)
    expected = reference_stl(series, period)
    np.testing.assert_allclose(seasonal @ series, expected.seasonal, atol=1e-9)
    np.testing.assert_allclose(trend @ series, expected.trend, atol=1e-9)


def test_adastl_equals_its_equations_with_statsmodels_as_the_units():
    shape = Shape(24, 1, 12, 1, 1, 1, 0, 0, np.zeros((1, 2)))
    layer = atfsas.AdaStl(shape, AtfsasOptions(width=2, heads=1, stl_units=2, remainder="drop"), with_trend=True)
    nn.init.normal_(layer.scores)
    states = torch.randn(24, 3, 2)
    with torch.no_grad():
        seasonal, trend = layer(states)
        for row in range(3):
            units = []
            for projection, period in zip(layer.projections, (12, 6), strict=True):
                fits = [reference_stl(own.numpy(), period) for own in (states[:, row] @ (projection + torch.eye(2))).T]
                units.append(np.transpose([(fit.seasonal, fit.trend) for fit in fits], (1, 2, 0)))
            units = torch.tensor(np.array(units)).float()
            shares = (units[:, 0].square().mean(1).sqrt() * layer.scores[..., 0]).sum(1).softmax(0)
            mixed_seasonal, mixed_trend = torch.einsum("u,upsf->psf", shares, units)
            mixed_trend = atfsas.head_pooling(shape) @ mixed_trend
            assert_close(seasonal[:, row], mixed_seasonal + layer.seasonal_mlp(mixed_seasonal), atol=1e-3, rtol=0)
            assert_close(trend[:, row], mixed_trend + layer.trend_mlp(mixed_trend), atol=1e-3, rtol=0)


@pytest.mark.parametrize("causal", [False, True])
def test_with_every_query_active_it_is_torchs_attention(causal):
    ours, theirs = attention.Attention(8, 2, SampledSparsity(10, 10), 10, causal), nn.MultiheadAttention(8, 2)
    theirs.in_proj_weight.data = torch.cat([part.weight for part in (ours.query, ours.key, ours.value)])
    theirs.in_proj_bias.data = torch.cat([part.bias for part in (ours.query, ours.key, ours.value)])
    theirs.out_proj.load_state_dict(ours.output.state_dict())
    states, hidden = torch.randn(10, 3, 8), torch.ones(10, 10, dtype=torch.bool).triu(1) if causal else None
    assert_close(ours(states), theirs(states, states, states, attn_mask=hidden)[0])


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("active", [2, 4])
def test_active_queries_attend_and_the_others_get_the_mean(causal, active):
    queries, keys, values = torch.randn(3, 2, 2, 9, 4)
    activity = torch.rand(2, 2, 9).argsort().float()
    full = nn.functional.scaled_dot_product_attention(queries, keys, values, is_causal=causal)
    means = torch.stack([values[:, :, : step + 1 if causal else 9].mean(2) for step in range(9)], 2)
    found = attention.sparse_attention(queries / 2, keys, values, lambda scores: activity, active, causal)
    assert_close(found, torch.where(activity[..., None] >= 9 - active, full, means))


@pytest.mark.parametrize("order", [0.5, 1, 2, 4])
def test_renyi_divergence_from_uniform(order):
    scores = torch.randn(5, 12)
    shares, uniform = scores.softmax(-1).numpy(), np.full(12, 1 / 12)
    if order == 1:
        expected = entropy(shares, uniform[None], axis=1)
    else:
        expected = np.log((shares**order * uniform ** (1 - order)).sum(1)) / (order - 1)
    np.testing.assert_allclose(attention.renyi_divergence(scores, order), expected, atol=1e-5)


def test_informers_score_uses_each_querys_own_sample():
    layer, (queries, keys) = SampledSparsity(7, 3).eval(), torch.randn(2, 2, 2, 7, 4)
    products = torch.einsum("rhqf,rhqsf->rhqs", queries, keys[:, :, layer.sample])
    assert_close(layer(queries @ keys.mT), products.amax(-1) - products.sum(-1) / 7)


def by_fft(length, states):
    """As `mode, row, head, feature`, for two heads."""
    return torch.fft.rfft(states, dim=0, norm="ortho")[: length // 2].unflatten(-1, (2, -1))


def weighted_back(block, spectrum, length):
    spectrum = torch.einsum("mrhi,mhio->mrho", spectrum, torch.complex(*block.weights.weight))
    return block.output(torch.fft.irfft(spectrum.flatten(2), length, dim=0, norm="ortho"))


@pytest.mark.parametrize("length", [12, 9])
def test_the_frequency_blocks_equal_complex_ffts(length):
    options, states, memory = FedformerOptions(width=8, heads=2), torch.randn(length, 3, 8), torch.randn(10, 3, 8)
    block, cross = fedformer.FrequencyBlock(length, options), fedformer.FrequencyAttention(length, 10, options)
    assert_close(block(states), weighted_back(block, by_fft(length, block.query(states)), length))
    links = torch.einsum("mrhf,nrhf->mnrh", by_fft(length, cross.query(states)), by_fft(10, cross.key(memory))) / 2
    links = torch.complex(links.real.tanh(), links.imag.tanh())
    found = torch.einsum("mnrh,nrhf->mrhf", links, by_fft(10, cross.value(memory))) / 10**0.5
    assert_close(cross(states, memory), weighted_back(cross, found, length))


def test_modes_that_are_drawn_go_back_to_their_own_frequencies():
    fourier, states = fedformer.Fourier(40, 5, 1), torch.randn(40, 1, 1)
    before, after = (torch.fft.rfft(series.flatten()) for series in (states, fourier.back(fourier(states))))
    kept = after.abs() > 1e-3
    assert kept.sum() == 5
    assert_close(after[kept], before[kept], atol=1e-4, rtol=0)


@pytest.mark.parametrize("experts", [1, 2, 4])
def test_fedformers_trend_is_a_softmax_of_moving_averages(experts):
    layer, states = fedformer.Decomposition(20, 16, experts), torch.randn(20, 2, 3)
    nn.init.normal_(layer.gate)
    averages = []
    for reach in (8, 4, 2, 1)[:experts]:
        padded = nn.functional.pad(states.permute(1, 2, 0), (reach, reach), "replicate")
        averages.append(nn.functional.avg_pool1d(padded, 2 * reach + 1, 1).permute(2, 0, 1))
    logits = torch.stack([0 * states, *(slope * states + offset for slope, offset in layer.gate)])
    seasonal, trend = layer(states)
    assert_close(trend, (logits.softmax(0) * torch.stack(averages)).sum(0))
    assert_close(seasonal + trend, states)


def test_with_tanh_the_written_out_cell_is_torchs_lstm():
    lstm, sequence = nn.LSTM(3, 5), torch.randn(7, 2, 3)
    assert_close(run_cells(lstm, sequence, nn.Tanh()), lstm(sequence)[0])


@pytest.mark.parametrize("length", [1, 7, 8])
def test_the_convolutions_and_pooling_equal_torchs(length):
    sequence, functional = torch.randn(length, 4, 3), nn.functional
    by_row = sequence.permute(1, 2, 0)
    block, circular = Convolution(3, 5, 4), steps.CircularConvolution(3, 5)
    found = functional.conv1d(functional.pad(by_row, (2, 1)), block.filters.weight.view(5, 4, 3).mT)
    found = functional.max_pool1d(functional.batch_norm(found, None, None, training=True).relu(), 2, ceil_mode=True)
    assert_close(block(sequence), found.permute(2, 0, 1))
    wrapped = functional.pad(by_row, (1, 1), "circular")
    found = functional.conv1d(wrapped, circular.weight.view(5, 3, 3).mT, circular.bias)
    assert_close(circular(sequence), found.permute(2, 0, 1))
    assert_close(steps.halved(sequence), functional.max_pool1d(by_row, 3, 2, 1).permute(2, 0, 1))


@pytest.mark.parametrize("differences", [0, 1, 2])
def test_arimas_linear_map_equals_statsmodels_forecast(differences):
    window = np.random.default_rng(0).normal(size=30).cumsum()
    expected = ARIMA(window, order=(2, differences, 1), trend="n").filter([0.5, 0.2, 0.4, 1.0]).forecast(6)
    weights = forecast_weights(np.array([1, -0.5, -0.2]), np.array([1, 0.4]), differences, 30, 6)
    np.testing.assert_allclose(weights @ window, expected, atol=1e-4)


def test_the_graph_joins_the_nearest_stations_across_the_date_line():
    positions = np.array([[0, 179.5], [0, -179.5], [0, 177], [np.nan, np.nan], [0, 179.5], [0, 0]])
    members, weights = distance_graph(positions, 2)
    assert members[[0, 3, 4]].tolist() == [[0, 4, 1], [3, 3, 3], [4, 0, 1]]
    np.testing.assert_allclose(weights[[0, 3]], [[1, np.exp(-4)], [0, 0]], atol=1e-6)
