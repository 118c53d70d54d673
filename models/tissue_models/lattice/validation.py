"""`tissue validate`: the tissue grown under each learner, held against reference curves."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from scipy.optimize import least_squares
from threadpoolctl import threadpool_limits

from tissue.dosing.figures import color, panels, save
from tissue.dosing.model import write_table
from tissue.equations.expression import evaluate, parse
from tissue.errors import ScenarioError, blame, require_known
from tissue.kernels import Array
from tissue.lattice.model import LatticeModel
from tissue.scenario.base import Progress
from tissue.workers import Workers
from tissue_learning.lookup import Lookup
from tissue_learning.qlearning import early_stops_allowed
from tissue_learning.rivals import Rival, rivals
from tissue_models.lattice.reuse import training_scenario
from tissue_models.lattice.settings import Curve, LearnedTissue
from tissue_models.lattice.training import explore, tune

MEASURES = ["rmse", "mad", "mape_percent"]


class Reference:
    def __init__(self, curve: Curve, key: str) -> None:
        self.column, self.parameters = curve.of, curve.parameters
        with blame(f"{key}.formula"):
            self._formula = parse(curve.formula, ["time_h", "time_d", *curve.parameters])

    def at(self, hours: Array, parameters: dict[str, float] | None = None) -> Array:
        values = (parameters or self.parameters) | {"time_h": hours, "time_d": hours / 24}
        with np.errstate(all="ignore"):
            return np.asarray(evaluate(self._formula, values) + np.zeros(len(hours)))

    def fit(self, hours: Array, series: Array) -> dict[str, float]:
        """The parameters that bring the curve nearest to `series`, searched from the stated ones."""

        def residuals(trial: Array) -> Array:
            return np.nan_to_num(
                self.at(hours, dict(zip(self.parameters, trial, strict=True))) - series, nan=1e30
            ).clip(-1e30, 1e30)

        start = np.array(list(self.parameters.values()))
        best = (
            least_squares(residuals, start, x_scale=np.where(start, np.abs(start), 1)).x
            if len(start)
            else start
        )
        return dict(zip(self.parameters, best.tolist(), strict=True))


def errors(series: Array, curve: Array) -> dict[str, float]:
    """MAD is the mean absolute difference. MAPE is relative to the curve, where that is not zero."""
    misses, known = np.abs(series - curve), curve != 0
    relative = 100 * float(np.mean(misses[known] / np.abs(curve[known]))) if known.any() else np.nan
    return dict(
        zip(MEASURES, (float(np.sqrt(np.mean(misses**2))), float(misses.mean()), relative), strict=True)
    )


def _learners(settings: LearnedTissue, seed: int, workers: Workers) -> dict[str, dict[str, Rival]]:
    """By learner, the values of each type that had anything to learn from."""
    scenario = training_scenario(settings)
    scenario.policy.training.seed = seed
    apprentices, found = explore(scenario, workers, lambda *_: None), dict[str, dict[str, Rival]]()
    policy = tune(apprentices, scenario, workers, lambda *_: None)
    for name, apprentice in apprentices.items():
        if lesson := apprentice.learner.lesson():
            for learner, rival in rivals(policy.ensembles[name], lesson, seed).items():
                found.setdefault(learner, {})[name] = rival
    return found


def _grow(
    settings: LearnedTissue, seed: int, values: dict[str, Rival], workers: Workers
) -> Iterator[dict[str, float]]:
    model = LatticeModel(settings.model_copy(update={"seed": seed}), workers)
    for name, rival in values.items():
        model.decisions[name].policy = Lookup(rival)
    model.start()
    yield model.observe()
    while model.running:
        model.step()
        if model.tick % settings.record_ticks == 0:
            yield model.observe()


def compare_learners(
    settings: LearnedTissue, seeds: range, out: Path, workers: Workers, progress: Progress
) -> dict[str, str]:
    references = {name: Reference(curve, f"curves.{name}") for name, curve in settings.curves.items()}
    for name, reference in references.items():
        require_known(reference.column, settings.variable_names, "column of the series", f"curves.{name}.of")
        if not np.isfinite(reference.at(np.linspace(0, settings.duration, 50))).all():
            raise ScenarioError(
                f"curves.{name}.formula", "is infinite or undefined within the duration. Check it."
            )
    if not settings.learners:
        raise ScenarioError("rules", "no cell type has rules, so there is nothing to learn. Add some.")
    columns = list(dict.fromkeys(["time_h", *(it.column for it in references.values())]))
    runs, scores = [], list[dict[str, Any]]()
    for number, seed in enumerate(seeds):
        progress("Training and growing", number, len(seeds))
        with threadpool_limits(1), early_stops_allowed():
            for learner, values in _learners(settings, seed, workers).items():
                series = pd.DataFrame(_grow(settings, seed, values, workers))[columns]
                runs.append(series.assign(learner=learner, seed=seed)[["learner", "seed", *columns]])
                run = {
                    "learner": learner,
                    "seed": seed,
                    "least_f_measure": min(it.f_measure for it in values.values()),
                }
                for name, reference in references.items():
                    hours, grown = series.time_h.to_numpy(), series[reference.column].to_numpy(float)
                    for against, parameters in (
                        ("stated", reference.parameters),
                        ("fitted", reference.fit(hours, grown)),
                    ):
                        misses = errors(grown, reference.at(hours, parameters))
                        named = {f"{name}.{key}": value for key, value in parameters.items()}
                        scores.append(run | {"curve": name, "against": against} | misses | named)
                # As it goes, so that an interruption keeps the runs that are done.
                write_table(pd.concat(runs), out / "series.csv")
                write_table(pd.DataFrame(scores), out / "errors.csv")
    progress("Training and growing", len(seeds), len(seeds))
    ranking = _rank(pd.DataFrame(scores))
    write_table(ranking.reset_index(), out / "ranking.csv")
    _draw(pd.concat(runs), references, out)
    shown = ranking[["mean_rank", "least_f_measure", *(f"{name}_mape_percent" for name in references)]]
    return {
        "Ranking": shown.set_axis(["rank", "F", *references], axis=1)
        .rename_axis(None)
        .to_string(float_format="{:.2f}".format),
        "": "Under each curve is its MAPE in %. All are means over the seeds.",
        "Results": f"{out}: {', '.join(sorted(path.name for path in out.iterdir()))}",
    }


def _rank(scores: pd.DataFrame) -> pd.DataFrame:
    """Means over the seeds, best first. A learner is ranked on each seed, stated curve and measure."""
    stated = scores[scores.against == "stated"]
    ranks = stated.groupby(["seed", "curve"])[MEASURES].rank().mean(axis=1).groupby(stated.learner).mean()
    table = stated.pivot_table(MEASURES, "learner", "curve", dropna=False)
    table.columns = [f"{curve}_{measure}" for measure, curve in table.columns]
    least = stated.groupby("learner").least_f_measure.mean()
    return pd.concat([ranks.rename("mean_rank"), least, table.sort_index(axis=1)], axis=1).sort_values(
        "mean_rank"
    )


def _draw(runs: pd.DataFrame, references: dict[str, Reference], out: Path) -> None:
    figure, axes = panels(len(references), 3, (4.2, 3.4))
    learners = list(runs.learner.unique())
    for (name, reference), panel in zip(references.items(), axes, strict=True):
        for number, learner in enumerate(learners):
            course = (
                runs[runs.learner == learner].groupby("time_h")[reference.column].agg(["mean", "min", "max"])
            )
            panel.plot(course.index / 24, course["mean"], color=color(number), zorder=3 - number / 100)
            panel.fill_between(
                course.index / 24, course["min"], course["max"], color=color(number), alpha=0.12, lw=0
            )
        panel.plot(course.index / 24, reference.at(course.index.to_numpy()), "k--", zorder=4)
        panel.set(title=name, xlabel="time (day)", ylabel=reference.column)
    legend = [Line2D([], [], color=color(number), label=it) for number, it in enumerate(learners)]
    legend.append(Line2D([], [], color="k", ls="--", label="reference"))
    save(figure, out / "validation.png", "Each learner's mean and range over the seeds", legend)
