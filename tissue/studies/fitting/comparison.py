"""The best run beside the data: `fit.csv`, and the errors of fitted and predicted rows, kept apart."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd

from tissue.equations.calculus import derivative
from tissue.equations.expression import evaluate, names_in
from tissue.kernels import Array
from tissue.studies.fitting.data import Sheet
from tissue.studies.fitting.groups import Data
from tissue.studies.fitting.problem import Problem
from tissue.studies.pool import Failure

CURVE_POINTS = 150


class Prediction(NamedTuple):
    """`values` matches the data's. A curve, one a condition, is times on the data's clock and values."""

    values: Array
    curves: list[tuple[Array, Array]]


def predict(problem: Problem, data: Data, point: Array) -> Prediction:
    wanted = []
    for group in data.groups:
        ages = problem.ages(group, group.rows)
        wanted.append((point, group, np.union1d(ages[ages >= 0], np.linspace(0, max(ages), CURVE_POINTS))))
    values, curves = np.full_like(data.values, np.nan), []
    for (_, group, ages), course in zip(wanted, problem.courses(wanted), strict=True):
        if isinstance(course, Failure):  # beyond the rows that were fitted, which are known to run
            logging.getLogger("tissue").warning(f"The best fit cannot predict {group.label}: {course.reason}")
            ages = np.unique(problem.ages(group, problem.rows(group)))
            course = problem.courses([(point, group, ages)])[0] if ages.size else course
        series = np.zeros((0, len(data.outputs))) if isinstance(course, Failure) else course.values
        rows = group.rows[np.isin(problem.ages(group, group.rows), ages[: len(series)])]
        values[rows] = series[np.searchsorted(ages, problem.ages(group, rows))]
        curves.append((ages[: len(series)] + group.origin_h, series))
    return Prediction(values, curves)


def _fitted_columns(sheet: Sheet, outputs: list[str], values: Array) -> dict[str, Array]:
    columns: dict[str, Array] = {}
    for output, measure in sheet.measures.items():
        columns |= {measure.name: measure.values} if measure.expression else {}
        columns[f"{measure.name}_fitted"] = values[:, outputs.index(output)] / measure.scale
    # Where y = a + b·x and x is the one column not yet fitted, as a share of a radius is, x follows from y.
    for measure in sheet.measures.values():
        sources = {name: f"{heading}_fitted" for name, heading in (measure.sources or {}).items()}
        known = {name: columns[it] for name, it in sources.items() if it in columns}
        if measure.expression and len(left := sources.keys() - known.keys()) == 1:
            slope = derivative(measure.expression, name := left.pop())
            if name not in names_in(slope):
                with np.errstate(all="ignore"):
                    rest = columns[f"{measure.name}_fitted"] - evaluate(
                        measure.expression, known | {name: 0.0}
                    )
                    columns[sources[name]] = rest / evaluate(slope, known)
    return columns


def fit_table(data: Data, prediction: Prediction) -> pd.DataFrame:
    """The files' own columns, with numbers in one spelling, and what the fit adds."""
    frames, start = [], 0
    for sheet in data.sheets:
        table, rows = sheet.table, slice(start, start := start + len(sheet.table))
        measures = [sheet.time, *sheet.measures.values()]
        numeric = {heading for it in measures for heading in (it.sources or {"": it.name}).values()}
        columns = {
            name: table.numbers(name, blank=True) if name in numeric else cells.to_pylist()
            for name, cells in zip(table.names, table.cells, strict=True)
            if name
        }
        columns |= _fitted_columns(sheet, data.outputs, prediction.values[rows])
        columns["used_for"] = np.where(data.fitted[rows], "fit", "prediction")
        frames.append(pd.DataFrame(({"file": table.path.name} if len(data.sheets) > 1 else {}) | columns))
    return pd.concat(frames)


def error_table(data: Data, prediction: Prediction) -> pd.DataFrame:
    """Errors in the outputs' units: of single rows, and of the mean at each time."""
    rows = []
    for group in data.groups:
        for column, output in enumerate(data.outputs):
            measured, model = data.values[group.rows, column], prediction.values[group.rows, column]
            for use, chosen in ("fit", data.fitted[group.rows]), ("prediction", ~data.fitted[group.rows]):
                if not (chosen := chosen & np.isfinite(measured - model)).any():
                    continue
                pairs = pd.DataFrame({"measured": measured[chosen], "error": (model - measured)[chosen]})
                means = pairs.groupby(data.times_h[group.rows][chosen]).mean().abs()
                shares = means["error"] / means["measured"].where(means["measured"] > 0)
                rows.append(
                    {"condition": group.label, "output": output, "used_for": use, "rows": len(pairs)}
                    | {"rmse": np.sqrt((pairs["error"] ** 2).mean()), "bias": pairs["error"].mean()}
                    | {"worst_mean_error": means["error"].max(), "worst_mean_percent": 100 * shares.max()}
                )
    return pd.DataFrame(rows)
