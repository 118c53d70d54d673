"""A Parquet table that grows as closed parts, because a streamed file is unreadable after a crash."""

import shutil
from collections.abc import Collection, Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tissue.errors import TissueError
from tissue.files import replacing
from tissue.workers import Workers


def packing(schema: pa.Schema, repeated: Collection[str]) -> dict[str, Any]:
    """Options for a Parquet writer. The `repeated` columns take few values.

    Trying a dictionary on measurements takes most of the writing time, and fails. Their bytes compress
    far better once those of like significance lie together.
    """
    few = [it.name for it in schema if it.name in repeated or pa.types.is_dictionary(it.type)]
    others = [it for it in schema if it.name not in few]
    encodings = {it.name: "BYTE_STREAM_SPLIT" for it in others if pa.types.is_floating(it.type)}
    encodings |= {it.name: "DELTA_BINARY_PACKED" for it in others if pa.types.is_integer(it.type)}
    return {
        "use_dictionary": few,
        "column_encoding": encodings,
        "write_statistics": schema.names[:1],
        "compression": "zstd",
    }


class PartedTable:
    """Until `join`, `NAME.parts` is a folder that `pandas.read_parquet` opens as one table.

    The joined file is streamed beside the parts, so that the end of a run need not read them back. It has
    a row group for each part.
    """

    saved = ("count",)

    def __init__(
        self, path: Path, schema: pa.Schema, workers: Workers, repeated: Collection[str] = ()
    ) -> None:
        self._path, self._schema, self._workers = path, schema, workers
        self._folder = path.with_suffix(".parts")
        self._draft = self._folder / "_joined"  # readers skip a name that starts with _
        self._options = packing(schema, repeated)
        self._count = 0
        self._writing: Future[None] | None = None
        self._joined: pq.ParquetWriter | None = None

    @property
    def count(self) -> int:
        """Of parts. Asking waits for the last, so that no checkpoint counts one that is not on disk."""
        if self._writing:
            self._writing.result()
        return self._count

    @count.setter
    def count(self, count: int) -> None:
        self._count = count

    def _part(self, number: int) -> Path:
        return self._folder / f"{number:08d}.parquet"

    def _write_part(self, number: int, table: pa.Table) -> None:
        self._folder.mkdir(exist_ok=True)
        with replacing(self._part(number)) as draft:
            plain = {"compression": "none", "column_encoding": None}
            labels = [it.name for it in self._schema if pa.types.is_dictionary(it.type)]
            pq.write_table(table, draft, **self._options | plain | {"use_dictionary": labels})

    def _open(self) -> pq.ParquetWriter:
        if self._joined is None:
            self._folder.mkdir(exist_ok=True)
            # A stopped run of this process may still hold the old file, and write its footer there.
            self._draft.unlink(missing_ok=True)
            self._joined = pq.ParquetWriter(self._draft, self._schema, **self._options)
        return self._joined

    def _append(self, table: pa.Table) -> None:
        self._open().write_table(table.combine_chunks(), row_group_size=max(1, len(table)))

    def add(self, table: pa.Table) -> None:
        """Write `table` while the caller goes on, so it must share no memory that will change."""
        number = self.count
        self._count += 1

        def write() -> None:
            self._write_part(number, table)
            self._append(table)

        self._writing = self._workers.start(write)

    def join(self, ending: Iterable[pa.Table] = ()) -> None:
        """Complete the file. The `ending` is not counted, so a run that is lengthened drops it."""
        _ = self.count
        for table in ending:
            self._append(table)
        self._open().close()
        self._draft.replace(self._path)
        shutil.rmtree(self._folder)
        pa.default_memory_pool().release_unused()

    def restored(self) -> None:
        """Go back to the first `count` parts, taking them out of the joined file if there is one."""
        if self._path.exists():
            with pq.ParquetFile(self._path) as joined:
                for number in range(min(self._count, joined.num_row_groups)):
                    self._write_part(number, joined.read_row_group(number))
        for number in range(self._count):
            if not self._part(number).exists():
                raise TissueError(f"'{self._part(number)}' is missing, so the run cannot go on. Put it back.")
            table = pq.read_table(self._part(number))
            if table.schema.names != self._schema.names:
                raise TissueError(
                    f"the columns of '{self._path}' cannot change within a run. Keep output.columns and "
                    'the variables as they were, or set output.phenotypes_every = "0 h".'
                )
            self._append(table.cast(self._schema))
        for part in self._folder.glob("[0-9]*.parquet"):
            if int(part.stem) >= self._count:
                part.unlink()
        self._path.unlink(missing_ok=True)
