"""A network's settled response to its one input, tabulated for the doses at which it can stand in.

The table holds 16 doses an octave, at the numbers that single precision spells with a 4-bit mantissa,
so a dose's leading bits are its index. It ends at the first dose for which a cell would notice the
difference: where a species never settles, or where an output, at any time from one step after the dose
is given or withdrawn, is further than `AGREEMENT` from its settled value.

The last output is the uptake, which no cell reads and which only adds up in a field. Within the `grace`
time it may be off by `LAG`. A step as long as that would not sample those moments at all.
"""

import math
from contextlib import suppress

import numpy as np

from tissue.equations.stiff import StiffSolver
from tissue.errors import SolverError
from tissue.kernels import Array, kernel

AGREEMENT, LAG = 0.01, 0.1
LOWEST, HIGHEST = 2.0**-60, 2.0**24  # wide enough for equations in molar or in molecules
_SHIFT = 19
_FIRST = int(np.float32(LOWEST).view(np.int32)) >> _SHIFT
_DOSES = (np.arange(_FIRST, (np.float32(HIGHEST).view(np.int32) >> _SHIFT) + 1) << _SHIFT).astype(np.int32)
DOSES = _DOSES.view(np.float32)
_SUBSTEPS = 16
_FEWEST_STEPS = 1024


class ResponseTable:
    """Settled `cells` and their `outputs` at doses up to `limit`, which is negative if there are none."""

    def __init__(self, solver: StiffSolver, step: float, steps: int, grace: float) -> None:
        """It holds for a run of `steps` steps of length `step`. With no steps, it is empty."""
        doublings = math.ceil(math.log2(max(steps, _FEWEST_STEPS * max(1.0, grace / step))))
        allowed = np.full((doublings + 1, 1, len(solver.network.outputs)), AGREEMENT)
        allowed[step * 2.0 ** np.arange(doublings + 1) < grace, :, -1] = LAG
        cells = [solver.initial(np.empty((0, len(solver.network.inputs))))]
        with suppress(SolverError):  # an oscillator, say, cannot be followed so far and has no settled state
            for doses in np.array_split(DOSES, len(DOSES) // 64) if steps else ():
                cells.append(_settle(solver, doses, step, allowed))
                if len(cells[-1]) < len(doses):
                    break
        self.cells: Array = np.concatenate(cells)
        self.outputs = solver.outputs(self.cells)
        self.limit = float(DOSES[len(self.cells) - 2]) if len(self.cells) > 1 else -1.0

    def settled(self, doses: Array) -> Array:
        """Cells that have settled at `doses`, or at the limit where that is lower."""
        index, share = locate_all(np.minimum(doses, np.float32(self.limit)))
        return self.cells[index] + share[:, None] * (self.cells[index + 1] - self.cells[index])


def _settle(solver: StiffSolver, doses: Array, step: float, allowed: Array) -> Array:
    """Settled cells for the leading `doses` at which they can stand in, to the errors `allowed` by time."""
    doublings = len(allowed) - 1
    inputs = np.append(doses, LOWEST)[:, None].astype(float)  # the last cell is left at rest
    before, settled, given = _follow(solver, solver.initial(inputs), step, doublings)
    returning = settled.copy()
    returning[:, -1] = LOWEST
    *_, withdrawn = _follow(solver, returning, step, doublings)
    final, at_rest = given[-1], given[-1, -1]
    agrees = (np.abs(given - final) <= allowed * np.abs(final)) & (
        np.abs(withdrawn - at_rest) <= allowed * np.maximum(np.abs(final), np.abs(at_rest))
    )
    good = agrees.all(axis=(0, 2)) & alike(solver, before, settled)
    return settled[:-1][np.logical_and.accumulate(good[:-1])]


def _follow(solver: StiffSolver, cells: Array, step: float, doublings: int) -> tuple[Array, Array, Array]:
    """The cells halfway and in the end, and their outputs after 1, 2, 4, ... steps."""
    for _ in range(_SUBSTEPS):  # at the lowest doses, amounts are too small for the error control to see
        solver.advance(cells, step / _SUBSTEPS)
    outputs = [solver.outputs(cells)]
    for doubling in range(doublings):
        before = cells.copy()
        solver.advance(cells, step * 2.0**doubling)
        outputs.append(solver.outputs(cells))
    return before, cells, np.array(outputs)


def alike(solver: StiffSolver, cells: Array, settled: Array) -> Array:
    """Which cells have every species close to its settled amount."""
    close = np.abs(cells - settled)[:, :-1] <= AGREEMENT * (np.abs(settled[:, :-1]) + solver.floors)
    return np.asarray(close.all(axis=1))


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
