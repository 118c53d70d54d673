"""What is drawn from a run folder once its results are complete: `tissue.png` and `report.html`."""

import logging
import math
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from tissue.errors import TissueError
from tissue.files import replacing
from tissue.results.run import Run
from tissue.results.targets import target
from tissue.scenario.base import Progress
from tissue.views.child import NO_DRIVER, Child, NoDriverError
from tissue.views.look import Look

MANY_SITES = 1_000_000

_log = logging.getLogger("tissue")


@contextmanager
def early_child(folder: Path) -> Iterator[Child | None]:
    """One that gets ready while the model runs. A large run needs the memory more than the second."""
    scenario = Run(folder).scenario
    small = "lattice" in scenario and math.prod(scenario["lattice"]["shape"]) < MANY_SITES
    with closing(Child()) if small and scenario["output"]["picture"] else nullcontext() as child:
        yield child


def present(folder: Path, progress: Progress, *, picture: bool, child: Child | None = None) -> None:
    run = Run(folder)
    report = run.scenario.get("output", {}).get("report", True)
    if picture or report:
        progress("Drawing", 0, 1)
        try:
            with closing(child or Child()) if picture else nullcontext() as painter:
                if report:
                    _write(run, painter, None, force=False)
                elif painter:
                    _start(run, painter, "picture")
                    _finish(run, painter)
        except Exception as error:  # no fault of a figure may pass for a fault of the results
            _log.warning(f"The results are complete, but drawing them failed: {error!r}")
        progress("Drawing", 1, 1)


def write_report(run: Run, figures: str | Path | None, *, force: bool) -> Path:
    """The picture is drawn too, if it is missing or older than the frames."""
    drawn, newest = run.folder / "tissue.png", max((it.stat().st_mtime for it in run.frame_paths), default=0)
    due = newest > (drawn.stat().st_mtime if drawn.exists() else 0)
    with closing(Child()) if due else nullcontext() as child:
        return _write(run, child, figures, force=force)


def _start(run: Run, child: Child, job: str) -> None:
    child.start(job, run, Look(), [run.frame_number()], run.folder / "tissue.png")


def _finish(run: Run, child: Child) -> tuple[Any, str]:
    """The child's answer, or else what went wrong, which the user is told."""
    try:
        return child.wait(), ""
    except NoDriverError:
        problem = f"The results are complete, but tissue.png {NO_DRIVER}, then run: tissue report"
        _log.warning(f'{problem} "{run.folder}"')
        return None, f"{problem} FOLDER"
    except TissueError as error:
        _log.warning(problem := f"tissue.png could not be drawn: {error}")
        return None, problem


def _write(run: Run, child: Child | None, figures: str | Path | None, *, force: bool) -> Path:
    """A `child` draws the picture and the frames' charts while the other charts are made."""
    if child:
        _start(run, child, "picture and charts")
    from tissue.reports.charts import Chart, unpacked
    from tissue.reports.lattice import frame_sections
    from tissue.reports.page import course_sections, model_sections, page

    first, last = course_sections(run), model_sections(run)
    answer, notice = _finish(run, child) if child else (None, "")
    found = [*first, *(frame_sections(run) if answer is None else unpacked(answer)), *last]
    if figures is not None:
        charts = [item for section in found for item in section.items if isinstance(item, Chart)]
        names = [re.sub(r"[^-\w]", "_", it.name) + f".{it.kind}" for it in charts]
        paths = [target(Path(figures, name), (".svg", ".png"), force=force) for name in names]
        for path, chart in zip(paths, charts, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(chart.image)
    with replacing(path := run.folder / "report.html") as draft:
        draft.write_text(page(run, [section for section in found if section.items], notice), "utf-8")
    return path
