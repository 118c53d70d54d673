"""What a lattice run writes as it goes, besides the series."""

from pathlib import Path
from typing import TYPE_CHECKING

from tissue.lattice.dataset import Dataset
from tissue.lattice.frames import FrameWriter
from tissue.model import Process

if TYPE_CHECKING:
    from tissue.lattice.model import LatticeModel


class Recorder:
    """Only `close` writes what is due to the run's end, so a run that is lengthened can take it back."""

    saved = ("_framed", "_dataset")

    def __init__(self, model: "LatticeModel", folder: Path) -> None:
        self._model, self._folder, settings = model, folder / "frames", model.settings
        self._frames, self._frame_ticks = (
            FrameWriter(model, self._folder),
            settings.output_ticks("frames_every"),
        )
        self._extra_ticks = {round(hours / settings.time_step) for hours in settings.output.frames_at}
        self._framed = -1  # the last tick whose frame was due
        self._dataset: Dataset | None = None
        if every := settings.output_ticks("phenotypes_every"):
            self._dataset = Dataset(model, folder, every)
            model.processes.insert(0, Process("sample", self._sample))

    def _sample(self) -> None:
        if self._dataset:
            self._dataset.begin(self._model.tick - 1)

    def write(self) -> None:
        tick = self._model.tick
        if self._dataset and tick:
            self._dataset.finish()
        if self._frame_ticks and (tick % self._frame_ticks == 0 or tick in self._extra_ticks):
            self._write_frame(last=False)
            self._framed = tick

    def _write_frame(self, *, last: bool) -> None:
        self._frames.write(
            cells=not (self._dataset and self._dataset.holds_all_cells(self._model.tick, last=last))
        )

    def close(self) -> None:
        tick = self._model.tick
        if (self._frame_ticks or self._model.has_picture) and self._framed != tick:
            self._write_frame(last=True)
        if self._dataset:
            self._dataset.close(tick)

    def restored(self) -> None:
        for path in self._folder.glob("[0-9]*.*"):
            if int(path.name.partition(".")[0]) > self._framed:
                path.unlink()
