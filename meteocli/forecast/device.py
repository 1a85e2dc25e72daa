"""Where networks run, and in what precision."""

import functools

import torch

from meteocli.errors import MeteoError, UsageError, suggestion


def choose_device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available, "mps": torch.backends.mps.is_available, "cpu": lambda: True}
    if name == "auto":
        return torch.device(next(kind for kind, is_present in present.items() if is_present()))
    if name not in present:
        raise UsageError(f"There is no device '{name}'.", suggestion(name, ["auto", *present]))
    if not present[name]():
        raise MeteoError(f"PyTorch finds no {name.upper()} device on this machine.", "Use --device cpu or auto.")
    return torch.device(name)


@functools.cache
def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself; emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
