"""Mesa agents as live views of the cell arrays, made only when someone asks for them."""

from typing import Any

import mesa
import numpy as np
from mesa.agent import AgentSet

from tissue.lattice.cells import Census, Population


class Cell(mesa.Agent):
    """Reads and writes one cell's state variables as attributes. Each cell type has a subclass."""

    unique_id: int
    _views: "CellViews"
    _cells: Population

    def __init__(self, model: mesa.Model, views: "CellViews", cells: Population, cell_id: int) -> None:
        # Mesa's own constructor would issue another id, and keep the agent registered after its death.
        self.__dict__.update(model=model, unique_id=cell_id, type=cells.name, _views=views, _cells=cells)

    @property
    def _row(self) -> int:
        return self._views.row(self._cells, self.unique_id)

    @property
    def pos(self) -> tuple[int, ...]:
        """The indices of the cell's site."""
        return tuple(self._cells.grid.indices(self._cells["site"][self._row]).tolist())

    @property
    def parent_id(self) -> int:
        return int(self._cells["parent_id"][self._row])

    @property
    def phenotype(self) -> str:
        """What the cell will do in the next step."""
        return str(self._cells.phenotypes[self._cells["phenotype"][self._row]])

    @phenotype.setter
    def phenotype(self, name: str) -> None:
        self._cells["phenotype"][self._row] = self._cells.phenotypes.index(name)

    def __getattr__(self, name: str) -> float:
        if name.startswith("_") or name not in self._cells.variables:
            raise AttributeError(name)
        return float(self._cells[name][self._row])

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._cells.variables:
            self._cells[name][self._row] = value
        else:
            super().__setattr__(name, value)

    def remove(self) -> None:
        raise TypeError("a cell leaves by dying: set its phenotype to one whose action is 'die'")


class CellViews:
    """Keeps one agent for each living cell, for as long as it lives as that type."""

    def __init__(self, model: mesa.Model, census: Census) -> None:
        self._model, self._census = model, census
        self.classes = {name: type(name.title().replace("_", ""), (Cell,), {}) for name in census}
        self._agents: dict[str, dict[int, Cell]] = {name: {} for name in census}
        self._rows: dict[str, dict[int, int]] = {name: {} for name in census}

    def row(self, cells: Population, cell_id: int) -> int:
        row = self._rows[cells.name].get(cell_id, len(cells))
        if row >= len(cells) or cells.columns.id[row] != cell_id:
            rows = self._rows[cells.name] = {each: row for row, each in enumerate(cells["id"].tolist())}
            if cell_id not in rows:
                raise LookupError(f"cell {cell_id} is no longer a living {cells.name} cell")
            return rows[cell_id]
        return row

    def agents(self, *names: str) -> AgentSet:
        for name in names:
            cells, known, view = self._census[name], self._agents[name], self.classes[name]
            ids = np.sort(cells["id"]).tolist()
            self._agents[name] = {
                each: known.get(each) or view(self._model, self, cells, each) for each in ids
            }
        return AgentSet(
            [agent for name in names for agent in self._agents[name].values()], random=self._model.random
        )
