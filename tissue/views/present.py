"""What is drawn from a run folder once its results are complete: `tissue.png` and `report.html`."""

import logging
import re
from pathlib import Path

from tissue.errors import TissueError
from tissue.files import replacing
from tissue.results.run import Run
from tissue.results.targets import target
from tissue.scenario.base import Progress
from tissue.views.child import NO_DRIVER, Child, NoDriverError
from tissue.views.look import Look

_log = logging.getLogger("tissue")


def present(folder: Path, progress: Progress, *, picture: bool) -> None:
    run = Run(folder)
    report = run.scenario.get("output", {}).get("report", True)
    if picture or report:
        progress("Drawing", 0, 1)
        if report:
            try:
                write_report(run, picture=picture)
            except Exception as error:  # no fault of a figure may pass for a fault of the results
                _log.warning(f"The results are complete, but report.html could not be made: {error!r}")
        else:
            _await_picture(run, _start_picture(run))
        progress("Drawing", 1, 1)


def _start_picture(run: Run) -> Child:
    return Child("quick still", run, Look(), [run.frame_number()], run.folder / "tissue.png")


def _await_picture(run: Run, child: Child) -> str:
    """What went wrong, if anything. The user is told."""
    try:
        child.wait()
        return ""
    except NoDriverError:
        problem = f"The results are complete, but tissue.png {NO_DRIVER}, then run: tissue report"
        _log.warning(f'{problem} "{run.folder}"')
        return f"{problem} FOLDER"
    except TissueError as error:
        _log.warning(problem := f"The results are complete, but tissue.png could not be drawn: {error}")
        return problem


def write_report(
    run: Run, *, picture: bool | None, figures: str | Path | None = None, force: bool = False
) -> Path:
    """A child draws the picture while the charts are made. With `picture=None`, it does so if that is due."""
    if picture is None:
        drawn = run.folder / "tissue.png"
        newest = max((path.stat().st_mtime for path in run.frame_paths), default=0)
        picture = newest > (drawn.stat().st_mtime if drawn.exists() else 0)
    child = _start_picture(run) if picture else None
    try:
        from tissue.reports.charts import Chart
        from tissue.reports.page import page, sections

        found = sections(run)
        notice = _await_picture(run, child) if child else ""
    finally:
        if child:
            child.stop()
    if figures is not None:
        charts = [item for section in found for item in section.items if isinstance(item, Chart)]
        names = [re.sub(r"[^-\w]", "_", it.name) + f".{it.kind}" for it in charts]
        paths = [target(Path(figures, name), (".svg", ".png"), force=force) for name in names]
        for path, chart in zip(paths, charts, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(chart.image)
    with replacing(path := run.folder / "report.html") as draft:
        draft.write_text(page(run, found, notice), "utf-8")
    return path
