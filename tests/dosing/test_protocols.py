import numpy as np
import pytest

import tissue


def under(kind, **options):
    return {"controller": {"kind": kind, kind: options}}


def test_a_constant_dose_gives_the_exact_course_and_cost(treat):
    series, model = treat(under("constant", doses={"u": 0.5}))
    np.testing.assert_allclose(series.x, np.exp(-0.05 * np.arange(31)), rtol=1e-7)
    cost = (1 - np.exp(-3)) / 0.1 + 0.5 * (1 - np.exp(-1.5)) / 0.05
    assert model.metrics() == pytest.approx({"cost": cost, "total_dose": 15}, rel=1e-7)


def test_a_schedule_repeats(treat):
    courses = [{"end": "2 day"}, {"start": "4 day", "end": "5 day", "doses": {"u": 0.25}}]
    series, _ = treat(under("schedule", courses=courses, repeat="1 week"))
    assert series.u[:14].tolist() == [1, 1, 0, 0, 0.25, 0, 0] * 2


def test_on_off_pauses_at_half_and_resumes_at_the_starting_size(treat):
    # Four days on leave exp(-0.8), the first below a half; nine days off pass 0.99 after eight.
    series, _ = treat(under("on_off", signal="3*x", high=0.99))
    assert series.u[:24].tolist() == ([1] * 4 + [0] * 8) * 2


def test_a_trigger_delays_treatment_and_sets_the_reference(treat):
    series, _ = treat(under("on_off", signal="x", high=0.99, start_when="x > 2"))
    assert series.u[:20].tolist() == [0] * 7 + [1] * 4 + [0] * 8 + [1]


def test_absolute_thresholds_are_read_only_at_visits(treat):
    series, _ = treat(
        under("on_off", signal="log(x)", relative_to="nothing", low=-0.5, high=0, every="5 day")
    )
    assert series.u[:14].tolist() == [1] * 5 + [0] * 9


def test_modulation_finds_the_dose_that_holds_the_tumor(treat):
    options = {"signal": "x", "relative_to": "last_visit", "low": 0.99, "high": 1.01, "step": 1 / 6}
    series, _ = treat(under("modulation", **options))
    np.testing.assert_allclose(series.u[:8] * 6, [6, 5, 4, 3, 2, 2, 2, 2])


def test_modulation_climbs_while_the_tumor_is_above_its_start(treat):
    series, _ = treat(under("modulation", signal="x", first=0.0))
    assert series.u[:4].tolist() == [0, 0.25, 0.5, 0.5]  # x is 1, 1.11, 1.13 and 1.08


def test_doses_hold_between_observations(treat):
    series, _ = treat(under("on_off", signal="x") | {"observation.every": 3})
    assert series.u[:7].tolist() == [1] * 6 + [0]


def test_noise_has_its_stated_size_and_leaves_the_patient_alone(growth):
    noise = {"patients.count": 10000, "observation.noise.x": 0.3, "observation.relative_noise.x": 0.2}
    cohort = tissue.build(growth, seed=1, set=noise).arms["none"].cohort
    seen = cohort.observe(np.arange(10000))
    assert seen.var() == pytest.approx(0.09 + np.exp(0.04) * np.expm1(0.04), rel=0.05)
    assert (cohort.state == 1).all()


def test_controllers_meet_the_same_patients_and_noise(treat):
    shared = {"patients": {"count": 5, "spread": {"g": 0.5}}, "observation.noise.x": 0.1}
    twin = {"kind": "on_off", "signal": "x"}
    both, _ = treat(shared | {"controller": {"kind": ["none", "a", "b"], "a": twin, "b": twin}})
    alone = [treat(shared | under("on_off", signal="x"), seed)[0].x for seed in (0, 1)]
    assert both["a.x"].tolist() == both["b.x"].tolist() == alone[0].tolist() != alone[1].tolist()


def test_a_relative_protocol_waits_for_a_positive_signal(treat):
    assert treat(under("on_off", signal="x - 1.15"))[0].u[:3].tolist() == [0, 0, 1]
