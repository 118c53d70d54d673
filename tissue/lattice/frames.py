"""Frames: snapshots of the tissue, as a NumPy archive of the lattice and a table of the cells."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow.parquet as pq

from tissue.files import replacing
from tissue.lattice.dataset import Layout
from tissue.lattice.dictionary import all_columns
from tissue.lattice.grid import NECROTIC
from tissue.lattice.records import PART_ROWS, Records
from tissue.results.frame import FORMAT
from tissue.results.frame_cells import POSITION
from tissue.results.parts import packing

if TYPE_CHECKING:
    from tissue.lattice.model import LatticeModel

_IDENTITY = ("cell_id", "lineage", "type", "phenotype", *POSITION)


class FrameWriter:
    """`docs/outputs.md` lists what the files hold."""

    def __init__(self, model: "LatticeModel", folder: Path) -> None:
        self._model, self._folder, chosen = model, folder, model.settings.output.fields
        self._fields = [name for name in model.fields.index if chosen is None or name in chosen]
        sensed = {f"state.{name}" for name in self._fields}  # the archive has those already
        columns = {
            key: column
            for key, column in all_columns(model.settings).items()
            if key in _IDENTITY or (key.startswith("state.") and key not in sensed)
        }
        self._layout = Layout(model.settings, model.grid, columns, whole=True)
        self._records = Records(model.settings, model.decisions)

    def write(self, *, cells: bool) -> None:
        """The `cells` are left out where the dataset has them all. The archive comes last."""
        self._folder.mkdir(exist_ok=True)
        stem = self._folder / f"{self._model.tick:09d}"
        if cells:
            with replacing(stem.with_suffix(".parquet")) as draft:
                self._write_cells(draft)
        with replacing(stem.with_suffix(".npz")) as draft:
            self._write_lattice(draft)

    def _write_cells(self, path: Path) -> None:
        layout = self._layout
        with pq.ParquetWriter(path, layout.schema, **packing(layout.schema, layout.repeated)) as writer:
            for cells in self._model.cells.values():
                for start in range(0, len(cells), PART_ROWS):
                    writer.write_batch(
                        layout.batch(self._records.read(cells, slice(start, start + PART_ROWS)))
                    )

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
