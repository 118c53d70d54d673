"""Cut each record, forecast the rest, and score the methods against one another."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from tissue.errors import TissueError
from tissue_models.prostate.job import Job, Rows
from tissue_models.prostate.methods import Forecast
from tissue_models.prostate.records import Note, Record

METHODS = ["pooled", "paper", "replay"]


def score(record: Record, cut: Record, forecast: Forecast) -> dict[str, Any]:
    """Errors over the values that `record` has and `cut` lacks."""
    hidden = np.isnan(cut.psa) & ~np.isnan(record.psa)
    seen, psa, low, high = (it[hidden] for it in (record.values, forecast.psa, forecast.low, forecast.high))
    return {
        "values": len(seen),
        "rmse_log": np.sqrt(np.mean((np.log1p(seen) - np.log1p(psa)) ** 2)),
        "mae": np.abs(seen - psa).mean(),
        "coverage": np.nan if np.isnan(low).all() else np.mean((low <= seen) & (seen <= high)),
    }


def backtest(job: Job) -> Rows:
    cycles = job.settings.analysis.cycles or 1.5
    methods = list(dict.fromkeys([*METHODS, job.settings.analysis.method]))

    def scores(record: Record) -> list[dict[str, Any]]:
        if len((cut := record.cut(cycles)).measured[0]) == len(record.measured[0]):
            return []
        rows = [{"patient": record.patient, "method": method} for method in methods]
        return [row | score(record, cut, job.forecast(cut, row["method"])) for row in rows]

    scored = job.each("Back-testing", scores)
    if not any(scored):
        raise TissueError(
            f"no record has PSA values both within {cycles:g} cycles and after. Lower analysis.cycles."
        )
    problem = f"cannot be cut after {cycles:g} cycles with PSA values on both sides."
    job.notes += [
        Note("", 0, it.patient, True, problem) for it, s in zip(job.records, scored, strict=True) if not s
    ]
    table = pd.DataFrame([row for rows in scored for row in rows])
    summary = [_summary(table, method) for method in methods]
    job.write("backtest", table)
    job.write("summary", summary)
    rows = {"Patients": f"{summary[0]['patients']}, forecast from {cycles:g} cycles"}
    for it in summary:
        rows[it["method"]] = (
            f"median RMSE of log(1 + PSA) {it['median_rmse_log']:.2f}; median MAE {it['median_mae']:.3g}, "
            f"worst {it['worst_mae']:.3g}, over 10 in {it['mae_over_10']}; "
        ) + (
            f"the 90% intervals cover {it['coverage']:.0%}"
            if it["method"] == "pooled"
            else f"pooled is closer in {it['pooled_closer']} (sign test, p = {it['sign_test_p']:.2g})"
        )
    return rows


def _summary(table: Any, method: str) -> dict[str, Any]:
    own, pooled = (table[table.method == name].set_index("patient") for name in (method, "pooled"))
    row = {"method": method, "patients": len(own), "median_rmse_log": own.rmse_log.median()}
    row |= {"worst_rmse_log": own.rmse_log.max(), "median_mae": own.mae.median(), "worst_mae": own.mae.max()}
    row |= {"worst_patient": own.mae.idxmax(), "mae_over_10": int((own.mae > 10).sum())}
    if method == "pooled":
        return row | {"coverage": np.average(own.coverage, weights=own["values"])}
    gain = own.rmse_log - pooled.rmse_log
    wins = int((gain > 0).sum())
    test = binomtest(wins, max(1, int((gain != 0).sum())))
    return row | {"median_gain_of_pooled": gain.median(), "pooled_closer": wins, "sign_test_p": test.pvalue}
