"""Optimal control by direct shooting: the piecewise-constant inputs of least discounted cost.

Gradients come from the adjoint recursion. Each step's own derivatives are central differences, all
taken in one batch, so the dynamics are only ever called.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize

from tissue_learning.boxes import Report
from tissue_learning.svr import Array

NUDGE = 1e-4
SLACK = 1e-4  # by which a margin may be missed
ATTEMPTS = 4
RUNAWAY = 1e200  # the cost of a plan whose dynamics fail

# (states, inputs as shares of their bounds, step numbers) -> (next states, costs), infinite on failure
Dynamics = Callable[[Array, Array, Array], tuple[Array, Array]]


class Problem(NamedTuple):
    """Inputs are free for `free` steps, then zero up to `steps`, when states must be under `ceilings`."""

    dynamics: Dynamics
    start: Array
    inputs: int
    free: int
    steps: int
    discount: float
    ceilings: dict[int, float]


class Shot:
    """The cost, then the margins under the ceilings, for one plan; and their gradients on demand."""

    def __init__(self, problem: Problem, plan: Array) -> None:
        self._problem = problem
        self._gradients: Array = np.empty(0)
        self._inputs = np.zeros((problem.steps, problem.inputs))
        self._inputs[: problem.free] = plan.reshape(problem.free, -1)
        self._weights = problem.discount ** np.arange(problem.steps)
        states, costs = np.tile(problem.start, (problem.steps + 1, 1)), np.zeros(problem.steps)
        for n in range(problem.steps):
            states[n + 1], costs[n : n + 1] = problem.dynamics(states[[n]], self._inputs[[n]], np.array([n]))
            if not np.isfinite(costs[n]):  # a plan that was tried and ran away is only a very bad plan
                self.values = np.array([RUNAWAY, *[-1e3] * len(problem.ceilings)])
                self._gradients = np.zeros((len(self.values), plan.size))
                return
        self._states = states
        # asinh is logarithmic for a state far above its ceiling, and has no trouble with zero.
        self._ratios = states[-1, list(problem.ceilings)] / list(problem.ceilings.values())
        self.values = np.array([costs @ self._weights, *(np.arcsinh(1) - np.arcsinh(self._ratios))])

    @property
    def shortfall(self) -> float:
        return float(np.maximum(-self.values[1:] - SLACK, 0).sum())

    @property
    def gradients(self) -> Array:
        if self._gradients.size:
            return self._gradients
        problem, size = self._problem, self._states.shape[1]
        points = np.hstack([self._states[:-1], self._inputs])
        width = points.shape[1]
        nudges = NUDGE * np.maximum(abs(points), 1e-6 * abs(points).max(axis=0) + 1e-12)
        nudges[:, size:] = NUDGE
        above, below = points + nudges, points - nudges
        # One-sided at a bound, where the dynamics may not be defined.
        below = np.where((points >= 0) & (below < 0), points, below)
        above[:, size:] = np.minimum(above[:, size:], 1)
        rows = np.where(
            np.eye(width, dtype=bool), np.stack([above, below])[:, :, None, :], points[:, None, :]
        )
        rows = rows.reshape(-1, width)
        steps = np.tile(np.repeat(np.arange(problem.steps), width), 2)
        results = np.column_stack(problem.dynamics(rows[:, :size], rows[:, size:], steps))
        high, low = results.reshape(2, problem.steps, width, size + 1)
        slopes = (high - low) / (above - below)[:, :, None]

        adjoint, gradients = (
            np.zeros((size + 1, len(self.values))),
            np.zeros((*self._inputs.shape, len(self.values))),
        )
        for n, (column, ceiling) in enumerate(problem.ceilings.items()):
            adjoint[column, n + 1] = -1 / (ceiling * np.hypot(1, self._ratios[n]))
        for n in reversed(range(problem.steps)):
            adjoint[size, 0] = self._weights[n]
            adjoint[:size], gradients[n] = np.split(slopes[n] @ adjoint, [size])
        self._gradients = np.ascontiguousarray(gradients[: problem.free].reshape(-1, len(self.values)).T)
        return self._gradients


def solve(problem: Problem, iterations: int, report: Report) -> tuple[Array, bool]:
    """The best plan found from full inputs, one row a free step, and whether it is under the ceilings."""
    # Discounting flattens the cost along late inputs; this change of scale evens that out.
    scale = np.repeat(np.maximum(problem.discount ** (np.arange(problem.free) / 2), 1e-3), problem.inputs)
    for share in (1.0, 0.5, 0.1, 0.0):  # a plan that runs away has no gradient to follow
        latest = share * scale, Shot(problem, np.full_like(scale, share))
        if latest[1].values[0] < RUNAWAY:
            break
    best, done = latest, 0

    def shoot(x: Array) -> Shot:
        nonlocal latest, best
        if not np.array_equal(x, latest[0]) and np.isfinite(x).all():
            latest = x.copy(), Shot(problem, (x / scale).clip(0, 1))
            best = min(best, latest, key=lambda tried: (tried[1].shortfall, tried[1].values[0]))
        return latest[1]

    def count(x: Array) -> None:
        nonlocal done
        report(min(done := done + 1, iterations), iterations)

    # The optimizers expect a gradient of order 1, and asinh tames the cost of a plan that runs away.
    size = abs(best[1].values[0]) or 1.0
    gain = size / (float(abs(best[1].gradients[0] / scale).max()) or 1.0)
    margins = {
        "type": "ineq",
        "fun": lambda x: shoot(x).values[1:],
        "jac": lambda x: shoot(x).gradients[1:] / scale,
    }
    for _ in range(ATTEMPTS):
        found = optimize.minimize(
            lambda x, gain: gain * np.arcsinh(shoot(x).values[0] / size),
            best[0],
            args=(gain,),
            jac=lambda x, gain: gain * shoot(x).gradients[0] / scale / np.hypot(size, shoot(x).values[0]),
            method="SLSQP" if problem.ceilings else "L-BFGS-B",
            bounds=optimize.Bounds(0, scale),
            constraints=[margins] if problem.ceilings else (),
            callback=count,
            options={"maxiter": iterations - done, "ftol": 1e-5 if problem.ceilings else 1e-8},
        )
        if found.success or done >= iterations:
            break
        gain /= 5  # a long step can leave the basin of the target, where no gradient leads back
    report(iterations, iterations)
    return (best[0] / scale).clip(0, 1).reshape(problem.free, -1), not best[1].shortfall
