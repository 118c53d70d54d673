"""The report's sections on a lattice over time: populations, vessels, doses and phenotypes."""

from collections.abc import Iterator
from typing import Any

from tissue.lattice.columns import with_unit as column_name
from tissue.reports import charts
from tissue.reports.charts import MAX_CHARTS, Chart, Section, with_unit
from tissue.results.run import Run
from tissue.views import colors
from tissue.views.look import label

MAX_POINTS = 2000


class Courses:
    """Charts of `series.csv`. With several controllers, each column has its own, with a line for each."""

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
        if len(self._arms) < 2:
            return self._chart(name, title, y, lines, style)
        found = []
        for column, (text, _) in list(lines.items())[:MAX_CHARTS]:
            arms = {f"{arm}.{column}": (arm, colors.line_color(n)) for n, arm in enumerate(self._arms)}
            own = (f"{name}_{column}", f"{title}: {text}") if len(lines) > 1 else (name, title)
            found += self._chart(*own, y, arms, style)
        return found

    def _chart(
        self, name: str, title: str, y: str, lines: dict[str, tuple[str, str]], style: dict[str, Any]
    ) -> list[Chart]:
        lines = {column: it for column, it in lines.items() if column in self.series}
        if not self.series[list(lines)].to_numpy().any():
            return []
        panel = charts.axes(title, self.axis, y)
        legend = [
            panel.plot(self.time, self.series[column], color=color, label=text, **style)[0]
            for column, (text, color) in lines.items()
        ]
        charts.from_zero(panel)
        return [charts.chart(name, panel, legend if len(lines) > 1 else ())]

    def stack(self, kind: str, palette: dict[str, str]) -> list[Chart]:
        rows = slice(None, None, -(-len(self.time) // MAX_POINTS))
        first = f"{self._arms[0]}." if len(self._arms) > 1 else ""
        counts = {
            name: self.series[key][rows]
            for name in palette
            if (key := f"{first}{kind}_{name}") in self.series
        }
        if len(counts) < 2 or not self.series[first + kind].any():
            return []
        panel = charts.axes(f"{label(kind)} cells" + (first and f" ({self._arms[0]})"), self.axis, "cells")
        shades, labels = [palette[name] for name in counts], list(counts)
        legend = panel.stackplot(self.time[rows], *counts.values(), colors=shades, labels=labels, linewidth=0)
        return [charts.chart(f"phenotypes_{kind}", panel, legend)]


def over_time(run: Run) -> Iterator[Section]:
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
        y, line = f"dose (at most {dose['max']:g})", {name: (name, colors.LINES[0])}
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
