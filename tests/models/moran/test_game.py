import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.stats import entropy

import tissue
from tissue.scenario.loading import load
from tissue_learning.chains import accumulate
from tissue_models.moran import paths, policies
from tissue_models.moran.game import Game, shifts_within
from tissue_models.moran.settings import Rules


def play(overrides, seed=0):
    model = tissue.build("resistance_game", seed=seed, set=overrides)
    while model.running:
        model.step()
    return model


@pytest.fixture(scope="module")
def game():
    return load("resistance_game").chain


def test_the_states(game):
    assert (len(game.counts), game.edge.sum(), game.target.sum(), len(game.starts)) == (5151, 300, 42, 4809)
    assert len(shifts_within(9)) == 270


ONE_STEP = {
    (10, 45, 45, 0, 0): ".04354839 .04354839 .05806452 .19596774 .05806452 .19596774 .40483871",
    (45, 10, 45, 0, 1): ".07603878 .18698061 .04155125 .04155125 .18698061 .07603878 .39085873",
    (45, 45, 10, 1, 0): ".18698061 .07603878 .18698061 .07603878 .04155125 .04155125 .39085873",
    (80, 10, 10, 0.5, 0.5): ".09868173 .09868173 .07532957 .01233522 .07532957 .01233522 .62730697",
}


@pytest.mark.parametrize("case", ONE_STEP)
def test_one_step(game, case):
    chances = game.chances(np.array(case[3:]), game.number([case[:3]]))[0]
    np.testing.assert_allclose(chances, np.array(ONE_STEP[case].split(), float), atol=1e-8)


@settings(derandomize=True, deadline=None, database=None, max_examples=20)
@given(st.integers(5, 40), st.integers(0, 1000))
def test_any_game_is_a_chain_that_keeps_its_cells(cells, seed):
    rng = np.random.default_rng(seed)
    game = Game(
        Rules(cells=cells, payoff=rng.uniform(0.1, 5, (3, 3)).tolist(), dose_set=rng.random((2, 2)).tolist())
    )
    chances = game.chances_by_action()
    np.testing.assert_allclose(chances.sum(axis=2), 1)
    assert (game.counts.sum(axis=1) == cells).all() and chances.min() >= 0
    revived = ((game.counts[game.successors] > 0) & (game.counts[:, None] == 0)).any(axis=2)
    assert not chances[:, revived].any()
    points = rng.dirichlet([1, 1, 1], 30) * cells
    assert (game.number(points) == np.linalg.norm(points[:, None] - game.counts, axis=2).argmin(axis=1)).all()


def test_exact_success_matches_the_reference_and_simulation_agrees():
    expected = {"none": 0.11271609, "c1_only": 0.08644352, "c2_only": 0.08644352, "random": 0.16483153}
    expected |= {"six_zone": 0.82873454, "optimal": 0.87677921}
    compared = play({"controller.kind": list(expected), "patients.count": 4000}).comparison()
    for name, row in compared.items():
        assert row["exact"] and row["success_probability"] == pytest.approx(expected[name], abs=1e-8)
        assert abs(row["simulated_success"] - expected[name]) < 3.5 * row["standard_error"]
        assert row["total_dose"] == pytest.approx(row["expected_dose"], rel=0.08)
    assert compared["optimal"]["expected_steps"] == pytest.approx(513.983, abs=1e-3)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"controller.kind": "six_zone", "patients.start": [10, 80, 10]}, 0.784367),
        *(
            ({"controller": {"kind": "value_iteration", "value_iteration": {"reward": name}}}, success)
            for name, success in [
                ("two_region", 0.8495),
                ("three_region", 0.8490),
                ("four_region", 0.8496),
                ("edge", 0.8725),
                ("band", 0.8747),
            ]
        ),
    ],
)
def test_other_exact_values(overrides, expected):
    metrics = tissue.build("resistance_game", set=overrides).metrics()
    # Far from the target, the region rewards leave some 300 states whose actions tie to within rounding.
    tolerance = 2e-3 if "region" in str(overrides) else 1e-4
    assert metrics["success_probability"] == pytest.approx(expected, abs=tolerance)


def test_the_default_learner_is_near_the_optimum_and_survives_rare_biopsies():
    model = play({"observation.every": 400})
    assert not model.metrics()["exact"] and model.metrics()["success_probability"] >= 0.83
    game = model.settings.chain
    chances = game.chances(model.tables["q_learning"])
    assert accumulate(game.successors, chances, game.stopped, game.target * 1.0)[game.starts].mean() >= 0.86


@pytest.mark.parametrize(
    ("estimate", "kind", "expected"), [("path", "six_zone", 0.434), ("hold", "optimal", 0.653)]
)
def test_the_other_estimates_match_the_reference(estimate, kind, expected):
    overrides = {
        "observation": {"every": 400, "estimate": estimate},
        "controller.kind": kind,
        "patients.count": 3000,
    }
    assert play(overrides).metrics()["success_probability"] == pytest.approx(expected, abs=0.035)


def test_a_charge_trades_success_for_dose():
    free, charged = (
        tissue.build(
            "resistance_game", set={"controller": {"kind": "optimal", "optimal": {"dose_cost": cost}}}
        ).metrics()
        for cost in (0, 0.001)
    )
    assert charged["expected_dose"] < 0.9 * free["expected_dose"]
    assert 0.85 < charged["success_probability"] < free["success_probability"]


def test_a_learner_that_is_charged_doses_in_fewer_states():
    small = {"game.cells": 30, "controller.kind": "frugal", "controller.frugal.sweeps": 10000}
    free, charged = (
        tissue.build("resistance_game", seed=0, set=small | {"controller.frugal.dose_cost": cost})
        for cost in (0, 0.3)
    )
    starts = free.settings.chain.starts
    assert charged.tables["frugal"][starts].sum() < 0.9 * free.tables["frugal"][starts].sum()


def test_the_replicator_limit_solves_its_equation():
    payoff = np.array(load("resistance_game").game.payoff)

    def slope(_, x):
        fitness = 1 + np.array([0.7, 0.7, 1.0]) * (payoff @ x - 1)
        return x * fitness / (x @ fitness) - x

    controller = {"kind": "constant", "constant": {"doses": {"c1": 0.3}}}
    overrides = {
        "game.dynamics": "replicator",
        "patients": {"count": 1, "start": [10, 60, 30]},
        "duration": "300 h",
    }
    row = play(overrides | {"controller": controller}).observe()
    exact = solve_ivp(slope, (0, 3), [0.1, 0.6, 0.3], rtol=1e-11, atol=1e-13).y[:, -1]
    np.testing.assert_allclose([row[name] / 100 for name in ("S", "R1", "R2")], exact, atol=1e-6)


def test_a_most_probable_path_takes_the_likeliest_move(game):
    table = policies.six_zone(game)
    path = paths.follow(game, table, game.number([[45, 45, 10]])[0])
    assert path.reached and len(path.states) > 20
    for before, state, after in zip(path.states, path.states[1:], path.states[2:], strict=False):
        chances = dict(
            zip(game.successors[state], game.chances(table[state], np.array([state]))[0], strict=True)
        )
        assert chances[after] == pytest.approx(
            max(it for to, it in chances.items() if to not in (before, state))
        )


def test_the_thesis_formula_homogenizes_to_half_of_each_drug(game):
    q = -10 + 0.1 * np.eye(3)[:, (game.counts[:, 0] > 50) * 1]
    options = load("resistance_game").controller.homogenized
    assert (policies.homogenize(game, q, options.model_copy(update={"average": "values"})) == 0.5).all()
    smooth = policies.homogenize(game, q, options)[game.number([[40, 30, 30], [50, 25, 25], [60, 20, 20]])]
    assert smooth.tolist() == [[0, 0], [0, 0.5], [0, 1]]


def test_a_small_game_writes_every_table_and_figure_and_repeats(tmp_path):
    overrides = {
        "game": {"cells": 30, "dose_set": [[0, 0], [0, 1], [1, 0], [0.5, 0.5]]},
        "patients.count": 200,
        "observation": {"every": 5, "noise": {"S": 2}},
        "events.scarce.when": "min(R1, R2) < 3",
        "controller.kind": ["optimal", "q_learning", "random", "on_off"],
        "controller.q_learning": {"sweeps": 300, "updates": "asynchronous"},
        "controller.on_off": {"signal": "S", "doses": {"c1": 1}},
    }
    run = tissue.run("resistance_game", out=tmp_path / "a", seed=1, set=overrides)
    assert {"simplex.png", "analysis.png", "dosing.png", "convergence.csv"} < {
        it.name for it in run.folder.iterdir()
    }
    found, steps, replays = (
        pd.read_csv(run.folder / f"{name}.csv").query("controller == 'optimal'")
        for name in ("paths", "path_steps", "replays")
    )
    ends = steps.groupby("start", sort=False).last()
    assert (
        len(found) == 6
        and found.reached.tolist() == (entropy(ends[["S", "R1", "R2"]], axis=1) >= 1.095).tolist()
    )
    assert found.total_dose.sum() == (steps.c1 + steps.c2).sum() and found.steps.sum() == len(steps) - 6
    shares = replays.groupby("distance").reached_share.mean()
    assert shares[1] > shares[10]
    again = tissue.run(run.folder / "scenario.toml", out=tmp_path / "b", threads=1)
    assert again.info["controllers"] == run.info["controllers"]
