"""Solve  s - k c - U c / (K + c) + D ∇²c = 0  for a concentration c ≥ 0 between closed walls.

s is the source, k the first-order sink, U the greatest saturating uptake and K its half saturation.
An implicit time step, vessels and fixed borders all reduce to terms of s and k.

The method is nonlinear conjugate gradients with a multigrid preconditioner. The residual is taken in
double precision and only the corrections in single, where a small k would be lost beside 6 D / h².
"""

from typing import NamedTuple

import numpy as np

from tissue.errors import SolverError
from tissue.fields.multigrid import Levels, build_levels, prepare, span, v_cycle
from tissue.kernels import Array, kernel

MAX_ITERATIONS = 200
# An iteration removes over two thirds of the error, so what is left is under half of what it changed.
LEFT_AFTER_A_CHANGE = 0.5
NOTHING = 1e-200  # a supply below this is none
FAR_OFF = 1e6  # last values that miss the balance of supply and loss by this factor are no start


class Terms(NamedTuple):
    """s, k and U at every site, with ghosts."""

    source: Array
    sink: Array
    uptake: Array


class Medium(NamedTuple):
    diffusion: float  # D / h²
    loss: float  # a part of k that is the same everywhere
    half_saturation: float  # K, or zero where nothing saturates


class FieldSolver:
    """The buffers for one solve at a time on a lattice of this shape. Fill `terms`, then `solve`."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._levels = build_levels(shape)
        size = self._levels.starts[1]
        self.terms = Terms(np.zeros(size), np.zeros(size, np.float32), np.zeros(size, np.float32))
        self._direction = np.zeros(size, np.float32)

    def solve(self, values: Array, medium: Medium, tolerance: float) -> int:
        """Improve `values` in place until they are within `tolerance` of their peak; count the iterations."""
        iterations = _solve(self._levels, self.terms, medium, values, self._direction, tolerance)
        if iterations < 0:
            raise SolverError(f"the solver did not converge in {MAX_ITERATIONS} iterations")
        return iterations


@kernel
def _totals(levels: Levels, terms: Terms, medium: Medium, c: Array) -> tuple[float, float, float, float]:
    """Over the lattice: the supply, the loss, its response to scaling c, and the sum of c."""
    first, last, _, _ = span(levels, 0)
    source, sink, uptake, walls = terms.source, terms.sink, terms.uptake, levels.walls
    supply = linear = saturating = response = amount = 0.0
    for i in range(first, last):
        supply += source[i] if walls[i] >= 0 else 0.0
        linear += (medium.loss + sink[i]) * c[i]
        amount += c[i]
    if medium.half_saturation > 0:
        for i in range(first, last):
            inverse = 1.0 / (medium.half_saturation + c[i])
            saturating += uptake[i] * c[i] * inverse
            response += uptake[i] * c[i] * medium.half_saturation * inverse * inverse
    return supply, linear + saturating, linear + response, amount


@kernel
def _linearize(levels: Levels, terms: Terms, medium: Medium, c: Array, scale: float) -> None:
    """Fill the finest level with the residual, in units of `scale`, and with the slope of the losses."""
    first, last, plane, row = span(levels, 0)
    source, sink, uptake = terms
    walls, residual, slope = levels.walls, levels.residual, levels.sink
    one, zero, per_scale = np.uint64(1), np.float32(0), 1.0 / scale
    half = np.float32(medium.half_saturation if medium.half_saturation > 0 else 1.0)
    for i in range(first, last):
        around = c[i - plane] + c[i + plane] + c[i - row] + c[i + row] + c[i - one] + c[i + one]
        inverse = np.float32(1) / (half + np.float32(c[i]))
        loss = medium.loss + (sink[i] + uptake[i] * inverse)
        net = np.float32(
            (source[i] - loss * c[i] + medium.diffusion * (around - walls[i] * c[i])) * per_scale
        )
        real = walls[i] >= 0
        residual[i] = net if real & (abs(net) > 1e-25) else zero  # subnormal numbers are slow
        slope[i] = (
            np.float32(medium.loss) + sink[i] + uptake[i] * inverse * (half * inverse) if real else zero
        )


@kernel
def _dot(levels: Levels, a: Array, b: Array) -> float:
    first, last, _, _ = span(levels, 0)
    total = np.float32(0)
    for i in range(first, last):
        total += a[i] * b[i]
    return float(total)


@kernel
def _apply(levels: Levels, diffusion: float, p: Array, out: Array) -> None:
    """out = (k - D ∇²) p"""
    first, last, plane, row = span(levels, 0)
    walls, sink, one, d = levels.walls, levels.sink, np.uint64(1), np.float32(diffusion)
    for i in range(first, last):
        around = p[i - plane] + p[i + plane] + p[i - row] + p[i + row] + p[i - one] + p[i + one]
        out[i] = sink[i] * p[i] + d * (walls[i] * p[i] - around) if walls[i] >= 0 else np.float32(0)


@kernel
def _largest(values: Array) -> float:
    """The greatest magnitude. Floats order as their bits do, and an integer maximum vectorizes."""
    bits = values.view(np.int32)
    top = np.int32(0)
    for i in range(bits.size):
        top = max(top, np.int32(bits[i] & 0x7FFFFFFF))
    return float(np.int32(top).view(np.float32))


@kernel
def _solve(levels: Levels, terms: Terms, medium: Medium, c: Array, p: Array, tolerance: float) -> int:
    first, last, _, _ = span(levels, 0)
    r, z, q = levels.residual, levels.correction, levels.scratch
    supply, loss, _, amount = _totals(levels, terms, medium, c)
    if supply < NOTHING and (loss > 0 or amount == 0):
        c[:] = 0.0
        return 0
    if loss > 0 and not 1 / FAR_OFF < supply / loss < FAR_OFF:
        c[:], amount = 0.0, 0.0
    # Single precision holds the field in its own size, since a drug may fall to 1e-100 and come back.
    size = amount / c.size if amount > 0 else supply / c.size / max(medium.loss + medium.diffusion, 1e-9)
    unit = 2.0 ** np.floor(np.log2(size))
    scale, per_unit = size if amount > 0 else unit, 1 / unit
    p[:] = 0.0
    curvature = 0.0
    applied = np.zeros_like(p)
    for iteration in range(1, MAX_ITERATIONS + 1):
        _linearize(levels, terms, medium, c, scale)
        if iteration == 1 or medium.half_saturation > 0:
            prepare(levels, medium.diffusion)
        v_cycle(levels, medium.diffusion)
        beta = np.float32(max(0.0, -_dot(levels, z, applied) / curvature) if curvature > 0 else 0.0)
        for i in range(first, last):
            p[i] = z[i] + beta * p[i]
        _apply(levels, medium.diffusion, p, applied)
        curvature = _dot(levels, p, applied)
        alpha = _dot(levels, p, r) / curvature if curvature > 0 else 0.0
        change = max(abs(alpha) * _largest(p), _largest(z[first:last]))
        for i in range(first, last):
            c[i] = max(c[i] + alpha * scale * p[i], 0.0)
            q[i] = np.float32(c[i] * per_unit)
        peak = _largest(q[first:last]) * unit
        if not (change < np.inf and peak < np.inf):
            break
        if LEFT_AFTER_A_CHANGE * change * scale <= tolerance * peak:
            # What error is left is spread so that supply and loss balance exactly: no mass is made or lost.
            supply, loss, response, _ = _totals(levels, terms, medium, c)
            if abs(supply - loss) <= 10 * tolerance * response:
                factor = 1.0 + (supply - loss) / response if response > 0 else 1.0
                for i in range(first, last):
                    c[i] *= factor
                return iteration
    return -1
