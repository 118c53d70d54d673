"""Q-learning from rewards that come by chance and late, such as offspring.

    Q(s, a) <- mean of [r + γ max Q(s', a')] over every transition seen from (s, a)

One such reward says little, and support vector regression would follow the median, which is nil. So states
are rounded to a grid and every transition is counted. The SVR ensemble is then tuned to the table's
advantages, Q(s, a) - max Q(s, ·), and carries them to the states between. An agent that ends has no future.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tissue_learning.memory import Record, Transitions
from tissue_learning.qlearning import Lesson, Options, QLearner
from tissue_learning.svr import Array, Ensemble
from tissue_learning.tuning import Map

LEVELS = 4  # a term is rounded to a multiple of 1 / LEVELS
LEAST_VISITS = 30  # of a state and action, before its value is believed
MAX_SWEEPS, SETTLED = 5000, 1e-7


class Steps(NamedTuple):
    """One row a transition. The masks have a bit for each open action; `next_open` has none after an end."""

    states: Array
    open: Array
    actions: Array
    rewards: Array
    next_states: Array
    next_open: Array


def _distinct(rows: Array) -> tuple[Array, Array]:
    """The distinct rows of small integers, and which of them each row is."""
    rows = np.ascontiguousarray(rows)
    _, first, which = np.unique(rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel(), True, True)
    return rows[first], which


class OutcomeLearner:
    """`observe` transitions, `sweep` now and then while exploring, and `finish` for the tuned ensemble."""

    def __init__(self, action_count: int, options: Options, seed: int) -> None:
        self.action_count, self.options, self._seed = action_count, options, seed
        self.estimate = Ensemble(action_count)
        self.curve: list[float] = []  # how far each sweep moved the value of the states seen
        self._kinds: list[
            Array
        ] = []  # rows of a state, the next, the open actions, the action, and the next open actions
        self._sums: list[Array] = []  # for each, the count and the total reward
        self._mean_value = 0.0
        self._student: QLearner | None = None

    def observe(self, steps: Steps) -> None:
        states = np.rint(np.hstack([steps.states, steps.next_states]) * LEVELS)
        self._kinds.append(
            np.column_stack([states, steps.open, steps.actions, steps.next_open]).astype(np.int16)
        )
        self._sums.append(np.column_stack([np.ones(len(steps.actions)), steps.rewards]))

    def table(self) -> tuple[Array, Array, Array]:
        """The states seen, and for each a row of Q, NaN where it is not believed, and a row of visits."""
        kinds, which = _distinct(np.concatenate(self._kinds))
        counts, totals = (np.bincount(which, column) for column in np.concatenate(self._sums).T)
        self._kinds, self._sums = [kinds], [np.column_stack([counts, totals])]
        width, actions = (kinds.shape[1] - 3) // 2, self.action_count
        states, which = _distinct(np.vstack([kinds[:, :width], kinds[:, width:-3]]))
        pairs, later, size = (
            which[: len(kinds)] * actions + kinds[:, -2],
            which[len(kinds) :],
            len(states) * actions,
        )
        visits = np.bincount(pairs, counts, size)
        believed = (visits >= LEAST_VISITS).reshape(-1, actions)
        usable = believed[later] & (kinds[:, -1, None] >> np.arange(actions) & 1 > 0)
        # Where nothing is known of the next state, it is taken to be as good as this one.
        unknown = ~usable.any(axis=1) & (kinds[:, -1] != 0)
        later[unknown] = pairs[unknown] // actions
        usable[unknown] = believed[later[unknown]]
        q: Array = np.zeros(size)
        going = usable.any(axis=1)
        for _ in range(MAX_SWEEPS):
            future = np.where(
                going, q.reshape(-1, actions)[later].max(axis=1, where=usable, initial=-1e300), 0
            )
            q, before = np.bincount(pairs, totals + self.options.discount * counts * future, size), q
            q = q / np.maximum(visits, 1)
            if np.abs(q - before).max() <= SETTLED * np.abs(q).max():
                break
        return (
            states / LEVELS,
            np.where(believed, q.reshape(-1, actions), np.nan),
            visits.reshape(-1, actions),
        )

    def sweep(self) -> None:
        if not self._kinds:
            return
        states, q, visits = self.table()
        known = ~np.isnan(q)
        rows = np.flatnonzero(known.sum(axis=1) > 1)
        rows = rows[np.argsort(-visits[rows].sum(axis=1), kind="stable")][
            : self.options.samples // self.action_count
        ]
        if not len(rows):
            return
        states, q, known, weights = (
            states[rows].astype(np.float32),
            q[rows],
            known[rows],
            visits[rows].sum(axis=1),
        )
        best = np.nanmax(q, axis=1, keepdims=True)
        mean_value = float(np.average(best[:, 0], weights=weights))
        self.curve.append(abs(mean_value - self._mean_value))
        self._mean_value = mean_value
        # A typical loss from a wrong choice is the unit, and a far greater one is cut to it.
        scale = 2 * float(np.median(best[:, 0] - np.nanmin(q, axis=1))) or 1.0
        advantages = np.nan_to_num(q - best, nan=-scale).clip(-scale, 0)
        lesson = Transitions(states, known, np.zeros(len(rows), np.int64), advantages, states, known)
        which, actions = np.nonzero(known)
        options = replace(self.options, discount=0.0, learning_rate=1.0, min_reward=None)
        self._student = QLearner(self.action_count, options, self._seed, scale)
        self._student.keep(lesson.take(which)._replace(actions=actions), lesson)
        self._student.sweep()
        self.estimate = self._student.estimate

    def record(self) -> Record | None:
        """The counted transitions, as of the last sweep, with their mean rewards."""
        if not self._kinds:
            return None
        kinds, (counts, totals), bits = self._kinds[0], self._sums[0].T, 1 << np.arange(self.action_count)
        states, later = np.hsplit(kinds[:, :-3].astype(np.float32) / LEVELS, 2)
        now, after, no = (
            kinds[:, -3, None] & bits > 0,
            kinds[:, -1, None] & bits > 0,
            np.zeros(len(kinds), bool),
        )
        return Record(states, now, kinds[:, -2], totals / counts, later, after, counts, no, no)

    def lesson(self) -> Lesson | None:
        return self._student.lesson() if self._student else None

    def finish(
        self, parallel: Map = map, tuned: Callable[[], None] = lambda: None
    ) -> tuple[Ensemble, dict[str, Any]]:
        self.sweep()
        if self._student is None:
            return self.estimate, {"samples": 0}
        ensemble, account = self._student.finish(parallel, tuned)
        return ensemble, account | {"curve": self.curve, "transitions": int(self._sums[0][:, 0].sum())}
