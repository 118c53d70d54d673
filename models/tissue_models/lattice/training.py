"""The train phase: the tissue grows while some cells explore, and each type learns from its own cells."""

from dataclasses import fields
from typing import NamedTuple

import numpy as np

from tissue.kernels import Array
from tissue.lattice.decisions import Decisions
from tissue.lattice.model import LatticeModel
from tissue.scenario.base import Progress
from tissue.workers import Workers
from tissue_learning.lookup import Lookup
from tissue_learning.memory import Transitions
from tissue_learning.qlearning import Options, QLearner, early_stops_allowed
from tissue_models.lattice.policy_file import LearnedPolicy
from tissue_models.lattice.settings import LearnedTissue, Training

WATCHED = 200  # cells of a type whose transitions are taken in one tick
HELD_OUT_PROBES = 3  # for each one trained on


class Watch(NamedTuple):
    ids: Array
    states: Array
    allowed: Array
    actions: Array
    rewards: Array


class Apprentice:
    """One cell type in training."""

    def __init__(self, decisions: Decisions, training: Training, seed: int) -> None:
        self._decisions, self._cells, self._training = decisions, decisions.cells, training
        self._rng = np.random.default_rng(seed)
        self._bits = 1 << np.arange(len(self._cells.phenotypes))
        self._watch: Watch | None = None
        options = {each.name: getattr(training, each.name) for each in fields(Options)}
        # The reward of each phenotype from each rule alone, far above its threshold and then far below.
        rules = np.eye(len(decisions.rules), dtype=np.float32)
        self._weights = np.abs(decisions.rewards(np.hstack([rules, -rules])))
        scale = 2 * float(self._weights.max(initial=0)) or 1.0
        deaths = [
            index
            for index, each in enumerate(self._cells.settings.phenotypes.values())
            if each.action == "die"
        ]
        self.learner = QLearner(len(self._bits), Options(**options), seed, scale, deaths)
        if count := min(training.probes, 20 * len(self._bits) * max(1, len(decisions.rules))):
            self.learner.keep(self._probes(count), self._probes(HELD_OUT_PROBES * count))
        self.refit()

    def _probes(self, count: int) -> Transitions:
        """Made-up states that persist for a step. They teach the rules that the tissue never sets off.

        Each starts on the milder side of every rule, and has some of its terms redrawn.
        """
        rng, rules = self._rng, len(self._decisions.rules)
        strength = self._weights.sum(axis=0)
        calm = np.where(strength[:rules] <= strength[rules:], 1.0, -1.0)
        redrawn = rng.random((count, rules)) < rng.uniform(0.2, 1, (count, 1))
        states = np.where(redrawn, np.tanh(rng.normal(0, 1.5, (count, rules))), calm).astype(np.float32)
        rewards = self._decisions.rewards(np.ascontiguousarray(states.T)).T
        allowed = np.ones((count, len(self._bits)), bool)
        return Transitions(states, allowed, np.arange(count) % len(self._bits), rewards, states, allowed)

    def refit(self) -> None:
        self.learner.sweep()
        self._decisions.policy = Lookup(self.learner.estimate)

    def _allowed(self, rows: Array | slice) -> Array:
        return self._cells["open"][rows, None] & self._bits != 0

    def attend(self) -> None:
        """Complete the last tick's transitions, then let cells explore, and watch some of them."""
        cells, decisions = self._cells, self._decisions
        if watch := self._watch:
            # A cell that has ended keeps its own state as the next.
            next_states, next_allowed = watch.states.copy(), watch.allowed.copy()
            rows = np.flatnonzero(np.isin(cells["id"], watch.ids, kind="table"))
            order = np.argsort(watch.ids)
            which = order[np.searchsorted(watch.ids, cells["id"][rows], sorter=order)]
            next_states[which], next_allowed[which] = decisions.terms(rows).T, self._allowed(rows)
            self.learner.observe(Transitions(*watch[1:], next_states, next_allowed))
        rows = self._rng.choice(len(cells), min(WATCHED, len(cells)), replace=False)
        self._explore(rows)
        terms = decisions.terms(rows)
        watch = Watch(
            cells["id"][rows],
            terms.T,
            self._allowed(rows),
            cells["phenotype"][rows],
            decisions.rewards(terms).T,
        )
        self._watch = watch if len(rows) else None

    def _explore(self, watched: Array) -> None:
        cells, training = self._cells, self._training
        rows: Array | slice
        if training.exploration == "softmax":
            rows = slice(None)
            preference = self._decisions.policy(self._decisions.terms()).T / training.temperature
        else:
            rows = watched[: min(self._rng.binomial(len(cells), training.explorers), WATCHED // 2)]
            preference = np.zeros((len(rows), len(self._bits)))
        # The largest after Gumbel noise is a draw from the softmax.
        noisy = np.where(self._allowed(rows), preference + self._rng.gumbel(size=preference.shape), -np.inf)
        cells["phenotype"][rows] = noisy.argmax(axis=1)


def train(scenario: LearnedTissue, workers: Workers, progress: Progress) -> LearnedPolicy:
    training = scenario.policy.training
    progress("Training", 0, training.steps)
    model = LatticeModel(scenario, workers)
    seeds = np.random.SeedSequence(training.seed).generate_state(len(model.decisions)).tolist()
    with early_stops_allowed():
        apprentices = {
            name: Apprentice(decisions, training, seed)
            for (name, decisions), seed in zip(model.decisions.items(), seeds, strict=True)
        }
        model.start()
        while True:
            for apprentice in apprentices.values():
                apprentice.attend()
            if not model.running:
                break
            # Early refits come sooner: an untrained Q would do harm for a whole period.
            if model.tick % training.refit_every == 0 or (
                model.tick < training.refit_every and model.tick.bit_count() == 1
            ):
                workers.map(Apprentice.refit, apprentices.values())
            model.step()
            progress("Training", model.tick, training.steps)

        policy, total = LearnedPolicy({}, {}), len(apprentices) * len(set(training.kernels))
        done = iter(range(1, total + 1))
        progress("Tuning", 0, total)
        for name, apprentice in apprentices.items():
            outcome = apprentice.learner.finish(workers.map, lambda: progress("Tuning", next(done), total))
            policy.ensembles[name], policy.accounts[name] = outcome
        progress("Tuning", total, total)
    return policy
