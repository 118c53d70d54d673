"""Numbers and dates as people spell them. What could be read in two ways is refused."""

import re
import unicodedata
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BLANKS = ["", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "-"]

_PLAIN = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234: a thousand and more, or a little over one
_GROUPED = r"[+-]?[1-9]\d{0,2}([.,' ])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?"

_CLOCK = re.compile(r"[T ]+(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?([AP]M)? ?(Z|UTC|[+-]\d\d:?(\d\d)?)?$")
_YEARS, _MONTHS = ("%Y", "%y"), ("%b", "%B")
_CLEAR = ["%Y %m %d", *(f"{d} {y}" for m, y in product(_MONTHS, _YEARS) for d in (f"%d {m}", f"{m} %d"))]
_ORDERS = [[*_CLEAR, *(f"{order} {year}" for year in _YEARS)] for order in ("%d %m", "%m %d")]


class Misspelled(ValueError):
    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = row, problem


def is_number(text: str) -> bool:
    return bool(_PLAIN.fullmatch(text.replace(",", ".").replace("−", "-")))


def numbers(cells: Any, table: list[Any], separator: str) -> np.ndarray:
    """A column of text as floats, NaN where blank. It, or else the `table`, shows the decimal mark."""
    cells = pc.if_else(pc.is_in(cells, pa.array(BLANKS)), None, cells)
    doubtful = pc.any(pc.match_substring_regex(cells, _EITHER)).as_py()
    marks = "."
    if doubtful:
        marks = _decimal_marks([cells]) or _decimal_marks(table) or (";" if separator == ";" else "")
    commas = marks in (",", ";") or not doubtful
    if marks == "." or (commas and not (doubtful and pc.any(pc.match_substring(cells, ".")).as_py())):
        with suppress(pa.ArrowInvalid):  # the quick way, for a column of plain numbers
            plain = pc.cast(pc.replace_substring(cells, ",", ".") if commas else cells, pa.float64())
            if pc.all(pc.is_finite(plain)).as_py():
                return plain.to_numpy(zero_copy_only=False, writable=True)
    return np.array([_number(row, text, marks) for row, text in enumerate(cells.to_pylist())])


def _decimal_marks(table: list[Any]) -> str:
    """The marks that some number in the table uses where only a decimal mark can stand."""

    def used(mark: str) -> bool:
        clear = rf"^[+-]?((0?|\d{{4,}})[{mark}]\d+|[\d.,]*\d[{mark}](\d\d?|\d{{4,}}))([eE][+-]?\d+)?$"
        number = rf"^[^{mark}]*[{mark}][^{mark}]*$"  # and no date such as 5.3.2001
        return any(
            pc.any(pc.match_substring_regex(c.filter(pc.match_substring_regex(c, clear)), number)).as_py()
            for c in table
        )

    return "".join(filter(used, ".,"))


def _number(row: int, text: str | None, marks: str) -> float:
    if text is None:
        return np.nan
    plain = text if text.isascii() else unicodedata.normalize("NFKC", text).replace("−", "-")
    if re.match(_EITHER, plain):
        mark = plain[-4]
        if marks == ".," or (not marks and mark == ","):
            whole, part = plain.replace(mark, ""), plain.replace(mark, ".")
            raise Misspelled(row, f"'{text}' may be {whole} or {part}. Write {whole} or {part}0.")
        plain = plain.replace(mark, "." if marks in (mark, ";", "") else "")
    elif grouped := re.fullmatch(_GROUPED, plain):
        plain = plain.replace(grouped[1], "")
    plain = plain.replace(",", ".")
    if not _PLAIN.fullmatch(plain) or abs(value := float(plain)) == np.inf:
        raise Misspelled(row, f"'{text[:40]}' is not a finite number. Write one such as 1.5, with no unit.")
    return value


def dates(texts: np.ndarray) -> np.ndarray:
    """Dates, with or without a time. Whether the day or the month comes first must follow from the column."""
    known = [{text: _date(text, formats) for text in set(texts)} for formats in _ORDERS]
    readings = [np.array([order[text] for text in texts], "datetime64[s]") for order in known]
    whole = [reading for reading in readings if not np.isnat(reading).any()]
    if not whole:
        row = max(int(np.isnat(reading).argmax()) for reading in readings)
        raise Misspelled(row, "is not a date, or not in the order of those above. Write it as YYYY-MM-DD.")
    if (differs := whole[0] != whole[-1]).any():
        problem = "could have the day or the month first. Write the dates as YYYY-MM-DD."
        raise Misspelled(int(differs.argmax()), problem)
    return whole[0]


def _date(text: str, formats: list[str]) -> datetime | None:
    if re.fullmatch(r"[1-7]\d{4}(\.\d+)?", text):  # a spreadsheet's count of days
        return datetime(1899, 12, 30) + timedelta(seconds=round(float(text) * 86400))
    text, time = unicodedata.normalize("NFKC", text).upper(), timedelta()
    if clock := _CLOCK.search(text):
        hours = int(clock[1]) % 12 + 12 * (clock[4] == "PM") if clock[4] else int(clock[1])
        time = timedelta(hours=hours, minutes=int(clock[2]), seconds=int(clock[3] or 0))
        text = text[: clock.start()]
    if re.fullmatch(r"\d\d?\. ?\d\d?\. ?\d+", text):
        formats = _ORDERS[0]  # dots are used only where the day comes first
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", text)))
    for form in formats:
        with suppress(ValueError):
            return datetime.strptime(words, form) + time
    return None
