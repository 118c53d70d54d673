"""The report's sections on a lattice's frames: slices and radial profiles."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from tissue.reports import charts
from tissue.reports.charts import MAX_CHARTS, Chart, Section, with_unit
from tissue.results.frame import Frame
from tissue.results.run import Run
from tissue.views import colors
from tissue.views.colors import Array
from tissue.views.look import AXES, moment, tissue_types

PROFILES = 4  # times in a radial profile


class Plane:
    """The layer through the middle of the tumor, across the lattice's thinnest side."""

    def __init__(self, frame: Frame) -> None:
        self._frame, self.core = frame, frame.core()
        self._axis = 2 - int(np.argmin(frame.shape[::-1]))
        self._others = [axis for axis in range(3) if axis != self._axis]
        at = frame.positions(np.array(self.core))[self._axis]
        self.place = "" if min(frame.shape) == 1 else f", in the plane {AXES[self._axis]} = {at:g} µm"

    def cut(self, values: Array) -> Array:
        return values.take(self.core[self._axis], self._axis).T

    def show(self, title: str, image: Array, **style: Any) -> tuple[Axes, Any]:
        x, y = (self._frame.shape[axis] * self._frame.spacing_um / 2 for axis in self._others)
        panel = charts.axes(title, *(f"{AXES[axis]} (µm)" for axis in self._others), grid=False, right=1.05)
        panel.yaxis.set_label_coords(0.09, 0.53, panel.figure.transFigure)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        panel.xaxis.set_label_coords(0.5, -0.16 * max(1, x / y * 0.8))
        return panel, panel.imshow(
            image, origin="lower", extent=(-x, x, -y, y), interpolation="none", **style
        )


def _cell_section(frame: Frame, plane: Plane) -> Chart:
    palette = colors.type_colors(frame.scenario)
    image = colors.rgb([*palette.values(), "#ffffff"])[plane.cut(frame["type"])]
    key = {name: palette[name] for name in tissue_types(frame)}
    vessels = np.zeros(frame.shape, bool)
    vessels[tuple(frame["vessel_index"].T)] = True
    for name, sites, color in (
        ("necrotic", frame["necrotic"], colors.NECROTIC),
        ("vessel", vessels, colors.ARTERY),
    ):
        if (within := plane.cut(sites)).any():
            image[within], key[name] = colors.rgb([color]), color
    legend = [Patch(color=color, label=name) for name, color in key.items()]
    return charts.chart("section_cells", plane.show("Cells", image)[0], legend)


def _field_section(frame: Frame, plane: Plane, name: str) -> Chart:
    panel, image = plane.show(name, plane.cut(frame[f"field_{name}"]), cmap=colors.FIELDS)
    _, bottom, _, height = panel.get_position(original=True).bounds
    bar = panel.figure.colorbar(image, panel.figure.add_axes((0.77, bottom, 0.03, height)))
    bar.set_ticks(MaxNLocator(4, steps=[1, 2, 5, 10]))
    bar.formatter = FuncFormatter(charts.tick_label)
    bar.outline.set_visible(False)
    panel.figure.text(0.77, bottom + height + 0.04, charts.plain(frame.unit(name)), color=colors.MUTED)
    return charts.chart(f"section_{name}", panel)


def _profiles(run: Run, last: Frame, core: list[int]) -> list[Chart]:
    """Means over shells one site thick."""
    offsets = [
        np.square(np.arange(side, dtype=np.float32) - at) for side, at in zip(last.shape, core, strict=True)
    ]
    shells = np.rint(np.sqrt(sum(np.ix_(*offsets)))).astype(np.intp).ravel()
    sites = np.bincount(shells)
    radius, x = np.arange(len(sites)) * last.spacing_um, "distance from the center (µm)"
    style: Any = {"marker": "o"} if len(sites) == 1 else {}  # a line of one point is not seen

    def mean(values: Array) -> Array:
        return np.bincount(shells, values.ravel()) / np.maximum(sites, 1)

    panel, palette = charts.axes("Cells", x, "share of sites"), colors.type_colors(last.scenario)
    groups = {name: last["type"] == list(palette).index(name) for name in tissue_types(last)}
    palette["necrotic"], groups["necrotic"] = colors.NECROTIC, last["necrotic"]
    legend = [
        panel.plot(radius, mean(it), color=palette[n], label=n, **style)[0]
        for n, it in groups.items()
        if it.any()
    ]
    panel.set_ylim(0, 1.05)
    found = [charts.chart("profile_cells", panel, legend)] if legend else []
    paths = run.frame_paths
    chosen = [paths[n] for n in np.unique(np.linspace(len(paths) - 1, 0, PROFILES).round().astype(int))]
    shades = colors.ramp(np.linspace(0.85, 0, PROFILES)[-len(chosen) :], (0, 1), colors.VALUES) / 255
    for name in last.field_names[:MAX_CHARTS]:
        panel, legend = charts.axes(name, x, with_unit("mean", last.unit(name))), []
        for frame, shade in zip(map(run.read_frame, chosen), shades, strict=True):
            if name in frame.field_names:
                text = f"day {frame.time_h / 24:.3g}" if last.time_h > 72 else f"{frame.time_h:g} h"
                legend += panel.plot(radius, mean(frame[f"field_{name}"]), color=shade, label=text, **style)
        charts.from_zero(panel)
        found.append(charts.chart(f"profile_{name}", panel, legend))
    return found


def frame_sections(run: Run) -> list[Section]:
    if not run.frame_paths:
        return []
    plane = Plane(frame := run.frame())
    with charts.styled():
        fields = [_field_section(frame, plane, name) for name in frame.field_names[:MAX_CHARTS]]
        text = "Means over shells around the tumor's last center, or the lattice's if there is no tumor."
        return [
            Section(
                "Slices", f"{moment(frame.time_h)}{plane.place}.", [_cell_section(frame, plane), *fields]
            ),
            Section("Radial profiles", text, _profiles(run, frame, plane.core)),
        ]
