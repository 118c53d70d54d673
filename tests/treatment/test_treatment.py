"""Drugs and radiotherapy against their closed forms, and the controllers that drive them."""

import numpy as np
import pytest
import tomli_w
from gymnasium.utils.env_checker import check_env
from scipy import linalg, special, stats

import tissue

FULL = {"lattice.shape": [24, 24, 24], "initial.regions.all": {"type": "cell"}}
IN_BLOOD = {
    "vessels": {"parent_spacing": "120 um"},
    "fields.drug": {"unit": "uM", "diffusion": "100 um^2/s", "vessel": {"permeability": "1 um/s"}},
    "drugs.drug": {"infusion": "2 uM/h", "half_life": "3 h"},
    "controller": {"kind": "schedule", "schedule": {"courses": [{"end": "5 h", "doses": {"drug": 0.5}}]}},
}
BATHED = {
    "medium.contact": "everywhere",
    "fields.drug": {"unit": "uM", "diffusion": "100 um^2/s", "steady": True},
    "drugs.drug.concentration": "2 uM",
    "controller.kind": "constant",
}


def course(model, column, ticks):
    return np.array([(model.step(), model.observe()[column])[1] for _ in range(ticks)])


def assert_binomial(count, trials, chance):
    assert stats.binomtest(int(count), int(trials), chance).pvalue > 1e-3, (count / trials, chance)


def test_one_compartment_rises_and_falls_exponentially(toy):
    k, hours = np.log(2) / 3, np.arange(1, 31)
    exact = (1 - np.exp(-k * np.minimum(hours, 5))) / k * np.exp(-k * np.maximum(hours - 5, 0))
    assert course(toy(IN_BLOOD), "drug_plasma_uM", 30) == pytest.approx(exact, rel=1e-5)


def test_a_depot_and_a_peripheral_compartment_follow_the_matrix_exponential(toy):
    more = {"drugs.drug.absorption": "0.7 /h", "drugs.drug.peripheral": {"into": "0.4 /h", "back": "0.1 /h"}}
    rates = [[-0.7, 0, 0, 1], [0.7, -np.log(2) / 3 - 0.4, 0.1, 0], [0, 0.4, -0.1, 0], [0, 0, 0, 0]]
    state, exact = np.zeros(4), []
    for hour in range(30):
        state = linalg.expm(np.array(rates)) @ [*state[:3], hour < 5]
        exact.append(state[1])
    assert course(toy(IN_BLOOD | more), "drug_plasma_uM", 30) == pytest.approx(exact, rel=1e-5)


def test_saturated_elimination_follows_lamberts_function(toy):
    plasma = course(toy(IN_BLOOD | {"drugs.drug.saturation": "1500 nM"}), "drug_plasma_uM", 30)[4:] / 1.5
    exact = special.lambertw(plasma[0] * np.exp(plasma[0] - np.log(2) / 3 * np.arange(26))).real
    assert plasma == pytest.approx(exact, rel=1e-5)


def test_the_tissue_comes_to_the_plasmas_level(toy):
    model = toy(IN_BLOOD | {"controller.kind": "constant"})
    assert course(model, "drug_uM", 60)[-1] == pytest.approx(2 * 3 / np.log(2), rel=1e-3)


@pytest.mark.parametrize("route", [IN_BLOOD | {"drugs.drug.half_life": "10 min"}, BATHED])
@pytest.mark.parametrize("pause", [20, 45, 200])
def test_a_drug_can_fade_to_nothing_and_be_given_again(toy, route, pause):
    schedule = {"courses": [{"end": "2 h"}], "repeat": f"{pause} h"}
    changes = {"controller": {"kind": "schedule", "schedule": schedule}, "fields.drug.steady": False}
    levels = course(toy(route | changes), "drug_uM", 2 * pause)
    assert levels[pause - 1] < 1e-20
    assert levels[pause : pause + 5] == pytest.approx(levels[:5], rel=0.01)


def test_a_drug_kills_by_its_dose_response_type_and_phenotype(toy):
    effect = {
        "action": "kill",
        "types": ["cell", "tough"],
        "phenotypes": ["idle"],
        "rate": "0.2 /h",
        "hill": 2,
    }
    changes = {
        "initial.regions.all.mix": {"tough": 0.4, "asleep": 0.2},
        "types.tough.phenotypes.idle.action": "rest",
        "types.asleep.phenotypes.dormant.action": "rest",
        "drugs.drug.effects.kill": effect
        | {"types": ["cell", "tough", "asleep"], "ec50": {"cell": "1 uM", "tough": "4 uM", "asleep": "1 uM"}},
    }
    model = toy(FULL | BATHED | changes)
    start = model.observe()
    course(model, "cell", 6)  # the first step brings the drug
    for name, strength in (("cell", 0.8), ("tough", 0.2)):
        assert_binomial(model.observe()[name], start[name], np.exp(-0.2 * strength * 5))
    assert model.observe()["asleep"] == start["asleep"]


@pytest.mark.parametrize(("action", "births", "growth"), [("arrest", 0.6, 0.6), ("kill_dividing", 1, 0.2)])
def test_a_drug_stops_divisions_or_kills_in_them(toy, action, births, growth):
    changes = {
        "lattice.shape": [60, 60, 60],
        "initial.regions.all.fill": 0.05,
        "types.cell.phenotypes.grow": {"action": "divide", "rate": "0.2 /h", "requires": ["age > 0.5 h"]},
        "drugs.drug.effects.it": {"action": action, "types": ["cell"], "ec50": "2 uM", "share": 0.8},
    }
    model = toy(FULL | BATHED | changes)
    start, end = course(model, "cell", 2)
    assert model.cells.births == pytest.approx(0.2 * births * start, rel=0.08)
    assert end - start == pytest.approx(0.2 * growth * start, abs=0.012 * start)


@pytest.mark.parametrize(("target", "left"), [("cell", [0, 0]), ("mutant", [30, 30])])
def test_a_division_is_as_sensitive_as_the_mother_whatever_the_daughter_becomes(toy, target, left):
    grow = {"action": "divide", "rate": "1 /h", "requires": ["age > 0.5 h"], "mutations": {"mutant": 1}}
    changes = {
        "initial.regions.all.count": 30,
        "types.cell.phenotypes.grow": grow | {"pushes": "100 um"},
        "types.mutant.phenotypes.idle.action": "rest",
        "drugs.drug.effects.it": {"action": "kill_dividing", "types": [target], "ec50": "1e-9 uM"},
    }
    model = toy(FULL | BATHED | changes)
    course(model, "cell", 2)
    assert model.cells.births == 30
    assert [len(cells) for cells in model.cells.values()] == left


def test_a_drug_in_the_medium_is_washed_out(toy):
    changes = {
        "medium.contact": "outside",
        "initial.regions.all.radius": "160 um",
        "fields.drug.steady": False,
        "fields.drug.diffusion": "1 um^2/s",
        "controller": IN_BLOOD["controller"],
    }
    model, center = toy(FULL | BATHED | changes), []
    for hour in range(1, 25):
        model.step()
        assert model.observe()["drug_medium_uM"] == (hour <= 5)
        center.append(model.fields["drug"][12, 12, 12])
    assert center[0] < 0.5 < 0.9 < center[4]
    assert center[-1] < 1e-3


def test_a_drug_that_binds_a_field_lowers_it(toy):
    changes = {
        "fields.signal": {"unit": "pM", "diffusion": "10 um^2/s", "decay": "0.01 /s", "steady": True},
        "types.cell.secretion.signal": "1 pM/s",
        "drugs.drug.binds.signal": "2e-5 /nM/s",
    }
    assert course(toy(FULL | BATHED | changes), "signal_pM", 2) == pytest.approx([100, 1 / 0.05], rel=1e-3)


@pytest.mark.parametrize("oxygen", [0, 3, 100])
def test_survival_is_linear_quadratic_with_an_oxygen_effect(toy, oxygen):
    sensitizer = {"field": "oxygen", "ratio": 3, "half_effect": "3 mmHg"}
    changes = {
        "fields.oxygen": {"unit": "mmHg", "diffusion": "1 um^2/s", "initial": f"{oxygen} mmHg"},
        "doses.radiation.max": 2,
        "radiotherapy": {
            "types": ["cell"],
            "alpha": "0.3 /Gy",
            "beta": "0.03 /Gy^2",
            "sensitizer": sensitizer,
        },
        "controller": {"kind": "schedule", "schedule": {"courses": [{"end": "3 day"}]}},
    }
    model = toy(FULL | changes)
    dose = 2 * (3 * oxygen + 3) / (oxygen + 3) / 3
    assert_binomial(course(model, "cell", 100)[-1], 24**3, np.exp(-3 * (0.3 * dose + 0.03 * dose**2)))
    assert (model.observe()["radiation_Gy"], model.metrics()["total_dose"]) == pytest.approx((6, 6))


GROWING = {
    "model": "lattice",
    "duration": "60 h",
    "lattice": {"shape": [10, 10, 10]},
    "output": {"picture": False, "report": False},
    "initial": {"regions": {"all": {"type": "cell", "fill": 0.2}}},
    "types": {
        "cell": {"phenotypes": {"idle": {"action": "rest"}, "grow": {"action": "divide", "rate": "0.05 /h"}}}
    },
    "medium": {"contact": "everywhere"},
    "fields": {"drug": {"unit": "uM", "diffusion": "100 um^2/s", "steady": True}},
    "drugs": {
        "drug": {
            "concentration": "1 uM",
            "effects": {"kill": {"action": "kill", "types": ["cell"], "ec50": "1 uM", "rate": "0.3 /h"}},
        }
    },
    "observation": {"variables": ["cell"], "every": "2 h"},
    "events": {"progression": {"when": "cell > 2 * initial_cell", "then": "stop"}},
    "cost": {"rate": "cell / 100 + drug"},
    "controller": {"on_off": {"signal": "cell"}},
}


@pytest.fixture
def growing(tmp_path):
    (path := tmp_path / "growing.toml").write_text(tomli_w.dumps(GROWING))
    return path


def test_each_arm_is_the_run_that_its_controller_gives_alone(growing, tmp_path):
    kinds = ["on_off", "none", "constant"]
    together = tissue.run(growing, out=tmp_path / "all", seed=3, set={"controller.kind": kinds})
    for kind in kinds:
        alone = tissue.run(growing, out=tmp_path / kind, seed=3, threads=1, set={"controller.kind": kind})
        assert together.series[f"{kind}.cell"][: len(alone.series)].tolist() == alone.series.cell.tolist()
        for metric in ("total_dose", "progression_time_day", "cost"):
            assert together.info["controllers"][kind][metric] == alone.metrics[metric]
    series, compared = together.series, together.comparison
    assert compared.progression_time_day.notna().tolist() == [False, True, False]
    assert compared.total_dose["constant"] == pytest.approx(2.5)
    assert series.drug.diff().abs().sum() >= 3  # the threshold switched off and on again
    assert series.total_dose.iloc[-1] == pytest.approx(series.drug[:-1].sum() / 24)


def test_gymnasium_drives_a_tissue(growing):
    environment = tissue.environment(growing)
    check_env(environment, skip_render_check=True)
    for dose, ends in ((0.0, True), (1.0, False)):
        start, total, over = environment.reset(seed=1)[0], 0.0, False
        while not over:
            seen, reward, terminated, truncated, _ = environment.step(np.array([dose]))
            total, over = total + reward, terminated or truncated
        assert (terminated, seen[0] > 2 * start[0]) == (ends, ends)
    assert -2.5 - start[0] / 100 < total < -2.5


def test_a_policy_of_the_game_doses_a_tissue_as_it_doses_the_game():
    changes = {"controller.kind": "learned", "controller.learned.controller": "six_zone", "events": False}
    # It gives the mean of the doses that favor the rare types: none for S, drug 2 for R1, and drug 1 for R2.
    for first, second, doses in ((0.9, 0.001, (0.5, 0)), (0.1, 0.5, (0, 1))):
        shares = {"resistant_1": first, "resistant_2": second}
        row = tissue.build(
            "adaptive_therapy", seed=1, set=changes | {"initial.regions.tumor.mix": shares}
        ).observe()
        assert (row["drug_1"], row["drug_2"]) == doses


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"drugs.other.concentration": "1 uM"}, r"Add \[fields.other\]"),
        ({"drugs.drug.concentration": "1 h"}, "wrong dimension"),
        ({"drugs.drug.half_life": "1 h"}, "fields.drug.decay"),
        ({"drugs.drug.concentration": False, "drugs.drug.infusion": "1 uM/h"}, "cannot leave the blood"),
        ({"drugs.drug.effects.kill.rate": False}, "kill.rate: missing"),
        ({"doses.drgu.max": 1}, "Did you mean 'drug'"),
        (
            {"radiotherapy": {"types": ["cell"], "alpha": "1 /Gy", "beta": "0 /Gy^2"}},
            "doses.radiation: missing",
        ),
        (
            {
                "controller": {
                    "kind": "transfer",
                    "transfer": {"scenario": "adaptive_therapy", "variables": {}, "doses": {}},
                }
            },
            "cannot be the source",
        ),
        (
            {
                "controller": {
                    "kind": "transfer",
                    "transfer": {"scenario": "resistance_game", "variables": {}, "doses": {}},
                }
            },
            "also observes 'S'",
        ),
    ],
)
def test_mistakes_are_named(growing, changes, words):
    with pytest.raises(tissue.TissueError, match=words):
        tissue.check(growing, set=changes)
