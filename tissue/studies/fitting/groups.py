"""The rows that one run of the scenario has to match."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tissue.errors import ScenarioError, TissueError, require_known
from tissue.kernels import Array
from tissue.scenario.loading import Table
from tissue.scenario.paths import look_up
from tissue.scenario.studies import Fit, listed
from tissue.scenario.units import factor, split
from tissue.studies.fitting import headers
from tissue.studies.fitting.data import Sheet
from tissue.studies.spans import written

MAX_GROUPS = 2000


@dataclass
class Group:
    """A condition. Its run starts at `origin_h` on the data's clock; `rows` count through all the files."""

    levels: dict[str, Any]
    overrides: dict[str, Any]
    rows: Array
    origin_h: float = 0.0
    first: dict[str, float] = field(default_factory=dict)  # the outputs that it starts from

    @property
    def label(self) -> str:
        return label(self.levels)


def label(levels: dict[str, Any]) -> str:
    return ", ".join(
        f"{name} = {it:g}" if isinstance(it, float) else f"{name} = {it}" for name, it in levels.items()
    )


def _same(level: Any, wanted: Any) -> bool:
    try:
        number, unit = split(level)
        other, given = split(wanted)
    except ValueError:
        return str(level).casefold() == str(wanted).casefold()
    scale = factor(given, unit) if given else 1.0
    return scale is not None and bool(np.isclose(number, other * scale, rtol=1e-9, atol=0))


class Data:
    """All files' rows: `times_h`, `values` (a column an output, in its unit), and which are `fitted`."""

    def __init__(self, sheets: Sequence[Sheet], fit: Fit, table: Table) -> None:
        self.sheets = sheets
        self.outputs = list(dict.fromkeys(name for sheet in sheets for name in sheet.measures))
        self.times_h = np.concatenate([sheet.time.values * sheet.time.scale for sheet in sheets]).round(9)
        frames = [
            pd.DataFrame({name: it.values * it.scale for name, it in sheet.measures.items()})
            for sheet in sheets
        ]
        self.values = pd.concat(frames)[self.outputs].to_numpy(float)
        self.groups = self._group(fit, table)
        self.fitted = self.times_h <= (np.inf if fit.until is None else fit.until)
        for name, levels in fit.hold_out.items():
            require_known(name, self.conditions, "condition of the data", f"fit.hold_out.{name}")
            for level in levels:
                if not (groups := [it for it in self.groups if _same(it.levels.get(name), level)]):
                    known = ", ".join(dict.fromkeys(str(it.levels.get(name)) for it in self.groups))
                    raise ScenarioError(
                        f"fit.hold_out.{name}", f"no row has {level}. The data have: {known}."
                    )
                self.fitted[np.concatenate([group.rows for group in groups])] = False
        for group in self.groups:
            self._start(group, fit)
        if np.isnan(self.values[self.fitted]).all():
            raise TissueError("no measurement is left to fit. Check the data, fit.until and fit.hold_out.")

    @property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(name for group in self.groups for name in group.levels))

    def _group(self, fit: Fit, table: Table) -> list[Group]:
        # A file is a condition too, unless the files are the time points of one experiment.
        by_file = len(self.sheets) > 1 and all(np.ptp(sheet.time.values) > 0 for sheet in self.sheets)
        names = [sheet.table.path.name for sheet in self.sheets]
        rows: dict[tuple[tuple[str, Any], ...], list[int]] = {}
        count = 0
        for sheet in self.sheets:
            name = sheet.table.path.name if len(set(names)) == len(names) else str(sheet.table.path)
            for row in range(len(sheet.table)):
                levels = [(key, column[row]) for key, column in sheet.levels.items()]
                rows.setdefault((*levels, *[("file", name)] * by_file), []).append(count + row)
            count += len(sheet.table)
        if len(rows) > MAX_GROUPS:
            raise TissueError(f"the data hold {len(rows):,} conditions, past the limit of {MAX_GROUPS:,}.")
        groups = [Group(dict(levels), {}, np.array(members)) for levels, members in rows.items()]
        for group in groups:
            for name, condition in fit.conditions.items():
                for key in listed(condition.key) if name in group.levels else ():
                    group.overrides[key] = _suited(group.levels[name], look_up(table, key))
        return groups

    def _start(self, group: Group, fit: Fit) -> None:
        """The first of `fit.start` that was measured sets the time; each sets its keys to its mean then."""
        times, origin = self.times_h[group.rows], None
        for output, keys in fit.start.items():
            if output not in self.outputs:
                continue
            values = self.values[group.rows, self.outputs.index(output)]
            known = ~np.isnan(values)
            if origin is None and known.any():
                origin = group.origin_h = float(times[known].min())
            if (first := values[known & (times == origin)]).size:
                group.first[output] = first.mean()
                unit = next((unit for _, unit in headers.readings(output)), "")
                group.overrides |= dict.fromkeys(listed(keys), written(float(f"{first.mean():.6g}"), unit))
        if origin is None and times.min() < 0:
            raise TissueError(
                "the data have a time below zero. Count from the run's start, or set fit.start."
            )
        self.fitted[group.rows[times < group.origin_h]] = False
        if origin is not None and times.max() == origin:
            which = f"'{group.label}'" if group.levels else "The table"
            logging.getLogger("tissue").warning(f"{which} has no time after its start, so it is not fitted.")
            self.fitted[group.rows] = False


def _suited(level: Any, present: Any) -> Any:
    """A key that holds a plain number takes the number alone."""
    if type(present) not in (int, float) or not (isinstance(level, float) or level[:1].isdigit()):
        return level
    number = split(level)[0]
    return round(number) if type(present) is int and number.is_integer() else number
