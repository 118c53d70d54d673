"""The keys of the resistance game, and the options of its policies."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

from tissue.dosing.schema import Choice, Common, ControllerOptions, Observation
from tissue.dosing.settings import DosingScenario
from tissue.errors import ScenarioError
from tissue.scenario.base import Progress, Section, Share

if TYPE_CHECKING:
    from tissue.dosing.cohort import Cohort
    from tissue.dosing.controllers import Controller
    from tissue.kernels import Array
    from tissue.model import Model
    from tissue.workers import Workers
    from tissue_models.moran.game import Game

TYPES = ["S", "R1", "R2"]
REPORTED = {"success_probability", "exact", "simulated_success", "standard_error", "unfinished_share"}
REPORTED |= {"succeeded", "failed", "steps", "expected_steps", "expected_dose"}
MAX_PAIRS = 3_000_000
MAX_UPDATES = 200_000_000_000
_THREE = Field(min_length=3, max_length=3)
Charge = Annotated[float, Field(ge=0, le=1e6)]


class Rules(Section):
    cells: Annotated[int, Field(ge=5, le=1000)] = 100
    payoff: Annotated[list[Annotated[list[Annotated[float, Field(gt=0, le=1e6)]], _THREE]], _THREE]
    selection: Share = 1.0
    dose_set: Annotated[
        list[Annotated[list[float], Field(min_length=2, max_length=2)]], Field(min_length=1, max_length=121)
    ]
    target_entropy: Annotated[float, Field(gt=0, le=math.log(3))] = 1.095
    dynamics: Literal["moran", "replicator"] = "moran"


class Trials(Section):
    count: Annotated[int, Field(ge=1, le=1_000_000)] = 20_000
    start: Annotated[list[Annotated[int, Field(ge=1)]], _THREE] | None = None


class Paths(Section):
    starts: Annotated[
        list[Annotated[list[Annotated[float, Field(gt=0, le=1e6)]], _THREE]], Field(max_length=10)
    ] = Field(default_factory=list)
    perturbation: Annotated[int, Field(ge=0, le=30)] = 10


class Biopsy(Observation):
    estimate: Literal["mean_field", "path", "hold"] = "mean_field"


class PolicyOptions(ControllerOptions):
    """A controller that gives each state its doses."""

    def check(self, settings: "ResistanceGame", key: str) -> None:
        if len(set(settings.observed)) < len(TYPES):
            raise ScenarioError("observation.variables", f"{key} needs all three counts. Remove this key.")

    def build(self, settings: "ResistanceGame", progress: Progress) -> "Controller":
        from tissue_models.moran.policies import build_policy

        return build_policy(self, settings, progress)


class RandomDoses(ControllerOptions):
    kind: Literal["random"]

    def build(self, settings: "ResistanceGame", progress: Progress) -> "Controller":
        from tissue_models.moran.controllers import Lottery

        return Lottery(settings)


class SixZone(PolicyOptions):
    kind: Literal["six_zone"]


class Optimal(PolicyOptions):
    kind: Literal["optimal"]
    dose_cost: Charge = 0.0


class Rewarded(PolicyOptions):
    reward: Literal["band", "edge", "two_region", "three_region", "four_region"] = "band"
    dose_cost: Charge = 0.0
    discount: Annotated[float, Field(ge=0, le=0.999)] = 0.9


class ValueIteration(Rewarded):
    kind: Literal["value_iteration"]


class Learning(Rewarded):
    updates: Literal["synchronous", "asynchronous"] = "synchronous"
    sweeps: Annotated[int, Field(ge=1, le=10_000_000)] = 100_000
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.01
    final_learning_rate: Annotated[float, Field(gt=0, le=1)] | None = None
    exploration: Share = 0.3

    def check(self, settings: "ResistanceGame", key: str) -> None:
        super().check(settings, key)
        if (updates := self.sweeps * settings.pairs) > MAX_UPDATES:
            problem = f"{updates:,} updates are past the limit of {MAX_UPDATES:,}. Use fewer sweeps."
            raise ScenarioError(f"{key}.sweeps", problem)


class QLearning(Learning):
    kind: Literal["q_learning"]


class Homogenized(Learning):
    kind: Literal["homogenized"]
    average: Literal["doses", "values"] = "doses"
    radius: Annotated[int, Field(ge=1, le=10)] = 3


Options = Common | RandomDoses | SixZone | Optimal | ValueIteration | QLearning | Homogenized


class GameChoice(Choice):
    options: ClassVar[Any] = Options
    __pydantic_extra__: dict[str, Annotated[Options, Field(discriminator="kind")]]


class ResistanceGame(DosingScenario):
    time_unit: Literal["s", "min", "h", "day", "week"] = "h"
    game: Rules
    patients: Trials = Field(default_factory=Trials)
    paths: Paths = Field(default_factory=Paths)
    observation: Biopsy = Field(default_factory=Biopsy)
    controller: GameChoice = Field(default_factory=lambda: GameChoice.model_validate({}))

    @property
    def variable_names(self) -> list[str]:
        return TYPES

    @property
    def patient_count(self) -> int:
        return self.patients.count

    @property
    def pairs(self) -> int:
        return math.comb(self.game.cells + 2, 2) * len(self.game.dose_set)

    @cached_property
    def chain(self) -> "Game":
        from tissue_models.moran.game import Game

        return Game(self.game)

    def as_observed(self, rows: "Array") -> "Array":
        """The nearest state that gives each type present a cell, since with none the game is over."""
        present = rows > 0
        shares = rows * present / (rows * present).sum(axis=1, keepdims=True).clip(1e-300)
        counts = self.chain.counts[self.chain.number(shares)].astype(float)
        missing = present & (counts == 0)
        counts[range(len(counts)), counts.argmax(axis=1)] -= missing.sum(axis=1)
        return counts + missing

    def check_model(self) -> None:
        game = self.game
        if len(self.doses) != 2 or any(dose.max > 1 for dose in self.doses.values()):
            raise ScenarioError("doses", "the game has two drugs, like c1 and c2, with `max` up to 1.")
        for number, pair in enumerate(game.dose_set, 1):
            self.check_doses(dict(zip(self.doses, pair, strict=True)), f"game.dose_set.{number}")
        if self.pairs > MAX_PAIRS:
            problem = f"{self.pairs:,} states × doses are past the limit of {MAX_PAIRS:,}. Use fewer."
            raise ScenarioError("game.dose_set", problem)
        if (start := self.patients.start) and sum(start) != game.cells:
            raise ScenarioError(
                "patients.start", f"adds up to {sum(start)}, and must add up to game.cells, {game.cells}."
            )
        # The least even state that still has all three types is the last that can be a start.
        shares = [1 / game.cells, 1 / game.cells, 1 - 2 / game.cells]
        if -sum(share * math.log(share) for share in shares) >= game.target_entropy:
            raise ScenarioError(
                "game.target_entropy", "the target leaves no state to start from. Raise it, or game.cells."
            )
        for name in sorted(self.metrics.keys() & REPORTED):
            raise ScenarioError(f"metrics.{name}", "the run reports this already. Rename it.")

    def describe(self) -> dict[str, str]:
        game = self.game
        size = (
            f"{game.cells} cells, {self.pairs // len(game.dose_set):,} states, {len(game.dose_set)} actions"
        )
        return {"Game": f"{size}, {game.dynamics} dynamics"} | super().describe()

    def cohort(self, seed: int, patients: "Array") -> "Cohort":
        from tissue_models.moran.trials import Tumors

        return Tumors(self, seed, patients).begin()

    def build(self, workers: "Workers", progress: Progress) -> "Model":
        from tissue_models.moran.model import GameModel

        return GameModel(self, workers, progress)
