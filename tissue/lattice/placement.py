"""Which neighboring site a cell moves to, or puts its daughter on.

With c the attractant, an open neighbor is drawn with a weight of
- proportional: c there;
- gradient: exp(pull cos a + persistence cos b), a and b being its angles to ∇c and to the last step;
- neighborhood: the mean of c around it, unless exactly one open neighbor stands out, which is taken.
  A site stands out if its c is the greatest around it, or a standard deviation above their mean.
"""

import math
from typing import NamedTuple

import numpy as np

from tissue.kernels import Array, kernel
from tissue.lattice.fields import Fields
from tissue.lattice.grid import NEIGHBORS, STEPS, WALL, Grid
from tissue.lattice.schema import Placement

NOWHERE = NO_HEADING = -1
DIRECTIONS = STEPS / np.linalg.norm(STEPS, axis=1, keepdims=True)
FLOOR = 1e-12  # keeps a site with no attractant open


class Terrain(NamedTuple):
    """A site is open while its `load` is below `capacity`. An `appeal` is negated where it stands out."""

    load: Array
    capacity: int
    appeal: Array
    offsets: Array
    strides: Array
    steers: bool
    pull: float
    persistence: float


class Placer:
    """The attractant is the sum of the sought fields, each as a share of its peak."""

    def __init__(self, settings: Placement, grid: Grid, fields: Fields, load: Array, capacity: int) -> None:
        self._settings, self._fields = settings, fields
        appeal = np.ones(grid.content.size, np.float32)
        steering = settings.rule == "gradient", settings.pull, settings.persistence
        self.terrain = Terrain(load, capacity, appeal, grid.offsets, grid.strides, *steering)

    def survey(self) -> None:
        """Follow the fields as they are now."""
        seeks, appeal = self._settings.seeks, self.terrain.appeal
        for number, name in enumerate(seeks):
            values = self._fields.values[self._fields.index[name]]
            _add_share(appeal, values, 1 / max(values.max(), 1e-300), number > 0)
        if seeks and self._settings.rule == "neighborhood":
            _rank(self.terrain, appeal.copy())


@kernel
def _add_share(appeal: Array, values: Array, scale: float, keep: bool) -> None:
    for i in range(appeal.size):
        appeal[i] = (appeal[i] if keep else FLOOR) + values[i] * scale


@kernel
def _rank(terrain: Terrain, c: Array) -> None:
    load, offsets, appeal = terrain.load, terrain.offsets, terrain.appeal
    for site in range(c.size):
        if load[site] < terrain.capacity:
            count, total, squares, top = 0, 0.0, 0.0, 0.0
            for offset in offsets:
                if load[site + offset] != WALL:
                    value = float(c[site + offset])
                    count, total, squares, top = (
                        count + 1,
                        total + value,
                        squares + value * value,
                        max(top, value),
                    )
            mean = total / max(count, 1)
            spread = math.sqrt(max(squares / max(count, 1) - mean * mean, 0.0))
            appeal[site] = -mean if c[site] >= top or c[site] > mean + spread else mean


@kernel
def _steering(terrain: Terrain, sites: Array, headings: Array) -> Array:
    """For each site, the vector whose projection on a step's direction is the log of its weight."""
    load, c, strides = terrain.load, terrain.appeal, terrain.strides
    vectors = np.zeros((sites.size, 3))
    for n in range(sites.size):
        site, length = sites[n], 0.0
        for axis in range(3):
            ahead = site if load[site + strides[axis]] == WALL else site + strides[axis]
            behind = site if load[site - strides[axis]] == WALL else site - strides[axis]
            vectors[n, axis] = (c[ahead] - c[behind]) * strides[axis] / max(ahead - behind, 1)
            length += vectors[n, axis] ** 2
        for axis in range(3):
            vectors[n, axis] *= terrain.pull / max(math.sqrt(length), 1e-100)
            if headings[n] != NO_HEADING:
                vectors[n, axis] += terrain.persistence * DIRECTIONS[headings[n], axis]
    return vectors


@kernel
def choose_steps(terrain: Terrain, sites: Array, headings: Array, draws: Array) -> Array:
    """For each site, the index of the step to an open neighbor, or `NOWHERE`.

    A heading is the index of the last step, and no step goes straight back.
    """
    load, appeal, offsets, capacity = terrain.load, terrain.appeal, terrain.offsets, terrain.capacity
    steers = terrain.steers
    vectors = _steering(terrain, sites[: sites.size if steers else 0], headings)
    steps, running = np.empty(sites.size, np.int64), np.empty(NEIGHBORS)
    options = np.empty(NEIGHBORS + 1, np.uint8)
    for n in range(sites.size):
        site, back, count = sites[n], NEIGHBORS - 1 - headings[n], np.uint64(0)
        for k in range(NEIGHBORS):
            options[count] = k
            count += np.uint64((load[np.uint64(site + offsets[k])] < capacity) & (k != back))
        total, outstanding, standout = 0.0, 0, NOWHERE
        for i in range(count):
            k = options[i]
            if steers:
                x, y, z = DIRECTIONS[k, 0], DIRECTIONS[k, 1], DIRECTIONS[k, 2]
                weight = math.exp(x * vectors[n, 0] + y * vectors[n, 1] + z * vectors[n, 2])
            else:
                weight = appeal[np.uint64(site + offsets[k])]
            if weight < 0:
                outstanding, standout = outstanding + 1, k
            total += abs(weight)
            running[i] = total
        passed = np.uint64(0)
        for i in range(np.uint64(1), count):
            passed += np.uint64(running[i - np.uint64(1)] <= draws[n] * total)
        steps[n] = standout if outstanding == 1 or count == 0 else options[passed]
    return steps
