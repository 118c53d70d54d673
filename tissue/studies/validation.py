"""The Python twin of `tissue validate`. The model does the work, since the engine knows no learner."""

from pathlib import Path

from tissue.commands import Overrides
from tissue.errors import ScenarioError
from tissue.files import empty_folder
from tissue.studies.commands import DEFAULT_SEED


def validate(
    scenario: str | Path,
    *,
    out: str | Path,
    seeds: int = 5,
    threads: int | None = None,
    set: Overrides = None,
    progress: bool = False,
) -> dict[str, str]:
    """Train and run each learner on consecutive seeds, and score it against the scenario's `curves`."""
    from tissue.console import progress_bars
    from tissue.scenario.loading import load
    from tissue.workers import Workers

    settings, workers = load(scenario, set), Workers(threads)
    if not (getattr(settings, "curves", None) and hasattr(settings, "compare_learners")):
        raise ScenarioError(
            "curves", "missing. Give a lattice scenario a [curves.NAME] to compare with.", str(scenario)
        )
    if seeds < 1:
        raise ScenarioError("seeds", "must be 1 or more.")
    first = DEFAULT_SEED if settings.seed is None else settings.seed
    with empty_folder(out) as folder, progress_bars(progress) as report:
        return dict(settings.compare_learners(range(first, first + seeds), folder, workers, report))
