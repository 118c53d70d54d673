"""`tissue export`: from a folder and a file name to a source and a writer."""

from pathlib import Path

from tissue.errors import TissueError
from tissue.exports.paraview import write_series
from tissue.exports.sources import default_table, run_stream, sweep_stream
from tissue.exports.tables import WRITERS, write_batches
from tissue.results.run import Run
from tissue.results.targets import target


def export_folder(folder: Path, file: str | Path, table: str | None, *, force: bool) -> Path:
    path, sweep = target(file, [*WRITERS, ".pvd"], force=force), (folder / "sweep.json").is_file()
    if path.suffix.lower() == ".pvd":
        if sweep or table:
            raise TissueError("a .pvd holds the frames of one run. Name a run's folder, and no --table.")
        write_series(Run(folder), path, force=force)
    elif sweep:
        write_batches(path, *sweep_stream(folder, table))
    else:
        run = Run(folder)
        write_batches(path, *run_stream(run, table or default_table(run)))
    return path
