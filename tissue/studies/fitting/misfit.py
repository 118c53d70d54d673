"""How far a candidate is from the data.

Each output k has normal errors of its own unknown variance, so the most likely parameters are those with
the least loss = Σ_k n_k/2 · log(mean squared error_k). An output's unit or size gives it no weight.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tissue.errors import ScenarioError
from tissue.kernels import Array
from tissue.studies.fitting.groups import Data
from tissue.studies.fitting.problem import Problem
from tissue.studies.fitting.simulate import Course

# Beside an output's size, the least error that is believed. One that fits exactly would outweigh all others.
FLOOR = 1e-4


class Misfit:
    """Works on cells: the repeats of one output, at one time, in one condition."""

    def __init__(self, problem: Problem, data: Data) -> None:
        self._logged = np.array([name in problem.fit.log_outputs for name in data.outputs])
        for name, column in zip(data.outputs, data.values[data.fitted].T, strict=True):
            if name in problem.fit.log_outputs and (column <= 0).any():
                raise ScenarioError(
                    "fit.log_outputs", f"{name} is measured at zero or less, which has no log."
                )
        repeats = [
            pd.DataFrame(self._scaled(data.values[rows])).groupby(problem.ages(group, rows))
            for group in problem.fitted
            for rows in [problem.rows(group)]
        ]
        counts, means, spreads = (
            np.vstack([summary(it) for it in repeats])
            for summary in (lambda it: it.count(), lambda it: it.mean(), lambda it: it.var(ddof=0))
        )
        self._known = counts > 0
        self.counts, self._means, self._output = (
            counts[self._known],
            means[self._known],
            self._known.nonzero()[1],
        )
        self._rows = self._sum(self.counts)
        self._scatter = self._sum(self.counts * spreads[self._known])
        sizes = self._sum(self.counts * self._means**2) / self._rows.clip(1)
        self._floor = FLOOR**2 * np.where(self._logged | (sizes == 0), 1.0, sizes)

    def _scaled(self, values: Array) -> Array:
        return np.where(self._logged, np.log(np.maximum(values, 1e-300)), values)

    def _sum(self, cells: Array) -> Array:
        return np.bincount(self._output, cells, len(self._logged))

    def residuals(self, courses: Sequence[Course] | None) -> Array:
        """Infinite for a candidate that failed."""
        if courses is None:
            return np.full(len(self._means), np.inf)
        values = self._scaled(np.vstack([course.values for course in courses]))
        return np.asarray(values[self._known] - self._means).clip(-1e100, 1e100)

    def variances(self, residuals: Array) -> Array:
        """The mean squared error of each output."""
        return (self._scatter + self._sum(self.counts * residuals**2)) / self._rows.clip(1)

    def loss(self, residuals: Array) -> float:
        return float(self._rows @ np.log(self.variances(residuals) + self._floor) / 2)

    def weights(self, residuals: Array) -> Array:
        """Those of the least-squares problem that matches the loss near these residuals."""
        return np.sqrt(self.counts / (self.variances(residuals) + self._floor)[self._output])
