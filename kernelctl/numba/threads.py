"""Numba's control of threads, from the host."""

from collections.abc import Iterator
from contextlib import contextmanager
from operator import index

from kernelctl.numba import config
from kernelctl.targets.cpu.threads import set_thread_count

_chunk_size = 0


def set_num_threads(n: int) -> None:
    """For the whole process."""
    if not 1 <= index(n) <= config.NUMBA_NUM_THREADS:
        raise ValueError(f"The number of threads must be between 1 and {config.NUMBA_NUM_THREADS}")
    set_thread_count(n)


def threading_layer() -> str:
    return "kernelctl"


def set_parallel_chunksize(n: int) -> int:
    """It is only remembered, since the pool balances a loop by itself. Gives the one before."""
    global _chunk_size
    if index(n) < 0:
        raise ValueError("chunksize must be greater than or equal to zero")
    before, _chunk_size = _chunk_size, n
    return before


def get_parallel_chunksize() -> int:
    return _chunk_size


@contextmanager
def parallel_chunksize(n: int) -> Iterator[None]:
    before = set_parallel_chunksize(n)
    try:
        yield
    finally:
        set_parallel_chunksize(before)
