"""One tissue: its parts, what each process of a tick does to it, and what it reports."""

import math
from typing import Any

import numpy as np

from tissue.dosing.controllers import Controller
from tissue.draws import stream
from tissue.lattice.actions import Actions
from tissue.lattice.cells import Census, blocks
from tissue.lattice.decisions import Decisions
from tissue.lattice.fields import NO_SUPPLY, Fields, Supply
from tissue.lattice.grid import NECROTIC, Grid
from tissue.lattice.seeding import seed_tissue
from tissue.lattice.sensing import Sensing
from tissue.lattice.settings import LatticeScenario
from tissue.lattice.signaling import Pathway, Signaling, signal
from tissue.lattice.turnover import Recruiter, clear_remains, mix
from tissue.model import Model
from tissue.treatment.course import Course
from tissue.treatment.patient import Patient
from tissue.vessels.graph import VesselGraph
from tissue.vessels.growth import Angiogenesis
from tissue.workers import LIGHT_SITES


class Tissue:
    """The `model` lends its clock and its threads."""

    saved = ("grid", "cells", "vessels", "fields", "growth", "signaling", "course", "patient", "controller")

    def __init__(self, model: Model, settings: LatticeScenario, pathways: dict[str, Pathway]) -> None:
        self._model, self._settings, self._workers = model, settings, model.workers
        self.grid = grid = Grid(settings.lattice.shape, settings.lattice.spacing)
        self.cells = census = Census(settings, grid)
        self.vessels = VesselGraph(grid)
        self.fields = fields = Fields(settings, grid, census, self._supply)
        self.growth = settings.vessels and Angiogenesis(settings.vessels, self.vessels, grid, census, fields)
        self.listed = seed_tissue(settings, grid, census)
        self.signaling = [
            Signaling(pathways[name], cells, fields)
            for cells in census.values()
            for name in cells.settings.pathways
        ]
        self.decisions = {name: Decisions(settings, cells) for name, cells in census.items()}
        self.actions = Actions(settings, grid, census, fields, self.signaling)
        self._sensing = Sensing(settings, grid, census, fields, self.actions.encounters.pushers)
        self._recruiters = {
            cells.name: Recruiter(settings, cells, census, fields, self._supply)
            for cells in census.tissue
            if cells.settings.recruitment
        }
        self.course = Course(settings, census, fields)
        self.patient = Patient(settings, lambda: model.step()) if settings.treated else None
        self.controller: Controller | None = None

    def _stream(self, purpose: str) -> int:
        return stream(self._settings.seed or 0, self._model.tick, purpose)

    def _supply(self) -> Supply:
        return self.growth.supply() if self.growth else NO_SUPPLY

    def act(self) -> None:
        self.actions.act(self._workers, self._stream("act"))

    def treat(self) -> None:
        assert self.patient
        doses = self.patient.standing_doses
        self.course.strike(doses, self._model.tick, self.actions.encounters.births, self._stream("treat"))
        self.course.deliver(doses)

    def change_medium(self) -> None:
        every = self._settings.medium.change_every
        if every and (self._model.tick - 1) % self._settings.ticks_in(every, "") == 0:
            self.fields.medium.change()

    def recruit(self) -> None:
        for name, recruiter in self._recruiters.items():
            recruiter.recruit(self._stream(f"recruit {name}"), self._model.time_h)

    def clear(self) -> None:
        assert self._settings.clearing
        clear_remains(
            self._settings.clearing, self._settings.time_step, self.grid, self.cells, self._stream("clear")
        )

    def grow_vessels(self) -> None:
        if self.growth:
            self.growth.grow(self._stream("vessels"), self._settings.time_step)

    def mix(self) -> None:
        mix(self.grid, self.cells, self._stream("mix"))

    def sort(self) -> None:
        for cells in self.cells.tissue:
            cells.sort(self._workers)

    def spread(self) -> None:
        self.fields.advance(self._workers, first=self._model.tick == 0)

    def signal(self) -> None:
        signal(self.signaling, self._workers, first=self._model.tick == 0)

    def sense(self) -> None:
        self._sensing.sense(
            self._workers, self._model.time_h, self._settings.time_step * (self._model.tick > 0)
        )

    def decide(self) -> None:
        key, own = self._stream("decide"), [it.cells for it in self.decisions.values() if not it.advisor]
        light = all(it.odds for it in self.decisions.values()) and sum(map(len, own)) < LIGHT_SITES
        self._workers.map(
            lambda block: self.decisions[block.cells.name].decide(block, key), blocks(own), light=light
        )
        for decisions in self.decisions.values():
            if decisions.advisor and len(decisions.cells):
                decisions.take_advice(decisions.advisor)

    def observe(self) -> list[float]:
        """The tissue's columns of the series, in the order of `series_names`, less the time."""
        census, vessels = self.cells, self.vessels
        necrotic = int(np.count_nonzero(self.grid.content == NECROTIC))
        tumor = necrotic + sum(len(cells) for cells in census.values() if cells.settings.tumor)
        return [
            *map(len, census.values()),
            necrotic,
            *(count for cells in census.values() for count in cells.phenotype_counts()),
            *(
                (round(vessels.length(), 3), round(vessels.length(perfused=True), 3), vessels.branch_points())
                if self.growth
                else (0.0, 0.0, 0)
            ),
            self._radius(tumor),
            self._radius(necrotic),
            *(
                float(f"{mean:.7g}")
                for mean in (*self.fields.means(self._workers), *self.fields.medium.levels.values())
            ),
            *self.course.observe(),
        ]

    def _radius(self, sites: int) -> float:
        """Of a ball with this many sites, or of a disk if the lattice is flat."""
        flat = min(self.grid.shape) == 1
        radius = math.sqrt(sites / math.pi) if flat else math.cbrt(3 * sites / (4 * math.pi))
        return round(radius * self.grid.spacing, 3)

    def metrics(self) -> dict[str, Any]:
        row, census = dict(zip(self._settings.variable_names, self.observe(), strict=True)), self.cells
        metrics = {name: row[name] for name in (*census, "necrotic", "radius_um")}
        metrics |= {name: row[name] for name in ("vessel_length_um", "perfused_length_um", "branch_points")}
        metrics |= {"divisions": census.births, "deaths": census.deaths, "crushed_by_vessels": census.crushed}
        metrics |= {name: census.tally[name] for name in _tallied(self._settings)}
        metrics |= self.growth.metrics() if self.growth else {}
        return metrics | (self.patient.summary() if self.patient else {})


def _tallied(settings: LatticeScenario) -> list[str]:
    """The counts that this scenario can move, so that all its runs report the same ones."""
    kinds = settings.types.values()
    actions = {each.action for kind in kinds for each in kind.phenotypes.values()}
    divisions = [kind.division for kind in kinds if kind.division]
    possible = {
        "killed": "kill" in actions or settings.doses,
        "replaced": any(each.replaces for each in divisions),
        "changed_type": "become" in actions or any(each.mutations for each in divisions),
        "recruited": any(kind.recruitment for kind in kinds),
        "cleared": settings.clearing,
    }
    return [name for name, can in possible.items() if can]
