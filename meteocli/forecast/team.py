"""The processes that `torchrun` started. Each takes a part of every batch; the first keeps the clock and the files."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from meteocli.errors import MeteoError

if TYPE_CHECKING:
    import torch


def size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1


def rank() -> int:
    return int(os.environ["RANK"]) if size() > 1 else 0


@contextmanager
def joined(device: "torch.device") -> Iterator[None]:
    if size() == 1:
        yield
        return
    from torch import distributed

    if device.type == "mps":
        raise MeteoError("PyTorch cannot train with several processes on MPS.", "Use --device cpu, or one process.")
    try:
        if not distributed.is_initialized():
            distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
            atexit.register(distributed.destroy_process_group)
        yield
    except RuntimeError as error:
        if not isinstance(error, distributed.DistError) and "gloo" not in str(error):
            raise
        raise MeteoError("Another training process stopped or cannot be reached.", "See its error.") from error


def gathered(*numbers: float) -> list[list[float]]:
    """Every process's `numbers`, the first's first. Whatever steers the loop must be the same in all of them."""
    if size() == 1:
        return [list(numbers)]
    import torch

    table = torch.zeros(size(), len(numbers), dtype=torch.float64)
    table[rank()] = torch.tensor(numbers, dtype=torch.float64)
    torch.distributed.all_reduce(table)
    return table.tolist()
