"""The model on the scheduler: its patients, and the controller that the trials used."""

from pathlib import Path
from typing import Any

import numpy as np

from tissue.dosing.cohort import Cohort
from tissue.dosing.controllers import Controller, Visit
from tissue.dosing.model import DosingModel
from tissue.kernels import Array, kernel
from tissue_models.prostate.dynamics import matrices
from tissue_models.prostate.names import NAMES, NOTICE
from tissue_models.prostate.settings import Intermittent, Prostate

CEILING = 1e100  # an unchecked relapse stays a number


@kernel
def _grow(state: Array, factors: Array, doses: Array, who: Array, days: int) -> None:
    for n in who:
        dose = doses[n, 0]
        for _ in range(days):
            before = (state[n, 1], state[n, 2], state[n, 3])
            for i in range(3):
                grown = 0.0
                for j in range(3):
                    grown += ((1 - dose) * factors[0, i, j, n] + dose * factors[1, i, j, n]) * before[j]
                state[n, 1 + i] = min(grown, CEILING)
        state[n, 0] = state[n, 1] + state[n, 2] + state[n, 3]


class Patients(Cohort):
    """A dose between 0 and 1 mixes the factors of the two regimes."""

    def __init__(self, settings: Prostate, seed: int, patients: Array) -> None:
        columns = settings.columns[:, patients]
        super().__init__(settings, seed, patients, np.column_stack([columns[:3].sum(axis=0), *columns[:3]]))
        self.own_parameters = dict(zip(NAMES[3:], columns[3:], strict=True))
        self._factors = matrices(columns)

    def move(self, who: Array) -> None:
        _grow(self.state, self._factors, self.doses, who, round(self.settings.step_length))


class Courses(Controller):
    """Treatment starts at the first visit unless PSA is at `low` or under."""

    saved = ("consulted", "_on", "_began")

    def __init__(self, options: Intermittent, settings: Prostate) -> None:
        self._options, self._column = options, settings.observed.index("psa")
        self._course = settings.ticks_in(options.course, "course")
        self._on, self._began = np.zeros(settings.patient_count, bool), np.zeros(settings.patient_count, int)

    def decide(self, visit: Visit) -> Array | None:
        if visit.seen is None:
            return None
        psa, who, low = visit.seen[:, self._column], visit.patients, self._options.low
        starts = ~self._on[who] & (psa > low if visit.first else psa >= self._options.high)
        self._began[who[starts]] = visit.tick
        self._on[who] = (self._on[who] | starts) & (
            (visit.tick - self._began[who] < self._course) | (psa > low)
        )
        return self._on[who, None].astype(float)


class ProstateModel(DosingModel):
    settings: Prostate

    def open_outputs(self, folder: Path) -> None:
        super().open_outputs(folder)
        self.provenance["notice"] = NOTICE

    def metrics(self) -> dict[str, Any]:
        return super().metrics() | self.settings.verdicts()
