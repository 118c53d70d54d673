"""The one scheduler: a Mesa model whose step runs an ordered list of processes."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import mesa

from tissue.scenario.base import Scenario
from tissue.workers import Workers


@dataclass(frozen=True)
class Process:
    """Work done on every tick that is a multiple of `every`.

    One that only observes (`at_start`) also runs on tick 0, before anything has acted.
    """

    name: str
    run: Callable[[], None]
    every: int = 1
    at_start: bool = False


class Model(mesa.Model):
    """A clock and its processes. Subclasses add the state, and say what is recorded."""

    saved: tuple[str, ...] = ("tick", "running", "_started", "rng", "random")

    def __init__(self, settings: Scenario, workers: Workers) -> None:
        super().__init__(rng=settings.seed)
        self.settings = settings
        self.workers = workers
        self.tick = 0
        self.processes: list[Process] = []
        self.seconds: dict[str, float] = defaultdict(float)
        self.provenance: dict[str, Any] = {}
        self.has_picture = False
        self._started = False

    @property
    def time_h(self) -> float:
        # A product cannot drift as a running sum does; the rounding hides binary noise in 3 * 0.1.
        return round(self.tick * self.settings.time_step, 9)

    def add_process(self, process: Process, *, after: str | None = None) -> None:
        """Run `process` after the one named, or last."""
        names = [known.name for known in self.processes]
        self.processes.insert(len(names) if after is None else names.index(after) + 1, process)

    def start(self) -> None:
        """Observe tick 0. The first `step` does so if nobody has."""
        if not self._started:
            self._started = True
            self._run([process for process in self.processes if process.at_start])

    def step(self) -> None:
        self.start()
        self.tick += 1
        self._run([process for process in self.processes if self.tick % process.every == 0])

    def _run(self, processes: list[Process]) -> None:
        self.running = self.tick < self.settings.ticks
        for process in processes:
            begun = perf_counter()
            process.run()
            self.seconds[process.name] += perf_counter() - begun

    def observe(self) -> dict[str, float]:
        """The present row of `series.csv`."""
        return {"time_h": self.time_h}

    def metrics(self) -> dict[str, Any]:
        """The figures that sum up the run so far."""
        return {}

    def adopt(self) -> None:
        """Let fresh controllers decide at once, now that a fork has given them another run's state."""

    def open_outputs(self, folder: Path) -> None:
        """Start writing whatever the model keeps besides the series."""

    def close_outputs(self) -> None:
        """Complete those files."""

    def draw_figures(self, folder: Path) -> None:
        """Plot from the results, which are complete by now."""
