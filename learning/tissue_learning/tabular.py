"""Q-learning on a table, from episodes that run side by side. It needs no model of what it controls.

Q(s, a) <- Q(s, a) + α [r + γ max Q(s', a') - Q(s, a)]
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tissue_learning.boxes import Outcome, Report
from tissue_learning.lookup import compiled
from tissue_learning.svr import Array

SIDE_BY_SIDE = 128
CHECKS = 24  # greedy trials over the later episodes, with `keep_best`
CHECK_EPISODES = 16


class Episodes(Protocol):
    def start(self, count: int, rng: np.random.Generator) -> Array: ...

    def cell(self, states: Array, rng: np.random.Generator) -> Array:
        """The row of the table for what is seen of each state."""

    def step(self, states: Array, actions: Array, ages: Array) -> Outcome: ...


@dataclass(frozen=True)
class Options:
    """With `decay`, the learning rate and exploration fall geometrically to a twentieth of their start."""

    episodes: int
    length: int
    discount: float
    learning_rate: float
    exploration: float
    decay: bool
    keep_best: bool


@compiled
def _update(
    q: Array, cells: Array, actions: Array, rewards: Array, later: Array, carry: Array, rate: float
) -> None:
    for i in range(cells.size):
        q[cells[i], actions[i]] += rate * (
            rewards[i] + carry[i] * q[later[i]].max() - q[cells[i], actions[i]]
        )


def greedy_cost(task: Episodes, q: Array, options: Options) -> float:
    """The mean cost of a fixed set of episodes without exploration."""
    rng = np.random.default_rng(0)
    states, total = task.start(CHECK_EPISODES, rng), 0.0
    for age in range(options.length):
        outcome = task.step(states, q[task.cell(states, rng)].argmax(axis=1), np.full(len(states), age))
        total += options.discount**age * outcome.cost.sum()
        if not len(states := outcome.states[~outcome.ended]):
            break
    return float(total) / CHECK_EPISODES


def train(
    task: Episodes, shape: tuple[int, int], options: Options, rng: np.random.Generator, report: Report
) -> Array:
    """Q for each of `shape` (cells, actions). An episode that is cut short still counts on its future."""
    q, count = np.zeros(shape), min(SIDE_BY_SIDE, options.episodes)
    states, ages = task.start(count, rng), np.zeros(count, np.int64)
    cells, done = task.cell(states, rng), 0
    best, lowest, checked = q, math.inf, CHECKS
    while done < options.episodes:
        fade = 0.05 ** (done / options.episodes) if options.decay else 1.0
        exploring = rng.random(count) < options.exploration * fade
        actions = np.where(exploring, rng.integers(shape[1], size=count), q[cells].argmax(axis=1))
        states, cost, ended = task.step(states, actions, ages)
        later = task.cell(states, rng)
        _update(q, cells, actions, -cost, later, options.discount * ~ended, options.learning_rate * fade)
        cells, ages = later, ages + 1
        if (over := np.flatnonzero(ended | (ages == options.length))).size:
            states[over], ages[over] = task.start(over.size, rng), 0
            cells[over] = task.cell(states[over], rng)
            done = min(done + over.size, options.episodes)
            report(done, options.episodes)
            # Bins lump unlike states together, so the greedy policy wanders instead of settling.
            if options.keep_best and (due := 2 * CHECKS * done // options.episodes) > checked:
                checked = due
                if (trial := greedy_cost(task, q, options)) < lowest:
                    best, lowest = q.copy(), trial
    return best
