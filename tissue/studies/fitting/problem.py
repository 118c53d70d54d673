"""From a point of the unit cube to runs of the scenario, and from those to residuals and objectives."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from tissue.errors import ScenarioError
from tissue.kernels import Array
from tissue.scenario.base import Scenario
from tissue.scenario.loading import changed, dump, validate
from tissue.scenario.studies import Fit
from tissue.scenario.units import convert
from tissue.studies.fitting.data import Sheet
from tissue.studies.fitting.groups import Data, Group, label
from tissue.studies.fitting.simulate import Course, simulate
from tissue.studies.fitting.unknowns import list_unknowns
from tissue.studies.pool import Failure, Job, Pool


class Problem:
    """Every candidate runs on the same seeds, so that two differ by their parameters and not by luck."""

    def __init__(self, settings: Scenario, fit: Fit, sheets: Sequence[Sheet]) -> None:
        self.settings, self.fit, self.table = settings, fit, dump(settings)
        self.data = data = Data(sheets, fit, self.table) if sheets else None
        self.groups = data.groups if data else [Group({}, {}, np.zeros(0, int))]
        self.outputs = data.outputs if data else []
        self.fitted = [it for it in self.groups if not data or np.isfinite(data.values[self.rows(it)]).any()]
        self.unknowns = list_unknowns(fit, self.table, self.groups)
        for unknown in self.unknowns:
            if not any(map(unknown.serves, self.fitted)):
                problem = f"no fitted row has {label(unknown.levels)}, so it cannot have a value of its own."
                raise ScenarioError(f"fit.parameters.{unknown.name}.separate", problem)
        self.guess = np.array([it.guess for it in self.unknowns])
        self.shortened = bool(data) and not (fit.minimize or fit.maximize)
        self.pool = Pool()
        self.report: Callable[[], None] = lambda: None
        self.failures: list[str] = []
        self._known: dict[str, Course | Failure] = {}

    @property
    def keys(self) -> list[str]:
        """Those that differ between runs."""
        free = (key for it in self.unknowns for key in it.keys)
        return list(dict.fromkeys([*free, *(key for group in self.groups for key in group.overrides)]))

    @property
    def runs(self) -> int:
        return len(self._known)

    def parts(self) -> list[tuple[list[int], "Problem"]]:
        """Sets of unknowns that share no condition, each with the smaller problem that finds them."""
        serves = np.array([[it.serves(group) for group in self.fitted] for it in self.unknowns], float)
        count, labels = connected_components(serves @ serves.T)
        parts = []
        for number in range(count):
            part, own = copy.copy(self), np.flatnonzero(labels == number).tolist()
            part.unknowns, part.guess = [self.unknowns[n] for n in own], self.guess[own]
            part.fitted = [it for n, it in enumerate(self.fitted) if serves[own, n].any()]
            parts.append((own, part))
        return parts

    def hold(self, overrides: dict[str, Any]) -> None:
        """Fix the policy. A learner must not see that runs end with their data."""
        if "trained_at" in overrides:
            overrides = {"trained_at": {"duration": self.table["duration"]} | overrides["trained_at"]}
        self.table = changed(self.table, overrides)

    def rows(self, group: Group) -> Array:
        """A condition's rows that are fitted."""
        return group.rows[self.data.fitted[group.rows]] if self.data else group.rows

    def ages(self, group: Group, rows: Array) -> Array:
        """Hours since the run's start."""
        return self.data.times_h[rows] - group.origin_h if self.data else np.zeros(0)

    def overrides(self, point: Array, group: Group, ages: Array, *, shorten: bool = True) -> dict[str, Any]:
        """A run lasts as long as the data do, unless an objective needs the scenario's whole duration."""
        overrides = dict(group.overrides)
        for unknown, share in zip(self.unknowns, point.tolist(), strict=True):
            if unknown.serves(group):
                overrides |= dict.fromkeys(unknown.keys, unknown.span.value(share))
        step = self.settings.time_step
        ticks = max(1, math.ceil(ages.max(initial=0) / step - 1e-9))
        if ticks > self.settings.ticks or (shorten and self.shortened):
            overrides["duration"] = f"{ticks * step:.14g} h"
        return overrides

    def check(self) -> None:
        """Refuse a key or a unit that no run would take. Later faults only rule out a candidate."""
        for group in self.groups:
            ages = self.ages(group, group.rows)
            validate(changed(self.table, self.overrides(self.guess, group, ages, shorten=False)))
        try:
            for group in self.groups:
                validate(
                    changed(self.table, self.overrides(self.guess, group, self.ages(group, self.rows(group))))
                )
        except ScenarioError:  # something in the scenario needs the time after the last measurement
            self.shortened = False

    def courses(
        self, wanted: Sequence[tuple[Array, Group, Array]], repeat: int = 0
    ) -> list[Course | Failure]:
        """The replicates' mean for each point, condition and list of ages. `repeat` picks other seeds."""
        count = self.fit.replicates
        seeds = [(self.settings.seed or 0) + repeat * count + number for number in range(count)]
        names, jobs = [], {}
        for point, group, ages in wanted:
            for seed in seeds:
                overrides = self.overrides(point, group, ages) | {"seed": seed}
                names.append(name := repr((overrides, ages.tolist())))
                if name not in self._known:
                    jobs[name] = Job(changed(self.table, overrides), (ages.tolist(), self.outputs))
        order = list(jobs)
        for number, result in self.pool.run(simulate, list(jobs.values())):
            self._known[order[number]] = result
            self.report()
        self.failures.extend([it.reason for name in order if isinstance(it := self._known[name], Failure)])
        results = [self._known[name] for name in names]
        return [self._mean(results[at : at + count]) for at in range(0, len(results), count)]

    def _mean(self, results: list[Any]) -> Course | Failure:
        if failed := [it for it in results if isinstance(it, Failure)]:
            return failed[0]
        metrics = {
            name: np.mean([self._figure(name, it.metrics.get(name)) for it in results])
            for name in results[0].metrics
        }
        return Course(np.mean([it.values for it in results], axis=0), metrics)

    def _figure(self, name: str, value: Any) -> float:
        """An event that never happened counts as happening at the end."""
        unit = getattr(self.settings, "time_unit", "")
        if value is None and name.endswith(f"_time_{unit}"):
            return convert(self.settings.duration.text, unit)
        return float(value) if isinstance(value, int | float) else math.nan

    def evaluate(self, points: Sequence[Array] | Array, repeat: int = 0) -> list[list[Course] | None]:
        """For each point, a course for each fitted condition at its distinct times; None if a run failed."""
        plans = [(group, np.unique(self.ages(group, self.rows(group)))) for group in self.fitted]
        courses: list[Any] = self.courses([(point, *plan) for point in points for plan in plans], repeat)
        parts = [courses[at : at + len(plans)] for at in range(0, len(courses), len(plans))]
        return [None if any(isinstance(it, Failure) for it in part) else part for part in parts]
