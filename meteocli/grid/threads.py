"""Using the cores: independent pieces go to threads, and BLAS keeps to one thread in each.

Kriging is thousands of small products. BLAS's own threads gain nothing on those, and on a busy machine they spend many
times longer waiting for each other than working.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy  # noqa: F401  (the controller finds only a BLAS that is loaded)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_BLAS = ThreadpoolController().select(user_api="blas")
_WORKERS = min(max((library["num_threads"] for library in _BLAS.info()), default=1), 8)  # so OMP_NUM_THREADS counts
_NAME = "meteocli-grid"


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _BLAS.limit(limits=1):
        yield


def each(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map`, on several threads unless it is called from one of them."""
    if min(len(items), _WORKERS) < 2 or threading.current_thread().name.startswith(_NAME):
        yield from map(function, items)
        return
    with ThreadPoolExecutor(_WORKERS, _NAME) as pool:
        yield from pool.map(function, items)
