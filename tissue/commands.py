"""The Python twins of the commands. Heavy libraries load on the first call, so `--help` is instant."""

import logging
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tissue.errors import TissueError, suggest
from tissue.files import user_path
from tissue.scenario.catalog import bundled

if TYPE_CHECKING:
    from tissue.dosing.environment import DosingEnvironment
    from tissue.model import Model
    from tissue.results.run import Run
    from tissue.scenario.base import Scenario

Overrides = Mapping[str, Any] | None
Setup = Callable[["Model"], object] | None


def new(name: str, file: str | Path) -> Path:
    """Write a commented copy of a bundled scenario to `file`, which must not exist."""
    scenarios, path = bundled(), user_path(file)
    if name not in scenarios:
        raise TissueError(f"no bundled scenario is named '{name}'. {suggest(name, scenarios)}")
    if path.exists():
        raise TissueError(f"'{path}' exists already. Choose another name, or remove it first.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(scenarios[name].read_bytes())
    return path


def register(name: str, settings: "type[Scenario]") -> None:
    """Let scenarios say `model = name` in this process. A package uses a `tissue.models` entry point."""
    from tissue.scenario import registry

    registry.register(name, settings)


def check(scenario: str | Path, *, set: Overrides = None) -> dict[str, str]:
    """Validate a scenario without running it, and describe what would run."""
    from tissue.scenario.loading import load

    return load(scenario, set).describe()


def build(
    scenario: str | Path, *, seed: int | None = None, threads: int | None = None, set: Overrides = None
) -> "Model":
    """The scenario's Mesa model at tick 0, to be stepped by the caller. It writes no run folder."""
    from tissue.workers import Workers

    model = _seeded(scenario, seed, set).build(Workers(threads), lambda stage, done, total: None)
    model.start()
    return model


def environment(scenario: str | Path, *, set: Overrides = None) -> "DosingEnvironment":
    """A scenario with doses as a Gymnasium environment, in which the caller is the controller."""
    from tissue.dosing.environment import make

    return make(scenario, set)


def run(
    scenario: str | Path,
    *,
    out: str | Path | None = None,
    seed: int | None = None,
    threads: int | None = None,
    set: Overrides = None,
    setup: Setup = None,
    progress: bool = False,
) -> "Run":
    """Run a scenario file or bundled name into a new folder, by default `runs/NAME`.

    `set` overrides values by dotted key, like `{"duration": "48 h", "lattice.shape": [60, 60, 60]}`.
    `setup` is given the model before tick 0, to add processes, actions or policies.
    """
    from tissue.console import progress_bars
    from tissue.results.folder import claim_folder
    from tissue.workers import Workers

    settings, workers = _seeded(scenario, seed, set), Workers(threads)
    folder = claim_folder(out, Path(scenario).stem)
    with _advising(folder.path), progress_bars(progress) as report:
        from tissue.runner import execute

        return execute(settings, folder, workers, report, setup=setup)


def resume(
    run: "str | Path | Run",
    *,
    out: str | Path | None = None,
    threads: int | None = None,
    set: Overrides = None,
    setup: Setup = None,
    progress: bool = False,
) -> "Run":
    """Go on with a run from its latest checkpoint. `set` may lengthen it, or with `out`, change a fork."""
    from tissue.checkpoints.resuming import resume_run
    from tissue.console import progress_bars
    from tissue.workers import Workers

    source = user_path(run) if isinstance(run, str | Path) else run.folder
    with _advising(Path(out or source)), progress_bars(progress) as report:
        return resume_run(source, out, set or {}, Workers(threads), report, setup=setup)


@contextmanager
def _advising(folder: Path) -> Iterator[None]:
    """Say how to go on with a run that was stopped from outside."""
    try:
        yield
    except MemoryError:
        raise TissueError("out of memory. `tissue check` shows what a run needs: make it smaller.") from None
    except (KeyboardInterrupt, SystemExit, OSError):
        if (folder / "scenario.toml").exists():
            advice = f"The run stopped. To go on with it: tissue resume {shlex.quote(str(folder))}"
            logging.getLogger("tissue").warning(advice)
        raise


def _seeded(scenario: str | Path, seed: int | None, overrides: Overrides) -> "Scenario":
    import secrets

    from tissue.scenario.loading import load

    settings = load(scenario, {**(overrides or {}), **({} if seed is None else {"seed": seed})})
    if settings.seed is None:
        settings.seed = secrets.randbits(32)
    return settings
