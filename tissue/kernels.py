"""The decorator behind every compiled kernel, and the type of its array arguments."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

from tissue.files import cache_folder, digest

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would let the compiler assume away NaN and infinity.
FAST_MATH = {"contract", "reassoc", "nsz", "arcp"}


def kernel(function: Function, signature: Any = None) -> Function:
    """Compile on first use, without the GIL, and keep the machine code in the user's cache."""
    # Numba misses an edit to a helper in another file, so the folder is named after all of them.
    sources = sorted(_files_behind(function.__module__) | {__file__})
    folder = cache_folder("kernels") / digest(Path(source).read_bytes() for source in sources)
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        # Unless it is inlined, a kernel that another calls gives other last bits once loaded from the cache.
        jit = numba.njit(
            signature, cache=True, nogil=True, forceinline=True, fastmath=FAST_MATH, error_model="numpy"
        )
        return cast(Function, jit(function))
    finally:
        numba.config.CACHE_DIR = previous


def typed_kernel(signature: Any) -> Callable[[Function], Function]:
    """A kernel compiled at once. Only so is one that takes another kernel found in the cache."""
    return lambda function: kernel(function, signature)


@cache
def _files_behind(name: str) -> frozenset[str]:
    """The files of a module and of every module whose kernels or named tuples it imports."""
    module = sys.modules[name]
    helpers = {
        value.__module__
        for value in vars(module).values()
        if numba.extending.is_jitted(value) or (isinstance(value, type) and issubclass(value, tuple))
    }
    return frozenset({str(module.__file__)}).union(*map(_files_behind, helpers - {name}))
