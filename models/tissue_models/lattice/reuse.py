"""When a training can be reused: its file is named by a hash of everything that it depends on."""

import json
from pathlib import Path
from typing import Any

import tissue
import tissue_learning
from tissue.files import cache_folder, digest
from tissue.results.folder import versions
from tissue.scenario.base import Learning, Progress
from tissue.scenario.keys import training_table
from tissue.scenario.loading import merge, validate
from tissue.workers import Workers
from tissue_models.lattice.settings import LearnedTissue

_COSMETIC = {
    "description": True,
    "types": {"__all__": {"color"}},
    "initial": {"cells_file"},
    "pathways": {"__all__": {"file"}},
}
_ENGINE = ("equations", "fields", "lattice", "vessels")  # the code that an untreated tissue runs
_TREATMENT = ("controller", "observation", "events", "metrics", "cost", "definitions")


def training_scenario(settings: LearnedTissue) -> LearnedTissue:
    """The scenario that the cells train in.

    They are untreated, and the run's seed, length and outputs play no part.
    """
    table = training_table(settings)
    if settings.trained_at:
        settings = _checked(table)
    training = settings.policy.training
    for key in ("output", "record_every", "curves", *_TREATMENT):
        table.pop(key, None)
    shape = list(map(min, settings.lattice.shape, training.max_shape))
    regions = settings.initial.regions.items()
    changes: dict[str, Any] = {
        "initial": {
            "regions": {
                name: False for name, it in regions if not it.touches(shape, settings.lattice.spacing)
            }
        },
        "seed": training.seed,
        "duration": f"{training.steps * settings.time_step!r} h",
        "lattice": {"shape": shape},
    }
    if settings.initial.cells_file:
        changes["initial"]["outside"] = "drop"
    if settings.vessels:
        parents = settings.vessels.parents.items()
        outside = {name: False for name, it in parents if not it.within(shape, settings.lattice.spacing)}
        changes["vessels"] = {"parents": outside}
    return _checked(merge(table, changes))


def _checked(table: dict[str, Any]) -> LearnedTissue:
    scenario = validate(table)
    assert isinstance(scenario, LearnedTissue)
    return scenario


def cached_policy(settings: LearnedTissue) -> Path:
    scenario = training_scenario(settings)
    files = [path.read_bytes() for path in scenario.inputs().values()]  # by content, wherever they lie
    # The order of keys counts: it sets the order of types, phenotypes and rules.
    values = scenario.model_dump(mode="json", context="values", exclude=_COSMETIC)  # type: ignore[arg-type]
    engine = [Path(tissue.__file__).parent / name for name in _ENGINE]
    folders = *engine, Path(tissue_learning.__file__).parent, Path(__file__).parent
    sources = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    code = [path.read_bytes() for path in (Path(tissue.__file__).with_name("draws.py"), *sources)]
    return (
        cache_folder("policies") / f"{digest([json.dumps([values, versions()]).encode(), *files, *code])}.npz"
    )


class CellLearning(Learning):
    def __init__(self, settings: LearnedTissue) -> None:
        self._settings = settings

    def shaped_by(self, key: str) -> bool:
        steps = key.split(".")
        return steps[0] in ("rules", "reward_scale", "policy") or steps[::2][:2] == ["types", "rewards"]

    def keep(self, folder: Path, workers: Workers, progress: Progress) -> dict[str, Any]:
        from tissue_models.lattice.model import LearnedModel
        from tissue_models.lattice.policy_file import write_policy

        path = folder.resolve() / "policy.npz"
        if not path.exists():
            write_policy(path, LearnedModel(self._settings, workers, progress).policy, self._settings)
        return {"policy.file": str(path)}
