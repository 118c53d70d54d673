"""Pathways in cells. A cell reads a table while its dose allows, and is integrated once it is exposed."""

from typing import NamedTuple

import numpy as np

from tissue.equations.response import LOWEST, ResponseTable, alike, locate
from tissue.equations.stiff import StiffSolver
from tissue.errors import SolverError
from tissue.kernels import Array, kernel
from tissue.lattice.cells import Block, Columns, Population, blocks
from tissue.lattice.fields import Fields
from tissue.lattice.settings import LatticeScenario
from tissue.workers import Workers

BATCH = 256  # cells in one task of the solver
TABLE_TOLERANCE = 1e-4


class Pathway:
    """One network, shared by the types that have it."""

    def __init__(self, settings: LatticeScenario, name: str) -> None:
        self.name, self.settings = name, settings.pathways[name]
        network = settings.network(name)
        self.step = settings.time_step / self.settings.time_unit
        self.solver = StiffSolver(network, self.settings.tolerance)
        exact = StiffSolver(network, min(TABLE_TOLERANCE, self.settings.tolerance))
        self.table = ResponseTable(exact, self.step, settings.ticks if self.settings.method == "auto" else 0)


class Wiring(NamedTuple):
    """Where one pathway's quantities sit in one type's columns."""

    link: int
    dose: int
    outputs: Array
    gain: np.float32  # from the concentration at the site to the dose, which is the network's input


class Signaling:
    """One pathway in one type. `amounts` has a row for each cell that is being integrated."""

    def __init__(self, pathway: Pathway, cells: Population, fields: Fields) -> None:
        self.pathway, self.cells = pathway, cells
        name, settings = pathway.name, pathway.settings
        self._ligand = fields.values[fields.index[settings.ligand]]
        gain = cells.settings.pathways[name] / settings.input_per
        self._wiring = Wiring(
            link=list(cells.settings.pathways).index(name),
            dose=cells.row_of[f"<{name} dose>"],
            outputs=np.array([cells.row_of[key] for key in [*settings.outputs, f"<{name} uptake>"]]),
            gain=np.float32(gain),
        )
        self._table = np.ascontiguousarray(self._as_state(pathway.table.outputs, pathway.table.cells).T)
        self._limit = pathway.table.limit
        self.amounts = pathway.solver.initial(np.empty((0, 1)))

    def _as_state(self, outputs: Array, amounts: Array) -> Array:
        """Outputs with the uptake as a first-order rate, which keeps the field positive."""
        settings, scaled = self.pathway.settings, outputs.astype(np.float32)
        concentration = amounts[:, -1] / self._wiring.gain
        scaled[:, -1] = np.maximum(outputs[:, -1], 0) * settings.uptake_unit / concentration
        if not np.isfinite(scaled).all():
            raise SolverError(
                f"pathways.{self.pathway.name}: an output is infinite or undefined. Check them."
            )
        return scaled

    def look_up(self, block: Block) -> int:
        """Serve the block's cells from the table, and count those that it cannot serve."""
        rows = block.start, block.stop
        return _look_up(self.cells.columns, rows, self._wiring, self._ligand, self._table, self._limit)

    def integrate(self, workers: Workers, *, first: bool) -> None:
        """Advance the cells that the table cannot serve. They start from where it left them."""
        cells, wiring, solver, table = self.cells, self._wiring, self.pathway.solver, self.pathway.table
        slots, state = cells["links"][wiring.link], cells["state"]
        doses = self._ligand[cells["site"]].astype(np.float32) * wiring.gain
        rows = np.flatnonzero((slots >= 0) | (doses > self._limit))
        doses, known = doses[rows], slots[rows] >= 0
        amounts = np.empty((len(rows), self.amounts.shape[1]))
        amounts[known] = self.amounts[slots[rows[known]]]  # a daughter shares her mother's slot until now
        before = state[wiring.dose, rows[~known]]
        amounts[~known] = (
            solver.initial(before[:, None]) if first or table.limit < 0 else table.settled(before)
        )
        amounts[:, -1] = np.maximum(doses, LOWEST)

        def advance(start: int) -> None:
            batch = amounts[start : start + BATCH]
            if not first:
                solver.advance(batch, self.pathway.step)
            outputs[start : start + BATCH] = solver.outputs(batch)

        outputs = np.empty((len(rows), len(wiring.outputs)))
        try:
            workers.map(advance, range(0, len(rows), BATCH))
        except SolverError as error:
            raise SolverError(f"pathways.{self.pathway.name}: {error}. Check its reactions.") from None
        state[wiring.outputs[:, None], rows] = self._as_state(outputs, amounts).T
        state[wiring.dose, rows] = doses
        self.amounts, slots[rows] = amounts, np.arange(len(rows))
        if len(calm := np.flatnonzero(doses <= self._limit)):
            slots[rows[calm[alike(solver, amounts[calm], table.settled(doses[calm]))]]] = -1


def signal(everything: list[Signaling], workers: Workers, *, first: bool) -> None:
    tasks = [(each, block) for each in everything for block in blocks([each.cells])]
    unserved = workers.map(lambda task: task[0].look_up(task[1]), tasks)
    exposed = {each for (each, _), count in zip(tasks, unserved, strict=True) if count}
    for each in everything:
        if each in exposed:
            each.integrate(workers, first=first)
        else:
            each.amounts = each.amounts[:0]


@kernel
def _look_up(
    columns: Columns, rows: tuple[int, int], wiring: Wiring, ligand: Array, table: Array, limit: float
) -> int:
    sites, slots = columns.site[rows[0] : rows[1]], columns.links[wiring.link, rows[0] : rows[1]]
    doses = columns.state[wiring.dose, rows[0] : rows[1]]
    served = np.empty(sites.size, np.bool_)
    unserved = 0
    for i in range(sites.size):
        dose = np.float32(ligand[np.uint32(sites[i])]) * wiring.gain
        served[i] = (slots[i] < 0) & (dose <= limit)
        doses[i] = dose if served[i] else doses[i]
        unserved += not served[i]
    for k in range(wiring.outputs.size):
        out, line = columns.state[wiring.outputs[k], rows[0] : rows[1]], table[k]
        for i in range(sites.size):
            if served[i]:
                index, share = locate(doses[i])
                low, high = line[np.uint32(index)], line[np.uint32(index + 1)]
                out[i] = low + share * (high - low)
    return unserved
