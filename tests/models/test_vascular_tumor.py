"""The bundled tissues with default settings. `-m slow` adds five seeds that nothing was calibrated on."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import tissue
from tissue_learning.scores import best_actions, margins
from tissue_models.lattice.reuse import cached_policy

SEEDS = [2027, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (7001, 7002, 7003, 7004, 7005))]
CLEAR = 0.1  # a lead in reward of one rule at its weakest full weight
SERIES_ONLY = {"output": {"phenotypes_every": "0 h", "frames_every": "0 h", "picture": False}}


@pytest.fixture(scope="module", params=SEEDS)
def seed(request):
    return request.param


@pytest.fixture(scope="module")
def grown(seed):
    """The model on day 21, its series, and a tally of every decision on the way."""
    model, rows, tally = tissue.build("vascular_tumor", seed=seed), [], Counter()
    while True:
        rows.append(model.observe())
        for name, decisions in model.decisions.items():
            cells = decisions.cells
            allowed = cells["open"][:, None] >> np.arange(len(cells.phenotypes)) & 1 > 0
            rewards, chosen = decisions.rewards(decisions.terms()).T, cells["phenotype"]
            best, clear = best_actions(rewards, allowed), margins(rewards, allowed) >= CLEAR
            for index, phenotype in enumerate(cells.phenotypes):
                tally[name, phenotype, "due"] += np.sum(clear & (best == index))
                tally[name, phenotype, "taken"] += np.sum(clear & (best == index) & (chosen == index))
                if phenotype in ("apoptosis", "necrosis"):
                    fed = (cells["oxygen"] > 15) & (cells["glucose"] > 1) & (cells["parp"] > 0.5)
                    tally["fed"] += fed.sum()
                    tally["mistaken"] += np.sum(fed & (chosen == index))
        if not model.running:
            return model, pd.DataFrame(rows).set_index("time_h"), tally
        model.step()


@pytest.fixture(scope="module")
def policy(seed, grown):
    """To save two trainings, the quick seed lends its policy to the other tissues. The slow seeds do not."""
    return {"policy.file": str(cached_policy(grown[0].settings))} if seed == SEEDS[0] else {}


def test_growth_follows_the_papers_curves(grown):
    model, series, _ = grown
    ratios = series.cancer[[168, 336, 504]] / [760, 5036, 29_367]
    assert ratios.between(0.5, 2).all(), ratios
    assert 35_000 <= series.vessel_length_um[504] <= 75_000
    assert 0 < (series.cancer_hypoxia > 0).idxmax() < (series.vessel_length_um > 0).idxmax()
    assert series.healthy[504] < 0.95 * series.healthy[0]
    sites = np.arange(model.grid.content.size, dtype=np.int32)
    core = model.grid.content[np.linalg.norm(model.grid.positions(sites), axis=1) < 100]
    assert np.mean(core == 253) > 0.5


def test_the_network_measures_like_real_ones(grown):
    metrics = grown[0].metrics()
    assert 100 <= metrics["vessel_density_mm_per_mm3"] <= 190
    assert 130 <= metrics["branch_spacing_um"] <= 400
    assert metrics["regressed_length_um"] > 0


def test_cells_do_what_the_rules_clearly_call_for(grown):
    *_, tally = grown
    due = {key[:2]: count for key, count in tally.items() if key[-1] == "due" and count}
    assert {
        ("cancer", "necrosis"),
        ("healthy", "apoptosis"),
        ("stalk", "sprout"),
        ("tip", "expansion"),
    } <= due.keys()
    for key, count in due.items():
        assert tally[*key, "taken"] >= 0.9 * count, key
    assert tally["fed"] > 1e7
    assert tally["mistaken"] < 1e-5 * tally["fed"]


def test_cells_also_do_so_in_states_that_no_run_visited(grown, seed):
    for decisions in grown[0].decisions.values():
        terms = np.random.default_rng(seed).uniform(-1, 1, (len(decisions.rules), 20_000)).astype(np.float32)
        rewards, chosen = decisions.rewards(terms).T, decisions.policy(terms).argmax(axis=0)
        clear = margins(rewards, np.ones_like(rewards, bool)) >= CLEAR
        for index in range(rewards.shape[1]):
            due = clear & (rewards.argmax(axis=1) == index)
            assert np.sum(chosen[due] == index) >= 0.9 * due.sum()


def test_without_sprouting_the_tumor_is_at_most_half_as_large(grown, seed, policy, tmp_path):
    metrics = tissue.run("avascular_tumor", out=tmp_path, seed=seed, set=SERIES_ONLY | policy).metrics
    vascular = grown[1].loc[504]
    assert metrics["vessel_length_um"] == 0
    assert 1000 < metrics["cancer"] <= vascular.cancer / 2


def test_healthy_tissue_holds_steady(seed, policy, tmp_path):
    series = tissue.run("healthy_tissue", out=tmp_path, seed=seed, set=SERIES_ONLY | policy).series
    assert (series.healthy / series.healthy[0]).between(0.9, 1.1).all()
    assert series[["cancer", "tip", "vessel_length_um"]].to_numpy().max() == 0


def test_healthy_tissue_refills_a_hole(seed, policy):
    model = tissue.build("healthy_tissue", seed=seed, set=policy)
    for agent in model.agents.select(
        lambda cell: cell.type == "healthy" and np.linalg.norm(np.subtract(cell.pos, 20)) <= 7
    ):
        agent.phenotype = "apoptosis"
    hole = ndimage.distance_transform_edt(np.pad([[[0]]], (20, 19), constant_values=1)) <= 7
    filled = model.grid.inside(model.grid.content)
    model.step()
    assert np.mean(filled[hole] == 1) < 0.1
    while model.tick < 168:
        model.step()
    assert np.mean(filled[hole] == 1) > 0.9 * np.mean(filled[~hole] == 1)


def test_a_tumor_that_secretes_more_tnf_kills_its_neighbors_through_the_pathway(quick):
    changes = quick | {"duration": "90 h", "types.cancer.uptake.oxygen": "1 mmHg/s"}
    deaths = []
    for secretion in ("2e-4 molecule/s", "0.05 molecule/s"):
        model = tissue.build(
            "vascular_tumor", seed=1, set=changes | {"types.cancer.secretion.tnfa": secretion}
        )
        model.run_model()
        deaths.append(model.cells.deaths)
    assert deaths[0] == 0
    assert deaths[1] > 100
