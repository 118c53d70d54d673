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
def _steer(terrain: Terrain, site: int, heading: int, weights: Array) -> None:
    load, c, slope = terrain.load, terrain.appeal, np.zeros(3)
    for axis in range(3):
        ahead, behind = site + terrain.strides[axis], site - terrain.strides[axis]
        ahead, behind = (site if load[ahead] == WALL else ahead), (site if load[behind] == WALL else behind)
        slope[axis] = (c[ahead] - c[behind]) * terrain.strides[axis] / max(ahead - behind, 1)
    pull = terrain.pull / max(math.sqrt(slope[0] ** 2 + slope[1] ** 2 + slope[2] ** 2), 1e-300)
    for k in range(NEIGHBORS):
        score = 0.0
        for axis in range(3):
            momentum = terrain.persistence * DIRECTIONS[heading, axis] if heading >= 0 else 0.0
            score += DIRECTIONS[k, axis] * (pull * slope[axis] + momentum)
        weights[k] = math.exp(score) if load[site + terrain.offsets[k]] < terrain.capacity else 0.0


@kernel
def choose_steps(terrain: Terrain, sites: Array, headings: Array, draws: Array) -> Array:
    """For each site, the index of the step to an open neighbor, or `NOWHERE`. A heading is a last step."""
    load, appeal, offsets, capacity = terrain.load, terrain.appeal, terrain.offsets, terrain.capacity
    steps, weights = np.empty(sites.size, np.int64), np.empty(NEIGHBORS, np.float32)
    running = np.empty(NEIGHBORS, np.float32)
    for n in range(sites.size):
        site, heading = np.int64(sites[n]), headings[n] if headings.size else NO_HEADING
        if terrain.steers:
            _steer(terrain, site, heading, weights)
        else:
            for k in range(NEIGHBORS):
                other = np.uint64(site + offsets[k])
                weights[k] = appeal[other] * np.float32(load[other] < capacity)
        if heading >= 0:
            weights[NEIGHBORS - 1 - heading] = 0.0  # never straight back
        total, outstanding = np.float32(0), 0
        for k in range(NEIGHBORS):
            outstanding += weights[k] < 0
            total += abs(weights[k])
            running[k] = total
        if outstanding == 1:
            steps[n] = np.argmin(weights)
        else:
            mark, step = np.float32(min(draws[n], 0.999999)) * total, 0
            for k in range(NEIGHBORS):
                step += running[k] <= mark
            steps[n] = step if step < NEIGHBORS and weights[step] != 0 else NOWHERE
    return steps
