"""`series.csv`, written a line at a time, so that it is whole at any moment."""

import csv
from itertools import islice
from pathlib import Path
from typing import Self


def whole_rows(path: Path, rows: int) -> list[bytes]:
    """The header and the first `rows` lines, or as many as were written to their end."""
    with path.open("rb") as file:
        return [line for line in islice(file, rows + 1) if line.endswith(b"\n")]


class SeriesWriter:
    """With `rows`, it keeps that many of the file's and goes on after them."""

    def __init__(self, path: Path, rows: int = 0) -> None:
        kept = sum(map(len, whole_rows(path, rows))) if rows else 0
        self._file = path.open("a", encoding="utf-8", newline="", buffering=1)
        self._file.truncate(kept)
        self._lines = csv.writer(self._file, lineterminator="\n")
        self.rows = rows

    def add(self, row: dict[str, float]) -> None:
        if not self.rows:
            self._lines.writerow(row)
        self._lines.writerow(row.values())
        self.rows += 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
