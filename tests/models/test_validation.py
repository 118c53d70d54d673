"""`tissue validate`, and the measures that it reports."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import tissue
from tissue.scenario.loading import load
from tissue.studies.validation import validate
from tissue_models.lattice.validation import Reference, errors


def test_the_measures_are_scikit_learns():
    curve, series = np.random.default_rng(0).uniform(1, 9, (2, 50))
    expected = [
        metrics.root_mean_squared_error(curve, series),
        metrics.mean_absolute_error(curve, series),
        100 * metrics.mean_absolute_percentage_error(curve, series),
    ]
    assert list(errors(series, curve).values()) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "last"), [("gompertz", 29_367), ("vessel_length", 53_278), ("branching", 23.8)]
)
def test_a_curve_reaches_the_papers_value_and_its_parameters_can_be_found_again(name, last):
    reference, hours = Reference(load("vascular_tumor").curves[name], ""), np.arange(505.0)
    assert reference.at(hours)[-1] == pytest.approx(last, rel=2e-3)
    other = {key: 1.2 * value for key, value in reference.parameters.items()}
    assert reference.fit(hours, reference.at(hours, other)) == pytest.approx(other, rel=1e-4)


def test_every_learner_is_grown_and_ranked(tmp_path):
    changes = {
        "duration": "48 h",
        "policy.training": {"episodes": 1, "steps": 60, "samples": 90, "population": 4, "generations": 1},
        "curves.growth": {
            "of": "cancer",
            "formula": "n * exp(r * time_d)",
            "parameters": {"n": 450, "r": 0.1},
        },
    }
    validate("go_or_grow", out=tmp_path, seeds=2, set=changes)
    series, scores, ranking = (
        pd.read_csv(tmp_path / f"{name}.csv") for name in ("series", "errors", "ranking")
    )
    assert set(ranking.learner) == {"ensemble", "rbf", "poly", "sigmoid", "untuned_svm", "mlp", "tree"}
    assert ranking.mean_rank.sum() == pytest.approx(28)
    assert (scores.mad <= scores.rmse).all()
    by_curve = scores.pivot(index=["learner", "seed"], columns="against", values="rmse")
    assert (by_curve.fitted <= by_curve.stated).all()
    one = series.query("learner == 'tree' and seed == 2")
    assert by_curve.stated["tree", 2] == pytest.approx(
        metrics.root_mean_squared_error(one.cancer, 450 * np.exp(one.time_h / 240))
    )


def test_a_scenario_with_no_curves_is_refused(tmp_path):
    with pytest.raises(tissue.TissueError, match="curves: missing"):
        validate("chemotherapy", out=tmp_path)
