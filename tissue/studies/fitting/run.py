"""A fit from start to end."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tissue.errors import ScenarioError, TissueError, require_known, suggest
from tissue.kernels import Array
from tissue.results.folder import versions, write_json, write_scenario
from tissue.scenario.base import Progress, Scenario
from tissue.scenario.loading import changed, validate
from tissue.scenario.studies import Fit
from tissue.studies.fitting import comparison, figures, headers, precision
from tissue.studies.fitting.data import read_sheet
from tissue.studies.fitting.groups import Data
from tissue.studies.fitting.misfit import Misfit
from tissue.studies.fitting.objectives import Objectives
from tissue.studies.fitting.problem import Problem
from tissue.studies.fitting.search import LeastSquares
from tissue.studies.output import write_csv
from tissue.studies.pool import Pool
from tissue.studies.training import hold_training
from tissue.workers import Workers

FORMAT = 1


def _check_outputs(fit: Fit, outputs: list[str]) -> None:
    for key, names in ("start", fit.start), ("log_outputs", fit.log_outputs):
        for name in names:
            require_known(name, outputs, "output", f"fit.{key}")
    for name in fit.columns:
        if not (headers.hours_in(name) or headers.match(name, outputs)):
            problem = f"is neither a time like time_d nor an output. {suggest(name, outputs)}"
            raise ScenarioError(f"fit.columns.{name}", problem)


def _budget(problem: Problem, noisy: bool) -> int:
    """A stochastic model is as a rule a slow one, and its noise soon ends any gain."""
    size, each = len(problem.guess) + 1, len(problem.fitted) * problem.fit.replicates
    return problem.fit.runs or size * (max(60, 20 * each) if noisy else max(200, 100 * each))


def _is_noisy(problem: Problem) -> bool:
    """Whether the seed matters. If the scenario's own values do not run, some others have to tell."""
    for point in problem.guess, *(np.full_like(problem.guess, share) for share in (0.5, 0.25, 0.75)):
        (first,), (second,) = problem.evaluate([point]), problem.evaluate([point], repeat=1)
        if first and second:
            return any(
                not np.array_equal(a.values, b.values) or repr(a.metrics) != repr(b.metrics)
                for a, b in zip(first, second, strict=True)
            )
    return True


def run_fit(
    settings: Scenario,
    files: Sequence[Path],
    folder: Path,
    progress: Progress,
    *,
    pool: Pool,
    workers: Workers,
    retrain: bool,
) -> dict[str, str]:
    fit = settings.fit
    if not (fit and fit.parameters):
        example = '[fit.parameters.NAME] with key = "...", low = ... and high = ...'
        raise ScenarioError("fit.parameters", f"missing. Name what is free to change, like {example}")
    if not (files or fit.minimize or fit.maximize):
        raise TissueError(
            "there is nothing to aim for. Give a data file, or set fit.minimize or fit.maximize."
        )
    model = settings.build(workers, progress)
    model.start()
    outputs, metrics = [it for it in model.observe() if not headers.hours_in(it)], list(model.metrics())
    del model
    _check_outputs(fit, outputs)
    sheets = [read_sheet(file, fit, outputs) for file in files]
    problem = Problem(settings, fit, sheets)
    problem.check()
    misfit = Misfit(problem, problem.data) if problem.data else None
    objectives = Objectives(problem, misfit, metrics)
    training = hold_training(settings, problem.keys, folder, progress, workers=workers, retrain=retrain)
    problem.hold(training.overrides)

    problem.pool = pool
    noisy = _is_noisy(problem)
    budget = _budget(problem, noisy)
    problem.report = lambda: progress("Fitting", min(problem.runs, budget - 1), budget)
    spread = front = None
    if objectives.names or not misfit:
        point, front = objectives.solve(budget) or (None, None)
    else:
        search = LeastSquares(problem, misfit, noisy)
        if (point := search.solve(budget)) is not None:
            spread = precision.covariance(search, misfit, point, noisy)
    if point is None:
        reason = problem.failures[0] if problem.failures else "an objective is not a finite number."
        raise TissueError(
            f"every candidate failed. The first: {reason} Check the bounds in [fit.parameters]."
        )

    parameters = precision.parameter_table(problem, point, spread)
    write_csv(parameters, folder / "parameters.csv")
    rows = {row["parameter"]: _describe(row) for row in parameters.to_dict("records")}
    scenarios = _write_scenarios(problem, point, folder)
    if front is not None:
        best = front[front["chosen"]].iloc[0]
        rows |= {f"Objective {name}": f"{best[name]:,.6g}" for name in objectives.names}
        if len(objectives.names) > 1:
            write_csv(front, folder / "pareto.csv")
            figures.draw_front(front, objectives.names, folder / "pareto.png")
            rows["Pareto front"] = f"{len(front):,} candidates; the values above are the most balanced one's"
    if problem.data:
        rows |= _compare(problem, problem.data, point, folder)
    progress("Fitting", budget, budget)
    info = {"format": FORMAT, "status": "complete", "seed": settings.seed, "versions": versions()}
    info |= {"data": list(map(str, files)), "scenarios": scenarios, "stochastic": noisy, "runs": problem.runs}
    info |= {
        "failed_runs": len(problem.failures),
        "policy": training.policy,
        "retrained_for": training.retrained_for,
    }
    write_json(info, folder / "fit.json")
    failed = f"; {len(problem.failures):,} failed, first: {problem.failures[0]}" if problem.failures else ""
    rows["Runs"] = f"{problem.runs:,}{failed}"
    rows |= {"Policy": str(training)} if training.policy != "none" else {}
    names = [path.name for path in sorted(folder.iterdir()) if not path.name.startswith("scenario-")]
    return rows | {"Results": f"{folder}: {', '.join(names)}"}


def _describe(row: dict[str, Any]) -> str:
    text = f"{row['value']:.4g} {row['unit']}".strip()
    if "pinned" in row:
        verdict = {"no": "not pinned down", "at a bound": "at a bound"}.get(
            row["pinned"], f"{row['pinned']} pinned"
        )
        text += f" (95%: {row['ci95_low']:.4g} to {row['ci95_high']:.4g}), {verdict}"
        text += f"; trades off with {row['trades_off_with']}" * bool(row["trades_off_with"])
    return text


def _write_scenarios(problem: Problem, point: Array, folder: Path) -> dict[str, str]:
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


def _compare(problem: Problem, data: Data, point: Array, folder: Path) -> dict[str, str]:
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
