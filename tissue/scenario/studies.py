"""The `[checkpoints]` and `[fit]` tables. `docs/studies.md` and `docs/fitting.md` say what each key means."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, PlainValidator

from tissue.scenario.section import Name, Section
from tissue.scenario.units import Hours, Period, check_unit, default, split


def _amount(written: Any) -> Any:
    split(written)
    return written


# A number or a quantity, kept as written: its unit is that of the key that it bounds.
Amount = Annotated[Any, PlainValidator(_amount)]
Keys = str | Annotated[list[str], Field(min_length=1)]


def listed(keys: str | list[str] | None) -> list[str]:
    return [keys] if isinstance(keys, str) else keys or []


class Checkpoints(Section):
    wall_time: Period = default("30 s")
    every: Period | None = None
    at_end: bool = True


class Free(Section):
    key: Keys | None = None
    low: Amount
    high: Amount
    log: bool = False
    step: Amount | None = None
    separate: bool | list[str] = False


class Condition(Section):
    key: Keys | None = None
    unit: Annotated[str, AfterValidator(check_unit)] | None = None
    aliases: list[str] = Field(default_factory=list)


class Fit(Section):
    parameters: Annotated[dict[Name, Free], Field(max_length=50)] = Field(default_factory=dict)
    columns: dict[str, str] = Field(default_factory=dict)
    conditions: dict[str, Condition] = Field(default_factory=dict)
    start: dict[str, Keys] = Field(default_factory=dict)
    until: Hours | None = None
    hold_out: dict[str, list[str | float]] = Field(default_factory=dict)
    log_outputs: list[str] = Field(default_factory=list)
    minimize: Annotated[list[str], Field(max_length=6)] = Field(default_factory=list)
    maximize: Annotated[list[str], Field(max_length=6)] = Field(default_factory=list)
    prior: Annotated[float, Field(ge=0.001, le=10)] | None = None
    room: Annotated[float, Field(ge=1.1, le=10)] | None = None
    runs: Annotated[int, Field(ge=10, le=1_000_000)] | None = None
    replicates: Annotated[int, Field(ge=1, le=1000)] = 1
