"""What every scenario has, whatever its model."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tissue.errors import ScenarioError
from tissue.scenario.section import Name, Section, Seed, Share, UnknownKeyError
from tissue.scenario.studies import Checkpoints, Fit
from tissue.scenario.units import Period, Quantity, default

if TYPE_CHECKING:
    from tissue.model import Model
    from tissue.results.run import Run
    from tissue.workers import Workers

__all__ = ["Learning", "Name", "Progress", "Scenario", "Section", "Seed", "Share", "UnknownKeyError"]

MAX_TICKS = 100_000_000

# Called with a stage's name, the work done and the work in all.
Progress = Callable[[str, int, int], None]


class Learning:
    """What a model learns before it runs, as far as a study has to know."""

    def shaped_by(self, key: str) -> bool:
        """Whether a dotted key belongs to the learner or to its rewards, and so calls for new training."""
        raise NotImplementedError

    def keep(self, folder: Path, workers: "Workers", progress: Progress) -> dict[str, Any]:
        """The overrides that load the policy in `folder`, trained now if it is not there.

        With none, the policy is held by training it alike each time: see `Scenario.trained_at`.
        """
        return {}


class Scenario(Section):
    """A model package subclasses this, and names the subclass in the `tissue.models` entry points."""

    format: Literal[1] = 1
    model: str
    description: str = ""
    seed: Seed | None = None
    duration: Period
    time_step: Period = default("1 h")
    record_every: Period | None = None
    checkpoints: Checkpoints | None = None
    fit: Fit | None = None
    # By dotted key, the values that training sees in place of the scenario's own.
    trained_at: dict[str, Any] | None = None

    @property
    def ticks(self) -> int:
        return self.ticks_in(self.duration, "duration")

    def ticks_in(self, period: Quantity, key: str) -> int:
        steps = period / self.time_step
        if steps > MAX_TICKS:
            limit = f"the limit of {MAX_TICKS:,} time steps of '{self.time_step.text}'"
            raise ScenarioError(key, f"'{period.text}' is more than {limit}. Shorten it, or raise time_step.")
        if abs(steps - round(steps)) > 1e-9 * steps:
            problem = f"'{period.text}' is not a whole number of time steps of '{self.time_step.text}'."
            raise ScenarioError(key, f"{problem} Change it, or time_step.")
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
        if self.checkpoints and self.checkpoints.every:
            self.ticks_in(self.checkpoints.every, "checkpoints.every")

    def inputs(self) -> dict[str, Path]:
        """The files that the scenario reads, by dotted key."""
        return {}

    def describe(self) -> dict[str, str]:
        """What `tissue check` prints."""
        return {"Duration": f"{self.duration.text}, in {self.ticks:,} steps of {self.time_step.text}"}

    def report_sections(self, run: "Run") -> list[Any]:
        """What this kind of model adds to `report.html`."""
        return []

    def learning(self) -> Learning | None:
        """None if nothing is learned."""
        return None

    def build(self, workers: "Workers", progress: Progress) -> "Model":
        """The model at tick 0, trained if it learns."""
        raise NotImplementedError
