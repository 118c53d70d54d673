"""Finding the best point: an evolutionary search by pymoo, then Gauss-Newton steps from what it found."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.core.evaluator import Evaluator
from pymoo.core.problem import Problem as Box
from pymoo.core.termination import NoTermination
from pymoo.problems.static import StaticProblem
from scipy.optimize import lsq_linear
from scipy.stats import qmc

from tissue.kernels import Array
from tissue.studies.fitting.misfit import Misfit
from tissue.studies.fitting.problem import Problem

WORST = 1e300  # of a failed candidate; pymoo takes differences, which infinity would make NaN
GLOBAL_SHARE = 0.35
STARTS = 6
AGREED = 0.05  # two descents that end this close in loss have found the optimum
REACHES = (2.0, 1.0, 0.5, 0.2)  # trial steps, as multiples of the trust radius


def evolve(
    problem: Problem, score: Callable[[Array], Array], objectives: int, runs: float
) -> tuple[Array, Array]:
    """Every point tried within about `runs` more runs, and its scores, which are to be low."""
    size, seed = len(problem.guess), (problem.settings.seed or 0) % 2**32
    generations = runs / (len(problem.fitted) * problem.fit.replicates)
    count = int(np.clip(generations / 4, max(6, size + 2), max(20, 8 * size, 20 * objectives)))
    first = np.vstack([problem.guess, qmc.LatinHypercube(size, seed=seed).random(count - 1)])
    if objectives > 1:
        algorithm: Any = NSGA2(pop_size=count, sampling=first)
    else:
        algorithm = DE(pop_size=count, sampling=first, variant="DE/best/1/bin", F=0.7, CR=0.8)
    box = Box(n_var=size, n_obj=objectives, xl=0.0, xu=1.0)
    algorithm.setup(box, termination=NoTermination(), seed=seed)
    points, scores = [], []
    for _ in range(max(1, round(generations / count))):
        if (population := algorithm.ask()) is None:
            break
        points.append(population.get("X"))
        scores.append(np.nan_to_num(score(points[-1]), nan=WORST, posinf=WORST, neginf=WORST))
        Evaluator().eval(StaticProblem(box, F=scores[-1]), population)
        algorithm.tell(infills=population)
    return np.vstack(points), np.vstack(scores)


class LeastSquares:
    """A stochastic model is rough at small scales, so its slopes are taken across the whole trust region."""

    def __init__(self, problem: Problem, misfit: Misfit, noisy: bool) -> None:
        self._problem, self._misfit, self._noisy = problem, misfit, noisy
        self._pull = 1 / problem.fit.prior if problem.fit.prior else 0.0  # toward the scenario's own values

    def residuals(self, points: Array, repeat: int = 0) -> Array:
        return np.array([self._misfit.residuals(it) for it in self._problem.evaluate(points, repeat)])

    def losses(self, points: Array) -> Array:
        misfits = [
            self._misfit.loss(it) if np.isfinite(it).all() else np.inf for it in self.residuals(points)
        ]
        return np.asarray(misfits + ((self._pull * (points - self._problem.guess)) ** 2).sum(axis=1) / 2)

    def slopes(self, point: Array, width: float, repeat: int = 0) -> tuple[Array, Array]:
        """The Jacobian by central differences, one-sided at a bound or a failure, and the points tried."""
        spans, size = [it.span for it in self._problem.unknowns], len(point)
        tried = np.tile(point, (2 * size + 1, 1))
        for n, span in enumerate(spans):
            here = span.number(point[n])
            below, above = span.share(here - span.step), span.share(here + span.step)
            tried[2 * n : 2 * n + 2, n] = (
                max(0, min(below, point[n] - width)),
                min(1, max(above, point[n] + width)),
            )
        residuals = self.residuals(tried, repeat)
        slopes = np.zeros((residuals.shape[1], size))
        for n, span in enumerate(spans):
            if good := [row for row in (2 * n, -1, 2 * n + 1) if np.isfinite(residuals[row]).all()]:
                low, high = (span.share(span.number(tried[row, n])) for row in (good[0], good[-1]))
                if high > low:
                    slopes[:, n] = (residuals[good[-1]] - residuals[good[0]]) / (high - low)
        return slopes, tried

    def descend(self, point: Array, until: int) -> Array:
        """Go down from `point` until no step helps, or the fit has made `until` runs."""
        radius, least = 0.15, 0.02 if self._noisy else 1e-6
        while radius >= least and self._problem.runs < until:
            (residuals,) = self.residuals(point[None])
            weights, (loss,) = self._misfit.weights(residuals), self.losses(point[None])
            slopes, tried = self.slopes(point, max(radius, 0.04) if self._noisy else 1e-4)
            # A little damping keeps a parameter that changes nothing where it is.
            damping = (0.3 if self._noisy else 1e-4) / radius * np.eye(len(point))
            system = np.vstack([slopes * weights[:, None], damping, self._pull * np.eye(len(point))])
            home = self._pull * (self._problem.guess - point)
            target = np.concatenate([-residuals * weights, np.zeros(len(point)), home])
            whole = lsq_linear(system, target, (-point - 1e-12, 1 - point + 1e-12), "bvls").x
            steps = []
            for reach in np.multiply(REACHES, min(radius, max(np.abs(whole).max(), least))):
                bounds = np.maximum(-point, -reach) - 1e-12, np.minimum(1 - point, reach) + 1e-12
                steps.append(lsq_linear(system, target, bounds, "bvls").x)
            candidates = np.vstack([(point + np.array(steps)).clip(0, 1), tried])
            losses = self.losses(candidates)
            best, gain = candidates[losses.argmin()], loss - losses.min()
            if gain > 0:
                stride, point = np.abs(best - point).max(), best
                radius = float(np.clip(1.5 * stride, radius / 2, 0.3))
            else:
                radius /= 2 if self._noisy else 8
            if 0 < gain < 1e-4 and not self._noisy:
                break
        return point

    def solve(self, budget: int) -> Array | None:
        """None if every candidate failed."""
        problem, until = self._problem, self._problem.runs + budget
        points, losses = evolve(problem, lambda it: self.losses(it)[:, None], 1, GLOBAL_SHARE * budget)
        starts: list[Array] = []
        ends: list[Array] = []
        for number in np.argsort(losses[:, 0], kind="stable"):
            if losses[number, 0] == WORST or len(starts) == STARTS or (ends and problem.runs >= until):
                break
            if all(np.abs(points[number] - other).max() > 0.2 for other in (*starts, *ends)):
                starts.append(points[number])
                ends.append(self.descend(points[number], until))
                if len(ends) > 1 and np.diff(np.sort(self.losses(np.array(ends))))[0] < AGREED:
                    break
        return ends[self.losses(np.array(ends)).argmin()] if ends else None
