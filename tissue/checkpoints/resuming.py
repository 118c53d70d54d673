"""`tissue resume`: go on with a run, lengthen it, or fork it."""

import logging
import os
import shlex
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from tissue.checkpoints import forks
from tissue.checkpoints.bounds import check_bounds
from tissue.checkpoints.file import IN_PLACE, NAME, Checkpoint, read_checkpoint
from tissue.checkpoints.state import MALFORMED, CheckpointError, capture, outline
from tissue.commands import Setup
from tissue.errors import ScenarioError, TissueError
from tissue.results.folder import RunWriter, claim_folder, locked, read_info, versions
from tissue.results.run import Run
from tissue.runner import Resumed, execute
from tissue.scenario.base import Progress, Scenario
from tissue.scenario.keys import differences, under, values_seen
from tissue.scenario.loading import changed, dump, load, validate
from tissue.timing import timed
from tissue.workers import Workers


def _refuse_links(folder: Path) -> None:
    """Writing through one would change what lies outside the folder."""
    for path in folder.rglob("*"):
        if path.is_symlink() and not path.resolve().is_relative_to(folder.resolve()):
            raise TissueError(f"'{path}' is a link. Put a copy in its place, or fork the run with --out.")


def _check(resumed: Resumed, path: Path) -> None:
    try:
        check_bounds(resumed.model, resumed.checkpoint.state)
    except MALFORMED as error:
        raise CheckpointError(path, f"is corrupt ({error})") from error


def _same_policy(
    old: Scenario, new: Scenario, keys: list[str], source: Path, workers: Workers, progress: Progress
) -> tuple[Scenario, Scenario]:
    """The settings to record and those to build from, so that what was learned stays as it was."""
    learning = old.learning()
    if not (learning and new.learning()):
        return new, new
    held = [key for key in keys if not learning.shaped_by(key)]
    if {*held, "duration"} >= set(keys):  # only a learner that trains anew is told of the new duration
        held = keys
    if (
        (source / "policy.npz").exists()
        and held == keys
        and (saved := learning.keep(source, workers, progress))
    ):
        return new, validate(changed(dump(new), saved))
    new = validate(changed(dump(new), {"trained_at": values_seen(old, held)})) if held else new
    return new, new


def resume_run(
    source: Path,
    out: str | Path | None,
    overrides: Mapping[str, Any],
    workers: Workers,
    progress: Progress,
    *,
    setup: Setup = None,
    draw: bool = True,
) -> Run:
    read_info(source)
    # No run can be going on in a folder that is read-only.
    with nullcontext() if out and not os.access(source, os.W_OK) else locked(source):
        info = read_info(source)
        if not (source / "scenario.toml").is_file():
            raise TissueError(f"'{source}' stopped before it began. Remove it, and start the run again.")
        old, new = load(source / "scenario.toml"), load(source / "scenario.toml", overrides)
        keys = differences(old, new)
        forks.check_keys(keys)
        if out is None and (others := [key for key in keys if not under(key, IN_PLACE)]):
            raise ScenarioError(others[0], "this makes another run of it. Add --out DIR to fork it.", "--set")
        complete = info["status"] == "complete"
        if complete and out is None and "duration" not in keys:
            advice = 'Lengthen it with --set duration="...", or fork it with --out.'
            logging.getLogger("tissue").warning(f"'{source}' is complete already. {advice}")
            return Run(source)
        if info.get("customized") and not setup:
            advice = "Give it the same one: tissue.resume(RUN, setup=function)."
            raise TissueError(f"'{source}' was set up by a function in Python. {advice}")
        if setup and not info.get("customized") and out is None:
            raise TissueError(
                f"'{source}' began without `setup`, so that makes another run. Fork it with `out`."
            )
        if out is None:
            _refuse_links(source)
        checkpoint, path = read_checkpoint(source) or (None, source)
        if checkpoint is None and (complete or out is not None or "forked_from" in info):
            advice = (
                "Fork it again."
                if "forked_from" in info
                else f"Start anew: tissue run {shlex.quote(str(source / 'scenario.toml'))}"
            )
            raise TissueError(f"'{source}' has no checkpoint to go on from. {advice}")
        if checkpoint and new.ticks < checkpoint.tick:
            reached = checkpoint.tick * new.time_step
            raise ScenarioError("duration", f"the run has reached {reached:g} h. Give no less.", "--set")
        if checkpoint and info.get("versions") != versions():
            logging.getLogger("tissue").warning(
                "The run began under other versions, so its last digits may differ."
            )
        shaping = [key for key in keys if not under(key, IN_PLACE[1:])]
        new, built = _same_policy(old, new, shaping, source, workers, progress)
        if checkpoint is None:
            return execute(new, RunWriter.reopen(source), workers, progress, setup=setup, draw=draw)

        seconds = dict.fromkeys(checkpoint.seconds, 0.0) if out else dict(checkpoint.seconds)
        with timed(seconds, "train"):
            resumed = Resumed(built.build(workers, progress), checkpoint, seconds)
        if out is None:
            _check(resumed, path)
            if path != source / NAME:
                (source / NAME).unlink(missing_ok=True)  # damaged; it must not push out a whole one
            if built is not new:
                resumed.model.provenance["policy"] = info.get("policy", "reused")
            return execute(
                new, RunWriter.reopen(source), workers, progress, resumed=resumed, setup=setup, draw=draw
            )
        folder = _fork(source, out, old, keys, resumed, progress)
    return execute(built, folder, workers, progress, resumed=resumed, setup=setup, draw=draw)


def _fork(
    source: Path, out: str | Path, old: Scenario, keys: list[str], resumed: Resumed, progress: Progress
) -> RunWriter:
    model, new = resumed.model, resumed.model.settings
    checkpoint: Checkpoint = resumed.checkpoint
    # A seed may change how many cells a run starts with, which is no change of shape.
    alike = (
        new.model_copy(update={"seed": old.seed}).build(model.workers, progress) if "seed" in keys else model
    )
    layout = outline(capture(alike))
    # The release that wrote the checkpoint may have kept other arrays, so this one has the last word.
    if forks.reshaped(checkpoint.layout, layout) and (
        places := forks.reshaped(outline(capture(old.build(model.workers, progress))), layout)
    ):
        problem = f"this changes the shape of the run's state ({places[0]}). Start a new run with it."
        raise ScenarioError(", ".join(keys), problem, "--set")
    treated = any(under(key, ["controller", "doses"]) for key in keys)
    first_arm = next(iter(checkpoint.state.tree["object"].get("arms", {}).get("dict", ())), None)
    checkpoint = forks.adapt(
        checkpoint, getattr(model, "arms", None) if treated else None, reseeded="seed" in keys
    )
    if treated and checkpoint.tick % old.record_ticks == 0:  # that row holds the doses that start then
        checkpoint = checkpoint._replace(series_rows=checkpoint.series_rows - 1)
    resumed.checkpoint, resumed.forked, resumed.treated = checkpoint, True, treated
    _check(resumed, source / NAME)
    forks.change_media(checkpoint, new, keys)
    folder = claim_folder(out, source.name)
    origin = {"run": str(source), "time_h": round(checkpoint.tick * old.time_step, 9), "changed": keys}
    folder.update(forked_from=origin)
    columns = list(model.observe())
    forks.copy_history(source, folder.path, checkpoint.series_rows, columns, first_arm if treated else None)
    return folder
