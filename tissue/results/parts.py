"""A Parquet table that grows as closed parts, because a streamed file is unreadable after a crash."""

import shutil
from concurrent.futures import Future
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tissue.files import replacing
from tissue.workers import Workers


class PartedTable:
    """Until `join`, `NAME.parts` is a folder that `pandas.read_parquet` opens as one table.

    The joined file is streamed beside the parts, so that the end of a run need not read them back.
    """

    def __init__(self, path: Path, schema: pa.Schema, workers: Workers) -> None:
        self._path, self._workers = path, workers
        self._folder = path.with_suffix(".parts")
        self._folder.mkdir()
        self._count = 0
        self._writing: Future[None] | None = None
        # Trying a dictionary on columns of measurements takes most of the writing time, and fails.
        labels = [field.name for field in schema if pa.types.is_dictionary(field.type)]
        self._options = {"use_dictionary": labels, "write_statistics": [schema.names[0]]}
        self._draft = self._folder / "_joined"  # readers skip a name that starts with _
        self._joined = pq.ParquetWriter(self._draft, schema, **self._options)

    def add(self, table: pa.Table) -> None:
        """Write `table` while the caller goes on, so it must share no memory that will change."""
        self._flush()
        part, self._count = self._folder / f"{self._count:08d}.parquet", self._count + 1

        def write() -> None:
            with replacing(part) as draft:
                pq.write_table(table, draft, compression="none", **self._options)
            self._joined.write_table(table)

        self._writing = self._workers.start(write)

    def _flush(self) -> None:
        if self._writing:
            self._writing.result()

    def join(self) -> None:
        self._flush()
        self._joined.close()
        self._draft.replace(self._path)
        shutil.rmtree(self._folder)
        pa.default_memory_pool().release_unused()
