"""When a run's checkpoints are written."""

from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import Any

from tissue.checkpoints.file import NAME, PREVIOUS, Checkpoint, origin, write_checkpoint
from tissue.checkpoints.state import capture, outline
from tissue.interrupts import stop
from tissue.model import Model
from tissue.results.series import SeriesWriter
from tissue.scenario.studies import Checkpoints

PATIENCE_S = 2.0  # signals closer together than this are one request, which reached us by two ways
SLOW_S, RESPITE = 1.0, 10  # after a checkpoint this slow, the run goes on for that many times as long


class Keeper:
    """Made before tick 0, and consulted between steps, when the state belongs to one moment."""

    def __init__(self, model: Model, folder: Path, series: SeriesWriter, seconds: dict[str, float]) -> None:
        self._model, self._folder, self._series, self._seconds = model, folder, series, dict(seconds)
        self._options = options = model.settings.checkpoints or Checkpoints()
        self._ticks = model.settings.ticks_in(options.every, "checkpoints.every") if options.every else 0
        self._begun = self._written = perf_counter()
        self._interval = 3600 * options.wall_time
        self._signal, self._heard = 0, 0.0
        # A model that has not said what its state is cannot be put back, so it starts over instead.
        self._able = type(model).saved is not Model.saved
        self._layout = outline(capture(model))

    @cached_property
    def _origin(self) -> dict[str, Any]:
        return origin(self._folder)

    def hear(self, signal: int) -> None:
        """Stop after this step; if asked again, at once."""
        if not self._signal:
            self._signal, self._heard = signal, perf_counter()
        elif perf_counter() - self._heard > PATIENCE_S:
            stop(signal)

    def write(self) -> None:
        if not self._able:
            return
        model, begun = self._model, perf_counter()
        ended = not model.running and model.tick < model.settings.ticks
        seconds = self._seconds | {"simulate": self._seconds["simulate"] + begun - self._begun}
        about = model.tick, ended, self._series.rows, self._layout, seconds, self._origin
        write_checkpoint(self._folder, Checkpoint(capture(model), *about))
        self._written = perf_counter()
        cost = self._written - begun
        self._interval = max(3600 * self._options.wall_time, RESPITE * cost * (cost > SLOW_S))

    def after_step(self) -> None:
        late = perf_counter() - self._written >= self._interval
        due = late or (self._ticks and self._model.tick % self._ticks == 0)
        if self._signal or (due if self._model.running else self._options.at_end):
            self.write()
        if self._signal:
            stop(self._signal)

    def tidy(self) -> None:
        """Once the run is complete."""
        for name in (PREVIOUS,) if self._options.at_end else (PREVIOUS, NAME):
            (self._folder / name).unlink(missing_ok=True)
