"""The lattice: flat integer arrays with a shell of wall sites, so that no kernel tests for an edge."""

import itertools
from typing import Any

import numpy as np

from tissue.errors import TissueError
from tissue.kernels import Array, kernel

# What a site holds. A tissue cell is marked by its type's code, from 1 up.
EMPTY, NECROTIC, VESSEL, WALL = 0, 253, 254, 255
NEIGHBORS = 26
STEPS = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if any(step)])


class Grid:
    """A site is an index into the padded arrays; `offsets` lead to its Moore neighbors."""

    saved = ("content", "occupant", "endothelium")

    def __init__(self, shape: list[int], spacing: float) -> None:
        self.shape, self.spacing = tuple(shape), float(spacing)
        self.padded = tuple(side + 2 for side in shape)
        self.strides = np.array([self.padded[1] * self.padded[2], self.padded[2], 1])
        self.offsets = STEPS @ self.strides
        self.content = np.pad(np.zeros(shape, np.uint8), 1, constant_values=WALL).ravel()
        self.occupant = np.zeros(self.content.size, np.int32)  # a tissue cell's row among its type
        self.endothelium = self.content.copy()  # how many vessel cells share a site

    def inside(self, values: Array) -> Array:
        """A 3D view of a padded array, without the walls."""
        return values.reshape(self.padded)[1:-1, 1:-1, 1:-1]

    def sites(self, indices: Array) -> Array:
        return ((indices + 1) @ self.strides).astype(np.int32)

    def empty_sites(self, positions: Any) -> Array:
        """The sites at a caller's rows of three indices, which must be empty and distinct."""
        indices = np.asarray(positions)
        if indices.size and (
            indices.shape[-1:] != (3,)
            or indices.dtype.kind not in "iu"
            or ((indices < 0) | (indices >= self.shape)).any()
        ):
            raise TissueError(f"a position is three whole numbers, from 0 to below {self.shape}.")
        sites = self.sites(indices.reshape(-1, 3).astype(np.int64))
        if (self.content[sites] != EMPTY).any() or len(np.unique(sites)) < len(sites):
            raise TissueError("a site holds one cell. Give positions that are empty, each once.")
        return sites

    def indices(self, sites: Array) -> Array:
        x, rest = np.divmod(sites, np.int32(self.strides[0]))
        return np.stack([x, *np.divmod(rest, np.int32(self.strides[1]))], axis=-1) - np.int32(1)

    def positions(self, sites: Array) -> Array:
        """The centers of sites in µm, from the center of the lattice."""
        middle = (np.array(self.shape, np.float32) - 1) / 2
        return (self.indices(sites).astype(np.float32) - middle) * np.float32(self.spacing)

    def rim(self) -> Array:
        """The outer sites. A flat lattice's flat sides do not count."""
        outer = np.zeros(self.content.size, bool)
        for axis, side in enumerate(self.shape):
            np.moveaxis(self.inside(outer), axis, 0)[[0, -1]] |= side > 1 or max(self.shape) == 1
        return np.flatnonzero(outer)

    def count_neighbors(self, low: int, high: int, counts: Array) -> None:
        """Fill `counts` with each site's number of neighbors whose content is from `low` to `high`."""
        _box_filter(self.content, np.uint8(low), np.uint8(high), self.strides.astype(np.uint64), counts)


@kernel
def _box_filter(content: Array, low: np.uint8, high: np.uint8, strides: Array, counts: Array) -> None:
    plane, row, one = strides[0], strides[1], strides[2]
    marks, lines, sheets = (
        np.empty(plane, np.uint8),
        np.zeros(plane, np.uint8),
        np.zeros((3, plane), np.uint8),
    )
    for x in range(content.size // np.int64(plane)):  # a plane at a time, which stays in cache
        first, sheet = np.uint64(x) * plane, sheets[x % 3]
        for i in range(plane):
            marks[i] = (content[first + i] >= low) & (content[first + i] <= high)
        for i in range(one, plane - one):
            lines[i] = marks[i - one] + marks[i] + marks[i + one]
        for i in range(row, plane - row):
            sheet[i] = lines[i - row] + lines[i] + lines[i + row]
        if x >= 2:
            own, out = content[first - plane : first], counts[first - plane : first]
            for i in range(plane):
                out[i] = sheets[0, i] + sheets[1, i] + sheets[2, i] - ((own[i] >= low) & (own[i] <= high))
