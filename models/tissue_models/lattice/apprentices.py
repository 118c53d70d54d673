"""A cell type in training: which of its cells explore, and the transitions that it learns from."""

import math
from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np

from tissue.kernels import Array
from tissue.lattice.cells import Population
from tissue.lattice.decisions import Decisions
from tissue.lattice.model import LatticeModel
from tissue_learning.lookup import Lookup
from tissue_learning.memory import Transitions
from tissue_learning.outcomes import OutcomeLearner, Steps
from tissue_learning.qlearning import Options, QLearner
from tissue_models.lattice.settings import Training

WATCHED = 200  # cells of a type whose transitions are taken in one tick
FOLLOWED = 5000  # the same, where rewards come by chance
HELD_OUT_PROBES = 3  # for each one trained on


class Watch(NamedTuple):
    ids: Array
    states: Array
    allowed: Array
    actions: Array
    rewards: Array


def _options(training: Training) -> Options:
    return Options(**{each.name: getattr(training, each.name) for each in fields(Options)})


class Apprentice:
    """One cell type that learns from its rules' rewards."""

    def __init__(self, decisions: Decisions, training: Training, seed: int) -> None:
        self._decisions, self._cells, self._training = decisions, decisions.cells, training
        self._rng = np.random.default_rng(seed)
        self._bits = 1 << np.arange(len(self._cells.phenotypes))
        self._watch: Watch | None = None
        # The reward of each phenotype from each rule alone, far above its threshold and then far below.
        rules = np.eye(len(decisions.rules), dtype=np.float32)
        self._weights = np.abs(decisions.rewards(np.hstack([rules, -rules])))
        scale = 2 * float(self._weights.max(initial=0)) or 1.0
        deaths = [
            index
            for index, each in enumerate(self._cells.settings.phenotypes.values())
            if each.action == "die"
        ]
        self.learner = QLearner(len(self._bits), _options(training), seed, scale, deaths)
        if count := min(training.probes, 20 * len(self._bits) * max(1, len(decisions.rules))):
            self.learner.keep(self._probes(count), self._probes(HELD_OUT_PROBES * count))
        self.learner.sweep()

    def enter(self, model: LatticeModel) -> None:
        """Start an episode."""
        self._decisions, self._watch = model.decisions[self._cells.name], None
        self._cells, self._decisions.policy = self._decisions.cells, Lookup(self.learner.estimate)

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


class Survivor:
    """One cell type that is also rewarded for what befalls it: offspring, survival and death."""

    def __init__(self, decisions: Decisions, training: Training, seed: int, time_step: float) -> None:
        self._decisions, self._training, self._time_step = decisions, training, time_step
        rewards = decisions.cells.settings.rewards
        assert rewards is not None
        self._rewards, self._rng = rewards, np.random.default_rng(seed)
        discount = math.exp(-time_step / rewards.horizon) if rewards.horizon else 0.0
        options = replace(_options(training), discount=discount)
        self.learner = OutcomeLearner(len(decisions.cells.phenotypes), options, seed)
        self._watch: Watch | None = None
        self._fates: dict[str, list[Array]] = {}

    def enter(self, model: LatticeModel) -> None:
        self._decisions, self._watch = model.decisions[self._decisions.cells.name], None
        self._decisions.policy = Lookup(self.learner.estimate)
        model.cells.watchers.append(self._note)

    def _note(self, fate: str, cells: Population, rows: Array) -> None:
        if cells is self._decisions.cells:
            self._fates.setdefault(fate, []).append(cells["id"][rows])

    def _met(self, fate: str, ids: Array) -> Array:
        return np.isin(ids, np.concatenate(self._fates.get(fate, [np.empty(0, np.int64)])))

    def refit(self) -> None:
        self.learner.sweep()
        self._decisions.policy = Lookup(self.learner.estimate)

    def attend(self) -> None:
        decisions, cells, rewards = self._decisions, self._decisions.cells, self._rewards
        if watch := self._watch:
            next_states, next_open = watch.states.copy(), np.zeros_like(watch.allowed)
            rows = cells.rows_of(watch.ids)
            which = np.searchsorted(watch.ids, cells["id"][rows])
            next_states[which], next_open[which] = decisions.terms(rows).T, cells["open"][rows]
            alive = (next_open != 0) | self._met("changed_type", watch.ids)
            earned = watch.rewards + rewards.offspring * self._met("divided", watch.ids)
            earned += np.where(alive, rewards.survival * self._time_step, rewards.death)
            self.learner.observe(
                Steps(watch.states, watch.allowed, watch.actions, earned, next_states, next_open)
            )
        self._fates.clear()
        rows = self._rng.choice(len(cells), min(FOLLOWED, len(cells)), replace=False)
        rows = rows[np.argsort(cells["id"][rows])]
        # Until there is an estimate, every cell explores.
        share = self._training.outcome_explorers if self.learner.estimate.members else 1.0
        explorers = np.flatnonzero(self._rng.random(len(cells)) < share)
        allowed = cells["open"][explorers, None] >> np.arange(len(cells.phenotypes)) & 1
        cells["phenotype"][explorers] = (allowed * (1 + self._rng.random(allowed.shape))).argmax(axis=1)
        terms, chosen = decisions.terms(rows), cells["phenotype"][rows]
        earned = decisions.rewards(terms)[chosen, np.arange(len(rows))].astype(float)
        self._watch = (
            Watch(cells["id"][rows], terms.T, cells["open"][rows], chosen, earned) if len(rows) else None
        )
