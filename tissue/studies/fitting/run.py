"""A fit from start to end."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tissue.errors import ScenarioError, TissueError, require_known, suggest
from tissue.kernels import Array
from tissue.results.folder import versions, write_json
from tissue.scenario.base import Progress, Scenario
from tissue.scenario.studies import Fit
from tissue.studies.fitting import figures, headers, precision, writing
from tissue.studies.fitting.data import read_sheet
from tissue.studies.fitting.misfit import Misfit
from tissue.studies.fitting.objectives import Objectives
from tissue.studies.fitting.problem import Problem
from tissue.studies.fitting.room import size_lattices
from tissue.studies.fitting.search import LeastSquares
from tissue.studies.fitting.starts import match_starts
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


def _needed(problem: Problem, noisy: bool) -> int:
    """The default number of runs. A stochastic model tends to be slow, and its noise soon ends any gain."""
    size, each = len(problem.guess) + 1, len(problem.fitted) * problem.fit.replicates
    return size * (max(60, 20 * each) if noisy else max(200, 100 * each))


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


def _search(
    problem: Problem, misfit: Misfit | None, objectives: Objectives, noisy: bool, progress: Progress
) -> tuple[Array, Any, Any]:
    """The best point, with its covariance if it is one of least squares, or else with the Pareto front."""
    parts = [] if objectives.names else problem.parts()
    needs = [_needed(part, noisy) for _, part in parts] or [_needed(problem, noisy)]
    budget = problem.fit.runs or sum(needs)
    for each in problem, *(part for _, part in parts):
        each.report = lambda: progress("Fitting", min(problem.runs, budget - 1), budget)
    spread = front = None
    if objectives.names or not (misfit and problem.data):
        point, front = objectives.solve(budget) or (None, None)
    else:
        point = problem.guess.copy()
        for (own, part), need in zip(parts, needs, strict=True):
            found = LeastSquares(part, Misfit(part, problem.data), noisy).solve(budget * need // sum(needs))
            if found is None:
                point = None
                break
            point[own] = found
        else:
            spread = precision.covariance(LeastSquares(problem, misfit, noisy), misfit, point, noisy)
    if point is None:
        reason = problem.failures[0] if problem.failures else "an objective is not a finite number."
        raise TissueError(
            f"every candidate failed. The first: {reason} Check the bounds in [fit.parameters]."
        )
    progress("Fitting", budget, budget)
    return point, spread, front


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
    if problem.data:
        for searching in False, True:  # data too large for the last runs are refused now
            size_lattices(problem, problem.data, searching=searching)
    problem.check()
    misfit = Misfit(problem, problem.data) if problem.data else None
    objectives = Objectives(problem, misfit, metrics)
    training = hold_training(settings, problem.keys, folder, progress, workers=workers, retrain=retrain)
    problem.hold(training.overrides)

    problem.pool = pool
    if problem.data:
        match_starts(problem, problem.data)
    noisy = _is_noisy(problem)
    point, spread, front = _search(problem, misfit, objectives, noisy, progress)
    if problem.data:
        size_lattices(problem, problem.data, searching=False)

    parameters = precision.parameter_table(problem, point, spread)
    write_csv(parameters, folder / "parameters.csv")
    rows = {row["parameter"]: writing.describe(row) for row in parameters.to_dict("records")}
    scenarios = writing.write_scenarios(problem, point, folder)
    if front is not None:
        best = front[front["chosen"]].iloc[0]
        rows |= {f"Objective {name}": f"{best[name]:,.6g}" for name in objectives.names}
        if len(objectives.names) > 1:
            write_csv(front, folder / "pareto.csv")
            figures.draw_front(front, objectives.names, folder / "pareto.png")
            rows["Pareto front"] = f"{len(front):,} candidates; the values above are the most balanced one's"
    if problem.data:
        rows |= writing.write_comparison(problem, problem.data, point, folder)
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
