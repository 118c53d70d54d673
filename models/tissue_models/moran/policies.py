"""The game's policies: built by a rule, solved exactly, or learned from a reward."""

import math

import numpy as np

from tissue.kernels import Array
from tissue.scenario.base import Progress
from tissue_learning import chains
from tissue_models.moran.controllers import Policy
from tissue_models.moran.game import Game, shifts_within
from tissue_models.moran.settings import (
    Homogenized,
    Learning,
    Optimal,
    PolicyOptions,
    ResistanceGame,
    Rewarded,
)

FAVORING = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0]])  # the doses that favor S, R1 and R2
CURVE_POINTS = 200


def rewards(game: Game, name: str) -> Array:
    """What reaching each state earns: 1 in the target, and less further out."""
    outside = {
        "two_region": -1.0,
        "three_region": np.where(game.entropy >= 1.08, 0.0, -1.0),
        "four_region": np.select([game.entropy >= 1.08, game.entropy >= 1.05], [0.0, -0.5], -1.0),
        "band": np.where(20 * game.counts.min(axis=1) <= game.cells, -1.0, 0.0),
        "edge": np.where(game.edge, -1.0, 0.0),
    }
    return np.where(game.target, 1.0, np.asarray(outside[name]))


def six_zone(game: Game) -> Array:
    """The mean of the doses that favor each type below a third of the cells. At the very center, none."""
    rare = 3 * game.counts < game.cells
    return np.asarray(rare @ FAVORING / np.maximum(rare.sum(axis=1, keepdims=True), 1))


def optimal(game: Game, dose_cost: float) -> Array:
    """Where a trial would be over, an estimate may still be; there the policy raises the expected entropy."""
    chances = game.chances_by_action()
    evening = (chances * game.entropy[game.successors]).sum(axis=2).argmax(axis=0)
    costs = dose_cost * game.actions.sum(axis=1)
    return np.asarray(
        game.actions[
            chains.best_policy(game.successors, chances, game.stopped, game.target * 1.0, costs, evening)
        ]
    )


def homogenize(game: Game, q: Array, options: Homogenized) -> Array:
    """Smooth a learned policy over each state's neighbors, and round the doses to halves."""
    weights = q.T if options.average == "values" else np.eye(len(q))[q.argmax(axis=0)]
    total, own = np.zeros_like(weights), np.arange(len(weights))
    for shift in shifts_within(options.radius):
        neighbors = game.shifted(shift)
        total += weights[neighbors] * (neighbors != own)[:, None]
    sums = total.sum(axis=1, keepdims=True)
    shares = np.divide(total, sums, out=np.full_like(total, 1 / len(q)), where=sums != 0)
    return np.asarray((2 * shares @ game.actions).round() / 2)


def _learn(
    process: chains.Process, q: Array, options: Learning, settings: ResistanceGame, progress: Progress
) -> Array:
    game, curve = settings.chain, []
    rates = np.geomspace(
        options.learning_rate, options.final_learning_rate or options.learning_rate, options.sweeps
    )
    # The target does not end an episode, so now and then one has to begin again by chance.
    wander = chains.Wander(game.starts, game.edge, options.exploration, 1 / game.cells)
    batch, rng = math.ceil(options.sweeps / CURVE_POINTS), np.random.default_rng(settings.seed)
    for done, change in chains.learn(
        process, q, rates, batch, rng, wander if options.updates == "asynchronous" else None
    ):
        curve.append((done, change))
        progress("Training", done, options.sweeps)
    return np.array(curve)


def build_policy(options: PolicyOptions, settings: ResistanceGame, progress: Progress) -> Policy:
    game, most = settings.chain, settings.dose_row(None)
    if isinstance(options, Optimal):
        return Policy(settings, optimal(game, options.dose_cost))
    if not isinstance(options, Rewarded):
        return Policy(settings, six_zone(game) * most)
    costs = options.dose_cost * game.actions.sum(axis=1)
    process = chains.Process(
        game.successors, game.chances_by_action(), rewards(game, options.reward), costs, options.discount
    )
    q, curve = np.zeros(process.chances.shape[:2]), None
    if isinstance(options, Learning):
        curve = _learn(process, q, options, settings, progress)
    else:
        chains.expected_sweeps(process, q, math.ceil(math.log(1e-16) / math.log(max(options.discount, 0.5))))
    table = (
        homogenize(game, q, options).clip(0, most)
        if isinstance(options, Homogenized)
        else game.actions[q.argmax(axis=0)]
    )
    return Policy(settings, table, q, curve)
