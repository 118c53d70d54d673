"""Precision, recall and F-measure of an estimate of Q."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tissue_learning.svr import Array

# In units of the rewards' scale.
CLEAR_MARGIN, TIE, LEAST_HANDICAP = 0.03, 1e-4, 0.005


class Score(NamedTuple):
    precision: float
    recall: float
    f_measure: float


class Judge(NamedTuple):
    """`score` takes an estimate's values at the `states`."""

    states: Array
    score: Callable[[Array], Score]


def best_actions(values: Array, allowed: Array) -> Array:
    return np.where(allowed, values, -np.inf).argmax(axis=1)


def margins(values: Array, allowed: Array) -> Array:
    """How far the best open action leads the next; infinite if it is alone."""
    ranked = np.sort(np.where(allowed, values, -np.inf), axis=1)
    return ranked[:, -1] - ranked[:, -2] if values.shape[1] > 1 else np.full(len(values), np.inf)


def averaged(truth: Array, guess: Array, classes: Array) -> Score:
    """Each class counts equally, so a rare one cannot be given up for a common one."""
    actual, called = truth[:, None] == classes, guess[:, None] == classes
    hits, actuals, calls = (actual & called).sum(axis=0), actual.sum(axis=0), called.sum(axis=0)
    ratios = (
        hits / np.maximum(calls, 1),
        hits / np.maximum(actuals, 1),
        2 * hits / np.maximum(actuals + calls, 1),
    )
    return Score(*(float(ratio.mean()) if len(classes) else 1.0 for ratio in ratios))


class Standard:
    """What is right in some states, given each action's `rewards` and `reference` values.

    The right action is the one that the reference clearly favors or, failing that, the first of those
    whose rewards tie for the lead. Other states are not scored.
    """

    def __init__(self, states: Array, allowed: Array, rewards: Array, reference: Array, final: Array) -> None:
        self._allowed, order = allowed, np.arange(len(final))
        clear = margins(reference, allowed) >= CLEAR_MARGIN
        open_rewards = np.where(allowed, rewards, -np.inf)
        leading = open_rewards >= open_rewards.max(axis=1, keepdims=True) - TIE
        self._truth = np.where(clear, best_actions(reference, allowed), leading.argmax(axis=1))
        self.scored = clear | (leading.sum(axis=1) > 1)
        self.judge = Judge(states, lambda values: self.score(values - self.handicaps(values)))

        # An action must not beat its rivals where it only ties with an earlier one, nor, if it is final,
        # anywhere that its reward does not lead; unless the reference clearly favors it.
        self._guards = []
        for action in np.argsort(final, kind="stable"):
            rivals = (order != action) if final[action] else (order < action) & ~final
            lead = self._lead(rewards, action, rivals)
            guarded = (lead if final[action] else np.abs(lead)) <= TIE
            guarded &= allowed[:, action] & (self._lead(reference, action, rivals) < CLEAR_MARGIN)
            if not final[action]:
                guarded &= self._lead(rewards, action, ~final) >= -TIE
            if guarded.any():
                self._guards.append((action, rivals, guarded))

    def _lead(self, values: Array, action: int, rivals: Array) -> Array:
        return values[:, action] - np.where(self._allowed & rivals, values, -np.inf).max(axis=1)

    def handicaps(self, values: Array) -> Array:
        """What to take off each action's values, so that their error never breaks a guard."""
        found = np.zeros(values.shape[1])
        for action, rivals, guarded in self._guards:
            worst = max(0, self._lead(values - found, action, rivals)[guarded].max())
            found[action] = 1.25 * worst + LEAST_HANDICAP  # with some to spare for states that were not seen
        return found

    def score(self, values: Array) -> Score:
        truth, guess = self._truth[self.scored], best_actions(values, self._allowed)[self.scored]
        return averaged(truth, guess, np.union1d(truth, guess))


def judge_signs(states: Array, actions: Array, targets: Array) -> Judge:
    """Score whether Q is positive for the action that was taken."""
    return Judge(
        states,
        lambda values: averaged(targets > 0, values[np.arange(len(actions)), actions] > 0, np.array([True])),
    )
