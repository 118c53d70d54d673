"""A range of one key's values, as the interval from 0 to 1 that designs and searches work in."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

from tissue.scenario.units import convert, split


def written(number: float, unit: str) -> Any:
    """A value as a scenario takes it."""
    return f"{number:.12g} {unit}" if unit else float(f"{number:.12g}")


def as_numbers(values: list[Any]) -> tuple[list[float], str] | None:
    """Numbers or quantities in the unit of the first, and that unit. None for anything else."""
    with suppress(ValueError):
        unit = split(values[0])[1]
        return [float(convert(value, unit)) for value in values], unit
    return None


class Span(NamedTuple):
    low: float
    high: float
    unit: str
    log: bool = False
    step: float = 0.0
    whole: bool = False

    @classmethod
    def between(cls, low: Any, high: Any, *, log: bool, step: Any = None, present: Any = None) -> "Span":
        """In the unit of `low`, and in whole numbers if the key's `present` value is one."""
        start, unit = split(low)
        end, whole = float(convert(high, unit)), type(present) is int and not unit
        if not start < end or (log and start <= 0):
            raise ValueError("the low end must be below the high end, and above zero on a log scale")
        stride = float(whole) if step is None else float(convert(step, unit))
        if step is not None and not 0 < stride <= end - start:
            raise ValueError("the step must be above zero, and no larger than the range")
        return cls(start, end, unit, log, stride, whole)

    def number(self, share: float) -> float:
        low, high = self.low, self.high
        number = low * (high / low) ** share if self.log else low + (high - low) * share
        if self.step:
            return low + self.step * min(
                round((number - low) / self.step), (high - low) / self.step * 1.000001 // 1
            )
        return min(max(float(f"{number:.9g}"), low), high)

    def value(self, share: float) -> Any:
        return round(self.number(share)) if self.whole else written(self.number(share), self.unit)

    def share(self, number: float) -> float:
        number = min(max(number, self.low), self.high)
        if self.log:
            return math.log(number / self.low) / math.log(self.high / self.low)
        return (number - self.low) / (self.high - self.low)
