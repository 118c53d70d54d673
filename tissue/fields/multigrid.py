"""A multigrid V-cycle for (k - D ∇²) z = r between closed walls, used as a preconditioner.

Every level is single precision, with a shell of ghost sites that stay zero. A coarse site sums up to eight
fine ones; an axis of one site stays one site, so any shape coarsens to a single site.

Memory sets the pace, so each half of the cycle crosses a level once: its stages follow each other a plane
apart, through rings of a few planes. A slab repeats the stages that it needs of its neighbors' planes, and
sums are kept by plane, so no result depends on how the planes are shared out.
"""

from typing import NamedTuple

import numpy as np

from tissue.fields.balance import Medium, Slab, Terms
from tissue.kernels import Array, kernel

# Two Jacobi sweeps with Chebyshev's weights for the eigenvalues from 1/3 to 2, which no coarser level sees.
FIRST_WEIGHT, SECOND_WEIGHT = np.float32(1.7319), np.float32(0.5695)
# A vessel is a strong, thin sink that drains only what diffuses to it. A coarser level has lost the last
# stretch of that path, so its resistance is put in series with the sink: 0.11 for a line, 0.5 for a wall.
APPROACH, MAX_SHIELDING = 0.2, np.float32(5)
ZERO, ONE = np.float32(0), np.float32(1)

# Rows of `Levels.values`. With a single slab the correction takes the place of what was smoothed.
RESIDUAL, SLOPE, SMOOTHED, CORRECTION = 0, 1, 2, -1
# The first rows of the rings, each of three planes, and two single planes.
DIAGONAL, INVERSE, START, SWEPT, PAIR, SHIELDED = 0, 3, 6, 9, 12, 13


class Levels(NamedTuple):
    """All levels end to end, the finest first."""

    layout: Array  # a level's sides, and where it starts in `values` and in `walls`
    coupling: Array  # between neighbors along each axis, in units of the finest level's D / h²
    walls: Array  # each site's coupling within its plane, which is less beside a wall; -1 marks a ghost
    values: Array


class Stencil(NamedTuple):
    """One level's planes. A plane's real rows are the sites from `row` up to `end`."""

    planes: int
    row: np.uint64
    end: np.uint64
    x: np.float32
    y: np.float32
    z: np.float32


def build_levels(shape: tuple[int, ...], *, shared: bool) -> Levels:
    shapes = [np.array(shape)]
    while len(shapes) < 2 or shapes[-1].max() > 1:
        shapes.append((shapes[-1] + 1) // 2)
    coupling, walls = [], []
    for sides in shapes:
        widths = shapes[0] / sides
        coupling.append(np.where(sides > 1, widths.prod() / widths**2, 0.0).astype(np.float32))
        y, z = np.ix_(*(2 - (np.arange(n) == 0) - (np.arange(n) == n - 1) for n in sides[1:]))
        total = (y * coupling[-1][1] + z * coupling[-1][2]).astype(np.float32)
        walls.append(np.pad(total, 1, constant_values=-1).ravel())
    starts = np.cumsum([(0, 0), *((np.prod(it + 2), np.prod(it[1:] + 2)) for it in shapes)], axis=0)
    values = np.zeros((3 + shared, starts[-1, 0]), np.float32)
    return Levels(np.hstack([shapes, starts[:-1]]), np.array(coupling), np.concatenate(walls), values)


@kernel
def _open(levels: Levels, level: int, diffusion: float) -> tuple[Stencil, Array]:
    """A level's stencil and walls."""
    sides, d = levels.layout[level], np.float32(diffusion)
    row, coupling = sides[2] + 2, levels.coupling[level]
    end = (sides[1] + 1) * row
    stencil = Stencil(
        sides[0], np.uint64(row), np.uint64(end), d * coupling[0], d * coupling[1], d * coupling[2]
    )
    return stencil, levels.walls[sides[4] : sides[4] + end + row]


@kernel
def plane(levels: Levels, level: int, quantity: int, x: int) -> Array:
    layout = levels.layout
    size = (layout[level, 1] + 2) * (layout[level, 2] + 2)
    return levels.values[quantity, layout[level, 3] + x * size : layout[level, 3] + (x + 1) * size]


@kernel
def _inflow(on: Stencil, below: Array, here: Array, above: Array, i: np.uint64) -> np.float32:
    one = np.uint64(1)  # unsigned indices vectorize
    along = on.y * (here[i - on.row] + here[i + on.row]) + on.z * (here[i - one] + here[i + one])
    return np.float32(on.x * (below[i] + above[i]) + along)


@kernel
def _sweep(on: Stencil, rings: Array, ring: int, x: int, weight: np.float32, r: Array, out: Array) -> None:
    """One weighted Jacobi sweep of a plane in a ring."""
    below, z, above = rings[ring + (x + 2) % 3], rings[ring + x % 3], rings[ring + (x + 1) % 3]
    diagonal, inverse = rings[DIAGONAL + x % 3], rings[INVERSE + x % 3]
    for i in range(on.row, on.end):
        out[i] = z[i] + weight * inverse[i] * (r[i] + _inflow(on, below, z, above, i) - diagonal[i] * z[i])


@kernel
def _invert(on: Stencil, walls: Array, diffusion: float, x: int, slope: Array, rings: Array) -> None:
    """Weighted so, a site that only its sink matters to is solved by the first sweep."""
    diagonal, inverse = rings[DIAGONAL + x % 3], rings[INVERSE + x % 3]
    d, across = np.float32(diffusion), on.x * np.float32(int(x > 1) + int(x < on.planes))
    for i in range(on.row, on.end):
        coupled = d * walls[i] + across
        weighted = coupled + FIRST_WEIGHT * slope[i]
        diagonal[i] = coupled + slope[i]
        inverse[i] = ONE / weighted if (walls[i] >= 0) & (weighted > np.float32(1e-30)) else ZERO


@kernel
def _linearize(
    on: Stencil,
    walls: Array,
    terms: Terms,
    medium: Medium,
    c: Array,
    x: int,
    scale: float,
    r: Array,
    k: Array,
) -> None:
    """The residual in units of `scale`, taken in double precision, and the slope of the losses."""
    below, here, above, source, sink = c[x - 1], c[x], c[x + 1], terms.source[x], terms.sink[x]
    half, loss, one = np.float32(medium.half_saturation), np.float32(medium.loss), np.uint64(1)
    across, per_scale = np.float32(int(x > 1) + int(x < on.planes)), 1 / scale
    if half > 0:
        uptake, sink = terms.uptake[x], np.empty_like(sink)
        for i in range(on.row, on.end):
            inverse, linear = ONE / (half + np.float32(here[i])), terms.sink[x, i]
            sink[i] = linear + uptake[i] * inverse
            k[i] = loss + linear + uptake[i] * inverse * (half * inverse)
    else:
        for i in range(on.row, on.end):
            k[i] = loss + sink[i]
    for i in range(on.row, on.end):
        around = below[i] + above[i] + here[i - on.row] + here[i + on.row] + here[i - one] + here[i + one]
        gained = source[i] + medium.diffusion * (around - (walls[i] + across) * here[i])
        net = np.float32((gained - (medium.loss + sink[i]) * here[i]) * per_scale)
        r[i] = net if (walls[i] >= 0) & (abs(net) > np.float32(1e-25)) else ZERO  # subnormal numbers are slow


@kernel
def _restrict(on: Stencil, fine: Array, coarse: Array) -> None:
    """Sum each square of four into the next level, and clear them. Past an odd side they are ghosts."""
    one, two, row = np.uint64(1), np.uint64(2), on.row
    width = (row - one) // two
    for y in range(on.end // row // two):
        a, b = (two * y + one) * row + one, (y + one) * (width + two) + one
        for z in range(width):
            i = a + two * z
            coarse[b + z] = fine[i] + fine[i + one] + fine[i + row] + fine[i + row + one]
    fine[:] = ZERO


@kernel
def _prolong(on: Stencil, coarse: Array, fine: Array) -> None:
    one, two, row = np.uint64(1), np.uint64(2), on.row
    width = (row - one) // two
    for y in range(on.end // row // two):
        a, b = (two * y + one) * row + one, (y + one) * (width + two) + one
        for z in range(width):
            i = a + two * z
            fine[i] = fine[i + one] = fine[i + row] = fine[i + row + one] = coarse[b + z]


@kernel
def descend(
    levels: Levels,
    terms: Terms,
    medium: Medium,
    c: Array,
    scale: float,
    slopes: bool,
    span: tuple[int, int],
    slab: Slab,
) -> None:
    """Smooth each level in `span`, and hand the next what is left; also the `slopes`, if they are new.

    A slab starts on an odd plane, and one that is not the whole lattice serves a single level.
    """
    for level in range(*span):
        on, walls = _open(levels, level, medium.diffusion)
        first, last = slab[0], min(slab[1], on.planes + 1)
        rings = np.zeros((SHIELDED + 1, walls.size), np.float32)
        pair, shielded = rings[PAIR], rings[SHIELDED]
        resistance = np.float32(APPROACH / max(on.x, on.y, on.z, 1e-20))
        for x in range(max(first - 2, 1), last + 2):
            start = rings[START + x % 3]
            if x <= on.planes:
                r, k = plane(levels, level, RESIDUAL, x), plane(levels, level, SLOPE, x)
                if level == 0:
                    _linearize(on, walls, terms, medium, c, x, scale, r, k)
                _invert(on, walls, medium.diffusion, x, k, rings)
                inverse = rings[INVERSE + x % 3]
                for i in range(on.row, on.end):
                    start[i] = FIRST_WEIGHT * inverse[i] * r[i]
            else:
                start[:] = ZERO
            if max(first - 1, 1) <= x - 1 <= on.planes:
                r, z = plane(levels, level, RESIDUAL, x - 1), plane(levels, level, SMOOTHED, x - 1)
                _sweep(on, rings, START, x - 1, SECOND_WEIGHT, r, z)
            at = x - 2
            if at < first:
                continue
            below, above = plane(levels, level, SMOOTHED, at - 1), plane(levels, level, SMOOTHED, at + 1)
            r, z = plane(levels, level, RESIDUAL, at), plane(levels, level, SMOOTHED, at)
            diagonal, k = rings[DIAGONAL + at % 3], plane(levels, level, SLOPE, at)
            for i in range(on.row, on.end):
                left = r[i] + _inflow(on, below, z, above, i) - diagonal[i] * z[i]
                pair[i] += left * np.float32(walls[i] >= 0)
            if slopes:
                for i in range(on.row, on.end):
                    shielded[i] += (
                        k[i] * np.float32(walls[i] >= 0) / min(ONE + resistance * k[i], MAX_SHIELDING)
                    )
            if at % 2 == 0 or at == on.planes:
                for quantity in range(1 + slopes):  # the residual, then the slope
                    _restrict(on, rings[PAIR + quantity], plane(levels, level + 1, quantity, (at + 1) // 2))
        if level + 2 == len(levels.layout):
            site = np.uint64(4)  # the middle of the last level's plane
            net, rate = plane(levels, level + 1, RESIDUAL, 1)[site], plane(levels, level + 1, SLOPE, 1)[site]
            plane(levels, level + 1, CORRECTION, 1)[site] = net / rate if rate > 1e-30 else ZERO


@kernel
def _products(
    on: Stencil, levels: Levels, walls: Array, diffusion: float, x: int, p: Array, sums: Array
) -> None:
    """With L = -D ∇², a plane's share of z L z, p L z, z k z, p k z, p k p, z r and p r."""
    below, z, above = (
        plane(levels, 0, CORRECTION, x - 1),
        plane(levels, 0, CORRECTION, x),
        plane(levels, 0, CORRECTION, x + 1),
    )
    r, k = plane(levels, 0, RESIDUAL, x), plane(levels, 0, SLOPE, x)
    d, across = np.float32(diffusion), on.x * np.float32(int(x > 1) + int(x < on.planes))
    zlz = plz = zkz = pkz = pkp = zr = pr = ZERO
    for i in range(on.row, on.end):
        outflow, kz = (d * walls[i] + across) * z[i] - _inflow(on, below, z, above, i), k[i] * z[i]
        zlz, plz, zkz, pkz = zlz + z[i] * outflow, plz + p[i] * outflow, zkz + z[i] * kz, pkz + p[i] * kz
        pkp, zr, pr = pkp + p[i] * k[i] * p[i], zr + z[i] * r[i], pr + p[i] * r[i]
    for n, product in enumerate((zlz, plz, zkz, pkz, pkp, zr, pr)):
        sums[x, n] = product


@kernel
def ascend(
    levels: Levels, diffusion: float, direction: Array, sums: Array, span: tuple[int, int], slab: Slab
) -> None:
    """From the coarsest in `span`, correct each level by the next and smooth it.

    On the finest, `sums` get its products with the last `direction`, or with itself if that is empty.
    """
    for level in range(span[1] - 1, span[0] - 1, -1):
        on, walls = _open(levels, level, diffusion)
        first, last = slab[0], min(slab[1], on.planes + 1)
        rings = np.zeros((PAIR + 1, walls.size), np.float32)
        pair, begin = rings[PAIR], max(first - 3, 1)
        for x in range(begin, last + 3):
            start, swept = rings[START + x % 3], rings[SWEPT + (x - 1) % 3]
            if x <= on.planes:
                if x % 2 or x == begin:
                    _prolong(on, plane(levels, level + 1, CORRECTION, (x + 1) // 2), pair)
                _invert(on, walls, diffusion, x, plane(levels, level, SLOPE, x), rings)
                z = plane(levels, level, SMOOTHED, x)
                for i in range(on.row, on.end):
                    start[i] = z[i] + pair[i] * np.float32(walls[i] >= 0)
            else:
                start[:] = ZERO
            if max(first - 2, 1) <= x - 1 <= on.planes:
                _sweep(on, rings, START, x - 1, SECOND_WEIGHT, plane(levels, level, RESIDUAL, x - 1), swept)
            else:
                swept[:] = ZERO
            if max(first - 1, 1) <= x - 2 <= on.planes:
                r, z = plane(levels, level, RESIDUAL, x - 2), plane(levels, level, CORRECTION, x - 2)
                _sweep(on, rings, SWEPT, x - 2, FIRST_WEIGHT, r, z)
            if level == 0 and x - 3 >= first:
                p = direction[x - 3] if len(direction) else plane(levels, 0, CORRECTION, x - 3)
                _products(on, levels, walls, diffusion, x - 3, p, sums)
