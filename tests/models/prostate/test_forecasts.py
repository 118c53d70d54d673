"""The default forecast, and the tasks of `tissue fit prostate`."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import stdtrit

import tissue
from tissue_models.prostate.dynamics import HIGHEST, LOWEST, states_on
from tissue_models.prostate.methods import forecast, replay
from tissue_models.prostate.prior import load_prior
from tissue_models.prostate.records import Record
from tissue_models.prostate.synthetic import synthesize

POPULATION = Path(__file__).parents[4] / "shared" / "data" / "psa" / "population.json"


def record_of(days, psa, treated):
    return Record(
        "p", np.array(days, float), np.array(psa, float), np.array(treated, bool), np.zeros(len(days), bool)
    )


def fit(data, out, **analysis):
    return tissue.fit("prostate", data, out=out, set={f"analysis.{k}": it for k, it in analysis.items()})


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    out = tmp_path_factory.mktemp("synthetic")
    fit([], out, task="synthesize", synthetic={"patients": 15})
    return sorted((out / "records").iterdir())


def test_replay_repeats_the_last_phase_of_its_kind():
    psa = [9, 1, 3, 7, 2, np.nan, np.nan, np.nan]
    record = record_of([0, 100, 150, 200, 300, 350, 450, 550], psa, [1, 0, 0, 1, 0, 0, 1, 1])
    assert replay(record)[5:] == pytest.approx([3, 7, 2])


@pytest.mark.parametrize("method", ["pooled", "paper", "replay"])
def test_a_forecast_ignores_the_schedule_from_its_own_day_on(method):
    record, prior = next(it for it in synthesize(9, 5) if len(it.switches) > 4).cut(1.5), load_prior()
    end = np.searchsorted(record.time, record.switches[3]) + 1
    short = record_of(record.day[:end], record.psa[:end], [*record.treated[: end - 1], False])
    whole, part = forecast(record, prior, method), forecast(short, prior, method)
    np.testing.assert_equal([it[:end] for it in whole[:3]], list(part[:3]))


def test_a_patient_who_follows_the_model_is_recovered_despite_a_slip():
    truth = np.array([[15, 1, 0.1, 0.95, 0.001, 0.996, 0, 0, 1.002, 1.001, 0.08, 1.002, 0.9]]).T
    days = np.arange(0, 1400, 28)
    psa = states_on(truth, days, np.array([280, 560, 840, 1120])).sum(axis=1)[:, 0]
    typed = np.where(days == 700, 100 * psa, psa)
    result = forecast(record_of(days, typed, days // 280 % 2 == 0).cut(1.5), load_prior())
    assert np.abs(np.log1p(result.psa) - np.log1p(psa))[days <= 840].max() < 0.2
    assert ((result.low < psa) & (psa < result.high)).all()
    assert np.median(result.parameters[3]) == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize(
    ("days", "psa", "treated"),
    [
        ([0], [5], [1]),
        ([0, 30, 300, 19_000], [np.nan, 0, np.nan, np.nan], [0, 1, 0, 0]),
        ([0, 90, 180, 270, 9000], [900, 400, 2000, 9000, np.nan], [1, 1, 1, 1, 1]),
    ],
)
def test_odd_records_give_ordered_finite_forecasts(days, psa, treated):
    result = forecast(record_of(days, psa, treated), load_prior())
    assert ((result.low >= 0) & (result.low <= result.psa) & (result.psa <= result.high)).all()
    assert result.high.max() <= 1e5


def test_outputs_have_every_row_and_no_date_and_survive_a_bad_file(cohort, tmp_path):
    (bad := tmp_path / "bad.txt").write_text("7,,,,2001/3/5,,1,1,9100,12\n")
    (named := tmp_path / "named.csv").write_text("patient,date,psa,treatment\n=../$^$,2001-03-05,<5,1\n")
    rows = fit([bad, cohort[0], named], out := tmp_path / "out", cycles=1.5)
    assert "bad.txt, line 1" in rows["Skipped"] and "not for clinical" in rows["Notice"]
    table, given = pd.read_csv(out / "forecast.csv"), pd.read_csv(cohort[0], header=None)
    assert list(table)[:6] == ["patient", "day", "psa_observed", "psa", "psa_low", "psa_high"]
    assert table.day.tolist() == [*sorted(given[8]), 0] and table.patient.iloc[-1] == "'=../$^$"
    assert table.psa_observed.isna().sum() == given[4].isna().sum() and table.psa_high.notna().all()
    assert pd.read_csv(out / "parameters.csv").filter(like="p_type").sum(axis=1).tolist() == pytest.approx(
        [1, 1]
    )
    assert len(list((out / "figures").iterdir())) == 2
    assert not any(re.search(r"(199|200)\d[-/]", path.read_text()) for path in out.glob("*.*"))


def test_schedules_are_compared_as_a_run_of_the_fitted_patient_would(cohort, tmp_path):
    fit(cohort[0], tmp_path / "a", method="paper", task="compare", start="first_visit")
    fit(cohort[0], tmp_path / "b", method="paper", figures=False)
    p = pd.read_csv(tmp_path / "b" / "parameters.csv").iloc[0].iloc[2:15]
    keys = {f"{'variables' if name[0] == 'x' else 'parameters'}.{name}": it for name, it in p.items()}
    model = tissue.build("prostate", set=keys)
    while model.running:
        model.step()
    for row in pd.read_csv(tmp_path / "a" / "schedules.csv").itertuples():
        ran = model.comparison()[row.controller]
        assert row.progression_free_days == (ran["progression_time_day"] or 3640)
        assert row.treatment_days == ran["total_dose"]
    fit(cohort[0], tmp_path / "c", task="compare", cycles=1.5)
    both = pd.read_csv(tmp_path / "c" / "schedules.csv").set_index("controller")
    assert (both.treatment_days_low < both.treatment_days_high).all()
    assert both.treatment_days["continuous"] == both.progression_free_days["continuous"]


def test_the_papers_tables_count_every_patient(cohort, tmp_path):
    fit(cohort[:5], tmp_path / "a", task="agreement", outcomes_file=cohort[0].parents[1] / "outcomes.csv")
    fit(cohort[:5], tmp_path / "b", task="lead_in")
    for folder, tables in (("a", 8), ("b", 1)):
        counts = pd.read_csv(tmp_path / folder / "agreement.csv").set_index(["rows", "columns"])
        assert counts.filter(like="type_").sum(axis=1).groupby(level=[0, 1]).sum().tolist() == [5] * tables


def test_outcomes_are_matched_in_any_letter_case(cohort, tmp_path):
    (file := tmp_path / "outcomes.csv").write_text("ID;Outcome\nSYNTHETIC-001;Well\nsynthetic-002;NA\n")
    fit(cohort[:2], tmp_path / "a", task="agreement", outcomes_file=file)
    assert pd.read_csv(tmp_path / "a" / "types.csv").outcome.fillna("").tolist() == ["well", ""]
    assert "synthetic-002,False,gives no outcome" in (tmp_path / "a" / "notes.csv").read_text()


@pytest.mark.skipif(not POPULATION.exists(), reason="the population's summary is absent")
def test_the_shipped_prior_follows_from_the_populations_summary():
    summary, prior = json.loads(POPULATION.read_text()), load_prior()
    covariance = np.outer(prior.deviation, prior.deviation) * prior.correlation
    assert prior.mean == pytest.approx(summary["mean"], rel=1e-5)
    assert covariance == pytest.approx(np.array(summary["covariance"]), rel=0.01)
    reach = stdtrit(4, 0.95) / stdtrit(4, 0.75)
    for i, name in enumerate(summary["names"]):
        power = 1 if LOWEST[i] else 4  # amounts and transfers are skewed
        low, middle, high = np.array(summary["quartiles"][name]) ** (1 / power)
        roots = [middle + reach * (low - middle), low, middle, high, middle + reach * (high - middle)]
        expected = np.clip(roots, 0, None) ** power
        if power > 1:
            expected[4] = prior.mean[i] + 2 * prior.deviation[i]
        expected = expected.clip(LOWEST[i], HIGHEST[i])
        assert prior.percentiles[name] == pytest.approx(expected, rel=1e-4 if LOWEST[i] else 0.01)


def test_the_synthetic_cohort_has_the_trials_cycles():
    """The quartiles of the Canadian trial, to which it is calibrated."""
    records = synthesize(120, 2)
    lengths = [np.diff(it.starts) for it in records]
    on, off = (np.concatenate([it[kind::2] for it in lengths]) for kind in (0, 1))
    assert np.percentile(on, [25, 50, 75]) == pytest.approx([276, 285, 300], rel=0.03)
    assert np.percentile(off, [25, 50, 75]) == pytest.approx([182, 249, 398], rel=0.2)
    assert np.mean([np.isnan(it.psa).mean() for it in records]) == pytest.approx(0.29, abs=0.02)


def test_a_built_prior_follows_its_cohort(tmp_path):
    scaled = [replace(it.cut(1.5), psa=5 * it.cut(1.5).psa) for it in synthesize(15, 4)]
    parts = [pd.DataFrame({"id": r.patient, "day": r.day, "psa": r.psa, "adt": r.treated}) for r in scaled]
    pd.concat(parts).to_csv(data := tmp_path / "all.csv", index=False)
    fit(data, tmp_path / "out", task="prior")
    built, shipped = load_prior(tmp_path / "out" / "prior.json"), load_prior()
    assert built.percentiles["x1"][2] > 2.5 * shipped.percentiles["x1"][2]
    assert built.mean[0] > 2 * shipped.mean[0] and built.cycles.restart_psa > 1.5 * shipped.cycles.restart_psa
    with pytest.raises(tissue.TissueError, match="not a prior"):
        fit(data, tmp_path / "other", prior_file=data)


def test_a_backtest_scores_what_the_forecast_gives(cohort, tmp_path):
    fit(cohort[:2], tmp_path / "a", task="backtest")
    fit(cohort[:2], tmp_path / "b", cycles=1.5, figures=False)
    rows = pd.read_csv(tmp_path / "b" / "forecast.csv").query("is_forecast").dropna()
    errors = (rows.psa - rows.psa_observed).abs().groupby(rows.patient).mean()
    scores = pd.read_csv(tmp_path / "a" / "backtest.csv").query("method == 'pooled'")
    assert len(errors) and scores.mae.tolist() == pytest.approx(errors.tolist(), abs=1e-3)


@pytest.mark.slow
def test_the_default_beats_replay_and_the_paper_on_a_held_out_cohort(tmp_path):
    tissue.fit("prostate", [], out=tmp_path / "a", set={"analysis.task": "synthesize", "seed": 101})
    fit(tmp_path / "a" / "records", tmp_path / "b", task="backtest")
    summary = pd.read_csv(tmp_path / "b" / "summary.csv").set_index("method")
    assert summary.median_rmse_log.idxmin() == "pooled" and 0.85 <= summary.coverage["pooled"] <= 0.95
