"""What is drawn from a run folder once its results are complete."""

import logging
from pathlib import Path

from tissue.scenario.base import Progress
from tissue.views.child import draw


def present(folder: Path, progress: Progress, *, picture: bool) -> None:
    if picture:
        progress("Drawing", 0, 1)
        problem = draw(folder)
        progress("Drawing", 1, 1)
        if problem:
            logging.getLogger("tissue").warning(problem)
