"""`phenotypes.parquet`: what cells sensed, what they chose, and what came of it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tissue.files import replacing
from tissue.kernels import Array
from tissue.lattice.columns import state_names
from tissue.lattice.dictionary import chosen_columns, phenotype_names
from tissue.lattice.sampling import ENDINGS, PART_ROWS, Sampler
from tissue.lattice.settings import LatticeScenario
from tissue.results.parts import PartedTable

if TYPE_CHECKING:
    from tissue.lattice.model import LatticeModel

FORMAT = 2
_LABEL = pa.dictionary(pa.int16(), pa.string())
_KINDS = (
    dict.fromkeys(("time_h", "weight"), pa.float64())
    | dict.fromkeys(("cell_id", "parent_id", "lineage"), pa.int64())
    | dict.fromkeys(("type", "phenotype", "fate"), _LABEL)
    | dict.fromkeys(("divided", "sampled", "open"), pa.bool_())
)


def stepwise_variables(settings: LatticeScenario) -> set[str]:
    """The state variables that take few values, and so are stored as a dictionary."""
    variables = (item for name in settings.types for item in settings.variables(name).items())
    return {key for key, it in variables if it.kind in ("neighbors", "crowding", "timer", "counter")}


class Dataset:
    """A variable that a cell's type does not have is null."""

    saved = ("_sampler", "_table")

    def __init__(self, model: "LatticeModel", folder: Path, every: int) -> None:
        settings, self._grid, self._every = model.settings, model.grid, every
        self._time_step, self._types = float(settings.time_step), list(settings.types)
        self._states, self._phenotypes = list(state_names(settings)), phenotype_names(settings)
        # By type: a phenotype's place in the shared list, with -1 last for none; and the bit of each.
        self._shared = np.full((len(self._types), 17), -1, np.int16)
        self._bits = np.zeros((len(self._phenotypes), len(self._types)), np.int16)
        for code, kind in enumerate(settings.types.values()):
            for index, name in enumerate(kind.phenotypes):
                self._shared[code, index] = place = self._phenotypes.index(name)
                self._bits[place, code] = 1 << index
        self._columns = columns = chosen_columns(settings)
        fields = [(it.column, _KINDS.get(key.split(".")[0], pa.float32())) for key, it in columns.items()]
        self._schema = pa.schema(fields, {"format": str(FORMAT)})
        few = {"time_h", "weight", "x_um", "y_um", "z_um"}
        few |= {f"state.{key}" for key in stepwise_variables(settings)}
        repeated = [it.column for key, it in columns.items() if key in few]
        self._table = PartedTable(folder / "phenotypes.parquet", self._schema, model.workers, repeated)
        self._sampler = Sampler(settings, model.cells, model.decisions, folder)
        with replacing(folder / "dictionary.csv") as draft:
            pyarrow.csv.write_csv(pa.Table.from_pylist([it._asdict() for it in columns.values()]), draft)

    def begin(self, tick: int) -> None:
        """Look at the decisions of `tick`, before they act."""
        self._sampler.begin(tick, snapshot=tick % self._every == 0)

    def finish(self) -> None:
        for table in self._tables(self._sampler.finish()):
            self._table.add(table)

    def close(self, tick: int) -> None:
        self._table.join(self._tables(self._sampler.last(tick)))

    def _tables(self, chunks: Iterable[Array]) -> Iterator[pa.Table]:
        batches: list[pa.RecordBatch] = []
        for records in filter(len, chunks):
            batches.append(self._batch(records))
            if sum(map(len, batches)) >= PART_ROWS:
                yield pa.Table.from_batches(batches)
                batches = []
        if batches:
            yield pa.Table.from_batches(batches)

    def _batch(self, records: Array) -> pa.RecordBatch:
        types, masks = records["type"].astype(np.intp), records["open"].copy()
        values: dict[str, Any] = {
            "time_h": np.round(records["tick"] * self._time_step, 9),
            "cell_id": records["id"],
            "type": _labels(types, self._types),
            "phenotype": _labels(self._shared[types, records["phenotype"]], self._phenotypes),
            "fate": _labels(records["fate"], ENDINGS),
        }
        values |= zip(("x_um", "y_um", "z_um"), self._grid.positions(records["site"]).T, strict=True)
        values |= {f"state.{key}": row for key, row in zip(self._states, records["state"].T, strict=True)}
        for name, bits in zip(self._phenotypes, self._bits, strict=True):
            values[f"open.{name}"] = masks & bits[types] != 0
        columns = (values[key] if key in values else records[key] for key in self._columns)
        return pa.record_batch(list(map(_arrow, columns)), schema=self._schema)


def _arrow(column: Any) -> pa.Array:
    return (
        column if isinstance(column, pa.Array) else pa.array(np.ascontiguousarray(column), from_pandas=True)
    )


def _labels(indices: Array, names: Iterable[str]) -> pa.DictionaryArray:
    codes = indices.astype(np.int16)
    return pa.DictionaryArray.from_arrays(codes, pa.array(list(names), pa.string()), mask=codes < 0)
