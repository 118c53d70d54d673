"""The options of the controllers that learn or plan on rate equations."""

import itertools
import math
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

from tissue.dosing.ode_settings import OdeScenario
from tissue.dosing.schema import Amount, Choice, Common, ControllerOptions, Interval, Number
from tissue.errors import ScenarioError, require_known
from tissue.scenario.base import Name, Progress, Section, Share
from tissue.scenario.units import Period

if TYPE_CHECKING:
    from tissue.dosing.controllers import Controller

MAX_ACTIONS = 1000
MAX_TRANSITIONS = 500_000_000
Rate = Annotated[float, Field(gt=0, le=1)]


def _limit(amount: float, most: int, what: str, key: str) -> None:
    if amount > most:
        raise ScenarioError(key, f"{amount:,.0f} {what} are past the limit of {most:,}. Use fewer.")


def _require_whole_state(settings: OdeScenario, key: str) -> None:
    if hidden := [name for name in settings.variables if name not in settings.observed]:
        problem = f"needs every variable to look ahead. Add '{hidden[0]}' to observation.variables."
        raise ScenarioError(key, problem)


class Axis(Section):
    low: Number
    high: Number
    log: bool = False
    points: Annotated[int, Field(ge=2, le=100_000)] | None = None


class Learner(ControllerOptions):
    """Chooses among a few `levels` of each dose, by where the patient is along the axes in `states`."""

    POINTS: ClassVar[int]  # in all, where the axes do not say
    MOST_POINTS: ClassVar[int]  # along one such axis

    states: Annotated[dict[Name, Axis], Field(max_length=8)] = Field(default_factory=dict)
    levels: (
        Annotated[int, Field(ge=2, le=MAX_ACTIONS)] | dict[Name, Annotated[list[float], Field(min_length=1)]]
    ) = 11
    tolerance: Annotated[float, Field(ge=1e-11, le=0.1)] = 1e-4

    def points(self, settings: OdeScenario) -> dict[str, int]:
        names = list(self.states) or settings.observed
        even = min(self.MOST_POINTS, max(2, int(self.POINTS ** (1 / len(names)) + 1e-9)))
        return {name: (name in self.states and self.states[name].points) or even for name in names}

    def choices(self, settings: OdeScenario) -> list[list[float]]:
        """The levels of each dose. One that a table of levels leaves out stays at zero."""
        if isinstance(levels := self.levels, dict):
            return [sorted(set(levels.get(name, [0.0]))) for name in settings.doses]
        return [sorted({n / (levels - 1) * it.max for n in range(levels)}) for it in settings.doses.values()]

    def pairs(self, settings: OdeScenario) -> int:
        return math.prod(self.points(settings).values()) * math.prod(map(len, self.choices(settings)))

    def check(self, settings: OdeScenario, key: str) -> None:
        for name, axis in self.states.items():
            require_known(name, settings.observed, "observed variable", f"{key}.states.{name}")
            if axis.low >= axis.high or (axis.log and axis.low <= 0):
                raise ScenarioError(
                    f"{key}.states.{name}", "`low` must be below `high`, and above zero with `log`."
                )
        for name, levels in self.levels.items() if isinstance(self.levels, dict) else ():
            for level in levels:
                settings.check_doses({name: level}, f"{key}.levels")
        _limit(
            math.prod(map(len, self.choices(settings))), MAX_ACTIONS, "combinations of doses", f"{key}.levels"
        )
        _limit(self.pairs(settings), 5_000_000, "pairs of a state and a dose", f"{key}.states")


class QLearning(Learner):
    POINTS, MOST_POINTS = 800, 40

    kind: Literal["q_learning"]
    levels: (
        Annotated[int, Field(ge=2, le=MAX_ACTIONS)] | dict[Name, Annotated[list[float], Field(min_length=1)]]
    ) = 3
    tolerance: Annotated[float, Field(ge=1e-11, le=0.1)] = 1e-2
    episodes: Annotated[int, Field(ge=1)] = 20_000
    episode_length: Interval | None = None
    discount: Share | None = None
    learning_rate: Rate = 0.3
    exploration: Share = 0.2
    decay: bool = True
    keep_best: bool = True
    reward: str | None = None
    start_spread: Share | Literal["anywhere"] = 0.05
    noise: dict[Name, Amount] = Field(default_factory=dict)

    def decisions(self, settings: OdeScenario, key: str = "") -> int:
        """In one episode."""
        ticks = settings.steps_in(self.episode_length or settings.ticks, f"{key}.episode_length")
        return math.ceil(ticks / settings.visit_ticks)

    @staticmethod
    def reward_names(settings: OdeScenario) -> list[str]:
        return [*settings.names, *(f"next_{name}" for name in settings.variables)]

    def check(self, settings: OdeScenario, key: str) -> None:
        super().check(settings, key)
        for name in self.noise:
            require_known(name, self.points(settings), "state", f"{key}.noise.{name}")
        if self.reward is None:
            settings.require_cost(key)
        else:
            settings.expression(self.reward, f"{key}.reward", self.reward_names(settings))
        _limit(self.episodes * self.decisions(settings, key), MAX_TRANSITIONS, "decisions", f"{key}.episodes")

    def build(self, settings: OdeScenario, progress: Progress) -> "Controller":
        from tissue_models.ode.q_table import QTable

        return QTable(self, settings, progress)


class Planner(Learner):
    """Gives the dose with the least cost now plus cost to go, looking one visit ahead with the model."""

    guard: str | Literal[False] = False

    def check(self, settings: OdeScenario, key: str) -> None:
        super().check(settings, key)
        settings.require_cost(key)
        _require_whole_state(settings, key)
        if self.guard:
            settings.condition(self.guard, f"{key}.guard", settings.visible)

    def build(self, settings: OdeScenario, progress: Progress) -> "Controller":
        from tissue_models.ode.look_ahead import LookAhead

        return LookAhead(self, settings, progress)


class ValueIteration(Planner):
    POINTS, MOST_POINTS = 20_000, 1001

    kind: Literal["value_iteration"]

    def check(self, settings: OdeScenario, key: str) -> None:
        super().check(settings, key)
        corners = self.pairs(settings) * 2 ** len(self.points(settings))
        _limit(corners, 40_000_000, "weights of interpolation", f"{key}.states")


class Critic(Planner):
    POINTS, MOST_POINTS = 200, 24

    kind: Literal["critic"]
    hidden: Annotated[list[Annotated[int, Field(ge=1, le=40)]], Field(max_length=3)] = Field(
        default_factory=list
    )
    augment: Annotated[list[str], Field(max_length=8)] = Field(default_factory=list)
    envelope: str | None = None
    samples: Annotated[int, Field(ge=10, le=20_000)] = 1200
    adaptation: Share = 0.005
    drift_adaptation: Share = 0.3

    def check(self, settings: OdeScenario, key: str) -> None:
        super().check(settings, key)
        if not settings.discount_rate:
            problem = 'a critic needs a discounted cost. Set one like "0.05 /day", or use value_iteration.'
            raise ScenarioError("cost.discount", problem)
        if self.envelope is not None:
            settings.expression(self.envelope, f"{key}.envelope", settings.visible)
        for number, text in enumerate(self.augment, 1):
            settings.expression(text, f"{key}.augment.{number}", settings.visible)
        sizes = [len(self.points(settings)) + len(self.augment), *self.hidden]
        weights = sum((a + 1) * b for a, b in itertools.pairwise(sizes))
        _limit(weights, 1000, "weights", f"{key}.hidden")
        features = max(self.hidden, default=math.prod(self.points(settings).values()))
        if not self.hidden and 2 * features > self.samples:
            raise ScenarioError(
                f"{key}.samples", f"{features:,} features need {2 * features:,} samples or more."
            )
        rows = max(self.samples, settings.patient_count) * math.prod(map(len, self.choices(settings)))
        _limit(
            rows * features, 60_000_000, "values of features (samples × doses × features)", f"{key}.samples"
        )


class OptimalControl(ControllerOptions):
    kind: Literal["optimal_control"]
    horizon: Period | None = None
    dose_until: Period | None = None
    every: Interval = 1
    target: dict[Name, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    iterations: Annotated[int, Field(ge=1, le=10_000)] = 200

    def steps(self, settings: OdeScenario, key: str = "") -> tuple[int, int, int]:
        """The ticks in a piece of the plan, the pieces that have a dose, and the pieces in all."""
        piece = settings.steps_in(self.every, f"{key}.every")
        horizon = settings.ticks_in(self.horizon or settings.duration, f"{key}.horizon")
        dosed = settings.ticks_in(self.dose_until, f"{key}.dose_until") if self.dose_until else horizon
        if horizon % piece or dosed % piece:
            raise ScenarioError(f"{key}.every", "must divide the horizon and `dose_until` into whole pieces.")
        return piece, min(dosed, horizon) // piece, horizon // piece

    def check(self, settings: OdeScenario, key: str) -> None:
        if settings.cost.rate.strip() == "0":
            problem = f'{key} ignores events, and needs a running cost. Write one, like "x + 0.1*dose".'
            raise ScenarioError("cost.rate", problem)
        for name in self.target:
            require_known(name, settings.variables, "variable", f"{key}.target.{name}")
        _, free, steps = self.steps(settings, key)
        _limit(steps, 5000, "pieces of the plan", f"{key}.every")
        _limit(free * len(settings.doses), 600 if self.target else 5000, "doses to choose", f"{key}.every")

    def build(self, settings: OdeScenario, progress: Progress) -> "Controller":
        from tissue_models.ode.plan import Plan

        return Plan(self, settings, progress)


class Tracking(ControllerOptions):
    kind: Literal["adaptive_control"]
    signal: str
    set_point: Number
    gain: Annotated[float, Field(gt=0, le=1)] = 0.4
    adaptation: Share = 0.3

    def check(self, settings: OdeScenario, key: str) -> None:
        _require_whole_state(settings, key)
        settings.expression(self.signal, f"{key}.signal", settings.visible)

    def build(self, settings: OdeScenario, progress: Progress) -> "Controller":
        from tissue_models.ode.tracking import Tracker

        return Tracker(self, settings)


Options = Common | QLearning | Critic | ValueIteration | OptimalControl | Tracking


class OdeChoice(Choice):
    options: ClassVar[Any] = Options
    __pydantic_extra__: dict[str, Annotated[Options, Field(discriminator="kind")]]


class LearnedDosing(OdeScenario):
    controller: OdeChoice = Field(default_factory=lambda: OdeChoice.model_validate({}))
