"""What a lattice run writes as it goes, besides the series."""

from pathlib import Path
from typing import TYPE_CHECKING

from tissue.lattice.dataset import Dataset
from tissue.lattice.frames import write_frame

if TYPE_CHECKING:
    from tissue.lattice.model import LatticeModel


class Recorder:
    def __init__(self, model: "LatticeModel", folder: Path) -> None:
        self._model, self._folder, settings = model, folder, model.settings
        self._dataset_ticks, self._frame_ticks = map(
            settings.output_ticks, ("phenotypes_every", "frames_every")
        )
        self._dataset = (
            Dataset(settings, model.decisions, folder, model.workers) if self._dataset_ticks else None
        )

    def write(self) -> None:
        model, last = self._model, not self._model.running
        if self._dataset and (last or model.tick % self._dataset_ticks == 0):
            self._dataset.add(model.time_h)
        if (last and model.has_picture) or (
            self._frame_ticks and (last or model.tick % self._frame_ticks == 0)
        ):
            write_frame(
                self._folder, model.tick, model.time_h, model.grid, model.cells, model.fields, model.vessels
            )

    def close(self) -> None:
        if self._dataset:
            self._dataset.close()
