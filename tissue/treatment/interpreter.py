"""Stands between a tissue and a controller that knows another model. A visit here is a visit there."""

import numpy as np
from threadpoolctl import threadpool_limits

from tissue.dosing.cohort import read
from tissue.dosing.controllers import Controller, Visit
from tissue.dosing.holding import trained_once
from tissue.dosing.settings import TreatedScenario
from tissue.kernels import Array
from tissue.scenario.base import Progress
from tissue.treatment.transfer import Transfer


class Interpreter(Controller):
    saved = ("_controller", "_visits")

    def __init__(self, options: Transfer, settings: TreatedScenario, progress: Progress) -> None:
        self._settings, self._source, self._visits = settings, (source := options.source), 0
        with threadpool_limits(1):
            self._controller = trained_once(source, next(iter(source.controller.chosen)), progress)
        self._variables = {name: settings.expression(options.variables[name]) for name in source.observed}
        self._doses = {name: source.expression(options.doses.get(name, "0")) for name in settings.doses}

    def decide(self, visit: Visit) -> Array | None:
        if visit.seen is None:
            return None
        settings, source, count = self._settings, self._source, len(visit.patients)
        values = settings.bind(settings.observed, visit.seen, settings.time_at(visit.tick))
        seen = np.column_stack(
            [read(it, values, count, f"variables.{name}") for name, it in self._variables.items()]
        )
        tick, self._visits = self._visits * source.visit_ticks, self._visits + 1
        doses = self._controller.decide(Visit(tick, visit.patients, source.as_observed(seen), visit.first))
        if doses is None:
            return None
        values = source.bind(source.doses, np.atleast_2d(doses), source.time_at(tick))
        return np.column_stack([read(it, values, count, f"doses.{name}") for name, it in self._doses.items()])
