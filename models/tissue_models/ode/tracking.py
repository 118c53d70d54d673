"""Adaptive control: steer a signal y to a set point y*, and learn the model's error θ on the way.

Each visit takes the share of the full dose for which the nominal model, plus θ, predicts
y' = y + gain (y* - y). The next visit moves θ by `adaptation` times what that prediction missed.
"""

import numpy as np

from tissue.dosing.cohort import read
from tissue.dosing.controllers import Controller, Visit
from tissue.dosing.ode_settings import OdeScenario
from tissue.kernels import Array
from tissue_models.ode.look_ahead import whole_states
from tissue_models.ode.settings import Tracking


class Tracker(Controller):
    saved = ("_bias", "_predicted")

    def __init__(self, options: Tracking, settings: OdeScenario) -> None:
        self._options, self._settings = options, settings
        self._signal, self._full = settings.expression(options.signal), settings.dose_row(None)
        self._bias, self._predicted = np.zeros((2, settings.patient_count))

    def _read(self, states: Array, time: float) -> Array:
        values = self._settings.bind(self._settings.variables, states, time)
        return read(self._signal, values, len(states), "the signal")

    def decide(self, visit: Visit) -> Array | None:
        if visit.seen is None:
            return None
        options, settings, who = self._options, self._settings, visit.patients
        states, time = whole_states(settings, visit.seen), visit.tick * settings.step_length
        signal, span = self._read(states, time), settings.visit_ticks * settings.step_length
        if not visit.first:
            self._bias[who] += options.adaptation * (signal - self._predicted[who])
        without, with_all = (
            self._read(settings.dynamics.step(states, doses, time, span)[0], time + span) + self._bias[who]
            for doses in (0 * self._full, self._full)
        )
        wanted, effect = signal + options.gain * (options.set_point - signal), with_all - without
        share = np.divide(wanted - without, effect, out=np.zeros(len(who)), where=effect != 0).clip(0, 1)
        self._predicted[who] = without + share * effect
        return np.outer(share, self._full)
