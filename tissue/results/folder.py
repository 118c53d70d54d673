"""A run folder's own files: `scenario.toml`, the inputs beside it, and `run.json`."""

import itertools
import json
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import tomli_w
from filelock import FileLock, Timeout

from tissue.errors import TissueError
from tissue.files import remove_drafts, replacing, user_path
from tissue.scenario.base import Scenario
from tissue.scenario.loading import dump, merge, nest

FORMAT = 1
_LIBRARIES = ("tissue-sim", "mesa", "numba", "numpy", "pymoo", "scikit-learn", "scipy")


@cache
def versions() -> dict[str, str]:
    """Of everything that can change a result."""
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


def write_json(entries: dict[str, Any], path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(entries, indent=2) + "\n", "utf-8")


def write_scenario(settings: Scenario, path: Path, comment: str = "") -> None:
    """Every resolved value, with copies of the files that it names in `inputs/` beside it."""
    table = dump(settings)
    for key, source in settings.inputs().items():
        copy = f"inputs/{key}{source.suffix}"
        (path.parent / "inputs").mkdir(exist_ok=True)
        with replacing(path.parent / copy) as draft:
            shutil.copyfile(source, draft)
        table = merge(table, nest(key, copy))
    with replacing(path) as draft:
        draft.write_text(
            "".join(f"# {line}\n" for line in comment.splitlines()) + tomli_w.dumps(table), "utf-8"
        )


def read_info(folder: Path) -> dict[str, Any]:
    """`run.json`."""
    if not (folder / "run.json").is_file():
        sweep = " To go on with a sweep, give its command again." * (folder / "sweep.json").exists()
        raise TissueError(f"'{folder}' is not a run folder: it has no run.json.{sweep}")
    try:
        info = {"format": FORMAT, "status": "running"} | json.loads(
            (folder / "run.json").read_bytes() or "{}"
        )
    except (ValueError, TypeError):
        raise TissueError(f"'{folder / 'run.json'}' is damaged. Empty it, then resume the run.") from None
    if info["format"] != FORMAT:
        raise TissueError(
            f"'{folder}' has format {info['format']}, and this release reads {FORMAT}. Upgrade Tissue."
        )
    return dict(info)


@contextmanager
def locked(folder: Path, wait_s: float = 0) -> Iterator[None]:
    """Keep other processes out of a run folder. The system lets go for one that is killed."""
    path = folder.resolve() / ".lock"
    lock = FileLock(path, is_singleton=True)
    try:
        lock.acquire(wait_s)
    except Timeout:
        raise TissueError(
            f"'{folder}' is in use by a run that is still going. Wait for it, or stop it."
        ) from None
    try:
        yield
    finally:
        lock.release()
        if not lock.is_locked:
            with suppress(OSError):
                path.unlink()


class RunWriter:
    """A folder that this run alone writes."""

    def __init__(self, path: Path, info: dict[str, Any]) -> None:
        self.path, self._info = path, info
        self.update(format=FORMAT, status="running")

    @classmethod
    def claim(cls, path: Path) -> Self:
        path.mkdir(parents=True, exist_ok=True)
        if any(path.iterdir()):
            raise FileExistsError(path)
        (path / "run.json").touch(exist_ok=False)  # only one of two simultaneous runs gets past this
        return cls(path, {})

    @classmethod
    def reopen(cls, path: Path) -> Self:
        """For a caller that has `locked` it."""
        remove_drafts(path)
        return cls(
            path, {key: it for key, it in read_info(path).items() if key in ("forked_from", "customized")}
        )

    def update(self, **entries: Any) -> None:
        self._info |= entries
        write_json(self._info, self.path / "run.json")

    @contextmanager
    def recording(self, settings: Scenario, threads: int) -> Iterator[None]:
        """Write what repeats the run, and say in `run.json` if the block does not finish."""
        self.update(seed=settings.seed, threads=threads, versions=versions(), seconds={}, metrics={})
        try:
            write_scenario(settings, self.path / "scenario.toml")
            yield
        except BaseException as error:
            with suppress(OSError):  # on a full disk the status stays `running`
                status = "failed" if isinstance(error, Exception) else "interrupted"
                self.update(status=status, error=str(error))
            raise


def claim_folder(out: str | Path | None, name: str) -> RunWriter:
    """Take `out` if it is new or empty; without one, the first free of `runs/NAME`, `runs/NAME-2`, ..."""
    if out is not None:
        try:
            return RunWriter.claim(user_path(out))
        except FileExistsError:
            problem = f"'{out}' already holds something, and a run never overwrites. Choose another --out."
            raise TissueError(problem) from None
    Path("runs").mkdir(exist_ok=True)
    numbers = itertools.count(1)
    while True:
        number = next(numbers)
        try:
            return RunWriter.claim(Path("runs", name if number == 1 else f"{name}-{number}"))
        except FileExistsError:
            continue
