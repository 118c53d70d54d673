"""Dosing a trial: by a policy on an estimate of its state, or by chance."""

import numpy as np

from tissue.dosing.cohort import put_rows
from tissue.dosing.controllers import Controller, Visit
from tissue.draws import stream, uniforms
from tissue.kernels import Array
from tissue_models.moran.game import mean_step, nearest
from tissue_models.moran.paths import likeliest
from tissue_models.moran.settings import TYPES, ResistanceGame


class Policy(Controller):
    """`table` has a pair of doses for each state. Between biopsies the state is estimated.

    A learned one also has `q`, a row an action, and `convergence`, rows of a sweep and its sum of |ΔQ|.
    """

    saved = ("_counts", "_doses", "_states", "_previous")

    def __init__(
        self, settings: ResistanceGame, table: Array, q: Array | None = None, convergence: Array | None = None
    ):
        self.table, self.q, self.convergence = table, q, convergence
        self._game, self._estimate = settings.chain, settings.observation.estimate
        self._columns = [settings.observed.index(name) for name in TYPES]
        self._noisy = bool(settings.observation.noise or settings.observation.relative_noise)
        self._estimating = settings.visit_ticks > 1 and self._estimate != "hold"
        self._counts, self._doses = (
            np.zeros((settings.patient_count, 3)),
            np.zeros((settings.patient_count, 2)),
        )
        self._states, self._previous = np.zeros((2, settings.patient_count), np.int64)

    def decide(self, visit: Visit) -> Array | None:
        game, who = self._game, visit.patients
        if visit.seen is not None:
            seen = visit.seen[:, self._columns]
            states = game.number(seen) if self._noisy else nearest(game.cells, seen, np.arange(len(who)))
            if self._estimating:
                self._counts[who], self._states[who], self._previous[who] = (
                    game.counts[states],
                    states,
                    states,
                )
        elif self._estimate == "mean_field":
            mean_step(game.contest, self._counts, self._doses, who)
            states = nearest(game.cells, self._counts, who)
        elif self._estimate == "path":
            now = self._states[who]
            states = likeliest(game, now, self._previous[who], self.table.take(now, axis=0))
            self._states[who], self._previous[who] = states, now
        else:
            return None
        doses = self.table.take(states, axis=0)
        if self._estimating:
            put_rows(self._doses, who, doses)
        return doses

    def learned(self) -> dict[str, Array]:
        values = {} if self.q is None else {"q": self.q, "dose_set": self._game.actions}
        return {"counts": self._game.counts, "doses": self.table} | values


class Lottery(Controller):
    """A pair from the dose set, drawn afresh on every step."""

    def __init__(self, settings: ResistanceGame) -> None:
        self._actions, self._seed = settings.chain.actions, settings.seed or 0

    def decide(self, visit: Visit) -> Array:
        draws = uniforms(stream(self._seed, visit.tick, "random doses"), visit.patients, 0)
        return self._actions.take((draws * len(self._actions)).astype(np.int64), axis=0)
