"""The free parameters, with one value for all conditions or one for each."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from tissue.errors import ScenarioError, blame, require_known
from tissue.scenario.loading import Table
from tissue.scenario.paths import look_up
from tissue.scenario.studies import Fit, listed
from tissue.scenario.units import convert
from tissue.studies.fitting.groups import Group, label
from tissue.studies.spans import Span


class Unknown(NamedTuple):
    """A free parameter, in the conditions that have these `levels`. `guess` is the scenario's own value."""

    name: str
    keys: list[str]
    span: Span
    levels: dict[str, Any]
    guess: float

    @property
    def label(self) -> str:
        return f"{self.name} ({label(self.levels)})" if self.levels else self.name

    def serves(self, group: Group) -> bool:
        return all(group.levels.get(name) == level for name, level in self.levels.items())


def list_unknowns(fit: Fit, table: Table, groups: Sequence[Group]) -> list[Unknown]:
    """Raises if a key or a bound does not suit the scenario."""
    unknowns: list[Unknown] = []
    for name, free in fit.parameters.items():
        place, keys = f"fit.parameters.{name}", listed(free.key or f"parameters.{name}")
        if not free.key:
            if "parameters" not in table:
                raise ScenarioError(f"{place}.key", "missing. Name the dotted key that this parameter sets.")
            require_known(name, table["parameters"], "parameter", place)
        present = look_up(table, keys[0])
        if present is None and keys[0].startswith("parameters."):
            require_known(keys[0].partition(".")[2], table.get("parameters", ()), "parameter", f"{place}.key")
        with blame(place):
            span = Span.between(free.low, free.high, log=free.log, step=free.step, present=present)
        guess = 0.5
        with suppress(ValueError):
            guess = span.share(convert(present, span.unit))
        by = list(fit.conditions | {"file": None}) if free.separate is True else free.separate or []
        for condition in by:
            require_known(condition, [*fit.conditions, "file"], "condition", f"{place}.separate")
        taken = {key for group in groups for key in group.overrides} | {k for it in unknowns for k in it.keys}
        if clash := taken.intersection(keys):
            raise ScenarioError(
                place, f"'{min(clash)}' is set by the data or by another parameter. Remove one."
            )
        present_in = [it for it in by if len({group.levels.get(it) for group in groups}) > 1]
        for levels in dict.fromkeys(tuple(group.levels.get(it) for it in present_in) for group in groups):
            unknowns.append(Unknown(name, keys, span, dict(zip(present_in, levels, strict=True)), guess))
    return unknowns
