"""The Python twins of the study commands. Heavy libraries load on the first call."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tissue.commands import Overrides
from tissue.errors import ScenarioError
from tissue.files import empty_folder

if TYPE_CHECKING:
    from tissue.scenario.base import Scenario

# Not drawn at random as a run's is, since shards that start apart have to agree on it.
DEFAULT_SEED = 1


def _load(scenario: str | Path, seed: int | None, overrides: Overrides) -> "Scenario":
    from tissue.scenario.loading import load

    settings = load(scenario, {**(overrides or {}), **({} if seed is None else {"seed": seed})})
    if settings.seed is None:
        settings.seed = DEFAULT_SEED
    return settings


@contextmanager
def _blaming(source: str | Path) -> Iterator[None]:
    try:
        yield
    except ScenarioError as error:
        error.source = error.source or str(source)
        raise


def fit(
    scenario: str | Path,
    data: str | Path | Sequence[str | Path] = (),
    *,
    out: str | Path,
    seed: int | None = None,
    set: Overrides = None,
    workers: int | None = None,
    scheduler: str | None = None,
    retrain: bool = False,
    progress: bool = False,
) -> dict[str, str]:
    """Fit a scenario to data files, into a new folder. Returns the rows that the command prints."""
    from tissue.console import progress_bars
    from tissue.workers import Workers

    files = [Path(file).expanduser() for file in ([data] if isinstance(data, str | Path) else data)]
    settings = _load(scenario, seed, set)
    with empty_folder(out) as folder, progress_bars(progress) as report, _blaming(scenario):
        if hasattr(settings, "fit_records"):  # a model with a method of its own
            return dict(settings.fit_records(files, folder, Workers(workers), report))
        from tissue.studies.fitting.run import run_fit
        from tissue.studies.pool import open_pool

        with open_pool(workers, scheduler) as pool:
            return run_fit(
                settings, files, folder, report, pool=pool, workers=Workers(workers), retrain=retrain
            )
