"""A finite Markov decision process in which each state has a few successors: exact answers, and Q-learning.

`successors[s, m]` is where move m leads from state s, and `chances[a, s, m]` its probability under action a.
Q has a row an action, and is updated on the reward of the state reached:

    Q(a, s) <- Q(a, s) + α [r(s') - cost(a) + γ max Q(·, s') - Q(a, s)]
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from tissue_learning.lookup import compiled
from tissue_learning.svr import Array

MAX_ITERATIONS = 200


class Process(NamedTuple):
    successors: Array
    chances: Array
    rewards: Array
    costs: Array
    discount: float


def accumulate(successors: Array, chances: Array, stopped: Array, gains: Array) -> Array:
    """The expected sum of `gains` along the way from each state, up to and including the first `stopped` one.

    `chances` is one policy's, and `gains` may have several columns. It is one sparse solve.
    """
    count, moves = successors.shape
    rows = np.repeat(np.arange(count), moves)
    onward = sparse.csc_array(
        ((chances * ~stopped[:, None]).ravel(), (rows, successors.ravel())), (count, count)
    )
    system = sparse.eye_array(count, format="csc") - onward
    return np.asarray(splu(system, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.0).solve(gains))


def best_policy(
    successors: Array, chances: Array, stopped: Array, prizes: Array, costs: Array, first: Array
) -> Array:
    """By policy iteration from `first`: the most expected prize on stopping, less the actions' costs."""
    policy, states = first.copy(), np.arange(len(first))
    for _ in range(MAX_ITERATIONS):
        values = accumulate(
            successors, chances[policy, states], stopped, np.where(stopped, prizes, -costs[policy])
        )
        q = (chances * values[successors]).sum(axis=2) - costs[:, None]
        # A tie keeps the present action, or rounding would swap them for ever.
        better = ~stopped & (q.max(axis=0) > q[policy, states] + 1e-13)
        if not better.any():
            break
        policy[better] = q.argmax(axis=0)[better]
    return policy


def expected_sweeps(process: Process, q: Array, sweeps: int) -> None:
    """Value iteration: the update with α = 1 and its expectation in place of a sample."""
    for _ in range(sweeps):
        worth = process.rewards + process.discount * q.max(axis=0)
        q[:] = np.einsum("asm,sm->as", process.chances, worth[process.successors]) - process.costs[:, None]


def learn(
    process: Process,
    q: Array,
    rates: Array,
    batch: int,
    rng: np.random.Generator,
    wander: "Wander | None" = None,
) -> Iterator[tuple[int, float]]:
    """Update `q` in place, with one of `rates` a sweep. Yield the sweeps done, and the last one's Σ|ΔQ|.

    A synchronous sweep tries each action once in each state. With `wander`, a sweep is as many updates
    along ε-greedy episodes.
    """
    # The draw is 31 random bits, so these are the chances to within 2^-31.
    limits = np.minimum(process.chances.cumsum(axis=2)[:, :, :-1] * 2.0**31, 2**31 - 1).astype(np.int32)
    by_move, successors = (
        tuple(limits.transpose(2, 0, 1).copy()),
        process.successors.astype(np.uint32),
    )
    salts = rng.integers(2**32, size=q.shape, dtype=np.uint32)
    state = -1

    def run(some: Array) -> None:
        nonlocal state
        if wander is None:
            _sweep(
                process,
                successors,
                by_move,
                q,
                some,
                salts,
                rng.integers(2**32, size=len(some), dtype=np.uint32),
            )
        else:
            state = _wander(process, wander, limits, q, some, state, rng)

    for first in range(0, len(rates), batch):
        some = rates[first : first + batch]
        run(some[:-1])
        before = q.copy()
        run(some[-1:])
        yield first + len(some), float(abs(q - before).sum())


class Wander(NamedTuple):
    """An episode begins in one of `starts`, and ends in a `stopped` state or by the chance `restart`."""

    starts: Array
    stopped: Array
    exploration: float
    restart: float


@compiled
def _sweep(
    process: Process,
    successors: Array,
    limits: tuple[Array, ...],
    q: Array,
    rates: Array,
    salts: Array,
    keys: Array,
) -> None:
    # `limits` is a tuple so that the loop over moves unrolls, and every loop but the last is vectorized.
    actions, count = q.shape
    worth, moves = np.empty(count), np.empty(count, np.uint32)
    rewards, discount, flat = process.rewards, process.discount, successors.ravel()
    for sweep in range(rates.size):
        rate, key = rates[sweep], keys[sweep]
        for s in range(count):
            worth[s] = q[0, s]
        for a in range(1, actions):
            for s in range(count):
                worth[s] = max(worth[s], q[a, s])
        for s in range(count):
            worth[s] = rewards[s] + discount * worth[s]
        for a in range(actions):
            for s in range(count):
                x = np.uint32(salts[a, s] + key)  # mixed by MurmurHash3's finalizer
                x = np.uint32(np.uint32(x ^ (x >> np.uint32(16))) * np.uint32(0x85EBCA6B))
                x = np.uint32(np.uint32(x ^ (x >> np.uint32(13))) * np.uint32(0xC2B2AE35))
                draw, move = np.int32(x >> np.uint32(1)), s * (len(limits) + 1)
                for m in range(len(limits)):
                    move += draw >= limits[m][a, s]
                moves[s] = move
            cost = process.costs[a]
            for s in range(count):
                q[a, s] += rate * (worth[flat[moves[s]]] - cost - q[a, s])


@compiled
def _wander(
    process: Process,
    wander: Wander,
    limits: Array,
    q: Array,
    rates: Array,
    state: int,
    rng: np.random.Generator,
) -> int:
    actions, (successors, _, rewards, costs, discount) = q.shape[0], process
    starts, stopped, exploration, restart = wander
    for rate in rates:
        draws = rng.random((q.size, 2))
        for n in range(q.size):
            draw, bits = draws[n, 0], int(draws[n, 1] * 2.0**31)
            if state < 0 or draw > 1 - restart:
                state = starts[int(rng.random() * starts.size)]
            action = 0
            for a in range(1, actions):
                action = a if q[a, state] > q[action, state] else action
            if draw < exploration:
                action = min(int(draw / exploration * actions), actions - 1)
            move = 0
            for m in range(limits.shape[2]):
                move += bits >= limits[action, state, m]
            later = successors[state, move]
            future = q[0, later]
            for a in range(1, actions):
                future = max(future, q[a, later])
            # Nothing is learned in a stopped state, so it is worth its own reward for ever.
            if stopped[later]:
                future = rewards[later] / (1 - discount)
            q[action, state] += rate * (rewards[later] - costs[action] + discount * future - q[action, state])
            state = -1 if stopped[later] else later
    return state
