"""The exact test against SciPy and the paper, and the sampler against a known posterior."""

import numpy as np
import pytest
from scipy.stats import fisher_exact

from tissue_learning import contingency
from tissue_learning.contingency import fisher
from tissue_learning.tempering import temper


@pytest.mark.parametrize(
    ("table", "published", "digits"),
    [
        ([[35, 42, 4], [7, 13, 1], [9, 22, 6]], 0.13, 2),
        ([[56, 18, 7], [7, 11, 3], [15, 17, 5]], 0.005, 3),
        ([[37, 38, 4], [11, 32, 4], [5, 7, 3]], 0.029, 3),
        ([[59, 22, 2], [23, 18, 1], [13, 2, 1]], 0.10, 2),
        ([[56, 23, 2], [15, 5, 1], [23, 13, 1]], 0.80, 2),
        ([[13, 6, 0], [6, 6, 2], [3, 0, 0]], 0.18, 2),
    ],
)
def test_the_papers_tables_give_its_p_values(table, published, digits):
    p, exact = fisher(np.array(table))
    assert exact and round(p, digits) == published


def test_fisher_agrees_with_scipy_listed_or_sampled(monkeypatch):
    table = np.array([[8, 2, 0], [3, 6, 0]])
    expected = fisher_exact(table[:, :2]).pvalue
    assert fisher(table) == (pytest.approx(expected), True)
    monkeypatch.setattr(contingency, "MAX_TABLES", 2)
    assert fisher(table) == (pytest.approx(expected, abs=0.004), False)


def test_tempering_finds_both_modes_of_a_known_posterior():
    rng = np.random.default_rng(0)

    def likelihood(x):  # |x0| is seen as 1, and x1 as 2, with a variance of 0.01
        return -50 * ((np.abs(x[0]) - 1) ** 2 + (x[1] - 2) ** 2)

    draws = temper(rng.standard_normal((3, 2000)), lambda x: -(x**2).sum(axis=0) / 2, likelihood, rng, 8)
    assert np.mean(draws[0] > 0) == pytest.approx(0.5, abs=0.08)
    assert draws[1].mean() == pytest.approx(200 / 101, abs=0.015)
    assert draws[1:].std(axis=1) == pytest.approx([101**-0.5, 1], rel=0.08)
