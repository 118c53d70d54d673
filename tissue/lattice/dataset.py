"""`phenotypes.parquet`: what cells sensed, what they chose, and what came of it."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tissue.files import replacing
from tissue.kernels import Array
from tissue.lattice.dictionary import Column, chosen_columns, phenotype_names
from tissue.lattice.grid import Grid
from tissue.lattice.records import ENDINGS, PART_ROWS, SLOTS, Rows, strata
from tissue.lattice.sampling import Sampler
from tissue.lattice.settings import LatticeScenario
from tissue.results.frame_cells import POSITION
from tissue.results.parts import PartedTable

if TYPE_CHECKING:
    from tissue.lattice.model import LatticeModel

FORMAT = 2
_STEPWISE = ("neighbors", "crowding", "timer", "counter")  # variables that take few values
_LABEL = pa.dictionary(pa.int16(), pa.string())
_KINDS = (
    dict.fromkeys(("time_h", "weight"), pa.float64())
    | dict.fromkeys(("cell_id", "parent_id", "lineage"), pa.int64())
    | dict.fromkeys(("type", "phenotype", "fate"), _LABEL)
    | dict.fromkeys(("divided", "sampled", "open"), pa.bool_())
)


class Layout:
    """Some of the dataset's `columns`, and how rows become them. A variable that a type lacks is null."""

    def __init__(
        self, settings: LatticeScenario, grid: Grid, columns: dict[str, Column], *, whole: bool
    ) -> None:
        """The schema of a table that holds frames' cells `whole` says where their state variables are."""
        self._grid, self._columns, self._time_step = grid, columns, float(settings.time_step)
        self._types, self._phenotypes = list(settings.types), phenotype_names(settings)
        # By type: a phenotype's place in the shared list, with -1 last for none; and the bit of each.
        self._shared = np.full((len(self._types), SLOTS), -1, np.int16)
        self._bits = np.zeros((len(self._phenotypes), len(self._types)), np.int16)
        for code, kind in enumerate(settings.types.values()):
            for index, name in enumerate(kind.phenotypes):
                self._shared[code, index] = place = self._phenotypes.index(name)
                self._bits[place, code] = 1 << index
        fields = [(it.column, _KINDS.get(key.split(".")[0], pa.float32())) for key, it in columns.items()]
        states = {key[6:]: [it.column, it.unit] for key, it in columns.items() if key.startswith("state.")}
        self.schema = pa.schema(
            fields, {"format": str(FORMAT)} | ({"states": json.dumps(states)} if whole else {})
        )
        variables = (item for name in settings.types for item in settings.variables(name).items())
        few = {"time_h", "weight", *POSITION} | {
            f"state.{key}" for key, it in variables if it.kind in _STEPWISE
        }
        self.repeated = [it.column for key, it in columns.items() if key in few]

    def batch(self, rows: Rows) -> pa.RecordBatch:
        types, count = rows["type"].astype(np.intp), len(rows["id"])
        values: dict[str, Any] = rows | {
            "cell_id": rows["id"],
            "type": _labels(types, self._types),
            "phenotype": _labels(self._shared.ravel()[strata(rows)], self._phenotypes),
        }
        values |= zip(POSITION, self._grid.positions(rows["site"]).T.copy(), strict=True)
        if "time_h" in self._columns:
            values["time_h"] = _hours(rows["tick"], self._time_step)
            values["fate"] = _labels(rows["fate"], ENDINGS)
            for name, bits in zip(self._phenotypes, self._bits, strict=True):
                values[f"open.{name}"] = rows["open"] & bits[types] != 0
        columns = [
            _arrow(values[key]) if key in values else pa.nulls(count, pa.float32()) for key in self._columns
        ]
        return pa.record_batch(columns, schema=self.schema)


class Dataset:
    saved = ("_sampler", "_table")

    def __init__(self, model: "LatticeModel", folder: Path, every: int) -> None:
        settings, self._every = model.settings, every
        columns, output = chosen_columns(settings), settings.output
        self._whole = output.sample == 1 and output.columns is None and columns["sampled"].column == "sampled"
        self._layout = layout = Layout(settings, model.grid, columns, whole=self._whole)
        self._table = PartedTable(
            folder / "phenotypes.parquet", layout.schema, model.workers, layout.repeated
        )
        self._sampler = Sampler(settings, model.cells, model.decisions, folder)
        with replacing(folder / "dictionary.csv") as draft:
            pyarrow.csv.write_csv(pa.Table.from_pylist([it._asdict() for it in columns.values()]), draft)

    def holds_all_cells(self, tick: int, *, last: bool) -> bool:
        return self._whole and (last or tick % self._every == 0)

    def begin(self, tick: int) -> None:
        """Look at the decisions of `tick`, before they act."""
        self._sampler.begin(tick, snapshot=tick % self._every == 0)

    def finish(self) -> None:
        for table in self._tables(self._sampler.finish()):
            self._table.add(table)

    def close(self, tick: int) -> None:
        self._table.join(self._tables(self._sampler.last(tick)))

    def _tables(self, chunks: Iterable[Rows]) -> Iterator[pa.Table]:
        batches: list[pa.RecordBatch] = []
        for rows in chunks:
            batches += [self._layout.batch(rows)] if len(rows["id"]) else []
            if sum(map(len, batches)) >= PART_ROWS:
                yield pa.Table.from_batches(batches)
                batches = []
        if batches:
            yield pa.Table.from_batches(batches)


def _hours(ticks: Array, time_step: float) -> Array:
    """Rounded by Python, as the model's clock is: NumPy's rounding can differ in the last bit."""
    starts = np.flatnonzero(np.diff(ticks, prepend=-1))
    hours = [round(tick * time_step, 9) for tick in ticks[starts].tolist()]
    return np.repeat(hours, np.diff(starts, append=len(ticks)))


def _arrow(column: Any) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return pa.array(column, from_pandas=column.dtype == np.float32 and bool(np.isnan(column.max())))


def _labels(indices: Array, names: Iterable[str]) -> pa.DictionaryArray:
    codes = indices.astype(np.int16)
    missing = codes < 0 if codes.min() < 0 else None
    return pa.DictionaryArray.from_arrays(codes, pa.array(list(names), pa.string()), mask=missing)
