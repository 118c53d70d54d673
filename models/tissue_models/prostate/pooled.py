"""The default forecast: many futures, each the patient's own last cycle, drifted and pooled with the model.

Futures are followed a phase at a time. Doctors restart treatment when PSA is high and stop it when PSA is
low, so what they did before a day makes some futures likelier than others on that day.
"""

import numpy as np
from scipy.special import expit

from tissue.kernels import Array
from tissue_learning.tempering import resample
from tissue_models.prostate.dynamics import courses
from tissue_models.prostate.posterior import ASSAY, DRAWS, WANDER, Points, Posterior, level, psa_at
from tissue_models.prostate.prior import Cycles
from tissue_models.prostate.records import MAX_PSA

FUTURES = 3 * DRAWS
QUANTILES = np.array([0.5, 0.05, 0.95])
GRID = np.unique(np.rint(np.linspace(0, 1, 64) ** 3 * 8000).astype(np.int64))  # days into a phase

FULL_PHASE = 180  # days of values after which a phase replaces the one before as the pattern
BEND = 0.5  # the rise in level, past the values, by which growth has halved
MODEL_SHARE = (1.0, 4.0)  # of a beta distribution
PERSISTENCE = 0.7  # the share of a change in the pace of regrowth that the next cycle keeps
HEIGHT = 0.35  # the spread of the log of how far PSA regrows, at a given pace
DELAY = (5, 25)  # days by which regrowth starts later than it last did: the mean and the spread
SURPRISE = 0.15  # the spread of a change in level over a phase that none of these explains
RELAPSE = 0.2  # the chance, in each course, of resistance that nothing has foretold
RELAPSE_PACE = 0.5  # the log of how much faster PSA regrows after it
RESTART_SPREAD = 0.15  # the logistic scale of one patient's level at restarts
UNPROMPTED, UNPROMPTED_DAYS = 0.2, 500  # the share of restarts that PSA does not prompt, and their mean wait
HEEDLESS = 0.3  # the share of those that not even a far higher PSA brings forward
HABITS = (3.0, 30.0)  # ng/ml; a restart outside these had some other reason than a threshold
RESPONSE = 4.0  # ng/ml, above which a course is seldom ended
SHORTEST_BREAK = 45  # days; a shorter off period says nothing of when doctors restart


def forecast(posterior: Posterior, cycles: Cycles, observed: bool, rng: np.random.Generator) -> Array:
    """The median, 5th and 95th percentile of PSA for each row of the record."""
    record, result = posterior.record, np.empty((len(posterior.record.time), 3))
    past = record.time <= posterior.last
    noise = ASSAY * posterior.noisiness * rng.standard_t(5, DRAWS)
    result[past] = np.quantile(posterior.levels(record.time[past]) + noise, QUANTILES, axis=1).T
    futures, phases = Futures(posterior, cycles, rng), record.phase_of(record.time)
    for phase in range(futures.first, phases[-1] + 1):
        rows, start = np.flatnonzero(~past & (phases == phase)), record.starts[phase]
        futures.begin(bool(record.is_on(phase)), max(posterior.last - start, 0))
        for row in rows:
            since = record.time[row] - start
            result[row] = futures.quantiles(since, futures.lasting(since) if observed else np.ones(FUTURES))
        if phase < phases[-1]:
            length = record.switches[phase] - start
            futures.end(length, futures.ending(length) if observed else np.ones(FUTURES))
    return psa_at(result)


def _unrolled(parameters: Array, state: Array, on: bool) -> Array:
    """The states on `GRID` of a phase that starts from `state`."""
    gaps = np.diff(GRID, prepend=0)
    states = courses(np.vstack([state, parameters[3:]]), gaps, np.full(len(gaps), on, np.int64))
    return np.asarray(np.fmin(states, MAX_PSA))


def _read(curves: Array, days: Array | float, columns: Array) -> Array:
    """Curves on `GRID`, each read on a day of its own."""
    place = np.interp(days, GRID, np.arange(len(GRID)))
    low = np.minimum(place, len(GRID) - 2).astype(int)
    return np.asarray(curves[low, columns] * (low + 1 - place) + curves[low + 1, columns] * (place - low))


def _pattern(posterior: Posterior, on: bool, current: int, bend: Array) -> Array:
    """The level on `GRID` in the latest phases of one kind. With none yet, it is the model's."""
    record, points = posterior.record, posterior.points
    pattern, left = np.zeros((len(GRID), DRAWS)), 1.0
    phases = [phase for phase in range(current, -1, -1) if record.is_on(phase) == on]
    if not on and phases[-1:] == [0] and current:
        phases.pop()  # the time before the first course is no regrowth
    for phase in phases:
        span = points.since[points.phase == phase].max(initial=0)
        if share := left * (1 if phase == phases[-1] else min(1, span / FULL_PHASE)):
            states = _unrolled(posterior.parameters, posterior.states(record.starts[[phase]])[0], on)
            departures = posterior.departures(Points(np.full(len(GRID), phase), GRID))
            curve = level(states.sum(axis=1)) + departures
            # Past the values, the model's exponential rise is bent down, toward a line or a plateau.
            edge, room = _read(curve, span, np.arange(DRAWS)), bend * (2 if on else 1)
            if not on and phase == current:  # its rise to the usual restart is still to come
                edge = np.maximum(edge, level(2 * RESPONSE))
            rise = (curve - edge).clip(0) * (span < GRID)[:, None]
            pattern, left = pattern + share * (curve - rise + room * np.log1p(rise / room)), left - share
    return pattern


class Futures:
    """Every array has a value for each future. `_who` is the posterior draw that it descends from."""

    def __init__(self, posterior: Posterior, cycles: Cycles, rng: np.random.Generator) -> None:
        record, now = posterior.record, np.array([posterior.last])
        self._posterior, self._cycles, self._rng = posterior, cycles, rng
        self.first = int(record.phase_of(now)[0])
        bend = rng.lognormal(np.log(BEND), 1, DRAWS)
        self._patterns = {on: _pattern(posterior, on, self.first, bend) for on in (False, True)}
        self._who = who = np.arange(FUTURES) % DRAWS
        self._level, self._state = posterior.levels(now)[0, who], posterior.states(now)[0][:, who]
        self._share = rng.beta(*MODEL_SHARE, FUTURES)
        self._pace, self._nadir = np.zeros((2, FUTURES))  # logs, relative to the patterns
        self._relapse = np.zeros(FUTURES)  # a daily rate
        gaps = np.diff(np.unique(record.measured[0]))
        self._half_gap = np.median(gaps) / 2 if len(gaps) > 1 else 14  # PSA prompts nothing between visits
        ended, lengths = np.arange(self.first), np.diff(record.starts)[: self.first]
        self._longest_course = lengths[record.is_on(ended)].max(initial=0)
        self._restart = level(cycles.restart_psa) + cycles.restart_spread * rng.standard_normal(FUTURES) * 0.8
        for phase in ended[~record.is_on(ended) & (ended > 0) & (lengths >= SHORTEST_BREAK)]:
            seen = posterior.levels(record.switches[[phase]])[0, who].clip(*map(level, HABITS))
            self._restart += rng.beta(1.5, 1, FUTURES) * (seen - self._restart)  # a habit, or a one-off

    def begin(self, on: bool, since: int) -> None:
        """Draw how the phase differs from its pattern, from `since` days into it."""
        rng, cycles, who = self._rng, self._cycles, self._who
        self._on, self._since = on, since
        state = self._state * psa_at(self._level).clip(0.01) / self._state.sum(axis=0).clip(1e-200)
        self._states = _unrolled(self._posterior.parameters[:, who], state, on)
        self._model = level(self._states.sum(axis=1))
        unknown = 1 - min(1, since / FULL_PHASE)  # a phase well under way is its own pattern
        luck = rng.standard_t(5, (5, FUTURES))
        if on:
            drift = np.log(cycles.nadir_ratio) + 0.3 * self._pace + 0.8 * cycles.nadir_spread * luck[0]
            self._nadir = 0.5 * self._nadir + unknown * drift
            relapsing = rng.random(FUTURES) < RELAPSE
            self._relapse = relapsing * rng.lognormal(np.log(0.008), 0.5, FUTURES)
        else:
            drift = (
                -np.log(cycles.off_ratio) + cycles.off_spread * luck[0] + RELAPSE_PACE * (self._relapse > 0)
            )
            self._pace = (PERSISTENCE * self._pace + max(unknown, 0.4) * drift).clip(-3, 3)
            self._delay = unknown * rng.normal(*DELAY, FUTURES)
            self._restart += RESTART_SPREAD * 0.7 * luck[4]
        self._height, self._surprise = np.exp(HEIGHT * luck[1].clip(-8, 8)), unknown * SURPRISE * luck[3]
        self._noise = self._posterior.noisiness[who] * np.array(
            [ASSAY * luck[2], WANDER * rng.normal(size=FUTURES)]
        )
        self._has_pattern = self._patterns[on].any()

    def _clock(self, since: float) -> Array | float:
        """Days since the phase was begun, at each future's own pace."""
        days = max(since - self._since, 0)
        if self._on:
            return days
        waited = self._delay * -np.expm1(-days / (np.abs(self._delay) + 30))
        return np.asarray((days - waited) * np.exp(self._pace))

    def levels(self, since: float) -> Array:
        days, everyone = self._clock(since), np.arange(FUTURES)
        own = model = _read(self._model, days, everyone)
        if self._has_pattern:
            first, own = (_read(self._patterns[self._on], self._since + it, self._who) for it in (0, days))
            if self._on:  # the start is soon forgotten, and the nadir takes over
                early = np.exp(-days / 60)
                own = own + (self._level - first) * (0.3 + 0.7 * early)
                own = level(psa_at(own) * np.exp((self._nadir * (1 - early)).clip(-5, 5)))
            else:
                start = psa_at(self._level)
                own = level(np.maximum(start + self._height * (psa_at(own) - psa_at(first)), start / 3))
        # The model's vote is bounded, since it can grow without limit from cells that no value has shown.
        pooled = own + self._share * np.tanh(model - own)
        pooled = pooled - self._surprise * np.expm1(-max(since - self._since, 0) / 100)
        if self._on:
            pooled = pooled + np.log1p(self._relapse * days) * 2.5 * -np.expm1(-days / 200)
        return np.asarray(pooled)

    def quantiles(self, since: int, weights: Array) -> Array:
        wander = np.sqrt(-np.expm1(-(since - self._since) / 35)) if self._since else 1
        values = self.levels(since) + self._noise[0] + wander * self._noise[1]
        order = np.argsort(values)
        total = np.cumsum(weights[order])
        return np.asarray(values[order[np.searchsorted(total, QUANTILES * total[-1])]])

    def _responding(self, since: float) -> Array:
        return np.asarray(expit((level(RESPONSE) - self.levels(since)) / 0.25))

    def _waiting(self, since: float) -> Array:
        """The chance that nothing has prompted a restart by then."""
        room = np.maximum(self._restart, self._level + 0.3) - self.levels(since)
        unalarmed = HEEDLESS + (1 - HEEDLESS) * expit((room + 1) / 0.3)
        lenient = UNPROMPTED * np.exp(-since / UNPROMPTED_DAYS) * unalarmed
        return np.asarray((1 - UNPROMPTED) * expit(room / RESTART_SPREAD) + lenient)

    def lasting(self, since: int) -> Array:
        """How well each future explains that the phase has lasted until the day before."""
        if not self._on:
            return self._waiting(since - self._half_gap) + 1e-300
        overdue = self._longest_course and since > 1.3 * self._longest_course
        return 1 - 0.85 * self._responding(self._longest_course) if overdue else np.ones(FUTURES)

    def ending(self, length: int) -> Array:
        """How well each future explains that the phase ended when it did."""
        if self._on:
            return 0.1 + self._responding(length)
        before, after = self._waiting(length - self._half_gap), self._waiting(length + self._half_gap)
        return np.asarray((before - after).clip(0) + 1e-300)

    def end(self, length: int, weights: Array) -> None:
        days, everyone = self._clock(length), np.arange(FUTURES)
        self._level = self.levels(length)
        self._state = np.array([_read(self._states[:, n], days, everyone) for n in range(3)])
        kept = resample(weights, self._rng)
        for name in ("_who", "_level", "_state", "_share", "_pace", "_nadir", "_restart", "_relapse"):
            setattr(self, name, getattr(self, name)[..., kept])
        if self._on:
            self._longest_course = max(self._longest_course, length)
