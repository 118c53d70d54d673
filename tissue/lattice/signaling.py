"""Pathways in cells. A cell reads a table while its dose allows, and is integrated once it is exposed."""

from typing import NamedTuple

import numpy as np

from tissue.equations.response import LOWEST, ResponseTable, alike, locate
from tissue.equations.stiff import StiffSolver, Trial
from tissue.errors import SolverError
from tissue.kernels import Array, kernel
from tissue.lattice.cells import Block, Columns, Population, blocks
from tissue.lattice.fields import Fields
from tissue.lattice.settings import LatticeScenario
from tissue.workers import Workers

BATCH = 256  # cells in one task of the solver
TABLE_TOLERANCE = 1e-4
TRIAL_HOURS, GRACE_HOURS = 24.0, 1.0


class Pathway:
    """One network, shared by the types that have it."""

    def __init__(self, settings: LatticeScenario, name: str) -> None:
        self.name, self.settings = name, settings.pathways[name]
        network, unit = settings.network(name), self.settings.time_unit
        typical = self.settings.typical_input(f"pathways.{name}")
        # A dose is never quite zero, since uptake is divided by it. Amounts in moles lie below the table.
        self.lowest = LOWEST * min(1.0, typical * 2.0**40)
        tabulated = self.settings.method == "auto" and bool(network.inputs) and self.lowest == LOWEST
        trial = Trial([typical] * len(network.inputs), TRIAL_HOURS / unit)
        self.step = settings.time_step / unit
        self.solver = exact = StiffSolver(network, self.settings.tolerance, trial)
        if tabulated and self.settings.tolerance > TABLE_TOLERANCE:
            exact = StiffSolver(network, TABLE_TOLERANCE, trial)
        self.table = ResponseTable(exact, self.step, settings.ticks * tabulated, GRACE_HOURS / unit)


class Wiring(NamedTuple):
    """Where one pathway's quantities sit in one type's columns."""

    link: int
    dose: int
    outputs: Array
    gain: np.float32  # from the concentration at the site to the dose, which is the network's input


class Signaling:
    """One pathway in one type. A cell that is being integrated links to its row of `amounts`.

    Cells with the same history share a row, so a pathway with no ligand costs as much as one cell.
    """

    saved = ("amounts",)

    def __init__(self, pathway: Pathway, cells: Population, fields: Fields) -> None:
        self.pathway, self.cells = pathway, cells
        name, settings = pathway.name, pathway.settings
        self._ligand = None if settings.ligand is None else fields.values[fields.index[settings.ligand]]
        gain = 1.0 if settings.ligand is None else cells.settings.pathways[name] / settings.input_per
        self._wiring = Wiring(
            link=list(cells.settings.pathways).index(name),
            dose=cells.row_of[f"<{name} dose>"],
            outputs=np.array([cells.row_of[key] for key in [*settings.outputs, f"<{name} uptake>"]]),
            gain=np.float32(gain),
        )
        self._table = np.ascontiguousarray(self._as_state(pathway.table.outputs, pathway.table.cells).T)
        self._limit = pathway.table.limit
        self.amounts = pathway.table.cells[:0]

    def _as_state(self, outputs: Array, amounts: Array) -> Array:
        """Outputs with the uptake as a first-order rate, which keeps the field positive."""
        settings, scaled = self.pathway.settings, outputs.astype(np.float32)
        if self._ligand is not None:
            concentration = amounts[:, -1] / self._wiring.gain
            scaled[:, -1] = np.maximum(outputs[:, -1], 0) * settings.uptake_unit / concentration
        if not np.isfinite(scaled).all():
            raise SolverError(
                f"pathways.{self.pathway.name}: an output is infinite or undefined. Check them."
            )
        return scaled

    def continue_from(self, other: "Signaling", rows: Array, new: slice) -> None:
        """The `new` cells were `rows` of another type with this pathway, and go on from where they stood."""
        for name in (f"<{self.pathway.name} dose>", f"<{self.pathway.name} uptake>"):
            self.cells[name][new] = other.cells[name][rows]
        slots = other.cells["links"][other._wiring.link, rows]
        integrated = slots >= 0
        kept, shared = np.unique(slots[integrated], return_inverse=True)
        slots[integrated] = len(self.amounts) + shared
        self.cells["links"][self._wiring.link, new] = slots
        self.amounts = np.concatenate([self.amounts, other.amounts[kept]])

    def look_up(self, block: Block) -> int:
        """Serve the block's cells from the table, and count those that it cannot serve."""
        if self._ligand is None or self._limit < 0:
            return block.stop - block.start
        rows = block.start, block.stop
        return _look_up(self.cells.columns, rows, self._wiring, self._ligand, self._table, self._limit)

    def integrate(self, workers: Workers, *, first: bool) -> None:
        """Advance the cells that the table cannot serve. They start from where it left them."""
        cells, wiring, solver, table = self.cells, self._wiring, self.pathway.solver, self.pathway.table
        slots, state = cells["links"][wiring.link], cells["state"]
        doses = np.zeros(len(cells), np.float32)
        if self._ligand is not None:
            doses = self._ligand[cells["site"]].astype(np.float32) * wiring.gain
        rows = np.flatnonzero((slots >= 0) | (doses > self._limit))
        given, before = doses[rows], state[wiring.dose, rows]
        # A cell's future is fixed by its new dose, and by its row or else the dose at which it had settled.
        origins = np.where(slots[rows] >= 0, slots[rows], ~np.abs(before).view(np.int32))
        histories = np.column_stack([given.view(np.int32), origins]).view(np.int64).ravel()
        _, leaders, shared = np.unique(histories, return_index=True, return_inverse=True)
        doses, origins, before = given[leaders], origins[leaders], before[leaders]

        known, size = origins >= 0, len(solver.network.species)
        amounts = np.empty((len(leaders), self.amounts.shape[1]))
        amounts[known] = self.amounts[origins[known]]
        if first or table.limit < 0:
            amounts[~known, :size] = list(solver.network.species.values())
        else:
            amounts[~known] = table.settled(before[~known])
        amounts[:, size:] = np.maximum(doses.astype(float), self.pathway.lowest)[:, None]

        def advance(start: int) -> None:
            batch = amounts[start : start + BATCH]
            if not first:
                solver.advance(batch, self.pathway.step)
            outputs[start : start + BATCH] = solver.outputs(batch)

        outputs = np.empty((len(amounts), len(wiring.outputs)))
        try:
            workers.map(advance, range(0, len(amounts), BATCH))
        except SolverError as error:
            raise SolverError(f"pathways.{self.pathway.name}: {error}. Check its reactions.") from None
        links = np.arange(len(amounts))
        if len(calm := np.flatnonzero(doses <= self._limit)):
            links[calm[alike(solver, amounts[calm], table.settled(doses[calm]))]] = -1
        state[wiring.outputs[:, None], rows] = self._as_state(outputs, amounts)[shared].T
        state[wiring.dose, rows] = doses[shared]
        self.amounts, slots[rows] = amounts, links[shared]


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
