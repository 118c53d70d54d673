"""The scenario's nominal patient as a learner meets it: a step from one visit to the next."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tissue.dosing.cohort import read
from tissue.dosing.ode import Dynamics
from tissue.dosing.ode_settings import OdeScenario
from tissue.equations.expression import Expression
from tissue.errors import SolverError
from tissue.kernels import Array
from tissue_learning.boxes import Box, Outcome
from tissue_models.ode.settings import Axis, Learner

SURVEY_STEPS = 2000


class Task:
    """An episode ends with treatment, or at an event so costly that what follows it does not matter."""

    def __init__(self, options: Learner, settings: OdeScenario) -> None:
        self.settings = settings
        self.span = settings.visit_ticks * settings.step_length
        self.discount = math.exp(-settings.discount_rate * self.span)
        self.start = np.array(list(settings.variables.values()))
        self.doses = np.array(list(itertools.product(*options.choices(settings))))
        self.dynamics = Dynamics(settings, options.tolerance)
        self._initial = {f"initial_{name}": value for name, value in settings.variables.items()}
        self.starts = np.array(settings.starts)
        events = [
            (settings.condition(event.when, "", settings.metric_names), event.cost, event.then != "record")
            for event in settings.events.values()
            if not event.after and (event.cost or event.then != "record")
        ]
        # Ending an episode at a cheap event would make it a way out of all later costs.
        self._tolls: list[tuple[Expression, float]] = []
        self._events = [(test, cost) for test, cost, stops in events if stops]
        passing = [(test, cost) for test, cost, stops in events if not stops]
        final = [cost < 0 or cost >= self._cost_of_avoiding(test) for test, cost in passing]
        for event, ends in zip(passing, final, strict=True):
            (self._events if ends else self._tolls).append(event)
        points = options.points(settings)
        self.columns = [settings.variable_names.index(name) for name in points]
        axes = list(options.states.values()) or self._survey()
        low, high, log = (np.array([getattr(axis, key) for axis in axes]) for key in ("low", "high", "log"))
        self.box = Box(low, high, log, np.array(list(points.values())))

    def values(self, states: Array, doses: Array, time: Any) -> dict[str, Any]:
        settings = self.settings
        return settings.bind([*settings.variables, *settings.doses], np.hstack([states, doses]), time)

    def step(self, states: Array, doses: Array, time: Any) -> Outcome:
        later, cost = self.dynamics.step(states, doses, time, self.span)
        ended = np.zeros(len(states), bool)
        for test, charge in self._tolls:
            begins = self._holds(test, later, doses, time + self.span)
            begins &= ~self._holds(test, states, 0 * doses, time)
            cost = cost + self.discount * charge * begins
        values = self.values(later, doses, time + self.span) | self._initial if self._events else {}
        for test, charge in self._events:
            holds = read(test, values, len(states), "an event") > 0
            cost, ended = cost + self.discount * charge * holds, ended | holds
        return Outcome(later, cost, ended)

    def _holds(self, test: Expression, states: Array, doses: Array, time: Any) -> Array:
        return read(test, self.values(states, doses, time) | self._initial, len(states), "an event") > 0

    def _steady_courses(self, starts: Array) -> Iterator[tuple[Array, Outcome]]:
        """The doses, and each visit's outcome, under steady doses from none to the most."""
        doses = np.tile(np.outer(np.linspace(0, 1, 5), self.doses[-1]), (len(starts), 1))
        states = np.repeat(starts, 5, axis=0)
        for n in range(min(SURVEY_STEPS, math.ceil(self.settings.ticks / self.settings.visit_ticks))):
            try:
                outcome = self.step(states, doses, n * self.span)
            except SolverError:
                if not n:
                    raise
                return  # a course that runs away says nothing more about the range worth controlling
            states = np.where(outcome.ended[:, None], states, outcome.states)
            yield doses, outcome._replace(states=states)

    def _cost_of_avoiding(self, test: Expression) -> float:
        """The least cost of a steady dose that keeps `test` false, or of any if none does."""
        total, (over, met) = np.zeros(5), np.zeros((2, 5), bool)
        for n, (doses, (states, cost, ended)) in enumerate(self._steady_courses(self.start[None])):
            total += self.discount**n * cost * ~over
            met |= self._holds(test, states, doses, (n + 1) * self.span)
            over |= ended
        return float(total[met.all() | ~met].min())

    def place(self, unit: Array) -> Array:
        """The states at points of the unit cube. A variable with no axis keeps its initial value."""
        states = np.tile(self.start, (len(unit), 1))
        states[:, self.columns] = self.box.states(unit)
        return states

    def _survey(self) -> list[Axis]:
        """Axes that span the steady courses from the least and the greatest start."""
        starts = np.unique([self.starts.min(axis=0), self.starts.max(axis=0)], axis=0)
        outcomes = [outcome for _, outcome in self._steady_courses(starts)]
        courses = np.vstack([starts, *(it.states for it in outcomes)])
        brinks = outcomes[-1].states[outcomes[-1].ended]
        axes = []
        for column in self.columns:
            low, high = float(courses[:, column].min()), float(courses[:, column].max())
            least, most = starts[[0, -1], column]
            if least > 0 and low > -1e-6 * high and high > 100 * low:
                # A learner cannot aim for a cure, or away from a progression, that its axes do not reach.
                reach = [1e-3 * least, 1e6 * most, *(it for it in brinks[:, column] if it > 0)]
                axes.append(Axis(low=max(low, min(reach)) / 1.5, high=min(high, max(reach)) * 1.5, log=True))
            else:
                margin = 0.1 * ((high - low) or abs(high) or 1.0)
                axes.append(
                    Axis(low=max(low - margin, 0.0) if low >= 0 else low - margin, high=high + margin)
                )
        return axes
