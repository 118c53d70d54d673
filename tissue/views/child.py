"""Draw in a child process, because VTK crashes where it finds no OpenGL driver."""

import gc
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from tissue.errors import TissueError
from tissue.results.run import Run
from tissue.views.look import Look

NO_DRIVER = "needs an OpenGL driver. Install one (on Debian or Ubuntu: sudo apt install libosmesa6)"


class NoDriverError(TissueError):
    """The child died without a word from Python, as it does when it cannot draw."""


class Child:
    """It loads its libraries at once, which takes longer than most drawing, and then waits for one job."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],  # -P keeps the user's own files off the import path
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
        )

    def start(self, job: str, run: Run, look: Look, numbers: list[int], path: Path | None) -> None:
        order: dict[str, Any] = {"job": job, "look": look, "numbers": numbers}
        order |= {"folder": str(run.folder.absolute()), "path": path and str(path.absolute())}
        assert self._process.stdin
        with suppress(OSError):  # it has died, and `wait` will say why
            self._process.stdin.write(json.dumps(order, default=_plain).encode() + b"\n")

    def wait(self) -> Any:
        """What the job returned."""
        answer, complaints = self._process.communicate()
        said = complaints.decode(errors="replace").strip().splitlines()
        if self._process.returncode in (1, 2) and said:
            raise TissueError(said[-1])
        if self._process.returncode == -9:
            raise TissueError("drawing was killed, most likely for lack of memory.")
        if self._process.returncode:
            raise NoDriverError(f"drawing {NO_DRIVER}, or save an .html scene, which needs none.")
        return json.loads(answer.splitlines()[-1])

    def close(self) -> None:
        with self._process:
            self._process.kill()


def _plain(value: Any) -> Any:
    return sorted(value) if isinstance(value, frozenset) else float(value)


def _work() -> Any:
    gc.disable()  # imports make no garbage, and collecting would take a fifth of their time
    from tissue.reports.charts import packed
    from tissue.reports.lattice import frame_sections
    from tissue.views import picture

    gc.freeze()
    gc.enable()
    if not (line := sys.stdin.buffer.readline()):  # the parent is gone
        return None
    order = json.loads(line)
    job, run, numbers, look = order["job"], Run(Path(order["folder"])), order["numbers"], Look(*order["look"])
    look = look._replace(hidden=frozenset(look.hidden))
    if order["path"] is None:
        from tissue.views.window import Window

        Window(run, look, numbers[0]).open()
    elif job in ("panels", "movie"):
        save = picture.save_panels if job == "panels" else picture.save_movie
        save(run, look, numbers, Path(order["path"]))
    else:
        picture.save_still(run, look, numbers[0], Path(order["path"]), 2 if job == "still" else 1)
    return packed(frame_sections(run)) if job == "picture and charts" else None


if __name__ == "__main__":
    try:
        print("\n" + json.dumps(_work()), flush=True)
    except (TissueError, OSError) as error:
        sys.stderr.buffer.write(f"\n{error}".encode())
        sys.exit(2)
    os._exit(0)  # every file is closed, and the parent need not wait for VTK to unload
