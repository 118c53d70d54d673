"""The user's measurements: which column is the time, which are outputs, and which tell conditions apart."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tissue.equations.expression import Expression, evaluate, names_in, parse
from tissue.errors import blame
from tissue.kernels import Array
from tissue.scenario.studies import Condition, Fit
from tissue.scenario.units import factor
from tissue.spellings import is_number
from tissue.studies.fitting import headers
from tissue.studies.spans import written
from tissue.tables import Table, TableError, read_table

MAX_ROWS = 1_000_000


class Measure(NamedTuple):
    """A column of the file, or `expression` of those in `sources`. `scale` takes it to the output's unit."""

    name: str
    values: Array
    scale: float
    expression: Expression | None = None
    sources: dict[str, str] | None = None


@dataclass
class Sheet:
    """One file. `levels` holds each condition's value in each row, as a scenario would write it."""

    table: Table
    time: Measure
    measures: dict[str, Measure] = field(default_factory=dict)
    levels: dict[str, list[Any]] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)


def _sources(text: str) -> list[str]:
    """The names in an expression of columns, without its functions."""
    return re.findall(r"(?<![\w.])[^\W\d]\w*\b(?!\s*\()", unicodedata.normalize("NFKC", text))


def _mapped(table: Table, name: str, text: str) -> Measure | None:
    """A column that `fit.columns` declares, if the file has what it is made of."""
    plain = [heading for heading in table.names if heading == text]
    if heading := plain[0] if plain else table.find(text):
        return Measure(heading, table.numbers(heading, blank=True), 1.0)
    found = {source: table.find(source) for source in _sources(text)}
    sources = {source: heading for source, heading in found.items() if heading}
    if not sources or len(sources) < len(found):
        return None
    with blame(f"fit.columns.{name}"):
        expression = parse(text, sources)
    columns = {source: table.numbers(sources[source], blank=True) for source in names_in(expression)}
    with np.errstate(all="ignore"):
        values = np.asarray(evaluate(expression, columns), float)
    blank = np.isnan(list(columns.values())).any(axis=0)
    table.require(
        blank | np.isfinite(values), f"'{text}' is undefined here. Correct the row, or leave it blank."
    )
    return Measure(name, values, 1.0, expression, sources)


def _labels(table: Table, heading: str) -> list[str]:
    """A slip of spelling must not make a condition of its own."""
    with suppress(TableError):
        return [f"{it:.15g}" for it in table.numbers(heading)]
    texts = list(table.texts(heading))
    seen: dict[str, str] = {}
    for text in dict.fromkeys(texts):
        plain = "".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")
        if (other := seen.setdefault(plain, text)) != text:
            problem = f"{heading} has both '{other}' and '{text}'. Spell them alike, or clearly apart."
            table.fail(texts.index(text), problem)
    return texts


def _levels(table: Table, name: str, condition: Condition) -> tuple[str, list[Any]] | None:
    names = {headers.fold(it) for it in (name, *condition.aliases)}
    for heading in table.names:
        units = [unit for it, unit in headers.readings(heading) if it in names]
        if headers.fold(heading) not in names and not units:
            continue
        texts = table.texts(heading)
        if not (condition.key and any(map(is_number, set(texts)))):
            if condition.key or any(texts):
                table.require(texts != "", f"{heading} has no value. Give one in every row.")
            return heading, _labels(table, heading)
        unit = units[0] if units else condition.unit or ""
        scale = factor(unit, condition.unit or unit)
        if scale is None:
            problem = f"'{heading}' has the wrong dimension. Give it in a unit like {condition.unit}."
            raise TableError(table.path, 0, problem)
        return heading, [written(it * scale, condition.unit or unit) for it in table.numbers(heading)]
    return None


def read_sheet(path: Path, fit: Fit, outputs: Sequence[str]) -> Sheet:
    clocks = {name: hours for name in fit.columns if (hours := headers.hours_in(name))}
    declared = [it for name in clocks for it in (fit.columns[name], *_sources(fit.columns[name]))]
    table = read_table(path, [(*headers.TIME_HEADINGS, *declared)], max_rows=MAX_ROWS)
    mapped = {name: it for name, text in fit.columns.items() if (it := _mapped(table, name, text))}
    sheet = Sheet(table, _time(table, {name: mapped[name] for name in clocks if name in mapped}))
    taken = {sheet.time.name, *(sheet.time.sources or {}).values()}
    for name, condition in fit.conditions.items():
        if found := _levels(table, name, condition):
            taken.add(found[0])
            sheet.levels[name] = found[1]
    for name, measure in mapped.items():
        if named := headers.match(name, outputs):
            sheet.measures[named[0]] = measure._replace(scale=named[1])
            taken |= {measure.name, *(measure.sources or {}).values()}
    for heading in table.names:
        if heading in taken or not heading or headers.hours_in(heading):
            continue
        if named := headers.match(heading, outputs):
            # An earlier fit.csv holds both a derived column and what it was made of.
            if (other := sheet.measures.get(named[0])) and not other.expression:
                raise TableError(path, 0, f"'{other.name}' and '{heading}' both give {named[0]}. Remove one.")
            sheet.measures[named[0]] = Measure(heading, table.numbers(heading, blank=True), named[1])
        elif output := headers.lacks_unit(heading, outputs):
            raise TableError(
                path, 0, f"'{heading}' needs a unit of the right dimension. Head it like {output}."
            )
        else:
            sheet.unused.append(heading)
    if not sheet.measures:
        problem = (
            f"no column is named like an output ({', '.join(outputs)}). It has: {', '.join(table.names)}."
        )
        raise TableError(path, 0, f"{problem} Rename one, or map it in [fit.columns].")
    return sheet


def _time(table: Table, mapped: dict[str, Measure]) -> Measure:
    """In hours, once scaled."""
    own = [heading for heading in table.names if headers.hours_in(heading)]
    # A column that says it is the time beats one that may only be the day of the experiment.
    stated = [heading for heading in own if headers.fold(heading).startswith("time")]
    clocks = (
        [] if stated else [it._replace(scale=headers.hours_in(name) or 1.0) for name, it in mapped.items()]
    )
    for heading in [] if clocks else (stated or own)[:1]:
        clocks.append(Measure(heading, table.numbers(heading), headers.hours_in(heading) or 1.0))
    if not clocks:
        raise TableError(table.path, 0, "the time has no unit. Head its column like time_h or time_d.")
    table.require(~np.isnan(clocks[0].values), f"{clocks[0].name} has no value. Give a number.")
    return clocks[0]
