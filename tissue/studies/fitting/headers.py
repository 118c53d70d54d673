"""What a column's heading names, and in which unit: `radius_mm`, `Radius (mm)` and `radius_um` are one."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tissue.scenario.units import check_unit, factor

_TIME_UNITS = ("s", "sec", "seconds", "min", "minutes", "h", "hr", "hrs", "hour", "hours", "d", "day", "days")
TIME_UNITS = (*_TIME_UNITS, "week", "weeks")
TIME_HEADINGS = (
    *(f"time_{unit}" for unit in TIME_UNITS),
    "time",
    "day",
    "days",
    "hour",
    "hours",
    "week",
    "weeks",
)


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\s_()\[\]]+", unicodedata.normalize("NFKC", heading).replace("μ", "u"))


def fold(heading: str) -> str:
    return re.sub(r"[\W_]", "", "".join(_words(heading)).casefold())


def readings(heading: str) -> Iterator[tuple[str, str]]:
    """Each way to part a heading into a folded name and a unit."""
    words = _words(heading)
    for count in range(len(words) - 1, 0, -1):
        unit = re.sub(r"(?<=[a-z])([23])\b", r"^\1", " ".join(words[count:]).replace("per ", "/"))
        for spelled in dict.fromkeys([unit, unit.lower()]):
            with suppress(ValueError):
                yield fold("".join(words[:count])), check_unit(spelled)


def hours_in(heading: str) -> float | None:
    """The length of a time column's unit, or None if the heading is not one of a time."""
    unit = fold(heading).removeprefix("time")
    if unit in TIME_UNITS and fold(heading) in map(fold, TIME_HEADINGS):
        return factor(unit.replace("hrs", "h"), "h")
    return None


def match(heading: str, outputs: Sequence[str]) -> tuple[str, float] | None:
    """The output that a heading names, and the factor from the heading's unit to the output's."""
    if heading in outputs:
        return heading, 1.0
    own = list(readings(heading))
    for output in outputs:
        if any(fold(output).startswith(name) for name, _ in own):
            for name, unit in readings(output):
                for scale in (factor(given, unit) for it, given in own if it == name):
                    if scale is not None:
                        return output, scale
    alike = [output for output in outputs if fold(output) == fold(heading)]
    return (alike[0], 1.0) if len(alike) == 1 else None


def lacks_unit(heading: str, outputs: Sequence[str]) -> str | None:
    """The output that an unmatched heading names without a unit, or with one of another dimension."""
    names = {fold(heading), *(name for name, _ in list(readings(heading))[:1])}
    for output in outputs:
        if any(fold(output).startswith(name) for name in names) and names & {
            it for it, _ in readings(output)
        }:
            return output
    return None
