"""Precision, recall and F-measure of an estimate of Q."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tissue_learning.svr import Array

CLEAR_MARGIN = 0.03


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


def judge_decisions(states: Array, allowed: Array, reference: Array) -> Judge:
    """Score the chosen action, in the states where the `reference` values leave no doubt about it."""
    clear = margins(reference, allowed) >= CLEAR_MARGIN
    truth = best_actions(reference, allowed)[clear]

    def score(values: Array) -> Score:
        guess = best_actions(values, allowed[clear])
        return averaged(truth, guess, np.union1d(truth, guess))

    return Judge(states[clear], score)


def judge_signs(states: Array, actions: Array, targets: Array) -> Judge:
    """Score whether Q is positive for the action that was taken."""
    return Judge(
        states,
        lambda values: averaged(targets > 0, values[np.arange(len(actions)), actions] > 0, np.array([True])),
    )
