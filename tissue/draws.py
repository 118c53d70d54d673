"""Random numbers keyed by seed, tick, purpose and cell, so that no order of work can change them."""

import hashlib

import numpy as np

from tissue.kernels import Array, kernel


def stream(seed: int, tick: int, purpose: str) -> int:
    """The key of one family of draws."""
    key = hashlib.blake2b(f"{seed} {tick} {purpose}".encode(), digest_size=8)
    return int.from_bytes(key.digest(), signed=True)


@kernel
def uniform(key: int, cell: int, index: int) -> float:
    """A cell's `index`-th draw (of at most 8) from [0, 1), by the SplitMix64 generator."""
    x = np.uint64(key) + np.uint64(8 * cell + index) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    x ^= x >> np.uint64(31)
    return float(np.int64(x >> np.uint64(11))) * 2.0**-53


@kernel
def uniforms(key: int, cells: Array, index: int) -> Array:
    draws = np.empty(cells.size)
    for i in range(cells.size):
        draws[i] = uniform(key, cells[i], index)
    return draws
