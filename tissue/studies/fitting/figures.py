"""`fit.png` and `pareto.png`."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from tissue.dosing.figures import color, panels, save
from tissue.studies.fitting.comparison import Prediction
from tissue.studies.fitting.groups import Data, label
from tissue.studies.output import literal

MAX_CONDITIONS = 20


def draw_fit(data: Data, prediction: Prediction, logged: list[str], path: Path) -> None:
    figure, axes = panels(len(data.outputs), 2 if len(data.outputs) == 4 else 3, (4.8, 3.6))
    unit, hours = ("day", 24.0) if data.sheets[0].time.scale >= 24 else ("h", 1.0)
    shown = list(zip(data.groups, prediction.curves, strict=True))[:MAX_CONDITIONS]
    telling = [name for name in data.conditions if len({it.levels.get(name) for it in data.groups}) > 1]
    legend = []
    for number, (group, (times, curve)) in enumerate(shown):
        ink, fitted = color(number), data.fitted[group.rows]
        last = data.times_h[group.rows][fitted].max(initial=-np.inf)
        for column, panel in enumerate(axes):
            for rows, face in (group.rows[fitted], ink), (group.rows[~fitted], "none"):
                points = data.times_h[rows] / hours, data.values[rows, column]
                panel.scatter(*points, s=16, facecolors=face, edgecolors=ink, alpha=0.55, linewidths=0.8)
            for part, dashes in (times <= last + 1e-6, "-"), (times >= last - 1e-6, "--"):
                panel.plot(times[part] / hours, curve[part, column], dashes, color=ink, lw=1.8)
        if telling:
            name = label({it: group.levels[it] for it in telling if it in group.levels})
            legend.append(Line2D([], [], color=ink, label=literal(name)))
    for output, panel in zip(data.outputs, axes, strict=True):
        panel.set(xlabel=f"time ({unit})", ylabel=output, yscale="log" if output in logged else "linear")
    legend.append(Line2D([], [], color="0.3", marker="o", label="fitted"))
    if not data.fitted.all():
        legend.append(Line2D([], [], color="0.3", marker="o", mfc="none", ls="--", label="predicted"))
    cut = f", for the first {len(shown)} of {len(data.groups)} conditions" * (len(shown) < len(data.groups))
    save(figure, path, f"The data and the best run{cut}", legend)


def draw_front(front: pd.DataFrame, names: list[str], path: Path) -> None:
    pairs = list(combinations(names, 2))
    figure, axes = panels(len(pairs), 3, (4.4, 3.6))
    for (across, up), panel in zip(pairs, axes, strict=True):
        (every,) = panel.plot(front[across], front[up], "o", color=color(0), ms=4, label="Pareto front")
        best = front[front["chosen"]]
        (chosen,) = panel.plot(best[across], best[up], "*", color=color(1), ms=15, label="scenario.toml")
        panel.set(xlabel=across, ylabel=up)
    save(figure, path, "The best trade-offs found", [every, chosen])
