"""Mesa agents as live views of the cell arrays, made only when someone asks for them."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import mesa
import numpy as np
from mesa.agent import AgentSet

from tissue.errors import TissueError, require_known
from tissue.lattice.cells import Census, Population
from tissue.lattice.grid import EMPTY

if TYPE_CHECKING:
    from tissue.lattice.model import LatticeModel


class Cell(mesa.Agent):
    """Reads and writes one cell's state variables as attributes. Each cell type has a subclass."""

    unique_id: int
    model: "LatticeModel"
    type: str
    _views: "CellViews"
    _cells: Population

    def __init__(self, model: "LatticeModel", pos: tuple[int, int, int]) -> None:
        """A new cell on an empty site. Mesa's own constructor would issue another id."""
        self._views.keep(self, int(model.add_cells(self.type, [pos])[0]))

    @property
    def _row(self) -> int:
        return self._views.row(self)

    @property
    def pos(self) -> tuple[int, ...]:
        """The indices of the cell's site. Setting it moves the cell to an empty one."""
        row = self._row
        return tuple(self._cells.grid.indices(self._cells["site"][row]).tolist())

    @pos.setter
    def pos(self, indices: tuple[int, int, int]) -> None:
        row, cells, grid = self._row, self._cells, self._cells.grid
        if cells.endothelial:
            raise TissueError("a vessel's cell cannot be moved.")
        if tuple(indices) != self.pos:
            site = grid.empty_sites([indices])[0]
            grid.content[cells["site"][row]], grid.content[site] = EMPTY, cells.code
            cells["site"][row], grid.occupant[site] = site, row

    @property
    def parent_id(self) -> int:
        row = self._row
        return int(self._cells["parent_id"][row])

    @property
    def lineage(self) -> int:
        row = self._row
        return int(self._cells["lineage"][row])

    @property
    def phenotype(self) -> str:
        """What the cell will do in the next step."""
        row = self._row
        return str(self._cells.phenotypes[self._cells["phenotype"][row]])

    @phenotype.setter
    def phenotype(self, name: str) -> None:
        row = self._row
        require_known(name, self._cells.phenotypes, "phenotype", f"types.{self.type}")
        self._cells["phenotype"][row] = self._cells.phenotypes.index(name)

    def __getattr__(self, name: str) -> float:
        if name.startswith("_") or name not in self._cells.variables:
            raise AttributeError(
                f"{self.type} cells have no '{name}'. To keep a state variable, list it in `senses`."
            )
        row = self._row
        return float(self._cells[name][row])

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._cells.variables:
            row = self._row
            self._cells[name][row] = value
        else:
            super().__setattr__(name, value)

    def remove(self) -> None:
        self.model.remove_cells(self._cells, self._row)
        self._views.drop(self)


class CellViews(Mapping[type, AgentSet]):
    """Keeps one agent for each living cell that has been asked for. It is the model's `agents_by_type`."""

    def __init__(self, model: "LatticeModel", census: Census) -> None:
        self._model, self._census = model, census
        self.classes: dict[str, type[Cell]] = {
            name: type(
                name.title().replace("_", ""), (Cell,), {"type": name, "_views": self, "_cells": cells}
            )
            for name, cells in census.items()
        }
        self._agents: dict[int, Cell] = {}
        self._rows: dict[int, int] = {}

    def __getitem__(self, view: type | str) -> AgentSet:
        """By class, or by a type's name."""
        return self.agents(self.classes[view if isinstance(view, str) else getattr(view, "type", "")].type)

    def __iter__(self) -> Iterator[type]:
        return iter(self.classes.values())

    def __len__(self) -> int:
        return len(self.classes)

    def keep(self, agent: Cell, cell_id: int) -> Cell:
        agent.__dict__.update(model=self._model, unique_id=cell_id)
        self._agents[cell_id], self._rows[cell_id] = agent, len(agent._cells) - 1
        return agent

    def drop(self, agent: Cell) -> None:
        """Forget a cell that was just removed, and follow the one that took its row."""
        del self._agents[agent.unique_id]
        if (row := self._rows.pop(agent.unique_id)) < len(agent._cells):
            self._rows[int(agent._cells["id"][row])] = row

    def row(self, agent: Cell) -> int:
        cells, row = agent._cells, self._rows.get(agent.unique_id, -1)
        if not (0 <= row < cells.count and cells.columns.id[row] == agent.unique_id):
            if agent.unique_id in self._agents:
                self._index()
            if agent.unique_id not in self._agents:
                raise LookupError(f"cell {agent.unique_id} is no longer alive")
            row = self._rows[agent.unique_id]
        return row

    def _index(self) -> None:
        """Find every row.

        An agent whose cell has changed type changes class, and one whose cell is dead is let go.
        """
        known, self._agents, self._rows = self._agents, {}, {}
        for name, cells in self._census.items():
            ids, view = cells["id"].tolist(), self.classes[name]
            self._rows.update(zip(ids, range(len(ids)), strict=True))
            for cell_id in known.keys() & ids:
                agent = self._agents[cell_id] = known[cell_id]
                if type(agent) is not view:
                    object.__setattr__(agent, "__class__", view)

    def forget_the_dead(self) -> None:
        """An `AgentSet` holds its agents weakly, so the dead then leave it."""
        if self._agents:
            self._index()

    def agents(self, *names: str) -> AgentSet:
        found = []
        for name in names:
            view, known = self.classes[name], self._agents
            for cell_id in np.sort(self._census[name]["id"]).tolist():
                agent = known.get(cell_id) or self.keep(view.__new__(view), cell_id)
                if type(agent) is not view:
                    self._index()
                    known = self._agents
                found.append(agent)
        return AgentSet(found, random=self._model.random)
