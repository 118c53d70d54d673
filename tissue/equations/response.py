"""A network's settled response to its one input, tabulated for the doses at which it can stand in.

The table holds 16 doses an octave, at the numbers that single precision spells with a 4-bit mantissa,
so a dose's leading bits are its index. It ends at the first dose for which a cell would notice the
difference: where an output, at any time from one step after the dose is given or withdrawn, is
further than `AGREEMENT` from its settled value.
"""

import numpy as np

from tissue.equations.stiff import StiffSolver
from tissue.kernels import Array, kernel

AGREEMENT = 0.01
LOWEST, HIGHEST = 2.0**-30, 2.0**14
_SHIFT = 19
_FIRST = int(np.float32(LOWEST).view(np.int32)) >> _SHIFT
_DOSES = (np.arange(_FIRST, (np.float32(HIGHEST).view(np.int32) >> _SHIFT) + 1) << _SHIFT).astype(np.int32)
DOSES = _DOSES.view(np.float32)
_SUBSTEPS = 16
_DOUBLINGS = 10  # a cell is followed for 1024 steps


class ResponseTable:
    """Settled `cells` and their `outputs` at doses up to `limit`, which is negative if there are none."""

    def __init__(self, solver: StiffSolver, step: float, input_per_dose: float) -> None:
        rest, at_rest = _follow(solver, solver.initial(np.array([[LOWEST * input_per_dose]])), step)
        cells, outputs = [], []
        for doses in np.array_split(DOSES, len(DOSES) // 64):
            settled, given = _follow(
                solver, solver.initial(doses[:, None].astype(float) * input_per_dose), step
            )
            returning = settled.copy()
            returning[:, -1] = rest[0, -1]
            _, withdrawn = _follow(solver, returning, step)
            allowed = AGREEMENT * np.abs(given[-1])
            agrees = (np.abs(given - given[-1]) <= allowed) & (
                np.abs(withdrawn - at_rest[-1]) <= np.maximum(allowed, AGREEMENT * np.abs(at_rest[-1]))
            )
            good = int(np.logical_and.accumulate(agrees.all(axis=(0, 2))).sum())
            cells.append(settled[:good])
            outputs.append(given[-1, :good])
            if good < len(doses):
                break
        self.cells: Array = np.concatenate(cells)
        self.outputs: Array = np.concatenate(outputs)
        self.limit = float(DOSES[len(self.cells) - 2]) if len(self.cells) > 1 else -1.0

    def settled(self, doses: Array) -> Array:
        """Cells that have settled at `doses`, or at the limit where that is lower."""
        index, share = locate_all(np.minimum(doses, np.float32(self.limit)))
        return self.cells[index] + share[:, None] * (self.cells[index + 1] - self.cells[index])


def _follow(solver: StiffSolver, cells: Array, step: float) -> tuple[Array, Array]:
    """The cells in the end, and their outputs after 1, 2, 4, ... steps."""
    for _ in range(_SUBSTEPS):  # at the lowest doses, every amount is too small for the error control to see
        solver.advance(cells, step / _SUBSTEPS)
    outputs = [solver.outputs(cells)]
    for doubling in range(_DOUBLINGS):
        solver.advance(cells, step * 2.0**doubling)
        outputs.append(solver.outputs(cells))
    return cells, np.array(outputs)


@kernel
def locate(dose: np.float32) -> tuple[int, np.float32]:
    """The entry at or below a dose, and how far the dose lies toward the next."""
    bits = np.float32(max(dose, np.float32(LOWEST))).view(np.int32)
    return int(bits >> _SHIFT) - _FIRST, np.float32(bits & (2**_SHIFT - 1)) * np.float32(2.0**-_SHIFT)


@kernel
def locate_all(doses: Array) -> tuple[Array, Array]:
    index, share = np.empty(doses.size, np.int64), np.empty(doses.size)
    for i in range(doses.size):
        index[i], share[i] = locate(doses[i])
    return index, share
