"""A table of a run, or of all the runs of a sweep, as a stream of Arrow record batches."""

import json
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from tissue.errors import TissueError
from tissue.results.damage import reading
from tissue.results.run import Run

BATCH_ROWS = 131_072
_SWEEP_COLUMNS = ("run", "folder", "status", "seed")


class Stream(NamedTuple):
    schema: pa.Schema
    batches: Iterator[pa.RecordBatch]


def _read_csv(path: Path) -> pa.Table:
    # Only an empty cell is missing: a name may be "NA" or "null".
    options = pyarrow.csv.ConvertOptions(null_values=[""], timestamp_parsers=["%%"])
    with reading(path):
        table = pyarrow.csv.read_csv(path, None, pyarrow.csv.ParseOptions(newlines_in_values=True), options)
        return table.rename_columns(table.column_names)  # which decodes them


def _unguarded(value: object) -> object:
    """Without the ' that keeps a spreadsheet from taking text for a formula."""
    return re.sub(r"^'(?=\s*[=+@-])", "", value) if isinstance(value, str) else value


def _parquet_batches(paths: list[Path]) -> Iterator[pa.RecordBatch]:
    for path in paths:
        with reading(path), pq.ParquetFile(path) as file:
            for group in range(file.num_row_groups):  # iter_batches would keep what it has read
                yield from file.read_row_group(group).to_batches(BATCH_ROWS)


def default_table(run: Run) -> str:
    return "phenotypes" if "phenotypes" in run.tables else "series"


def run_stream(run: Run, name: str) -> Stream:
    """The fields of the phenotype dataset carry their entries of the data dictionary."""
    if name == "dictionary" and "phenotypes" in run.tables:
        table = pa.Table.from_pandas(run.dictionary.reset_index()).replace_schema_metadata()
        return Stream(table.schema, iter(table.to_batches()))
    path = run.path_of(name)
    if path.suffix == ".csv":
        table = _read_csv(path)
        return Stream(table.schema, iter(table.to_batches(BATCH_ROWS)))
    paths = sorted(path.glob("[0-9]*.parquet")) if path.is_dir() else [path]
    with reading(paths[0]):
        schema = pq.read_schema(paths[0])
    if name == "phenotypes":
        notes = run.dictionary.to_dict("index")
        schema = pa.schema([it.with_metadata(notes.get(it.name, {})) for it in schema])
    return Stream(schema, (pa.record_batch(it.columns, schema=schema) for it in _parquet_batches(paths)))


def sweep_stream(folder: Path, name: str | None) -> Stream:
    """The complete runs' rows, each led by its run, seed and parameters. What a run lacks is null."""
    with reading(path := folder / "sweep.json"):
        parameters = list(json.loads(path.read_text("utf-8-sig"))["parameters"])
    listed = _read_csv(folder / "runs.csv")
    for column in (*_SWEEP_COLUMNS, *parameters):
        if column not in listed.column_names:
            raise TissueError(f"'{folder / 'runs.csv'}' has no column '{column}'. Copy it again.")
    # A quantity is also there as a number, under its name and unit.
    parameters += [
        key
        for key in listed.column_names
        if any(key.startswith(f"{it}_") and pa.types.is_string(listed[it].type) for it in parameters)
        and key not in parameters
    ]
    rows = [
        {key: _unguarded(it) for key, it in row.items()}
        for row in listed.to_pylist()
        if row["status"] == "complete"
    ]
    if not rows:
        raise TissueError(f"no run of '{folder}' is complete yet.")
    if left := len(listed) - len(rows):
        logging.getLogger("tissue").warning(
            f"{left} of {len(listed)} runs are not complete, and are left out."
        )
    runs = [Run(folder / str(row["folder"])) for row in rows]
    table = name or default_table(runs[0])
    own = pa.unify_schemas([run_stream(run, table).schema for run in runs], promote_options="permissive")
    leading = {key + "_" * (key in own.names): key for key in ("run", "seed", *parameters)}
    roles = {key: {"role": "parameter" if key in parameters else "key"} for key in leading.values()}
    fields = [pa.field(label, listed[key].type, metadata=roles[key]) for label, key in leading.items()]
    schema = pa.schema([*fields, *own], own.metadata)

    def batches() -> Iterator[pa.RecordBatch]:
        for row, run in zip(rows, runs, strict=True):
            for batch in run_stream(run, table).batches:
                count, present = len(batch), set(batch.schema.names)
                columns = [pa.repeat(pa.scalar(row[leading[it.name]], it.type), count) for it in fields]
                columns += [
                    batch[it.name].cast(it.type) if it.name in present else pa.nulls(count, it.type)
                    for it in own
                ]
                yield pa.record_batch(columns, schema=schema)

    return Stream(schema, batches())
