"""Draw in a child process, because VTK crashes where it finds no OpenGL driver."""

import subprocess
import sys
from pathlib import Path

TIMEOUT_S = 1800


def draw(folder: Path) -> str | None:
    """Write `tissue.png` from the last frame. If that fails, return what to tell the user."""
    # -P keeps the user's own files off the child's import path.
    command = [sys.executable, "-P", "-m", "tissue.views.picture", str(folder)]
    try:
        child = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_S)
    except subprocess.TimeoutExpired:
        return f"The results are complete, but tissue.png was not drawn within {TIMEOUT_S} s."
    if child.returncode == 0:
        return None
    if "Traceback" in child.stderr:
        return f"The results are complete, but tissue.png could not be drawn: {child.stderr.splitlines()[-1]}"
    return (
        "The results are complete, but tissue.png needs an OpenGL driver. Install one (on Debian or Ubuntu: "
        f'sudo apt install libosmesa6), then run: python -m tissue.views.picture "{folder}"'
    )
