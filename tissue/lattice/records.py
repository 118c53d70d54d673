"""Copies of what cells sensed and decided: as columns of one type, or packed as records of any type."""

import numpy as np

from tissue.kernels import Array
from tissue.lattice.cells import FATES, Population
from tissue.lattice.columns import state_names
from tissue.lattice.decisions import Decisions
from tissue.lattice.settings import LatticeScenario

PART_ROWS = 250_000
SLOTS = 16  # for a type's phenotypes
ENDINGS = ("lived", *(fate for fate in FATES if fate != "divided"))
_OWN = ("id", "parent_id", "lineage", "site", "open", "phenotype")

Rows = dict[str, Array]  # a state variable is under "state.KEY", if the cells have it


def strata(rows: Rows | Array) -> Array:
    return rows["type"].astype(np.intp) * SLOTS + rows["phenotype"]


class Records:
    def __init__(self, settings: LatticeScenario, decisions: dict[str, Decisions]) -> None:
        self._decisions, self._states = decisions, list(state_names(settings))
        self._places = {
            name: np.array([(self._states.index(key), it.cells.row_of[key]) for key in it.cells.variables]).T
            for name, it in decisions.items()
        }
        self._blank = np.zeros(
            1,
            [(key, np.int64) for key in ("tick", "id", "parent_id", "lineage")]
            + [("weight", np.float64), ("state", np.float32, (len(self._states),))]
            + [("q", np.float32), ("reward", np.float32), ("site", np.int32), ("open", np.int16)]
            + [(key, np.int8) for key in ("type", "phenotype", "fate")]
            + [("divided", bool), ("sampled", bool)],
        )
        self._blank["weight"], self._blank["state"] = 1, np.nan

    def _reward(self, cells: Population, rows: slice | Array, chosen: Array) -> Array:
        decisions = self._decisions[cells.name]
        return decisions.rewards(decisions.terms(rows))[chosen, np.arange(len(chosen))]

    def read(self, cells: Population, rows: slice | Array) -> Rows:
        sources = {key: key for key in _OWN} | {"q": "<q>"} | {f"state.{key}": key for key in cells.variables}
        read = {name: cells[key][rows].copy() for name, key in sources.items()}
        kind = np.full(len(read["id"]), cells.code - 1, np.int8)
        return read | {"type": kind, "reward": self._reward(cells, rows, read["phenotype"])}

    def pack(self, cells: Population, rows: Array, tick: int) -> Array:
        records, columns = self._blank.repeat(len(rows)), cells.columns
        records["tick"], records["type"] = tick, cells.code - 1
        for key in _OWN:
            records[key] = getattr(columns, key)[rows]
        places, sources = self._places[cells.name]
        state = columns.state.take(rows, axis=1)
        records["state"][:, places], records["q"] = state[sources].T, state[cells.row_of["<q>"]]
        records["reward"] = self._reward(cells, rows, records["phenotype"])
        return records

    def unpack(self, records: Array) -> Rows:
        rows = {key: records[key].copy() for key in records.dtype.names or () if key != "state"}
        return rows | {
            f"state.{key}": it for key, it in zip(self._states, records["state"].T.copy(), strict=True)
        }

    def join(self, parts: list[Array]) -> Array:
        # NumPy copies records field by field, many times slower than their bytes.
        joined = np.concatenate([np.empty(0, np.uint8), *(part.view(np.uint8) for part in parts)])
        return joined.view(self._blank.dtype)
