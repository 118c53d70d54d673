"""What every scenario has, whatever its model."""

import keyword
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from tissue.errors import ScenarioError, suggest
from tissue.scenario.units import Period, Quantity, default

if TYPE_CHECKING:
    from tissue.model import Model
    from tissue.results.run import Run
    from tissue.workers import Workers

MAX_TICKS = 100_000_000

# Called with a stage's name, the work done and the work in all.
Progress = Callable[[str, int, int], None]


def _name(text: str) -> str:
    if not (text.isidentifier() and len(text) <= 64):
        raise ValueError(f"'{text}' cannot be a name. Use up to 64 letters, digits and _, a letter first")
    if keyword.iskeyword(text):
        raise ValueError(f"'{text}' is a reserved word. Write '{text}_', or choose another name")
    return text


Name = Annotated[str, AfterValidator(_name)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Share = Annotated[float, Field(ge=0, le=1)]


class UnknownKeyError(ValueError):
    def __init__(self, key: str, hint: str) -> None:
        super().__init__(f"unknown key. {hint}")
        self.key = key


class Section(BaseModel):
    """A table of a scenario. It takes no unknown key, and no value of another type."""

    model_config = ConfigDict(strict=True, validate_default=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise UnknownKeyError(key, suggest(key, cls.model_fields))
        return table


class Scenario(Section):
    """A model package subclasses this, and names the subclass in the `tissue.models` entry points."""

    format: Literal[1] = 1
    model: str
    description: str = ""
    seed: Seed | None = None
    duration: Period
    time_step: Period = default("1 h")
    record_every: Period | None = None

    @property
    def ticks(self) -> int:
        return self.ticks_in(self.duration, "duration")

    def ticks_in(self, period: Quantity, key: str) -> int:
        steps = period / self.time_step
        if steps > MAX_TICKS:
            raise ScenarioError(key, f"'{period.text}' is more than the limit of {MAX_TICKS:,} time steps.")
        if abs(steps - round(steps)) > 1e-9 * steps:
            problem = f"'{period.text}' is not a whole number of time steps of '{self.time_step.text}'."
            raise ScenarioError(key, problem)
        return round(steps)

    def ticks_near(self, hours: float) -> int:
        """The period of a default cadence, which has to suit any time step."""
        return max(1, round(hours / self.time_step))

    @property
    def record_ticks(self) -> int:
        return self.ticks_in(self.record_every, "record_every") if self.record_every else self.ticks_near(1)

    def resolve(self) -> None:
        """Check what spans several keys, and convert the quantities whose unit depends on another key."""
        _ = self.ticks, self.record_ticks

    def inputs(self) -> dict[str, Path]:
        """The files that the scenario reads, by dotted key."""
        return {}

    def describe(self) -> dict[str, str]:
        """What `tissue check` prints."""
        return {"Duration": f"{self.duration.text}, in {self.ticks:,} steps of {self.time_step.text}"}

    def report_sections(self, run: "Run") -> list[Any]:
        """What this kind of model adds to `report.html`."""
        return []

    def build(self, workers: "Workers", progress: Progress) -> "Model":
        """The model at tick 0, trained if it learns."""
        raise NotImplementedError
