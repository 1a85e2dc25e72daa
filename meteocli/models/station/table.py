"""The models that forecast station series."""

from meteocli.models.entry import Entry
from meteocli.models.station import options as opt

STATION_MODELS = (
    Entry(
        "linear",
        "Ridge regression on the recent past, one for each lead",
        "ridge:Ridge",
        "station.linear:Linear",
        opt.LinearOptions(),
    ),
    Entry(
        "cnn-bilstm",
        "A convolution, then a bidirectional LSTM",
        "network:TrainedNetwork",
        "station.cnn_bilstm:CnnBilstm",
        opt.CnnBilstmOptions(),
        {
            "paper": {
                "filters": 32,
                "units": 32,
                "dropout": 0.5,
                "learning_rate": 1e-4,
                "weight_decay": 0,
                "loss": "mse",
            }
        },
        "Ye, Tang, Yin and Gao (2024), Temperature prediction model based on convolutional neural networks and "
        "bidirectional long short-term memory",
    ),
)
