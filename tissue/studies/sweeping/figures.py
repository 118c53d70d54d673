"""A sweep's figures. Each shows at most `MAX_ARMS` arms; the tables have them all."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from tissue.dosing.figures import color, panels, save
from tissue.studies.output import literal
from tissue.studies.spans import as_numbers
from tissue.studies.sweeping.arms import Arms
from tissue.studies.sweeping.design import Design
from tissue.studies.sweeping.intervals import ARM, with_interval
from tissue.studies.sweeping.response import MIN_R2, hill

MAX_ARMS = 20
MAX_PANELS = 16


class Sheet:
    """Panels whose lines share one legend."""

    def __init__(self, count: int, labels: Iterable[str], columns: int = 0) -> None:
        columns = columns or (2 if count == 4 else 4 if count > 9 else 3)
        self.figure, self.axes = panels(count, columns, (3.9, 3.0) if count > 1 else (6.5, 3.8))
        self._all = list(dict.fromkeys(labels))
        self.colors = {label: color(number) for number, label in enumerate(self._all[:MAX_ARMS])}
        self.shade = min(0.2, 0.5 / len(self.colors))  # of a band, so that many do not turn to mud

    def save(self, path: Path, title: str) -> None:
        legend = [Line2D([], [], color=it, label=label) for label, it in self.colors.items() if label]
        cut = f" (the first {MAX_ARMS} arms of {len(self._all):,})" * (len(self._all) > MAX_ARMS)
        save(self.figure, path, title + cut, legend)


def _labels(arms: Arms, table: pd.DataFrame, *without: str) -> list[str]:
    return [
        arms.label(level, controller, without) for level, controller in table[ARM].itertuples(index=False)
    ]


def _scale(panel: Any, numbers: Any) -> None:
    """Logarithmic for values that span decades, with a place for zero."""
    positive = np.unique([it for it in numbers if it > 0])
    if len(positive) > 2 and positive[-1] >= 30 * positive[0] and np.median(positive) < positive[-1] / 4:
        if min(numbers) > 0:
            panel.set_xscale("log")
        else:
            panel.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive[0])), linscale=0.5)


def draw_means(design: Design, arms: Arms, summary: pd.DataFrame, names: list[str], path: Path) -> None:
    """Along the key with the most values, or else along the controllers."""
    key = max(design.listed, key=lambda it: len(design.listed[it]), default="")
    across = [arms.value(level, key) for level in summary["level"]] if key else list(summary["controller"])
    numbers, unit = as_numbers(across) or (None, "")
    ticks = list(dict.fromkeys(map(str, across)))
    table = summary.assign(x=numbers or [ticks.index(str(it)) for it in across])
    table["label"] = _labels(arms, summary, key) if key else ""
    sheet = Sheet(len(names), table["label"])
    for name, panel in zip(names, sheet.axes, strict=True):
        for number, (label, ink) in enumerate(sheet.colors.items()):
            part = table[(table["metric"] == name) & (table["label"] == label)].sort_values("x")
            shift = min(4, 24 / len(sheet.colors)) * (number - (len(sheet.colors) - 1) / 2) / 72
            apart = panel.transData + ScaledTranslation(shift, 0, sheet.figure.dpi_scale_trans)
            reach = (part["mean_high"] - part["mean"]).fillna(0)
            panel.errorbar(
                part["x"], part["mean"], reach, fmt="o-" if numbers else "o", color=ink, ms=4, transform=apart
            )
            panel.plot(
                np.tile(part["x"], 2), [*(part["mean"] - reach), *(part["mean"] + reach)], alpha=0
            )  # for the limits
        panel.set(title=name, xlabel=f"{arms.short(key)} ({unit})".removesuffix(" ()"))
        if numbers:
            _scale(panel, numbers)
        else:
            panel.set_xticks(range(len(ticks)), map(literal, ticks), rotation=25, ha="right")
            panel.set_xlim(-0.5, len(ticks) - 0.5)
    sheet.save(path, "Means, with 95% intervals" if len(design.seeds) > 1 else "One run each")


def draw_samples(design: Design, arms: Arms, metrics: pd.DataFrame, path: Path) -> None:
    runs, keys, names = metrics.index.to_frame(index=False), list(design.ranges)[:6], list(metrics)[:6]
    labels = np.array(_labels(arms, runs))
    sheet = Sheet(len(keys) * len(names), labels, len(keys) if len(keys) > 1 else 0)
    axes = iter(sheet.axes)
    for name in names:
        for column, key in enumerate(keys):
            span, panel = design.ranges[key], next(axes)
            across = np.array([span.number(it) for it in design.shares[runs["sample"], column]])
            for label, ink in sheet.colors.items():
                own = labels == label
                panel.plot(across[own], metrics[name].to_numpy()[own], ".", color=ink, ms=4, alpha=0.6)
            panel.set(xlabel=f"{arms.short(key)} ({span.unit})".removesuffix(" ()"), ylabel=name)
            if span.log:
                panel.set_xscale("log")
                panel.set_xticks(ticks := np.geomspace(span.low, span.high, 4), [f"{it:.2g}" for it in ticks])
                panel.minorticks_off()
    sheet.save(path, "Each run's metrics")


def draw_courses(courses: dict[str, pd.DataFrame], logged: list[str], path: Path) -> None:
    every = pd.concat(courses.values())
    # A count by type and phenotype is a detail, so such columns come last.
    names = sorted(every.columns[every.nunique() > 1], key=lambda it: it.rpartition("_")[0] in every)[
        :MAX_PANELS
    ]
    if not names:
        return
    sheet = Sheet(len(names), courses)
    for name, panel in zip(names, sheet.axes, strict=True):
        for label, ink in sheet.colors.items():
            if name in courses[label]:
                mean, low, high = with_interval(courses[label][name].groupby(level=0), "mean").T.to_numpy()
                times = np.unique(courses[label].index)
                panel.plot(times, mean, color=ink, lw=1.4)
                floor = 0 if every[name].min() >= 0 else -np.inf
                panel.fill_between(times, np.maximum(low, floor), high, color=ink, alpha=sheet.shade, lw=0)
        panel.set(title=name, xlabel=f"time ({str(every.index.name or 'time_h').removeprefix('time_')})")
        if name in logged and (top := every[name].max()) > 0:
            panel.set(yscale="log", ylim=(max(every[name].min(), 1e-6 * top) / 1.5, 2 * top))
    sheet.save(path, "Mean time courses, with 95% intervals")


def draw_response(rows: list[dict[str, Any]], xlabel: str, path: Path) -> None:
    names = list(dict.fromkeys(row["metric"] for row in rows))
    sheet, doses = (
        Sheet(len(names), (row["label"] for row in rows)),
        np.concatenate([it["doses"] for it in rows]),
    )
    least = doses.min() or doses[doses > 0].min() / 100
    for name, panel in zip(names, sheet.axes, strict=True):
        _scale(panel, doses)
        for row in (it for it in rows if it["metric"] == name and it["label"] in sheet.colors):
            ink = sheet.colors[row["label"]]
            panel.plot(row["doses"], row["values"], "o", color=ink, ms=3.5, alpha=0.6)
            if row.get("r2", 0) >= MIN_R2:
                grid = np.union1d(
                    np.linspace(doses.min(), doses.max(), 100),
                    np.geomspace(least, doses.max(), 200),
                )
                shape = row["untreated"], row["saturated"], np.log(row["midpoint"]), row["hill"]
                panel.plot(grid, hill(grid, *shape), color=ink)
            if "ic50" in row:
                panel.axvline(row["ic50"], color=ink, ls=":", lw=1)
        panel.set(title=name, xlabel=xlabel)
    sheet.save(path, "Dose response" + "; a dotted line marks the IC50" * any("ic50" in it for it in rows))


def draw_survival(arms: Arms, curves: pd.DataFrame, unit: str, path: Path) -> None:
    curves, events = curves.assign(label=_labels(arms, curves)), curves["event"].unique()
    sheet = Sheet(len(events), curves["label"])
    for event, panel in zip(events, sheet.axes, strict=True):
        for label, ink in sheet.colors.items():
            part = curves[(curves["event"] == event) & (curves["label"] == label)]
            panel.step(part["time"], part["event_free"], where="post", color=ink)
            band = part["time"], part["event_free_low"], part["event_free_high"]
            panel.fill_between(*band, step="post", color=ink, alpha=sheet.shade, lw=0)
            lost = part[part["censored"] > 0]
            panel.plot(lost["time"], lost["event_free"], "|", color=ink, ms=8)
        panel.set(title=event, xlabel=f"time ({unit})", ylabel="share without the event", ylim=(-0.03, 1.03))
    sheet.save(path, "Kaplan-Meier curves; a tick marks censoring")


def draw_sensitivity(arms: Arms, table: pd.DataFrame, path: Path) -> None:
    groups = list(table.assign(label=_labels(arms, table)).groupby(["metric", "label"], sort=False))[
        :MAX_PANELS
    ]
    kinds = {name: name.replace("_", " ") for name in ("first_order", "total") if name in table}
    sheet = Sheet(len(groups), kinds.values())
    for ((name, label), part), panel in zip(groups, sheet.axes, strict=True):
        places, width = np.arange(len(part)), 0.8 / len(kinds)
        for number, (kind, text) in enumerate(kinds.items()):
            shifted = places - 0.4 + width * (number + 0.5)
            panel.barh(
                shifted, part[kind], width, xerr=part[f"{kind}_ci95"], color=sheet.colors[text], ecolor="0.3"
            )
        panel.set_yticks(places, map(arms.short, part["parameter"]))
        panel.set(title=f"{name}\n{label}".strip(), xlabel="share of the variance", xlim=(-0.05, 1.1))
        panel.invert_yaxis()
    sheet.save(path, "Sensitivity indices, with 95% intervals")
