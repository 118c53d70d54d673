"""Dosing by a critic: try each dose for one visit on the nominal model, and add the cost to go."""

import math

import numpy as np

from tissue.dosing.cohort import read
from tissue.dosing.controllers import Controller, Visit
from tissue.dosing.ode_settings import OdeScenario
from tissue.equations.expression import Call, Expression, Literal, add, multiply, substitute
from tissue.errors import SolverError
from tissue.kernels import Array
from tissue.scenario.base import Progress
from tissue_learning import critic
from tissue_models.ode.settings import Critic, Planner
from tissue_models.ode.task import Task

SETTLED = 1e-4  # the weight left on the first guess of the values, after training
MAX_SWEEPS = 20_000


def whole_states(settings: OdeScenario, seen: Array) -> Array:
    """Observations in the order of the variables. One that starts positive stays so, whatever the noise."""
    states = seen[:, [settings.observed.index(name) for name in settings.variables]]
    for column, (name, initial) in enumerate(settings.variables.items()):
        if initial > 0 and settings.observation.noise.get(name):
            states[:, column] = np.maximum(states[:, column], 1e-3 * settings.observation.noise[name])
    return states


def _rough_cost(task: Task) -> Expression:
    """An envelope that grows with the running cost, so that a runaway does not swamp the fit."""
    settings = task.settings
    most = {name: Literal(float(it)) for name, it in zip(settings.doses, task.doses[-1], strict=True)}
    size = Call("abs", (substitute(settings.expression(settings.cost.rate), lambda it: most.get(it, it)),))
    values = settings.bind(settings.variables, task.starts, 0.0)
    usual = float(read(size, values, len(task.starts), "cost.rate").mean())
    return add(1, multiply(Literal(1 / usual), size)) if usual else 1


class LookAhead(Controller):
    """A critic goes on learning from each patient's visits: the model's drift, and its own output weights."""

    saved = ("drift", "_predicted", "_expected", "weights", "_features")

    def __init__(self, options: Planner, settings: OdeScenario, progress: Progress) -> None:
        self._settings, self._task = settings, (task := Task(options, settings))
        self._guard = settings.condition(options.guard) if options.guard else None
        points, rng = task.box.points.tolist(), np.random.default_rng(settings.seed)
        self.critic: critic.Critic
        if isinstance(options, Critic):
            self._added = [settings.expression(text) for text in options.augment]
            self._envelope = settings.expression(options.envelope) if options.envelope else _rough_cost(task)
            self._rate = options.adaptation
            self._drift_rate = options.drift_adaptation
            if options.hidden:
                self.critic = critic.NetworkCritic(len(points) + len(self._added), options.hidden, rng)
            else:
                self.critic = critic.RadialCritic(points, len(self._added))
            states = task.place(_spread_evenly(options.samples, len(points), rng))
        else:
            self._added, self._envelope, self._rate, self._drift_rate = [], 1, 0.0, 0.0
            self.critic, states = critic.GridCritic(points), task.place(task.box.nodes())
        added = self._read_added(states)
        self._added_low, self._added_range = added.min(axis=0), np.maximum(np.ptp(added, axis=0), 1e-300)

        progress("Training", 0, 1)
        sweeps = math.log(SETTLED) / math.log(task.discount) if 0 < task.discount < 1 else settings.ticks
        self.critic.fit(self._try_doses(states, 0.0), min(MAX_SWEEPS, math.ceil(sweeps)))
        progress("Training", 1, 1)
        # By patient: what was learned, and the last visit's prediction, trained value and features.
        self.drift, self._predicted = np.zeros((2, settings.patient_count, len(points)))
        self._expected = np.zeros(settings.patient_count)
        self.weights = np.tile(self.critic.weights, (settings.patient_count if self._rate else 0, 1))
        self._features = np.zeros_like(self.weights)

    def _read_added(self, states: Array) -> Array:
        values = self._settings.bind(self._settings.variables, states, 0.0)
        return (
            np.array([read(it, values, len(states), "augment") for it in self._added])
            .reshape(-1, len(states))
            .T
        )

    def _inputs(self, states: Array) -> critic.Inputs:
        values = self._settings.bind(self._settings.variables, states, 0.0)
        if (envelope := read(self._envelope, values, len(states), "the envelope")).min() <= 0:
            raise SolverError("the critic's envelope must be above zero everywhere. Add a constant to it.")
        added = ((self._read_added(states) - self._added_low) / self._added_range).clip(0, 1)
        return critic.Inputs(np.hstack([self._task.box.unit(states[:, self._task.columns]), added]), envelope)

    def _try_doses(self, states: Array, time: float, drift: Array | None = None) -> critic.Experience:
        task, shape = self._task, (len(states), len(self._task.doses))
        later, cost, ended = task.step(
            np.repeat(states, shape[1], axis=0), np.tile(task.doses, (shape[0], 1)), time
        )
        cost = cost.reshape(shape)
        if drift is not None:
            later[:, task.columns] = task.box.shift(
                later[:, task.columns], np.repeat(drift, shape[1], axis=0)
            )
        if self._guard is not None:
            values = self._settings.bind(self._settings.variables, later, time + task.span)
            allowed = read(self._guard, values, len(later), "the guard").reshape(shape) > 0
            allowed[~allowed.any(axis=1), 0] = True  # where nothing passes, the least dose
            cost = np.where(allowed, cost, np.inf)
        return critic.Experience(
            self._inputs(states), self._inputs(later), cost, task.discount * ~ended.reshape(shape)
        )

    def decide(self, visit: Visit) -> Array | None:
        if visit.seen is None:
            return None
        who, states = visit.patients, whole_states(self._settings, visit.seen)
        task = self._task
        if not visit.first:
            self.drift[who] += self._drift_rate * (
                task.box.unit(states[:, task.columns]) - self._predicted[who]
            )
        now, later, cost, carry = self._try_doses(
            states, visit.tick * self._settings.step_length, self.drift[who]
        )
        ahead = self.critic.features(later.unit)
        values = trained = later.envelope * (ahead @ self.critic.weights)
        if self._rate:
            self._adapt(visit, self.critic.features(now.unit) * now.envelope[:, None])
            values = (
                later.envelope
                * np.einsum("paf,pf->pa", ahead.reshape(*cost.shape, -1), self.weights[who]).ravel()
            )
        best = (cost + carry * values.reshape(cost.shape)).argmin(axis=1)
        chosen = np.arange(len(who)) * cost.shape[1] + best
        self._predicted[who], self._expected[who] = later.unit[chosen, : len(task.columns)], trained[chosen]
        return np.asarray(task.doses[best])

    def _adapt(self, visit: Visit, features: Array) -> None:
        """A TD step on δ less what it was in training: chasing the fit's own error would bend V."""
        who = visit.patients
        if not visit.first:
            weights, before = self.weights[who], self._features[who]
            surprise = self._task.discount * ((features * weights).sum(axis=1) - self._expected[who])
            errors = surprise - (before * (weights - self.critic.weights)).sum(axis=1)
            self.weights[who] = critic.adapt(weights, before, errors, self._rate)
        self._features[who] = features

    def learned(self) -> dict[str, Array]:
        return self.critic.arrays() | {"doses": self._task.doses} | self._task.box.arrays()


def _spread_evenly(count: int, dimensions: int, rng: np.random.Generator) -> Array:
    """Roberts's low-discrepancy sequence, shifted at random and stretched to put points on the faces."""
    root = 2.0
    for _ in range(40):
        root = (1 + root) ** (1 / (dimensions + 1))
    points = (
        rng.random(dimensions) + np.outer(np.arange(count), root ** -np.arange(1.0, dimensions + 1))
    ) % 1
    return np.asarray((1.02 * points - 0.01).clip(0, 1))
