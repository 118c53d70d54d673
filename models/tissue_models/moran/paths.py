"""Most probable paths: the likeliest move at each step, but never to stay or to step straight back."""

from typing import NamedTuple

import numpy as np

from tissue.kernels import Array
from tissue_models.moran.game import STAY, Game, shifts_within


class Path(NamedTuple):
    """`doses` has a row for each step, one fewer than `states`."""

    states: Array
    doses: Array
    reached: bool


def likeliest(game: Game, states: Array, previous: Array, doses: Array) -> Array:
    """Rounding lets moves that tie, as mirror images do, go to the first on any machine."""
    ahead = game.successors[states, :STAY]
    chances = np.where(ahead == previous[:, None], -1.0, game.chances(doses, states)[:, :STAY].round(12))
    return np.asarray(ahead[np.arange(len(states)), chances.argmax(axis=1)])


def follow(game: Game, table: Array, start: int) -> Path:
    """The path under a policy, until it stops or would go round a loop again."""
    states, taken = [start, start], set()
    while not game.stopped[states[-1]] and (link := (states[-2], states[-1])) not in taken:
        taken.add(link)
        previous, state = np.array(link)[:, None]
        states.append(int(likeliest(game, state, previous, table[state])[0]))
    return Path(np.array(states[1:]), table[states[1:-1]], bool(game.target[states[-1]]))


def replay(game: Game, table: Array, path: Path, radius: int) -> Array:
    """For each distance up to `radius`: the share of nearby starts that the path's doses bring home.

    The sequence goes on for N steps past the target, or a start one cell further off would always fall short.
    """
    sequence, (last, end) = list(path.doses), path.states[[max(len(path.doses) - 1, 0), -1], None]
    for _ in range(game.cells):
        sequence.append(table[end[0]])
        last, end = end, likeliest(game, end, last, table[end])
    shifts = shifts_within(radius)
    counts = game.counts[path.states[0]] + shifts
    inside = counts.min(axis=1) > 0
    states = previous = game.number(counts[inside])
    for doses in sequence:
        states, previous = (
            np.where(game.stopped[states], states, likeliest(game, states, previous, doses)),
            states,
        )
    distance = abs(shifts[inside]).max(axis=1)
    return np.array([game.target[states[distance <= reach]].mean() for reach in range(1, radius + 1)])
