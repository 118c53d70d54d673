"""A Parquet table that grows as closed parts, because a streamed file is unreadable after a crash."""

import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tissue.files import replacing


class PartedTable:
    """Until `join`, `NAME.parts` is a folder that `pandas.read_parquet` opens as one table."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self._path, self._schema = path, schema
        self._folder = path.with_suffix(".parts")
        self._folder.mkdir()
        self._parts: list[Path] = []
        # Trying a dictionary on columns of measurements takes most of the writing time, and fails.
        labels = [field.name for field in schema if pa.types.is_dictionary(field.type)]
        self._options = {"use_dictionary": labels, "write_statistics": [schema.names[0]]}

    def add(self, table: pa.Table) -> None:
        part = self._folder / f"{len(self._parts):08d}.parquet"
        with replacing(part) as draft:
            pq.write_table(table, draft, compression="none", **self._options)
        self._parts.append(part)

    def join(self) -> None:
        with replacing(self._path) as draft, pq.ParquetWriter(draft, self._schema, **self._options) as writer:
            for part in self._parts:
                with pq.ParquetFile(part) as source:
                    writer.write_table(source.read())
        shutil.rmtree(self._folder)
