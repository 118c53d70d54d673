"""`tissue fit prostate`: read the records, do the chosen task, and say what was left out."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from tissue.errors import ScenarioError
from tissue.results.folder import versions
from tissue.scenario.base import Progress
from tissue.workers import Workers
from tissue_models.prostate import backtest, cohorts, schedules
from tissue_models.prostate.job import Job, Rows
from tissue_models.prostate.methods import Forecast
from tissue_models.prostate.names import NAMES, NOTICE, TYPES
from tissue_models.prostate.prior import load_prior
from tissue_models.prostate.records import Record, read_records
from tissue_models.prostate.settings import Prostate
from tissue_models.prostate.synthetic import synthesize, write_trial_file

FORMAT = 1


def perform(settings: Prostate, data: list[Path], out: Path, workers: Workers, progress: Progress) -> Rows:
    analysis = settings.analysis
    if analysis.task == "synthesize" and data:
        raise ScenarioError("analysis.task", "'synthesize' reads no records. Leave the files out.")
    prior = load_prior(analysis.prior_file)
    records, notes = ([], []) if analysis.task == "synthesize" else read_records(data)
    job = Job(settings, records, notes, prior, out, workers, progress)
    with threadpool_limits(1):  # so that the machine's cores change no bit
        rows = TASKS[analysis.task](job)
    if notes:
        job.write("notes", notes)
    for label, skipped in (("Skipped", True), ("Read by a rule", False)):
        if listed := [it for it in notes if it.skipped == skipped]:
            first = listed[0]
            place = f"{first.file}, line {first.line}" if first.line else first.file or first.patient
            rows[label] = f"{len(listed)}, listed in notes.csv. First, {place}: {first.note}"
    about = {"format": FORMAT, "notice": NOTICE, "seed": job.seed, "versions": versions()}
    about |= {"analysis": analysis.model_dump(), "prior": prior.source, "results": rows}
    (out / "fit.json").write_text(json.dumps(about, indent=2) + "\n", "utf-8")
    return rows | {"Folder": str(out), "Notice": NOTICE}


def _forecast(job: Job) -> Rows:
    analysis = job.settings.analysis
    forecasts = job.each("Fitting", lambda record: job.forecast(record.cut(analysis.cycles), analysis.method))
    pairs = list(zip(job.records, forecasts, strict=True))
    job.write("forecast", pd.concat([_rows(record, it, analysis.cycles) for record, it in pairs]))
    job.write("parameters", [_parameters(record, it, analysis.method) for record, it in pairs])
    if analysis.figures:
        from tissue_models.prostate.figures import draw_patients

        draw_patients(job, forecasts)
    return {"Patients": f"{len(pairs)}, by the method '{analysis.method}'"}


def _rows(record: Record, forecast: Forecast, cycles: float | None) -> Any:
    whole = (record.day == record.time + int(record.day[0])).all() and abs(record.day[0]) < 2**53
    return pd.DataFrame(
        {
            "patient": record.patient,
            "day": record.day.astype(np.int64) if whole else record.day,
            "psa_observed": record.psa,
            "psa": forecast.psa.round(4),
            "psa_low": forecast.low.round(4),
            "psa_high": forecast.high.round(4),
            "treatment": record.treated.astype(int),
            "below_limit": record.below,
            "is_forecast": record.time > record.cut(cycles).measured[0][-1],
        }
    )


def _parameters(record: Record, forecast: Forecast, method: str) -> dict[str, Any]:
    row: dict[str, Any] = {"patient": record.patient, "method": method}
    if not forecast.parameters.size:
        return row
    low, median, high = np.quantile(forecast.parameters, [0.05, 0.5, 0.95], axis=1)
    row |= dict(zip(NAMES, median, strict=True))
    if method != "pooled":
        return row | {"type": TYPES[forecast.type_chances.argmax()], "cost": forecast.cost}
    row |= {f"p_type_{name}": chance for name, chance in zip(TYPES, forecast.type_chances, strict=True)}
    for name, ends in zip(NAMES, zip(low, high, strict=True), strict=True):
        row[f"{name}_low"], row[f"{name}_high"] = ends
    return row


def _synthesize(job: Job) -> Rows:
    options, folder, rng = (
        job.settings.analysis.synthetic,
        job.out / "records",
        np.random.default_rng(job.seed),
    )
    records = synthesize(
        options.patients, job.seed, visit_days=options.visit_days, fixed=options.restart == "fixed"
    )
    folder.mkdir()
    for record in records:
        write_trial_file(record, folder / f"{record.patient}.txt", rng)
    job.write("outcomes", [{"patient": it.patient, "outcome": it.outcome} for it in records])
    return {"Synthetic patients": f"{len(records)}, in {folder}. None is a real person."}


TASKS = {
    "forecast": _forecast,
    "compare": schedules.compare,
    "backtest": backtest.backtest,
    "agreement": cohorts.agreement,
    "lead_in": cohorts.lead_in,
    "prior": cohorts.build_prior,
    "synthesize": _synthesize,
}
