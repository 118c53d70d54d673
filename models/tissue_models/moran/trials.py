"""Trials of the game. Each runs until it reaches the target or loses a type."""

import math
from typing import Any

import numpy as np

from tissue.dosing.cohort import Cohort
from tissue.draws import stream, uniforms
from tissue.kernels import Array
from tissue_models.moran.game import mean_step, moran_step, nearest
from tissue_models.moran.settings import ResistanceGame

TRACED = 3  # trials whose every step is kept, to be drawn


class Tumors(Cohort):
    """A trial costs -1 if it succeeds and 1 if it fails, which is what a Gymnasium agent is paid on."""

    settings: ResistanceGame
    saved = ("succeeded", "failed", "steps", "traces")

    def __init__(self, settings: ResistanceGame, seed: int, patients: Array) -> None:
        self._game = game = settings.chain
        if settings.patients.start:
            counts = np.tile(settings.patients.start, (len(patients), 1))
        else:
            draws = uniforms(stream(seed, 0, "start"), patients, 0)
            counts = game.counts[game.starts[(draws * len(game.starts)).astype(np.int64)]]
        super().__init__(settings, seed, patients, counts.astype(float))
        self.succeeded, self.failed = np.zeros((2, len(patients)), bool)
        self.steps = np.zeros(len(patients), np.int64)
        self.traces = [self.state[:TRACED].copy()]
        self._settle()

    def move(self, who: Array) -> None:
        if self.settings.game.dynamics == "replicator":
            mean_step(self._game.contest, self.state, self.doses, who)
        else:
            key = stream(self.seed, self.tick, "birth and death")
            moran_step(self._game.contest, self.state, self.doses, who, self.patients, key)
        if who[0] < TRACED:
            self.traces.append(self.state[:TRACED].copy())

    def advance(self) -> None:
        self.steps[self.followed] += 1
        super().advance()
        self._settle()

    def _settle(self) -> None:
        states = nearest(self._game.cells, self.state, self.followed)
        if (over := np.flatnonzero(self._game.stopped[states])).size:
            who, won = self.followed[over], self._game.target[states[over]]
            self.succeeded[who], self.failed[who] = won, ~won
            self.cost[who] += np.where(won, -1.0, 1.0)
            self.end(who, follow=False)

    def record(self) -> dict[str, float]:
        return super().record() | {
            "succeeded": float(self.succeeded.mean()),
            "failed": float(self.failed.mean()),
        }

    def outcomes(self) -> dict[str, Array]:
        return {
            "succeeded": self.succeeded * 1,
            "failed": self.failed * 1,
            "steps": self.steps,
        } | super().outcomes()

    def summary(self) -> dict[str, Any]:
        summary = super().summary()
        success = summary.pop("succeeded")
        del summary["failed"], summary["cost"]
        return {
            "success_probability": success,
            "exact": False,
            "simulated_success": success,
            "standard_error": math.sqrt(success * (1 - success) / len(self.state)),
            "unfinished_share": float(np.mean(~self.succeeded & ~self.failed)),
        } | summary
