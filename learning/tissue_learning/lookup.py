"""Q-values for many agents at once. Most agents share a state, so each state is valued once."""

import threading
from typing import Protocol

import numba
import numpy as np

from tissue_learning.svr import Array

LEVELS = 32  # a term is rounded to a multiple of 1 / LEVELS
SLOT_BITS = 16
_VACANT = np.uint64(0x8080808080808080)  # no term rounds to -128

compiled = numba.njit(cache=True, nogil=True, error_model="numpy")


class Values(Protocol):
    @property
    def action_count(self) -> int: ...

    def values(self, states: Array) -> Array: ...


class Lookup:
    """An ensemble's values at the rounded terms. What is remembered changes the speed and never a result."""

    def __init__(self, ensemble: Values) -> None:
        self.ensemble = ensemble
        self._own = threading.local()

    def __call__(self, terms: Array) -> Array:
        """From a row for each term to a row for each action, both with a column for each agent."""
        words = max(1, -(-len(terms) // 8))
        if not hasattr(self._own, "table"):
            shape = 2**SLOT_BITS, self.ensemble.action_count
            self._own.table = np.full((shape[0], words), _VACANT), np.zeros(shape, np.float32)
        keys, values = self._own.table
        out, missed, which, codes, slots = _recall(terms, keys, values)
        if len(missed):
            states = codes.view(np.int8)[:, : len(terms)] / LEVELS
            values[slots] = fresh = self.ensemble.values(states).astype(np.float32)
            keys[slots] = codes
            out[:, missed] = fresh[which].T
        return out


@compiled
def _encode(terms: Array, words: int) -> tuple[Array, Array]:
    """Each agent's rounded terms, a byte each, and the slot that they hash to."""
    count = terms.shape[1]
    codes, slots = np.zeros((words, count), np.uint64), np.zeros(count, np.uint64)
    for row in range(len(terms)):
        line, word, shift = terms[row], codes[row // 8], np.uint64(8 * (row % 8))
        for i in range(count):
            word[i] |= np.uint64(np.int32(np.rint(line[i] * np.float32(LEVELS))) & 0xFF) << shift
    for word in codes:
        for i in range(count):
            slots[i] = (slots[i] ^ word[i] ^ (word[i] >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
    for i in range(count):
        slots[i] >>= np.uint64(64 - SLOT_BITS)
    return codes, slots


@compiled
def _recall(terms: Array, keys: Array, values: Array) -> tuple[Array, Array, Array, Array, Array]:
    """The known values; the agents that missed, and the new state of each; those states and their slots."""
    count, words, action_count = terms.shape[1], keys.shape[1], values.shape[1]
    codes, slots = _encode(terms, words)
    out = np.empty((action_count, count), np.float32)
    known = np.ones(count, np.bool_)
    for word in range(words):
        for i in range(count):
            known[i] &= keys[slots[i], word] == codes[word, i]
    for action in range(action_count):
        for i in range(count):
            out[action, i] = values[slots[i], action]
    missed, which, firsts = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.int64)
    recent = np.full(1024, -1)
    misses = new = 0
    for i in range(count):
        if known[i]:
            continue
        slot = slots[i]
        twin = recent[slot & np.uint64(1023)]
        for word in range(words):
            if twin >= 0 and codes[word, firsts[twin]] != codes[word, i]:
                twin = -1
        if twin < 0:
            twin = recent[slot & np.uint64(1023)] = new
            firsts[new] = i
            new += 1
        missed[misses], which[misses] = i, twin
        misses += 1
    new_codes, new_slots = np.empty((new, words), np.uint64), np.empty(new, np.int64)
    for n in range(new):
        new_slots[n] = slots[firsts[n]]
        for word in range(words):
            new_codes[n, word] = codes[word, firsts[n]]
    return out, missed[:misses], which[:misses], new_codes, new_slots
