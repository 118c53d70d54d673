"""Models whose scales, starts and events are unlike those of the bundled ones."""

import numpy as np
import pytest

import tissue

LEARNERS = ["critic", "value_iteration", "q_learning"]


def costs(treat, overrides, kinds):
    _, model = treat({"controller.kind": kinds, "controller.q_learning.episodes": 2000} | overrides)
    return np.array([row["cost"] for row in model.comparison().values()])


def test_a_drug_in_moles_is_resolved_beside_a_count_of_cells(treat):
    overrides = {
        "duration": "1 day",
        "variables": {"x": 1e9, "gut": 0.0, "blood": 0.0},
        "rates": {"x": "-0.001*x", "gut": "1e-9*u - 3*gut", "blood": "3*gut - 3*blood"},
        "cost": {"rate": "gut", "discount": "0 /day"},
        "controller.kind": "constant",
    }
    series, model = treat(overrides)
    left = np.exp(-3)
    found = [series.gut.iloc[-1], series.blood.iloc[-1], model.metrics()["cost"]]
    np.testing.assert_allclose(
        found, np.array([1 - left, 1 - 4 * left, (2 + left) / 3]) * 1e-9 / 3, rtol=1e-6
    )


def test_learners_find_a_cure_nine_logs_down(treat):
    overrides = {
        "duration": "100 day",
        "variables.x": 1e9,
        "parameters.k": 1.0,
        "cost": {"rate": "0.5*u + 1", "discount": "0.01 /day"},
        "events.cure": {"when": "x < 1", "then": "stop"},
    }
    steady, *learned = costs(treat, overrides, ["constant", *LEARNERS])
    assert max(learned) < 1.02 * steady


def test_learners_train_where_the_patients_start(treat):
    overrides = {"patients.starts.x": [1e-4, 1e-5], "cost.rate": "1e5*x + u"}
    steady, *learned = costs(treat, overrides, ["constant", *LEARNERS])
    assert max(learned) < 0.95 * steady


def test_a_cheap_event_is_no_way_out_of_later_costs(treat):
    overrides = {"events.large": {"when": "x > 1.2", "cost": 1}}
    steady, *learned = costs(treat, overrides, ["constant", *LEARNERS])
    assert max(learned) < 0.8 * steady


def test_a_runaway_at_the_edge_of_its_axes_does_not_spoil_the_critic(treat):
    optimum, critic = costs(treat, {"duration": "200 day"}, ["value_iteration", "critic"])
    assert critic < 1.01 * optimum


def test_optimal_control_refuses_a_cost_that_it_cannot_see(growth):
    overrides = {
        "controller.kind": "optimal_control",
        "cost.rate": "0",
        "events.large": {"when": "x > 2", "cost": 1},
    }
    with pytest.raises(tissue.ScenarioError, match="ignores events"):
        tissue.check(growth, set=overrides)


def test_on_off_gives_nothing_to_a_patient_already_below_low(treat):
    protocol = {"signal": "x", "relative_to": "nothing", "low": 50, "high": 100, "every": 5}
    _, model = treat({"controller": {"kind": "on_off", "on_off": protocol}})
    assert model.metrics()["total_dose"] == 0


@pytest.mark.parametrize("step", ["0.1 day", "0.3 day"])
def test_an_event_at_a_set_time_is_not_a_step_late(treat, step):
    event = {"when": "t >= 0.9", "then": "stop_dosing"}
    _, model = treat(
        {"time_step": step, "duration": "3 day", "controller.kind": "constant", "events.end": event}
    )
    assert model.metrics()["total_dose"] == pytest.approx(0.9)


def test_a_runaway_that_was_stopped_fails_the_lyapunov_check(treat):
    overrides = {"lyapunov.coordinates": ["log(x)"], "events.large": {"when": "x > 4", "then": "stop"}}
    together, alone = (
        treat(overrides | {"patients.starts.x": starts})[1].arms["none"].cohort.outcomes()
        for starts in ([1.0, 0.01], [1.0])
    )
    for name in ("lyapunov_late_distance", "lyapunov_fall_percent"):
        assert together[name][0] == pytest.approx(alone[name][0])
    assert together["lyapunov_late_distance"][0] > 0.1


@pytest.mark.parametrize("size", [1.0, 1e9])
def test_a_threshold_in_the_cost_is_no_blow_up(treat, size):
    _, model = treat({"variables.x": size, "cost.rate": f"0.01*u + 100*(x > {2 * size})"})
    assert model.metrics()["cost"] == pytest.approx(2000 * (2**-0.5 - np.exp(-1.5)), rel=1e-6)


def test_a_switch_in_a_rate_is_no_blow_up(treat):
    series, _ = treat({"variables.y": 0, "rates.y": "1e4*(t > 5.3)"})
    assert series.y.iloc[-1] == pytest.approx(24.7e4, rel=1e-6)


def test_optimal_control_plans_where_the_full_dose_is_undefined(treat):
    overrides = {"variables.y": 1, "rates.y": "0.1*(1 - y) - 0.15*u", "cost.rate": "x + u - 0.1*log(y)"}
    untreated, planned = costs(treat, overrides, ["none", "optimal_control"])
    assert planned < 0.6 * untreated


def test_a_metric_cannot_replace_a_patients_parameter(growth):
    with pytest.raises(tissue.ScenarioError, match="Rename"):
        tissue.check(growth, set={"patients.spread.g": 0.1, "metrics.g.of": "x"})
