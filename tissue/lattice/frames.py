"""Frames: snapshots of the tissue, as a NumPy archive of the lattice and a table of the cells."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tissue.files import replacing
from tissue.lattice.dataset import stepwise_variables
from tissue.lattice.grid import NECROTIC
from tissue.lattice.sampling import PART_ROWS
from tissue.results.frame import FORMAT
from tissue.results.parts import packing

if TYPE_CHECKING:
    from tissue.lattice.model import LatticeModel

_IDENTITY = {
    "site": pa.int32(),
    "type": pa.int8(),
    "phenotype": pa.int8(),
    "id": pa.int64(),
    "lineage": pa.int64(),
}


class FrameWriter:
    """`docs/outputs.md` lists what the files hold."""

    def __init__(self, model: "LatticeModel", folder: Path) -> None:
        self._model, self._folder, chosen = model, folder, model.settings.output.fields
        self._fields = [name for name in model.fields.index if chosen is None or name in chosen]
        # What a cell senses of a field is in the archive already.
        self._units = {
            key: it.unit
            for cells in model.cells.values()
            for key, it in cells.variables.items()
            if key not in self._fields
        }
        states = [pa.field(key, pa.float32(), metadata={"unit": unit}) for key, unit in self._units.items()]
        self._schema = pa.schema([*_IDENTITY.items(), *states])
        self._options = packing(self._schema, {"type", "phenotype", *stepwise_variables(model.settings)})

    def write(self) -> None:
        """The archive comes last, so a frame that has one is whole."""
        self._folder.mkdir(exist_ok=True)
        stem = self._folder / f"{self._model.tick:09d}"
        with replacing(stem.with_suffix(".parquet")) as draft:
            self._write_cells(draft)
        with replacing(stem.with_suffix(".npz")) as draft:
            self._write_lattice(draft)

    def _write_cells(self, path: Path) -> None:
        grid = self._model.grid
        with pq.ParquetWriter(path, self._schema, **self._options) as writer:
            for cells in self._model.cells.values():
                for start in range(0, len(cells), PART_ROWS):
                    rows = slice(start, start + PART_ROWS)
                    sites = np.ravel_multi_index(tuple(grid.indices(cells["site"][rows]).T), grid.shape)
                    columns = [sites.astype(np.int32), np.full(len(sites), cells.code - 1, np.int8)]
                    columns += [cells[key][rows] for key in ("phenotype", "id", "lineage")]
                    columns += [
                        cells[key][rows] if key in cells.variables else pa.nulls(len(sites), pa.float32())
                        for key in self._units
                    ]
                    writer.write_batch(pa.record_batch(columns, schema=self._schema))

    def _write_lattice(self, path: Path) -> None:
        model = self._model
        grid, nodes, edges = model.grid, model.vessels.nodes, model.vessels.edges
        phenotypes = np.full(grid.content.size, -1, np.int8)
        for cells in model.cells.tissue:
            phenotypes[cells["site"]] = cells["phenotype"]
        content = grid.inside(grid.content)
        arrays = {
            "format": np.array(FORMAT),
            "time_h": np.array(model.time_h),
            "spacing_um": np.array(grid.spacing),
            "type": np.where(content < NECROTIC, content.astype(np.int8) - 1, -1),
            "phenotype": grid.inside(phenotypes),
            "necrotic": content == NECROTIC,
            "vessel_index": grid.indices(nodes["site"]),
            "vessel_edges": np.column_stack([edges["a"], edges["b"]]),
            **{f"vessel_{key}": nodes[key] for key in nodes.dtype.names or () if key != "site"},
            **{f"edge_{key}": edges[key] for key in edges.dtype.names or () if key not in ("a", "b")},
            **{f"field_{name}": model.fields[name].astype(np.float32) for name in self._fields},
        }
        np.savez(path, allow_pickle=False, **arrays)
