"""The report's sections on a lattice: populations, phenotypes, vessels, doses and fields."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from tissue.lattice.columns import with_unit as column_name
from tissue.report import charts
from tissue.report.charts import Chart, Section, with_unit
from tissue.results.frame import Frame
from tissue.results.run import Run
from tissue.views import colors
from tissue.views.colors import Array
from tissue.views.look import AXES, label, moment, tissue_types

MAX_POINTS, MAX_CHARTS, PROFILES = 2000, 24, 4
_DASHES = ("-", "--", ":", "-.")


class Courses:
    """Charts of `series.csv`. With several controllers, each has a dash of its own, or a color if it can."""

    def __init__(self, run: Run) -> None:
        self.series, self._arms = run.series, list(run.info.get("controllers", ()))
        days = self.series["time_h"].iloc[-1] > 72
        self.time, self.axis = (
            self.series["time_h"] / (24 if days else 1),
            "time (day)" if days else "time (h)",
        )

    def chart(
        self, name: str, title: str, y: str, lines: dict[str, tuple[str, str]], **style: Any
    ) -> list[Chart]:
        """`lines` has the label and color of each column. There is no chart of nothing but zeros."""
        drawn: list[tuple[Any, dict[str, Any]]] = []
        for column, (text, color) in lines.items():
            arms = [arm for arm in self._arms if f"{arm}.{column}" in self.series]
            for n, arm in enumerate(arms):
                own = {"color": color, "ls": _DASHES[n % 4], "label": f"{text}, {arm}"}
                if len(lines) == 1:
                    own = {"color": colors.LINES[n % len(colors.LINES)], "label": arm}
                drawn.append((self.series[f"{arm}.{column}"], own))
            if not arms and column in self.series:
                drawn.append((self.series[column], {"color": color, "label": text}))
        if not (drawn := [it for it in drawn if it[0].any()]):
            return []
        panel = charts.axes(title, self.axis, y)
        legend = [panel.plot(self.time, values, **own, **style)[0] for values, own in drawn]
        panel.set_ylim(bottom=min(0, panel.dataLim.y0))
        return [charts.chart(name, panel, legend if len(lines) > 1 or len(legend) > 1 else ())]

    def stack(self, kind: str, palette: dict[str, str]) -> list[Chart]:
        rows = slice(None, None, -(-len(self.time) // MAX_POINTS))
        counts = {
            name: self.series[key][rows] for name in palette if (key := f"{kind}_{name}") in self.series
        }
        if len(counts) < 2 or not self.series[kind].any():
            return []
        panel = charts.axes(f"{label(kind)} cells", self.axis, "cells")
        shades, labels = [palette[name] for name in counts], list(counts)
        legend = panel.stackplot(self.time[rows], *counts.values(), colors=shades, labels=labels, linewidth=0)
        return [charts.chart(f"phenotypes_{kind}", panel, legend)]


def _over_time(run: Run) -> Iterator[Section]:
    scenario, courses = run.scenario, Courses(run)
    palette, vessels = colors.type_colors(scenario), scenario.get("vessels", {})
    lining = {vessels.get("tip"), vessels.get("stalk")}
    cells = {name: (name, color) for name, color in palette.items() if name not in lining}
    radii = {
        "radius_um": ("tumor", colors.LINES[1]),
        "necrotic_radius_um": ("necrotic core", colors.NECROTIC),
    }
    lengths = {
        "vessel_length_um": ("all", colors.LINES[0]),
        "perfused_length_um": ("perfused", colors.LINES[4]),
    }
    growth = [
        *courses.chart(
            "populations", "Populations", "cells", cells | {"necrotic": ("necrotic", colors.NECROTIC)}
        ),
        *courses.chart("radius", "Size", "equivalent radius (µm)", radii),
        *courses.chart("vessels", "New vessels", "length (µm)", lengths),
    ]
    yield Section("Populations", "", growth)
    doses: list[Chart] = []
    for name, dose in scenario.get("doses", {}).items():
        y, line = with_unit("dose", dose.get("unit", "")), {name: (name, colors.LINES[0])}
        doses += courses.chart(f"dose_{name}", name, y, line, drawstyle="steps-post", lw=1.2)
    yield Section("Doses", "", doses)
    shades, stacks = colors.phenotype_colors(scenario), []
    for name, kind in list(scenario["types"].items())[:MAX_CHARTS]:
        stacks += courses.stack(name, {key: shades[key] for key in kind["phenotypes"]})
    yield Section("Phenotypes", "What the living cells of each type have chosen.", stacks)
    if not run.frame_paths:
        means = []
        for name, field in list(scenario.get("fields", {}).items())[:MAX_CHARTS]:
            line = {column_name(name, field["unit"]): (name, colors.LINES[0])}
            means += courses.chart(f"mean_{name}", name, with_unit("mean", field["unit"]), line)
        yield Section("Fields", "Means over the lattice.", means)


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
    bar.outline.set_visible(False)  # type: ignore[operator]
    panel.figure.text(0.77, bottom + height + 0.04, charts.plain(frame.units[name]), color=colors.MUTED)
    return charts.chart(f"section_{name}", panel)


def _profiles(run: Run, last: Frame, core: list[int]) -> list[Chart]:
    """Means over shells one site thick."""
    offsets = [
        np.square(np.arange(side, dtype=np.float32) - at) for side, at in zip(last.shape, core, strict=True)
    ]
    shells = np.rint(np.sqrt(sum(np.ix_(*offsets)))).astype(np.intp).ravel()
    sites = np.bincount(shells)
    radius, x = np.arange(len(sites)) * last.spacing_um, "distance from the center (µm)"

    def mean(values: Array) -> Array:
        return np.bincount(shells, values.ravel()) / np.maximum(sites, 1)

    panel, palette = charts.axes("Cells", x, "share of sites"), colors.type_colors(last.scenario)
    groups = {name: last["type"] == list(palette).index(name) for name in tissue_types(last)}
    palette["necrotic"], groups["necrotic"] = colors.NECROTIC, last["necrotic"]
    legend = [
        panel.plot(radius, mean(it), color=palette[n], label=n)[0] for n, it in groups.items() if it.any()
    ]
    found = [charts.chart("profile_cells", panel, legend)]
    paths = run.frame_paths
    chosen = [paths[n] for n in np.unique(np.linspace(len(paths) - 1, 0, PROFILES).round().astype(int))]
    shades = colors.ramp(np.linspace(0.85, 0, PROFILES)[-len(chosen) :], (0, 1), colors.VALUES) / 255
    for name in last.field_names[:MAX_CHARTS]:
        panel, legend = charts.axes(name, x, with_unit("mean", last.units[name])), []
        for frame, shade in zip(map(run.read_frame, chosen), shades, strict=True):
            if name in frame.field_names:
                text = re.sub(r"^Hour (.*)", r"\1 h", moment(frame.time_h)).lower()
                legend += panel.plot(radius, mean(frame[f"field_{name}"]), color=shade, label=text)
        panel.set_ylim(bottom=0)
        found.append(charts.chart(f"profile_{name}", panel, legend))
    return found


def lattice_sections(run: Run) -> Iterator[Section]:
    yield from _over_time(run)
    if run.frame_paths:
        plane = Plane(frame := run.frame())
        fields = [_field_section(frame, plane, name) for name in frame.field_names[:MAX_CHARTS]]
        yield Section(
            "Slices", f"{moment(frame.time_h)}{plane.place}.", [_cell_section(frame, plane), *fields]
        )
        text = "Means over shells around the tumor's last center, or the lattice's if there is no tumor."
        yield Section("Radial profiles", text, _profiles(run, frame, plane.core))
