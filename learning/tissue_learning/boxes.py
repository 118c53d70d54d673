"""A box of continuous states, and the outcome of a step within it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tissue_learning.svr import Array

# Called with the work done and the work in all.
Report = Callable[[int, int], None]


class Outcome(NamedTuple):
    states: Array
    cost: Array
    ended: Array


class Box:
    """Maps states to the unit cube, along linear or logarithmic axes that each have `points` divisions."""

    def __init__(self, low: Array, high: Array, log: Array, points: Array) -> None:
        self.low, self.high, self.log, self.points = low, high, log, points
        self._origin = self._warp(low)
        self._width = self._warp(high) - self._origin

    def _warp(self, states: Array) -> Array:
        return np.log(states, out=states.astype(float), where=self.log) if self.log.any() else states

    def unit(self, states: Array) -> Array:
        """A state outside the box counts as the nearest one inside."""
        return np.asarray((self._warp(states.clip(self.low, self.high)) - self._origin) / self._width)

    def states(self, unit: Array) -> Array:
        warped = self._origin + unit * self._width
        return np.asarray(np.exp(warped, out=warped, where=self.log))

    def shift(self, states: Array, by: Array) -> Array:
        """States moved by a distance in the unit cube, wherever they are."""
        return np.where(self.log, states * np.exp(by * self._width * self.log), states + by * self._width)

    def cell(self, states: Array) -> Array:
        """The number of the bin that holds each state."""
        index = np.minimum((self.unit(states) * self.points).astype(np.int64), self.points - 1)
        return np.asarray(np.ravel_multi_index(tuple(index.T), tuple(self.points)))

    def nodes(self) -> Array:
        """A grid from corner to corner of the unit cube, one row a point."""
        return np.asarray(np.indices(tuple(self.points)).reshape(len(self.points), -1).T / (self.points - 1))

    def arrays(self) -> dict[str, Array]:
        return {"low": self.low, "high": self.high, "log": self.log, "points": self.points}
