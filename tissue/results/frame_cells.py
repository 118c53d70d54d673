"""Where a frame's cells are stored: in a table of their own, or as a whole snapshot of the dataset."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tissue.results.damage import reading

POSITION = ("x_um", "y_um", "z_um")


class CellStore(NamedTuple):
    """`states` has the column and unit of each state variable."""

    groups: list[tuple[Path, int]]
    states: dict[str, list[str]]
    time_h: float
    schema: pa.Schema

    def read(self, columns: Sequence[str]) -> pa.Table:
        if not self.groups:
            return self.schema.empty_table().select(columns)
        parts = []
        for path, group in self.groups:
            with reading(path), pq.ParquetFile(path) as file:
                shared = "sampled" in file.schema_arrow.names and path.parent.name != "frames"
                part = file.read_row_group(group, [*columns, "time_h", "sampled"] if shared else columns)
            if shared:
                part = part.select(columns).filter(
                    pc.and_(part["sampled"], pc.equal(part["time_h"], self.time_h))
                )
            parts.append(part)
        return pa.concat_tables(parts)


def find_cells(frame: Path, time_h: float, *, empty: bool) -> CellStore | None:
    """There is none in format 1, nor while a live run owes a snapshot that will not be `empty`."""
    own, dataset = frame.with_suffix(".parquet"), frame.parent.parent / "phenotypes.parquet"
    paths = [path for path in (own, dataset) if path.exists()][:1]
    groups, states = [], None
    for path in paths or sorted(dataset.with_suffix(".parts").glob("[0-9]*.parquet")):
        with reading(path):
            metadata = pq.read_metadata(path)
        if (states := (metadata.metadata or {}).get(b"states")) is None:
            return None
        for group in range(metadata.num_row_groups):
            times = metadata.row_group(group).column(0).statistics
            if path == own or (times and times.min <= time_h <= times.max):
                groups.append((path, group))
    if not (states and (groups or empty)):
        return None
    return CellStore(groups, json.loads(states), time_h, metadata.schema.to_arrow_schema())


def site_numbers(table: pa.Table, shape: tuple[int, ...], spacing: float) -> NDArray[Any]:
    """Flat indices into an array of the lattice's `shape`."""
    sites = np.zeros(len(table), np.intp)
    for name, side in zip(POSITION, shape, strict=True):
        sites *= side
        sites += (table[name].to_numpy() / np.float32(spacing) + np.float32(side / 2)).astype(np.intp)
    return sites
