"""Finding a dotted key's way through tables and lists."""

from collections.abc import Sequence
from typing import Any


def entries(value: Any) -> dict[str, Any]:
    """What a table or list holds, by key. A list's items count from 1."""
    if isinstance(value, list):
        return {str(number): item for number, item in enumerate(value, 1)}
    return value if isinstance(value, dict) else {}


def follow(table: Any, path: Sequence[str]) -> list[str]:
    """The steps of `path` that exist in `table`. Pydantic's paths also hold the names of union members."""
    found = []
    for step in path:
        if step in (items := entries(table)):
            table = items[step]
            found.append(step)
    return found


def look_up(table: Any, key: str) -> Any:
    """The value under a dotted key, or None."""
    for step in key.split("."):
        table = entries(table).get(step)
    return table
