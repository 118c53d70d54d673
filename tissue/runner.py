"""Take checked settings to a complete run folder."""

import gc
from contextlib import ExitStack

from tissue.checkpoints.file import Checkpoint
from tissue.checkpoints.keeper import Keeper
from tissue.checkpoints.state import restore
from tissue.commands import Setup
from tissue.interrupts import on_signals
from tissue.model import Model, Process
from tissue.results.folder import RunWriter, locked
from tissue.results.run import Run
from tissue.results.series import SeriesWriter
from tissue.scenario.base import Progress, Scenario
from tissue.timing import timed
from tissue.views import present as drawing
from tissue.workers import Workers


class Resumed:
    """A fresh model and the state that it is to take up. `treated` says that a fork has new controllers."""

    def __init__(self, model: Model, checkpoint: Checkpoint, seconds: dict[str, float]) -> None:
        self.model, self.checkpoint, self.seconds = model, checkpoint, seconds
        self.forked = self.treated = False


def execute(
    settings: Scenario,
    folder: RunWriter,
    workers: Workers,
    progress: Progress,
    *,
    resumed: Resumed | None = None,
    setup: Setup = None,
    draw: bool = True,
) -> Run:
    seconds = resumed.seconds if resumed else {"compile": 0.0, "train": 0.0, "simulate": 0.0, "draw": 0.0}
    with locked(folder.path), ExitStack() as stack:
        with folder.recording(settings, workers.threads):
            child = stack.enter_context(drawing.early_child(folder.path)) if draw else None
            with timed(seconds, "train"):
                model = resumed.model if resumed else settings.build(workers, progress)
            if setup:
                folder.update(customized=True)
                setup(model)
            _simulate(model, folder, progress, seconds, resumed)
        if draw:
            with timed(seconds, "draw"):
                model.draw_figures(folder.path)
                has_picture = model.has_picture
                del model
                if resumed:
                    del resumed.model
                if has_picture and not child:
                    gc.collect()  # a large model's arrays make room for the drawing
                drawing.present(folder.path, progress, picture=has_picture, child=child)
            folder.update(seconds=seconds)
    return Run(folder.path)


def _take_up(model: Model, resumed: Resumed) -> None:
    restore(model, resumed.checkpoint.state, partly=resumed.forked)
    resumed.checkpoint.state.arrays.clear()
    model.running = model.tick < model.settings.ticks and not resumed.checkpoint.ended
    if resumed.treated:
        model.adopt()


def _simulate(
    model: Model, folder: RunWriter, progress: Progress, seconds: dict[str, float], resumed: Resumed | None
) -> None:
    """Write the results."""
    ticks, every = model.settings.ticks, model.settings.record_ticks
    rows = resumed.checkpoint.series_rows if resumed else 0
    with timed(seconds, "simulate"), SeriesWriter(folder.path / "series.csv", rows) as series:

        def record() -> None:
            if model.tick % every == 0:
                series.add(model.observe())

        keeper = Keeper(model, folder.path, series, seconds)
        model.open_outputs(folder.path)
        model.add_process(Process("record", record, at_start=True))
        if resumed:
            _take_up(model, resumed)
            if resumed.treated:
                record()
            if resumed.forked:  # which cannot start over from its scenario
                keeper.write()
        progress("Simulating", model.tick, ticks)
        with on_signals(keeper.hear):
            model.start()
            keeper.after_step()
            while model.running:
                model.step()
                keeper.after_step()
                progress("Simulating", model.tick if model.running else ticks, ticks)
        # After the last checkpoint, so that a run that is lengthened takes this row back.
        if model.tick % every:
            series.add(model.observe())
        model.close_outputs()
    folder.update(
        status="complete",
        seconds=seconds,
        process_seconds=model.seconds,
        metrics=model.metrics(),
        **model.provenance,
    )
    keeper.tidy()
