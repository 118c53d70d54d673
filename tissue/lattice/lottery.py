"""Phenotypes drawn by chance.

By weights, an open phenotype's chance is its share of the open weights. By rates, a death with no rate is
certain; otherwise each open phenotype with a rate has the chance rate × time step, and a cell that draws none
takes the first open one with no rate, or rests.
"""

from typing import NamedTuple

import numpy as np

from tissue.draws import uniform
from tissue.kernels import Array, kernel
from tissue.lattice.cells import Columns, Population


class Odds(NamedTuple):
    """`chances` and `factors` are by phenotype. `certain`, `otherwise` and `deaths` hold a bit for each."""

    chances: Array
    factors: Array
    least_total: float  # what the chances are shares of, unless they add up to more
    certain: int
    otherwise: int
    resting: int
    deaths: int
    timed: int  # the bit of a division that follows a cycle
    cycle_left: int
    time_step: float


def even_odds(cells: Population) -> Odds:
    count = len(cells.phenotypes)
    return Odds(np.ones(count), np.full(count, -1), 0.0, 0, 0, cells.settings.resting, 0, 0, 0, 0.0)


def odds_of(cells: Population, time_step: float) -> Odds:
    phenotypes, resting = list(cells.settings.phenotypes.values()), cells.settings.resting
    odds = even_odds(cells)._replace(factors=cells.factor_rows())
    if cells.choice == "weights":
        return odds._replace(chances=np.array([each.weight or 0.0 for each in phenotypes]))
    bits = {1 << index: each for index, each in enumerate(phenotypes)}
    deaths = sum(bit for bit, each in bits.items() if each.action == "die")
    steady = sum(bit for bit, each in bits.items() if each.rate is None)
    return odds._replace(
        chances=np.array([(each.rate or 0.0) * time_step for each in phenotypes]),
        least_total=1.0,
        certain=deaths & steady,
        otherwise=steady & ~(1 << resting),
        deaths=deaths,
        timed=steady & sum(bit for bit, each in bits.items() if each.action == "divide"),
        cycle_left=cells.row_of["<cycle left>"],
        time_step=float(time_step),
    )


@kernel
def _first(mask: int) -> int:
    index = 0
    while not mask >> index & 1:
        index += 1
    return index


@kernel
def draw_phenotypes(columns: Columns, rows: tuple[int, int], odds: Odds, key: int) -> None:
    start, stop = rows
    masks, ids, chosen = columns.open[start:stop], columns.id[start:stop], columns.phenotype[start:stop]
    count, size = odds.chances.size, stop - start
    running, total = np.empty((count, size), np.float32), np.zeros(size, np.float32)
    for phenotype in range(count):
        chance, bit, line = np.float32(odds.chances[phenotype]), np.int16(1 << phenotype), running[phenotype]
        if odds.factors[phenotype] >= 0:
            factors = columns.state[odds.factors[phenotype], start:stop]
            for i in range(size):
                total[i] += chance * factors[i] if masks[i] & bit else np.float32(0)
                line[i] = total[i]
        else:
            for i in range(size):
                total[i] += chance if masks[i] & bit else np.float32(0)
                line[i] = total[i]
    draws, passed = np.empty(size), np.zeros(size, np.int8)
    for i in range(size):
        draws[i] = uniform(key, ids[i], 0) * max(total[i], odds.least_total)
    for line in running:
        for i in range(size):
            passed[i] += line[i] <= draws[i]
    cycle_left = columns.state[odds.cycle_left, start:stop]
    for i in range(size):
        mask, pick = masks[i], passed[i]
        if mask & odds.certain:
            pick = _first(mask & odds.certain)
        elif mask & odds.timed and cycle_left[i] <= odds.time_step and not odds.deaths >> pick & 1:
            pick = _first(odds.timed)  # a division that is due waits for nothing but death
        elif pick == count:
            if mask & odds.otherwise:
                pick = _first(mask & odds.otherwise)
            else:
                pick = odds.resting if mask >> odds.resting & 1 else _first(mask)
        chosen[i] = pick
