"""Tabular Q-learning on binned observations. In use it is a look-up, and knows nothing of the model."""

import numpy as np

from tissue.dosing.cohort import read
from tissue.dosing.controllers import Controller, Visit
from tissue.dosing.ode_settings import OdeScenario
from tissue.kernels import Array
from tissue.scenario.base import Progress
from tissue_learning import tabular
from tissue_learning.boxes import Outcome
from tissue_models.ode.settings import QLearning
from tissue_models.ode.task import Task


class Practice:
    """Episodes on the nominal patient."""

    def __init__(self, options: QLearning, task: Task) -> None:
        self._task, self._spread, settings = task, options.start_spread, task.settings
        self._noise = np.array([options.noise.get(name, 0.0) for name in options.points(settings)])
        self._reward = (
            settings.expression(options.reward, "", options.reward_names(settings))
            if options.reward
            else None
        )
        self._centers = task.box.unit(task.starts[:, task.columns])

    def start(self, count: int, rng: np.random.Generator) -> Array:
        draws = rng.random((count, self._centers.shape[1]))
        if isinstance(self._spread, str):
            return self._task.place(draws)
        centers = rng.choice(self._centers, count) if len(self._centers) > 1 else self._centers
        return self._task.place((centers + self._spread * (2 * draws - 1)).clip(0, 1))

    def cell(self, states: Array, rng: np.random.Generator) -> Array:
        seen = states[:, self._task.columns]
        return self._task.box.cell(rng.normal(seen, self._noise) if self._noise.any() else seen)

    def step(self, states: Array, actions: Array, ages: Array) -> Outcome:
        task, doses, time = self._task, self._task.doses[actions], ages * self._task.span
        if self._reward is None:
            return task.step(states, doses, time)
        later = task.dynamics.step(states, doses, time, task.span)[0]
        values = task.values(states, doses, time)
        values |= {f"next_{name}": later[:, n] for n, name in enumerate(task.settings.variables)}
        return Outcome(
            later, -read(self._reward, values, len(states), "the reward"), np.zeros(len(states), bool)
        )


class QTable(Controller):
    def __init__(self, options: QLearning, settings: OdeScenario, progress: Progress) -> None:
        self._task = task = Task(options, settings)
        self._columns = [settings.observed.index(name) for name in options.points(settings)]
        shared = options.model_dump(
            include={"episodes", "learning_rate", "exploration", "decay", "keep_best"}
        )
        discount = task.discount if options.discount is None else options.discount
        self.q = tabular.train(
            Practice(options, task),
            (int(task.box.points.prod()), len(task.doses)),
            tabular.Options(length=options.decisions(settings), discount=discount, **shared),
            np.random.default_rng(settings.seed),
            lambda done, total: progress("Training", done, total),
        )
        self._actions = self._fill(self.q)

    def _fill(self, q: Array) -> Array:
        """The greedy actions. A bin that training never reached follows the nearest that it did."""
        from scipy.ndimage import distance_transform_edt

        unseen = ~q.any(axis=1).reshape(self._task.box.points)
        if unseen.all():
            return np.zeros(len(q), np.int64)
        nearest = distance_transform_edt(unseen, return_distances=False, return_indices=True)
        return np.asarray(q.argmax(axis=1).reshape(unseen.shape)[tuple(nearest)].ravel())

    def decide(self, visit: Visit) -> Array | None:
        if visit.seen is None:
            return None
        return np.asarray(self._task.doses[self._actions[self._task.box.cell(visit.seen[:, self._columns])]])

    def learned(self) -> dict[str, Array]:
        return {"q": self.q, "doses": self._task.doses} | self._task.box.arrays()
