"""What cells can do beyond rules, against closed forms and bookkeeping."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

import tissue
from tissue.lattice.grid import EMPTY, NECROTIC, VESSEL, Grid
from tissue.lattice.shoving import Pusher

IDLE = {"idle": {"action": "rest"}}


def scattered(fill=0.02, side=40, **more):
    return {"lattice.shape": [side] * 3, "initial.regions.all": {"type": "cell", "fill": fill} | more}


def phenotypes(**tables):
    return {f"types.cell.phenotypes.{name}": table for name, table in tables.items()}


def step(model, ticks=1):
    for _ in range(ticks):
        model.step()
    return model


def assert_binomial(count, trials, chance):
    assert stats.binomtest(int(count), int(trials), chance).pvalue > 1e-3, (count / trials, chance)


def test_a_type_with_only_a_rest_and_a_cycle_grows(toy):
    model = toy(scattered(0.001) | phenotypes(grow={"action": "divide", "cycle": "10 h", "jitter": 0}))
    before = len(model.cells["cell"])
    assert len(step(model, 20).cells["cell"]) == pytest.approx(4 * before, rel=0.15)


def test_a_type_with_no_rules_is_not_wiped_out_by_an_unconditional_death(toy, caplog):
    model = toy(scattered(0.001) | phenotypes(perish={"action": "die"}))
    assert step(model, 3).cells.deaths == 0
    assert "never 'perish'" in caplog.text


def test_rates_give_each_phenotype_its_chance(toy):
    model = toy(
        scattered(0.2)
        | phenotypes(
            grow={"action": "divide", "rate": "0.04 /h"},
            roam={"action": "move", "rate": "0.3 /h"},
            perish={"action": "die", "rate": "0.1 /h", "factor": "1 / 2"},
        )
    )
    row = model.observe()
    for name, chance in {"grow": 0.04, "roam": 0.3, "perish": 0.05, "idle": 0.61}.items():
        assert_binomial(row[f"cell_{name}"], row["cell"], chance)
    assert step(model).metrics()["deaths"] == row["cell_perish"]


def test_weights_are_shared_among_the_open_phenotypes(toy):
    model = toy(
        scattered(0.2)
        | phenotypes(
            idle={"action": "rest", "weight": 1},
            roam={"action": "move", "weight": 1, "factor": "3"},
            perish={"action": "die", "weight": 50, "requires": ["age > 5 h"]},
        )
    )
    row = model.observe()
    assert row["cell_perish"] == 0
    assert_binomial(row["cell_roam"], row["cell"], 0.75)


def test_a_death_with_no_rate_is_certain(toy):
    moves = phenotypes(
        roam={"action": "move", "rate": "0.5 /h"},
        grow={"action": "divide", "rate": "1e-9 /h"},
        old={"action": "die", "requires": ["age >= 3 h"]},
    )
    model = toy(scattered(side=15) | moves)
    start = len(model.cells["cell"])
    assert [len(step(model).cells["cell"]) for _ in range(4)] == [start] * 3 + [0]


@pytest.mark.parametrize(("factor", "hours"), [("1", 20), ("0.5", 40)])
def test_a_cycle_keeps_its_length_while_the_cell_moves(toy, factor, hours):
    grow = {"action": "divide", "cycle": "20 h", "jitter": 0.0, "factor": factor}
    changes = phenotypes(grow=grow, roam={"action": "move", "rate": "0.8 /h"}) | {
        "types.cell.choice": "rates"
    }
    model = toy(scattered(0.005) | changes)
    start = len(model.cells["cell"])
    assert len(step(model, 2 * hours).cells["cell"]) == pytest.approx(4 * start, rel=0.02)


def test_daughters_mutate_at_the_stated_chances(toy):
    grow = {"action": "divide", "rate": "0.5 /h", "mutations": {"a": 0.1, "b": "2 * mu"}}
    others = {"types.a.phenotypes": IDLE, "types.b.phenotypes": IDLE, "parameters.mu": 0.15}
    model = step(toy(scattered(0.1) | phenotypes(grow=grow) | others))
    births, founders = model.cells.births, model.cells["cell"]["id"]
    assert_binomial(len(model.cells["a"]), births, 0.1)
    assert_binomial(len(model.cells["b"]), births, 0.3)
    assert np.isin(model.cells["b"]["parent_id"], founders).all()
    assert (model.cells["b"]["lineage"] == model.cells["b"]["parent_id"]).all()


def test_two_types_that_turn_into_each_other_settle_by_their_rates(toy):
    changes = phenotypes(flip={"action": "become", "into": "other", "rate": "0.1 /h"}) | {
        "types.other.phenotypes": IDLE | {"flop": {"action": "become", "into": "cell", "rate": "0.3 /h"}}
    }
    model = toy(scattered(0.5, 20) | changes)
    ids = set(model.cells["cell"]["id"])
    step(model, 30)
    assert {*model.cells["cell"]["id"], *model.cells["other"]["id"]} == ids
    assert_binomial(len(model.cells["other"]), len(ids), 0.25)
    assert (model.cells["other"]["age"] == 30).all()


def test_a_variable_follows_its_formula_and_drifts_at_division(toy):
    variables = {
        "damage": {"value": "damage + 0.5 * dt"},
        "twice": {"value": "2 * damage"},
        "trait": {"initial": 3, "spread": 0.3, "drift": 0.4},
    }
    grow = {"action": "divide", "rate": "1 /h", "requires": ["twice >= 4"]}
    model = step(toy(scattered() | phenotypes(grow=grow) | {"types.cell.variables": variables}), 4)
    cells = model.cells["cell"]
    assert model.cells.births == 0
    assert (cells["damage"] == 2).all()
    assert stats.kstest(cells["trait"], stats.norm(3, 0.3).cdf).pvalue > 1e-3
    assert step(model).cells["cell"]["trait"].std() == pytest.approx(0.5, rel=0.06)


def test_the_payoff_is_the_mean_over_the_neighbors(toy):
    changes = {"types.other.phenotypes": IDLE, "types.cell.payoffs": {"cell": 2, "other": -1}}
    model = toy(scattered(0.1, 12, mix={"other": 0.4}) | changes)
    content, cells = model.grid.inside(model.grid.content), model.cells["cell"]
    ring = np.ones((3, 3, 3))
    ring[1, 1, 1] = 0
    own, other = (ndimage.convolve(1.0 * (content == code), ring, mode="constant") for code in (1, 2))
    expected = np.where(own + other > 0, (2 * own - other) / np.maximum(own + other, 1), 2)
    assert cells["payoff"] == pytest.approx(expected[tuple(model.grid.indices(cells["site"]).T)], abs=1e-6)


def test_a_killer_takes_only_its_neighbors_until_it_is_spent(toy):
    attack = {"action": "kill", "targets": ["cell"], "rate": "1 /h", "remains": True}
    model = toy(
        scattered(1.0, 7)
        | {
            "initial.regions.one": {"type": "killer", "radius": "0 um"},
            "types.killer.phenotypes": IDLE | {"attack": attack},
        }
    )
    assert step(model, 10).observe()["necrotic"] == 10
    step(model, 30)
    assert model.cells["killer"]["kills"] == [26] == [model.metrics()["killed"]]
    assert (model.grid.inside(model.grid.content)[2:5, 2:5, 2:5] == NECROTIC).sum() == 26
    assert model.observe()["killer_attack"] == 0


@pytest.mark.parametrize("through", ["vessels", "boundary"])
def test_cells_are_recruited_at_their_rate(toy, through):
    changes = {
        "lattice.shape": [20, 20, 30],
        "vessels": {"parent_spacing": "400 um"},
        "fields.signal": {"unit": "nM", "diffusion": "1 um^2/s", "initial": "0.5 nM"},
        "types.cell.recruitment": {"rate": "0.02 /h", "factor": "signal", "through": through},
    }
    model = toy(changes | phenotypes(perish={"action": "die", "rate": "1 /h"}))
    content = model.grid.inside(model.grid.content).copy()
    rim = np.ones(content.shape, bool)
    rim[1:-1, 1:-1, 1:-1] = False
    doors = content == VESSEL if through == "vessels" else rim & (content == EMPTY)
    reach = ndimage.binary_dilation(doors, np.ones((3, 3, 3))) if through == "vessels" else doors
    for _ in range(100):
        assert reach[tuple(model.grid.indices(step(model).cells["cell"]["site"]).T)].all()
    assert_binomial(model.metrics()["recruited"], 100 * doors.sum(), 0.01)


def test_remains_are_cleared_at_their_rate(toy):
    changes = phenotypes(perish={"action": "die", "rate": "1 /h", "remains": True})
    model = toy(scattered(1.0, 20) | changes | {"clearing.rate": "0.1 /h"})
    assert_binomial(step(model, 10).observe()["necrotic"], 8000, np.exp(-1))


def roundness(model):
    """How far the farthest occupied site lies from their center, beside the radius of a ball of as many."""
    points = np.argwhere(model.grid.inside(model.grid.content) != EMPTY)
    return np.linalg.norm(points - points.mean(axis=0), axis=1).max() / np.cbrt(3 * len(points) / (4 * np.pi))


def test_pushing_lets_a_packed_ball_grow_exponentially_and_stay_round(toy):
    grow = {"action": "divide", "cycle": "10 h", "jitter": 0.0, "pushes": "400 um"}
    model = toy(scattered(1.0, 30, radius="80 um") | phenotypes(grow=grow) | {"types.cell.choice": "rates"})
    start = len(model.cells["cell"])
    assert len(step(model, 40).cells["cell"]) == 16 * start
    assert roundness(model) < 1.2


def test_a_collapse_shrinks_a_ball_and_leaves_no_hole(toy):
    changes = {
        "types.doomed.phenotypes": IDLE | {"perish": {"action": "die", "rate": "1 /h", "remains": True}},
        "initial.regions.core": {"type": "doomed", "radius": "160 um"},
        "clearing": {"rate": "0.1 /h", "collapse": True},
    }
    model = step(toy(scattered(1.0, 26, radius="200 um") | changes), 120)
    solid = model.grid.inside(model.grid.content) != EMPTY
    assert model.observe()["necrotic"] == 0
    assert ndimage.binary_fill_holes(solid).sum() <= 1.01 * solid.sum()
    assert roundness(model) < 1.2


@given(st.tuples(*[st.integers(1, 9)] * 3), st.integers(1, 6), st.integers(0, 99))
def test_depths_are_those_of_the_distance_transform(shape, reach, seed):
    grid = Grid(list(shape), 1)
    grid.inside(grid.content)[...] = np.random.default_rng(seed).random(shape) < 0.97
    grid.inside(grid.content)[0, 0, 0] = EMPTY
    exact = np.rint(ndimage.distance_transform_edt(grid.inside(grid.content)) ** 2)
    found, near = grid.inside(Pusher(grid, reach).survey()), exact <= max(3, reach**2)
    assert (found[near] == exact[near]).all()
    assert (found[~near] > max(3, reach**2)).all()


EVERYTHING = {
    "vessels": {"parent_spacing": "200 um"},
    "initial.regions.all": {"type": "cell", "fill": 0.6, "mix": {"rival": 0.3, "killer": 0.1}},
    "types.cell.phenotypes.grow": {
        "action": "divide",
        "rate": "0.4 /h",
        "pushes": "60 um",
        "mutations": {"rival": 0.2},
    },
    "types.cell.phenotypes.perish": {"action": "die", "rate": "0.2 /h", "remains": True},
    "types.rival.phenotypes": IDLE
    | {
        "grow": {"action": "divide", "rate": "0.3 /h", "replaces": ["cell", "rival", "killer"]},
        "flip": {"action": "become", "into": "cell", "rate": "0.3 /h"},
    },
    "types.killer.phenotypes": IDLE
    | {
        "attack": {"action": "kill", "targets": ["rival", "killer"], "rate": "0.4 /h"},
        "roam": {"action": "move", "rate": "0.3 /h"},
        "grow": {"action": "divide", "rate": "0.2 /h", "pushes": "20 um"},
    },
    "types.killer.recruitment": {"rate": "0.1 /h"},
    "clearing": {"rate": "0.3 /h", "collapse": True},
}


@given(st.tuples(*[st.integers(1, 9)] * 3), st.booleans(), st.integers(0, 99))
def test_every_cell_has_one_site_and_is_accounted_for(toy, shape, mixing, seed):
    model = toy(EVERYTHING | {"lattice.shape": shape, "lattice.mixing": mixing}, seed)
    grid, census = model.grid, model.cells
    start, vessels = sum(map(len, census.values())), grid.content == VESSEL
    for _ in range(12):
        model.step()
        for cells in census.tissue:
            assert np.array_equal(np.sort(cells["site"]), np.flatnonzero(grid.content == cells.code))
            assert np.array_equal(grid.occupant[cells["site"]], np.arange(len(cells)))
        ids = np.concatenate([cells["id"] for cells in census.values()])
        assert len(set(ids)) == len(ids) == start + census.births + census.tally["recruited"] - census.deaths
    assert np.array_equal(grid.content == VESSEL, vessels)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (phenotypes(x={"action": "divide"}), "x.cycle: missing"),
        (phenotypes(x={"action": "divide", "cycle": "9 h", "rate": "0.1 /h"}), "both a cycle and a rate"),
        (phenotypes(x={"action": "kill", "targets": ["cel"], "rate": "1 /h"}), "Did you mean 'cell'"),
        (phenotypes(x={"action": "become", "into": "cell"}), "x.into"),
        (phenotypes(x={"action": "die", "rate": "0.6 /h"}, y={"action": "move", "rate": "0.6 /h"}), "add up"),
        (phenotypes(x={"action": "die", "rate": "0.1 /h", "factor": "oxygn"}), "unknown name 'oxygn'"),
        (phenotypes(x={"action": "die", "weight": 1}), "idle.weight: missing"),
        ({"types.cell.recruitment": {"rate": "1 /h"}}, "no vessels"),
        ({"types.cell.rewards": {"offspring": 1}}, "Add a rule"),
        ({"parameters.age": 1}, "parameters.age"),
        ({"types.b.phenotypes": IDLE} | scattered(mix={"b": "1 / 0"}), "finite"),
        ({"types.b.phenotypes": IDLE} | scattered(mix={"b": 0.6, "cell": 0.6}), "add up"),
    ],
)
def test_mistakes_are_named(toy, changes, words):
    with pytest.raises(tissue.TissueError, match=words):
        toy(changes)
