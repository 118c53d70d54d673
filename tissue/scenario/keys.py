"""Dotted keys: what stands under one, which differ between two scenarios, and which a learner sees."""

from collections.abc import Collection
from typing import Any

from tissue.scenario.base import Scenario
from tissue.scenario.loading import Table, changed, dump
from tissue.scenario.paths import look_up


def under(key: str, tables: Collection[str]) -> bool:
    return any(f"{key}.".startswith(f"{table}.") for table in tables)


def differences(old: Scenario, new: Scenario) -> list[str]:
    """The dotted keys whose values differ. A quantity that is only written another way does not."""

    def compare(before: Any, after: Any, key: str) -> list[str]:
        if isinstance(before, dict) and isinstance(after, dict):
            return [
                it
                for name in before | after
                for it in compare(before.get(name), after.get(name), f"{key}.{name}")
            ]
        return [] if before == after else [key[1:]]

    before, after = (it.model_dump(mode="json", exclude_none=True, context="values") for it in (old, new))
    texts = compare(dump(old), dump(new), "")
    values = compare(before, after, "")
    return [key for key in texts if key in values]


def values_seen(settings: Scenario, keys: Collection[str]) -> dict[str, Any]:
    """A `trained_at` that hides changes of `keys` from the learners."""
    table = dump(settings)
    values = {key: False if (value := look_up(table, key)) is None else value for key in keys}
    return values | (settings.trained_at or {})


def training_table(settings: Scenario) -> Table:
    """The scenario as its learners see it."""
    table = changed(dump(settings), settings.trained_at or {})
    return {key: it for key, it in table.items() if key not in ("trained_at", "fit", "checkpoints")}
