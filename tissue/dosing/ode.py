"""Patients who follow rate equations: dx/dt = f(x, u, t), at a cost J = ∫ exp(-ρ t) c(x, u, t) dt."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tissue.dosing.cohort import Cohort, read
from tissue.dosing.ode_settings import OdeScenario
from tissue.draws import stream, uniforms
from tissue.equations.expression import Call, Expression, Literal, add, multiply, substitute
from tissue.equations.network import Network, Reaction
from tissue.equations.stiff import StiffSolver, Trial
from tissue.errors import SolverError
from tissue.kernels import Array

BISECTIONS = 24  # an event's time is found to 2^-24 of a step
_COST, _ELAPSED, _START, _SPAN = "<cost>", "<elapsed>", "<start>", "<span>"


class Dynamics:
    """Steps many states at once. Each row has its own doses, start time and length of step."""

    def __init__(self, settings: OdeScenario, tolerance: float) -> None:
        meanings = {"t": add(_START, _ELAPSED)}

        def rate(text: str) -> Expression:
            return substitute(settings.expression(text), lambda it: meanings.get(it, it))

        rates = {name: rate(settings.rates[name]) for name in settings.variables}
        discount = Call("exp", (multiply(Literal(-settings.discount_rate), _ELAPSED),))
        rates |= {_COST: multiply(discount, rate(settings.cost.rate)), _ELAPSED: 1}
        self._varied = {name: settings.parameters[name] for name in settings.patients.spread}
        fixed = {name: it for name, it in settings.parameters.items() if name not in self._varied}
        network = Network(
            species={name: settings.variables.get(name, 0.0) for name in rates},
            inputs=(_START, _SPAN, *settings.doses, *self._varied),
            parameters=fixed,
            # The solver goes from 0 to 1, and the span scales that to the model's time.
            reactions=tuple(Reaction({name: 1}, multiply(_SPAN, it)) for name, it in rates.items()),
            outputs={},
        )
        full_doses = [dose.max for dose in settings.doses.values()]
        trial = Trial([0.0, settings.step_length, *full_doses, *self._varied.values()], 1.0)
        self._solver = StiffSolver(network, tolerance, trial)
        self._first_input = len(network.species)
        self._width = len(network.species) + len(network.inputs)

    def step(
        self, states: Array, doses: Array, start: Any, span: Any, own: Mapping[str, Array] | None = None
    ) -> tuple[Array, Array]:
        """The next states, and the costs discounted to `start`, under `own` or the written parameters."""
        size, first, rows = states.shape[1], self._first_input, np.zeros((len(states), self._width))
        rows[:, :size], rows[:, first], rows[:, first + 1] = states, start, span
        rows[:, first + 2 : first + 2 + doses.shape[-1]] = doses
        for column, (name, written) in enumerate(self._varied.items(), self._width - len(self._varied)):
            rows[:, column] = own[name] if own else written
        try:
            self._solver.advance(rows, 1.0)
        except SolverError as error:
            raise SolverError(f"{error}. Check `rates` and `cost`, or end the run with an event.") from None
        return rows[:, :size].copy(), rows[:, size].copy()


class OdeCohort(Cohort):
    settings: OdeScenario
    saved = (*Cohort.saved, "_trail", "_steps")

    def __init__(self, settings: OdeScenario, seed: int, patients: Array) -> None:
        starts = np.array(settings.starts)
        super().__init__(settings, seed, patients, starts[patients % len(starts)].astype(float))
        for name, spread in settings.patients.spread.items():
            draws = uniforms(stream(seed, 0, f"parameter {name}"), patients, 0)
            self.own_parameters[name] = settings.parameters[name] * (1 + spread * (2 * draws - 1))
        self._dynamics = settings.dynamics
        self._coordinates = (
            [settings.expression(it) for it in settings.lyapunov.coordinates] if settings.lyapunov else []
        )
        self._trail: list[Array] = []
        self._steps = np.zeros(len(patients), np.int64)

    def discount(self) -> float:
        return math.exp(-self.settings.discount_rate * self.time)

    def _step(self, who: Array, states: Array, start: float, span: Any) -> tuple[Array, Array]:
        own = {name: column[who] for name, column in self.own_parameters.items()}
        return self._dynamics.step(states, self.doses[who], start, span, own)

    def move(self, who: Array) -> None:
        if self._coordinates:
            values, count = self.values(np.arange(len(self.state))), len(self.state)
            columns = [read(it, values, count, "lyapunov.coordinates") for it in self._coordinates]
            self._trail.append(np.column_stack(columns))
            self._steps[who] += 1
        self.state[who], cost = self._step(who, self.state[who], self.time, self.settings.step_length)
        self.cost[who] += cost * self.discount() * self.treated[who]

    def locate(self, test: Expression, who: Array, before: Array) -> Array:
        width = self.settings.step_length
        start, elapsed = self.time - width, np.zeros(len(who))
        for _ in range(BISECTIONS):
            width /= 2
            states = self._step(who, before, start, elapsed + width)[0]
            holds = read(test, self.values(who, states, start + elapsed + width), len(who), "an event")
            elapsed += width * (1 - holds)
        return start + elapsed + width

    def outcomes(self) -> dict[str, Array]:
        """Adds the Lyapunov check: L = |z|² / 2, with z measured from the mean of the run's last quarter."""
        if not (self.settings.lyapunov and self._trail):
            return super().outcomes()
        # Each patient's own steps only: one whom an event stopped would seem to have come to rest.
        trail, ticks = np.array(self._trail), np.arange(len(self._trail))[:, None]
        steps = np.maximum(self._steps, 1)
        late = (ticks >= 3 * steps // 4) & (ticks < steps)
        distance = np.linalg.norm(trail - trail.mean(axis=0, where=late[:, :, None]), axis=2)
        outside = (distance[:-1] > self.settings.lyapunov.radius) & (ticks[1:] < steps)
        failures = (outside & (np.diff(distance, axis=0) >= 0)).sum(axis=0)
        return super().outcomes() | {
            "lyapunov_fall_percent": 100 * (1 - failures / np.maximum(outside.sum(axis=0), 1)),
            "lyapunov_late_distance": (distance * late).max(axis=0),
        }
