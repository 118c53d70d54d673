"""Which neighboring site a cell moves to, or puts its daughter on.

With c the attractant, an open neighbor is drawn with a weight of
- proportional: c there;
- gradient: exp(pull cos a + persistence cos b), a and b being its angles to ∇c and to the last step;
- neighborhood: the mean of c around it, unless exactly one open neighbor stands out, which is taken.
  A site stands out if its c is the greatest around it, or a standard deviation above their mean.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tissue.kernels import Array, kernel
from tissue.lattice.fields import Fields
from tissue.lattice.grid import NEIGHBORS, STEPS, WALL, Grid
from tissue.lattice.schema import Placement

NOWHERE = NO_HEADING = -1
DIRECTIONS = STEPS / np.linalg.norm(STEPS, axis=1, keepdims=True)
LANES = 64  # cells that draw side by side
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

    def __init__(self, grid: Grid, fields: Fields, load: Array, capacity: int) -> None:
        self._grid, self._fields, self._load, self._capacity = grid, fields, load, capacity

    def survey(self, rules: Mapping[str, Placement]) -> dict[str, Terrain]:
        """Each type's terrain in the fields as they are now. Types that seek alike share their appeal."""
        grid, terrains = self._grid, {}
        appeals: dict[tuple[object, ...], Array] = {}
        for name, rule in rules.items():
            ranked = bool(rule.seeks) and rule.rule == "neighborhood"
            if fresh := (key := (ranked, *rule.seeks)) not in appeals:
                appeals[key] = self._attractant(rule.seeks)
            steering = rule.rule == "gradient", rule.pull, rule.persistence
            terrain = Terrain(self._load, self._capacity, appeals[key], grid.offsets, grid.strides, *steering)
            if fresh and ranked:
                _rank(terrain, terrain.appeal.copy())
            terrains[name] = terrain
        return terrains

    def _attractant(self, seeks: Sequence[str]) -> Array:
        appeal = (np.empty if seeks else np.ones)(self._load.size, np.float32)
        for number, name in enumerate(seeks):
            values = self._fields.values[self._fields.index[name]]
            _add_share(appeal, values, 1 / max(values.max(), 1e-300), number > 0)
        return appeal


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
    vectors = _steering(terrain, sites[: sites.size if terrain.steers else 0], headings)
    steps, weights = np.empty(sites.size, np.int64), np.zeros((NEIGHBORS, LANES))
    for first in range(0, sites.size, LANES):
        own = sites[first : first + LANES]
        for k in range(NEIGHBORS):
            line, offset = weights[k], offsets[k]
            for n in range(own.size):
                there = np.uint32(own[n] + offset)
                line[n] = appeal[there] * np.float32(load[there] < capacity)
        for n in range(own.size):
            if terrain.steers:
                x, y, z = vectors[first + n, 0], vectors[first + n, 1], vectors[first + n, 2]
                for k in range(NEIGHBORS):
                    if weights[k, n]:
                        weights[k, n] = math.exp(
                            x * DIRECTIONS[k, 0] + y * DIRECTIONS[k, 1] + z * DIRECTIONS[k, 2]
                        )
            if headings[first + n] != NO_HEADING:
                weights[NEIGHBORS - 1 - headings[first + n], n] = 0.0
        _draw(weights, draws[first : first + LANES], steps[first : first + LANES])
    return steps


@kernel
def _draw(weights: Array, draws: Array, steps: Array) -> None:
    """Draw a step for each column of `weights`, which become their running sums. No loop branches."""
    total, outstanding, standout = np.zeros(LANES), np.zeros(LANES, np.int64), np.zeros(LANES, np.int64)
    for k in range(NEIGHBORS):
        for n in range(LANES):
            weight = weights[k, n]
            outstanding[n] += weight < 0
            standout[n] += k * (weight < 0)
            total[n] = weights[k, n] = total[n] + abs(weight)
    steps[:] = 0
    for k in range(NEIGHBORS):
        for n in range(steps.size):
            steps[n] += weights[k, n] <= draws[n] * total[n]
    for n in range(steps.size):
        drawn = steps[n] if steps[n] < NEIGHBORS else NOWHERE
        steps[n] = standout[n] if outstanding[n] == 1 else drawn
