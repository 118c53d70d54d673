"""The lattice model: its parts, the order of a tick, and what it reports."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from mesa.agent import AgentSet

from tissue.draws import stream
from tissue.lattice.actions import Actions
from tissue.lattice.agents import CellViews
from tissue.lattice.cells import Census, blocks
from tissue.lattice.columns import series_names
from tissue.lattice.decisions import Decisions
from tissue.lattice.fields import NO_SUPPLY, Fields, Supply
from tissue.lattice.grid import NECROTIC, Grid
from tissue.lattice.recorder import Recorder
from tissue.lattice.seeding import seed_tissue
from tissue.lattice.sensing import Sensing
from tissue.lattice.settings import LatticeScenario
from tissue.lattice.signaling import Pathway, Signaling, signal
from tissue.model import Model, Process
from tissue.vessels.graph import VesselGraph
from tissue.vessels.growth import Angiogenesis
from tissue.workers import Workers

SORT_EVERY = 24


class LatticeModel(Model):
    """A step carries out the last decisions, then makes the next.

    So between steps everything belongs to one moment: the fields, what each cell senses in them,
    and the phenotype that it has chosen.
    """

    settings: LatticeScenario

    def __init__(self, settings: LatticeScenario, workers: Workers) -> None:
        super().__init__(settings, workers)
        self.grid = grid = Grid(settings.lattice.shape, settings.lattice.spacing)
        self.cells = census = Census(settings, grid)
        self.vessels = VesselGraph(grid)
        self.fields = fields = Fields(settings, grid, census, self._supply)
        self._growth = settings.vessels and Angiogenesis(settings.vessels, self.vessels, grid, census, fields)
        seed_tissue(settings.initial, grid, census, settings.seed or 0)

        used = {name: None for kind in settings.types.values() for name in kind.pathways}
        pathways = {name: Pathway(settings, name) for name in used}
        self.signaling = [
            Signaling(pathways[name], cells, fields)
            for cells in census.values()
            for name in cells.settings.pathways
        ]
        self.decisions = {name: Decisions(settings, cells) for name, cells in census.items()}
        self._actions = Actions(grid, census, fields, settings.time_step)
        self._sensing = Sensing(grid, census, fields)
        self._views = CellViews(self, census)
        self._recorder: Recorder | None = None
        self._series_names = series_names(settings)
        self.has_picture = settings.output.picture
        self.processes = [
            Process("act", lambda: self._actions.act(workers, self.stream("act"))),
            Process("vessels", self._grow_vessels),
            Process("sort", self._sort, every=SORT_EVERY),
            Process("fields", lambda: fields.advance(workers, first=self.tick == 0), at_start=True),
            Process(
                "signaling", lambda: signal(self.signaling, workers, first=self.tick == 0), at_start=True
            ),
            Process(
                "sense",
                lambda: self._sensing.sense(workers, settings.time_step * (self.tick > 0)),
                at_start=True,
            ),
            Process("decide", self._decide, at_start=True),
        ]

    def stream(self, purpose: str) -> int:
        """The key of this tick's draws for one purpose."""
        return stream(self.settings.seed or 0, self.tick, purpose)

    def _supply(self) -> Supply:
        return self._growth.supply() if self._growth else NO_SUPPLY

    def _grow_vessels(self) -> None:
        if self._growth:
            self._growth.grow(self.stream("vessels"), self.settings.time_step)

    def _sort(self) -> None:
        for cells in self.cells.tissue:
            cells.sort()

    def _decide(self) -> None:
        self.workers.map(
            lambda block: self.decisions[block.cells.name].decide(block), blocks(self.cells.values())
        )

    @property
    def agents(self) -> AgentSet:
        return self._views.agents(*self.cells)

    @property
    def agent_types(self) -> list[type]:
        return list(self._views.classes.values())

    @property
    def agents_by_type(self) -> dict[type, AgentSet]:
        return {view: self._views.agents(name) for name, view in self._views.classes.items()}

    def observe(self) -> dict[str, float]:
        census, vessels = self.cells, self.vessels
        necrotic = int(np.count_nonzero(self.grid.content == NECROTIC))
        tumor = necrotic + sum(len(cells) for cells in census.values() if cells.settings.tumor)
        values = [
            self.time_h,
            *map(len, census.values()),
            necrotic,
            *(
                int(np.count_nonzero(cells["phenotype"] == index))
                for cells in census.values()
                for index in range(len(cells.phenotypes))
            ),
            round(vessels.length(), 3),
            round(vessels.length(perfused=True), 3),
            vessels.branch_points(),
            self._radius(tumor),
            self._radius(necrotic),
            *(float(f"{mean:.7g}") for mean in self.fields.means()),
        ]
        return dict(zip(self._series_names, values, strict=True))

    def _radius(self, sites: int) -> float:
        """Of a ball with this many sites, or of a disk if the lattice is flat."""
        flat = min(self.grid.shape) == 1
        radius = math.sqrt(sites / math.pi) if flat else math.cbrt(3 * sites / (4 * math.pi))
        return round(radius * self.grid.spacing, 3)

    def metrics(self) -> dict[str, Any]:
        row, census = self.observe(), self.cells
        shown = [
            "time_h",
            *census,
            "necrotic",
            "radius_um",
            "vessel_length_um",
            "perfused_length_um",
            "branch_points",
        ]
        fates = {"divisions": census.births, "deaths": census.deaths, "crushed_by_vessels": census.crushed}
        return {name: row[name] for name in shown} | fates

    def open_outputs(self, folder: Path) -> None:
        self._recorder = Recorder(self, folder)
        self.add_process(Process("write", self._recorder.write, at_start=True))

    def close_outputs(self) -> None:
        if self._recorder:
            self._recorder.close()
