"""The Python twins of the commands that work from a run folder. Heavy libraries load on the first call."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tissue.files import user_path
from tissue.results.run import Run, Time

Source = str | Path | Run


def _folder(run: Source) -> Path:
    return run.folder if isinstance(run, Run) else user_path(run)


def load(run: Source) -> Run:
    """A run folder's tables, fields and meshes. Each is read when it is asked for."""
    return Run(_folder(run))


def view(
    run: Source,
    *,
    save: str | Path | None = None,
    time: Time | Sequence[float | str] = None,
    color: str = "type",
    hide: str | Sequence[str] = (),
    cut: str | None = None,
    at: float | None = None,
    field: str | None = None,
    level: float | None = None,
    panels: bool = False,
    force: bool = False,
) -> Any:
    """Open a window on a run; in a notebook, return a widget; with `save`, write that file.

    `color` is "type", "phenotype", "lineage", a field or a state variable. `hide` names cell types,
    "necrotic", "vessels" or all "cells". `cut` is "corner", "none" or an axis, whose plane lies `at` µm from
    the center. A `field` is drawn on that plane or, given a `level`, as an isosurface.
    """
    from tissue.views.look import Look
    from tissue.views.viewing import show

    times = [] if time is None else [time] if isinstance(time, str) or not hasattr(time, "__iter__") else time
    hidden = frozenset([hide] if isinstance(hide, str) else hide)
    look = Look(color, hidden, cut or "", at, field, level)
    return show(load(run), look, list(times), save, panels=panels, force=force)


def export(run: Source, file: str | Path, *, table: str | None = None, force: bool = False) -> Path:
    """Write a table of a run or a sweep as .csv, .parquet or .h5ad, or a run's frames as .pvd.

    The `table` is by default the phenotype dataset, or the series if there is none.
    """
    from tissue.exports.exporting import export_folder

    return export_folder(_folder(run), file, table, force=force)


def report(run: Source, *, figures: str | Path | None = None, force: bool = False) -> Path:
    """Write the run's `report.html` afresh and, into the folder `figures`, each of its charts as SVG."""
    from tissue.views.present import write_report

    return write_report(load(run), figures, force=force)
