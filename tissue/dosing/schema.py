"""The tables of a scenario with doses, and of the controllers that suit any such scenario."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    model_validator,
)

from tissue.errors import ScenarioError, suggest
from tissue.scenario.base import Name, Progress, Section, Share, UnknownKeyError
from tissue.scenario.units import Hours, Period, Quantity, convert, default

if TYPE_CHECKING:
    from tissue.dosing.controllers import Controller
    from tissue.dosing.settings import TreatedScenario

MAX_CONTROLLERS = 20
MAX_COURSES = 10_000

Number = Annotated[float, Field(ge=-1e100, le=1e100)]
Amount = Annotated[float, Field(ge=0, le=1e100)]
Doses = dict[Name, float]


def _interval(written: object) -> int | Quantity:
    interval = written if type(written) is int else convert(written, "h")
    if interval <= 0:
        raise ValueError(f'{written!r} must be above zero: a number of steps, or a time like "7 day"')
    return interval


# A number of time steps, or a time.
Interval = Annotated[Any, PlainValidator(_interval), PlainSerializer(lambda it: getattr(it, "text", it))]


class Dose(Section):
    max: Amount = 1.0


class Observation(Section):
    every: Interval = 1
    variables: Annotated[list[Name], Field(min_length=1)] | None = None
    noise: dict[Name, Amount] = Field(default_factory=dict)
    relative_noise: dict[Name, Annotated[float, Field(ge=0, le=10)]] = Field(default_factory=dict)


class Event(Section):
    when: str
    after: Name | None = None
    then: Literal["record", "stop_dosing", "stop"] = "record"
    cost: Number = 0.0


class Metric(Section):
    of: str
    take: Literal["last", "mean", "min", "max"] = "last"
    until: Period | None = None


class ControllerOptions(Section):
    """A kind of controller. A subclass adds a `kind` literal and its options."""

    def check(self, settings: Any, key: str) -> None:
        """Refuse options that do not suit the scenario."""

    def build(self, settings: Any, progress: Progress) -> "Controller":
        """The controller, trained if it learns."""
        raise NotImplementedError


class Untreated(ControllerOptions):
    kind: Literal["none"]

    def build(self, settings: "TreatedScenario", progress: Progress) -> "Controller":
        from tissue.dosing.controllers import Steady

        return Steady(settings.dose_row({}))


class Constant(ControllerOptions):
    kind: Literal["constant"]
    doses: Doses | None = None

    def check(self, settings: "TreatedScenario", key: str) -> None:
        settings.check_doses(self.doses, f"{key}.doses")

    def build(self, settings: "TreatedScenario", progress: Progress) -> "Controller":
        from tissue.dosing.controllers import Steady

        return Steady(settings.dose_row(self.doses))


class Course(Section):
    start: Hours = default("0 h")
    end: Period
    doses: Doses | None = None

    def span(self, settings: "TreatedScenario", key: str = "") -> range:
        return range(settings.ticks_in(self.start, f"{key}.start"), settings.ticks_in(self.end, f"{key}.end"))


def _existing(file: str) -> str:
    """Checked even where the controller is not chosen, since a run keeps a copy of every file."""
    if not Path(file).is_file():
        raise ValueError(f"there is no file '{file}'. A path is relative to the scenario that gives it")
    return file


class Schedule(ControllerOptions):
    kind: Literal["schedule"]
    courses: Annotated[list[Course], Field(min_length=1, max_length=MAX_COURSES)] | None = None
    file: Annotated[str, AfterValidator(_existing)] | None = None
    repeat: Period | None = None

    def _numbered(self, settings: "TreatedScenario") -> dict[int, Course]:
        """The courses, by their place in the list or their line in the file."""
        if self.file is None:
            return dict(enumerate(self.courses or (), 1))
        from tissue.dosing.schedule_file import read_courses

        return read_courses(self.file, settings.doses)

    def check(self, settings: "TreatedScenario", key: str) -> None:
        if self.file is None and self.courses is None:
            raise ScenarioError(f"{key}.courses", "missing. List the courses, or name their table in `file`.")
        if self.file and self.courses:
            problem = f"`courses` gives a schedule too. Remove one, as with {key}.courses = false."
            raise ScenarioError(f"{key}.file", problem)
        cycle = settings.ticks_in(self.repeat, f"{key}.repeat") if self.repeat else None
        free_from = dict.fromkeys(settings.doses, 0)
        for n, course in sorted(self._numbered(settings).items(), key=lambda it: it[1].start):
            with self._blaming_line(n, place := f"{key}.courses.{n}"):
                span = course.span(settings, place)
                settings.check_doses(course.doses, f"{place}.doses")
                if not span or (cycle and span.stop > cycle):
                    problem = "must come after `start`, and no later than `repeat`."
                    raise ScenarioError(f"{place}.end", problem)
                for name in settings.doses if course.doses is None else course.doses:
                    if span.start < free_from[name]:
                        problem = f"overlaps another course of '{name}'. Move or merge them."
                        raise ScenarioError(place, problem)
                    free_from[name] = span.stop

    @contextmanager
    def _blaming_line(self, line: int, place: str) -> Iterator[None]:
        """A course that came from the file is at fault on its line, and not under the key `place`."""
        try:
            yield
        except ScenarioError as error:
            if self.file is None:
                raise
            from tissue.tables import TableError

            column = "the course" if error.key == place else error.key.rpartition(".")[2]
            raise TableError(Path(self.file), line, f"{column} {error.problem}") from None

    def build(self, settings: "TreatedScenario", progress: Progress) -> "Controller":
        from tissue.dosing.controllers import Timetable

        courses = self._numbered(settings).values()
        rows = [settings.dose_row(course.doses) for course in courses]
        cycle = settings.ticks_in(self.repeat, "repeat") if self.repeat else None
        return Timetable([course.span(settings) for course in courses], rows, cycle)


class Protocol(ControllerOptions):
    """Adaptive therapy: at each visit the `signal` is held against `low` and `high`."""

    signal: str
    relative_to: Literal["start", "last_visit", "nothing"] = "start"
    low: Number
    high: Number
    every: Interval | None = None
    start_when: str | None = None
    doses: Doses | None = None

    def check(self, settings: "TreatedScenario", key: str) -> None:
        settings.check_doses(self.doses, f"{key}.doses")
        settings.expression(self.signal, f"{key}.signal", settings.visible)
        if self.start_when is not None:
            settings.condition(self.start_when, f"{key}.start_when", settings.visible)
        if self.low > self.high:
            raise ScenarioError(f"{key}.low", f"{self.low:g} is above `high`, {self.high:g}. Lower it.")
        if self.every and settings.steps_in(self.every, f"{key}.every") % settings.visit_ticks:
            raise ScenarioError(f"{key}.every", "must be a whole multiple of observation.every.")

    def build(self, settings: "TreatedScenario", progress: Progress) -> "Controller":
        from tissue.dosing.controllers import AdaptiveTherapy

        return AdaptiveTherapy(self, settings)

    def adjust(self, level: Any, signal: Any) -> Any:
        """Each patient's next share of the full dose."""
        raise NotImplementedError


class OnOff(Protocol):
    kind: Literal["on_off"]
    low: Number = 0.5
    high: Number = 1.0

    def adjust(self, level: Any, signal: Any) -> Any:
        return (signal > self.low) & ((level > 0) | (signal >= self.high))


class Modulation(Protocol):
    kind: Literal["modulation"]
    low: Number = 0.9
    high: Number = 1.1
    first: Share = 1.0
    step: Annotated[float, Field(gt=0, le=1)] = 0.25

    def adjust(self, level: Any, signal: Any) -> Any:
        return (level + self.step * (signal > self.high) - self.step * (signal < self.low)).clip(0, 1)


Common = Untreated | Constant | Schedule | OnOff | Modulation


class _KeyFault(UnknownKeyError):
    """The loader reports it under `key`, within the table being validated."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, "")
        self.args = (problem,)


class Choice(BaseModel):
    """`kind` names the controllers that run. Every other key is the table of options of one controller.

    Options live apart from `kind` so that changing it alone always gives a valid scenario. A model
    subclasses this, to set `options` and `__pydantic_extra__` to the union of its kinds.
    """

    model_config = ConfigDict(strict=True, extra="allow", defer_build=True)
    options: ClassVar[Any]

    kind: str | list[str] = "none"

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        kinds = [get_args(each.model_fields["kind"].annotation)[0] for each in get_args(cls.options)]
        tables = {name: options for name, options in table.items() if name != "kind"}
        chosen = table.get("kind", "none")
        names = [chosen] if isinstance(chosen, str) else chosen
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            raise _KeyFault("kind", 'should be a name, or a list of names like ["none", "constant"]')
        if not 0 < len(names) == len(set(names)) <= MAX_CONTROLLERS:
            raise _KeyFault("kind", f"list between 1 and {MAX_CONTROLLERS} controllers, each once")
        for name in names:
            if name not in tables and name not in kinds:
                raise _KeyFault("kind", f"'{name}' is not a controller. {suggest(name, [*kinds, *tables])}")
            tables.setdefault(name, {})
        for name, options in tables.items():
            if not isinstance(options, dict):
                raise _KeyFault(
                    name, f"options go in the controller's own table: controller.{names[0]}.{name}"
                )
            if not (name.isidentifier() and len(name) <= 64):
                raise _KeyFault(name, "cannot be a name. Use up to 64 letters, digits and _, a letter first")
        return {"kind": chosen} | {name: {"kind": name} | options for name, options in tables.items()}

    @property
    def tables(self) -> dict[str, ControllerOptions]:
        return self.model_extra or {}

    @property
    def chosen(self) -> dict[str, ControllerOptions]:
        return {
            name: self.tables[name] for name in ([self.kind] if isinstance(self.kind, str) else self.kind)
        }
