"""A tissue as a cohort of one, so that controllers, events and Gymnasium meet it as they meet any model."""

from collections.abc import Callable

import numpy as np

from tissue.dosing.cohort import Cohort, read
from tissue.kernels import Array
from tissue.lattice.settings import LatticeScenario


class Patient(Cohort):
    """Its variables are the columns of the series. `step` moves the model on, which then calls `follow`."""

    def __init__(self, settings: LatticeScenario, step: Callable[[], None]) -> None:
        state = np.zeros((1, len(settings.variable_names)))
        super().__init__(settings, settings.seed or 0, np.arange(1), state)
        self._step, self._cost = step, settings.expression(settings.cost.rate, "", settings.metric_names)

    @property
    def standing_doses(self) -> dict[str, float]:
        return dict(zip(self.settings.doses, self.doses[0].tolist(), strict=True))

    def advance(self) -> None:
        self._step()

    def follow(self, variables: list[float], *, first: bool) -> None:
        self.state[0] = variables
        if first:
            self.initial[0] = variables
            self.begin()
        elif self.followed.size:
            super().advance()

    def move(self, who: Array) -> None:
        if self.treated[0]:
            rate = read(
                self._cost, self.values(who, time=self.settings.time_at(self.tick + 1)), 1, "cost.rate"
            )
            self.cost += rate * self.settings.step_length
