"""Which cells can be seen, and how much light reaches them. Drawing a ball costs far more than this."""

import numpy as np

from tissue.views.colors import Array

_REACH = 2
_AROUND = (2 * _REACH + 1) ** 3
_DEEPEST = 12
_LIGHT = (0.15, -0.7, 0.8)


def _openness(solid: Array) -> Array:
    """How many sites around each are empty."""
    count = np.pad(~solid, _REACH, constant_values=True).view(np.uint8)
    for axis, side in enumerate(solid.shape):
        shifted = [count[(slice(None),) * axis + (slice(n, n + side),)] for n in range(2 * _REACH + 1)]
        count = shifted[0] + shifted[1]
        for more in shifted[2:]:
            count += more
    return count


def _depth(solid: Array, enclosed: Array, toward: Array | None) -> Array:
    """The fewest cells between each site and open space, going toward the camera axis by axis.

    A single axis would miss the cells behind a crease, and leave a seam there.
    """
    depth = enclosed * np.uint8(_DEEPEST)
    for axis in range(3):
        layers, passed = (np.moveaxis(it.view(np.uint8), axis, 0).copy() for it in (solid, depth))
        for way in (1, -1):
            if toward is None or way * toward[axis] < 0.2:
                cells, count = layers[::way], passed[::way]
                count[0] = 0
                for n in range(1, len(count)):
                    np.minimum(count[n - 1] + cells[n - 1], count[n], out=count[n])
        depth = np.moveaxis(passed, 0, axis)
    return depth


def visible(solid: Array, budget: int, toward: Array | None, *, buried: bool = False) -> tuple[Array, Array]:
    """The flat indices of the sites to draw, and how bright each is.

    Past the `budget`, the deepest cells are left out. `buried` keeps enclosed cells while it allows.
    """
    openness = _openness(solid)
    sites = np.flatnonzero(solid if buried and np.count_nonzero(solid) <= budget else solid & (openness > 0))
    if len(sites) > budget:
        depths = _depth(solid, openness < _AROUND - 3, toward).ravel()[sites]
        layers = np.searchsorted(np.cumsum(np.bincount(depths)), budget)
        sites = sites[depths < max(3, layers)]
    share, index = openness.ravel(), np.unravel_index(sites, solid.shape)
    # Hollows are dark. A surface faces the way in which openness rises, and is lit by that.
    facing = np.zeros(len(sites), np.float32)
    for at, side, stride, light in zip(index, solid.shape, openness.strides, _LIGHT, strict=True):
        facing += light * (
            share[sites + stride * (at < side - 1)].astype(np.float32) - share[sites - stride * (at > 0)]
        )
    lit = np.minimum(0.6 + 0.85 / _AROUND * share[sites], 0.93) + 0.16 * np.tanh(facing / 35)
    return sites, np.minimum(lit, 1)
