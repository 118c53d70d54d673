"""The lattice model: the order of a tick, and what a caller can add to it."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from mesa.agent import AgentSet

from tissue.dosing.controllers import Controller
from tissue.dosing.model import Arm, write_outcomes
from tissue.draws import stream
from tissue.errors import TissueError, require_known
from tissue.kernels import Array
from tissue.lattice import life
from tissue.lattice.actions import Action
from tissue.lattice.agents import CellViews
from tissue.lattice.cells import Population
from tissue.lattice.decisions import Advisor
from tissue.lattice.grid import EMPTY, NECROTIC
from tissue.lattice.recorder import Recorder
from tissue.lattice.settings import LatticeScenario
from tissue.lattice.signaling import Pathway
from tissue.lattice.tissue import Tissue
from tissue.model import Model, Process
from tissue.treatment.patient import Patient
from tissue.workers import Workers

SORT_EVERY = 24


class LatticeModel(Model):
    """A step carries out the last decisions, then makes the next.

    So between steps everything belongs to one moment: the fields, what each cell senses in them, and the
    phenotype that it has chosen. Each controller treats its own copy of the tissue, one of the `arms`.
    `grid`, `cells`, `fields`, `vessels`, the agents and the frames are those of the first.
    """

    settings: LatticeScenario
    saved = ("arms", "_recorder")

    def __init__(
        self, settings: LatticeScenario, workers: Workers, controllers: Mapping[str, Controller] | None = None
    ) -> None:
        super().__init__(settings, workers)
        used = {name: None for kind in settings.types.values() for name in kind.pathways}
        pathways = {name: Pathway(settings, name) for name in used}
        self.arms = {name: Tissue(self, settings, pathways) for name in controllers or ["none"]}
        for name, controller in (controllers or {}).items():
            self.arms[name].controller = controller
        self._first = first = next(iter(self.arms.values()))
        self.grid, self.cells, self.fields, self.vessels = (
            first.grid,
            first.cells,
            first.fields,
            first.vessels,
        )
        self.signaling, self.decisions = first.signaling, first.decisions
        self.has_picture = settings.output.picture
        if first.listed:
            self.provenance["listed_cells"] = first.listed
        self._views = CellViews(self, self.cells)
        self._recorder: Recorder | None = None
        self._folder, self._variables = Path(), settings.variable_names

        def each(name: str, work: Callable[[Tissue], None], used: object = True, **timing: Any) -> None:
            if used:
                self.add_process(Process(name, partial(self._in_each_arm, work), **timing))

        each("act", Tissue.act)
        each("medium", Tissue.change_medium, settings.medium.change_every)
        each("treat", Tissue.treat, settings.doses)
        each("clear", Tissue.clear, settings.clearing)
        each("recruit", Tissue.recruit, any(kind.recruitment for kind in settings.types.values()))
        each("vessels", Tissue.grow_vessels)
        each("mix", Tissue.mix, settings.lattice.mixing)
        each("sort", Tissue.sort, every=SORT_EVERY)
        each("fields", Tissue.spread, at_start=True)
        each("signaling", Tissue.signal, at_start=True)
        each("sense", Tissue.sense, at_start=True)
        each("decide", Tissue.decide, at_start=True)
        self.add_process(Process("agents", self._views.forget_the_dead))
        if settings.treated:
            self.add_process(Process("dose", self._dose, at_start=True))

    def _in_each_arm(self, work: Callable[[Tissue], None]) -> None:
        for arm in self.arms.values():
            work(arm)

    def stream(self, purpose: str) -> int:
        """The key of this tick's draws for one purpose."""
        return stream(self.settings.seed or 0, self.tick, purpose)

    @property
    def patients(self) -> list[Patient]:
        return [arm.patient for arm in self.arms.values() if arm.patient]

    def _treated_arms(self) -> dict[str, Arm]:
        return {
            name: Arm(it.controller, it.patient)
            for name, it in self.arms.items()
            if it.controller and it.patient
        }

    def _dose(self) -> None:
        for arm, patient in zip(self.arms.values(), self.patients, strict=True):
            patient.follow(arm.observe(), first=self.tick == 0)
        self._consult()

    def _consult(self) -> None:
        for arm in self._treated_arms().values():
            arm.consult()
        self.running = self.running and any(patient.followed.size for patient in self.patients)

    def adopt(self) -> None:
        for patient in self.patients:
            patient.doses[:] = 0.0
        if self.settings.treated:
            self._consult()

    def _population(self, name: str) -> Population:
        require_known(name, self.settings.tissue_types, "cell type", "")
        return self.cells[name]

    def add_action(self, cell_type: str, phenotype: str, action: Action) -> None:
        """Call `action(cells, rows)` on each tick, for the cells that act on a resting phenotype."""
        cells = self._population(cell_type)
        resting = [name for name, it in cells.settings.phenotypes.items() if it.action == "rest"]
        require_known(phenotype, resting, 'phenotype with action = "rest" named', f"types.{cell_type}")
        for arm in self.arms.values():
            arm.actions.add(arm.cells[cell_type], cells.phenotypes.index(phenotype), action)

    def set_policy(self, cell_type: str, policy: Advisor) -> None:
        """Have a type take the open phenotype that `policy(cells)` values most.

        One left out is worth zero.
        """
        require_known(cell_type, self.cells, "cell type", "")
        for arm in self.arms.values():
            arm.decisions[cell_type].advisor = policy
            if self._started:
                arm.decisions[cell_type].take_advice(policy)

    def add_cells(self, cell_type: str, positions: Any) -> Array:
        """Put resting cells on empty sites, given by their three indices, and return their ids."""
        cells, sites = self._population(cell_type), self.grid.empty_sites(positions)
        self.cells.tally["recruited"] += len(sites)
        rows = life.introduce(self.cells, cells, sites, self.stream("added"))
        return cells["id"][rows].copy()

    def remove_cells(self, cells: Population | str, rows: Any, *, remains: bool = False) -> None:
        """Kill tissue cells at once, by rows or a mask. The rows of the others may change."""
        cells = self._population(cells) if isinstance(cells, str) else cells
        self._population(cells.name)
        census = next(arm.cells for arm in self.arms.values() if arm.cells[cells.name] is cells)
        rows = np.atleast_1d(rows)
        if rows.dtype == bool and rows.shape != (len(cells),):
            raise TissueError(f"a mask needs one value for each of the {len(cells)} {cells.name} cells.")
        rows = np.flatnonzero(rows) if rows.dtype == bool else np.unique(rows).astype(np.int64)
        if rows.size and not 0 <= rows[0] <= rows[-1] < len(cells):
            raise TissueError(f"the rows of {cells.name} cells run from 0 to {len(cells) - 1}.")
        life.end(census, cells, rows, "killed", NECROTIC if remains else EMPTY)

    @property
    def agents(self) -> AgentSet:
        return self._views.agents(*self.cells)

    @property
    def agent_types(self) -> list[type]:
        return list(self._views.classes.values())

    @property
    def agents_by_type(self) -> Mapping[type, AgentSet]:
        return self._views

    def observe(self) -> dict[str, float]:
        """With several controllers, the columns of each follow under its name."""
        rows = {}
        for name, arm in self.arms.items():
            rows[name] = dict(zip(self._variables, arm.observe(), strict=True))
            if arm.patient and self.settings.doses:
                rows[name] |= arm.patient.standing_doses | {"total_dose": float(arm.patient.given.sum())}
        row = super().observe() | next(iter(rows.values()))
        if len(rows) > 1:
            row |= {f"{name}.{key}": value for name, each in rows.items() for key, value in each.items()}
        return row

    def metrics(self) -> dict[str, Any]:
        return super().observe() | self._first.metrics()

    def open_outputs(self, folder: Path) -> None:
        self._folder, self._recorder = folder, Recorder(self, folder)
        self.add_process(Process("write", self._recorder.write, at_start=True))

    def close_outputs(self) -> None:
        if self._recorder:
            self._recorder.close()
        if arms := self._treated_arms():
            self.provenance["controllers"] = {name: self.arms[name].metrics() for name in arms}
            write_outcomes(arms, self.provenance["controllers"], self._folder)
