"""The keys of the prostate scenario: those of a run, and `[analysis]` for `tissue fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PrivateAttr

from tissue.dosing.schema import Amount, Choice, Common, ControllerOptions
from tissue.dosing.settings import DosingScenario
from tissue.errors import ScenarioError, require_known
from tissue.scenario.base import Progress, Section
from tissue.scenario.units import Period, default
from tissue_models.prostate.names import BOUNDS, NAMES, NOTICE

if TYPE_CHECKING:
    from tissue.dosing.cohort import Cohort
    from tissue.dosing.controllers import Controller
    from tissue.kernels import Array
    from tissue.model import Model
    from tissue.workers import Workers


class Intermittent(ControllerOptions):
    """A course lasts at least `course` and until PSA is down to `low`. The next starts at `high`."""

    kind: Literal["intermittent"]
    course: Period = default("36 week")
    low: Amount = 4.0
    high: Amount = 10.0

    def check(self, settings: "Prostate", key: str) -> None:
        settings.ticks_in(self.course, f"{key}.course")
        if self.low >= self.high:
            raise ScenarioError(f"{key}.low", f"{self.low:g} is not below `high`, {self.high:g}. Lower it.")
        if "psa" not in settings.observed:
            raise ScenarioError("observation.variables", f"{key} reads psa. Add it.")

    def build(self, settings: "Prostate", progress: Progress) -> "Controller":
        from tissue_models.prostate.model import Courses

        return Courses(self, settings)


Options = Common | Intermittent


class ProstateChoice(Choice):
    options: ClassVar[Any] = Options
    __pydantic_extra__: dict[str, Annotated[Options, Field(discriminator="kind")]]


class Synthetic(Section):
    patients: Annotated[int, Field(ge=1, le=10_000)] = 72
    visit_days: Annotated[int, Field(ge=7, le=180)] = 28
    restart: Literal["threshold", "fixed"] = "threshold"


class Analysis(Section):
    task: Literal["forecast", "compare", "backtest", "agreement", "lead_in", "prior", "synthesize"] = (
        "forecast"
    )
    method: Literal["pooled", "paper", "no_prior", "replay"] = "pooled"
    cycles: Annotated[float, Field(ge=0.5, le=100, multiple_of=0.5)] | None = None
    schedule: Literal["observed", "planned"] = "observed"
    start: Literal["last_value", "first_visit"] = "last_value"
    figures: bool = True
    prior_file: str | None = None
    outcomes_file: str | None = None
    synthetic: Synthetic = Field(default_factory=Synthetic)


class Prostate(DosingScenario):
    time_unit: Literal["day"] = "day"
    variables: dict[str, float]
    controller: ProstateChoice = Field(default_factory=lambda: ProstateChoice.model_validate({}))
    analysis: Analysis = Field(default_factory=Analysis)
    _draws: Any = PrivateAttr(None)

    @property
    def variable_names(self) -> list[str]:
        return ["psa", *NAMES[:3]]

    @property
    def columns(self) -> "Array":
        """The parameters, with a column for each patient that runs."""
        written = self.parameters | self.variables
        return np.array([[written[name]] for name in NAMES]) if self._draws is None else self._draws

    @property
    def patient_count(self) -> int:
        return int(self.columns.shape[1])

    def with_patients(self, columns: "Array") -> "Prostate":
        copy = self.model_copy()
        copy._draws = columns
        return copy

    def check_model(self) -> None:
        for name in self.variables:
            require_known(name, NAMES[:3], "variable", f"variables.{name}")
        for name, (low, high) in BOUNDS.items():
            table = "variables" if name in NAMES[:3] else "parameters"
            if not low <= getattr(self, table).get(name, -1) <= high:
                raise ScenarioError(f"{table}.{name}", f"needs a value from {low:g} to {high:g}.")
        if [dose.max for dose in self.doses.values()] != [1]:
            raise ScenarioError("doses", "the model has one dose, like [doses.treatment], with `max` 1.")
        if self.step_length % 1:
            raise ScenarioError("time_step", "the model steps by days. Give a whole number of them.")

    def verdicts(self) -> dict[str, Any]:
        from tissue_models.prostate.dynamics import slacks, types

        met = bool((slacks(self.columns) >= 0).all())
        return {"type": int(types(self.columns)[0]) + 1, "meets_constraints": met}

    def describe(self) -> dict[str, str]:
        return super().describe() | {"Notice": NOTICE}

    def cohort(self, seed: int, patients: "Array") -> "Cohort":
        from tissue_models.prostate.model import Patients

        return Patients(self, seed, patients).begin()

    def build(self, workers: "Workers", progress: Progress) -> "Model":
        from tissue_models.prostate.model import ProstateModel

        return ProstateModel(self, workers, progress)

    def fit_records(
        self, data: list[Path], out: Path, workers: "Workers", progress: Progress
    ) -> dict[str, str]:
        """What `tissue fit` does with this scenario."""
        from tissue_models.prostate.tasks import perform

        return perform(self, data, out, workers, progress)
