import numpy as np
import pandas as pd
import pytest

import tissue

CURE = {
    "controller.kind": "constant",
    "events.cure": {"when": "x < 0.5", "then": "stop_dosing", "cost": -3},
    "events.relapse": {"when": "x > 0.9*initial_x", "after": "cure", "then": "stop"},
}


def test_events_are_timed_within_a_step_and_end_dosing_then_the_run(treat):
    series, model = treat(CURE)
    metrics = model.metrics()
    assert metrics["cure_time_day"] == pytest.approx(np.log(2) / 0.2, rel=1e-6)
    assert metrics["relapse_time_day"] == pytest.approx(4 + (0.8 + np.log(0.9)) / 0.1, rel=1e-6)
    assert (metrics["total_dose"], series.time_day.max()) == (4, 11)
    cost = (1 - np.exp(-1)) / 0.25 + (1 - np.exp(-0.2)) / 0.05 - 3 * np.exp(-0.2)
    assert metrics["cost"] == pytest.approx(cost, rel=1e-6)


def test_a_cohort_reports_the_share_who_had_an_event(treat):
    _, model = treat({"patients.starts.x": [0.01, 1.0, 2.0, 8.0], "events.large.when": "x > 4"})
    assert model.metrics()["large_share"] == 0.75
    assert model.metrics()["large_time_day"] == pytest.approx(10 * np.log(8) / 3, rel=1e-6)


def test_metrics_sum_up_the_ends_of_steps(treat):
    metrics = {
        take: {"of": "log(x)", "take": take, "until": "10 day"} for take in ("last", "mean", "min", "max")
    }
    found = treat({"metrics": metrics})[1].metrics()
    assert [found[take] for take in metrics] == pytest.approx([1, 0.55, 0.1, 1], rel=1e-6)


def test_rates_may_read_the_time_and_switch(treat):
    series, _ = treat({"rates.x": "t*(t < 2.5)"})
    assert series.x.iloc[-1] == pytest.approx(1 + 2.5**2 / 2, rel=1e-6)


def test_a_blow_up_is_a_clear_error_and_a_failed_run(growth, tmp_path):
    with pytest.raises(tissue.SolverError, match=r"'none', by 3 day: its equations blow up"):
        tissue.run(growth, out=tmp_path / "run", set={"rates.x": "0.4*x^2"})
    assert '"failed"' in (tmp_path / "run/run.json").read_text()


@pytest.mark.parametrize("rate", ["0.37*x^2", "1 + x^2", "exp(x)", "x^3", "30*x", "-1/x", "log(2 - t)"])
@pytest.mark.parametrize("tolerance", [1e-8, 1e-3])
def test_no_singularity_is_stepped_over(treat, rate, tolerance):
    with pytest.raises(tissue.SolverError, match="blow up or are undefined"):
        treat({"rates.x": rate, "cost": False, "tolerance": tolerance})


def test_an_oscillator_crosses_zero_freely(treat):
    series, _ = treat({"variables.y": 0, "rates": {"x": "y", "y": "-x"}})
    np.testing.assert_allclose(series.x, np.cos(series.time_day), atol=1e-6)


def test_an_undefined_metric_is_named(treat):
    with pytest.raises(tissue.SolverError, match=r"metrics\.m is undefined"):
        treat({"metrics.m.of": "log(-x)"})


def test_a_comparison_has_one_table_and_figure_and_repeats_from_its_folder(growth, tmp_path):
    overrides = CURE | {
        "controller": {"kind": ["on_off", "none", "critic"], "on_off": {"signal": "x", "every": "2 day"}},
        "observation": {"noise": {"x": 0.05}, "every": "1 day"},
    }
    run = tissue.run(growth, out=tmp_path / "a", set=overrides)
    table = pd.read_csv(run.folder / "comparison.csv", index_col="controller")
    assert table.index.tolist() == run.comparison.index.tolist() == ["on_off", "none", "critic"]
    assert table.total_dose["on_off"] == run.metrics["total_dose"] > table.total_dose["none"] == 0
    assert "critic" in run.summary()["Metrics"]
    assert (run.folder / "dosing.png").read_bytes().startswith(b"\x89PNG")
    assert np.load(run.folder / "policy.npz", allow_pickle=False)["format"] == 1
    again = tissue.run(run.folder / "scenario.toml", out=tmp_path / "b", threads=1)
    pd.testing.assert_frame_equal(run.series, again.series, check_exact=True)
