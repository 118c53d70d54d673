"""Q-values from a weighted sum of support vector regressions, fitted by scikit-learn and compiled here.

A state is a vector of terms in [-1, 1]. A regression sees each term's positive and negative parts,
followed by the action in one-hot form.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

KERNELS = ("rbf", "poly", "sigmoid")
DEGREE = 2  # the lowest at which a state can change the ranking of the actions
COEF0 = {"rbf": 0.0, "poly": 1.0, "sigmoid": -1.0}
MAX_ITERATIONS = 15_000
LANES = 32  # support vectors are padded to a multiple of this
_SIGMOID_OFFSET = COEF0["sigmoid"]


compiled = numba.njit(
    cache=True,
    nogil=True,
    forceinline=True,
    fastmath={"contract", "nsz", "arcp", "reassoc"},
    error_model="numpy",
)


class Hyperparameters(NamedTuple):
    c: float
    epsilon: float
    gamma: float


class Support(NamedTuple):
    """The support vectors as columns, in the order of their actions, each of which `starts` somewhere."""

    vectors: Array
    norms: Array
    coefficients: Array
    starts: Array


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
        states = np.ascontiguousarray(states, np.float64)
        if self.kernel == "poly":
            return _quadratic(*self._monomials, states) + self.intercept
        gamma = self.hyperparameters.gamma
        return _evaluate(self.kernel == "rbf", gamma, self._support, states) + self.intercept

    @cached_property
    def _support(self) -> Support:
        order = np.argsort(self.actions, kind="stable")
        vectors, spare = self.vectors[order], (0, -len(order) % LANES)
        return Support(
            np.ascontiguousarray(np.pad(vectors.T, [(0, 0), spare])),
            np.pad((vectors**2).sum(axis=1), spare),
            np.pad(self.coefficients[order], spare),
            np.searchsorted(self.actions[order], np.arange(self.action_count + 1)),
        )

    @cached_property
    def _monomials(self) -> tuple[Array, Array]:
        """With z the hinges and a 1, each kernel is (u z + γ)² for its own action, and else (u z)²."""
        gamma = self.hyperparameters.gamma
        u = np.column_stack([gamma * self.vectors, np.full(len(self.vectors), COEF0["poly"])])
        own = 2 * gamma * u + gamma**2 * np.eye(u.shape[1])[-1]
        by_action = np.eye(self.action_count)[self.actions]
        # By einsum, whose sums do not depend on the number of threads as those of BLAS may.
        return (
            np.ascontiguousarray(np.einsum("j,jd,je->de", self.coefficients, u, u)),
            np.ascontiguousarray(np.einsum("j,jd,ja->da", self.coefficients, own, by_action)),
        )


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
    """exp(x) for x ≤ 2, within 1e-10: a series for x / 16, summed in pairs, and squared. It vectorizes."""
    x = max(x, -40.0) / 16
    square = x * x
    low = 1 + x + square * (1 / 2 + x / 6)
    high = 1 / 24 + x / 120 + square * (1 / 720 + x / 5040 + square * (1 / 40320 + x / 362880))
    y = low + square * square * high
    for _ in range(4):
        y *= y
    return y


@compiled
def _quadratic(squares: Array, linear: Array, states: Array) -> Array:
    count, terms = states.shape
    out = np.zeros((count, linear.shape[1]))
    sizes, places = np.ones(terms + 1), np.full(terms + 1, 2 * terms)
    for n in range(count):
        for d in range(terms):
            sizes[d], places[d] = abs(states[n, d]), d + terms * (states[n, d] < 0)
        shared = 0.0
        for d in range(terms + 1):
            for e in range(terms + 1):
                shared += sizes[d] * sizes[e] * squares[places[d], places[e]]
        for action in range(linear.shape[1]):
            own = 0.0
            for d in range(terms + 1):
                own += sizes[d] * linear[places[d], action]
            out[n, action] = shared + own
    return out


@compiled
def _evaluate(radial: bool, gamma: float, support: Support, states: Array) -> Array:
    """One exponential gives a vector's kernel for the `others` actions, and what is `extra` for its own."""
    vectors, norms, coefficients, starts = support
    (count, terms), size = states.shape, norms.size
    out, apart = np.empty((count, starts.size - 1)), np.exp(-2 * gamma)
    dots, others, extra = np.empty(size), np.empty(size), np.empty(size)
    for n in range(count):
        norm = 0.0
        for j in range(size):
            dots[j] = 0.0
        for d in range(terms):
            x, hinge = abs(states[n, d]), d + terms * (states[n, d] < 0)
            norm += x * x
            for j in range(size):
                dots[j] += x * vectors[hinge, j]
        if radial:
            for j in range(size):
                same = coefficients[j] * _exp(gamma * (2 * dots[j] - norms[j] - norm))
                others[j], extra[j] = same * apart, same * (1 - apart)
        else:
            for j in range(size):
                fall = _exp(-2 * (gamma * dots[j] + _SIGMOID_OFFSET))  # tanh is 2 / (1 + fall) - 1
                twice = 2 * coefficients[j] / ((1 + fall) * (1 + fall * apart))
                others[j] = twice * (1 + fall * apart) - coefficients[j]
                extra[j] = twice * fall * (1 - apart)
        shared = 0.0
        for j in range(size):
            shared += others[j]
        for action in range(starts.size - 1):
            own = 0.0
            for j in range(np.uint64(starts[action]), np.uint64(starts[action + 1])):
                own += extra[j]
            out[n, action] = shared + own
    return out
