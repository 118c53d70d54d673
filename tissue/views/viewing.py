"""`tissue view`: check what is asked for, and hand it to the window, the notebook or a writer."""

import os
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from tissue.errors import TissueError
from tissue.results.run import Run, hours
from tissue.results.targets import require_extra, target
from tissue.views.child import Child
from tissue.views.look import Look, checked

SUFFIXES = (".png", ".gif", ".mp4", ".html")
MAX_PANEL_TIMES, MAX_GIF_FRAMES = 12, 600


def no_display(run: Run) -> TissueError:
    return TissueError(
        "there is no display to open a window on. Save a file instead: "
        f'tissue view "{run.folder}" --save scene.html (or .png, .gif, .mp4).'
    )


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _panel_times(run: Run) -> list[float]:
    """Those of `output.frames_at` that the run has reached, or else four evenly spaced."""
    last, named = run.times[-1], map(hours, run.scenario.get("output", {}).get("frames_at", ()))
    return [time for time in named if time <= last][:MAX_PANEL_TIMES] or np.linspace(0, last, 5)[1:].tolist()


def show(
    run: Run, look: Look, times: list[float | str], save: str | Path | None, *, panels: bool, force: bool
) -> Any:
    look, numbers = (
        checked(look, run.frame(0 if run.info["status"] == "running" else None)),
        [run.frame_number(time) for time in times],
    )
    path = None if save is None else target(save, SUFFIXES, force=force)
    suffix, count = path.suffix.lower() if path else "", len(run.frame_paths)
    if panels:
        if suffix != ".png" or len(numbers) > MAX_PANEL_TIMES:
            raise TissueError(
                f"--panels draws up to {MAX_PANEL_TIMES} times into a file. Add --save panels.png."
            )
        job, numbers = "panels", numbers or sorted(set(map(run.frame_number, _panel_times(run))))
    elif suffix in (".gif", ".mp4"):
        job, numbers = "movie", numbers or list(range(count))
        if suffix == ".mp4":
            require_extra("imageio_ffmpeg", "video", "an .mp4 file")
        elif len(numbers) > MAX_GIF_FRAMES:
            raise TissueError(
                f"{len(numbers):,} frames are more than a GIF's {MAX_GIF_FRAMES}. Save an .mp4."
            )
    elif len(numbers) > 1:
        raise TissueError("several times need --panels or a movie. Give one --time, or add one of those.")
    else:
        job, numbers = "still", numbers or [count - 1]

    if path is None and _in_notebook():
        require_extra("anywidget", "notebook", "the notebook viewer")
        from tissue.views.notebook import Viewer

        return Viewer(run, look, numbers[0])
    if path is None and sys.platform not in ("win32", "darwin") and not os.environ.get("DISPLAY"):
        raise no_display(run)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
    if path and suffix == ".html":
        from tissue.views.page import save_page

        save_page(run, look, numbers[0], path)
    else:
        with closing(Child()) as child:
            child.start(job, run, look, numbers, path)
            child.wait()
    return path
