from pathlib import Path

import numpy as np
import pytest

import tissue

EXAMPLE = Path(__file__).parents[3] / "docs/examples/kirschner_panetta.toml"
STARTS = {"patients.starts": {"T": [1, 0.5, 0.25, 0.1, 0.05], "I": [0.7, 1, 1.3]}}
OFF = {"patients": {"count": 40, "spread": dict.fromkeys("rbck", 0.2)}}
GROWTHS = ["immunotherapy", "immunotherapy_gompertz"]


def treat(scenario, overrides=None, seed=0):
    model = tissue.build(scenario, seed=seed, set=overrides)
    while model.running:
        model.step()
    return model


def outcomes(model):
    return next(iter(model.arms.values())).cohort.outcomes()


def steady(days, **doses):
    return {
        "duration": f"{days} day",
        "events": False,
        "controller": {"kind": "steady", "steady": {"kind": "constant", "doses": doses}},
    }


@pytest.mark.parametrize(
    ("scenario", "overrides", "expected"),
    [
        ("chemotherapy", steady(150), [0.43614624, 0.56395134, 0.43571812]),
        ("chemotherapy", steady(10, v=1), [0.73111461, 0.19820210, 0.62017336, 1 - np.exp(-10)]),
        ("chemotherapy", steady(150, v=1), [0.93678789, 5.087762e-8, 1.01095448]),
        ("chemotherapy", steady(50, v=0.5), [0.86208969, 0.09291148, 0.86561252]),
        ("chemotherapy", steady(50, v=1) | {"definitions.kill": "M"}, [0.89471519, 0.00465003, 0.81266153]),
        ("chemotherapy_elderly", steady(50), [0.22497462, 0.78063207, 0.20568653]),
        ("chemotherapy_elderly", steady(150, v=1), [0.43211874, 0.50467058, 0.24247648]),
        (
            "chemotherapy_elderly",
            steady(10, v=1, w=1),
            [0.68315295, 0.24797968, 0.55002341, 0.9999546, 0.12372087],
        ),
        ("immunotherapy", steady(10), [35.97321739, 0.03985139]),
        ("immunotherapy", steady(10, u=0.5), [1.20189050, 0.84516808]),
        ("immunotherapy", steady(10, u=1), [0.05357604, 1.40259124]),
        ("immunotherapy_gompertz", steady(10), [0.62373826, 0.82999989]),
        ("immunotherapy_gompertz", steady(10, u=1), [0.02148575, 1.42573785]),
        (EXAMPLE, steady(100) | {"parameters.c": 0.035}, [38128.07, 1595.825, 11842.03]),
        (EXAMPLE, steady(50), [754.744, 7779.205, 327.952]),
        (EXAMPLE, steady(100), [109547.6, 23911.97, 52845.21]),
        (EXAMPLE, steady(100, s1=600), [19052.46, 75.39996, 668.4543]),
    ],
)
def test_trajectories_match_the_reference(scenario, overrides, expected):
    state = treat(scenario, overrides).arms["steady"].cohort.state[0]
    np.testing.assert_allclose(state[: len(expected)], expected, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize(("days", "cure"), [(9, None), (10, 90.626), (15, 58.878), (300, 56.421)])
def test_a_pulse_of_chemotherapy_must_last_ten_days(days, cure):
    controller = {"kind": "schedule", "schedule": {"courses": [{"end": f"{days} day"}]}}
    assert treat("chemotherapy", {"controller": controller}).metrics()["cure_time_day"] == pytest.approx(
        cure, abs=1e-3
    )


@pytest.mark.parametrize("seeds", [1, pytest.param(20, marks=pytest.mark.slow)])
def test_the_default_learner_cures_with_little_drug(seeds):
    results = [treat("chemotherapy", seed=seed).metrics() for seed in range(seeds)]
    assert all(
        it["cure_time_day"] and not it["relapse_time_day"] and it["final_tumor"] < 1e-6 for it in results
    )
    assert np.median([it["total_dose"] for it in results]) <= 16


@pytest.mark.parametrize(
    "places", [(), ("controller.paper",), ("observation",), ("controller.paper", "observation")]
)
def test_the_papers_learner_cures_with_much_drug_despite_noise(places):
    noise = {f"{place}.noise": {"T": 0.003, "I": 0.0185} for place in places}
    metrics = treat("chemotherapy", {"controller.kind": "paper"} | noise).metrics()
    assert metrics["cure_time_day"] < 100 and metrics["total_dose"] > 35


def test_noise_in_training_changes_what_is_learned():
    small = {"controller.kind": "paper", "controller.paper.episodes": 200}
    clean, again, noisy = (
        tissue.build("chemotherapy", seed=0, set=small | {"controller.paper.noise.T": noise})
        .arms["paper"]
        .controller.q
        for noise in (0, 0, 0.01)
    )
    assert (clean == again).all() and (clean != noisy).any()


@pytest.mark.parametrize(("horizon", "least"), [(75, 10.99), (100, 9.43)])
def test_optimal_control_finds_the_least_drug(horizon, least):
    controller = {"kind": "optimal_control", "optimal_control": {"horizon": f"{horizon} day"}}
    metrics = treat("chemotherapy", {"controller": controller}).metrics()
    assert (metrics["total_dose"], metrics["cure_time_day"]) == pytest.approx((least, horizon), abs=0.01)


def test_the_elderly_patient_needs_both_therapies():
    kinds = ["q_learning", "constant", "chemotherapy_alone", "immunotherapy_alone"]
    learned, both, *alone = treat("chemotherapy_elderly", {"controller.kind": kinds}).comparison().values()
    assert both["cure_time_day"] == pytest.approx(65.611, abs=1e-3)
    assert learned["final_tumor"] < 1e-6 and learned["total_dose_v"] < both["total_dose_v"] / 2
    assert all(it["cure_time_day"] is None and it["final_tumor"] > 0.4 for it in alone)


def test_follow_up_shows_the_elderly_patient_relapse_after_strong_chemotherapy():
    strong = {"definitions.kill": "M", "doses.v.max": 10, "controller.chemotherapy_alone.doses.v": 10}
    metrics = treat("chemotherapy_elderly", strong | {"controller.kind": "chemotherapy_alone"}).metrics()
    assert metrics["cure_time_day"] < metrics["relapse_time_day"] and metrics["final_tumor"] > 0.7


@pytest.fixture(scope="module", params=GROWTHS)
def optimum(request):
    return request.param, outcomes(treat(request.param, STARTS | {"controller.kind": "value_iteration"}))[
        "cost"
    ]


def test_the_grid_optimum_matches_the_reference(optimum):
    expected = {
        "immunotherapy": [3.635853, 1.048952, 0.428299, 0.247908, 0.209562],
        "immunotherapy_gompertz": [1.930457, 0.732618, 0.392691, 0.274997, 0.244766],
    }
    np.testing.assert_allclose(optimum[1][1::3], expected[optimum[0]], rtol=1e-4)


@pytest.mark.parametrize("hidden", [[], [12, 12]])
def test_the_unguarded_critic_is_near_the_optimum_and_stable(optimum, hidden):
    found = outcomes(treat(optimum[0], STARTS | {"controller.critic": {"guard": False, "hidden": hidden}}))
    assert -1e-4 < np.mean(found["cost"] / optimum[1] - 1) < 0.003
    assert found["lyapunov_late_distance"].max() < 0.1 and found["lyapunov_fall_percent"].mean() > 95


def test_the_guarded_critic_meets_three_figures_together(optimum):
    metrics = treat(optimum[0]).metrics()
    assert metrics["cost"] < 1.03 * optimum[1][1]
    assert metrics["suppression_percent"] >= 95 and metrics["mean_dose"] <= 0.58
    assert metrics["immune_stability_percent"] >= 93


def test_the_comparators_come_close_on_the_nominal_patient(optimum):
    kinds = {
        "controller.kind": ["adaptive_control", "optimal_control", "q_learning"],
    }
    costs = [row["cost"] / optimum[1][1] for row in treat(optimum[0], kinds).comparison().values()]
    assert costs[:2] == pytest.approx([1, 1], abs=5e-4) and costs[2] < 1.02


@pytest.mark.parametrize("scenario", GROWTHS)
def test_the_critic_suppresses_patients_whom_it_was_not_trained_on(scenario):
    model = treat(scenario, OFF | {"controller.critic.guard": False})
    assert (outcomes(model)["suppression_percent"] >= 95).sum() >= 38
    critic = model.arms["critic"].controller
    assert (critic.weights != critic.critic.weights).any(axis=1).all()


def test_adaptation_learns_a_patients_growth_rate():
    model = treat(
        "immunotherapy",
        {"patients": {"count": 4, "spread": {"r": 0.2}}, "controller.kind": ["critic", "adaptive_control"]},
    )
    critic, cohort = model.arms["critic"]
    excess = (cohort.own_parameters["r"] - 0.45) * 0.5
    np.testing.assert_allclose(critic.drift[:, 0] * np.log(2 / 0.003), excess, rtol=0.02)
    np.testing.assert_allclose(np.log(model.arms["adaptive_control"].cohort.state[:, 0]), -3.63, atol=1e-3)


def test_the_lyapunov_check_fails_for_a_course_that_never_settles():
    controller = {"kind": "on_off", "on_off": {"signal": "T", "low": 0.1, "high": 0.5}}
    metrics = treat("immunotherapy", {"controller": controller}).metrics()
    assert metrics["lyapunov_fall_percent"] < 70 and metrics["lyapunov_late_distance"] > 0.5


def test_every_learner_works_on_a_users_model_with_no_options():
    kinds = ["constant", "critic", "q_learning", "value_iteration", "optimal_control"]
    model = treat(EXAMPLE, {"controller.kind": kinds, "controller.q_learning.episodes": 4000})
    steady_cost, *costs = (row["cost"] for row in model.comparison().values())
    assert max(costs) < 0.85 * steady_cost and costs[-1] == min(costs)
