"""The train phase: the tissue grows while some cells explore, and each type learns from its own cells."""

import numpy as np

from tissue.lattice.model import LatticeModel
from tissue.scenario.base import Progress
from tissue.workers import Workers
from tissue_learning.qlearning import early_stops_allowed
from tissue_models.lattice.apprentices import Apprentice, Survivor
from tissue_models.lattice.policy_file import LearnedPolicy
from tissue_models.lattice.settings import LearnedTissue

Apprentices = dict[str, Apprentice | Survivor]


def train(scenario: LearnedTissue, workers: Workers, progress: Progress) -> LearnedPolicy:
    return tune(explore(scenario, workers, progress), scenario, workers, progress)


def explore(scenario: LearnedTissue, workers: Workers, progress: Progress) -> Apprentices:
    training = scenario.policy.training
    length = training.steps * training.episodes
    progress("Training", 0, length)
    seeds = dict(
        zip(
            scenario.types,
            np.random.SeedSequence(training.seed).generate_state(len(scenario.types)).tolist(),
            strict=True,
        )
    )
    apprentices: Apprentices = {}
    with early_stops_allowed():
        for episode in range(training.episodes):
            model = LatticeModel(scenario.model_copy(update={"seed": training.seed + episode}), workers)
            for name in scenario.learners:
                if name not in apprentices:
                    common = model.decisions[name], training, seeds[name]
                    by_outcome = scenario.types[name].rewards
                    apprentices[name] = (
                        Survivor(*common, scenario.time_step) if by_outcome else Apprentice(*common)
                    )
                apprentices[name].enter(model)
            model.start()
            while True:
                for apprentice in apprentices.values():
                    apprentice.attend()
                if not model.running:
                    break
                # Early refits come sooner: an untrained Q would do harm for a whole period.
                done = episode * training.steps + model.tick
                if done % training.refit_every == 0 or (
                    done < training.refit_every and done.bit_count() == 1
                ):
                    workers.map(lambda apprentice: apprentice.refit(), apprentices.values())
                model.step()
                progress("Training", done + 1, length)
    return apprentices


def tune(
    apprentices: Apprentices, scenario: LearnedTissue, workers: Workers, progress: Progress
) -> LearnedPolicy:
    policy, total = LearnedPolicy({}, {}, {}), len(apprentices) * len(set(scenario.policy.training.kernels))
    with early_stops_allowed():
        tuned = iter(range(1, total + 1))
        progress("Tuning", 0, total)
        for name, apprentice in apprentices.items():
            outcome = apprentice.learner.finish(workers.map, lambda: progress("Tuning", next(tuned), total))
            policy.ensembles[name], policy.accounts[name] = outcome
            if record := apprentice.learner.record():
                policy.records[name] = record
        progress("Tuning", total, total)
    return policy
