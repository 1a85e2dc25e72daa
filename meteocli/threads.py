"""How many threads may compute."""

import os

_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def limit(count: int) -> None:
    """NumPy, Arrow and PyTorch read this as they are imported."""
    os.environ.update(dict.fromkeys(_VARIABLES, str(count)))


def allowed(useful: int) -> int:
    """`useful` threads, or fewer where --threads or OMP_NUM_THREADS says so."""
    asked = os.environ.get(_VARIABLES[0], "")
    return min(useful, int(asked) or useful) if asked.isdecimal() else useful
