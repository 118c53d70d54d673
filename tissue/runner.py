"""Take checked settings to a complete run folder."""

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from numba.core import event

from tissue.model import Model, Process
from tissue.results.folder import Run, RunWriter
from tissue.results.series import SeriesWriter
from tissue.scenario.base import Progress, Scenario
from tissue.views.child import draw
from tissue.workers import Workers


def execute(settings: Scenario, folder: RunWriter, workers: Workers, progress: Progress) -> Run:
    seconds = {"compile": 0.0, "train": 0.0, "simulate": 0.0, "draw": 0.0}
    with folder.recording(settings, workers.threads):
        model = _simulate(settings, folder, workers, progress, seconds)
    with _timed(seconds, "draw"):
        model.draw_figures(folder.path)
    folder.update(seconds=seconds)
    if model.has_picture:
        del model
        gc.collect()  # the model's arrays make room for the drawing
        progress("Drawing", 0, 1)
        with _timed(seconds, "draw"):
            problem = draw(folder.path)
        progress("Drawing", 1, 1)
        folder.update(seconds=seconds)
        if problem:
            logging.getLogger("tissue").warning(problem)
    return Run(folder.path)


def _simulate(
    settings: Scenario, folder: RunWriter, workers: Workers, progress: Progress, seconds: dict[str, float]
) -> Model:
    """Write the results."""
    with _timed(seconds, "train"):
        model = settings.build(workers, progress)
    with _timed(seconds, "simulate"), SeriesWriter(folder.path / "series.csv") as series:

        def record() -> None:
            if model.tick % settings.record_ticks == 0 or not model.running:
                series.add(model.observe())

        model.open_outputs(folder.path)
        model.add_process(Process("record", record, at_start=True))
        progress("Simulating", 0, settings.ticks)
        model.start()
        while model.running:
            model.step()
            progress("Simulating", model.tick if model.running else settings.ticks, settings.ticks)
        model.close_outputs()
    folder.update(
        status="complete",
        seconds=seconds,
        process_seconds=model.seconds,
        metrics=model.metrics(),
        **model.provenance,
    )
    return model


@contextmanager
def _timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    """Add the block's time to its stage, less what Numba spent compiling or loading kernels."""
    compiling: list[float] = []
    begun = perf_counter()
    with event.install_timer("numba:compiler_lock", compiling.append):
        yield
    seconds["compile"] += sum(compiling)
    seconds[stage] += perf_counter() - begun - sum(compiling)
