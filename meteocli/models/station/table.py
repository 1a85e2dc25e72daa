"""The models that forecast station series."""

from dataclasses import replace
from typing import Any

from meteocli.models.entry import Entry
from meteocli.models.station import options as opt

_CNN_BILSTM = (
    "Ye and others (2024), Temperature prediction model based on convolutional neural networks and "
    "bidirectional long short-term memory"
)
_ALSTM = "the ALSTM paper, on forecasting temperature and rain together with attention and LSTMs (in Chinese)"
_ATFSAS = "the ATFSAS paper (2024, in Chinese), http://qxqk.nmc.cn/html/2024/6/20240607.html"

_ADAM = {"weight_decay": 0, "loss": "mse"}
_CNN_BILSTM_PAPER = _ADAM | {"units": 32, "dropout": 0.5, "learning_rate": 1e-4, "batch": 256}
_ALSTM_PAPER = _ADAM | {"dropout": 0.01, "learning_rate": 6e-4, "batch": 500}
_TRANSFORMER_PAPER = _ADAM | {"width": 512, "heads": 8, "hidden": 2048, "learning_rate": 1e-4, "batch": 32}

_GATED_RECIPE: dict[str, Any] = {"learning_rate": 6e-3, "weight_decay": 0.8}
_TRANSFORMER_RECIPE: dict[str, Any] = {"weight_decay": 0.15, "batch": 64}

_METHODS: dict[type, str] = {
    opt.ForestOptions: "forest:ForestSelected",
    opt.GraphOptions: "graph:WithNeighbours",
    opt.AtfsasOptions: "additive:Additive",
}


def _network(name: str, summary: str, network: str, options: opt.Options, source: str, **presets: Any) -> Entry:
    method = _METHODS.get(type(options), "network:TrainedNetwork")
    is_sum = isinstance(options, opt.AtfsasOptions)
    return Entry(name, summary, method, f"station.{network}", options, presets, source, has_components=is_sum)


def _recurrent(name: str, summary: str, source: str, options: opt.RecurrentOptions, **presets: Any) -> Entry:
    options = options if options.cell == "rnn" else replace(options, **_GATED_RECIPE)
    return _network(name, summary, "recurrent:Recurrent", options, source, **presets)


def _of_cnn_bilstm(name: str, summary: str, options: opt.RecurrentOptions) -> Entry:
    """The paper gives one set of settings, so its comparison models have them too."""
    source = _CNN_BILSTM if name == "cnn-bilstm" else f"a comparison model of {_CNN_BILSTM}"
    paper = _CNN_BILSTM_PAPER | ({"filters": 32} if options.filters else {})
    return _recurrent(name, summary, source, options, paper=paper)


STATION_MODELS = (
    Entry(
        "linear",
        "Ridge regression on the recent past, one for each lead",
        "ridge:Ridge",
        "station.linear:Linear",
        opt.LinearOptions(),
    ),
    Entry(
        "arima",
        "ARIMA on each station's departures from its climate",
        "arima:Arima",
        "station.arima:ArimaFilter",
        opt.ArimaOptions(),
        {"paper": {}},
        f"a comparison model of {_ATFSAS}, fitted by statsmodels",
    ),
    _network(
        "atfsas",
        "Sparse attention with adaptive STL decomposition; its forecast is a sum of eight parts",
        "atfsas:Atfsas",
        opt.AtfsasOptions(encoder_layers=1, heads=1, **_TRANSFORMER_RECIPE),
        _ATFSAS,
        paper={"input_trend": "off", "remainder": "drop"},
    ),
    _network(
        "alstm",
        "An attention LSTM for each target, each fed the forecasts of those before it",
        "alstm:Alstm",
        opt.AlstmOptions(**_GATED_RECIPE),
        _ALSTM,
        paper=_ALSTM_PAPER | {"units": 300, "activation": "relu"},
    ),
    _of_cnn_bilstm(
        "cnn-bilstm", "A convolution, then a bidirectional LSTM", opt.RecurrentOptions(filters=64, directions=2)
    ),
    _of_cnn_bilstm("bilstm", "A bidirectional LSTM", opt.RecurrentOptions(directions=2)),
    _of_cnn_bilstm("lstm-bp", "An LSTM with a hidden layer after it", opt.RecurrentOptions(head=128)),
    _of_cnn_bilstm(
        "cnn-lstm-bp", "A convolution, an LSTM and a hidden layer", opt.RecurrentOptions(filters=64, head=128)
    ),
    _of_cnn_bilstm("rf-lstm", "An LSTM on the four inputs that a random forest picks", opt.ForestOptions()),
    _of_cnn_bilstm("rf-cnn-lstm", "rf-lstm with a convolution before the LSTM", opt.ForestOptions(filters=64)),
    _recurrent(
        "lstm",
        "Long short-term memory",
        "a comparison model of the ALSTM and ATFSAS papers",
        opt.RecurrentOptions(),
        paper=_ALSTM_PAPER | {"units": 300},
    ),
    _recurrent(
        "drnn",
        "Two stacked LSTMs",
        f"a comparison model of {_ALSTM}",
        opt.RecurrentOptions(layers=2),
        paper=_ALSTM_PAPER | {"units": 300},
    ),
    _recurrent(
        "gru", "Gated recurrent units", f"a comparison model of {_ATFSAS}", opt.RecurrentOptions(cell="gru"), paper={}
    ),
    _recurrent(
        "rnn",
        "A plain recurrent network",
        f"a comparison model of {_ATFSAS}",
        opt.RecurrentOptions(cell="rnn"),
        paper={},
    ),
    _network(
        "mlp",
        "A feed-forward network on the recent past",
        "mlp:Mlp",
        opt.MlpOptions(),
        "the BP network of the ALSTM paper; with --preset dfn, the deep network of the ATFSAS paper",
        paper=_ALSTM_PAPER | {"layers": 1, "width": 300},
        dfn={"layers": 5},
    ),
    _network(
        "gcn-bilstm",
        "A graph convolution over nearby stations, then a bidirectional LSTM",
        "gcn_bilstm:GcnBilstm",
        opt.GraphOptions(directions=2, **_GATED_RECIPE),
        f"a comparison model of {_ATFSAS}",
        paper={},
    ),
    _network(
        "informer",
        "A transformer with ProbSparse attention and distilling",
        "informer:Informer",
        opt.InformerOptions(**_TRANSFORMER_RECIPE),
        "Zhou et al. (2021), Informer; a comparison model of the ATFSAS paper",
        paper=_TRANSFORMER_PAPER,
    ),
    _network(
        "fedformer",
        "A transformer that decomposes the series and attends to frequencies",
        "fedformer:Fedformer",
        opt.FedformerOptions(**_TRANSFORMER_RECIPE),
        "Zhou et al. (2022), FEDformer; a comparison model of the ATFSAS paper",
        paper=_TRANSFORMER_PAPER | {"experts": 1},
    ),
)
