"""Write docs/reference.md: keys, values and defaults from the schema, and meanings from meanings.toml.

Run `python docs/reference/generate.py` after a change to either.
"""

import json
import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import AfterValidator, BaseModel, PlainValidator
from pydantic.fields import FieldInfo

from tissue.dosing.schema import Choice
from tissue.scenario import registry
from tissue.scenario.units import Measure

PAGE = Path(__file__).parent.with_suffix(".md")
MEANINGS = tomllib.loads(Path(__file__).with_name("meanings.toml").read_text("utf-8"))
PARTS = {
    "": "Every model",
    "lattice": "The lattice model",
    "ode": "Rate equations",
    "moran": "The resistance game",
    "prostate": "The prostate model",
}
INTRODUCTION = """\
<!-- Written by docs/reference/generate.py. Edit the schema or docs/reference/meanings.toml. -->

# Scenario reference

Every key of a scenario. [Scenarios](scenarios.md) explains the file format, quantities and conditions.

`NAME` is a name of your choice, and `N` an item's number in a list, from 1. A key with no default is
required once its table is there; "none" is absent or empty. A meaning that starts with words in italics
holds for those actions alone.
"""
_PLAIN = {bool: "true or false", int: "whole number", float: "number", str: "text", Any: "any value"}
# By the validator's name.
_CHECKED = {
    "_name": "name",
    "check_unit": "unit",
    "_color": '`"#rrggbb"`',
    "defer": "quantity",
    "Comparison": "condition",
    "_amount": "number or quantity",
    "_interval": "time, or number of steps",
}
_DIMENSIONS = {
    "h": "time",
    "um": "length",
    "/h": "rate",
    "/s": "rate",
    "um/s": "speed",
    "um^2/s": "area/time",
}
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


class Row(NamedTuple):
    key: str
    value: str
    default: str
    meaning: str


def _unwrap(kind: Any) -> tuple[Any, list[Any]]:
    """A type and its constraints."""
    if get_origin(kind) is not Annotated:
        return kind, []
    kind, *notes = get_args(kind)
    return kind, [it for note in notes for it in (note.metadata if isinstance(note, FieldInfo) else [note])]


def _members(kind: Any) -> list[Any]:
    return (
        [it for it in get_args(kind) if it is not NoneType] if get_origin(kind) in (Union, UnionType) else []
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}".replace("e-0", "e-")


def describe(annotated: Any) -> str:
    """The values that a type takes, in words."""
    kind, notes = _unwrap(annotated)
    for check in (it.func for it in notes if isinstance(it, PlainValidator | AfterValidator)):
        if isinstance(check, Measure):
            return (
                _DIMENSIONS[check.unit] + {"above zero": " > 0", "zero or more": " ≥ 0", "": ""}[check.bound]
            )
        if check.__name__ in _CHECKED:
            return _CHECKED[check.__name__]
    limits = {
        name: getattr(it, name)
        for it in notes
        for name in [*_BOUNDS, "min_length", "max_length"]
        if hasattr(it, name)
    }
    least, most = limits.pop("min_length", None), limits.pop("max_length", None)
    count = "" if most is None else f"{most} " if least == most else f"up to {most:,} "
    if members := _members(kind):
        return ", or ".join(dict.fromkeys(map(describe, members)))
    if get_origin(kind) is Literal:
        return ", ".join(f"`{json.dumps(it)}`" for it in get_args(kind))
    if get_origin(kind) in (list, dict):
        container = "list" if get_origin(kind) is list else "table"
        return f"{container} of {count}[{describe(get_args(kind)[-1])}]".replace(" [table]", " tables")
    limits = {name: _number(it) for name, it in limits.items() if abs(it) < 1e18}  # others only bar overflow
    bounds = ", ".join(f"{sign} {limits[name]}" for name, sign in _BOUNDS.items() if name in limits)
    if limits.keys() == {"ge", "le"}:
        bounds = "from {ge} to {le}".format(**limits)
    return f"{_PLAIN.get(kind, 'table')} {bounds}".strip()


def _tables(annotated: Any, key: str) -> Iterator[tuple[type[BaseModel], str]]:
    """The tables of keys within a type, and where they stand."""
    kind, _ = _unwrap(annotated)
    if get_origin(kind) in (list, dict):
        yield from _tables(get_args(kind)[-1], f"{key}.{'N' if get_origin(kind) is list else 'NAME'}")
    elif isinstance(kind, type) and issubclass(kind, BaseModel):
        yield kind, key
    for member in _members(kind):
        yield from _tables(member, key)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return ""
    value = field.get_default(call_default_factory=True)
    if isinstance(value, BaseModel) or value in (None, [], {}, ""):
        return "none"
    return f"`{json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)}`"


@cache
def source(table: type, name: str) -> str:
    """The table of meanings.toml that explains a key: that of its class, or else of the nearest base."""
    for owner in (f"{it.__module__}.{it.__name__}" for it in table.__mro__):
        if name in MEANINGS.get(owner, ()):
            return owner
    raise KeyError(f'Say what `{name}` means under ["{table.__module__}.{table.__name__}"] in meanings.toml.')


def rows(table: type[BaseModel], prefix: str = "", skip: str = "") -> Iterator[Row]:
    for name, field in table.model_fields.items():
        if name == skip:
            continue
        kind = Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
        yield Row(prefix + name, describe(kind), _default(field), MEANINGS[source(table, name)][name])
        inner = list(_tables(kind, prefix + name))
        if len(inner) > 1:
            yield from _by_action([it for it, _ in inner], f"{inner[0][1]}.")
        elif inner:
            yield from rows(inner[0][0], f"{inner[0][1]}.")
    for option in get_args(table.options) if issubclass(table, Choice) else ():
        (name,) = get_args(option.model_fields["kind"].annotation)
        yield Row(prefix + name, "table", "none", MEANINGS[source(option, "kind")]["kind"])
        yield from rows(option, f"{prefix}{name}.", skip="kind")


def _by_action(tables: list[type[BaseModel]], prefix: str) -> Iterator[Row]:
    """The keys of the kinds of phenotype, with those that they share given once."""
    takers: dict[Row, list[str]] = {}
    every = []
    for table in tables:
        every += (actions := get_args(table.model_fields["action"].annotation))
        for row in rows(table, prefix, skip="action"):
            takers.setdefault(row, []).extend(actions)
    yield Row(
        f"{prefix}action", describe(Literal[*every]), "", MEANINGS[source(tables[0], "action")]["action"]
    )
    for row, actions in takers.items():
        yield row if actions == every else row._replace(meaning=f"*{', '.join(actions)}*: {row.meaning}")


def _sections(found: list[Row], depth: int = 1) -> Iterator[str]:
    """A table of the plain keys, then one for each table that has several keys of its own."""
    groups: dict[str, list[Row]] = {}
    for row in found:
        groups.setdefault(".".join(row.key.split(".")[:depth]), []).append(row)
    nested = {head: group for head, group in groups.items() if len(group) > 3}
    yield _markdown([row for head, group in groups.items() if head not in nested for row in group], "")
    for head, group in nested.items():
        yield f"### `{head}`\n"
        if group[0].key == head:
            _, value, default, meaning = group.pop(0)
            yield f"{meaning.rstrip('.')}.{'' if default else ' Required.'}{_most(value)}\n"
        shared = f"{head}.NAME." if all(row.key.startswith(f"{head}.NAME.") for row in group) else f"{head}."
        yield _markdown(group, shared)


def _most(value: str) -> str:
    return "".join(f" At most {count}." for count in re.findall(r"up to ([\d,]+)", value))


def _markdown(found: list[Row], shared: str) -> str:
    lines = [f"| `{key.removeprefix(shared)}` | {' | '.join(rest)} |\n" for key, *rest in found]
    head = f"`{shared}`" if shared else "Key"
    return f"| {head} | Value | Default | Meaning |\n|---|---|---|---|\n{''.join(lines)}"


def page() -> str:
    by_model = {name: list(rows(registry.find(name))) for name in PARTS if name}
    common = [row for row in by_model["lattice"] if all(row in found for found in by_model.values())]
    blocks = [
        INTRODUCTION,
        " · ".join(f"[{it}](#{it.lower().replace(' ', '-')})" for it in PARTS.values()) + "\n",
    ]
    for name, title in PARTS.items():
        blocks.append(f"## {title}\n" + f'\nWith `model = "{name}"`, these keys come as well.\n' * bool(name))
        blocks += _sections([row for row in by_model[name] if row not in common] if name else common)
    return "\n".join(blocks)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
