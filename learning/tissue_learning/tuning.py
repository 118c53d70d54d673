"""Tune each kernel's C, ε and γ by NSGA-II, and weight the kernels by their F-measures."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tissue_learning.scores import Judge, Score
from tissue_learning.svr import Array, Ensemble, Hyperparameters, Regression

# The lowest and highest log10 of C, ε and γ.
BOUNDS = {
    "rbf": ([-0.5, -2.4, -2.0], [1.7, -1.3, 0.0]),
    "poly": ([-1.5, -2.4, -1.3], [0.7, -1.3, 0.0]),
    "sigmoid": ([0.0, -2.4, -2.0], [2.0, -1.3, -0.8]),
}

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


class Candidate(NamedTuple):
    regression: Regression
    score: Score


def tune(
    fit: Callable[[str, Hyperparameters], Regression],
    kernel: str,
    judge: Judge,
    search: tuple[int, int],
    seed: int,
    parallel: Map = map,
) -> list[Candidate]:
    """The Pareto front of the three scores, best first. `search` is (population, generations)."""
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import Problem
    from pymoo.operators.sampling.lhs import LHS
    from pymoo.optimize import minimize
    from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

    tried: list[Candidate] = []

    def attempt(logs: Array) -> Candidate:
        regression = fit(kernel, Hyperparameters(*(10.0**logs).tolist()))
        return Candidate(regression, judge.score(regression.values(judge.states)))

    class Search(Problem):
        def _evaluate(self, x: Array, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
            tried.extend(parallel(attempt, x))
            out["F"] = -np.array([each.score for each in tried[-len(x) :]])

    low, high = map(np.array, BOUNDS[kernel])
    algorithm = NSGA2(pop_size=search[0], sampling=LHS())
    minimize(Search(n_var=3, n_obj=3, xl=low, xu=high), algorithm, ("n_gen", search[1]), seed=seed)
    front = NonDominatedSorting().do(-np.array([each.score for each in tried]), only_non_dominated_front=True)
    return sorted(
        (tried[i] for i in front), key=lambda each: (-each.score.f_measure, len(each.regression.vectors))
    )


def weigh(candidates: Sequence[Candidate], judge: Judge | None) -> Ensemble:
    """Weights in proportion to F. Given a `judge`, a kernel whose joining lowers its score gets none."""
    members = tuple(each.regression for each in candidates)
    merits = np.array([each.score.f_measure for each in candidates]) + 1e-12
    joined = np.ones(len(members), bool)
    if judge is not None:
        values = np.array([member.values(judge.states) for member in members])
        joined[:], best = False, -1.0
        for index in np.argsort(-merits, kind="stable"):
            joined[index] = True
            score = judge.score(np.average(values, axis=0, weights=merits * joined)).f_measure
            joined[index], best = score >= best, max(score, best)
    weights = merits * joined / (merits * joined).sum()
    return Ensemble(members[0].action_count, members, tuple(weights.tolist()))
