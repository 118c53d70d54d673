"""A sweep's folder, which several shards and several attempts may share."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from tissue.errors import TissueError
from tissue.files import digest
from tissue.results.folder import versions, write_json, write_scenario
from tissue.scenario.base import Scenario
from tissue.scenario.loading import changed, dump, files_in
from tissue.studies.sweeping.design import Design
from tissue.studies.training import Training

FORMAT = 1


def run_folder(number: int) -> str:
    return f"runs/{number:06d}"


def read_sweep(folder: Path) -> dict[str, Any]:
    try:
        info = dict(json.loads((folder / "sweep.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        raise TissueError(
            f"'{folder}' is not a sweep's folder: its sweep.json is missing or damaged."
        ) from None
    if info.get("format") != FORMAT:
        raise TissueError(
            f"'{folder}' has format {info.get('format')}, and this release reads {FORMAT}. Upgrade Tissue."
        )
    return info


def fingerprint(settings: Scenario, design: Design, retrain: bool) -> str:
    """Of all that decides the runs, but for how many seeds there are. A file counts by what it holds."""
    table = dump(settings)
    contents = {key: digest([path.read_bytes()]) for key, path in files_in(table).items()}
    varied = [files_in(changed({}, level)) for level in design.levels]
    others = [digest([path.read_bytes()]) for files in varied for path in files.values() if path.is_file()]
    table = changed(table, {key: [it] for key, it in contents.items()})
    plan = [table, others, [point.values for point in design.points], retrain]
    return digest([json.dumps(plan, default=str).encode()])


class SweepFolder:
    def __init__(self, path: Path, settings: Scenario, design: Design, retrain: bool) -> None:
        """Claim a new or empty folder, or join one that holds the same sweep."""
        self.path, self._design, self._plan = path, design, fingerprint(settings, design, retrain)
        names = {it.name for it in path.iterdir()} if path.is_dir() else set()
        if path.is_file() or (names and not names & {".sweep.lock", "sweep.json"}):
            raise TissueError(
                f"'{path}' already holds something that is not this sweep. Choose another --out."
            )
        path.mkdir(parents=True, exist_ok=True)
        with self.alone():
            if (path / "sweep.json").exists():
                self._join(read_sweep(path))
            else:
                write_scenario(settings, path / "scenario.toml", "The scenario that the sweep varies.")
                ranges = {key: span._asdict() for key, span in design.ranges.items()}
                self._info = {
                    "format": FORMAT,
                    "parameters": design.keys,
                    "plan": self._plan,
                    "versions": versions(),
                }
                self._info |= {
                    "listed": design.listed,
                    "ranges": ranges,
                    "method": design.method if ranges else "grid",
                }
            self.update(status="running", seeds=design.seeds)

    def _join(self, info: dict[str, Any]) -> None:
        if info["plan"] != self._plan:
            problem = "holds another sweep: its scenario, values or seed differ"
            raise TissueError(
                f"'{self.path}' {problem}. Repeat that command exactly, or choose another --out."
            )
        if info["seeds"] != self._design.seeds[: len(info["seeds"])]:
            problem = (
                f"holds a sweep of {len(info['seeds'])} replicates, which can be added to but not changed"
            )
            raise TissueError(f"'{self.path}' {problem}. Ask for at least as many, or choose another --out.")
        self._info = info

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Wait until no other shard is writing the files that all share."""
        with FileLock(self.path / ".sweep.lock"):
            yield

    def record(self, training: Training) -> None:
        self.update(policy=training.policy, retrained_for=training.retrained_for)

    def update(self, **entries: Any) -> None:
        self._info |= entries
        write_json(json.loads(json.dumps(self._info, default=str)), self.path / "sweep.json")
