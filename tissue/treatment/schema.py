"""The tables that treat a lattice. `docs/treatment.md` says what each key means."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from tissue.dosing.schema import Choice, Common
from tissue.lattice.schema import ByType, Constant
from tissue.scenario.base import Name, Section
from tissue.scenario.units import Deferred, PerHour, Period, default
from tissue.treatment.transfer import Transfer

Types = Annotated[list[Name], Field(min_length=1)]


class Effect(Section):
    action: Literal["kill", "kill_dividing", "arrest"]
    types: Types
    phenotypes: list[Name] = Field(default_factory=list)
    ec50: ByType
    hill: Annotated[float, Field(gt=0, le=20)] = 1.0
    rate: PerHour | None = None
    share: Constant = 1.0
    remains: bool = False


class Peripheral(Section):
    into: PerHour
    back: PerHour


class Drug(Section):
    """Given into the blood by `infusion`, or in the medium at a `concentration`; both are for a dose of 1."""

    infusion: Deferred | None = None
    concentration: Deferred | None = None
    half_life: Period | None = None
    saturation: Deferred | None = None
    absorption: PerHour | None = None
    peripheral: Peripheral | None = None
    binds: dict[Name, Deferred] = Field(default_factory=dict)
    effects: Annotated[dict[Name, Effect], Field(max_length=100)] = Field(default_factory=dict)


class Sensitizer(Section):
    field: Name
    ratio: Annotated[float, Field(ge=1, le=100)] = 3.0
    half_effect: Deferred


class Radiotherapy(Section):
    dose: Name = "radiation"
    every: Period = default("1 day")
    types: Types
    alpha: ByType
    beta: ByType
    sensitizer: Sensitizer | None = None
    remains: bool = False


class Cost(Section):
    rate: str = "0"


Options = Common | Transfer


class TissueChoice(Choice):
    options: ClassVar[Any] = Options
    __pydantic_extra__: dict[str, Annotated[Options, Field(discriminator="kind")]]
