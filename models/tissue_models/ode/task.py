"""The scenario's nominal patient as a learner meets it: a step from one visit to the next."""

import itertools
import math
from typing import Any

import numpy as np

from tissue.dosing.cohort import read
from tissue.dosing.ode import Dynamics
from tissue.dosing.ode_settings import OdeScenario
from tissue.errors import SolverError
from tissue.kernels import Array
from tissue_learning.boxes import Box, Outcome
from tissue_models.ode.settings import Axis, Learner

SURVEY_STEPS = 2000


class Task:
    """An episode ends at the first event that ends treatment or carries a cost."""

    def __init__(self, options: Learner, settings: OdeScenario) -> None:
        self.settings = settings
        self.span = settings.visit_ticks * settings.step_length
        self.discount = math.exp(-settings.discount_rate * self.span)
        self.start = np.array(list(settings.variables.values()))
        self.doses = np.array(list(itertools.product(*options.choices(settings))))
        self.dynamics = Dynamics(settings, options.tolerance)
        self._initial = {f"initial_{name}": value for name, value in settings.variables.items()}
        self._events = [
            (settings.condition(event.when, "", settings.metric_names), event.cost)
            for event in settings.events.values()
            if not event.after and (event.cost or event.then != "record")
        ]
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
        values = self.values(later, doses, time + self.span) | self._initial if self._events else {}
        for test, charge in self._events:
            holds = read(test, values, len(states), "an event") > 0
            cost, ended = cost + self.discount * charge * holds, ended | holds
        return Outcome(later, cost, ended)

    def place(self, unit: Array) -> Array:
        """The states at points of the unit cube. A variable with no axis keeps its initial value."""
        states = np.tile(self.start, (len(unit), 1))
        states[:, self.columns] = self.box.states(unit)
        return states

    def _survey(self) -> list[Axis]:
        """Axes that span the courses of the nominal patient under steady doses from none to the most."""
        doses = np.outer(np.linspace(0, 1, 5), self.doses[-1])
        courses = [np.tile(self.start, (len(doses), 1))]
        for n in range(min(SURVEY_STEPS, math.ceil(self.settings.ticks / self.settings.visit_ticks))):
            try:
                outcome = self.step(courses[-1], doses, n * self.span)
            except SolverError:
                if not n:
                    raise
                break  # a course that runs away says nothing more about the range worth controlling
            courses.append(np.where(outcome.ended[:, None], courses[-1], outcome.states))
        axes = []
        for course in np.vstack(courses).T[self.columns]:
            low, high = float(course.min()), float(course.max())
            if course[0] > 0 and low > -1e-6 * high and high > 100 * low:
                axes.append(
                    Axis(
                        low=max(low, 1e-3 * course[0]) / 1.5, high=min(high, 1e6 * course[0]) * 1.5, log=True
                    )
                )
            else:
                margin = 0.1 * ((high - low) or abs(high) or 1.0)
                axes.append(
                    Axis(low=max(low - margin, 0.0) if low >= 0 else low - margin, high=high + margin)
                )
        return axes
