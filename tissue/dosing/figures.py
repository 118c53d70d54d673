"""`dosing.png`: every variable and dose over time, with a line for each controller."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tissue.files import replacing

if TYPE_CHECKING:
    from tissue.dosing.model import DosingModel

MAX_PANELS = 24
_MARKERS = "oXs^Dv"


def color(number: int) -> Any:
    """Ten strong colors, then their pale twins."""
    return mpl.colormaps["tab20"](2 * number % 20 + number // 10 % 2)


def panels(count: int, columns: int, size: tuple[float, float]) -> tuple[Figure, list[Any]]:
    """A figure that needs no display, with `count` axes of `size` inches."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(max(6.5, size[0] * columns), size[1] * rows + 0.9), layout="constrained")
    axes = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def save(figure: Figure, path: Path, title: str, legend: list[Any]) -> None:
    figure.suptitle(title, fontweight="bold")
    if legend:
        labels = [handle.get_label() for handle in legend]
        columns = min(len(legend), max(1, int(figure.get_figwidth() / (0.7 + 0.085 * max(map(len, labels))))))
        figure.legend(legend, labels, loc="outside lower center", ncols=columns, frameon=False)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)


def draw_courses(model: "DosingModel", folder: Path) -> None:
    settings, series = model.settings, pd.read_csv(folder / "series.csv")
    time = series[f"time_{settings.time_unit}"].to_numpy()
    names = list(next(iter(model.arms.values())).cohort.record())
    doses = [*settings.doses, "total_dose"] if settings.doses else []
    names = [name for name in names if name not in doses][:MAX_PANELS] + doses
    figure, axes = panels(len(names), 2 if len(names) == 4 else 4 if len(names) > 6 else 3, (3.8, 2.6))
    legend = [Line2D([], [], color=color(n), label=name) for n, name in enumerate(model.arms)]
    marked = {}
    for name, panel in zip(names, axes, strict=True):
        dose = name in settings.doses
        for number, (controller, (_, cohort)) in enumerate(model.arms.items()):
            line = series[model.column(controller, name)].to_numpy()
            style = {"color": color(number), "zorder": 3 - number / 100}
            panel.plot(
                time, line, drawstyle="steps-post" if dose else "default", lw=1.0 if dose else 1.6, **style
            )
            for order, (event, times) in enumerate(cohort.times.items()):
                if len(times) == 1 and not dose and not np.isnan(times[0]):
                    marked[event] = marker = _MARKERS[order % len(_MARKERS)]
                    panel.plot(
                        times, np.interp(times, time, line), marker, markeredgecolor="white", ms=7, **style
                    )
        panel.set(xlabel=f"time ({settings.time_unit})", title=f"dose {name}" if dose else name)
        if name in getattr(settings, "log_axes", ()) and panel.dataLim.y1 > 0:
            panel.set_yscale("log")
            panel.set_ylim(max(panel.dataLim.minposy, 1e-6 * panel.dataLim.y1) / 1.5, 2 * panel.dataLim.y1)
    legend += [Line2D([], [], color="0.3", marker=it, ls="", label=event) for event, it in marked.items()]
    count = settings.patient_count
    title = "The course of treatment" + (f", as the mean of {count:,} patients" if count > 1 else "")
    save(figure, folder / "dosing.png", title, legend)
