"""Open-loop optimal control: one plan for the nominal patient, followed whatever is observed."""

import logging
import math

import numpy as np

from tissue.dosing.controllers import Timetable
from tissue.dosing.ode import Dynamics
from tissue.dosing.ode_settings import OdeScenario
from tissue.errors import SolverError
from tissue.kernels import Array
from tissue.scenario.base import Progress
from tissue_learning import open_loop
from tissue_models.ode.settings import OptimalControl

TOLERANCE = 1e-6


class Plan(Timetable):
    def __init__(self, options: OptimalControl, settings: OdeScenario, progress: Progress) -> None:
        piece, free, steps = options.steps(settings)
        span, most, dynamics = (
            piece * settings.step_length,
            settings.dose_row(None),
            Dynamics(settings, TOLERANCE),
        )

        def step(states: Array, shares: Array, numbers: Array) -> tuple[Array, Array]:
            try:
                return dynamics.step(states, shares * most, numbers * span, span)
            except SolverError:
                return states, np.full(len(states), np.inf)

        problem = open_loop.Problem(
            dynamics=step,
            start=np.array(list(settings.variables.values())),
            inputs=len(most),
            free=free,
            steps=steps,
            discount=math.exp(-settings.discount_rate * span),
            ceilings={
                settings.variable_names.index(name): ceiling for name, ceiling in options.target.items()
            },
        )
        shares, reached = open_loop.solve(
            problem, options.iterations, lambda done, total: progress("Planning", done, total)
        )
        if not reached:
            logging.getLogger("tissue").warning(
                "Optimal control found no plan that meets its target by the horizon, and runs the nearest. "
                "Lengthen the horizon, or raise the target or the doses' bounds."
            )
        self.plan = shares * most
        super().__init__([range(n * piece, (n + 1) * piece) for n in range(free)], self.plan)

    def learned(self) -> dict[str, Array]:
        return {"plan": self.plan}
