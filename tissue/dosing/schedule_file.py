"""Courses of treatment from a table: a start, an end and a column for each dose."""

from collections.abc import Collection

from tissue.dosing.schema import MAX_COURSES, Course
from tissue.errors import suggest
from tissue.tables import Table, TableError, read_table

_UNITS = {"s": "s", "min": "min", "h": "h", "d": "day"}
_UNITS |= {name + end: name for name in ("second", "minute", "hour", "day", "week") for end in ("", "s")}


def _headings(name: str) -> tuple[str, ...]:
    return *(f"{name} {unit}" for unit in ("day", *_UNITS)), name


def read_courses(file: str, doses: Collection[str]) -> dict[int, Course]:
    """Each course under its line. A dose that is blank or zero is left out, so another row may give it."""
    table = read_table(file, [_headings("start"), _headings("end")], max_rows=MAX_COURSES)
    (start, starts), (end, ends) = _times(table, "start"), _times(table, "end")
    table.require(table.numbers(start) >= 0, "the start is negative. Count from the start of the run.")
    table.require(table.numbers(end) > 0, "the end must come after the start.")
    amounts = {
        name: table.numbers(heading, blank=True)
        for name, heading in _dose_columns(table, doses, (start, end)).items()
    }
    courses = {}
    for row, line in enumerate(table.lines.tolist()):
        given = {name: float(it[row]) for name, it in amounts.items() if abs(it[row]) > 0}
        written = {"start": starts[row], "end": ends[row], "doses": given if amounts else None}
        courses[line] = Course.model_validate(written)
    return courses


def _times(table: Table, name: str) -> tuple[str, list[str]]:
    """A column's heading, and its times as a scenario would write them."""
    for spelled, unit in _UNITS.items():
        if heading := table.find(f"{name} {spelled}"):
            times = table.numbers(heading)
            table.require(abs(times) < 1e15, f"the {name} is too late for any run. Check the number.")
            return heading, [f"{time:.15g} {unit}" for time in times]
    problem = f"'{table.find(name)}' needs a unit of time. Head it like {name}_day or {name}_h."
    raise TableError(table.path, 0, problem)


def _dose_columns(table: Table, doses: Collection[str], times: Collection[str]) -> dict[str, str]:
    aliases = ("dose",) if len(doses) == 1 else ()
    found = {name: heading for name in doses if (heading := table.find((name, *aliases)))}
    for heading in found.values():
        if table.unit(heading):
            problem = (
                f"'{heading}' has a unit, and doses have none. Give it on the scale of the dose's `max`."
            )
            raise TableError(table.path, 0, problem)
    if len(set(found.values())) < len(found):
        raise TableError(table.path, 0, "one column fits two doses. Give the doses more distinct names.")
    # While a dose has no column, one that is left over may be that dose, misspelled.
    others = [name for name in table.names if name and name not in (*times, *found.values())]
    if others and len(found) < len(doses):
        problem = f"the column '{others[0]}' is no dose. {suggest(others[0], doses)}"
        raise TableError(table.path, 0, f"{problem} To keep other columns, give every dose its own.")
    return found
