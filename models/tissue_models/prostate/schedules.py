"""The scenario's controllers, compared over the parameters that a patient's record allows."""

from typing import Any

import numpy as np

from tissue.errors import ScenarioError
from tissue.kernels import Array
from tissue_models.prostate.dynamics import states_on
from tissue_models.prostate.job import Job, Rows
from tissue_models.prostate.model import ProstateModel
from tissue_models.prostate.pooled import QUANTILES
from tissue_models.prostate.records import MAX_PSA, Record

EVERY, BATCH = 4, 40  # every fourth draw runs, and so many patients share one clock


def compare(job: Job) -> Rows:
    settings, analysis = job.settings, job.settings.analysis
    if analysis.method == "replay":
        raise ScenarioError("analysis.method", "replay has no model to try a schedule on. Use 'pooled'.")
    if "progression" not in settings.events:
        raise ScenarioError("events.progression", "is what the schedules are compared by. Declare it.")

    def draws(record: Record) -> Array:
        record = record.cut(analysis.cycles)
        columns = job.forecast(record, analysis.method).parameters[:, ::EVERY].copy()
        if analysis.start == "last_value":
            states = states_on(columns, record.measured[0][-1:], record.switches, record.first_on)
            columns[:3] = np.fmin(states[0], MAX_PSA)
        return columns

    columns, rows = job.each("Fitting", draws), []
    for first in range(0, len(columns), BATCH):
        batch = slice(first, first + BATCH)
        model = ProstateModel(settings.with_patients(np.hstack(columns[batch])), job.workers, job.progress)
        model.start()
        while model.running:
            model.step()
        rows += _outcomes(model, job.records[batch])
        job.progress("Treating", first + len(columns[batch]), len(columns))
    job.write("schedules", rows)
    shown = {"Patients": f"{len(columns)}, followed for {settings.duration.text}; see schedules.csv"}
    for row in rows if len(columns) == 1 else ():
        free = _interval(row, "progression_free_days", settings.duration / 24)
        treated = _interval(row, "treatment_days", settings.duration / 24)
        shown[row["controller"]] = f"free of progression for {free}, on treatment for {treated}"
    return shown


def _interval(row: dict[str, Any], name: str, horizon: float) -> str:
    days = (row[name + end] for end in ("", "_low", "_high"))
    median, low, high = (f"{it:.0f}{'+' * bool(it >= round(horizon))}" for it in days)
    return f"{median} days" + (f" (90% interval {low} to {high})" if low != high else "")


def _outcomes(model: ProstateModel, records: list[Record]) -> list[dict[str, Any]]:
    """Times stop at the scenario's duration. Gains are over the last controller, draw by draw."""
    horizon, shape = model.settings.duration / 24, (len(records), -1)
    times = {name: arm.cohort.times["progression"].reshape(shape) for name, arm in model.arms.items()}
    reference, rows = np.fmin(list(times.values())[-1], horizon), []
    for n, record in enumerate(records):
        for name, (_, cohort) in model.arms.items():
            free, treated = np.fmin(times[name][n], horizon), cohort.given.reshape(shape)[n]
            row: dict[str, Any] = {"patient": record.patient, "controller": name}
            measures = {
                "progression_free_days": free,
                "treatment_days": treated,
                "gain_days": free - reference[n],
            }
            for key, days in measures.items():
                row[key], row[f"{key}_low"], row[f"{key}_high"] = map(round, np.quantile(days, QUANTILES))
            chances = {
                "p_progression": np.isfinite(times[name][n]).mean(),
                "p_gain": (free > reference[n]).mean(),
            }
            rows.append(row | chances)
    return rows
