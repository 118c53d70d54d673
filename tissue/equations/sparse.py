"""Sparse LU factors for a batch of matrices that share one pattern.

The elimination is planned once, as lists of row operations; each operation then runs across the
batch. There is no pivoting: I / (γ h) - J is dominated by its diagonal once the step h is small
enough, and a step that goes wrong is rejected by the error control.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

from tissue.equations.vectors import LANES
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
_ROW = ir.VectorType(ir.DoubleType(), LANES)
_FUSE = ("contract",)


def _row_operation(formula: Callable[..., Any]) -> Any:
    """`f(out, i, a, j, b, k)` sets out's row at offset i to a `formula` of it, and of a's and b's rows.

    It is spelled in vector instructions, since Numba leaves a loop scalar where its arrays may overlap.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        places = []
        for n in (0, 2, 4):
            data = context.make_array(signature.args[n])(context, builder, arguments[n]).data
            places.append(builder.bitcast(builder.gep(data, [arguments[n + 1]]), _ROW.as_pointer()))
        rows = [builder.load(place, align=8) for place in places]
        builder.store(formula(builder, *rows), places[0], align=8)

    def typed(_: Any, out: Any, i: Any, a: Any, j: Any, b: Any, k: Any) -> Any:
        batch = types.float64[::1]
        return types.void(batch, types.int64, batch, types.int64, batch, types.int64), generate

    return intrinsic(typed)


_subtract_product = _row_operation(
    lambda do, out, a, b: do.fsub(out, do.fmul(a, b, flags=_FUSE), flags=_FUSE)
)
add_product = _row_operation(lambda do, out, a, b: do.fadd(out, do.fmul(a, b, flags=_FUSE), flags=_FUSE))
_set_product = _row_operation(lambda do, _, a, b: do.fmul(a, b))
_set_inverse = _row_operation(lambda do, _, a, b: do.fdiv(_ROW([1.0] * LANES), a))


@kernel
def apply(operations: Array, matrix: Array, values: Array) -> None:
    """Run a plan in place: `factor` with the matrix as its own `values`, then `solve` on a vector."""
    for n in range(operations.shape[0]):
        target, a, b = operations[n, 0], operations[n, 1], operations[n, 2]
        if b >= 0:
            _subtract_product(values, target, matrix, a, values, b)
        elif b == SCALE * LANES:
            _set_product(values, target, matrix, a, values, target)
        else:
            _set_inverse(values, target, values, target, values, target)
