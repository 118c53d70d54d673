"""Critics: the cost to go V(x), trained to cancel the temporal difference

    δ = min over u of [c(x, u) + γ V(x')] - V(x)

on sampled states. Each has the form V(x) = E(x) w·φ(x), with features φ, output weights w and an
envelope E that carries V's rough size, so that small values are fitted as closely as large ones.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from tissue_learning.svr import Array


class Inputs(NamedTuple):
    """States as a critic sees them: in the unit cube, then any added inputs."""

    unit: Array
    envelope: Array


class Experience(NamedTuple):
    """Every action tried from each state. `cost` (infinite if barred) and `carry` (γ, or 0 at an end) have
    a row a state and a column an action, and `later` a row for each pair."""

    now: Inputs
    later: Inputs
    cost: Array
    carry: Array


class Critic:
    weights: Array

    def features(self, unit: Array) -> Array:
        raise NotImplementedError

    def values(self, inputs: Inputs) -> Array:
        return np.asarray(inputs.envelope * (self.features(inputs.unit) @ self.weights))

    def arrays(self) -> dict[str, Array]:
        return {"weights": self.weights}

    def fit(self, experience: Experience, sweeps: int) -> None:
        """Least-squares TD on the output weights: each sweep solves for the step that best cancels δ."""
        now, later, cost, carry = experience
        basis = self.features(now.unit)
        ahead = self.features(later.unit) * (later.envelope * carry.ravel())[:, None]
        gram = basis.T @ basis
        gram[np.diag_indices_from(gram)] += 1e-9 * np.trace(gram) / len(gram)
        project = linalg.solve(gram, basis.T, assume_a="pos") / now.envelope
        # No true value lies outside these, and holding the targets to them rules out divergence.
        finite = cost[np.isfinite(cost)]
        bounds = np.array([min(finite.min(), 0), max(finite.max(), 0)]) / (1 - carry.max())
        for _ in range(sweeps):
            targets = (cost + (ahead @ self.weights).reshape(cost.shape)).min(axis=1)
            self.weights = project @ targets.clip(*bounds)


class RadialCritic(Critic):
    """Fixed features: normalized Gaussians on a grid, and each added input itself."""

    def __init__(self, points: Sequence[int], added: int) -> None:
        self._points = points
        self.weights = np.zeros(int(np.prod(points)) + added)

    def features(self, unit: Array) -> Array:
        product = np.ones((len(unit), 1))
        for axis, count in enumerate(self._points):
            bumps = np.exp(np.maximum(-0.5 * (unit[:, [axis]] * (count - 1) - np.arange(count)) ** 2, -60))
            bumps /= bumps.sum(axis=1, keepdims=True)
            product = (product[:, :, None] * bumps[:, None, :]).reshape(len(unit), -1)
        return np.hstack([product, unit[:, len(self._points) :]])


class NetworkCritic(Critic):
    """Hidden tanh layers, all trained by Levenberg-Marquardt steps on the squared TD error."""

    STEPS = 60

    def __init__(self, inputs: int, hidden: Sequence[int], rng: np.random.Generator) -> None:
        # The last row of a layer holds its biases.
        sizes = itertools.pairwise([inputs, *hidden])
        self.layers = [rng.normal(0, 1.5 / np.sqrt(a + 1), (a + 1, b)) for a, b in sizes]
        self.weights = np.zeros(hidden[-1] + 1)

    def _activations(self, unit: Array) -> list[Array]:
        ones = np.ones((len(unit), 1))
        activations = [np.hstack([2 * unit - 1, ones])]
        for layer in self.layers:
            activations.append(np.hstack([np.tanh(activations[-1] @ layer), ones]))
        return activations

    def features(self, unit: Array) -> Array:
        return self._activations(unit)[-1]

    def gradient(self, unit: Array) -> Array:
        """Of w·φ, by each of `parameters`."""
        activations = self._activations(unit)
        parts, back = [activations[-1]], self.weights[None]
        for n in reversed(range(len(self.layers))):
            slope = (back * (1 - activations[n + 1] ** 2))[:, :-1]
            parts.append((activations[n][:, :, None] * slope[:, None, :]).reshape(len(unit), -1))
            back = slope @ self.layers[n].T
        return np.hstack(parts[::-1])

    @property
    def parameters(self) -> Array:
        return np.concatenate([*(layer.ravel() for layer in self.layers), self.weights])

    @parameters.setter
    def parameters(self, flat: Array) -> None:
        *parts, self.weights = np.split(flat, np.cumsum([layer.size for layer in self.layers]))
        self.layers = [part.reshape(layer.shape) for part, layer in zip(parts, self.layers, strict=True)]

    def _errors(self, experience: Experience) -> tuple[Array, Array]:
        """δ over the envelope, and the row of `later` that the best action leads to."""
        now, later, cost, carry = experience
        totals = cost + carry * self.values(later).reshape(cost.shape)
        chosen = np.arange(len(cost)) * cost.shape[1] + totals.argmin(axis=1)
        return (totals.ravel()[chosen] - self.values(now)) / now.envelope, chosen

    def fit(self, experience: Experience, sweeps: int) -> None:
        # From zero weights, the squared error has poor minima; the fit of the output layer starts past them.
        super().fit(experience, sweeps)
        now, later, _, carry = experience
        (errors, chosen), damping = self._errors(experience), 1e-2
        for _ in range(self.STEPS):
            onward = carry.ravel()[chosen] * later.envelope[chosen] / now.envelope
            jacobian = self.gradient(now.unit) - onward[:, None] * self.gradient(later.unit[chosen])
            gram, pull, start = jacobian.T @ jacobian, jacobian.T @ errors, self.parameters
            while True:
                self.parameters = start + np.linalg.solve(gram + damping * np.eye(len(gram)), pull)
                trial, trial_chosen = self._errors(experience)
                if trial @ trial < errors @ errors:
                    errors, chosen, damping = trial, trial_chosen, max(damping / 4, 1e-9)
                    break
                if (damping := damping * 5) > 1e9:
                    self.parameters = start
                    return

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {f"layer_{n}": layer for n, layer in enumerate(self.layers, 1)}


class GridCritic(Critic):
    """Dynamic programming: a value fitted at each node of a grid, and interpolated linearly."""

    EVALUATIONS = 20  # sweeps under the present actions, between searches over all of them

    def __init__(self, points: Sequence[int]) -> None:
        self._points = np.array(points)
        self.weights = np.zeros(int(np.prod(points)))

    def features(self, unit: Array) -> Array:
        scaled = unit * (self._points - 1)
        below = np.minimum(scaled.astype(np.int64), self._points - 2)
        nodes, shares = np.zeros((len(unit), 1), np.int64), np.ones((len(unit), 1))
        for axis, count in enumerate(self._points):
            first, share = nodes * count + below[:, [axis]], scaled[:, [axis]] - below[:, [axis]]
            nodes, shares = np.hstack([first, first + 1]), np.hstack([shares * (1 - share), shares * share])
        rows = np.arange(0, nodes.size + 1, nodes.shape[1])
        matrix: Array = sparse.csr_array(
            (shares.ravel(), nodes.ravel(), rows), (len(unit), self.weights.size)
        )
        return matrix

    def fit(self, experience: Experience, sweeps: int) -> None:
        _, later, cost, carry = experience
        ahead = sparse.diags_array(carry.ravel()) @ self.features(later.unit)
        for _ in range(-(-sweeps // self.EVALUATIONS)):
            totals = cost + (ahead @ self.weights).reshape(cost.shape)
            chosen = np.arange(len(cost)) * cost.shape[1] + totals.argmin(axis=1)
            paid, onward = cost.ravel()[chosen], ahead[chosen]
            for _ in range(self.EVALUATIONS):
                self.weights = paid + onward @ self.weights


def adapt(weights: Array, features: Array, errors: Array, rate: float) -> Array:
    """One online TD step for each row of weights, w + α δ φ / |φ|², which cancels a share α of its δ."""
    return np.asarray(weights + (rate * errors / (features**2).sum(axis=1))[:, None] * features)
