"""A scenario with doses as a Gymnasium environment."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from tissue.dosing.cohort import Cohort
from tissue.dosing.settings import TreatedScenario
from tissue.errors import TissueError
from tissue.kernels import Array
from tissue.scenario.loading import load

_LARGEST = np.finfo(np.float64).max / 4  # finite, and so is the width of the box


class DosingEnvironment(gymnasium.Env[Array, Array]):
    """An episode treats one patient, drawn from the scenario's. A step lasts from one visit to the next.

    The action is the doses and the reward is minus the cost incurred. An episode terminates when an
    event ends treatment, and is truncated at the scenario's `duration`.
    """

    def __init__(self, scenario: str | Path, set: Mapping[str, Any] | None = None) -> None:
        settings = load(scenario, set)
        if not (isinstance(settings, TreatedScenario) and settings.doses):
            raise TissueError(f"'{scenario}' declares no doses, so there is nothing for an agent to decide.")
        self.settings = settings
        self._most = self.settings.dose_row(None)
        self.action_space = gymnasium.spaces.Box(0.0, self._most.astype(np.float32))
        shape = (len(self.settings.observed),)
        self.observation_space = gymnasium.spaces.Box(-_LARGEST, _LARGEST, shape, np.float64)
        self._cohort: Cohort | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=self.settings.seed if seed is None and self._np_random is None else seed)
        patient = self.np_random.integers(self.settings.patient_count, size=1)
        self._cohort = self.settings.cohort(int(self.np_random.integers(2**63)), patient)
        return self._report(self._cohort)

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if (cohort := self._cohort) is None:
            raise TissueError("call reset() before step().")
        doses = np.asarray(action, np.float64)
        if doses.shape != self._most.shape:
            raise TissueError(
                f"an action is a list of the doses {list(self.settings.doses)}, not {action!r}."
            )
        # A bound in single precision may be a hair above the bound itself.
        doses = np.where(doses == self._most.astype(np.float32), self._most, doses)
        cohort.prescribe(np.flatnonzero(cohort.treated), doses)
        spent = cohort.cost[0]
        for _ in range(min(self.settings.visit_ticks, self.settings.ticks - cohort.tick)):
            if not cohort.treated[0]:
                break
            cohort.advance()
        seen, info = self._report(cohort)
        ended = not cohort.treated[0]
        return (
            seen,
            float(spent - cohort.cost[0]),
            ended,
            not ended and cohort.tick >= self.settings.ticks,
            info,
        )

    def _report(self, cohort: Cohort) -> tuple[Array, dict[str, Any]]:
        events = [name for name, times in cohort.times.items() if not np.isnan(times[0])]
        return cohort.observe(np.arange(1))[0], {"time": cohort.time, "events": tuple(events)}


def make(scenario: str | Path, overrides: Mapping[str, Any] | None) -> DosingEnvironment:
    """An environment with a `spec`, from which Gymnasium can make more like it."""
    arguments = {"scenario": scenario, "set": overrides}
    spec = EnvSpec("tissue/Dosing-v0", f"{__name__}:DosingEnvironment", kwargs=arguments)
    return cast(DosingEnvironment, gymnasium.make(spec).unwrapped)
