"""Conditions on state variables, in the form that kernels test."""

from collections.abc import Iterable

import numpy as np

from tissue.kernels import Array
from tissue.lattice.cells import Population
from tissue.lattice.schema import Comparison

# A condition holds when low <= state[row] <= high. What `target` means is up to the kernel.
CONDITION = np.dtype([("row", np.int32), ("target", np.int32), ("low", np.float32), ("high", np.float32)])


def encode(cells: Population, tests: Iterable[tuple[Comparison, int]]) -> Array:
    records = []
    for test, target in tests:
        far = np.float32(np.inf if test.operator.startswith(">") else -np.inf)
        bound = (
            np.float32(test.bound)
            if test.operator.endswith("=")
            else np.nextafter(np.float32(test.bound), far)
        )
        records.append((cells.row_of[test.variable], target, min(bound, far), max(bound, far)))
    return np.array(records, CONDITION)
