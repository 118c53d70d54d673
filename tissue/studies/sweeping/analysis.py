"""What is worked out and drawn once a sweep's runs are in."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tissue.errors import TissueError, suggest
from tissue.studies.output import write_csv
from tissue.studies.spans import as_numbers
from tissue.studies.sweeping import figures, response, survival
from tissue.studies.sweeping.arms import Arms
from tissue.studies.sweeping.design import Design
from tissue.studies.sweeping.folder import run_folder
from tissue.studies.sweeping.intervals import summarize
from tissue.studies.sweeping.sensitivity import MIN_SAMPLES, sensitivity

MAX_MEASURES = 12
MAX_COURSES = 200  # runs of one arm that its time course is drawn from
_RESPONSE = ["ic50", "ic50_low", "ic50_high", "absolute_ic50", "hill", "untreated", "saturated", "r2", "note"]


def analyze(
    folder: Path, design: Design, metrics: pd.DataFrame, measures: Sequence[str], dose: str | None
) -> dict[str, str]:
    """Returns what to tell the user."""
    arms, table = Arms(design), tomllib.loads((folder / "scenario.toml").read_text("utf-8"))
    summary = summarize(metrics) if metrics.size else pd.DataFrame()
    for name in measures:
        if name not in metrics:
            advice = "The runs are kept, so the corrected command takes no time."
            raise TissueError(
                f"--measure: the runs have no metric '{name}'. {suggest(name, metrics)} {advice}"
            )
    # An event's mean time leaves out those who never had it, so it is shown by its Kaplan-Meier curve.
    times = {f"{name}_time_{table['time_unit']}" for name in table.get("events", ())}
    varying = [name for name in metrics if metrics[name].nunique() > 1 and name not in times]
    chosen = list(measures) or (varying or list(metrics.dropna(axis=1)))[:MAX_MEASURES]
    notes: dict[str, str] = {}
    if chosen:
        write_csv(arms.spelled_out(summary), folder / "summary.csv")
        if design.ranges:
            figures.draw_samples(design, arms, metrics[chosen], folder / "metrics.png")
            notes |= _sensitivity(folder, design, arms, metrics, chosen)
        else:
            figures.draw_means(design, arms, summary, chosen, folder / "metrics.png")
    _courses(folder, arms, metrics.index.to_frame(index=False), table)
    responses = [name for name in chosen if measures or not name.startswith("total_dose")]
    if responses and dose:
        notes |= _response(folder, design, arms, metrics[responses], dose)
    if table.get("events"):
        patients = survival.follow_up(folder, design, table, metrics.index)
        curves, events = survival.kaplan_meier(patients)
        unit = table["time_unit"]
        timed = {name: f"{name}_{unit}" for name in ("time", "median", "gain", "gain_low", "gain_high")}
        write_csv(arms.spelled_out(curves).rename(columns=timed), folder / "survival.csv")
        write_csv(arms.spelled_out(events).rename(columns=timed), folder / "events.csv")
        figures.draw_survival(arms, curves, unit, folder / "survival.png")
    return notes


def _response(folder: Path, design: Design, arms: Arms, metrics: pd.DataFrame, dose: str) -> dict[str, str]:
    runs = metrics.index.to_frame(index=False)
    numbers, unit = as_numbers([arms.value(level, dose) for level in range(len(design.levels))]) or ([], "")
    doses = np.array(numbers)[runs["level"]]
    labels = np.array(
        [arms.label(*arm, [dose]) for arm in zip(runs["level"], runs["controller"], strict=True)]
    )
    rows: list[dict[str, Any]] = []
    for name in metrics:
        values = metrics[name].to_numpy()
        for label in dict.fromkeys(labels):
            own = (labels == label) & np.isfinite(values)
            row = runs.loc[np.argmax(labels == label), ["level", "controller"]].to_dict()
            row |= {"metric": name, "unit": unit, "label": label, "doses": doses[own], "values": values[own]}
            rows.append(row | response.fit_response(doses[own], values[own]))
    table = pd.DataFrame(rows).reindex(columns=["level", "controller", "metric", "unit", *_RESPONSE])
    write_csv(arms.spelled_out(table, [dose]), folder / "dose_response.csv")
    figures.draw_response(
        rows, f"{arms.short(dose)} ({unit})".removesuffix(" ()"), folder / "dose_response.png"
    )
    found = [row for row in rows if "ic50" in row][:MAX_MEASURES]
    lines = [f"{it['ic50']:.4g} {unit} for {it['metric']}, {it['label']}".rstrip(", ") for it in found]
    return {
        "IC50": "\n".join(lines).replace("  ", " ")
        or "none lies within the doses tried; dose_response.csv says why"
    }


def _sensitivity(
    folder: Path, design: Design, arms: Arms, metrics: pd.DataFrame, chosen: list[str]
) -> dict[str, str]:
    table = sensitivity(design, metrics[chosen])
    if table.empty:
        return {"Sensitivity": f"none; it needs a metric that varies, and {MIN_SAMPLES} samples"}
    write_csv(arms.spelled_out(table), folder / "sensitivity.csv")
    figures.draw_sensitivity(arms, table, folder / "sensitivity.png")
    return {}


def _courses(folder: Path, arms: Arms, runs: pd.DataFrame, table: dict[str, Any]) -> None:
    """A run that an event ended keeps its last values, lest the mean be of the survivors alone."""
    courses, unit = {}, table.get("time_unit", "h")
    for (level, controller), part in list(runs.groupby(["level", "controller"], sort=False))[
        : figures.MAX_ARMS
    ]:
        frames = [pd.read_csv(folder / run_folder(it) / "series.csv") for it in part["run"][:MAX_COURSES]]
        clock = f"time_{unit}" if all(f"time_{unit}" in it for it in frames) else "time_h"
        frames = [
            it.set_index(clock).filter(regex=rf"^{controller}\." if controller else ".") for it in frames
        ]
        times = np.unique(np.concatenate([it.index for it in frames]))
        times = times[np.unique(np.linspace(0, len(times) - 1, 400).astype(int))]
        joined = pd.concat([it.reindex(times, method="ffill") for it in frames]).drop(
            columns="time_h", errors="ignore"
        )
        courses[arms.label(level, controller)] = joined.rename(columns=lambda name: name.rpartition(".")[2])
    figures.draw_courses(courses, table.get("log_axes", []), folder / "series.png")
