"""Patients' records, from the trial's ten-column files or from a headed table."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tissue.errors import TissueError
from tissue.kernels import Array
from tissue.spellings import BLANKS
from tissue.tables import Table, TableError, read_table

MAX_ROWS, MAX_DAYS, MAX_SWITCHES, MAX_PSA = 2000, 20_000, 200, 1e5  # of one patient
MAX_TABLE_ROWS = 200_000
SUFFIXES = (".txt", ".csv", ".tsv", ".xlsx")  # of the files that a folder stands for

PATIENT: tuple[str, ...] = ("patient", "patient id", "patient number", "patient no", "subject")
PATIENT += ("subject id", "id", "pid", "pat id", "pt", "pt id")
PATIENT += ("patient name", "participant", "case", "usubjid", "mrn", "name")
DAY, DATE = ("day", "days", "study day"), ("date", "visit date")
PSA = ("psa", "psa ng/ml", "psa ug/l", "psa µg/l", "psa value", "psa level")
TREATMENT = ("treatment", "on treatment", "treatment on", "treated", "therapy", "adt")
TRIAL = ["patient", "date", "CPA", "LEU", "PSA", "testosterone", "cycle", "treatment", "day", "other day"]

_ON, _OFF = r"1([.,]0*)?|on|y|yes|true", r"0([.,]0*)?|off|n|no|false"
_BELOW = r"^(<=?|≤)\s*"
_DATE = re.compile(r"\d+[-/.]\w+[-/.]\d+|\d\d? [A-Za-z]{3,9} \d{4}|[A-Za-z]{3,9} \d\d?, \d{4}")


class Note(NamedTuple):
    """Something that was skipped, or read by a rule that its owner should know of."""

    file: str
    line: int
    patient: str
    skipped: bool
    note: str


@dataclass(frozen=True)
class Record:
    """One row a visit, in order of day. `treated` holds from that day on, and `psa` is NaN where blank."""

    patient: str
    day: Array
    psa: Array
    treated: Array
    below: Array  # whether `psa` is the assay's limit, as in "<0.1"
    outcome: str = ""

    @cached_property
    def time(self) -> Array:
        """Whole days since the first row."""
        return np.rint(self.day - self.day[0]).astype(np.int64)

    @cached_property
    def _flags(self) -> tuple[Array, Array]:
        last = np.append(np.diff(self.time) > 0, True)  # of the rows of one day, the last decides
        return self.time[last], self.treated[last]

    @property
    def first_on(self) -> bool:
        return bool(self._flags[1][0])

    @cached_property
    def switches(self) -> Array:
        days, flags = self._flags
        return np.asarray(days[1:][flags[1:] != flags[:-1]])

    @cached_property
    def starts(self) -> Array:
        """The first day of each phase: a stretch on or off treatment."""
        return np.append(0, self.switches)

    def is_on(self, phase: Array | int) -> Array:
        return np.asarray((phase + self.first_on) % 2 == 1)

    def phase_of(self, days: Array) -> Array:
        """The phase that led up to each day, so the day of a switch belongs to the phase that ends."""
        return np.asarray(np.searchsorted(self.switches, days))

    @cached_property
    def values(self) -> Array:
        """PSA as it is fitted and scored: half the limit where it was below one."""
        return np.where(self.below, self.psa / 2, self.psa)

    @property
    def measured(self) -> tuple[Array, Array]:
        known = ~np.isnan(self.psa)
        return self.time[known], self.values[known]

    def cut(self, cycles: float | None) -> "Record":
        """Without the PSA values after so many cycles: 0.5 is the first course, 1.5 ends with the second.

        A record that is shorter, or that would have no value left, stays whole.
        """
        if cycles is None or (phase := round(2 * cycles) - self.first_on) >= len(self.switches):
            return self
        psa = np.where(self.time <= self.switches[phase], self.psa, np.nan)
        return self if np.isnan(psa).all() else replace(self, psa=psa)


def read_records(files: Sequence[str | Path]) -> tuple[list[Record], list[Note]]:
    """Every patient who can be read, and a note on each who cannot. A folder stands for its tables."""
    records: dict[str, Record] = {}
    notes: list[Note] = []
    for path in _paths(files):
        try:
            for name, rows, days in _patients(path, notes):
                if name in records:
                    first, name = name, f"{name} ({path.name}, {len(records) + 1})"
                    notes.append(
                        Note(str(path), 0, name, False, f"another file has a patient '{first}' too.")
                    )
                try:
                    records[name] = _record(name, rows, days, notes)
                except TableError as error:
                    notes.append(_refusal(error, name))
        except TableError as error:
            notes.append(_refusal(error, ""))
    if not records:
        faults = [str(TableError(Path(it.file), it.line, it.note)) for it in notes if it.skipped]
        raise TissueError("\n".join(faults[:10]) or "no records were given. Name one or more files.")
    return list(records.values()), notes


def patient_names(table: Table) -> list[str]:
    """A blank continues the patient above, 7.000000 is patient 7, and ANN is the Ann seen before."""
    names: list[str] = []
    spelled: dict[str, str] = {}
    for row, text in enumerate(table.texts(PATIENT)):
        if not (text or row):
            table.fail(0, "the patient is blank. Give a name or number.")
        name = re.sub(r"^(\d+)[.,]0+$", r"\1", text) if text else names[-1]
        names.append(spelled.setdefault(folded(name), name))
    return names


def folded(name: str) -> str:
    """What two spellings of one patient share."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _paths(files: Sequence[str | Path]) -> list[Path]:
    paths = []
    for path in map(Path, files):
        inside = sorted(path.glob("[!.~]*")) if path.is_dir() else []
        paths += [it for it in inside if it.suffix.lower() in SUFFIXES] or [path]
    return list({path.resolve(): path for path in paths}.values())


def _refusal(error: TableError, patient: str) -> Note:
    return Note(str(error.path), error.line, patient, True, _DATE.sub("(a date)", error.problem))


def _patients(path: Path, notes: list[Note]) -> Iterator[tuple[str, Table, Array]]:
    if path.is_dir():
        raise TableError(path, 0, f"holds no file that ends in {', '.join(SUFFIXES)}. Name the files.")
    table = read_table(path, [DAY + DATE, PSA, TREATMENT], headerless=TRIAL, max_rows=MAX_TABLE_ROWS)
    # Dates in the first column would be taken for patients, and so be written out.
    if not table.headed and (not any(table.texts(DAY)) or any(map(_DATE.match, table.texts(PATIENT)))):
        table.fail(0, "is not in the trial's ten columns. Head the columns patient, day, psa and treatment.")
    if re.sub(r"\s", "", table.unit(PSA).lower()) not in ("", "ng/ml", "ug/l", "μg/l", "mcg/l"):
        raise TableError(path, 0, f"PSA is in '{table.unit(PSA)}'. Give it in ng/ml.")
    if counted := table.find(DAY):
        if table.unit(DAY).lower() not in ("", "d", "day", "days"):
            raise TableError(path, 0, f"the day is in '{table.unit(DAY)}'. Give it in days.")
        days = table.numbers(DAY, blank=True)
    else:  # for the whole table at once, since any of its dates may show whether the day comes first
        days = table.dates(DATE).astype("datetime64[D]").astype(float)
    if not table.find(PATIENT):
        problem = "no column is headed 'patient', so all rows were taken as one patient's."
        notes.append(Note(str(path), 0, path.stem, False, problem))
    groups: dict[str, list[int]] = {}
    used = ~np.isnan(days) | (table.texts(PSA) != "") | (table.texts(TREATMENT) != "")
    names = patient_names(table) if table.find(PATIENT) else [path.stem] * len(table)
    for row in np.flatnonzero(used).tolist():
        groups.setdefault(names[row], []).append(row)
    if not groups:
        table.fail(0, "no row has a day, a PSA value or a treatment. Add the data.")
    for name, listed in groups.items():
        rows = np.array(listed)[np.argsort(days[listed], kind="stable")]
        yield name, table.take(rows), days[rows] - (0 if counted else days[rows[0]])


def _record(name: str, table: Table, days: Array, notes: list[Note]) -> Record:
    def note(row: int, text: str) -> None:
        notes.append(Note(str(table.path), int(table.lines[row]), name, False, text))

    table.require(~np.isnan(days), "the day is blank. Give a number, or remove the row.")
    table.require(np.arange(len(table)) < MAX_ROWS, f"is past the limit of {MAX_ROWS:,} rows a patient.")
    table.require(days - days[0] <= MAX_DAYS, f"is over {MAX_DAYS:,} days after the first visit. Check both.")
    psa = table.numbers(PSA, blank=True, ignore=_BELOW)
    table.require(~((psa < 0) | (psa > MAX_PSA)), f"PSA must be between 0 and {MAX_PSA:,.0f} ng/ml.")
    if np.isnan(psa).all():
        table.fail(0, "the patient has no PSA value. Give at least one.")
    treated, odd = np.zeros(len(table), bool), 0
    for row, text in enumerate(table.texts(TREATMENT)):
        if re.fullmatch(f"{_ON}|{_OFF}", text.lower()):
            treated[row] = bool(re.fullmatch(_ON, text.lower()))
            if row and days[row] == days[row - 1] and treated[row] != treated[row - 1]:
                note(row, "repeats a day with the other treatment. This row, the later one, was used.")
            continue
        # One stray code is a slip. More are a coding that we do not know.
        odd += text not in BLANKS
        if not row or odd > 1:
            table.fail(row, f"treatment is '{text[:40]}'. Write 1 or 'on', 0 or 'off'.")
        if text not in BLANKS:
            note(row, "treatment is neither on nor off, so it was taken as unchanged.")
        treated[row] = treated[row - 1]
    below = np.array([bool(re.match(_BELOW, text)) for text in table.texts(PSA)])
    outcomes = (
        [text for text in table.texts("outcome") if text not in BLANKS] if table.find("outcome") else []
    )
    record = Record(name, days, psa, treated, below, outcomes[-1] if outcomes else "")
    if len(record.switches) > MAX_SWITCHES:
        table.fail(0, f"treatment is switched more than the limit of {MAX_SWITCHES} times. Check the column.")
    return record
