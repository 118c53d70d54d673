"""`dosing.png`: every variable and dose over time, with a line for each controller."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tissue.dosing.settings import DosingScenario
from tissue.files import replacing
from tissue.reports.charts import svg
from tissue.views.colors import line_color as color

if TYPE_CHECKING:
    from tissue.dosing.model import DosingModel

MAX_PANELS = 24
_MARKERS = "oXs^Dv"


def panels(count: int, columns: int, size: tuple[float, float]) -> tuple[Figure, list[Any]]:
    """A figure that needs no display, with `count` axes of `size` inches."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(max(6.5, size[0] * columns), size[1] * rows + 0.9), layout="constrained")
    axes = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _finish(figure: Figure, title: str, legend: list[Any]) -> Figure:
    figure.suptitle(title, fontweight="bold")
    if legend:
        labels = [handle.get_label() for handle in legend]
        columns = min(len(legend), max(1, int(figure.get_figwidth() / (0.7 + 0.085 * max(map(len, labels))))))
        figure.legend(legend, labels, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def _write(figure: Figure, path: Path) -> None:
    """As PNG, and for the report as SVG in `figures/`. The layout is worked out once for both."""
    figure.set_dpi(110)
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)
    (path.parent / "figures").mkdir(exist_ok=True)
    with replacing(path.parent / "figures" / f"{path.stem}.svg") as draft:
        draft.write_bytes(svg(figure))


def save(figure: Figure, path: Path, title: str, legend: list[Any]) -> None:
    _write(_finish(figure, title, legend), path)


def draw_courses(model: "DosingModel", folder: Path) -> None:
    _write(
        courses(model.settings, pd.read_csv(folder / "series.csv"), model.comparison()), folder / "dosing.png"
    )


def _stop_time(settings: DosingScenario, metrics: dict[str, Any]) -> float:
    """When a lone patient is no longer followed. A line that went on would look like a plateau."""
    stops = [
        name for name, it in settings.events.items() if it.then == "stop" and settings.patient_count == 1
    ]
    times = (metrics.get(f"{name}_time_{settings.time_unit}") for name in stops)
    return float(min((it for it in times if it is not None), default=math.inf))


def courses(settings: DosingScenario, series: pd.DataFrame, compared: dict[str, dict[str, Any]]) -> Figure:
    """`compared` has each controller's metrics, which hold the times of events."""
    arms = list(settings.controller.chosen)
    prefixes = [f"{name}." for name in arms] if len(arms) > 1 else [""]
    time = series[f"time_{settings.time_unit}"].to_numpy()
    names = [name.removeprefix(prefixes[0]) for name in series.columns if name.startswith(prefixes[0])]
    names = [name for name in names if name not in ("time_h", f"time_{settings.time_unit}")]
    doses = [*settings.doses, "total_dose"] if settings.doses else []
    names = [name for name in names if name not in doses][:MAX_PANELS] + doses
    figure, axes = panels(len(names), 2 if len(names) == 4 else 4 if len(names) > 6 else 3, (3.8, 2.6))
    legend = [Line2D([], [], color=color(n), label=name) for n, name in enumerate(arms)]
    marked = {}
    for name, panel in zip(names, axes, strict=True):
        dose = name in settings.doses
        for number, (controller, prefix) in enumerate(zip(arms, prefixes, strict=True)):
            line = series[prefix + name].to_numpy()
            followed = slice(np.searchsorted(time, _stop_time(settings, compared.get(controller, {}))) + 1)
            style = {"color": color(number), "zorder": 3 - number / 100}
            panel.plot(
                time[followed],
                line[followed],
                drawstyle="steps-post" if dose else "default",
                lw=1.0 if dose else 1.6,
                **style,
            )
            for order, event in enumerate(
                settings.events if settings.patient_count == 1 and not dose else ()
            ):
                if (at := compared.get(controller, {}).get(f"{event}_time_{settings.time_unit}")) is not None:
                    marked[event] = marker = _MARKERS[order % len(_MARKERS)]
                    panel.plot(at, np.interp(at, time, line), marker, markeredgecolor="white", ms=7, **style)
        panel.set(xlabel=f"time ({settings.time_unit})", title=f"dose {name}" if dose else name)
        if name in getattr(settings, "log_axes", ()) and panel.dataLim.y1 > 0:
            panel.set_yscale("log")
            panel.set_ylim(max(panel.dataLim.minposy, 1e-6 * panel.dataLim.y1) / 1.5, 2 * panel.dataLim.y1)
    legend += [Line2D([], [], color="0.3", marker=it, ls="", label=event) for event, it in marked.items()]
    count = settings.patient_count
    title = "The course of treatment" + (f", as the mean of {count:,} patients" if count > 1 else "")
    return _finish(figure, title, legend)
