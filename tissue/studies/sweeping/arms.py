"""The arms of a sweep: each combination of listed values, under each controller."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from tissue.studies.output import literal
from tissue.studies.sweeping.design import Design
from tissue.studies.sweeping.results import shown


class Arms:
    def __init__(self, design: Design) -> None:
        self._levels = [{key: shown(it) for key, it in level.items()} for level in design.levels]
        self._telling = [key for key, values in design.listed.items() if len(values) > 1]
        self._keys = design.keys

    def short(self, key: str) -> str:
        """The last two parts of a dotted key, or as many as tell it from the others."""
        parts = key.removeprefix("parameters.").split(".")
        endings = (".".join(parts[-count:]) for count in range(2, len(parts)))
        unique = (it for it in endings if sum(other.endswith(f".{it}") for other in self._keys) == 1)
        return next(unique, ".".join(parts))

    def value(self, level: int, key: str) -> Any:
        return self._levels[level][key]

    def label(self, level: int, controller: str, without: Collection[str] = ()) -> str:
        values = {key: self._levels[level][key] for key in self._telling if key not in without}
        texts = [
            f"{self.short(key)} = {f'{it:.4g}' if isinstance(it, float) else it}"
            for key, it in values.items()
        ]
        return literal(", ".join([*texts, controller] if controller else texts))

    def spelled_out(self, table: pd.DataFrame, without: Collection[str] = ()) -> pd.DataFrame:
        """With a column for each listed key, in place of `level`."""
        values = pd.DataFrame([self._levels[level] for level in table["level"]]).drop(columns=list(without))
        unused = ["level"] if table["controller"].any() else ["level", "controller"]
        return pd.concat([values, table.drop(columns=unused).reset_index(drop=True)], axis=1)
