"""Draw in a child process, because VTK crashes where it finds no OpenGL driver."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from tissue.errors import TissueError
from tissue.results.run import Run
from tissue.views.look import Look

NO_DRIVER = "needs an OpenGL driver. Install one (on Debian or Ubuntu: sudo apt install libosmesa6)"


class NoDriverError(TissueError):
    """The child died without a word from Python, as it does when it cannot draw."""


class Child:
    """A job of `_work`, which starts at once."""

    def __init__(self, job: str, run: Run, look: Look, numbers: list[int], path: Path | None) -> None:
        order = {"job": job, "folder": str(run.folder), "numbers": numbers, "path": path and str(path)}
        # -P keeps the user's own files off the child's import path.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, json.dumps(order | {"look": look}, default=_plain)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )

    def wait(self) -> None:
        try:
            said = self._process.communicate()[1].strip().splitlines()
        finally:
            self.stop()
        if self._process.returncode in (1, 2) and said:
            raise TissueError(said[-1])
        if self._process.returncode == -9:
            raise TissueError("drawing was killed, most likely for lack of memory.")
        if self._process.returncode:
            raise NoDriverError(f"drawing {NO_DRIVER}, or save an .html scene, which needs none.")

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()


def _plain(value: Any) -> Any:
    return sorted(value) if isinstance(value, frozenset) else float(value)


def _work(job: str, folder: str, look: list[Any], numbers: list[int], path: str | None) -> None:
    from tissue.views import picture

    run, chosen = Run(Path(folder)), Look(*look)._replace(hidden=frozenset(look[1]))
    if path is None:
        from tissue.views.window import Window

        Window(run, chosen, numbers[0]).open()
    elif job in ("still", "quick still"):
        picture.save_still(run, chosen, numbers[0], Path(path), 2 if job == "still" else 1)
    else:
        (picture.save_panels if job == "panels" else picture.save_movie)(run, chosen, numbers, Path(path))


if __name__ == "__main__":
    try:
        _work(**json.loads(sys.argv[1]))
    except (TissueError, OSError) as error:
        sys.stderr.buffer.write(f"\n{error}".encode())
        sys.exit(2)
