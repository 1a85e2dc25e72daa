"""Training and prediction. Torch is imported only when a network runs."""

from meteocli.forecast.comparison import compare
from meteocli.forecast.model_file import Model, read_model, write_model
from meteocli.forecast.prediction import predict, predict_blocks
from meteocli.forecast.training import train

__all__ = ["Model", "compare", "predict", "predict_blocks", "read_model", "train", "write_model"]
