"""`phenotypes.parquet`: what each cell sensed at a sampled time, and what it chose."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from tissue.kernels import Array
from tissue.lattice.columns import DECISION, IDENTITY, state_names
from tissue.lattice.decisions import Decisions
from tissue.lattice.settings import LatticeScenario
from tissue.results.parts import PartedTable
from tissue.workers import Workers

PART_ROWS = 500_000
_LABEL = pa.dictionary(pa.int16(), pa.string())


class Dataset:
    """A variable that a cell's type does not have is null."""

    def __init__(
        self, settings: LatticeScenario, decisions: dict[str, Decisions], folder: Path, workers: Workers
    ) -> None:
        self._decisions, self._states = decisions, state_names(settings)
        self._phenotypes = list({name: None for kind in settings.types.values() for name in kind.phenotypes})
        kinds = {
            "time_h": pa.float64(),
            "cell_id": pa.int64(),
            "parent_id": pa.int64(),
            "type": _LABEL,
            "phenotype": _LABEL,
        }
        names = [*IDENTITY, *self._states.values(), *DECISION]
        self._schema = pa.schema([(name, kinds.get(name, pa.float32())) for name in names])
        self._table = PartedTable(folder / "phenotypes.parquet", self._schema, workers)

    def add(self, time_h: float) -> None:
        batches: list[pa.RecordBatch] = []
        for decisions in self._decisions.values():
            for start in range(0, len(decisions.cells), PART_ROWS):
                batches.append(self._batch(decisions, slice(start, start + PART_ROWS), time_h))
                if sum(map(len, batches)) >= PART_ROWS:
                    self._table.add(pa.Table.from_batches(batches))
                    batches = []
        if batches:
            self._table.add(pa.Table.from_batches(batches))

    def _batch(self, decisions: Decisions, rows: slice, time_h: float) -> pa.RecordBatch:
        cells = decisions.cells
        chosen = cells["phenotype"][rows]
        count = len(chosen)
        shared = np.array([self._phenotypes.index(name) for name in cells.phenotypes])
        columns = [
            np.full(count, time_h),
            cells["id"][rows].copy(),
            cells["parent_id"][rows].copy(),
            _labels(np.full(count, cells.code - 1), list(self._decisions)),
            *np.ascontiguousarray(cells.grid.positions(cells["site"][rows]).T),
            *(
                cells[key][rows].copy() if key in cells.variables else pa.nulls(count, pa.float32())
                for key in self._states
            ),
            _labels(shared[chosen], self._phenotypes),
            cells["<q>"][rows].copy(),
            decisions.rewards(decisions.terms(rows))[chosen, np.arange(count)],
        ]
        return pa.record_batch(columns, schema=self._schema)

    def close(self) -> None:
        self._table.join()


def _labels(indices: Array, names: list[str]) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(indices.astype(np.int16), pa.array(names, pa.string()))
