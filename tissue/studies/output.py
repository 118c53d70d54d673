"""Tables and labels that hold users' text."""

from pathlib import Path
from typing import Any

import pandas as pd

from tissue.dosing.model import write_table
from tissue.spellings import is_number
from tissue.tables import spreadsheet_safe


def _cell(value: Any) -> Any:
    return spreadsheet_safe(value) if isinstance(value, str) and not is_number(value) else value


def write_csv(table: pd.DataFrame, path: Path) -> None:
    texts = table.select_dtypes(exclude=["number", "bool"]).columns
    table = table.assign(**{name: table[name].map(_cell) for name in texts})
    write_table(table.rename(columns=_cell), path)


def literal(text: str) -> str:
    """A label that Matplotlib will not take for mathematics."""
    return text.replace("$", r"\$")
