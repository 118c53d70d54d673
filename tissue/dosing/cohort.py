"""Patients of one model, as arrays: their state, doses, events and running metrics."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtri

from tissue.dosing.settings import TreatedScenario
from tissue.draws import stream, uniforms
from tissue.equations.expression import Expression, evaluate
from tissue.errors import SolverError, TissueError
from tissue.kernels import Array, kernel


def read(expression: Expression, values: Mapping[str, Any], count: int, what: str) -> Array:
    """An expression for `count` patients. `what` names it if it is undefined."""
    with np.errstate(all="ignore"):
        result = np.zeros(count) + evaluate(expression, values)
    if np.count_nonzero(np.isfinite(result)) < result.size:  # quicker than all() on a few
        raise SolverError(
            f"{what} is undefined: a division by zero, or a bad log or root. Guard it with max()."
        )
    return result


# NumPy takes ten times as long over scattered short rows, and a game has thousands of them on every step.
@kernel
def put_rows(table: Array, who: Array, rows: Array) -> None:
    for n in range(who.size):
        for column in range(table.shape[1]):
            table[who[n], column] = rows[n, column]


@kernel
def _add_rows(table: Array, who: Array, weight: float, source: Array) -> None:
    for i in who:
        for column in range(table.shape[1]):
            table[i, column] += weight * source[i, column]


class Cohort:
    """A subclass supplies `move`. Methods take `who`, an array of rows.

    Draws are keyed by a patient's number, so every controller meets the same luck.
    """

    saved: tuple[str, ...] = (
        *("state", "initial", "tick", "followed", "_stopped", "treated"),
        *("doses", "given", "cost", "times", "_tallies"),
    )

    def __init__(self, settings: TreatedScenario, seed: int, patients: Array, state: Array) -> None:
        self.settings, self.seed, self.patients = settings, seed, patients
        self.state, self.initial = state, state.copy()
        self.tick = 0
        self.own_parameters: dict[str, Array] = {}
        self.followed = np.arange(len(state))
        self._stopped = np.zeros(len(state), bool)
        self.treated = np.ones(len(state), bool)
        self.doses = np.zeros((len(state), len(settings.doses)))
        self.given = np.zeros_like(self.doses)
        self.cost = np.zeros(len(state))
        self.times = {name: np.full(len(state), np.nan) for name in settings.events}
        names = settings.metric_names
        self._tests = {name: settings.condition(it.when, "", names) for name, it in settings.events.items()}
        self._measures = {
            name: settings.expression(it.of, "", names) for name, it in settings.metrics.items()
        }
        self._tallies = {name: np.full(len(state), np.nan) for name in settings.metrics}
        self._most = settings.dose_row(None)
        self._columns = [settings.variable_names.index(name) for name in settings.observed]

    def begin(self) -> "Cohort":
        """Note the events that hold from the outset."""
        self._watch(self.followed, None, self.values(self.followed) if self._tests else {})
        return self

    @property
    def time(self) -> float:
        return self.settings.time_at(self.tick)

    def move(self, who: Array) -> None:
        """Take `state` one step on under `doses`, and add to `cost`. The clock has not moved yet."""
        raise NotImplementedError

    def locate(self, test: Expression, who: Array, before: Array) -> Array | float:
        """When `test` came true within the step just taken from the states `before`."""
        return self.time

    def discount(self) -> float:
        return 1.0

    def draws(self, purpose: str, who: Array) -> Array:
        return uniforms(stream(self.seed, self.tick, purpose), self.patients[who], 0)

    def observe(self, who: Array) -> Array:
        """A measurement of the observed variables, one row a patient."""
        seen, observation = self.state.take(who, axis=0)[:, self._columns], self.settings.observation
        for column, name in enumerate(self.settings.observed):
            if spread := observation.relative_noise.get(name):
                seen[:, column] *= np.exp(spread * self._normal(f"relative noise {name}", who))
            if spread := observation.noise.get(name):
                seen[:, column] += spread * self._normal(f"noise {name}", who)
        return seen

    def _normal(self, purpose: str, who: Array) -> Array:
        return np.asarray(ndtri(np.maximum(self.draws(purpose, who), 2.0**-54)))

    def prescribe(self, who: Array, doses: Array) -> None:
        """Set doses, which hold until they are set again."""
        columns = zip(np.atleast_2d(doses).T, self._most, strict=True)
        if not all(column.min() >= 0 and column.max() <= most for column, most in columns):
            within = (doses >= 0) & (doses <= self._most)
            place = tuple(np.argwhere(~within)[0])
            name, most = list(self.settings.doses)[place[-1]], self._most[place[-1]]
            raise TissueError(
                f"a dose of {doses[place]:g} for '{name}' is outside its bounds, 0 to {most:g}."
            )
        put_rows(self.doses, who, np.broadcast_to(doses, (len(who), len(self._most))))

    def values(self, who: Array, state: Array | None = None, time: Any = None) -> dict[str, Any]:
        """Everything that an event or a metric may read."""
        names = self.settings.variable_names
        columns = [self.state[who] if state is None else state, self.initial[who], self.doses[who]]
        names = [*names, *(f"initial_{name}" for name in names), *self.settings.doses]
        values = self.settings.bind(
            names, np.concatenate(columns, axis=1), self.time if time is None else time
        )
        return values | {name: column[who] for name, column in self.own_parameters.items()}

    def advance(self) -> None:
        who = self.followed
        before = self.state[who] if self._tests else None
        self.move(who)
        _add_rows(self.given, who, self.settings.step_length, self.doses)
        self.tick += 1
        values = self.values(who) if self._measures or self._tests else {}
        self._measure(who, values)
        self._watch(who, before, values)

    def end(self, who: Array, *, follow: bool) -> None:
        """End treatment, and unless `follow`, the follow-up too."""
        self.treated[who], self.doses[who] = False, 0.0
        if not follow:
            self._stopped[who] = True
            self.followed = self.followed[~self._stopped[self.followed]]

    def _measure(self, who: Array, values: Mapping[str, Any]) -> None:
        for name, metric in self.settings.metrics.items():
            if metric.until and self.tick > self.settings.ticks_in(metric.until, ""):
                continue
            new, tally = read(self._measures[name], values, len(who), f"metrics.{name}"), self._tallies[name]
            if self.tick == 1 or metric.take == "last":
                tally[who] = new
            elif metric.take == "mean":
                tally[who] += (new - tally[who]) / self.tick
            else:
                tally[who] = (np.minimum if metric.take == "min" else np.maximum)(tally[who], new)

    def _watch(self, who: Array, before: Array | None, values: Mapping[str, Any]) -> None:
        endings = []
        for name, event in self.settings.events.items():
            times = self.times[name]
            earliest = self.times[event.after][who] if event.after else np.zeros(len(who))
            if not np.count_nonzero(due := np.isnan(times[who]) & ~np.isnan(earliest)):
                continue
            holds = read(self._tests[name], values, len(who), f"events.{name}") > 0
            if not np.count_nonzero(new := holds & due):
                continue
            found = 0.0 if before is None else self.locate(self._tests[name], who[new], before[new])
            times[who[new]] = np.maximum(found, earliest[new])
            self.cost[who[new & self.treated[who]]] += event.cost * self.discount()
            if event.then != "record":
                endings.append((who[new], event.then == "stop_dosing"))
        # Only now, because locating an event repeats the step with the doses that it had.
        for ended, follow in endings:
            self.end(ended, follow=follow)

    def record(self) -> dict[str, float]:
        """The mean of each variable and dose, and of the total dose so far."""
        names, columns = [*self.settings.variable_names, *self.settings.doses], (*self.state.T, *self.doses.T)
        means = {
            name: float(np.add.reduce(column)) / len(column)
            for name, column in zip(names, columns, strict=True)
        }
        return means | (
            {"total_dose": float(self.given.sum()) / len(self.given)} if self.settings.doses else {}
        )

    def outcomes(self) -> dict[str, Array]:
        """One value a patient. The time of an event that has not happened is NaN."""
        outcomes = {"cost": self.cost, "total_dose": self.given.sum(axis=1)}
        if len(self.settings.doses) > 1:
            outcomes |= {f"total_dose_{name}": self.given[:, n] for n, name in enumerate(self.settings.doses)}
        outcomes |= {f"{name}_time_{self.settings.time_unit}": times for name, times in self.times.items()}
        return outcomes | self._tallies

    def summary(self) -> dict[str, Any]:
        """Means over the patients; for an event, over those who had it, and their share."""
        summary: dict[str, Any] = {}
        for name, column in self.outcomes().items():
            known = column[~np.isnan(column)]
            summary[name] = float(known.mean()) if known.size else None
        if len(self.state) > 1:
            summary |= {f"{name}_share": float(np.mean(~np.isnan(it))) for name, it in self.times.items()}
        return summary
