"""The Moran process of x = (S, R1, R2) cells, N in all, under doses (c1, c2).

    f_i = 1 - w_i + w_i (M x / N)_i        w = selection × (1 - min(1, c1 + c2), 1 - c1, 1 - c2)

On each step a cell of type i dies with chance x_i / N, and one of type j is born with chance
x_j f_j / Σ x f. Its mean, dx/dt = x f / Σ x f - x / N, is the replicator equation.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from tissue.draws import uniform
from tissue.kernels import Array, kernel
from tissue_models.moran.settings import Rules

# The type that dies and the type that is born, for each move but the last, which is to stay.
DIES, BORN = np.array([0, 0, 1, 1, 2, 2]), np.array([1, 2, 0, 2, 0, 1])
SHIFTS = np.vstack([np.eye(3, dtype=np.int64)[BORN] - np.eye(3, dtype=np.int64)[DIES], [0, 0, 0]])
STAY = 6

Triple = tuple[float, float, float]


class Contest(NamedTuple):
    """Tuples, not an array, so that a kernel keeps them in registers."""

    payoff: tuple[Triple, ...]
    selection: float
    cells: int


@kernel
def _births(contest: Contest, x: Triple, c1: float, c2: float) -> Triple:
    """The chance that the newborn is of each type."""
    m, w, n = contest.payoff, contest.selection, contest.cells
    s = x[0] * (
        1 + w * (1 - min(1.0, c1 + c2)) * ((m[0][0] * x[0] + m[0][1] * x[1] + m[0][2] * x[2]) / n - 1)
    )
    r1 = x[1] * (1 + w * (1 - c1) * ((m[1][0] * x[0] + m[1][1] * x[1] + m[1][2] * x[2]) / n - 1))
    r2 = x[2] * (1 + w * (1 - c2) * ((m[2][0] * x[0] + m[2][1] * x[1] + m[2][2] * x[2]) / n - 1))
    total = s + r1 + r2
    return s / total, r1 / total, r2 / total


@kernel
def births(contest: Contest, counts: Array, doses: Array) -> Array:
    out = np.empty(counts.shape)
    for i in range(len(counts)):
        x = float(counts[i, 0]), float(counts[i, 1]), float(counts[i, 2])
        out[i, 0], out[i, 1], out[i, 2] = _births(contest, x, doses[i, 0], doses[i, 1])
    return out


@kernel
def moran_step(contest: Contest, counts: Array, doses: Array, who: Array, numbers: Array, key: int) -> None:
    for i in who:
        x = counts[i, 0], counts[i, 1], counts[i, 2]
        born = _births(contest, x, doses[i, 0], doses[i, 1])
        death, birth = uniform(key, numbers[i], 0) * contest.cells, uniform(key, numbers[i], 1)
        counts[i, int(death >= x[0]) + int(death >= x[0] + x[1])] -= 1
        counts[i, int(birth >= born[0]) + int(birth >= born[0] + born[1])] += 1


@kernel
def _drift(contest: Contest, x: Triple, at: Triple, share: float, c1: float, c2: float) -> Triple:
    """x, moved by a `share` of the mean step at the state `at`."""
    b, n = _births(contest, at, c1, c2), contest.cells
    return (
        x[0] + share * (b[0] - at[0] / n),
        x[1] + share * (b[1] - at[1] / n),
        x[2] + share * (b[2] - at[2] / n),
    )


@kernel
def mean_step(contest: Contest, counts: Array, doses: Array, who: Array) -> None:
    """One step's time of the replicator equation, by the midpoint rule. Its error falls as 1 / N²."""
    for i in who:
        x, c1, c2 = (counts[i, 0], counts[i, 1], counts[i, 2]), doses[i, 0], doses[i, 1]
        counts[i, 0], counts[i, 1], counts[i, 2] = _drift(
            contest, x, _drift(contest, x, x, 0.5, c1, c2), 1.0, c1, c2
        )


@kernel
def nearest(cells: int, counts: Array, who: Array) -> Array:
    """The number of the state nearest to each of some rows of counts, which add up to `cells`."""
    states = np.empty(who.size, np.int64)
    for n in range(who.size):
        x = counts[who[n], 0], counts[who[n], 1], counts[who[n], 2]
        s, r1, r2 = int(x[0] + 0.5), int(x[1] + 0.5), int(x[2] + 0.5)
        excess = s + r1 + r2 - cells  # taken from the count that rounding moved furthest that way
        moved = excess * (s - x[0]), excess * (r1 - x[1]), excess * (r2 - x[2])
        first = moved[0] >= max(moved[1], moved[2])
        row, column = s - excess * first, r1 - excess * ((moved[1] >= moved[2]) & (not first))
        states[n] = row * (cells + 1) - row * (row - 1) // 2 + column
    return states


class Game:
    """Every state, by number. A trial succeeds in the `target`, of high entropy, and fails on an `edge`."""

    def __init__(self, rules: Rules) -> None:
        self.cells = cells = rules.cells
        self.contest = Contest(tuple((a, b, c) for a, b, c in rules.payoff), rules.selection, cells)
        self.actions = np.array(rules.dose_set, float)
        s, rest = np.triu_indices(cells + 1)
        self.counts = np.column_stack([s, rest - s, cells - rest])
        self.entropy = np.sort(entr(self.counts / cells), axis=1).sum(
            axis=1
        )  # sorted, so that mirror images tie
        self.target = self.entropy >= min(rules.target_entropy, self.entropy.max())
        self.edge = self.counts.min(axis=1) == 0
        self.stopped = self.target | self.edge
        self.starts = np.flatnonzero(~self.stopped)
        self.successors = np.column_stack([self.shifted(shift) for shift in SHIFTS])

    def number(self, counts: Array) -> Array:
        """The nearest state to each row, after scaling it to the population."""
        counts = np.maximum(np.asarray(counts, float), 1e-300)
        return nearest(
            self.cells, counts / counts.sum(axis=1, keepdims=True) * self.cells, np.arange(len(counts))
        )

    def shifted(self, shift: Array) -> Array:
        """Each state after a change of counts, or itself where that would leave the simplex."""
        moved = self.counts + shift
        return self.number(np.where(moved.min(axis=1, keepdims=True) < 0, self.counts, moved))

    def chances(self, doses: Array, states: Array | None = None) -> Array:
        """The probability of each move from some or all states, under one pair of doses, or one each."""
        counts = self.counts if states is None else self.counts[states]
        born = births(self.contest, counts, np.broadcast_to(doses, (len(counts), 2)).astype(float, order="C"))
        dying = counts / self.cells
        return np.column_stack([dying[:, DIES] * born[:, BORN], (dying * born).sum(axis=1)])

    def chances_by_action(self) -> Array:
        return np.array([self.chances(doses) for doses in self.actions])


def shifts_within(radius: int) -> Array:
    """Every change of counts, but none at all, in which no count moves by more than `radius`."""
    first, second = np.indices((2 * radius + 1,) * 2).reshape(2, -1) - radius
    shifts = np.column_stack([first, second, -first - second])
    distance = abs(shifts).max(axis=1)
    return np.asarray(shifts[(distance > 0) & (distance <= radius)])
