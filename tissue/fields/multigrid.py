"""A multigrid V-cycle for (k - D ∇²) z = r between closed walls, used as a preconditioner.

Every level is a flat single-precision array with a shell of ghost sites that stay zero. A coarse site
sums up to eight fine ones; an axis of one site stays one site, so any shape coarsens to a single site.
"""

from typing import NamedTuple

import numpy as np

from tissue.kernels import Array, kernel

# Two Jacobi sweeps with Chebyshev's weights for the eigenvalues from 1/3 to 2, which no coarser level sees.
FIRST_WEIGHT, SECOND_WEIGHT = 1.7319, 0.5695
# A vessel is a strong, thin sink that drains only what diffuses to it. A coarser level has lost the last
# stretch of that path, so its resistance is put in series with the sink: 0.11 for a line, 0.5 for a wall.
APPROACH, MAX_SHIELDING = 0.2, 5.0


class Levels(NamedTuple):
    """All levels end to end, the finest first."""

    shapes: Array
    starts: Array
    coupling: Array  # between neighbors along each axis, in units of the finest level's D / h²
    walls: Array  # each site's total coupling, which is less beside a wall; -1 marks a ghost
    sink: Array
    diagonal: Array
    inverse: Array  # what a sweep multiplies the residual by; zero for a ghost
    residual: Array
    correction: Array
    scratch: Array


def build_levels(shape: tuple[int, ...]) -> Levels:
    shapes = [np.array(shape)]
    while shapes[-1].max() > 1:
        shapes.append((shapes[-1] + 1) // 2)
    coupling, walls = [], []
    for sides in shapes:
        widths = shapes[0] / sides
        coupling.append(np.where(sides > 1, widths.prod() / widths**2, 0.0).astype(np.float32))
        x, y, z = np.ix_(*(2 - (np.arange(n) == 0) - (np.arange(n) == n - 1) for n in sides))
        total = (x * coupling[-1][0] + y * coupling[-1][1] + z * coupling[-1][2]).astype(np.float32)
        walls.append(np.pad(total, 1, constant_values=-1).ravel())
    starts = np.cumsum([0, *map(len, walls)])
    buffers = (np.zeros(starts[-1], np.float32) for _ in range(6))
    return Levels(np.array(shapes), starts, np.array(coupling), np.concatenate(walls), *buffers)


@kernel
def span(levels: Levels, level: int) -> tuple[np.uint64, np.uint64, np.uint64, np.uint64]:
    """The range that covers a level's real sites, and its strides. Unsigned indices vectorize."""
    row = levels.shapes[level, 2] + 2
    plane = (levels.shapes[level, 1] + 2) * row
    first, last = levels.starts[level] + plane + row, levels.starts[level + 1] - plane - row
    return np.uint64(first), np.uint64(last), np.uint64(plane), np.uint64(row)


@kernel
def _sweep(levels: Levels, level: int, diffusion: float, weight: float, z: Array, out: Array) -> None:
    """One weighted Jacobi sweep from `z`; with no weight, the residual that `z` leaves."""
    first, last, plane, row = span(levels, level)
    one, omega, d = np.uint64(1), np.float32(weight), np.float32(diffusion)
    wx, wy, wz = d * levels.coupling[level, 0], d * levels.coupling[level, 1], d * levels.coupling[level, 2]
    residual, inverse, diagonal = levels.residual, levels.inverse, levels.diagonal
    for i in range(first, last):
        inflow = (
            wx * (z[i - plane] + z[i + plane])
            + wy * (z[i - row] + z[i + row])
            + wz * (z[i - one] + z[i + one])
        )
        left = residual[i] + inflow - diagonal[i] * z[i]
        out[i] = z[i] + omega * inverse[i] * left if weight > 0 else left * np.float32(inverse[i] > 0)


@kernel
def _restrict(levels: Levels, level: int, fine: Array, coarse: Array) -> None:
    """Sum each block of eight into the next level. Past an odd side it reads ghosts, which are zero."""
    _, _, plane, row = span(levels, level)
    _, _, coarse_plane, coarse_row = span(levels, level + 1)
    nx, ny, nz = levels.shapes[level + 1]
    one, two = np.uint64(1), np.uint64(2)
    for x in range(nx):
        for y in range(ny):
            a = np.uint64(levels.starts[level] + (2 * x + 1) * plane + (2 * y + 1) * row + 1)
            b = np.uint64(levels.starts[level + 1] + (x + 1) * coarse_plane + (y + 1) * coarse_row + 1)
            for z in range(np.uint64(nz)):
                i = a + two * z
                j = i + one
                near = fine[i] + fine[i + row] + fine[i + plane] + fine[i + plane + row]
                coarse[b + z] = near + fine[j] + fine[j + row] + fine[j + plane] + fine[j + plane + row]


@kernel
def _prolong(levels: Levels, level: int) -> None:
    """Add the next level's correction to the sites that each of its own covers."""
    _, _, plane, row = span(levels, level)
    _, _, coarse_plane, coarse_row = span(levels, level + 1)
    nx, ny, nz = levels.shapes[level]
    one, correction = np.uint64(1), levels.correction
    for x in range(nx):
        for y in range(ny):
            a = np.uint64(levels.starts[level] + (x + 1) * plane + (y + 1) * row + 1)
            b = np.uint64(
                levels.starts[level + 1] + (x // 2 + 1) * coarse_plane + (y // 2 + 1) * coarse_row + 1
            )
            for z in range(np.uint64(nz)):
                correction[a + z] += correction[b + (z >> one)]


@kernel
def prepare(levels: Levels, diffusion: float) -> None:
    """Carry the finest level's `sink` down, and invert every diagonal."""
    walls, sink, inverse, scratch = levels.walls, levels.sink, levels.inverse, levels.scratch
    diagonal, d = levels.diagonal, np.float32(diffusion)
    for level in range(len(levels.shapes)):
        first, last, _, _ = span(levels, level)
        for i in range(first, last):
            diagonal[i] = d * walls[i] + sink[i]
            # Weighted so, a site that only its sink matters to is solved by the first sweep.
            weighted = d * walls[i] + np.float32(FIRST_WEIGHT) * sink[i]
            inverse[i] = np.float32(1) / weighted if (walls[i] >= 0) & (weighted > 1e-30) else np.float32(0)
        if level + 1 < len(levels.shapes):
            resistance = np.float32(APPROACH / max(diffusion * levels.coupling[level].max(), 1e-20))
            for i in range(first, last):
                scratch[i] = sink[i] / min(np.float32(1) + resistance * sink[i], np.float32(MAX_SHIELDING))
            _restrict(levels, level, scratch, sink)


@kernel
def v_cycle(levels: Levels, diffusion: float) -> None:
    """Fill the finest `correction` with an approximate solution for its `residual`."""
    residual, inverse, correction, scratch = (
        levels.residual,
        levels.inverse,
        levels.correction,
        levels.scratch,
    )
    coarsest = len(levels.shapes) - 1
    for level in range(coarsest):
        first, last, _, _ = span(levels, level)
        for i in range(first, last):
            scratch[i] = np.float32(FIRST_WEIGHT) * inverse[i] * residual[i]
        _sweep(levels, level, diffusion, float(SECOND_WEIGHT), scratch, correction)
        _sweep(levels, level, diffusion, 0.0, correction, scratch)
        _restrict(levels, level, scratch, residual)
    first, last, _, _ = span(levels, coarsest)
    for i in range(first, last):
        correction[i] = np.float32(FIRST_WEIGHT) * inverse[i] * residual[i]
    for level in range(coarsest - 1, -1, -1):
        _prolong(levels, level)
        _sweep(levels, level, diffusion, float(SECOND_WEIGHT), correction, scratch)
        _sweep(levels, level, diffusion, float(FIRST_WEIGHT), scratch, correction)
