"""The keys of a lattice scenario. `docs/reference.md` says what each means."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    Tag,
)

from tissue.errors import ScenarioError, require_known
from tissue.scenario.base import Name, Section
from tissue.scenario.units import (
    Deferred,
    Hours,
    Length,
    PerHour,
    Period,
    Quantity,
    check_unit,
    default,
    defer,
    dump_quantity,
)


def _color(text: str) -> str:
    if not re.fullmatch("#[0-9a-fA-F]{6}", text):
        raise ValueError(f'{text!r:.80} is not a color. Write one as "#rrggbb", like "#d55e00"')
    return text


Unit = Annotated[str, AfterValidator(check_unit)]
Shape = Annotated[list[Annotated[int, Field(ge=1)]], Field(min_length=3, max_length=3)]
Color = Annotated[str, AfterValidator(_color)]
Weight = Annotated[float, Field(ge=-1e6, le=1e6)]
ByType = Annotated[
    Annotated[dict[Name, Deferred], Tag("by type")] | Annotated[Deferred, Tag("for all")],
    Discriminator(lambda value: "by type" if isinstance(value, dict) else "for all"),
]


# A number, or arithmetic on the scenario's parameters.
Constant = Annotated[
    Annotated[str, Tag("arithmetic")] | Annotated[float, Tag("number")],
    Discriminator(lambda value: "arithmetic" if isinstance(value, str) else "number"),
]


class Comparison:
    """A test of a state variable, written like "neighbors <= 12"."""

    def __init__(self, text: object) -> None:
        if not (match := re.fullmatch(r"\s*(\w+)\s*([<>]=?)\s*(.+)", str(text)[:200])):
            raise ValueError(
                f'{text!r} is not a condition. Write one like "neighbors <= 12", with <, <=, > or >='
            )
        self.variable, self.operator, self.bound = match[1], match[2], defer(match[3])

    def dump(self, info: SerializationInfo) -> Any:
        return f"{self.variable} {self.operator} {dump_quantity(self.bound, info)}"


Condition = Annotated[Comparison, PlainValidator(Comparison), PlainSerializer(Comparison.dump)]


class Flux(NamedTuple):
    """One cell's effect on the field at its site, per second and in the field's unit."""

    source: float = 0.0
    sink: float = 0.0
    uptake: float = 0.0


class Lattice(Section):
    shape: Shape
    spacing: Length = default("20 um")
    mixing: bool = False


class _Phenotype(Section):
    requires: list[Condition] = Field(default_factory=list)
    secretion: dict[Name, Deferred] = Field(default_factory=dict)
    irreversible: bool = False
    rate: PerHour | None = None
    weight: Annotated[float, Field(ge=0, le=1e6)] | None = None
    factor: str | None = None


class Plain(_Phenotype):
    action: Literal["rest", "move"]


class Die(_Phenotype):
    action: Literal["die"]
    remains: bool = False


class Divide(_Phenotype):
    action: Literal["divide"]
    cycle: Period | None = None
    jitter: Annotated[float, Field(ge=0, lt=1)] = 0.1
    waits_for: list[Condition] = Field(default_factory=list)
    prior_divisions: Annotated[int, Field(ge=0, le=1_000_000)] = 0
    pushes: Length | None = None
    replaces: list[Name] = Field(default_factory=list)
    mutations: dict[Name, Constant] = Field(default_factory=dict)


class Kill(_Phenotype):
    action: Literal["kill"]
    targets: Annotated[list[Name], Field(min_length=1)]
    remains: bool = False


class Become(_Phenotype):
    action: Literal["become"]
    into: Name


class Step(_Phenotype):
    """What a vessel's cell does at a rate, for as long as its phenotype is chosen."""

    action: Literal["sprout", "extend", "branch"]
    rate: PerHour


Phenotype = Annotated[Plain | Die | Divide | Kill | Become | Step, Field(discriminator="action")]


class Trait(Section):
    """A variable that the scenario defines."""

    unit: Unit = ""
    initial: Weight = 0.0
    spread: Annotated[float, Field(ge=0, le=1e6)] = 0.0
    drift: Annotated[float, Field(ge=0, le=1e6)] = 0.0
    value: str | None = None


class Recruitment(Section):
    rate: PerHour
    factor: str = "1"
    through: Literal["vessels", "boundary"] = "vessels"


class Outcomes(Section):
    offspring: Weight = 0.0
    survival: Weight = 0.0
    death: Weight = 0.0
    horizon: Hours = default("48 h")


class Clearing(Section):
    rate: PerHour
    collapse: bool = False


class Placement(Section):
    rule: Literal["proportional", "gradient", "neighborhood"] = "proportional"
    seeks: list[Name] = Field(default_factory=list)
    pull: Annotated[float, Field(ge=0, le=20)] = 2.0
    persistence: Annotated[float, Field(ge=0, le=20)] = 2.0


class CellType(Section):
    phenotypes: Annotated[dict[Name, Phenotype], Field(min_length=1, max_length=15)]
    tumor: bool = False
    priority: Annotated[int, Field(ge=0, le=100)] = 0
    color: Color | None = None
    senses: list[Name] = Field(default_factory=list)
    timers: dict[Name, Condition] = Field(default_factory=dict)
    uptake: dict[Name, Deferred] = Field(default_factory=dict)
    secretion: dict[Name, Deferred] = Field(default_factory=dict)
    pathways: dict[Name, Annotated[float, Field(gt=0, le=1e6)]] = Field(default_factory=dict)
    placement: Placement = Field(default_factory=Placement)
    choice: Literal["values", "rates", "weights"] | None = None
    variables: Annotated[dict[Name, Trait], Field(max_length=100)] = Field(default_factory=dict)
    payoffs: dict[Name, Constant] = Field(default_factory=dict)
    recruitment: Recruitment | None = None
    rewards: Outcomes | None = None

    @property
    def division(self) -> Divide | None:
        return next((each for each in self.phenotypes.values() if isinstance(each, Divide)), None)

    @property
    def resting(self) -> int:
        """The index of the first phenotype that does nothing and is always open, or -1."""
        always = (
            it.action == "rest" and not it.requires and it.rate is None for it in self.phenotypes.values()
        )
        return next((index for index, is_open in enumerate(always) if is_open), -1)

    @property
    def behind_rest(self) -> list[str]:
        """The actions that lose every tie to resting."""
        later = list(self.phenotypes.items())[self.resting + 1 :]
        return [name for name, it in later if it.action != "rest"]


class Rule(Section):
    types: Annotated[list[Name], Field(min_length=1)]
    variable: Name
    threshold: ByType
    width: ByType
    above: dict[Name, Weight] = Field(default_factory=dict)
    below: dict[Name, Weight] = Field(default_factory=dict)


def for_type(value: dict[str, Quantity] | Quantity, name: str) -> Quantity:
    return value[name] if isinstance(value, dict) else value


def sought(phenotype: Phenotype) -> list[str]:
    """What a phenotype needs one of among the neighbors, if it acts on other cells."""
    if isinstance(phenotype, Divide) and phenotype.replaces:
        return [*phenotype.replaces, "free"]
    return phenotype.targets if isinstance(phenotype, Kill) else []


def resolve_by_type(
    given: dict[str, Quantity] | Quantity,
    types: list[str],
    convert: Callable[[Quantity, str, str], Quantity],
    unit: str,
    key: str,
) -> dict[str, Quantity] | Quantity:
    """Convert one quantity for all of `types`, or a table with one for each."""
    if not isinstance(given, dict):
        return convert(given, unit, key)
    for name in given:
        require_known(name, types, "listed type", f"{key}.{name}")
    if missing := [name for name in types if name not in given]:
        raise ScenarioError(key, f"no value for {missing[0]} cells. Add one.")
    return {name: convert(each, unit, f"{key}.{name}") for name, each in given.items()}
