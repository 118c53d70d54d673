"""What a controller is, and those that need no model: fixed doses, timetables and adaptive therapy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tissue.dosing.cohort import read
from tissue.dosing.schema import OnOff, Protocol
from tissue.dosing.settings import TreatedScenario
from tissue.kernels import Array


class Visit(NamedTuple):
    """All that a controller is told on a tick. `seen` has a row a patient, or is None between visits."""

    tick: int
    patients: Array
    seen: Array | None
    first: bool = False  # for this controller, which may take over a run that is under way


class Controller:
    consulted = False
    saved: tuple[str, ...] = ("consulted",)  # and whatever a subclass remembers between visits

    def decide(self, visit: Visit) -> Array | None:
        """A row of doses for each patient, or one row for all; None keeps the present doses."""
        raise NotImplementedError

    def learned(self) -> dict[str, Array]:
        """What training found, to be saved with the run."""
        return {}


class Steady(Controller):
    def __init__(self, doses: Array) -> None:
        self.doses = doses

    def decide(self, visit: Visit) -> Array | None:
        return self.doses if visit.first else None


class Timetable(Controller):
    """Each row of doses is given over its span of ticks, and the whole repeats after `cycle`."""

    def __init__(
        self, spans: Sequence[range], rows: Sequence[Array] | Array, cycle: int | None = None
    ) -> None:
        self._starts, self._stops = np.array([(span.start, span.stop) for span in spans]).T
        self._rows, self._cycle = np.array(rows), cycle

    def decide(self, visit: Visit) -> Array:
        tick = visit.tick % self._cycle if self._cycle else visit.tick
        return np.asarray(self._rows[(self._starts <= tick) & (tick < self._stops)].sum(axis=0))


class AdaptiveTherapy(Controller):
    """Waits for the start trigger, then lets the protocol adjust each patient's share of the full dose."""

    saved = ("_level", "_reference")

    def __init__(self, protocol: Protocol, settings: TreatedScenario) -> None:
        self._protocol, self._settings = protocol, settings
        self._signal = settings.expression(protocol.signal)
        self._trigger = settings.condition(protocol.start_when) if protocol.start_when else 1
        self._every = settings.steps_in(protocol.every or 1, "every")
        self._full = settings.dose_row(protocol.doses)
        self._level = np.zeros(settings.patient_count)
        self._reference = np.full(settings.patient_count, np.nan)  # until treatment starts

    def decide(self, visit: Visit) -> Array | None:
        if visit.seen is None or visit.tick % self._every:
            return None
        protocol, settings, who = self._protocol, self._settings, visit.patients
        values = settings.bind(settings.observed, visit.seen, settings.time_at(visit.tick))
        signal = read(self._signal, values, len(who), "the signal")
        started = ~np.isnan(self._reference[who])
        starting = ~started & (read(self._trigger, values, len(who), "start_when") > 0)
        if protocol.relative_to == "start":
            starting &= signal > 0  # nothing can be relative to a reading of zero or less
        if protocol.relative_to == "nothing":
            compared = signal
        else:
            with np.errstate(divide="ignore", invalid="ignore"):
                compared = signal / self._reference[who]
        self._level[who[started]] = protocol.adjust(self._level[who], compared)[started]
        self._level[who[starting]] = getattr(protocol, "first", 1.0)
        if protocol.relative_to == "nothing" and isinstance(protocol, OnOff):
            self._level[who[starting & (signal <= protocol.low)]] = 0.0
        renewed = starting | (started & (protocol.relative_to == "last_visit"))
        self._reference[who[renewed]] = signal[renewed]
        return np.outer(self._level[who], self._full)
