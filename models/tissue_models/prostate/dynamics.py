"""The three-compartment model of Hirata et al., its constraints and its patient types.

x1 counts androgen-dependent cells, x2 reversibly and x3 irreversibly resistant ones, in ng/ml of PSA.
One step is a day, and PSA = x1 + x2 + x3.

    on:   x1' = a11 x1            x2' = a21 x1 + a22 x2    x3' = a31 x1 + a32 x2 + a33 x3
    off:  x1' = b11 x1 + b12 x2   x2' = b22 x2             x3' = b33 x3

An array of `parameters` has a row for each of `NAMES`, and a column a patient or draw.
"""

import numpy as np

from tissue.kernels import Array, kernel
from tissue_models.prostate.names import BOUNDS

LOWEST, HIGHEST = np.array(list(BOUNDS.values())).T.copy()
# Where each factor stands: off (0) or on (1), row, column.
_PLACES = np.array([(name[0] == "a", int(name[1]) - 1, int(name[2]) - 1) for name in list(BOUNDS)[3:]])


@kernel
def courses(parameters: Array, gaps: Array, treated: Array) -> Array:
    """The state [gap, compartment, column] after each gap of days, by jumps of 1, 2, 4, ... days.

    The innermost loops run over the columns, so that they are vectorized.
    """
    count, longest = parameters.shape[1], np.zeros(2, np.int64)
    for k in range(gaps.size):
        longest[treated[k]] = max(longest[treated[k]], gaps[k])
    powers = np.zeros((2, int(np.log2(max(longest[0], longest[1], 1))) + 1, 3, 3, count))
    for factor in range(len(_PLACES)):
        for n in range(count):
            powers[_PLACES[factor, 0], 0, _PLACES[factor, 1], _PLACES[factor, 2], n] = parameters[
                3 + factor, n
            ]
    for on in range(2):
        for bit in range(1, powers.shape[1]):
            if longest[on] >> bit:
                for row in range(3):
                    _combine(powers[on, bit - 1, row], powers[on, bit - 1], powers[on, bit, row])
    states = np.empty((gaps.size, 3, count))
    state, spare = parameters[:3].copy(), np.empty((3, count))
    for k in range(gaps.size):
        for bit in range(powers.shape[1]):
            if gaps[k] >> bit & 1:
                _apply(powers[treated[k], bit], state, spare)
                state, spare = spare, state
        for row in range(3):
            for n in range(count):
                states[k, row, n] = state[row, n]
    return states


@kernel
def _combine(row: Array, matrix: Array, out: Array) -> None:
    for j in range(3):
        for n in range(out.shape[1]):
            out[j, n] = (
                row[0, n] * matrix[0, j, n] + row[1, n] * matrix[1, j, n] + row[2, n] * matrix[2, j, n]
            )


@kernel
def _apply(matrix: Array, x: Array, out: Array) -> None:
    for i in range(3):
        for n in range(out.shape[1]):
            out[i, n] = matrix[i, 0, n] * x[0, n] + matrix[i, 1, n] * x[1, n] + matrix[i, 2, n] * x[2, n]


def matrices(parameters: Array) -> Array:
    """The daily factors, as [off or on, row, column, patient]."""
    factors = np.zeros((2, 3, 3, parameters.shape[1]))
    factors[tuple(_PLACES.T)] = parameters[3:]
    return factors


def states_on(parameters: Array, days: Array, switches: Array, first_on: bool = True) -> Array:
    """The state on each of `days`, where treatment is switched on each of `switches`. Both count from 0."""
    gaps, treated, places = steps(days, switches, first_on)
    return courses(np.ascontiguousarray(parameters, float), gaps, treated)[places]


def steps(days: Array, switches: Array, first_on: bool) -> tuple[Array, Array, Array]:
    """The arguments of `courses`, and the step that ends on each of `days`."""
    stops = np.union1d(days, switches[switches < days.max()]).astype(np.int64)
    treated = (np.searchsorted(switches, stops) + first_on) % 2
    return np.diff(stops, prepend=0), treated.astype(np.int64), np.searchsorted(stops, days)


@kernel
def slacks(parameters: Array) -> Array:
    """The paper's constraints besides the bounds, as rows that must not be negative.

    No compartment grows by over 20% a day, and continuous therapy brings PSA to 2 or less by day 360
    and lets it relapse to 10 or more by day 1800.
    """
    p, slack = parameters, np.empty((5, parameters.shape[1]))
    states = courses(p, np.array([360, 1440]), np.ones(2, np.int64))
    for n in range(p.shape[1]):
        slack[0, n] = 1.2 - (p[3, n] + p[4, n] + p[6, n])
        slack[1, n] = 1.2 - (p[5, n] + p[7, n])
        slack[2, n] = 1.2 - (p[10, n] + p[11, n])
        slack[3, n] = 2 - (states[0, 0, n] + states[0, 1, n] + states[0, 2, n])
        slack[4, n] = states[1, 0, n] + states[1, 1, n] + states[1, 2, n] - 10
    return slack


def types(parameters: Array) -> Array:
    """0, 1 or 2 for type (i), (ii) or (iii).

    Type (i) has a share s of time on treatment at which sA + (1 - s)B shrinks every compartment. That
    is so where four polynomials in s are positive, so one s between each two of their roots decides it.
    """
    off, on = matrices(parameters)
    room, slope = 1 - off[range(3), range(3)], (off - on)[range(3), range(3)]
    exchange = off[0, 1] * on[1, 0]
    a, b = slope[0] * slope[1] + exchange, room[0] * slope[1] + room[1] * slope[0] - exchange
    c = room[0] * room[1]
    with np.errstate(all="ignore"):
        q = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2
        roots = np.vstack([-room / slope, q / a, c / q, np.zeros_like(a), np.ones_like(a)])
    roots = np.sort(np.nan_to_num(roots).clip(0, 1), axis=0)
    share = (roots[1:] + roots[:-1]) / 2
    shrinks = (room[:, None] + slope[:, None] * share > 0).all(axis=0) & ((a * share + b) * share + c > 0)
    return np.where(shrinks.any(axis=0), 0, np.where(off[2, 2] < on[2, 2], 1, 2))
