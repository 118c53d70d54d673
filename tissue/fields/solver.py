"""Solve a field's balance for a concentration c ≥ 0.

The method is nonlinear conjugate gradients with a multigrid preconditioner. The residual is taken in
double precision and only the corrections in single, where a small k would be lost beside 6 D / h².
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from tissue.errors import SolverError
from tissue.fields.balance import Medium, Slab, Terms, add_up
from tissue.fields.multigrid import CORRECTION, ascend, build_levels, descend
from tissue.kernels import Array, kernel
from tissue.workers import Workers

MAX_ITERATIONS = 200
# An iteration removes over two thirds of the error, so what is left is under half of what it changed.
LEFT_AFTER_A_CHANGE = 0.5
NOTHING = 1e-200  # a supply below this is none
FAR_OFF = 1e6  # last values that miss the balance of supply and loss by this factor are no start
SLAB_SITES, SLAB_PLANES = 150_000, 12  # the least that is worth a thread


def slab_count(shape: tuple[int, ...], threads: int) -> int:
    return max(1, min(threads, math.prod(shape) // SLAB_SITES, shape[0] // SLAB_PLANES))


def _slabs(shape: tuple[int, ...], threads: int) -> list[Slab]:
    count, pairs = slab_count(shape, threads), (shape[0] + 1) // 2
    return list(pairwise(min(2 * (pairs * n // count), shape[0]) + 1 for n in range(count + 1)))


class FieldSolver:
    """The buffers for one solve at a time on a lattice of this shape. Fill `terms`, then `solve`.

    Given `workers`, it shares a large lattice among them.
    """

    def __init__(self, shape: tuple[int, ...], workers: Workers | None = None) -> None:
        self._workers, threads = workers, workers.threads if workers else 1
        self._slabs = _slabs(shape, threads)
        self._levels = levels = build_levels(shape, shared=len(self._slabs) > 1)
        # Levels in slabs one at a time, and then all the small ones at once.
        cuts = [it for sides in levels.layout[:-1, :3].tolist() if len(it := _slabs(sides, threads)) > 1]
        self._stages = [((level, level + 1), slabs) for level, slabs in enumerate(cuts)]
        self._stages.append(((len(cuts), len(levels.layout) - 1), [(1, shape[0] + 1)]))
        self._planes = planes = shape[0] + 2, (shape[1] + 2) * (shape[2] + 2)
        self.terms = Terms(np.zeros(planes), np.zeros(planes, np.float32), np.zeros(planes, np.float32))
        self._correction = levels.values[CORRECTION, : math.prod(planes)].reshape(planes)
        self._direction, self._sums = np.zeros(planes, np.float32), np.zeros((planes[0], 7))

    def each(self, work: Callable[..., None], *arguments: Any, slabs: list[Slab] | None = None) -> None:
        """Call `work(*arguments, slab)` for every slab."""
        slabs = slabs or self._slabs
        if self._workers and len(slabs) > 1:
            self._workers.map(partial(work, *arguments), slabs)
        else:
            work(*arguments, slabs[0])

    def _totals(self, medium: Medium, c: Array) -> list[float]:
        self.each(add_up, self.terms, medium, c, self._sums)
        return list(np.add.reduce(self._sums)[:4].tolist())

    def solve(self, values: Array, medium: Medium, tolerance: float) -> int:
        """Improve `values` in place until they are within `tolerance` of their peak; count the iterations."""
        c, levels, sums = values.reshape(self._planes), self._levels, self._sums
        supply, loss, _, amount = self._totals(medium, c)
        if supply < NOTHING and (loss > 0 or amount == 0):
            c[:] = 0.0
            return 0
        if loss > 0 and not 1 / FAR_OFF < supply / loss < FAR_OFF:
            c[:], amount = 0.0, 0.0
        # Single precision holds the field in its own size, since a drug may fall to 1e-100 and come back.
        scale = (amount if amount > 0 else supply / max(medium.loss + medium.diffusion, 1e-9)) / c.size
        last, plp = self._direction[:0], 0.0
        for iteration in range(1, MAX_ITERATIONS + 1):
            slopes = iteration == 1 or medium.half_saturation > 0
            for span, slabs in self._stages:
                self.each(descend, levels, self.terms, medium, c, scale, slopes, span, slabs=slabs)
            for span, slabs in reversed(self._stages):
                self.each(ascend, levels, medium.diffusion, last, sums, span, slabs=slabs)
            zlz, plz, zkz, pkz, pkp, zr, pr = np.add.reduce(sums).tolist()
            beta = max(0.0, -(plz + pkz) / (plp + pkp)) if len(last) and plp + pkp > 0 else 0.0
            plp = zlz + beta * (2 * plz + beta * plp)
            curvature = plp + zkz + beta * (2 * pkz + beta * pkp)
            alpha, last = (zr + beta * pr) / curvature if curvature > 0 else 0.0, self._direction
            self.each(_step, c, self._correction, last, beta, alpha * scale, sums)
            longest, correction, peak = np.maximum.reduce(sums)[:3].tolist()
            if not math.isfinite(longest + correction + peak):
                break
            if LEFT_AFTER_A_CHANGE * max(abs(alpha) * longest, correction) * scale <= tolerance * peak:
                # What error is left is spread so that supply and loss balance: no mass is made or lost.
                supply, loss, response, _ = self._totals(medium, c)
                if abs(supply - loss) <= 10 * tolerance * response:
                    self.each(_multiply, c, 1.0 + (supply - loss) / response if response > 0 else 1.0)
                    return iteration
        raise SolverError(f"the solver did not converge in {MAX_ITERATIONS} iterations")


@kernel
def _step(c: Array, z: Array, p: Array, beta: float, length: float, tops: Array, slab: Slab) -> None:
    """Move along the new direction, and give each plane's largest |p|, |z| and c.

    Floats order as their bits do, and an integer maximum vectorizes.
    """
    carried = np.float32(beta)
    for x in range(*slab):
        longest, correction, peak = np.int32(0), np.int32(0), np.int64(0)
        for i in range(c.shape[1]):
            p[x, i] = along = np.float32(z[x, i] + carried * p[x, i] if beta > 0 else z[x, i])
            c[x, i] = value = max(c[x, i] + length * along, 0.0)
            longest = max(longest, np.float32(abs(along)).view(np.int32))
            correction = max(correction, np.float32(abs(z[x, i])).view(np.int32))
            peak = max(peak, np.float64(abs(value)).view(np.int64))
        tops[x, 0], tops[x, 1] = np.int32(longest).view(np.float32), np.int32(correction).view(np.float32)
        tops[x, 2] = np.int64(peak).view(np.float64)


@kernel
def _multiply(c: Array, factor: float, slab: Slab) -> None:
    for x in range(*slab):
        for i in range(c.shape[1]):
            c[x, i] *= factor
