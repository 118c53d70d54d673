"""Sensing, deciding and acting, on small lattices with known answers."""

import mesa
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, stats

import tissue
from tissue.draws import stream, uniforms
from tissue.lattice.grid import EMPTY, NECROTIC, STEPS, VESSEL
from tissue.lattice.placement import NO_HEADING, choose_steps

IDLE = {"idle": {"action": "rest"}}
MOVE = {"action": "move", "rate": "1 /h"}


def always(phenotype, *types):
    rule = {"variable": "age", "threshold": "-9 h", "width": "1 h", "above": {phenotype: 1}}
    return rule | {"types": list(types or ["cell"])}


def one(name, x):
    return {"type": name, "radius": "0 um", "center": [f"{x} um", "0 um", "0 um"]}


def test_draws_are_uniform_and_independent():
    cells = np.arange(20_000)
    draws = [
        uniforms(stream(*key), cells, index)
        for key in [(1, 0, "a"), (2, 0, "a"), (1, 1, "a"), (1, 0, "b")]
        for index in (0, 1)
    ]
    draws.append(uniforms(stream(1, 0, "a"), cells + 1, 0))
    assert min(stats.kstest(each, "uniform").pvalue for each in draws) > 1e-3
    assert np.abs(np.corrcoef(draws) - np.eye(len(draws))).max() < 0.03


@settings(max_examples=10)
@given(st.tuples(*[st.integers(1, 7)] * 3))
def test_neighbor_counts_match_a_convolution(toy, shape):
    region = {"type": "cell", "fill": 0.6}
    model = toy(
        {
            "lattice.shape": shape,
            "types.cell.senses": ["neighbors", "crowding"],
            "initial.regions.all": region,
        }
    )
    cells, filled = model.cells["cell"], model.grid.inside(model.grid.content).astype(int)
    at = tuple(model.grid.indices(cells["site"]).T)
    counts, room = (
        ndimage.convolve(each, np.ones((3, 3, 3)), mode="constant")[at] - 1
        for each in (filled, filled * 0 + 1)
    )
    assert np.array_equal(cells["neighbors"], counts)
    np.testing.assert_allclose(cells["crowding"][room > 0], counts[room > 0] / room[room > 0], atol=1e-6)


def test_rewards_follow_the_stated_formula(toy):
    rule = {"types": ["cell"], "variable": "age", "threshold": "2 h", "width": "90 min"}
    model = toy(
        {
            "types.cell.phenotypes.other": IDLE["idle"],
            "rules.r": rule | {"above": {"other": 3}, "below": {"idle": 2, "other": -1}},
            "initial.regions.all": {"type": "cell"},
        }
    )
    ages = model.cells["cell"]["age"][:] = np.linspace(-20, 20, 216)
    decisions, t = model.decisions["cell"], np.tanh((ages - 2) / 1.5)
    expected = 0.1 * np.abs(t) * np.where(t > 0, [[0], [3]], [[2], [-1]])
    np.testing.assert_allclose(decisions.rewards(decisions.terms()), expected, atol=5e-5)


def test_a_timer_counts_consecutive_hours(toy):
    field = {"unit": "mM", "diffusion": "0 um^2/s"}
    model = toy(
        {"fields.f": field, "types.cell.timers.starved": "f < 500 uM", "initial.regions.one": one("cell", 0)}
    )
    hours = []
    for level in (0.1, 0.1, 0.6, 0.4):
        model.fields["f"][...] = level
        model.step()
        hours.append(model.cells["cell"]["starved"].item())
    assert hours == [1, 2, 0, 1]


@pytest.mark.parametrize(("priority", "expected"), [(1, {"rival"}), (0, {"cell", "rival"})])
def test_priority_wins_a_contested_site_and_equals_draw_for_it(toy, priority, expected):
    changes = {
        "lattice.shape": [3, 1, 1],
        "types.cell.phenotypes.go": MOVE,
        "types.rival": {"phenotypes": IDLE | {"go": MOVE}, "priority": priority},
        "rules.go": always("go", "cell", "rival"),
        "initial.regions": {"left": one("cell", -20), "right": one("rival", 20)},
    }
    winners = set()
    for seed in range(12):
        model = toy(changes, seed)
        model.step()
        (winner,) = [agent.type for agent in model.agents if agent.pos == (1, 0, 0)]
        winners.add(winner)
    assert winners == expected


def test_a_closed_phenotype_never_fires_even_on_the_first_tick(toy):
    death = {"action": "die", "requires": ["age >= 2 h"]}
    model = toy(
        {
            "types.cell.phenotypes.end": death,
            "rules.r": always("end"),
            "initial.regions.all": {"type": "cell"},
        }
    )
    counts = []
    for _ in range(3):
        model.step()
        counts.append(len(model.cells["cell"]))
    assert counts == [216, 216, 0]


def test_an_irreversible_phenotype_holds(toy):
    rule = always("go") | {"threshold": "2 h", "below": {"idle": 1}}
    for irreversible, last in ((True, "idle"), (False, "go")):
        changes = {"types.cell.phenotypes.go": MOVE, "types.cell.phenotypes.idle.irreversible": irreversible}
        model = toy(changes | {"rules.r": rule, "initial.regions.one": one("cell", 0)})
        for _ in range(5):
            model.step()
        assert model.agents.get("phenotype") == [last]


@pytest.mark.parametrize("time_step", ["0.5 h", "4 h"])
def test_free_cells_double_once_a_cycle_whatever_the_step(toy, time_step):
    model = toy(
        {
            "lattice.shape": [60, 60, 60],
            "time_step": time_step,
            "duration": "40 h",
            "types.cell.phenotypes.grow": {"action": "divide", "cycle": "10 h"},
            "rules.r": always("grow"),
            "initial.regions.all": {"type": "cell", "fill": 0.002},
        }
    )
    start = len(model.cells["cell"])
    model.run_model()
    assert np.log2(len(model.cells["cell"]) / start) == pytest.approx(4, abs=0.15)


def test_division_waits_for_its_condition(toy):
    grow = {"action": "divide", "cycle": "1 h", "waits_for": ["f > 1 mM"]}
    field = {"unit": "mM", "diffusion": "0 um^2/s"}
    model = toy(
        {
            "fields.f": field,
            "types.cell.phenotypes.grow": grow,
            "rules.r": always("grow"),
            "initial.regions.one": one("cell", 0),
        }
    )
    for _ in range(4):
        model.step()
    assert model.agents.get("division_delay") == [4]
    model.fields["f"][...] = 2
    model.step()
    model.step()
    assert model.agents.get(["unique_id", "parent_id", "divisions", "division_delay"]) == [
        [0, -1, 1, 0],
        [1, 0, 1, 0],
    ]


def step_counts(toy, placement, attractant, heading=NO_HEADING):
    from tissue.lattice.placement import Placer
    from tissue.lattice.schema import Placement

    model = toy({"lattice.shape": [5, 5, 5], "fields.f": {"unit": "mM", "diffusion": "0 um^2/s"}})
    model.fields["f"][...] = attractant
    placer = Placer(model.grid, model.fields, model.grid.content, 1)
    terrain = placer.survey({"any": Placement(seeks=["f"], **placement)})["any"]
    draws = (np.arange(100_000) + 0.5) / 100_000
    sites = model.grid.sites(np.full((len(draws), 3), 2))
    return np.bincount(choose_steps(terrain, sites, np.full(len(draws), heading), draws), minlength=26) / len(
        draws
    )


def test_placement_rules_draw_with_their_stated_weights(toy):
    c, around = np.random.default_rng(0).random((5, 5, 5)) + 0.1, tuple((STEPS + 2).T)
    np.testing.assert_allclose(step_counts(toy, {}, c), c[around] / c[around].sum(), atol=1e-4)

    slope, directions = (
        np.arange(1.0, 6)[:, None, None] + np.zeros((5, 5, 5)),
        STEPS / np.linalg.norm(STEPS, axis=1)[:, None],
    )
    weights = np.exp(2 * directions[:, 0] + 2 * directions @ directions[3]) * (-STEPS[3] != STEPS).any(axis=1)
    np.testing.assert_allclose(
        step_counts(toy, {"rule": "gradient"}, slope, 3), weights / weights.sum(), atol=1e-4
    )

    # On a slope no site stands out, and the mean around a site is its own value.
    np.testing.assert_allclose(
        step_counts(toy, {"rule": "neighborhood"}, slope), slope[around] / slope[around].sum(), atol=1e-4
    )
    slope[1, 1, 1] = 9
    assert step_counts(toy, {"rule": "neighborhood"}, slope)[0] == 1


@pytest.mark.parametrize("seed", range(3))
def test_sites_hold_their_capacity_and_every_cell_is_accounted_for(quick, seed):
    model = tissue.build(
        "vascular_tumor",
        seed=seed,
        set=quick
        | {"duration": "200 h", "types.cancer.uptake.oxygen": "30 mmHg/s", "initial.regions.tumor.fill": 1},
    )
    grid, census = model.grid, model.cells
    start = sum(map(len, census.tissue))
    while model.running:
        model.step()
        content = np.where(grid.content == NECROTIC, NECROTIC, EMPTY)
        vessel_sites = np.concatenate([census["tip"]["site"], census["stalk"]["site"]])
        content[vessel_sites] = VESSEL
        for cells in census.tissue:
            assert not content[cells["site"]].any()
            content[cells["site"]] = cells.code
            assert np.array_equal(grid.occupant[cells["site"]], np.arange(len(cells)))
        assert np.array_equal(grid.inside(content), grid.inside(grid.content))
        loads = np.bincount(vessel_sites, minlength=content.size)
        assert np.array_equal(grid.inside(loads), grid.inside(grid.endothelium))
        assert loads.max() <= 4
        ids = np.concatenate([cells["id"] for cells in census.values()])
        assert len(set(ids.tolist())) == len(ids)
        assert sum(map(len, census.tissue)) == start + census.births - census.deaths - census.crushed
        assert model.fields.values.min() >= 0
    assert min(census.births, census.deaths, census.crushed) > 0


def test_agents_are_live_views_that_mesa_can_collect(quick):
    model = tissue.build("vascular_tumor", seed=1, set=quick)
    assert isinstance(model, mesa.Model)
    assert [kind.__name__ for kind in model.agent_types] == ["Healthy", "Cancer", "Tip", "Stalk"]
    doomed, other = list(model.agents_by_type[model.agent_types[0]])[:2]
    doomed.phenotype, other.age = "apoptosis", 100
    model.step()
    assert other.age == 101
    assert other.oxygen == pytest.approx(model.fields["oxygen"][other.pos])
    assert doomed not in model.agents
    with pytest.raises(LookupError):
        _ = doomed.age
    collector = mesa.DataCollector(agent_reporters={"phenotype": "phenotype"})
    collector.collect(model)
    assert len(collector.get_agent_vars_dataframe()) == sum(map(len, model.cells.values()))
