"""Rules, rewards, and each cell's choice of phenotype.

A rule turns a variable x into a term t = tanh((x - threshold) / width). The reward for a phenotype is
`reward_scale` times the sum of |t| w over the rules, where w is the phenotype's weight `above` the
threshold if t > 0, and `below` it otherwise.
"""

from collections.abc import Callable, Mapping

import numpy as np

from tissue.errors import TissueError, require_known
from tissue.kernels import Array, kernel
from tissue.lattice.cells import Block, Population
from tissue.lattice.lottery import draw_phenotypes, odds_of
from tissue.lattice.schema import for_type
from tissue.lattice.settings import LatticeScenario

# From terms, with a row for each rule and a column for each cell, to values with a row for each phenotype.
Policy = Callable[[Array], Array]
# From a type's cells to the value of some phenotypes, by name: one number, or one for each cell.
Advisor = Callable[[Population], Mapping[str, Array | float]]


class Decisions:
    """One type's rules. Its `policy` values the phenotypes; until one is given, the rewards do."""

    def __init__(self, settings: LatticeScenario, cells: Population) -> None:
        self.cells = cells
        rules = settings.rules_of(cells.name)
        self.rules = list(rules)
        self._rows = np.array([cells.row_of[rule.variable] for rule in rules.values()], np.int64)
        self._thresholds = np.array(
            [for_type(rule.threshold, cells.name) for rule in rules.values()], np.float32
        )
        self._slopes = np.array([1 / for_type(rule.width, cells.name) for rule in rules.values()], np.float32)
        weights = [
            [(rule.above.get(name, 0.0), rule.below.get(name, 0.0)) for rule in rules.values()]
            for name in cells.phenotypes
        ]
        shape = len(cells.phenotypes), len(rules), 2
        self._weights = (settings.reward_scale * np.reshape(weights, shape)).astype(np.float32)
        self.policy: Policy = self.rewards
        self.odds = None if cells.choice == "values" else odds_of(cells, settings.time_step)
        self.advisor: Advisor | None = None

    def terms(self, rows: slice | Array = slice(None)) -> Array:
        """The rules' terms for some of the cells."""
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self.cells))
            return _terms(self.cells.columns.state, start, stop, self._rows, self._thresholds, self._slopes)
        state = self.cells.columns.state.take(rows, axis=1)
        return _terms(state, 0, len(rows), self._rows, self._thresholds, self._slopes)

    def rewards(self, terms: Array) -> Array:
        return _rewards(terms, self._weights)

    def decide(self, block: Block, key: int) -> None:
        """Draw an open phenotype, or take the one of highest value. A tie goes to the one listed first."""
        rows = slice(block.start, block.stop)
        if self.odds:
            draw_phenotypes(self.cells.columns, (block.start, block.stop), self.odds, key)
        else:
            self._take_best(self.policy(self.terms(rows)), rows)

    def take_advice(self, advisor: Advisor) -> None:
        cells, values = self.cells, np.zeros((len(self.cells.phenotypes), len(self.cells)), np.float32)
        for name, value in advisor(cells).items():
            require_known(name, cells.phenotypes, "phenotype", f"the policy of {cells.name} cells")
            values[cells.phenotypes.index(name)] = value
        if np.isnan(values).any():
            raise TissueError(f"the policy of {cells.name} cells gave a value that is not a number.")
        self._take_best(values.clip(-1e30, 1e30), slice(None))

    def _take_best(self, values: Array, rows: slice) -> None:
        _choose(values, self.cells["open"][rows], self.cells["phenotype"][rows], self.cells["<q>"][rows])


@kernel
def _tanh(x: np.float32) -> np.float32:
    """Within 1e-4, by Lambert's continued fraction. The library's does not vectorize."""
    f = np.float32
    x = min(max(x, f(-5)), f(5))
    s = x * x
    ratio = (
        x
        * (f(135135) + s * (f(17325) + s * (f(378) + s)))
        / (f(135135) + s * (f(62370) + s * (f(3150) + s * f(28))))
    )
    return min(max(ratio, f(-1)), f(1))


@kernel
def _terms(state: Array, start: int, stop: int, rows: Array, thresholds: Array, slopes: Array) -> Array:
    terms = np.empty((rows.size, stop - start), np.float32)
    for rule in range(rows.size):
        values, out, threshold, slope = (
            state[rows[rule], start:stop],
            terms[rule],
            thresholds[rule],
            slopes[rule],
        )
        for i in range(values.size):
            out[i] = _tanh((values[i] - threshold) * slope)
    return terms


@kernel
def _rewards(terms: Array, weights: Array) -> Array:
    rewards = np.zeros((len(weights), terms.shape[1]), np.float32)
    for phenotype in range(len(weights)):
        for rule in range(len(terms)):
            above, below = weights[phenotype, rule, 0], weights[phenotype, rule, 1]
            t, out = terms[rule], rewards[phenotype]
            if above != 0 or below != 0:
                for i in range(t.size):
                    out[i] += t[i] * (above if t[i] > 0 else -below)
    return rewards


@kernel
def _choose(values: Array, masks: Array, chosen: Array, best: Array) -> None:
    best[:] = -np.inf
    for phenotype in range(len(values)):
        line, bit, code = values[phenotype], np.int16(1 << phenotype), np.int8(phenotype)
        for i in range(line.size):
            value, top, held = line[i], best[i], chosen[i]
            better = (masks[i] & bit != 0) & (value > top)
            best[i], chosen[i] = (value if better else top), (code if better else held)
