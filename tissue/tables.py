"""The one reader of users' tables: delimited text, or the first sheet of a workbook.

    table = read_table(path, ["x", "y", ("type", "cell type")], headerless=["x", "y", "z", "type"])
    x, kinds = table.numbers("x"), table.texts(("type", "cell type"))
    table.require(x < 500, "x is outside the lattice. Move the cell.")

A column is asked for by a name, or by a tuple of aliases in order of preference. Letter case, spaces,
punctuation and a unit in brackets are ignored: "Time (h)" answers to `time` and to `time_h`.
"""

import csv
import re
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NoReturn, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tissue import spellings
from tissue.errors import TissueError

MAX_BYTES = 256 * 2**20  # of a text file, or of a workbook once unpacked
MAX_LINE = 2**20  # characters
MAX_COLUMNS = 2**14  # all that a spreadsheet has
MAX_CELLS = 100_000_000  # short rows are filled, so a small file can make many
HEADER_ROWS = 50  # the header is sought among this many rows
SEPARATORS = "\t;, "

Column = str | tuple[str, ...]
Row = tuple[int, list[str]]
_UNIT = re.compile(r"[(\[](.*)[)\]]\s*$")


class TableError(TissueError):
    """A fault in a table. `line` is its line in the file or its row in the sheet, or 0 for the whole file."""

    def __init__(self, path: Path, line: int, problem: str) -> None:
        super().__init__(path, line, problem)
        self.path, self.line, self.problem = path, line, problem

    def __str__(self) -> str:
        return f"{self.path}{f', line {self.line}' if self.line else ''}: {self.problem}"


@dataclass(frozen=True)
class Table:
    """The rows under the header that are not empty. Short rows end in blanks."""

    path: Path
    names: list[str]  # as the header spells them
    lines: np.ndarray  # each row's line in the file, from 1
    headed: bool
    separator: str
    cells: list[Any]  # one Arrow array of trimmed text a column

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, column: Column) -> str | None:
        """The header's own spelling of a column, or None if the table lacks it."""
        found = _matches(self.names, column)
        if len(found) > 1:
            both = " and ".join(f"'{name}'" for name in found)
            raise TableError(self.path, 0, f"the columns {both} mean the same. Rename or remove one.")
        return found[0] if found else None

    def unit(self, column: Column) -> str:
        """What the header gives in brackets after the column's name. The caller converts or refuses it."""
        found = _UNIT.search(unicodedata.normalize("NFKC", self._named(column)))
        return found[1].strip() if found else ""

    def texts(self, column: Column) -> np.ndarray:
        """An object array of strings, with every kind of space as the plain one. A blank is ''."""
        coded = pc.dictionary_encode(self._cells(column))
        texts = pc.replace_substring_regex(pc.utf8_normalize(coded.dictionary, "NFC"), r"\p{Zs}", " ")
        return texts.to_numpy(zero_copy_only=False)[coded.indices.to_numpy()]

    def numbers(self, column: Column, *, blank: bool = False, ignore: str = "") -> np.ndarray:
        """Finite floats. With `blank`, an empty cell or `NA` is NaN and no error.

        `ignore` is a regular expression to drop from each cell first, such as `^skip$` or `^<`.
        """
        cells = self._cells(column)
        if ignore:
            cells = pc.replace_substring_regex(cells, f"(?i){ignore}", "")
        try:
            values = spellings.numbers(cells, self.cells, self.separator)
        except spellings.Misspelled as fault:
            self.fail(fault.row, f"{self._named(column)} {fault.problem}")
        self.require(blank | ~np.isnan(values), f"{self._named(column)} has no value. Give a number.")
        return values

    def dates(self, column: Column) -> np.ndarray:
        """Clock times as written, in `datetime64[s]`. A message never quotes one, as they may be private."""
        try:
            return spellings.dates(self.texts(column))
        except spellings.Misspelled as fault:
            self.fail(fault.row, f"{self._named(column)} {fault.problem}")

    def take(self, rows: np.ndarray) -> "Table":
        """The rows with these numbers, counted from 0."""
        return replace(self, lines=self.lines[rows], cells=[column.take(rows) for column in self.cells])

    def fail(self, row: int, problem: str) -> NoReturn:
        """Refuse the table at a row, counted from 0."""
        raise TableError(self.path, int(self.lines[row]), problem) from None

    def require(self, good: np.ndarray, problem: str) -> None:
        """Refuse the table at the first row that is not `good`."""
        if not good.all():
            self.fail(int(np.argmin(good)), problem)

    def _named(self, column: Column) -> str:
        if (name := self.find(column)) is None:
            problem = f"no column is headed {_listed([column])}. It has: {', '.join(self.names)}."
            raise TableError(self.path, 0, problem)
        return name

    def _cells(self, column: Column) -> Any:
        return self.cells[self.names.index(self._named(column))]


def read_table(
    path: str | Path, header: Sequence[Column], *, headerless: Sequence[str] = (), max_rows: int = MAX_CELLS
) -> Table:
    """Read the table whose header is the first row that has every column in `header`.

    Where a format allows a file with no header, `headerless` names its columns in order. A table with
    no rows is refused, as is one with over `max_rows`. Every fault is a `TableError`.
    """
    path = Path(path)
    try:
        _check_size(path, path.stat().st_size)
        separator, skipped, names, headed = _layout(path, header, headerless)
        if len(names) > MAX_COLUMNS:
            raise TableError(path, 0, f"has more than the limit of {MAX_COLUMNS:,} columns. Remove some.")
        max_rows = min(max_rows, MAX_CELLS // len(names))
        with closing(_rows(path, separator)) as rows:
            lines, cells = _columns(path, islice(rows, skipped, skipped + max_rows + 1), len(names))
    except OSError as error:
        raise TableError(path, 0, f"cannot be read ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError:
        raise TableError(path, 0, "is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.") from None
    if len(lines) > max_rows:
        raise TableError(path, int(lines[-1]), f"is past the limit of {max_rows:,} rows. Split the table.")
    return Table(path, names, lines, headed, separator, cells)


def spreadsheet_safe(text: str) -> str:
    """Users' text as a CSV cell that no spreadsheet takes for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


@lru_cache(maxsize=4096)
def _folded(name: str) -> tuple[str, ...]:
    """A name's letters and digits, with its unit and without."""
    name = unicodedata.normalize("NFKC", name[:200]).casefold()
    return tuple(re.sub(r"[\W_]", "", text) for text in (name, _UNIT.sub("", name)))


def _matches(names: Sequence[str], column: Column) -> list[str]:
    folded = [_folded(name) for name in names]
    for alias in [column] if isinstance(column, str) else column:
        for form in range(2):
            wanted = _folded(alias)[0]
            if found := [name for name, it in zip(names, folded, strict=True) if it[form] == wanted]:
                return found
    return []


def _listed(columns: Sequence[Column]) -> str:
    return ", ".join(f"'{c if isinstance(c, str) else c[0]}'" for c in columns)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise TableError(path, 0, f"holds more than the limit of {MAX_BYTES >> 20} MB. Split it.")


def _layout(path: Path, header: Sequence[Column], headerless: Sequence[str]) -> tuple[str, int, list, bool]:
    """The separator, the number of rows above the data, the names, and whether a header gave them."""
    tops = {}
    for separator in [""] if path.suffix.lower() in (".xlsx", ".xlsm") else SEPARATORS:
        with closing(_rows(path, separator, strict=False)) as rows:
            tops[separator] = [(n, [c.strip() for c in row]) for n, row in islice(rows, HEADER_ROWS)]
    if not any(tops.values()):
        raise TableError(path, 0, "is empty. Save the table again; of a workbook, the first sheet is read.")
    # Of the rows that have most of the names, a real separator beats a space, and a wide row beats a title.
    count, _, _, above, separator = max(
        (sum(bool(_matches(row, c)) for c in header), separator != " ", sum(map(bool, row)), -i, separator)
        for separator, top in tops.items()
        for i, (_, row) in enumerate(top)
    )
    line, names = tops[separator][-above]
    if header and count == len(header):
        return separator, 1 - above, names[1:] if (separator, names[0]) == (" ", "#") else names, True
    for separator, top in tops.items() if headerless else ():
        for i, (_, row) in enumerate(top):
            numeric, width = [spellings.is_number(cell) for cell in row], sum(map(bool, row))
            if width >= min(3, len(headerless)) and sum(numeric) >= min(2, width):
                return separator, i, list(headerless), False
            if numeric[0] or (width > 2 and any(_matches(row, c) for c in header)):
                break  # data or a header, which must not be passed over as a title
    lacking = [column for column in header if not _matches(names, column)]
    problem = f"the header lacks {_listed(lacking)}" if count else "no header was found"
    problem += "" if separator else " in the first sheet, the only one that is read"
    raise TableError(path, line if count else 0, f"{problem}. Head the columns {_listed(header)}.")


def _rows(path: Path, separator: str, strict: bool = True) -> Any:
    rows = _text_rows(path, separator, strict) if separator else _sheet_rows(path)
    return (row for row in rows if "".join(row[1]).strip())


def _text_rows(path: Path, separator: str, strict: bool) -> Iterator[Row]:
    padded = re.compile(rf'(?<=") +(?={separator}|\r?$)')
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = (padded.sub("", text) if '" ' in text else text for text in _lines(path, file))
        reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict), 1
        try:
            for row in reader:
                yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            if strict:
                raise TableError(path, line, f"cannot be split ({error}). Check its quotes.") from None


def _lines(path: Path, file: TextIO) -> Iterator[str]:
    for line, text in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), 1):
        if len(text) > MAX_LINE:
            raise TableError(
                path, line, f"is longer than the limit of {MAX_LINE:,} characters. Is it a table?"
            )
        yield text.replace("\0", "")  # fixed-width exports pad with these


def _sheet_rows(path: Path) -> Iterator[Row]:
    import openpyxl  # type: ignore[import-untyped]

    with path.open("rb") as file:
        try:
            _check_size(path, sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
            sheet = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets[0]
            sheet.reset_dimensions()  # some programs store a wrong size, which would cut the table short
            for line, row in enumerate(sheet.iter_rows(values_only=True), 1):
                yield line, ["" if value is None else str(value) for value in row]
        except (zipfile.BadZipFile, LookupError, SyntaxError, TypeError, ValueError):
            raise TableError(path, 0, "is not a whole .xlsx workbook. Save it again.") from None


def _columns(path: Path, rows: Iterator[Row], width: int) -> tuple[np.ndarray, list[Any]]:
    """Turn rows into columns in batches, so that few Python strings live at a time."""
    lines, parts = [], []
    while batch := list(islice(rows, 500)):
        for line, row in batch:
            if len(row) != width:
                if "".join(row[width:]).strip():
                    problem = f"has more than {width} values. Put quotes around any that holds the separator."
                    raise TableError(path, line, problem)
                row[:] = (row + [""] * width)[:width]
        lines.append(np.array([line for line, _ in batch]))
        parts.append(pa.array(list(chain.from_iterable(row for _, row in batch)), pa.string()))
    if not parts:
        raise TableError(path, 0, "has a header and no rows. Add the data.")
    flat = pc.utf8_trim_whitespace(pa.concat_arrays(parts))
    return np.concatenate(lines), [flat.take(np.arange(i, len(flat), width)) for i in range(width)]
