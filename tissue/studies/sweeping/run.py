"""A sweep from start to end."""

import itertools
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tissue.checkpoints.state import CheckpointError
from tissue.errors import ScenarioError, TissueError, require_known
from tissue.files import remove_drafts
from tissue.results.folder import RunWriter, locked
from tissue.scenario.base import Progress, Scenario
from tissue.scenario.loading import Table, changed, dump, validate
from tissue.studies.output import write_csv
from tissue.studies.pool import Failure, Job, Pool
from tissue.studies.sweeping.design import Design
from tissue.studies.sweeping.folder import SweepFolder, run_folder
from tissue.studies.sweeping.results import Sweep, gather, run_info
from tissue.studies.training import hold_training
from tissue.workers import Workers

TRIES = 20
WAIT_S = 60  # for a worker whose parent was killed to finish its checkpoint


def parse_shard(text: str | None) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text or "1/1")
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise TissueError(f"--shard takes I/N with I from 1 to N, like 2/8, not '{text}'.")
    return int(found[1]), int(found[2])


def check_values(table: Table, design: Design) -> list[Scenario]:
    """Refuse a value that no run would take, and return some that would. A bad pairing only fails its run."""
    for key in design.keys:  # a new parameter is valid, but no equation would read it
        if key.startswith("parameters."):
            require_known(key.partition(".")[2], table.get("parameters", ()), "parameter", f"--vary {key}")
    passed: dict[tuple[str, str], Scenario] = {}
    for key, value in [(key, it) for key, values in design.listed.items() for it in values[:TRIES]] or [
        ("", None)
    ]:
        holding = (it.values for it in design.points if not key or it.values[key] == value)
        errors = []
        for values in [] if (key, repr(value)) in passed else itertools.islice(holding, TRIES):
            try:
                settings = validate(changed(table, values | {"seed": design.seeds[0]}))
            except ScenarioError as error:
                errors.append(error)
                continue
            passed |= {(name, repr(values[name])): settings for name in design.listed}
            break
        else:
            if errors:
                errors[0].source = "--vary"
                raise errors[0]
    return list(passed.values())


def run_one(job: Job, workers: Workers) -> None:
    """From its checkpoint, if an earlier attempt left one."""
    from tissue.checkpoints.resuming import resume_run
    from tissue.runner import execute

    def quiet(stage: str, done: int, total: int) -> None:
        pass

    assert job.folder is not None
    job.folder.mkdir(parents=True, exist_ok=True)
    with locked(job.folder, WAIT_S):
        if run_info(job.folder)["status"] == "complete":
            return
        if any(job.folder.glob("checkpoint*.npz")):
            with suppress(CheckpointError):  # then it starts over
                resume_run(job.folder, None, {}, workers, quiet, draw=False)
                return
        for checkpoint in job.folder.glob("checkpoint*.npz"):
            checkpoint.unlink()
        for folder in filter(Path.is_dir, job.folder.iterdir()):
            shutil.rmtree(folder)
        remove_drafts(job.folder)
        execute(validate(job.table), RunWriter(job.folder, {}), workers, quiet, draw=False)


def _note_failure(folder: Path, reason: str) -> None:
    """Also where the run could not say so itself."""
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(TissueError), locked(folder):  # in use by another command, which will report it
        if (info := run_info(folder))["status"] != "complete":
            RunWriter(folder, info).update(status="failed", error=reason)


def run_sweep(
    settings: Scenario,
    design: Design,
    out: Path,
    progress: Progress,
    *,
    pool: Pool,
    workers: Workers,
    shard: tuple[int, int],
    retrain: bool,
    measures: Sequence[str],
    dose: str | None,
) -> Sweep:
    table = dump(settings)
    variants = check_values(table, design)
    folder = SweepFolder(out, settings, design, retrain)
    with folder.alone():
        training = hold_training(
            settings, design.keys, out, progress, workers=workers, retrain=retrain, variants=variants
        )
        folder.record(training)
    # A thousand last checkpoints would fill a disk for nothing.
    table = changed(table, training.overrides | {"checkpoints": table.get("checkpoints", {"at_end": False})})
    own = list(design.runs())[shard[0] - 1 :: shard[1]]
    jobs = [
        Job(changed(table, point.values | {"seed": seed}), folder=path)
        for number, point, seed in own
        if run_info(path := out.resolve() / run_folder(number))["status"] != "complete"
    ]
    progress("Running", len(own) - len(jobs), len(own))
    for done, (number, result) in enumerate(pool.run(run_one, jobs), len(own) - len(jobs) + 1):
        if isinstance(result, Failure):
            _note_failure(jobs[number].folder or out, result.reason)
        progress("Running", done, len(own))
    with folder.alone():
        runs, metrics = gather(out, design)
        write_csv(runs, out / "runs.csv")
        counts: dict[str, Any] = runs["status"].value_counts().sort_index().to_dict()
        notes = {"Policy": str(training)} if training.policy != "none" else {}
        if "failed" in counts:
            first = runs[runs["status"] == "failed"].iloc[0]
            notes["First failure"] = f"run {first['run']}: {first['error']}"
        status = "complete" if counts.keys() == {"complete"} else "incomplete"
        folder.update(status=status, runs=counts, notes=notes)
        if counts.keys() == {"failed"}:
            raise TissueError(f"every run failed. The first was {notes['First failure']}")
        if counts.keys() <= {"complete", "failed"}:
            from tissue.studies.sweeping.analysis import analyze

            folder.update(notes=notes | analyze(out, design, metrics, measures, dose))
    return Sweep(out)
