"""Objectives written as expressions of a run's metrics, and the candidates that no other beats on all."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

from tissue.equations.expression import evaluate, parse
from tissue.errors import blame
from tissue.kernels import Array
from tissue.studies.fitting.misfit import Misfit
from tissue.studies.fitting.problem import Problem
from tissue.studies.fitting.search import WORST, evolve


class Objectives:
    """A metric is its mean over the replicates and the fitted conditions."""

    def __init__(self, problem: Problem, misfit: Misfit | None, metrics: Collection[str]) -> None:
        self._problem, self._misfit = problem, misfit
        self._errors = [f"rmse_{name}" for name in problem.outputs]
        self.names = [*problem.fit.minimize, *problem.fit.maximize]
        self.signs = np.where(np.arange(len(self.names)) < len(problem.fit.minimize), 1.0, -1.0)
        self._expressions = []
        for text, sign in zip(self.names, self.signs, strict=True):
            with blame("fit.minimize" if sign > 0 else "fit.maximize"):
                self._expressions.append(parse(text, [*metrics, *self._errors], logic=True))

    def score(self, points: Array) -> Array:
        scores = np.full((len(points), len(self.names)), WORST)
        for row, courses in zip(scores, self._problem.evaluate(points), strict=True):
            if courses:
                values = {name: np.mean([it.metrics[name] for it in courses]) for name in courses[0].metrics}
                if self._misfit:
                    errors = np.sqrt(self._misfit.variances(self._misfit.residuals(courses)))
                    values |= dict(zip(self._errors, errors, strict=True))
                with np.errstate(all="ignore"):
                    figures = self.signs * [evaluate(it, values) for it in self._expressions]
                row[:] = figures if np.isfinite(figures).all() else WORST
        return scores

    def solve(self, budget: int) -> tuple[Array, pd.DataFrame] | None:
        """The front, and its point nearest to being best in everything. None if every candidate failed."""
        points, scores = evolve(self._problem, self.score, len(self.names), budget)
        scores, distinct = np.unique(scores, axis=0, return_index=True)
        front = NonDominatedSorting().do(scores, only_non_dominated_front=True)
        front = np.sort(front[scores[front, 0] < WORST])
        if not front.size:
            return None
        points, scores = points[distinct][front], scores[front]
        scaled = (scores - scores.min(axis=0)) / np.maximum(np.ptp(scores, axis=0), 1e-300)
        chosen = np.linalg.norm(scaled, axis=1).argmin()
        columns = {
            f"{it.label} ({it.span.unit})".removesuffix(" ()"): [it.span.number(share) for share in shares]
            for it, shares in zip(self._problem.unknowns, points.T, strict=True)
        }
        columns = {f"{name} (parameter)" if name in self.names else name: it for name, it in columns.items()}
        table = pd.DataFrame(columns | dict(zip(self.names, (scores * self.signs).T, strict=True)))
        return points[chosen], table.assign(chosen=np.arange(len(table)) == chosen)
