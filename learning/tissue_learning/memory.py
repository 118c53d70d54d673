"""Transitions, and which of them a learner keeps."""

from typing import NamedTuple

import numpy as np

from tissue_learning.svr import Array


class Transitions(NamedTuple):
    """One row each, oldest first. `rewards` and the masks of open actions have a column for every action."""

    states: Array
    allowed: Array
    actions: Array
    rewards: Array
    next_states: Array
    next_allowed: Array

    @property
    def size(self) -> int:
        return len(self.actions)

    @property
    def earned(self) -> Array:
        return self.rewards[np.arange(self.size), self.actions]

    def take(self, rows: Array | slice) -> "Transitions":
        return Transitions(*(column[rows] for column in self))


class Record(NamedTuple):
    """What a learner was trained and scored on. Each row stands for `counts` transitions."""

    states: Array
    allowed: Array
    actions: Array
    rewards: Array
    next_states: Array
    next_allowed: Array
    counts: Array
    probe: Array
    held_out: Array


def join(*batches: Transitions) -> Transitions:
    return Transitions(*map(np.concatenate, zip(*batches, strict=True)))


def newest(samples: Transitions, count: int) -> Transitions:
    """One window, in which common states crowd out rare ones."""
    return samples.take(slice(-count, None))


def balanced(samples: Transitions, count: int) -> Transitions:
    """The newest of each kind in turn. A kind is an action and the rough level of every term."""
    levels = np.rint(samples.states * 1.5).astype(np.int8)
    kinds = np.ascontiguousarray(np.column_stack([levels, samples.actions.astype(np.int8)]))
    _, kind = np.unique(kinds.view(f"V{kinds.shape[1]}").ravel(), return_inverse=True)
    age = np.arange(samples.size)[::-1]
    order = np.lexsort((age, kind))
    turn = np.empty(samples.size, np.int64)
    turn[order] = np.arange(samples.size) - np.searchsorted(kind[order], kind[order])
    return samples.take(np.sort(np.lexsort((age, turn))[:count]))
