"""What a fit writes and says of its best point."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tissue.kernels import Array
from tissue.results.folder import write_scenario
from tissue.scenario.loading import changed, validate
from tissue.studies.fitting import comparison, figures
from tissue.studies.fitting.groups import Data
from tissue.studies.fitting.problem import Problem
from tissue.studies.output import write_csv


def describe(row: dict[str, Any]) -> str:
    text = f"{row['value']:.4g} {row['unit']}".strip()
    if "pinned" in row:
        verdict = {"no": "not pinned down", "at a bound": "at a bound"}.get(
            row["pinned"], f"{row['pinned']} pinned"
        )
        text += f" (95%: {row['ci95_low']:.4g} to {row['ci95_high']:.4g}), {verdict}"
        text += f"; trades off with {row['trades_off_with']}" * bool(row["trades_off_with"])
    return text


def write_scenarios(problem: Problem, point: Array, folder: Path) -> dict[str, str]:
    """One a condition, the fitted ones first. Each runs at least as long as its data."""
    groups = [
        *problem.fitted,
        *(it for it in problem.groups if not any(it is other for other in problem.fitted)),
    ]
    names = {}
    for number, group in enumerate(groups, 1):
        name = "scenario.toml" if number == 1 else f"scenario-{number}.toml"
        overrides = problem.overrides(point, group, problem.ages(group, group.rows), shorten=False)
        comment = f"The best fit{f' for {group.label}' * bool(group.levels)}."
        comment += f"\nIts time 0 is at {group.origin_h:g} h of the data." * bool(group.origin_h)
        write_scenario(validate(changed(problem.table, overrides)), folder / name, comment)
        names[name] = group.label
    return names


def write_comparison(problem: Problem, data: Data, point: Array, folder: Path) -> dict[str, str]:
    prediction = comparison.predict(problem, data, point)
    errors: pd.DataFrame = comparison.error_table(data, prediction)
    write_csv(comparison.fit_table(data, prediction), folder / "fit.csv")
    write_csv(errors, folder / "errors.csv")
    figures.draw_fit(data, prediction, problem.fit.log_outputs, folder / "fit.png")
    rows = {}
    for (use, output), part in errors.groupby(["used_for", "output"]):
        rmse = np.sqrt(np.average(part["rmse"] ** 2, weights=part["rows"]))
        rows[f"{'Fitted' if use == 'fit' else 'Predicted'} {output}"] = (
            f"RMSE {rmse:.4g} in {part['rows'].sum():,} rows; a time's mean is off by at most "
            f"{part['worst_mean_error'].max():.4g}"
        )
    if len(data.groups) > 1:
        rows["Conditions"] = (
            f"{len(data.groups):,}, by {', '.join(data.conditions)}; each has a scenario file"
        )
    if unused := dict.fromkeys(name for sheet in data.sheets for name in sheet.unused):
        rows["Columns not used"] = ", ".join(unused)
    return rows
