"""The stiff solver's kernels, which give each cell of a batch its own adaptive step.

The method is RODAS3 (Sandu et al. 1997), an L-stable Rosenbrock method of order 3. With
M = I / (γ h) - J and γ = 1/2:

    M k1 = f(y)
    M k2 = f(y) + 4 k1 / h
    M k3 = f(y + 2 k1) + (k1 - k2) / h
    M k4 = f(y + 2 k1 + k3) + (k1 - k2 - 8 k3 / 3) / h

The new state is y + 2 k1 + k3 + k4, and k4 estimates its error. A cell that finishes hands its lane
to the next one waiting, so a slow cell holds up nobody.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import float64, int64, typeof, types

from tissue.equations.codegen import LANES, SIGNATURE
from tissue.equations.sparse import apply
from tissue.kernels import Array, kernel, typed_kernel

MAX_STEPS = 100_000
# No step crosses a jump in a rate to full accuracy while the species is still zero. So the floors rise,
# up to `MAX_SLACK` times, for as long as steps below this share of the span keep failing.
TINY_STEP, MAX_SLACK = 1e-9, 1e9
FAILED = 1e30  # the error of a step that is void

Equations = Callable[[Array, Array, Array], None]


class System(NamedTuple):
    constants: Array
    diagonal: Array
    factor: Array
    solve: Array
    entries: int
    slots: int
    tolerance: float
    floors: Array


@kernel
def _add_over_step(out: Array, weight: float, k: Array, rate: Array) -> None:
    """out += weight * k / h"""
    for row in range(out.size // LANES):
        for i in range(LANES):
            out[row * LANES + i] += weight * k[row * LANES + i] * rate[i]


@kernel
def _add(out: Array, weight: float, k: Array) -> None:
    for i in range(k.size):
        out[i] += weight * k[i]


@kernel
def _factor(system: System, matrix: Array, rate: Array) -> None:
    """Turn the Jacobian in `matrix` into the factors of M."""
    for i in range(system.entries * LANES):
        # An infinite slope, like a square root's at zero, would freeze its species.
        matrix[i] = -matrix[i] if abs(matrix[i]) < np.inf else 0.0
    matrix[system.entries * LANES :] = 0.0
    for slot in system.diagonal:
        for i in range(LANES):
            matrix[np.uint64(slot + i)] += 2.0 * rate[i]
    apply(system.factor, matrix, matrix)


@kernel
def _measure(system: System, old: Array, new: Array, estimate: Array, slack: Array, error: Array) -> None:
    """Each lane's worst error, relative to what is tolerated."""
    error[:] = 0.0
    for row in range(system.diagonal.size):
        floor = system.floors[row]
        for i in range(LANES):
            n = np.uint64(row * LANES + i)
            share = abs(estimate[n]) / (system.tolerance * (floor * slack[i] + max(abs(old[n]), abs(new[n]))))
            error[i] = max(error[i], share if (share < FAILED) & (abs(new[n]) < 1e150) else FAILED)


@kernel
def _has_negative_pivot(system: System, matrix: Array) -> bool:
    count = 0
    for slot in system.diagonal:
        for i in range(LANES):
            count += matrix[np.uint64(slot + i)] < 0.0
    return count > 0


@kernel
def _void_poles(system: System, matrix: Array, old: Array, new: Array, slope: Array, error: Array) -> None:
    """Void a step that is too long for a species' growth (a negative pivot) and moves it against its slope.

    The method is exact for y' = y², so its own estimate would let it step clean over the pole.
    """
    for row, slot in enumerate(system.diagonal):
        for i in range(LANES):
            n = row * LANES + i
            backward = (old[n] - new[n]) * np.sign(slope[n])
            if matrix[slot + i] < 0.0 and backward > system.tolerance * (system.floors[row] + abs(old[n])):
                error[i] = FAILED


_EQUATIONS = types.FunctionType(SIGNATURE)
_PLAN = np.empty((0, 3), np.int64)
_SYSTEM = typeof(System(np.empty(0), np.empty(0, np.int64), _PLAN, _PLAN, 0, 0, 0.0, np.empty(0)))


@typed_kernel(int64(_EQUATIONS, _EQUATIONS, _SYSTEM, float64[:, ::1], float64))
def advance(slopes: Equations, jacobian: Equations, system: System, cells: Array, span: float) -> bool:
    count, width = cells.shape
    size = system.diagonal.size * LANES
    y, trial, matrix = np.zeros(width * LANES), np.zeros(width * LANES), np.zeros(system.slots * LANES)
    k1, k2, k3, k4 = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    left, step, rate, error = np.zeros(LANES), np.ones(LANES), np.ones(LANES), np.zeros(LANES)
    cell, attempts = np.zeros(LANES, np.int64), np.zeros(LANES, np.int64)
    slack = np.ones(LANES)
    waiting = done = 0
    while done < count:
        for i in range(LANES):
            if left[i] == 0.0 and waiting < count:
                for row in range(width):
                    y[row * LANES + i] = cells[waiting, row]
                cell[i], left[i], step[i], attempts[i], slack[i] = waiting, span, span, 0, 1.0
                waiting += 1
            rate[i] = 1.0 / step[i]

        jacobian(y, system.constants, matrix)
        _factor(system, matrix, rate)
        slopes(y, system.constants, k1)
        for n in range(size):
            k2[n] = k1[n]
        apply(system.solve, matrix, k1)
        _add_over_step(k2, 4.0, k1, rate)
        apply(system.solve, matrix, k2)
        for n in range(y.size):
            trial[n] = y[n]
        _add(trial, 2.0, k1)
        _add(k1, -1.0, k2)
        slopes(trial, system.constants, k3)
        _add_over_step(k3, 1.0, k1, rate)
        apply(system.solve, matrix, k3)
        _add(trial, 1.0, k3)
        _add(k1, -8.0 / 3.0, k3)
        slopes(trial, system.constants, k4)
        _add_over_step(k4, 1.0, k1, rate)
        apply(system.solve, matrix, k4)
        _add(trial, 1.0, k4)
        _measure(system, y, trial, k4, slack, error)
        if _has_negative_pivot(system, matrix):
            slopes(y, system.constants, k1)
            _void_poles(system, matrix, y, trial, k1, error)

        for i in range(LANES):
            if left[i] == 0.0:
                continue
            attempts[i] += 1
            if attempts[i] > MAX_STEPS or step[i] < 1e-18 * span:
                return False
            if step[i] >= TINY_STEP * span:
                slack[i] = 1.0
            elif error[i] > 1.0:
                slack[i] = min(4.0 * slack[i], MAX_SLACK)
            if error[i] <= 1.0:
                left[i] -= step[i]
                for row in range(system.diagonal.size):
                    y[row * LANES + i] = trial[row * LANES + i]
            if left[i] == 0.0:
                for row in range(system.diagonal.size):
                    cells[cell[i], row] = y[row * LANES + i]
                done += 1
            else:
                step[i] = min(left[i], step[i] * min(6.0, max(0.1, 0.9 * (error[i] + 1e-12) ** (-1.0 / 3.0))))
    return True


@typed_kernel(types.void(_EQUATIONS, float64[::1], float64[:, ::1], float64[:, ::1]))
def evaluate(equations: Equations, constants: Array, cells: Array, results: Array) -> None:
    y, out = np.zeros(cells.shape[1] * LANES), np.zeros(results.shape[1] * LANES)
    for first in range(0, len(cells), LANES):
        lanes = min(LANES, len(cells) - first)
        for i in range(lanes):
            for row in range(cells.shape[1]):
                y[row * LANES + i] = cells[first + i, row]
        equations(y, constants, out)
        for i in range(lanes):
            for row in range(results.shape[1]):
                results[first + i, row] = out[row * LANES + i]
