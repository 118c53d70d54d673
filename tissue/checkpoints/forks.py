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
from tissue.scenario.base import Scenario
from tissue.scenario.keys import under

# What only sets how a run starts, or what its numbers mean.
FIXED = ("model", "time_step", "time_unit", "lattice", "initial", "variables", "patients", "vessels.parents")
_REMADE = re.compile(
    r"\..*|run\.json|scenario\.toml|inputs|figures|policy\.npz|checkpoint.*\.npz|.*\.(csv|png|html)"
)


def check_keys(keys: Collection[str]) -> None:
    for key in keys:
        if under(key, FIXED) or re.fullmatch(r"fields\.[^.]+\.initial", key):
            problem = "cannot change once a run has started. Give it to `tissue run` instead."
            raise ScenarioError(key, problem, "--set")


def reshaped(before: dict[str, str], after: dict[str, str]) -> list[str]:
    """The places whose arrays differ. Every arm has to fit the first one's state, but for its controller."""

    def shared(layout: dict[str, str]) -> dict[str, str]:
        places = {re.sub(r"^arms\.[^.]+", "arms", place): it for place, it in layout.items()}
        return {place: it for place, it in places.items() if not under(place, ["arms.controller"])}

    old, new = shared(before), shared(after)
    return sorted(place for place in old | new if old.get(place) != new.get(place))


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


def change_media(checkpoint: Checkpoint, settings: Scenario, keys: Collection[str]) -> None:
    """A field's new `medium` takes the place of the old at once, which is state."""
    for name, field in getattr(settings, "fields", {}).items():
        if f"fields.{name}.medium" in keys:
            for arm in checkpoint.state.tree["object"]["arms"]["dict"].values():
                for levels in arm["object"]["fields"]["object"]["medium"]["object"].values():
                    if field.medium is None:
                        levels["dict"].pop(name, None)
                    else:
                        levels["dict"][name] = float(field.medium)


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
