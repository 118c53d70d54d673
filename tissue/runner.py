"""Take checked settings to a complete run folder."""

import gc

from tissue.model import Model, Process
from tissue.results.folder import RunWriter
from tissue.results.run import Run
from tissue.results.series import SeriesWriter
from tissue.scenario.base import Progress, Scenario
from tissue.timing import timed
from tissue.views.present import present
from tissue.workers import Workers


def execute(settings: Scenario, folder: RunWriter, workers: Workers, progress: Progress) -> Run:
    seconds = {"compile": 0.0, "train": 0.0, "simulate": 0.0, "draw": 0.0}
    with folder.recording(settings, workers.threads):
        model = _simulate(settings, folder, workers, progress, seconds)
    with timed(seconds, "draw"):
        model.draw_figures(folder.path)
        has_picture = model.has_picture
        del model
        gc.collect()  # the model's arrays make room for the drawing
        present(folder.path, progress, picture=has_picture)
    folder.update(seconds=seconds)
    return Run(folder.path)


def _simulate(
    settings: Scenario, folder: RunWriter, workers: Workers, progress: Progress, seconds: dict[str, float]
) -> Model:
    """Write the results."""
    with timed(seconds, "train"):
        model = settings.build(workers, progress)
    with timed(seconds, "simulate"), SeriesWriter(folder.path / "series.csv") as series:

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
