"""What a field must meet at every site:  s - k c - U c / (K + c) + D ∇²c = 0,  between closed walls.

s is the source, k the first-order sink, U the greatest saturating uptake and K its half saturation.
An implicit time step, vessels and fixed borders all reduce to terms of s and k.
"""

from typing import NamedTuple

import numpy as np

from tissue.kernels import Array, kernel

Slab = tuple[int, int]  # a range of planes, counted with the ghost plane as 0


class Terms(NamedTuple):
    """s, k and U at every site, with a row for each plane. U is not read where nothing saturates."""

    source: Array
    sink: Array
    uptake: Array


class Medium(NamedTuple):
    diffusion: float  # D / h²
    loss: float  # a part of k that is the same everywhere
    half_saturation: float  # K, or zero where nothing saturates


@kernel
def add_up(terms: Terms, medium: Medium, c: Array, sums: Array, slab: Slab) -> None:
    """For each plane: the supply, the loss, its response to scaling c, and the sum of c."""
    half = np.float32(medium.half_saturation)
    for x in range(*slab):
        supply = linear = saturating = response = amount = 0.0
        for i in range(c.shape[1]):
            supply += terms.source[x, i]
            linear += terms.sink[x, i] * c[x, i]
            amount += c[x, i]
        if half > 0:
            for i in range(c.shape[1]):
                inverse = np.float32(1) / (half + np.float32(c[x, i]))
                saturating += terms.uptake[x, i] * inverse * c[x, i]
                response += terms.uptake[x, i] * inverse * (half * inverse) * c[x, i]
        linear += medium.loss * amount
        sums[x, 0], sums[x, 1], sums[x, 2], sums[x, 3] = (
            supply,
            linear + saturating,
            linear + response,
            amount,
        )
