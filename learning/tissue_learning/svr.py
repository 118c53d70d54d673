"""Q-values from a weighted sum of support vector regressions, fitted by scikit-learn and compiled here.

A state is a vector of terms in [-1, 1]. A regression sees each term's positive and negative parts,
followed by the action in one-hot form.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

KERNELS = ("rbf", "poly", "sigmoid")
DEGREE = 2  # the lowest at which a state can change the ranking of the actions
COEF0 = {"rbf": 0.0, "poly": 1.0, "sigmoid": -1.0}
MAX_ITERATIONS = 15_000
LANES = 64

compiled = numba.njit(
    cache=True, nogil=True, forceinline=True, fastmath={"contract", "nsz", "arcp"}, error_model="numpy"
)


class Hyperparameters(NamedTuple):
    c: float
    epsilon: float
    gamma: float


def hinges(states: Array) -> Array:
    return np.ascontiguousarray(np.maximum(np.hstack([states, -states]), 0), np.float64)


def features(states: Array, actions: Array, action_count: int) -> Array:
    return np.hstack([hinges(states), np.eye(action_count)[actions]])


@dataclass(frozen=True)
class Regression:
    """f(s, a) = intercept + Σ coefficient K((s, a), (vector, action)) over the support vectors."""

    kernel: str
    hyperparameters: Hyperparameters
    action_count: int
    vectors: Array
    actions: Array
    coefficients: Array
    intercept: float

    def values(self, states: Array) -> Array:
        """A row for each state, with a column for each action."""
        kernel = KERNELS.index(self.kernel), self.hyperparameters.gamma, COEF0[self.kernel]
        support = self.vectors, self.actions, self.coefficients
        return _evaluate(kernel, support, hinges(states), self.action_count) + self.intercept


def make_svr(kernel: str, hyperparameters: Hyperparameters) -> Any:
    from sklearn.svm import SVR

    c, epsilon, gamma = hyperparameters
    return SVR(
        kernel=kernel,
        C=c,
        epsilon=epsilon,
        gamma=gamma,
        degree=DEGREE,
        coef0=COEF0[kernel],
        max_iter=MAX_ITERATIONS,
    )


def fit(
    kernel: str,
    hyperparameters: Hyperparameters,
    states: Array,
    actions: Array,
    targets: Array,
    action_count: int,
) -> Regression:
    svr = make_svr(kernel, hyperparameters).fit(features(states, actions, action_count), targets)
    support = hinges(states[svr.support_]), actions[svr.support_].astype(np.int64), svr.dual_coef_[0].copy()
    return Regression(kernel, hyperparameters, action_count, *support, float(svr.intercept_[0]))


@dataclass(frozen=True)
class Ensemble:
    """Q = Σ weight f, less any handicap of the action. With no members it is zero."""

    action_count: int
    members: tuple[Regression, ...] = ()
    weights: tuple[float, ...] = ()
    handicaps: tuple[float, ...] = ()

    def values(self, states: Array) -> Array:
        total = np.zeros((len(states), self.action_count))
        for member, weight in zip(self.members, self.weights, strict=True):
            if weight:
                total += weight * member.values(states)
        return total - np.array(self.handicaps or 0.0)

    def scaled(self, factor: float) -> "Ensemble":
        members = (
            replace(f, coefficients=factor * f.coefficients, intercept=factor * f.intercept)
            for f in self.members
        )
        return replace(
            self, members=tuple(members), handicaps=tuple(factor * each for each in self.handicaps)
        )


@compiled
def _exp(x: float) -> float:
    """exp(x) for x ≤ 40, to ten digits: a short series for x / 256, squared eight times. It vectorizes."""
    x = max(x, -40.0) / 256
    y = 1 + x * (
        1
        + x
        * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040 + x / 40320))))))
    )
    for _ in range(8):
        y *= y
    return y


@compiled
def _tanh(x: float) -> float:
    return 1 - 2 / (1 + _exp(min(2 * x, 40.0)))


@compiled
def _evaluate(
    kernel: tuple[int, float, float], support: tuple[Array, Array, Array], points: Array, action_count: int
) -> Array:
    """Each support vector needs the kernel only twice: for its own action, and for all `others`."""
    kind, gamma, coef0 = kernel
    vectors, actions, coefficients = support
    count, width = points.shape
    out = np.empty((count, action_count))
    x, sums = np.zeros((width, LANES)), np.zeros((action_count, LANES))
    shared, dots, norms = np.zeros(LANES), np.zeros(LANES), np.zeros(LANES)
    apart = np.exp(-2 * gamma)
    for first in range(0, count, LANES):
        for i in range(LANES):
            shared[i] = norms[i] = 0.0
            for a in range(action_count):
                sums[a, i] = 0.0
            for d in range(width):
                x[d, i] = points[min(first + i, count - 1), d]
                norms[i] += x[d, i] ** 2
        for j in range(len(vectors)):
            own, weight, norm = sums[actions[j]], coefficients[j], 0.0
            for i in range(LANES):
                dots[i] = 0.0
            for d in range(width):
                v = vectors[j, d]
                if v != 0:  # at least half of the hinges are zero
                    norm += v * v
                    for i in range(LANES):
                        dots[i] += v * x[d, i]
            if kind == 0:
                for i in range(LANES):
                    same = weight * _exp(gamma * (2 * dots[i] - norms[i] - norm))
                    shared[i] += same * apart
                    own[i] += same * (1 - apart)
            elif kind == 1:
                for i in range(LANES):
                    others = (gamma * dots[i] + coef0) ** DEGREE
                    shared[i] += weight * others
                    own[i] += weight * ((gamma * dots[i] + coef0 + gamma) ** DEGREE - others)
            else:
                for i in range(LANES):
                    others = _tanh(gamma * dots[i] + coef0)
                    shared[i] += weight * others
                    own[i] += weight * (_tanh(gamma * dots[i] + coef0 + gamma) - others)
        for i in range(min(LANES, count - first)):
            for a in range(action_count):
                out[first + i, a] = shared[i] + sums[a, i]
    return out
