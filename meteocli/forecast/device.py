"""Where networks run, and in what precision."""

import functools
import os
from collections.abc import Callable

import torch

from meteocli.data import spill
from meteocli.errors import MeteoError, UsageError, suggestion
from meteocli.forecast import team


def choose_device(name: str) -> torch.device:
    present: dict[str, Callable[[], bool]]
    present = {"cuda": torch.cuda.is_available, "mps": torch.backends.mps.is_available, "cpu": lambda: True}
    if name == "auto":
        name = next(kind for kind, is_present in present.items() if is_present())
    if name not in present:
        raise UsageError(f"There is no device '{name}'.", suggestion(name, ["auto", *present]))
    if not present[name]():
        raise MeteoError(f"PyTorch finds no {name.upper()} device on this machine.", "Use --device cpu or auto.")
    if name == "cuda" and team.size() > 1:
        if (own := int(os.environ["LOCAL_RANK"])) >= torch.cuda.device_count():
            raise MeteoError("torchrun started more processes than this machine has GPUs.", "Use --nproc-per-node gpu.")
        torch.cuda.set_device(own)
    return torch.device(name)


@functools.cache
def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself; emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def autocast(device: torch.device) -> torch.autocast:
    """The precision of training: bfloat16 where it is fast. Forecasts are always made in float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device))


def home_for(size: int, device: torch.device) -> torch.device:
    """Where so many bytes of inputs are kept: on the device or, if they would crowd it, on the host."""
    if device.type == "cuda":
        return device if size < torch.cuda.mem_get_info(device)[0] / 2 else torch.device("cpu")
    return device if size <= spill.memory() / 2 else torch.device("cpu")


def is_out_of_memory(error: RuntimeError) -> bool:
    # Only CUDA's allocator has an exception of its own.
    signs = ("out of memory", "can't allocate memory", "ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


class Pacer:
    """Keeps the host at most one step ahead of a GPU, which then never idles, while the clock still tells the truth."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._step_before: torch.cuda.Event | None = None

    def end_step(self) -> None:
        if self.device.type == "cuda":
            waited_for, self._step_before = self._step_before, torch.cuda.current_stream().record_event()
            if waited_for is not None:
                waited_for.synchronize()
