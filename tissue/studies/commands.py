"""The Python twins of the study commands. Heavy libraries load on the first call."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tissue.commands import Overrides
from tissue.errors import ScenarioError
from tissue.files import empty_folder, user_path

if TYPE_CHECKING:
    import pandas as pd

    from tissue.scenario.base import Scenario
    from tissue.studies.sweeping.results import Sweep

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


class FitResult(dict[str, str]):
    """The rows that `tissue fit` prints, and the tables in its folder."""

    def __init__(self, rows: Mapping[str, str], folder: Path) -> None:
        super().__init__(rows)
        self.folder = folder

    def table(self, name: str) -> "pd.DataFrame":
        """`parameters`, `fit`, `errors` or `pareto`."""
        import pandas as pd

        return pd.read_csv(self.folder / f"{name}.csv")


def sweep(
    scenario: str | Path,
    *,
    out: str | Path,
    vary: Mapping[str, Any] | None = None,
    replicates: int = 1,
    samples: int | None = None,
    method: str = "lhs",
    seed: int | None = None,
    set: Overrides = None,
    workers: int | None = None,
    scheduler: str | None = None,
    shard: str | None = None,
    retrain: bool = False,
    measures: Sequence[str] = (),
    dose: str | None = None,
    progress: bool = False,
) -> "Sweep":
    """Run a scenario over many values and seeds. Called again, it runs only what is missing.

    `vary` gives each dotted key a list of values, or a range like `"0.1..10:log"`.
    """
    from tissue.console import progress_bars
    from tissue.scenario.loading import dump
    from tissue.studies.pool import open_pool
    from tissue.studies.sweeping.design import Design
    from tissue.studies.sweeping.run import parse_shard, run_sweep
    from tissue.workers import Workers

    settings, part = _load(scenario, seed, set), parse_shard(shard)
    with _blaming("--vary"):
        design = Design(vary or {}, dump(settings), samples=samples, method=method, replicates=replicates)
    dose = design.dose(dose)
    with open_pool(settings.model, workers, scheduler) as pool, progress_bars(progress) as report:
        return run_sweep(
            settings,
            design,
            user_path(out),
            report,
            pool=pool,
            workers=Workers(workers),
            shard=part,
            retrain=retrain,
            measures=[measures] if isinstance(measures, str) else measures,
            dose=dose,
        )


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
) -> FitResult:
    """Fit a scenario to data files, into a new folder."""
    from tissue.console import progress_bars
    from tissue.workers import Workers

    files = [user_path(file) for file in ([data] if isinstance(data, str | Path) else data)]
    settings = _load(scenario, seed, set)
    with empty_folder(out) as folder, progress_bars(progress) as report, _blaming(scenario):
        if hasattr(settings, "fit_records"):  # a model with a method of its own
            return FitResult(settings.fit_records(files, folder, Workers(workers), report), folder)
        from tissue.studies.fitting.run import run_fit
        from tissue.studies.pool import open_pool

        with open_pool(settings.model, workers, scheduler) as pool:
            rows = run_fit(
                settings, files, folder, report, pool=pool, workers=Workers(workers), retrain=retrain
            )
        return FitResult(rows, folder)
