"""Lines of cells that shift by a site: outward to make room for a daughter, and inward to close a hole.

Cells and remains shift alike. A line passes over vessels, which stay where they are.
"""

import math
from typing import NamedTuple

import numpy as np

from tissue.draws import uniform
from tissue.kernels import Array, kernel
from tissue.lattice.cells import Population
from tissue.lattice.grid import EMPTY, NECROTIC, VESSEL, WALL, Grid

RAYS = 16  # tried for each hole
SCATTER = 0.6  # of a ray about the outward direction


class Sites(NamedTuple):
    content: Array
    occupant: Array
    padded: Array
    strides: Array


def _sites(grid: Grid) -> Sites:
    return Sites(grid.content, grid.occupant, np.array(grid.padded), grid.strides)


class Pusher:
    """Division toward the nearest empty site within `reach`, which always takes in the 26 neighbors."""

    def __init__(self, grid: Grid, reach: float) -> None:
        self._grid = grid
        self._farthest = max(3, int((reach / grid.spacing) ** 2 + 1e-9))  # a squared distance, in sites
        spans = [
            np.arange(-(most := min(math.isqrt(self._farthest), side - 1)), most + 1) for side in grid.shape
        ]
        steps = np.stack(np.meshgrid(*spans, indexing="ij"), axis=-1).reshape(-1, 3)
        steps = np.column_stack([steps, (steps**2).sum(axis=1)])
        steps = steps[(steps[:, 3] > 0) & (steps[:, 3] <= self._farthest)]
        self._steps = steps[np.argsort(steps[:, 3], kind="stable")]
        self._depths = np.empty(grid.padded, np.uint16)

    def survey(self) -> Array:
        """For every site, the squared distance to the nearest empty one, exact as far as the reach."""
        _square_depths(self._grid.content.reshape(self._grid.padded), self._farthest, self._depths)
        return self._depths.ravel()

    def has_room(self, sites: Array) -> Array:
        return self.survey()[sites] <= self._farthest

    def find_room(self, sites: Array, taken: Array) -> Array:
        """In turn, the nearest site to each of `sites` that is empty and not `taken`; or -1."""
        content = self._grid.content.copy()
        content[taken] = WALL
        return _find_room(_sites(self._grid)._replace(content=content), sites, self._steps)

    def make_room(self, cells: Population, rows: Array, key: int) -> tuple[Array, Array]:
        """The rows that found room, and their daughters' sites. Every population must then `relocate`."""
        own = np.concatenate([cells["site"], np.zeros(len(rows), np.int32)])
        search = self._steps, self.survey()
        mothers = _push(_sites(self._grid), search, (cells.code, own, cells["id"]), rows, key)
        return mothers, own[len(cells) : len(cells) + len(mothers)]


def collapse(grid: Grid, holes: Array, key: int) -> int:
    """Clear remains, and draw cells in behind them from the surface.

    Every population must then `relocate`.
    """
    solid = grid.inside((grid.content != EMPTY) & (grid.content <= NECROTIC))
    lines = [solid.sum(axis=other) for other in ((1, 2), (0, 2), (0, 1))]
    center = np.array([line @ np.arange(len(line)) / line.sum() for line in lines])
    # The outermost first, so that a line seldom moves a hole that is still to come.
    order = np.argsort(-((grid.indices(holes) - center) ** 2).sum(axis=1), kind="stable")
    return _collapse(_sites(grid), holes[order], center + 1, key)


@kernel
def _square_depths(content: Array, farthest: int, depths: Array) -> None:
    nx, ny, nz = content.shape
    most = int(math.sqrt(farthest))
    for x in range(nx):
        for y in range(ny):
            run = most + 1
            for z in range(nz):
                run = 0 if content[x, y, z] == EMPTY else min(run + 1, most + 1)
                depths[x, y, z] = run
            run = most + 1
            for z in range(nz - 1, -1, -1):
                run = min(run + 1, depths[x, y, z])
                depths[x, y, z] = run * run
    flat = depths.reshape(-1)
    for stride, length in ((nz, ny * nz), (ny * nz, nx * ny * nz)):
        before = flat.copy()
        for start in range(0, flat.size, length):
            out, known = flat[start : start + length], before[start : start + length]
            for k in range(1, min(most + 1, length // stride)):
                _lower(out[k * stride :], known[: length - k * stride], np.uint16(k * k))
                _lower(out[: length - k * stride], known[k * stride :], np.uint16(k * k))


@kernel
def _lower(out: Array, other: Array, extra: np.uint16) -> None:
    for i in range(out.size):
        out[i] = min(out[i], np.uint16(other[i] + extra))


@kernel
def _nearest_empty(lattice: Sites, site: int, steps: Array, depth: int, draw: float) -> int:
    """The row of `steps` to one of the nearest empty sites, which are `depth` away or more; or -1."""
    content, (nx, ny, nz), (plane, row, _) = lattice.content, lattice.padded, lattice.strides
    x, y, z = site // plane, site % plane // row, site % row
    low, high = 0, len(steps)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if steps[middle, 3] < depth else (low, middle)
    found, ties = -1, 0
    for k in range(low, len(steps)):
        if found >= 0 and steps[k, 3] > steps[found, 3]:
            break
        a, b, c = x + steps[k, 0], y + steps[k, 1], z + steps[k, 2]
        if 0 < a < nx and 0 < b < ny and 0 < c < nz and content[a * plane + b * row + c] == EMPTY:
            ties += 1
            if draw * ties < 1:  # one draw serves every tie, by being stretched again
                found, draw = k, draw * ties
            else:
                draw = (draw * ties - 1) / (ties - 1)
    return found


@kernel
def _find_room(lattice: Sites, sites: Array, steps: Array) -> Array:
    found, depths = np.full(sites.size, -1), np.zeros(lattice.content.size, np.uint16)
    for n, site in enumerate(sites):
        k = _nearest_empty(lattice, site, steps, depths[site], uniform(0, n, 0))
        depths[site] = steps[k, 3] + (k < 0)
        if k >= 0:
            found[n] = (
                site + steps[k, 0] * lattice.strides[0] + steps[k, 1] * lattice.strides[1] + steps[k, 2]
            )
            lattice.content[found[n]] = WALL
    return found


@kernel
def _push(
    lattice: Sites, search: tuple[Array, Array], kind: tuple[int, Array, Array], rows: Array, key: int
) -> Array:
    content, occupant, strides = lattice.content, lattice.occupant, lattice.strides
    (steps, depths), (code, sites, ids) = search, kind
    mothers, count = np.empty(rows.size, np.int64), 0
    for mother in rows:
        site = sites[mother]
        k = _nearest_empty(lattice, site, steps, depths[site], uniform(key, ids[mother], 0))
        if k < 0:
            continue
        length = max(abs(steps[k, 0]), abs(steps[k, 1]), abs(steps[k, 2]))
        # The daughter takes the first site, and whatever she displaces takes the next.
        carried, carried_row = np.uint8(code), np.int32(ids.size + count)
        for n in range(1, length + 1):
            place = site
            for axis in range(3):
                place += round(steps[k, axis] * n / length) * strides[axis]
            if content[place] != VESSEL:
                if carried == code:
                    sites[carried_row] = place
                content[place], carried = carried, content[place]
                occupant[place], carried_row = carried_row, occupant[place]
        mothers[count] = mother
        count += 1
    return mothers[:count]


@kernel
def _trace(lattice: Sites, start: Array, heading: Array, line: Array) -> int:
    """Fill `line` with the sites of cells and remains along a ray, up to a gap or wall, and count them."""
    count, longest = 0, max(abs(heading[0]), abs(heading[1]), abs(heading[2]))
    for n in range(1, line.size if longest > 0 else 0):
        place = 0
        for axis in range(3):
            place += round(start[axis] + heading[axis] * n / longest) * lattice.strides[axis]
        if lattice.content[place] == EMPTY or lattice.content[place] == WALL:
            break
        line[count] = place
        count += lattice.content[place] != VESSEL
    return count


@kernel
def _square_distance(site: int, strides: Array, center: Array) -> float:
    x, y, z = site // strides[0], site % strides[0] // strides[1], site % strides[1]
    return float((x - center[0]) ** 2 + (y - center[1]) ** 2 + (z - center[2]) ** 2)


@kernel
def _collapse(lattice: Sites, holes: Array, center: Array, key: int) -> int:
    content, occupant, padded = lattice.content, lattice.occupant, lattice.padded
    plane, row = lattice.strides[0], lattice.strides[1]
    line, best = np.empty(padded.max(), np.int64), np.empty(padded.max(), np.int64)
    start, heading, cleared = np.empty(3), np.empty(3), 0
    for hole in holes:
        if content[hole] != NECROTIC:
            continue
        start[0], start[1], start[2] = hole // plane, hole % plane // row, hole % row
        distance = math.sqrt(_square_distance(hole, lattice.strides, center))
        # The ray that ends farthest out is taken, which rounds the surface as its tension would.
        length, farthest = 0, distance**2
        for ray in range(RAYS):
            for axis in range(3):
                scatter = SCATTER * (2 * uniform(key, hole * RAYS + ray, axis) - 1)
                heading[axis] = ((start[axis] - center[axis]) / max(distance, 1.0) + scatter) * (
                    padded[axis] > 3
                )
            count = _trace(lattice, start, heading, line)
            reached = _square_distance(line[count - 1], lattice.strides, center) if count else 0.0
            if reached > farthest:
                length, farthest = count, reached
                best[:count] = line[:count]
        gap = hole
        for site in best[:length]:
            content[gap], occupant[gap] = content[site], occupant[site]
            gap = site
        content[gap] = EMPTY
        cleared += 1
    return cleared
