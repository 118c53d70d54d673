"""Sparse LU factors for a batch of matrices that share one pattern.

The elimination is planned once, as lists of row operations; each operation then runs across the
batch. There is no pivoting: I / (γ h) - J is dominated by its diagonal once the step h is small
enough, and a step that goes wrong is rejected by the error control.
"""

import numpy as np

from tissue.equations.codegen import LANES
from tissue.kernels import Array, kernel


class Elimination:
    """The plan for a `size` x `size` matrix with nonzero `entries`, which keep their slots.

    An operation is (target, a, b), as offsets into a batch. With b equal to `SCALE` it multiplies the
    target by a, and with `INVERT` it inverts the target; otherwise it subtracts a * b.
    """

    def __init__(self, size: int, entries: list[tuple[int, int]]) -> None:
        slots = {entry: slot for slot, entry in enumerate(entries)}
        for i in range(size):
            slots.setdefault((i, i), len(slots))
        below = {j: {i for i, column in slots if column == j and i != j} for j in range(size)}
        right = {i: {j for row, j in slots if row == i and i != j} for i in range(size)}
        factor: list[tuple[int, int, int]] = []
        forward: list[tuple[int, int, int]] = []
        backward: list[tuple[int, int, int]] = []
        while below:
            # Markowitz's rule: the pivot that can cause the least fill.
            k = min(below, key=lambda pivot: len(below[pivot]) * len(right[pivot]))
            rows, columns = sorted(below.pop(k)), sorted(right.pop(k))
            factor.append((slots[k, k], 0, INVERT))
            for i in rows:
                factor.append((slots[i, k], slots[k, k], SCALE))
                factor += [(slots.setdefault((i, j), len(slots)), slots[i, k], slots[k, j]) for j in columns]
                forward.append((i, slots[i, k], k))
                right[i] = (right[i] | set(columns)) - {i, k}
            for j in columns:
                below[j] = (below[j] | set(rows)) - {j, k}
            backward[:0] = [*((k, slots[k, j], j) for j in columns), (k, slots[k, k], SCALE)]
        self.slots = len(slots)
        self.diagonal = np.array([slots[i, i] for i in range(size)], dtype=np.int64) * LANES
        self.factor = np.array(factor, dtype=np.int64) * LANES
        self.solve = np.array(forward + backward, dtype=np.int64) * LANES


SCALE, INVERT = -1, -2


@kernel
def apply(operations: Array, matrix: Array, values: Array) -> None:
    """Run a plan in place: `factor` with the matrix as its own `values`, then `solve` on a vector."""
    for n in range(operations.shape[0]):
        target, a, b = np.uint64(operations[n, 0]), np.uint64(operations[n, 1]), operations[n, 2]
        if b >= 0:
            _subtract_product(values, target, matrix, a, np.uint64(b))
        elif b == SCALE * LANES:
            for i in range(LANES):
                values[target + np.uint64(i)] *= matrix[a + np.uint64(i)]
        else:
            for i in range(LANES):
                values[target + np.uint64(i)] = 1.0 / values[target + np.uint64(i)]


@kernel
def _subtract_product(values: Array, target: np.uint64, matrix: Array, a: np.uint64, b: np.uint64) -> None:
    # Loading four lanes before storing any lets them share an instruction, though the arrays may overlap.
    for lane in range(0, LANES, 4):
        i, j, k, m = np.uint64(lane), np.uint64(lane + 1), np.uint64(lane + 2), np.uint64(lane + 3)
        first = values[target + i] - matrix[a + i] * values[b + i]
        second = values[target + j] - matrix[a + j] * values[b + j]
        third = values[target + k] - matrix[a + k] * values[b + k]
        fourth = values[target + m] - matrix[a + m] * values[b + m]
        values[target + i], values[target + j], values[target + k], values[target + m] = (
            first,
            second,
            third,
            fourth,
        )
