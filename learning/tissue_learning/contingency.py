"""Fisher's exact test for a table of any shape, which SciPy has only for 2 × 2."""

import numpy as np
from scipy.special import gammaln
from scipy.stats import random_table

from tissue_learning.tempering import Array

MAX_TABLES, SAMPLES = 3_000_000, 100_000


def fisher(table: Array) -> tuple[float, bool]:
    """The chance, given the margins, of a table no likelier than this; and whether that figure is exact.

    Where there are too many tables to list, a fixed sample of them gives the figure.
    """
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return 1.0, True
    rows, columns = np.sort(table.sum(axis=1)), np.sort(table.sum(axis=0))
    factorials = gammaln(np.arange(table.sum() + 1) + 1)  # their logs
    rarity = factorials[table].sum() - 1e-7
    # Fill in cell after cell in every way. The last row and column follow from the margins.
    left, logs = columns[None].astype(np.int32), np.zeros(1)
    for total in rows[:-1]:
        need = np.full(len(left), total)
        for j in range(len(columns)):
            least = (need - left[:, j + 1 :].sum(axis=1)).clip(0)
            ways = np.minimum(need, left[:, j]) - least + 1
            if ways.sum() > MAX_TABLES:
                drawn = random_table(rows, columns).rvs(SAMPLES, random_state=0).astype(int)
                return float(
                    ((factorials[drawn].sum(axis=(1, 2)) >= rarity).sum() + 1) / (SAMPLES + 1)
                ), False
            parent = np.repeat(np.arange(len(left)), ways)
            cell = np.arange(len(parent)) - (np.cumsum(ways) - ways - least)[parent]
            left, need, logs = left[parent], need[parent] - cell, logs[parent] + factorials[cell]
            left[:, j] -= cell
    logs += factorials[left].sum(axis=1)
    chances = np.exp(logs.min() - logs)
    return float(chances[logs >= rarity].sum() / chances.sum()), True
