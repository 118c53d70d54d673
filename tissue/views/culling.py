"""Which cells can be seen, and how much light reaches them. Drawing a ball costs far more than this."""

import numpy as np

from tissue.views.colors import Array

_REACH = 2
_AROUND = (2 * _REACH + 1) ** 3
_DEEPEST = 12


def _openness(solid: Array) -> Array:
    """How many sites around each are empty."""
    count = np.pad(~solid, _REACH, constant_values=True).view(np.uint8)
    for axis, side in enumerate(solid.shape):
        shifted = [count[(slice(None),) * axis + (slice(n, n + side),)] for n in range(2 * _REACH + 1)]
        count = shifted[0] + shifted[1]
        for more in shifted[2:]:
            count += more
    return count


def _depth(solid: Array, toward: Array | None) -> Array:
    """The fewest cells that lie between each site and the outside, along any axis that faces the camera."""
    depth = np.full(solid.shape, _DEEPEST, np.uint8)
    for axis in range(3):
        layers, least = np.moveaxis(solid.view(np.uint8), axis, 0), np.moveaxis(depth, axis, 0)
        for way in (1, -1):
            if toward is None or way * toward[axis] < 0.2:
                passed = np.zeros(layers.shape[1:], np.uint8)
                for layer, out in zip(layers[::way], least[::way], strict=True):
                    np.minimum(out, passed, out=out)
                    passed += layer & (passed < _DEEPEST)
                    if passed.min() == _DEEPEST:
                        break
    return depth


def visible(solid: Array, budget: int, toward: Array | None, *, buried: bool = False) -> tuple[Array, Array]:
    """The flat indices of the sites to draw, and the open share of each one's surroundings.

    Past the `budget`, the deepest cells are left out. `buried` keeps enclosed cells while it allows.
    """
    openness = _openness(solid)
    sites = np.flatnonzero(solid if buried and np.count_nonzero(solid) <= budget else solid & (openness > 0))
    if len(sites) > budget:
        depths = _depth(solid, toward).ravel()[sites]
        layers = np.searchsorted(np.cumsum(np.bincount(depths)), budget)
        sites = sites[depths < max(3, layers)]
    return sites, openness.ravel()[sites] / np.float32(_AROUND)
