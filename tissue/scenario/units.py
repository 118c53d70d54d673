"""Quantities with units, converted once on loading."""

import math
import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Annotated, Any, Literal

import pint
from pydantic import PlainSerializer, PlainValidator, SerializationInfo

from tissue.errors import ScenarioError, blame

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_FACTOR = r"(?:%|[^\W\d¹²³]+)(?:\s*(?:\^|\*\*)\s*-?\d|⁻?[¹²³])?"
_PRODUCT = rf"{_FACTOR}(?:\s*[*/·\s]\s*{_FACTOR}){{0,7}}"
# Pint evaluates arithmetic, so it is only shown plain products of units with one-digit powers.
_UNIT = re.compile(rf"(?:1?\s*/\s*)?{_PRODUCT}|(?:1|{_PRODUCT})?\s*/\s*\({_PRODUCT}\)|")
_QUANTITY = re.compile(rf"\s*({_NUMBER})\s*(.*?)\s*")
_SMALLEST, _LARGEST = 1e-30, 1e30  # state is held in single precision


class Quantity(float):
    """A number in the engine's unit that remembers how the user wrote it."""

    text: str

    def __new__(cls, value: float, text: str = "") -> "Quantity":
        quantity = super().__new__(cls, value)
        quantity.text = text
        return quantity


@cache
def _registry() -> pint.UnitRegistry:
    return pint.UnitRegistry()


@lru_cache(maxsize=1024)
def factor(source: str, target: str) -> float | None:
    """How many of `target` make one of `source`, or None if their dimensions differ."""
    if source == target:
        return 1.0
    try:
        return float(_registry().Quantity(1.0, _unit(source)).to(_unit(target)).magnitude)
    except pint.DimensionalityError:
        return None


def _unit(text: str) -> pint.Unit:
    try:
        return _registry().parse_units(re.sub(r"^\s*/", "1/", text))
    except (pint.PintError, ValueError, TypeError):
        raise ValueError(
            f"'{text}' is not a known unit. Check its spelling and case, as in h, day, um or mM"
        ) from None


def check_unit(text: str) -> str:
    if len(text) > 60 or not _UNIT.fullmatch(text):
        raise ValueError(f"'{text}' is not a unit. Write one like 'mM', 'um^2/s' or '/h'")
    _unit(text)
    return text


def split(written: object) -> tuple[float, str]:
    """The number and the unit of a quantity as written."""
    text = str(written)
    if isinstance(written, str) and re.search(r"\d,\d", text):
        raise ValueError(f"the comma in '{text}' is ambiguous. Use a point for decimals, and no separators")
    match = len(text) <= 100 and isinstance(written, str | int | float) and _QUANTITY.fullmatch(text)
    if not match or not abs(float(match[1])) < _LARGEST:
        raise ValueError(f'{written!r} is not a quantity. Write a finite number and a unit, like "20 um"')
    return float(match[1]), check_unit(match[2])


def convert(written: object, unit: str) -> Quantity:
    number, given = split(written)
    scale = factor(given, unit) if given or not unit else None  # a bare 21 must not become 2100 %
    if scale is None and not unit:
        raise ValueError(f"'{written}' should be a plain number, with no unit")
    if scale is None:
        fault = "has the wrong dimension" if given else "needs a unit"
        raise ValueError(f"'{written}' {fault}. Write it like \"{number:g} {unit}\"")
    if abs(number * scale) > _LARGEST:
        raise ValueError(f"'{written}' is past the limit of {_LARGEST:g} {unit}. Check its unit")
    # Rounding makes "60 min" and "1 h" the same number.
    return Quantity(float(f"{number * scale:.14g}"), str(written))


def resolve(quantity: Quantity, unit: str, key: str, *, signed: bool = False) -> Quantity:
    """Convert a `Deferred` quantity, now that the rest of the scenario has given its unit."""
    with blame(key):
        resolved = convert(quantity.text, unit)
    if resolved < 0 and not signed:
        raise ScenarioError(key, f"'{quantity.text}' must not be negative.")
    return resolved


def above_zero(quantity: Quantity, unit: str, key: str) -> Quantity:
    if (resolved := resolve(quantity, unit, key, signed=True)) < _SMALLEST:
        raise ScenarioError(key, f"'{quantity.text}' must be above zero.")
    return resolved


def dump_quantity(quantity: Quantity, info: SerializationInfo) -> Any:
    """As written, or for `context="values"` in a form that is equal for equal quantities."""
    if info.context != "values":
        return quantity.text
    return [float(quantity), str(_unit(split(quantity.text)[1]).dimensionality)]


@dataclass(frozen=True)
class Measure:
    """Reads a quantity whose dimension is known beforehand."""

    unit: str
    bound: Literal["above zero", "zero or more", ""]

    def __call__(self, written: object) -> Quantity:
        quantity = convert(written, self.unit)
        if self.bound and quantity < (_SMALLEST if self.bound == "above zero" else 0):
            raise ValueError(f"'{written}' must be {self.bound}")
        return quantity


def defer(written: object) -> Quantity:
    split(written)
    return Quantity(math.nan, str(written))


_DUMP = PlainSerializer(dump_quantity)
Deferred = Annotated[Quantity, PlainValidator(defer), _DUMP]
Period = Annotated[Quantity, PlainValidator(Measure("h", "above zero")), _DUMP]
Hours = Annotated[Quantity, PlainValidator(Measure("h", "zero or more")), _DUMP]
Length = Annotated[Quantity, PlainValidator(Measure("um", "above zero")), _DUMP]
Distance = Annotated[Quantity, PlainValidator(Measure("um", "zero or more")), _DUMP]
Offset = Annotated[Quantity, PlainValidator(Measure("um", "")), _DUMP]
PerHour = Annotated[Quantity, PlainValidator(Measure("/h", "zero or more")), _DUMP]
PerSecond = Annotated[Quantity, PlainValidator(Measure("/s", "zero or more")), _DUMP]
Speed = Annotated[Quantity, PlainValidator(Measure("um/s", "zero or more")), _DUMP]
Diffusivity = Annotated[Quantity, PlainValidator(Measure("um^2/s", "zero or more")), _DUMP]


def default(text: str) -> Any:
    """A default that is written as a user would write it, and validated likewise."""
    return text
