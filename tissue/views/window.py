"""The window: a stage, and at its right a sheet whose lines are the controls."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyvista as pv
from vtkmodules.vtkInteractionStyle import vtkInteractorStyleTerrain
from vtkmodules.vtkRenderingCore import vtkActor2D, vtkImageMapper

from tissue.results.run import Run
from tissue.views.composer import BUDGET
from tissue.views.controls import write_controls
from tissue.views.look import Look
from tissue.views.player import Player
from tissue.views.sheet import WIDTH, Hit, Sheet
from tissue.views.stage import Stage
from tissue.views.viewing import no_display

SIZE = (1280, 860)
TIMER_MS, FRAME_S, REFRESH_S = 30, 0.15, 0.5
_PAPER = "#f7f8fa"


class Window:
    """Events only change the player. A timer redraws, so a fast drag skips frames and never lags."""

    def __init__(self, run: Run, look: Look, number: int, *, off_screen: bool = False) -> None:
        self.player = player = Player(run, look, number)
        self.stage = Stage(player.frame.shape, SIZE, margin=WIDTH, off_screen=off_screen)
        self.stage.aim(look.cut)
        self.playing, self.hits = False, list[Hit]()
        self._scroll = self._overflow = self._stepped = self._refreshed = 0.0
        self._dragged: Hit | None = None
        self._composed: object = None
        self._drawn: object = None
        self._sheet = vtkActor2D()
        self._sheet.SetMapper(mapper := vtkImageMapper())
        mapper.SetColorWindow(255)
        mapper.SetColorLevel(127.5)
        self.stage.plotter.renderer.AddViewProp(self._sheet)
        self._toward = self.stage.toward

    def open(self) -> None:
        """Return when the user closes it."""
        plotter = self.stage.plotter
        self.update()
        plotter.show(f"Tissue: {self.player.run.folder}", interactive_update=True, auto_close=False)
        if plotter.render_window.GetClassName() in ("vtkEGLRenderWindow", "vtkOSOpenGLRenderWindow"):
            raise no_display(self.player.run)
        interactor = plotter.iren.interactor
        interactor.SetInteractorStyle(style := vtkInteractorStyleTerrain())
        style.AddObserver("EndInteractionEvent", lambda *_: setattr(self, "_toward", self.stage.toward))
        plotter.iren.clear_key_event_callbacks()
        handlers: dict[str, Callable[[int, int], bool]] = {
            "LeftButtonPressEvent": self._press,
            "MouseMoveEvent": self._drag,
            "LeftButtonReleaseEvent": self._release,
            "MouseWheelForwardEvent": lambda x, _: self._wheel(x, 1),
            "MouseWheelBackwardEvent": lambda x, _: self._wheel(x, -1),
            "KeyPressEvent": lambda *_: self._key(interactor.GetKeySym()),
            "CharEvent": lambda *_: interactor.GetKeySym() != "q",  # VTK's own keys would upset the view
        }
        for event, handler in handlers.items():
            self._listen(interactor, event, handler)
        interactor.AddObserver("TimerEvent", lambda *_: self._tick())
        interactor.CreateRepeatingTimer(TIMER_MS)
        interactor.Start()
        plotter.close()

    def _listen(self, interactor: Any, event: str, handler: Callable[[int, int], bool]) -> None:
        """The handler gets the pointer's place on the sheet, and returns True to keep it from the camera."""

        def heard(*_: object) -> None:
            (x, y), (width, height) = interactor.GetEventPosition(), interactor.GetRenderWindow().GetSize()
            interactor.GetCommand(tag).SetAbortFlag(handler(x - (width - WIDTH), height - 1 - y))

        tag = interactor.AddObserver(event, heard, 1.0)

    def _press(self, x: int, y: int) -> bool:
        for hit in self.hits:
            left, top, right, bottom = hit.box
            if left - 8 * hit.drags <= x <= right + 8 * hit.drags and top <= y <= bottom:
                self._dragged = hit
                self._drag(x, y)
                self._dragged = hit if hit.drags else None
                break
        return x >= 0

    def _drag(self, x: int, _: int) -> bool:
        if hit := self._dragged:
            hit.act(min(max((x - hit.box[0]) / (hit.box[2] - hit.box[0]), 0), 1))
        return hit is not None

    def _release(self, *_: int) -> bool:
        self._dragged = None
        return False

    def _wheel(self, x: int, way: int) -> bool:
        if x >= 0:
            self._scroll = min(max(self._scroll - 50 * way, 0), self._overflow)
        else:
            self.stage.plotter.camera.parallel_scale /= 1.12**way
        return True

    def _key(self, key: str) -> bool:
        player, last = self.player, len(self.player.paths) - 1
        goals = {"Left": player.number - 1, "Right": player.number + 1, "Home": 0, "End": last}
        if key in goals:
            player.number = min(max(goals[key], 0), last)
        elif key == "space":
            self._play()
        elif key == "r":
            self._aim()
        return True

    def _aim(self) -> None:
        self.stage.aim(self.player.look.cut)
        self._toward = self.stage.toward

    def _play(self) -> None:
        self.playing, self._stepped = not self.playing, time.monotonic()
        if self.playing and self.player.number == len(self.player.paths) - 1:
            self.player.number = 0

    def _cut(self, cut: str) -> None:
        self.player.change(cut=cut, at=None)
        if cut != "none":
            self._aim()

    def _tick(self) -> None:
        player, now = self.player, time.monotonic()
        if now - self._refreshed > REFRESH_S:
            self._refreshed = now
            player.refresh()
        if self.playing and now - self._stepped > FRAME_S:
            self._stepped, player.number = now, min(player.number + 1, len(player.paths) - 1)
            self.playing = player.number < len(player.paths) - 1
        self.update()

    def update(self) -> None:
        """Draw whatever has changed."""
        player, stage, plotter = self.player, self.stage, self.stage.plotter
        sided = np.prod(player.frame.shape) > BUDGET
        if self._composed != (wanted := (player.frame.path, player.look, sided and tuple(self._toward))):
            self._composed, self.scene = (
                wanted,
                player.composer.compose(player.frame, player.look, self._toward),
            )
            stage.show(self.scene)
        width, height = size = plotter.window_size
        state = (
            wanted,
            size,
            self.playing,
            self._scroll,
            len(player.paths),
            player.live,
            stage.sites_per_pixel,
        )
        if self._drawn != state:
            self._drawn, sheet = state, self._write(height)
            self.hits, self._overflow = sheet.hits, max(0, sheet.y + self._scroll + 10 - height)
            image = pv.ImageData(dimensions=(WIDTH, height, 1))
            image.point_data["color"] = np.asarray(sheet.image)[::-1].reshape(-1, 3)
            self._sheet.GetMapper().SetInputData(image)
            self._sheet.SetPosition(width - WIDTH, 0)
            plotter.camera.SetWindowCenter(WIDTH / width, 0)
            plotter.render()

    def _write(self, height: int) -> Sheet:
        player, scene, sheet = self.player, self.scene, Sheet(height, top=12 - self._scroll, paper=_PAPER)
        write_controls(sheet, player, scene, self.playing, self._play, self._cut)
        sheet.ruler(self.stage.sites_per_pixel * scene.frame.spacing_um)
        sheet.line("Drag to turn, scroll to zoom, R to reset.", 11.5)
        sheet.line("Space plays, ← → step, Q quits.", 11.5)
        sheet.scrollbar(self._scroll)
        return sheet
