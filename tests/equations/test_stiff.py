import numpy as np
import pytest
from scipy.integrate import solve_ivp

from tissue import SolverError
from tissue.equations.network import Network, parse_reaction
from tissue.equations.stiff import StiffSolver, Trial
from tissue.scenario.loading import load


def solver(species, reactions, tolerance):
    parsed = tuple(parse_reaction(text, species, ["k"], [*species, "k"]) for text in reactions)
    return StiffSolver(Network(species, ("k",), {}, parsed, {}), tolerance)


def robertson(tolerance):
    reactions = ["A -> B; k * A", "2 B -> B + C; 3e7 * B^2", "B + C -> A + C; 1e4 * B * C"]
    return solver({"A": 1.0, "B": 0.0, "C": 0.0}, reactions, tolerance)


def test_differing_cells_match_scipy_on_a_stiff_problem():
    stiff, rates = robertson(1e-7), np.geomspace(1e-3, 10, 21)
    cells = stiff.initial(rates[:, None])
    stiff.advance(cells, 1000.0)
    for cell, k in zip(cells[::4], rates[::4], strict=True):

        def slopes(_, y, k=k):
            a, b, c = k * y[0], 3e7 * y[1] ** 2, 1e4 * y[1] * y[2]
            return [c - a, a - b - c, b]

        exact = solve_ivp(slopes, (0, 1000), [1, 0, 0], method="Radau", rtol=1e-10, atol=1e-15).y[:, -1]
        np.testing.assert_allclose(cell[:3], exact, rtol=1e-5)


def test_a_cell_does_not_depend_on_its_batch():
    stiff = robertson(1e-3)
    together, alone = stiff.initial(np.geomspace(1e-3, 10, 37)[:, None]), stiff.initial(np.array([[10.0]]))
    stiff.advance(together, 50.0)
    stiff.advance(alone, 50.0)
    assert np.array_equal(together[-1], alone[0])


@pytest.mark.parametrize(("tolerance", "order", "fewer"), [(1.0, 3, 40), (1e-3, 4, 160)])
def test_steps_converge_at_the_methods_order(tolerance, order, fewer):
    loose, errors = solver({"A": 1.0}, ["A -> ; k * A^3"], tolerance), []
    for steps in (fewer, 2 * fewer):
        cells = loose.initial(np.array([[1.0]]))
        for _ in range(steps):
            loose.advance(cells, 1 / steps)
        errors.append(abs(cells[0, 0] - 3**-0.5))
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.2)


def test_undefined_equations_are_an_error():
    broken = solver({"A": 1.0}, ["A -> ; k + sqrt(A)"], 1e-4)
    with pytest.raises(SolverError):
        broken.advance(broken.initial(np.array([[1.0]])), 10.0)


def test_egfr_matches_reference_values():
    """From libRoadRunner on the first eight reactions of BioModels 48; rows are 10, 60, 300 and 3600 s."""
    reference = [
        [0.00030744, 0.028267, 1.5662, 18.900],
        [0.13465, 7.4825, 80.455, 92.900],
        [1.2066, 60.080, 93.664, 93.055],
        [1.3981, 64.696, 93.665, 93.055],
    ]
    egfr = StiffSolver(load("vascular_tumor").network("egfr"), 1e-8)
    cells = egfr.initial(np.array([[0.1], [1], [10], [100]]))
    for span, expected in zip(np.diff([0.0, 10, 60, 300, 3600]), reference, strict=True):
        egfr.advance(cells, span)
        np.testing.assert_allclose(egfr.outputs(cells)[:, 0], expected, rtol=1e-4)


@pytest.mark.parametrize("tolerance", [1e-2, 1e-6])
def test_tnf_matches_reference_times_of_death(tolerance):
    """From libRoadRunner on BioModels 407, on a grid of 2 minutes."""
    hours = {
        1e-4: np.inf,
        3e-4: 140.06,
        1e-3: 42.26,
        3e-3: 23.12,
        0.01: 13.45,
        0.03: 8.53,
        0.1: 6.45,
        1: 5.74,
        10: 5.69,
    }
    tnf = StiffSolver(load("vascular_tumor").network("tnf"), tolerance)
    cells, death = tnf.initial(1.344 * np.array(list(hours))[:, None]), np.full(len(hours), np.inf)
    for step in range(1, 504 * 30 + 1):
        tnf.advance(cells, 120.0)
        death[(tnf.outputs(cells)[:, 0] < 0.5) & np.isinf(death)] = step / 30
    np.testing.assert_allclose(death, list(hours.values()), atol=0.05)


@pytest.mark.parametrize("tolerance", [1e-2, 1e-3, 1e-8])
@pytest.mark.parametrize("span", [1.01, 1.5, 1000.0])
def test_a_pole_is_an_error_and_can_be_approached(tolerance, span):
    twins = solver({"A": 1.0, "B": 1.0}, ["-> A; k * A^2", "-> B; k * B^2"], tolerance)
    cells = twins.initial(np.array([[1.0]]))
    twins.advance(cells, 0.99)
    assert cells[0, 0] == pytest.approx(100, rel=100 * tolerance)
    with pytest.raises(SolverError):
        twins.advance(twins.initial(np.array([[1.0]])), span)


def test_an_unstable_rest_is_crossed_in_long_steps():
    twins = solver({"A": 1.0, "B": 1.0}, ["-> A; k * (A - 1)", "B -> ; 1e-9 * B"], 1e-6)
    cells = twins.initial(np.array([[1.0]]))
    twins.advance(cells, 1e9)
    np.testing.assert_allclose(cells[0, :2], [1, np.exp(-1)], rtol=1e-5)


@pytest.mark.parametrize("start", [0.0, 1e-9])
def test_small_species_are_as_accurate_as_large_ones(start):
    reactions = ["N -> ; 1e-3 * N", "-> A; k", "A -> B; 3 * A", "B -> ; 3 * B"]
    network = solver({"N": 1e9, "A": start, "B": 0.0}, reactions, 1e-6).network
    stiff = StiffSolver(network, 1e-6, Trial([3e-9], 1.0) if start == 0 else None)
    cells = stiff.initial(np.array([[3e-9]]))
    stiff.advance(cells, 1.0)
    left, lack = np.exp(-3), 1e-9 - start
    np.testing.assert_allclose(
        cells[0, 1:3], [1e-9 - lack * left, 1e-9 - (1e-9 + 3 * lack) * left], rtol=1e-5
    )
