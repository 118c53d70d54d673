"""What the window and the notebook share: the frame on show, how it looks, and following a live run."""

from tissue.results.frame import Frame
from tissue.results.run import Run
from tissue.views.composer import Composer
from tissue.views.look import AXES, Look


class Player:
    def __init__(self, run: Run, look: Look, number: int) -> None:
        self.run, self.look, self.number = run, look, number
        self.paths, self.composer = run.frame_paths, Composer(run)
        self._frame = run.read_frame(self.paths[number])

    @property
    def frame(self) -> Frame:
        if self._frame.path != self.paths[self.number]:
            self._frame = self.run.read_frame(self.paths[self.number])
        return self._frame

    @property
    def live(self) -> bool:
        return bool(self.run.info["status"] == "running")

    def refresh(self) -> bool:
        """Look for new frames, and stay on the newest if that was on show. True if anything changed."""
        was_live, self.run = self.live, Run(self.run.folder)
        paths = self.run.frame_paths
        if self.live and self._frame.has_states and paths[-1:] != self.paths[-1:]:
            # A frame's cells reach the dataset a step later.
            paths = paths if paths and self.run.read_frame(paths[-1]).has_states else paths[:-1]
        if not paths or paths == self.paths:
            return was_live != self.live
        following = self.number == len(self.paths) - 1
        self.paths, self.number = paths, len(paths) - 1 if following else min(self.number, len(paths) - 1)
        return True

    def change(self, **changes: object) -> None:
        self.look = self.look._replace(**changes)  # type: ignore[arg-type]

    def choose_field(self, name: str | None, *, surface: bool) -> None:
        """A surface starts halfway through the field's range, and a slice needs a plane to lie on."""
        self.change(field=name, level=sum(self.composer.limits(name)) / 2 if name and surface else None)
        if name and not surface and self.look.cut not in AXES and min(self.frame.shape) > 1:
            self.change(cut="x", at=None)

    def plane(self) -> tuple[float, float]:
        """Where the cut plane is, and how far it can go either way, in µm."""
        frame, axis = self.frame, AXES.index(self.look.cut)
        half = (frame.shape[axis] - 1) / 2
        return (
            self.composer.layer_at(frame, self.look, axis) - half
        ) * frame.spacing_um, half * frame.spacing_um
