"""With mixing, the lattice is a well-mixed model."""

import numpy as np
import pytest
from scipy import stats

IDLE = {"idle": {"action": "rest"}}
PAYOFFS = {"cell": {"cell": 1.0, "mutant": 0.5}, "mutant": {"cell": 2.0, "mutant": 0.8}}


def moran(shape, rate, share, payoffs):
    """Birth-death on a full lattice, with fitness equal to the payoff."""
    grow = {"action": "divide", "rate": f"{rate} /h", "factor": "payoff", "replaces": ["cell", "mutant"]}
    return {
        "lattice": {"shape": shape, "mixing": True},
        "duration": "1000000 h",
        "initial.regions.all": {"type": "cell", "mix": {"mutant": share}},
        "types": {name: {"payoffs": it, "phenotypes": IDLE | {"grow": grow}} for name, it in payoffs.items()},
    }


def fixation_probability(size, payoffs):
    """Of one mutant, from the ratios of the chances to lose and to gain one (Nowak 2006, chapter 7)."""
    i = np.arange(1, size)
    mutant = payoffs["mutant"]["mutant"] * (i - 1) + payoffs["mutant"]["cell"] * (size - i)
    resident = payoffs["cell"]["mutant"] * i + payoffs["cell"]["cell"] * (size - i - 1)
    return 1 / (1 + np.cumprod(resident / mutant).sum())


def logistic_counts(toy, side, seed):
    grow = {"action": "divide", "rate": "0.01 /h", "factor": "1 - crowding"}
    model = toy(
        {
            "lattice": {"shape": [side] * 3, "mixing": True},
            "initial.regions.seed": {"type": "cell", "count": side**3 // 10, "size": [f"{10 * side} um"] * 3},
            "types.cell.phenotypes.grow": grow,
        },
        seed,
    )
    counts = []
    for _ in range(500):
        model.step()
        counts.append(len(model.cells["cell"]))
    return np.array(counts[99::100]) / side**3


def test_growth_is_logistic(toy):
    runs = np.array([logistic_counts(toy, 20, seed) for seed in range(6)])
    exact = 1 / (1 + 9 * np.exp(-0.01 * np.arange(100, 501, 100)))
    assert np.abs(runs.mean(axis=0) / exact - 1).max() < 0.03


def test_a_game_follows_the_replicator_equation_to_its_mixed_state(toy):
    hawk_dove = {"cell": {"cell": 1.0, "mutant": 1.5}, "mutant": {"cell": 2.0, "mutant": 1.0}}
    model, shares = toy(moran([20, 20, 20], 0.05, 0.1, hawk_dove)), []
    for _ in range(900):
        model.step()
        shares.append(len(model.cells["mutant"]) / 8000)
    assert len(model.cells["cell"]) + len(model.cells["mutant"]) == 8000
    assert np.mean(shares[500:]) == pytest.approx(2 / 3, abs=0.03)


@pytest.mark.slow
def test_growth_is_logistic_within_sampling_error(toy):
    runs = np.array([logistic_counts(toy, 10, seed) for seed in range(40)])
    exact = 1 / (1 + 9 * np.exp(-0.01 * np.arange(100, 501, 100)))
    print(runs.mean(axis=0), stats.sem(runs), exact)
    assert (np.abs(runs.mean(axis=0) - exact) < 3 * stats.sem(runs)).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "payoffs",
    [PAYOFFS, {"cell": {"cell": 1.0, "mutant": 1.0}, "mutant": {"cell": 1.5, "mutant": 1.5}}],
    ids=["game", "constant"],
)
def test_one_mutant_fixes_as_in_the_moran_process(toy, payoffs):
    trials, size, fixed = 1000, 10, 0
    for seed in range(trials):
        model = toy(moran([size, 1, 1], 0.05, 1 / size, payoffs), seed)
        while 0 < len(model.cells["mutant"]) < size:
            model.step()
        fixed += len(model.cells["mutant"]) == size
    print(fixed / trials, exact := fixation_probability(size, payoffs))
    assert stats.binomtest(fixed, trials, exact).pvalue > 0.003
