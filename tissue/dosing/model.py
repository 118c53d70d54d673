"""The one-site model: the same patients under each chosen controller, on one clock."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from tissue.dosing.cohort import Cohort
from tissue.dosing.controllers import Controller, Visit
from tissue.dosing.holding import build_controller
from tissue.dosing.settings import HOURS, DosingScenario
from tissue.errors import SolverError
from tissue.files import replacing
from tissue.model import Model, Process
from tissue.scenario.base import Progress
from tissue.timing import timed
from tissue.workers import Workers

POLICY_FORMAT = 1


class Arm(NamedTuple):
    controller: Controller
    cohort: Cohort

    def consult(self) -> None:
        """Let the controller set the doses of those who are still treated."""
        controller, cohort = self
        if (who := cohort.followed[cohort.treated[cohort.followed]]).size:
            first, controller.consulted = not controller.consulted, True
            visiting = first or cohort.tick % cohort.settings.visit_ticks == 0
            doses = controller.decide(
                Visit(cohort.tick, who, cohort.observe(who) if visiting else None, first)
            )
            if doses is not None:
                cohort.prescribe(who, doses)


def write_table(table: Any, path: Path) -> None:
    with replacing(path) as draft:
        table.to_csv(draft, index=False, lineterminator="\n")


def write_outcomes(arms: dict[str, Arm], compared: dict[str, dict[str, Any]], folder: Path) -> None:
    """`comparison.csv` and `patients.csv`."""
    import pandas as pd

    rows = [{"controller": name} | metrics for name, metrics in compared.items()]
    write_table(pd.DataFrame(rows), folder / "comparison.csv")
    tables = []
    for name, (_, cohort) in arms.items():
        starts = {
            f"initial_{key}": cohort.initial[:, n] for n, key in enumerate(cohort.settings.variable_names)
        }
        who = {"controller": name, "patient": cohort.patients}
        tables.append(pd.DataFrame(who | starts | cohort.own_parameters | cohort.outcomes()))
    write_table(pd.concat(tables), folder / "patients.csv")


class DosingModel(Model):
    """`metrics` are those of the first controller, and `comparison` has them for each."""

    settings: DosingScenario
    saved = ("arms",)

    def __init__(self, settings: DosingScenario, workers: Workers, progress: Progress) -> None:
        super().__init__(settings, workers)
        self.arms: dict[str, Arm] = {}
        self._folder = Path()
        self.provenance["train_seconds"] = {}
        for name in settings.controller.chosen:
            cohort = settings.cohort(settings.seed or 0, np.arange(settings.patient_count))
            seconds = {"compile": 0.0, "train": 0.0}
            # One BLAS thread, so that the machine's cores change no bit of what is learned.
            with self._blame(name, "in training"), timed(seconds, "train"), threadpool_limits(1):
                controller = build_controller(settings, name, _labeled(progress, name))
            self.provenance["train_seconds"][name] = seconds["train"]
            self.arms[name] = Arm(controller, cohort)
        # Deciding comes last, so that a recorded row holds the doses that start at its time.
        self.add_process(Process("advance", self._advance))
        self.add_process(Process("decide", self._decide, at_start=True))

    @contextmanager
    def _blame(self, name: str, when: str = "") -> Iterator[None]:
        try:
            yield
        except SolverError as error:
            unit = self.settings.time_unit
            when = when or f"by {self.time_h / HOURS[unit]:g} {unit}"
            raise SolverError(f"under controller '{name}', {when}: {error}") from None

    def _advance(self) -> None:
        for name, (_, cohort) in self.arms.items():
            if cohort.followed.size:
                with self._blame(name):
                    cohort.advance()

    def _decide(self) -> None:
        for name, arm in self.arms.items():
            with self._blame(name):
                arm.consult()
        self.running = self.running and any(arm.cohort.followed.size for arm in self.arms.values())

    def adopt(self) -> None:
        for _, cohort in self.arms.values():
            cohort.doses[:] = 0.0
        self._decide()

    def column(self, controller: str, name: str) -> str:
        return f"{controller}.{name}" if len(self.arms) > 1 else name

    def observe(self) -> dict[str, float]:
        unit = self.settings.time_unit
        row = super().observe() | {f"time_{unit}": round(self.time_h / HOURS[unit], 9)}
        for name, arm in self.arms.items():
            row |= {self.column(name, key): value for key, value in arm.cohort.record().items()}
        return row

    def comparison(self) -> dict[str, dict[str, Any]]:
        return {name: arm.cohort.summary() for name, arm in self.arms.items()}

    def metrics(self) -> dict[str, Any]:
        return next(iter(self.comparison().values()))

    def open_outputs(self, folder: Path) -> None:
        self._folder = folder
        learned = {
            f"{name}.{key}": array
            for name, arm in self.arms.items()
            for key, array in arm.controller.learned().items()
        }
        if learned:
            with replacing(folder / "policy.npz") as draft:
                np.savez_compressed(draft, allow_pickle=False, format=np.array(POLICY_FORMAT), **learned)

    def close_outputs(self) -> None:
        self.provenance["controllers"] = self.comparison()
        write_outcomes(self.arms, self.provenance["controllers"], self._folder)

    def draw_figures(self, folder: Path) -> None:
        from tissue.dosing.figures import draw_courses

        draw_courses(self, folder)


def _labeled(progress: Progress, name: str) -> Progress:
    return lambda stage, done, total: progress(f"{stage} {name}", done, total)
