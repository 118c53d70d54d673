"""Other regressions of Q, to compare with the tuned ensemble.

Each is fitted to the same targets and given its handicaps in the same way, so only the regression differs.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tissue_learning.qlearning import Lesson, early_stops_allowed
from tissue_learning.svr import Array, Ensemble, features


class Rival:
    """`estimate` takes states to a column for each action, in the rewards' own unit."""

    def __init__(self, estimate: Callable[[Array], Array], lesson: Lesson) -> None:
        standard, self._estimate = lesson.standard, estimate
        held_out = estimate(standard.judge.states) / lesson.scale
        self.action_count: int = held_out.shape[1]
        self.f_measure = standard.judge.score(held_out).f_measure
        self._handicaps = standard.handicaps(held_out) * lesson.scale

    def values(self, states: Array) -> Array:
        return np.asarray(self._estimate(states) - self._handicaps)


def _fitted(regressor: Any, lesson: Lesson, action_count: int) -> Callable[[Array], Array]:
    with early_stops_allowed():
        regressor.fit(features(lesson.samples.states, lesson.samples.actions, action_count), lesson.targets)

    def estimate(states: Array) -> Array:
        rows = features(
            np.repeat(states, action_count, axis=0), np.tile(range(action_count), len(states)), action_count
        )
        return np.asarray(lesson.scale * regressor.predict(rows).reshape(-1, action_count))

    return estimate


def rivals(ensemble: Ensemble, lesson: Lesson, seed: int) -> dict[str, Rival]:
    """The ensemble, each of its tuned kernels alone, and three regressors with scikit-learn's defaults."""
    from sklearn.neural_network import MLPRegressor
    from sklearn.svm import SVR
    from sklearn.tree import DecisionTreeRegressor

    count, seed = ensemble.action_count, seed % 2**32
    estimates = {"ensemble": Ensemble(count, ensemble.members, ensemble.weights).values}
    estimates |= {member.kernel: member.values for member in ensemble.members}
    others = {
        "untuned_svm": SVR(),
        "mlp": MLPRegressor(random_state=seed),
        "tree": DecisionTreeRegressor(random_state=seed),
    }
    everyone = estimates | {name: _fitted(regressor, lesson, count) for name, regressor in others.items()}
    return {name: Rival(estimate, lesson) for name, estimate in everyone.items()}
