"""The viewer in a notebook. The browser draws, so the kernel needs no display and no OpenGL driver."""

from typing import Any

import anywidget
import ipywidgets as widgets
import traitlets

from tissue.results.run import Run
from tissue.views.look import AXES, CUTS, Look, colorings
from tissue.views.page import SCRIPT, STYLE, payload
from tissue.views.player import Player

_RENDER = """
export default { render({ model, el }) {
  const view = mountScene(el, (hidden) => { model.set("hidden", hidden); model.save_changes(); });
  const show = () => view.show(model.get("scene"));
  model.on("change:scene", show);
  show();
  const timer = setInterval(() => model.get("live") && model.send("refresh"), 2000);
  return () => clearInterval(timer);
} };
"""


class Canvas(anywidget.AnyWidget):
    _esm, _css = SCRIPT + _RENDER, STYLE
    scene = traitlets.Dict().tag(sync=True)
    hidden = traitlets.List(traitlets.Unicode()).tag(sync=True)
    live = traitlets.Bool().tag(sync=True)


class Viewer(widgets.VBox):
    """`controls` has each widget by name, so that code can set them too."""

    def __init__(self, run: Run, look: Look, number: int) -> None:
        self.player = player = Player(run, look, number)
        self.canvas, self._updating = Canvas(hidden=sorted(look.hidden)), False
        narrow = {"layout": {"width": "230px"}, "style": {"description_width": "50px"}}
        slider = narrow | {"continuous_update": False}
        fields = [("none", ""), *((name, name) for name in player.frame.field_names)]
        self.controls = controls = {
            "play": widgets.Play(interval=400),
            "time": widgets.IntSlider(readout=False, continuous_update=False, layout={"flex": "1"}),
            "color": widgets.Dropdown(options=colorings(player.frame), description="Color", **narrow),
            "cut": widgets.Dropdown(options=CUTS, description="Cut", **narrow),
            "at": widgets.FloatSlider(description="At, µm", step=player.frame.spacing_um, **slider),
            "field": widgets.Dropdown(options=fields, description="Field", **narrow),
            "as": widgets.Dropdown(options=["slice", "isosurface"], description="As", **narrow),
            "level": widgets.FloatSlider(description="Level", readout_format=".3g", **slider),
        }
        controls["at"].readout_format = ".0f"
        self._update()
        widgets.link((controls["time"], "value"), (controls["play"], "value"))
        for name in controls.keys() - {"play"}:
            controls[name].observe(lambda change, name=name: self._changed(name, change.new), "value")
        self.canvas.observe(lambda change: self._changed("hidden", frozenset(change.new)), "hidden")
        self.canvas.on_msg(lambda *_: self.refresh())
        play, time, *others = controls.values()
        rows = widgets.HBox([play, time]), widgets.HBox(others, layout={"flex_flow": "row wrap"})
        super().__init__([*rows, self.canvas])

    def refresh(self) -> None:
        """Take in the frames that a live run has added. The browser asks for this by itself."""
        if self.player.refresh():
            self._update()

    def _changed(self, name: str, value: Any) -> None:
        if self._updating:
            return
        if name == "time":
            self.player.number = value
        elif name in ("field", "as"):
            field, mode = self.controls["field"].value, self.controls["as"].value
            self.player.choose_field(field or None, surface=mode == "isosurface")
        else:
            self.player.change(**{name: value} | ({"at": None} if name == "cut" else {}))
        self._update()

    def _update(self) -> None:
        player, controls, look = self.player, self.controls, self.player.look
        self.canvas.scene = payload(player.composer.compose(player.frame, look))
        self.canvas.live = player.live
        self._updating = True
        try:
            controls["play"].max = controls["time"].max = len(player.paths) - 1
            values = {"time": player.number, "color": look.color, "cut": look.cut, "field": look.field or ""}
            values["as"] = "slice" if look.level is None else "isosurface"
            if look.cut in AXES:
                values["at"], half = player.plane()
                _span(controls["at"], -half, half)
            if look.field and look.level is not None:
                values["level"], (low, high) = look.level, player.composer.limits(look.field)
                _span(controls["level"], low, high)
                controls["level"].step = (high - low) / 100 or 1
            for name, value in values.items():
                controls[name].value = value
            for name, used in (("at", "at" in values), ("level", "level" in values), ("as", look.field)):
                controls[name].layout.display = None if used else "none"
        finally:
            self._updating = False


def _span(slider: widgets.FloatSlider, low: float, high: float) -> None:
    with slider.hold_trait_notifications():  # one at a time, min might pass max
        slider.min, slider.max = low, high
