"""`series.csv`, written a line at a time, so that it is whole at any moment."""

import csv
from pathlib import Path
from typing import Self


class SeriesWriter:
    def __init__(self, path: Path) -> None:
        self._file = path.open("x", encoding="utf-8", newline="", buffering=1)
        self._rows: csv.DictWriter[str] | None = None

    def add(self, row: dict[str, float]) -> None:
        if self._rows is None:
            self._rows = csv.DictWriter(self._file, list(row), lineterminator="\n")
            self._rows.writeheader()
        self._rows.writerow(row)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
