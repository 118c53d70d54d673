import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tissue
from tissue.studies.sweeping.design import Design
from tissue.studies.sweeping.intervals import summarize
from tissue.studies.sweeping.response import fit_response
from tissue.studies.sweeping.sensitivity import sensitivity
from tissue.studies.sweeping.survival import kaplan_meier

INDEX = ["run", "level", "sample", "seed", "controller"]


def test_intervals_are_students_and_differences_are_paired():
    rng = np.random.default_rng(0)
    first = rng.normal(10, 3, 8)
    second = first + rng.normal(1, 0.1, 8)
    index = pd.MultiIndex.from_tuples(
        [(0, level, 0, seed, "") for level in (0, 1) for seed in range(8)], names=INDEX
    )
    row = summarize(pd.DataFrame({"size": [*first, *second]}, index)).iloc[1]
    assert (row["mean_low"], row["mean_high"]) == pytest.approx(
        stats.ttest_1samp(second, 0).confidence_interval()
    )
    paired = stats.ttest_rel(second, first).confidence_interval()
    assert (row["difference_low"], row["difference_high"]) == pytest.approx(paired)


@pytest.mark.filterwarnings("ignore:The confidence interval is undefined")
def test_kaplan_meier_matches_scipy():
    rng = np.random.default_rng(1)
    times, observed = rng.integers(1, 30, 60).astype(float), rng.random(60) < 0.6
    who = {"event": "e", "level": 0, "controller": "", "sample": 0, "seed": 1, "patient": range(60)}
    curves, events = kaplan_meier(pd.DataFrame(who | {"time": times, "observed": observed}))
    reference = stats.ecdf(stats.CensoredData.right_censored(times, ~observed)).sf
    np.testing.assert_allclose(curves["event_free"], reference.evaluate(curves["time"]))
    inside, band = (
        curves[curves["event_free"].between(0.01, 0.99)],
        reference.confidence_interval(method="log-log"),
    )
    np.testing.assert_allclose(inside["event_free_low"], band.low.evaluate(inside["time"]))
    np.testing.assert_allclose(inside["event_free_high"], band.high.evaluate(inside["time"]))
    assert events["median"][0] == reference.quantiles[reference.probabilities <= 0.5][0]


def test_an_ic50_interval_holds_the_truth_about_as_often_as_it_says():
    rng, doses = np.random.default_rng(2), np.repeat([0, 0.1, 0.3, 1, 3, 10, 30, 100], 3)
    fits = [
        fit_response(doses, 20 + 80 / (1 + (doses / 2.5) ** 1.5) + rng.normal(0, 3, 24)) for _ in range(40)
    ]
    assert 34 <= sum(it["ic50_low"] < 2.5 < it["ic50_high"] for it in fits) <= 40
    assert np.median([it["absolute_ic50"] for it in fits]) == pytest.approx(
        2.5 * (5 / 3) ** (2 / 3), rel=0.05
    )


def test_no_ic50_is_made_up():
    doses = np.array([0, 1, 2, 4, 8.0])
    assert "above" in fit_response(doses, 100 / (1 + doses / 500))["note"]
    assert "ic50" not in fit_response(np.tile(doses, 6), np.random.default_rng(0).normal(5, 1, 30))


@pytest.mark.parametrize("method", ["saltelli", "lhs"])
def test_sensitivity_of_the_ishigami_function(method):
    design = Design(dict.fromkeys("abc", "0..1"), {"seed": 1}, samples=1024, method=method, replicates=1)
    a, b, c = (np.pi * (2 * design.shares - 1)).T
    index = pd.MultiIndex.from_tuples([(n, 0, n, 1, "") for n in range(len(a))], names=INDEX)
    metrics = pd.DataFrame({"y": np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)}, index)
    table = sensitivity(design, metrics.drop(index[7]))  # a run that failed
    np.testing.assert_allclose(table["first_order"], [0.314, 0.442, 0], atol=0.06)
    if method == "saltelli":
        np.testing.assert_allclose(table["total"], [0.558, 0.442, 0.244], atol=0.03)


def test_a_sweep_of_doses_gives_the_ic50_and_censored_event_times(write, tmp_path, exact):
    events = {"large": {"when": "V > 100", "then": "stop"}, "huge": {"when": "V > 990"}}
    scenario = write(
        {"events": events, "metrics": {"size": False, "spared": {"of": "half/(half + u)", "take": "min"}}}
    )
    doses = [0, 0.5, 2, 8, 50]
    sweep = tissue.sweep(
        scenario,
        out=tmp_path / "s",
        vary={"controller.constant.doses.u": doses},
        workers=1,
        measures=["spared"],
    )
    assert sweep.table("dose_response")["ic50"][0] == pytest.approx(4, rel=1e-4)
    times = sweep.table("events").query("event == 'large'")
    np.testing.assert_allclose(exact(times["median_day"][:3], np.array(doses[:3])), 100, rtol=1e-4)
    assert list(times["events"]) == [1, 1, 1, 0, 0]
    assert times["gain_day"].iloc[-1] == pytest.approx(24 - times["median_day"].iloc[0])
    censored = sweep.table("survival").query("event == 'huge' and censored > 0")["time_day"]
    np.testing.assert_allclose(censored, times["median_day"].fillna(24))
    assert {it.stem for it in sweep.folder.glob("*.png")} == {
        "metrics",
        "series",
        "dose_response",
        "survival",
    }
