"""The bundled tissues that are files alone. `benchmarks/scenarios.py` gives their full outcomes."""

import re
import tomllib
from pathlib import Path

import pytest
from scipy import stats

import tissue
from tissue.scenario.catalog import bundled

NAMES = ["spheroid", "adaptive_therapy", "anti_angiogenic", "immune_attack", "go_or_grow"]
SEEDS = range(9001, 9006)


def finished(name, seed, **changes):
    model = tissue.build(name, seed=seed, set=changes)
    while model.running:
        model.step()
    return model


def test_the_engine_names_nothing_in_them():
    source = "\n".join(path.read_text("utf-8") for path in Path(tissue.__file__).parent.rglob("*.py"))
    literals = set(re.findall(r"""["'](\w+)["']""", source))
    for name in NAMES:
        table = tomllib.loads(bundled()[name].read_text("utf-8"))
        own = {name, *table.get("types", ()), *table.get("fields", ()), *table.get("parameters", ())}
        assert not own & literals


def test_learned_cells_leave_more_offspring_than_myopic_and_random_ones():
    learned, myopic, random = (
        [finished("go_or_grow", seed, **changes).cells.births for seed in SEEDS]
        for changes in ({}, {"types.cancer.rewards.horizon": "0 h"}, {"policy.kind": "random"})
    )
    for others in (myopic, random):
        assert stats.mannwhitneyu(learned, others, alternative="greater").pvalue < 0.01


def test_t_cells_hold_back_the_cells_that_they_can_see():
    attacked, spared = (
        finished("immune_attack", 1, duration="7 day", **{"parameters.influx": it}) for it in (1, 0)
    )
    assert len(attacked.cells["cancer"]) < len(spared.cells["cancer"]) / 2
    assert len(spared.cells["t_cell"]) == 0


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_the_antibody_leaves_fewer_vessels_and_a_smaller_tumor(seed):
    treated, untreated = (arm.metrics() for arm in finished("anti_angiogenic", seed).arms.values())
    assert treated["vessel_length_um"] < untreated["vessel_length_um"] / 2
    assert treated["cancer"] < untreated["cancer"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_the_drugs_delay_progression(seed):
    times = {
        name: arm.metrics()["progression_time_day"]
        for name, arm in finished("adaptive_therapy", seed).arms.items()
    }
    assert min(times["threshold"], times["maximum_dose"]) > 5 * times["none"]
