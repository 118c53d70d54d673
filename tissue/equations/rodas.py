"""The stiff solver's kernels, which give each cell of a batch its own adaptive step.

A cell that finishes hands its lane to the next one waiting, so a slow cell holds up nobody.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import float64, int64, typeof, types

from tissue.equations.methods import RODAS3, Method
from tissue.equations.sparse import add_product, apply
from tissue.equations.vectors import LANES, SIGNATURE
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
    method: Method


@kernel
def _add(out: Array, weight: float, k: Array, first: int, size: int) -> None:
    """Add a multiple of the stage that starts at `first`."""
    for n in range(size):
        out[n] += weight * k[np.uint64(first + n)]


@kernel
def _copy(out: Array, first: int, source: Array, size: int) -> None:
    for n in range(size):
        out[np.uint64(first + n)] = source[n]


@kernel
def _factor(system: System, matrix: Array, rate: Array, over_gamma: Array) -> None:
    """Turn the Jacobian in `matrix` into the factors of M."""
    for i in range(system.entries * LANES):
        # An infinite slope, like a square root's at zero, would freeze its species.
        matrix[i] = -matrix[i] if abs(matrix[i]) < np.inf else 0.0
    for i in range(system.entries * LANES, matrix.size):
        matrix[np.uint64(i)] = 0.0
    for slot in system.diagonal:
        add_product(matrix, slot, rate, 0, over_gamma, 0)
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

    RODAS3 is exact for y' = y², so its own estimate would let it step clean over the pole.
    """
    for row, slot in enumerate(system.diagonal):
        for i in range(LANES):
            n = row * LANES + i
            backward = (old[n] - new[n]) * np.sign(slope[n])
            if matrix[slot + i] < 0.0 and backward > system.tolerance * (system.floors[row] + abs(old[n])):
                error[i] = FAILED


_EQUATIONS = types.FunctionType(SIGNATURE)
_PLAN = np.empty((0, 3), np.int64)
_SYSTEM = typeof(System(np.empty(0), np.empty(0, np.int64), _PLAN, _PLAN, 0, 0, 0.0, np.empty(0), RODAS3))


@typed_kernel(int64(_EQUATIONS, _EQUATIONS, _SYSTEM, float64[:, ::1], float64))
def advance(slopes: Equations, jacobian: Equations, system: System, cells: Array, span: float) -> bool:
    count, width = cells.shape
    size = system.diagonal.size * LANES
    y, trial, matrix = np.zeros(width * LANES), np.zeros(width * LANES), np.zeros(system.slots * LANES)
    a, c = system.method.a, system.method.c
    slope, k, terms, stages = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(len(a) * size)
    left, step, rate, error = np.zeros(LANES), np.ones(LANES), np.ones(LANES), np.zeros(LANES)
    cell, attempts = np.zeros(LANES, np.int64), np.zeros(LANES, np.int64)
    slack, over_gamma = np.ones(LANES), np.full(LANES, 1.0 / system.method.gamma)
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
        _factor(system, matrix, rate, over_gamma)
        slopes(y, system.constants, slope)
        for s in range(len(a)):
            if s and a[s, 0]:
                _copy(trial, 0, y, y.size)
                for j in range(s):
                    if a[s, j]:
                        _add(trial, a[s, j], stages, j * size, size)
                slopes(trial, system.constants, k)
            else:  # it reads f(y)
                _copy(k, 0, slope, size)
            if s:
                for n in range(size):
                    terms[n] = c[s, 0] * stages[n]
                for j in range(1, s):
                    _add(terms, c[s, j], stages, j * size, size)
                for row in range(0, size, LANES):
                    add_product(k, row, terms, row, rate, 0)
            apply(system.solve, matrix, k)
            _copy(stages, s * size, k, size)
        _add(trial, 1.0, k, 0, size)
        _measure(system, y, trial, k, slack, error)
        if _has_negative_pivot(system, matrix):
            _void_poles(system, matrix, y, trial, slope, error)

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
                growth = 0.9 * (error[i] + 1e-12) ** (-1.0 / system.method.order)
                step[i] = min(left[i], step[i] * min(6.0, max(0.1, growth)))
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
