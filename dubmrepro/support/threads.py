"""Sharing the cores between BLAS and threads of our own."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
#: With fewer cells than this, starting a pool takes longer than it saves.
_WORTH_THREADS = 500_000
#: Each thread holds a block of the table, so their number bounds the memory.
_MOST_THREADS = 8
_LOCK = Lock()
_limits: list[Any] = []


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread, which is the fastest for many small products.

    The limit belongs to the whole process. Threads may leave this block in any order, so each
    undoes the newest limit and not its own: the last to leave restores what the first found.
    """
    with _LOCK:
        _limits.append(_blas().limit(limits=1))
    try:
        yield
    finally:
        with _LOCK:
            _limits.pop().restore_original_limits()


def in_threads(function: Callable[[Any], T], tasks: Sequence[Any], cells: int) -> list[T]:
    """Map over tasks with the threads that BLAS is allowed, if there are many cells to process.

    A thread for each task also shares out the copying, which BLAS's own threads cannot.
    """
    if len(tasks) > 1 and cells > _WORTH_THREADS:
        threads = min((library["num_threads"] for library in _blas().info()), default=1)
        if 1 < threads <= 2 * len(tasks):
            with one_blas_thread(), ThreadPoolExecutor(min(threads, _MOST_THREADS)) as pool:
                return list(pool.map(function, tasks))
    return [function(task) for task in tasks]


def batches(count: int, size: int) -> list[slice]:
    """Cut ``count`` rows into even runs of at most ``size``."""
    runs = -(-count // size)
    return [slice(k * count // runs, (k + 1) * count // runs) for k in range(runs)]
