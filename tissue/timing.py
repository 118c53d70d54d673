"""Timing a stage of a run apart from the compiling that it sets off."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from numba.core import event


@contextmanager
def timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    """Add the block's time to its stage, and what Numba spent compiling or loading kernels to `compile`."""
    compiling: list[float] = []
    begun = perf_counter()
    with event.install_timer("numba:compiler_lock", compiling.append):
        yield
    seconds["compile"] += sum(compiling)
    seconds[stage] += perf_counter() - begun - sum(compiling)
