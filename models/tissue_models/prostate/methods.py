"""The ways to forecast one record, behind one call."""

from typing import NamedTuple

import numpy as np

from tissue.kernels import Array
from tissue_models.prostate import paper, pooled
from tissue_models.prostate.dynamics import states_on, types
from tissue_models.prostate.posterior import Posterior
from tissue_models.prostate.prior import Prior
from tissue_models.prostate.records import Record


class Forecast(NamedTuple):
    """`psa`, `low` and `high` have a value for each row of the record; only `pooled` gives an interval."""

    psa: Array
    low: Array
    high: Array
    parameters: Array  # a column a draw: many, the one best fit, or none for replay
    cost: float = np.nan

    @property
    def type_chances(self) -> Array:
        return np.bincount(types(self.parameters), minlength=3) / self.parameters.shape[1]


def forecast(
    record: Record, prior: Prior, method: str = "pooled", *, observed: bool = True, seed: int = 0
) -> Forecast:
    """Fit the PSA values that the record has, and forecast every row.

    `observed` says that the schedule is what doctors did on seeing PSA, and not a plan.
    """
    blank = np.full(len(record.day), np.nan)
    if method == "replay":
        return Forecast(replay(record), blank, blank, np.empty((13, 0)))
    if method == "pooled":
        rng = np.random.default_rng(seed)
        posterior = Posterior(record, prior, rng)
        median, low, high = pooled.forecast(posterior, prior.cycles, observed, rng).T
        return Forecast(median, low, high, posterior.parameters)
    best, cost = paper.fit(record, {"paper": prior, "no_prior": None}[method], seed)
    psa = states_on(best, record.time, record.switches, record.first_on).sum(axis=1)[:, 0]
    return Forecast(np.fmin(psa, 1e100), blank, blank, best, cost)


def replay(record: Record) -> Array:
    """Each later phase repeats the last one of its kind that has values, and holds that one's last value."""
    days, psa = record.measured
    levels, phases, seen = np.log1p(psa), record.phase_of(record.time), record.phase_of(days)
    result = np.interp(record.time, days, levels)
    for phase in range(seen[-1] + 1, phases[-1] + 1):
        if (alike := seen[(phase - seen) % 2 == 0]).size:
            start, end, rows = record.starts[alike[-1]], days[seen == alike[-1]][-1], phases == phase
            inside = (start <= days) & (days <= end)
            result[rows] = np.interp(
                record.time[rows] - record.starts[phase], days[inside] - start, levels[inside]
            )
    return np.asarray(np.expm1(result))
