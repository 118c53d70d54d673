"""The test phase: a lattice model whose cells take the phenotype of highest learned value."""

import logging
from pathlib import Path

from tissue.dosing.controllers import Controller
from tissue.errors import ScenarioError
from tissue.lattice.lottery import even_odds
from tissue.lattice.model import LatticeModel
from tissue.scenario.base import Progress
from tissue.workers import Workers
from tissue_learning.lookup import Lookup
from tissue_models.lattice.policy_file import LearnedPolicy, read_policy, write_policy
from tissue_models.lattice.reuse import cached_policy, training_scenario
from tissue_models.lattice.settings import LearnedTissue
from tissue_models.lattice.training import train
from tissue_models.lattice.transitions import write_transitions

GOOD_F_MEASURE = 0.9


class LearnedModel(LatticeModel):
    def __init__(
        self,
        settings: LearnedTissue,
        workers: Workers,
        progress: Progress,
        controllers: dict[str, Controller] | None = None,
    ) -> None:
        self.policy, origin = _obtain_policy(settings, workers, progress)
        super().__init__(settings, workers, controllers)
        self.provenance["policy"] = origin
        for name in settings.learners if settings.policy.kind == "random" else ():
            for arm in self.arms.values():
                arm.decisions[name].odds = even_odds(arm.cells[name])
        for name, ensemble in self.policy.ensembles.items():
            lookup = Lookup(ensemble)
            for arm in self.arms.values():
                arm.decisions[name].policy = lookup
            f_measure = self.policy.accounts[name].get("score", {}).get("f_measure", 0.0)
            self.provenance.setdefault("policy_f_measure", {})[name] = f_measure
            if f_measure < GOOD_F_MEASURE:
                advice = 'Raise policy.training.samples and probes, or set policy.kind = "rules".'
                logging.getLogger("tissue").warning(
                    f"{name} cells learned poorly (F = {f_measure:.2f}). {advice}"
                )

    def open_outputs(self, folder: Path) -> None:
        super().open_outputs(folder)
        if self.policy.ensembles:
            write_policy(folder / "policy.npz", self.policy, self.settings)
        if self.policy.records:
            write_transitions(folder / "transitions.parquet", self.policy, self.settings)


def _obtain_policy(
    settings: LearnedTissue, workers: Workers, progress: Progress
) -> tuple[LearnedPolicy, str]:
    if settings.policy.kind != "learned" or not settings.learners:
        return LearnedPolicy({}, {}, {}), "random" if settings.policy.kind == "random" else "rules"
    if settings.policy.file:
        return read_policy(Path(settings.policy.file), settings), "file"
    path = cached_policy(settings)
    try:
        return read_policy(path, settings), "reused"
    except ScenarioError:  # not there yet, or damaged
        policy = train(training_scenario(settings), workers, progress)
    write_policy(path, policy, settings)
    return policy, "trained"
