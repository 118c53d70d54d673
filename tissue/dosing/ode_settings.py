"""A well-mixed model written as rate equations, with a cost."""

import itertools
import math
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from tissue.dosing.schema import Number
from tissue.dosing.settings import HOURS, DosingScenario
from tissue.errors import ScenarioError, require_known
from tissue.scenario.base import Name, Section
from tissue.scenario.units import PerHour, default

if TYPE_CHECKING:
    from tissue.dosing.cohort import Cohort
    from tissue.dosing.ode import Dynamics
    from tissue.kernels import Array

MAX_PATIENTS = 10_000
MAX_PATIENT_STEPS = 20_000_000


class Cost(Section):
    rate: str = "0"
    discount: PerHour = default("0 /h")


class Patients(Section):
    count: Annotated[int, Field(ge=1, le=MAX_PATIENTS)] = 1
    spread: dict[Name, Annotated[float, Field(ge=0, le=1)]] = Field(default_factory=dict)
    starts: dict[Name, Annotated[list[Number], Field(min_length=1)]] = Field(default_factory=dict)


class Lyapunov(Section):
    coordinates: Annotated[list[str], Field(min_length=1, max_length=10)]
    radius: Annotated[float, Field(ge=0)] = 0.1


class OdeScenario(DosingScenario):
    variables: Annotated[dict[Name, Number], Field(min_length=1, max_length=100)]
    rates: dict[Name, str]
    cost: Cost = Field(default_factory=Cost)
    patients: Patients = Field(default_factory=Patients)
    lyapunov: Lyapunov | None = None
    tolerance: Annotated[float, Field(ge=1e-11, le=1e-2)] = 1e-8
    log_axes: list[Name] = Field(default_factory=list)

    @property
    def variable_names(self) -> list[str]:
        return list(self.variables)

    @property
    def patient_count(self) -> int:
        return self.patients.count * math.prod(map(len, self.patients.starts.values()))

    @property
    def starts(self) -> list[tuple[float, ...]]:
        """Every initial state that a patient has."""
        lists = (self.patients.starts.get(name, [it]) for name, it in self.variables.items())
        return list(itertools.product(*lists))

    @property
    def discount_rate(self) -> float:
        return self.cost.discount * HOURS[self.time_unit]

    @cached_property
    def dynamics(self) -> "Dynamics":
        from tissue.dosing.ode import Dynamics

        return Dynamics(self, self.tolerance)

    def cohort(self, seed: int, patients: "Array") -> "Cohort":
        from tissue.dosing.ode import OdeCohort

        return OdeCohort(self, seed, patients).begin()

    def require_cost(self, key: str) -> None:
        if self.cost.rate.strip() == "0" and not any(event.cost for event in self.events.values()):
            raise ScenarioError("cost.rate", f'{key} needs a cost to lower. Write one, like "x + 0.1*dose".')

    def check_model(self) -> None:
        for name, text in self.rates.items():
            require_known(name, self.variables, "variable", f"rates.{name}")
            self.expression(text, f"rates.{name}")
        for name in self.variables:
            if name not in self.rates:
                raise ScenarioError(
                    f"rates.{name}", f'missing. Give each variable a rate, like {name} = "0".'
                )
        self.expression(self.cost.rate, "cost.rate")
        for name in self.patients.spread:
            require_known(name, self.parameters, "parameter", f"patients.spread.{name}")
        columns = {*self.patients.spread, *(f"initial_{name}" for name in self.variables)}
        for name in sorted(columns & self.metrics.keys()):
            raise ScenarioError(f"metrics.{name}", "patients.csv has this column already. Rename it.")
        for name in self.patients.starts:
            require_known(name, self.variables, "variable", f"patients.starts.{name}")
        for name in self.log_axes:
            require_known(name, self.variables, "variable", "log_axes")
        for number, text in enumerate(self.lyapunov.coordinates if self.lyapunov else (), 1):
            self.expression(text, f"lyapunov.coordinates.{number}")
        if self.patient_count > MAX_PATIENTS or self.patient_count * self.ticks > MAX_PATIENT_STEPS:
            raise ScenarioError(
                "patients",
                f"{self.patient_count:,} patients of {self.ticks:,} steps are past the limits of "
                f"{MAX_PATIENTS:,} patients and {MAX_PATIENT_STEPS:,} steps in all. Use fewer.",
            )
