"""The parameters that a record allows, and the ways in which the patient departs from the model.

PSA is handled as a level, log(PSA + 0.3): errors are relative where it is high, and an assay's floor
makes little difference. The departures are a Student-t process with four parts: a shape that recurs in
every phase of one kind, a shift of each phase, slow wandering, and the assay's noise.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from tissue.kernels import Array
from tissue_learning.tempering import temper
from tissue_models.prostate.dynamics import courses, states_on, steps
from tissue_models.prostate.names import NAMES
from tissue_models.prostate.prior import TAILS, Prior
from tissue_models.prostate.records import MAX_PSA, Record

OFFSET = 0.3  # ng/ml
DRAWS, MOVES = 1000, 8
# Standard deviations of a level, and the days over which each part changes.
SHAPE, SHAPE_DAYS = 0.18, 70
SHIFT, SHIFT_DAYS = 0.2, 80
WANDER, WANDER_DAYS = 0.14, 70
ASSAY, NOISE_TAILS = 0.11, 6


def level(psa: Array | float) -> Array:
    return np.asarray(np.log(np.fmin(psa, MAX_PSA) + OFFSET))  # an overflow is NaN, which `fmin` drops


def psa_at(levels: Array) -> Array:
    return np.asarray((np.exp(levels.clip(max=20)) - OFFSET).clip(0, MAX_PSA))


class Points(NamedTuple):
    """Times as a phase and the days since it began, which may go past its real end."""

    phase: Array
    since: Array


class Posterior:
    """`parameters` has a column a draw. Nothing after the last PSA value is used."""

    def __init__(self, record: Record, prior: Prior, rng: np.random.Generator) -> None:
        self.record = record
        days, psa = record.measured
        self.last = int(days[-1])
        phase, levels = record.phase_of(days), level(psa)
        noise = ASSAY**2 + _spikes(levels, phase) ** 2
        # A value on the day of a switch ends one phase and starts the next. Each gets half its weight.
        twice = np.isin(days, record.switches) & (days < self.last)
        noise = np.append(noise * (1 + twice), 2 * noise[twice])
        phase, days = np.append(phase, phase[twice] + 1), np.append(days, days[twice])
        self.points, levels = Points(phase, days - record.starts[phase]), np.append(levels, levels[twice])
        factor = np.linalg.cholesky(self._covariance(self.points, self.points) + np.diag(noise))
        self._whitening = solve_triangular(factor, np.eye(len(days)), lower=True)
        gaps, treated, places = steps(days, record.switches, record.first_on)

        def misfit(parameters: Array) -> Array:
            modeled = level(courses(parameters, gaps, treated).sum(axis=1))[places]
            return np.asarray(self._whitening @ (levels[:, None] - modeled))

        def likelihood(scores: Array) -> Array:
            squares = np.square(misfit(prior.parameters(scores))).sum(axis=0)
            return np.asarray(-(NOISE_TAILS + len(days)) / 2 * np.log1p(squares / NOISE_TAILS))

        scores = temper(rng.standard_t(TAILS, (len(NAMES), DRAWS)), _density, likelihood, rng, MOVES)
        self.parameters = prior.parameters(scores)
        self._misfit = misfit(self.parameters)
        # How noisy this patient is, relative to the usual.
        squares = NOISE_TAILS + np.square(self._misfit).sum(axis=0)
        self.noisiness = np.sqrt(squares / rng.chisquare(NOISE_TAILS + len(days), DRAWS))
        self._luck = rng.standard_normal(DRAWS) * self.noisiness

    def states(self, days: Array) -> Array:
        states = states_on(self.parameters, days, self.record.switches, self.record.first_on)
        return np.asarray(np.fmin(states, MAX_PSA))

    def levels(self, days: Array) -> Array:
        """The level without the assay's noise, as [day, draw], on days up to the last value."""
        phase = self.record.phase_of(days)
        departures = self.departures(Points(phase, days - self.record.starts[phase]))
        return np.asarray(level(self.states(days).sum(axis=1)) + departures)

    def departures(self, points: Points) -> Array:
        """From the model's level, as [point, draw]."""
        links = self._covariance(points, self.points) @ self._whitening.T
        left = np.diag(self._covariance(points, points)) - np.square(links).sum(axis=1)
        return np.asarray(links @ self._misfit + np.outer(np.sqrt(left.clip(0)), self._luck))

    def _covariance(self, a: Points, b: Points) -> Array:
        apart, lag = np.abs(a.phase[:, None] - b.phase), a.since[:, None] - b.since
        shape = (apart % 2 == 0) * 0.9**apart * np.exp(-0.5 * (lag / SHAPE_DAYS) ** 2)
        shift = (apart == 0) * np.outer(np.expm1(-a.since / SHIFT_DAYS), np.expm1(-b.since / SHIFT_DAYS))
        starts = self.record.starts
        wander = np.exp(-np.abs(starts[a.phase][:, None] - starts[b.phase] + lag) / WANDER_DAYS)
        # A phase that is carried past its end shares nothing with the phases that really followed.
        ends = np.append(self.record.switches, np.inf)
        ends[ends >= self.last] = np.inf  # the later schedule must not be known
        wander *= (apart == 0) | (starts[a.phase] + a.since <= ends[a.phase])[:, None]
        return np.asarray(SHAPE**2 * shape + SHIFT**2 * shift + WANDER**2 * wander)


def _density(scores: Array) -> Array:
    return np.asarray(-(TAILS + 1) / 2 * np.log((1 + np.square(scores) / TAILS).prod(axis=0)))


def _spikes(levels: Array, phase: Array) -> Array:
    """The extra noise of a value that stands far from both neighbors in its phase, as a typing slip does."""
    extra = np.zeros(len(levels))
    middle = np.median([levels[:-2], levels[1:-1], levels[2:]], axis=0) if len(levels) > 2 else levels[1:-1]
    extra[1:-1] = (phase[1:-1] == phase[2:]) * 2 * (np.abs(levels[1:-1] - middle) - 0.3).clip(0)
    return extra
