"""A fork: one run's state, going on under other settings."""

import csv
import re
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

from tissue.checkpoints.file import Checkpoint
from tissue.checkpoints.state import State, Tree
from tissue.errors import ScenarioError
from tissue.results.series import whole_rows
from tissue.scenario.keys import under

# What only sets how a run starts, or what its numbers mean.
FIXED = ("model", "time_step", "time_unit", "lattice", "initial", "variables", "patients", "vessels.parents")
_REMADE = re.compile(
    r"\..*|run\.json|scenario\.toml|inputs|figures|policy\.npz|checkpoint.*\.npz|.*\.(csv|png|html)"
)


def check_keys(keys: Collection[str]) -> None:
    for key in keys:
        if under(key, FIXED):
            problem = "cannot change once a run has started. Give it to `tissue run` instead."
            raise ScenarioError(key, problem, "--set")


def check_layout(before: dict[str, str], after: dict[str, str], keys: Collection[str]) -> None:
    """Every arm has to fit the first one's state; its controller may differ."""

    def shared(layout: dict[str, str]) -> dict[str, str]:
        places = {re.sub(r"^arms\.[^.]+", "arms", place): it for place, it in layout.items()}
        return {place: it for place, it in places.items() if not under(place, ["arms.controller"])}

    old, new = shared(before), shared(after)
    if differing := sorted(place for place in old | new if old.get(place) != new.get(place)):
        problem = f"this changes the shape of the run's state ({differing[0]}). Start a new run with it."
        raise ScenarioError(", ".join(keys), problem, "--set")


def adapt(checkpoint: Checkpoint, arms: Collection[str] | None, *, reseeded: bool) -> Checkpoint:
    """Each of the new `arms` starts as the first old one, with a fresh controller."""
    attributes: dict[str, Tree] = dict(checkpoint.state.tree["object"])
    if reseeded:
        del attributes["rng"], attributes["random"]
    if arms is not None and (old := attributes.get("arms", {}).get("dict")):
        first = next(iter(old.values()))
        kind = "named" if "named" in first else "object"
        start = first | {kind: {name: it for name, it in first[kind].items() if name != "controller"}}
        attributes["arms"] = {"dict": dict.fromkeys(arms, start)}
    return checkpoint._replace(state=State({"object": attributes}, checkpoint.state.arrays))


def copy_history(source: Path, folder: Path, rows: int, columns: list[str], first_arm: str | None) -> None:
    """What the run has written so far. With a `first_arm`, every arm of the fork has that one's past."""
    for path in source.iterdir():
        if _REMADE.fullmatch(path.name) or folder.resolve().is_relative_to(path.resolve()):
            continue
        if path.is_file():
            shutil.copyfile(path, folder / path.name)
        elif not (path / "run.json").exists():  # an earlier fork
            shutil.copytree(path, folder / path.name, ignore=shutil.ignore_patterns(".*"))
    past = csv.DictReader(line.decode() for line in whole_rows(source / "series.csv", rows))

    def origin(column: str) -> Any:
        name = column.rpartition(".")[2]
        choices = [column] if first_arm is None else [f"{first_arm}.{name}", name]
        return next((it for it in choices if it in (past.fieldnames or ())), None)

    origins = list(map(origin, columns))
    with (folder / "series.csv").open("w", encoding="utf-8", newline="") as file:
        lines = csv.writer(file, lineterminator="\n")
        lines.writerow(columns)
        lines.writerows([row.get(name, "") for name in origins] for row in past)
