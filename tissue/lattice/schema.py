"""The keys of a lattice scenario. `docs/scenarios.md` says what each means."""

import math
import re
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

from tissue.scenario.base import Name, Section, Share
from tissue.scenario.units import (
    Deferred,
    Diffusivity,
    Distance,
    Length,
    Offset,
    PerHour,
    Period,
    PerSecond,
    Quantity,
    Speed,
    check_unit,
    default,
    defer,
    dump_quantity,
)

Unit = Annotated[str, AfterValidator(check_unit)]
Shape = Annotated[list[Annotated[int, Field(ge=1)]], Field(min_length=3, max_length=3)]
Color = Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]
Weight = Annotated[float, Field(ge=-1e6, le=1e6)]
ByType = Annotated[
    Annotated[dict[Name, Deferred], Tag("by type")] | Annotated[Deferred, Tag("for all")],
    Discriminator(lambda value: "by type" if isinstance(value, dict) else "for all"),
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


class Exchange(Section):
    concentration: Deferred
    permeability: Speed


class DiffusingField(Section):
    unit: Unit
    diffusion: Diffusivity
    decay: PerSecond = default("0 /s")
    initial: Deferred | None = None
    half_saturation: Deferred | None = None
    boundary: Deferred | None = None
    vessel: Exchange | None = None
    steady: bool = False
    tolerance: Annotated[float, Field(ge=1e-10, le=0.05)] = 1e-3


class _Phenotype(Section):
    requires: list[Condition] = Field(default_factory=list)
    secretion: dict[Name, Deferred] = Field(default_factory=dict)
    irreversible: bool = False


class Rest(_Phenotype):
    action: Literal["rest"]


class Die(_Phenotype):
    action: Literal["die"]
    remains: bool = False


class Divide(_Phenotype):
    action: Literal["divide"]
    cycle: Period
    jitter: Annotated[float, Field(ge=0, lt=1)] = 0.1
    waits_for: list[Condition] = Field(default_factory=list)
    prior_divisions: Annotated[int, Field(ge=0, le=1_000_000)] = 0


class Step(_Phenotype):
    """An action that happens at a rate for as long as its phenotype is chosen."""

    action: Literal["move", "sprout", "extend", "branch"]
    rate: PerHour


Phenotype = Annotated[Rest | Die | Divide | Step, Field(discriminator="action")]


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

    @property
    def division(self) -> Divide | None:
        return next((each for each in self.phenotypes.values() if isinstance(each, Divide)), None)


class Rule(Section):
    types: Annotated[list[Name], Field(min_length=1)]
    variable: Name
    threshold: ByType
    width: ByType
    above: dict[Name, Weight] = Field(default_factory=dict)
    below: dict[Name, Weight] = Field(default_factory=dict)


class Region(Section):
    type: Name
    fill: Share = 1.0
    radius: Distance | None = None
    center: Annotated[list[Offset], Field(min_length=3, max_length=3)] | None = None

    def touches(self, shape: list[int], spacing: float) -> bool:
        gaps = (
            max(0, abs(at) - side * spacing / 2) for at, side in zip(self.center or (), shape, strict=False)
        )
        return math.hypot(*gaps) <= (self.radius or 0)


class Initial(Section):
    regions: dict[Name, Region] = Field(default_factory=dict)


def for_type(value: dict[str, Quantity] | Quantity, name: str) -> Quantity:
    return value[name] if isinstance(value, dict) else value
