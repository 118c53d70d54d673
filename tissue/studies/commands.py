"""The Python twins of the study commands. Heavy libraries load on the first call."""

from collections.abc import Sequence
from pathlib import Path

from tissue.commands import Overrides
from tissue.errors import TissueError
from tissue.files import empty_folder


def fit(
    scenario: str | Path,
    data: str | Path | Sequence[str | Path],
    *,
    out: str | Path,
    set: Overrides = None,
    workers: int | None = None,
    progress: bool = False,
) -> dict[str, str]:
    """Fit a scenario to data files, into a new folder. Returns the rows that the command prints."""
    from tissue.console import progress_bars
    from tissue.scenario.loading import load
    from tissue.workers import Workers

    files = [Path(file).expanduser() for file in ([data] if isinstance(data, str | Path) else data)]
    settings = load(scenario, set)
    with progress_bars(progress) as report:
        if hasattr(settings, "fit_records"):  # a model with a method of its own
            with empty_folder(out) as folder:
                return dict(settings.fit_records(files, folder, Workers(workers), report))
    raise TissueError(f"'{scenario}' names nothing to fit.")
