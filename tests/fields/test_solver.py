import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import splu

import tissue
from tissue.fields import solver as solving
from tissue.fields.balance import Medium
from tissue.fields.solver import FieldSolver
from tissue.workers import Workers


def solve(medium, source, sink=0.0, uptake=0.0, start=0.0, tolerance=1e-3, workers=None):
    solver = FieldSolver(source.shape, workers)
    for buffer, term in zip(solver.terms, (source, sink, uptake), strict=True):
        buffer.flat = np.pad(np.broadcast_to(term, source.shape), 1)
    values = np.pad(np.broadcast_to(start, source.shape), 1)
    solver.solve(values.reshape(-1), medium, tolerance)
    return values[1:-1, 1:-1, 1:-1]


def direct(medium, source, sink, uptake, start=0.0):
    """Newton's method on SciPy's sparse LU. Factors are kept while they still converge quickly."""
    laplacian = sparse.csr_array((1, 1))
    for side in source.shape:
        difference = sparse.csr_array(np.diff(np.eye(side), axis=0))
        laplacian = sparse.kronsum(difference.T @ difference, laplacian)
    s, k, u, c = (
        np.broadcast_to(each, source.shape).astype(float).ravel() for each in (source, sink, uptake, start)
    )
    linear, half = (
        medium.diffusion * laplacian + sparse.diags_array(k + medium.loss),
        medium.half_saturation or 1,
    )
    for iteration in range(200):
        if iteration % 8 == 0:
            jacobian = (linear + sparse.diags_array(u * half / (half + c) ** 2)).tocsc()
            factors = splu(
                jacobian, permc_spec="MMD_AT_PLUS_A", options={"SymmetricMode": True}, diag_pivot_thresh=0
            )
        step = factors.solve(s - linear @ c - u * c / (half + c))
        c = np.maximum(c + step, 0)
        if np.abs(step).max() <= 1e-8 * c.max():
            return c.reshape(source.shape)
    raise AssertionError("the reference did not converge")


def order(errors):
    return np.log2(np.divide(errors[:-1], errors[1:]))


def test_closed_box_converges_at_second_order():
    errors = []
    for n in (8, 16, 32):
        x, y, z = np.ix_(*((np.arange(side) + 0.5) / n for side in (n, n // 2, 2 * n)))
        wave = np.cos(np.pi * x) * np.cos(2 * np.pi * y) * np.cos(np.pi * z)
        found = solve(Medium(float(n * n), 3.0, 0.0), 3 * 30 + (3 + 6 * np.pi**2) * wave, tolerance=1e-9)
        errors.append(np.abs(found - 30 - wave).max())
    np.testing.assert_allclose(order(errors), 2, atol=0.15)


def test_fixed_boundary_converges_at_second_order(toy):
    errors = []
    for n in (16, 32, 64):
        field = {"unit": "mM", "diffusion": "100 um^2/s", "decay": "0.01 /s", "boundary": "2 mM"}
        lattice = {"shape": [1, n, 1], "spacing": f"{400 / n} um"}
        model = toy({"lattice": lattice, "fields.f": field | {"steady": True, "tolerance": 1e-9}})
        x = (np.arange(n) + 0.5) * 400 / n - 200
        errors.append(np.abs(model.fields["f"].ravel() - 2 * np.cosh(x / 100) / np.cosh(2)).max())
    np.testing.assert_allclose(order(errors), 2, atol=0.15)


def test_decay_in_time_approaches_the_exponential(toy):
    field = {"unit": "mM", "diffusion": "10 um^2/s", "decay": "1 /h", "initial": "1 mM"}
    model = toy({"fields.f": field, "time_step": "0.002 h", "duration": "1 h"})
    model.run_model()
    np.testing.assert_allclose(model.fields["f"], np.exp(-1), rtol=2e-3)


@pytest.mark.parametrize("diffusion", [0, 0.01, 20, 2000])
@pytest.mark.parametrize("shape", [[20, 20, 20], [23, 7, 1]])
def test_closed_field_keeps_its_mass(toy, diffusion, shape):
    model = toy({"lattice.shape": shape, "fields.f": {"unit": "mM", "diffusion": f"{diffusion} um^2/s"}})
    model.fields["f"][1, 2, 0] = 7.0
    for _ in range(500):
        model.step()
        assert model.fields["f"].min() >= 0
    assert model.fields["f"].sum() == pytest.approx(7.0, rel=1e-6)
    if diffusion == 2000:
        np.testing.assert_allclose(model.fields["f"], 7 / np.prod(shape), rtol=1e-3)


@given(st.tuples(*[st.integers(1, 13)] * 3), st.integers(0, 1000))
def test_any_shape_matches_a_direct_solve(shape, seed):
    rng = np.random.default_rng(seed)
    vessels = rng.random(shape) < 0.02
    vessels.flat[0] = True
    medium = Medium(10 ** rng.uniform(-4, 1), rng.choice([0, 1e-3]), 10 ** rng.uniform(-1, 1))
    terms = 80.0 * 60 * vessels, 80.0 * vessels, 18.0 * (rng.random(shape) < rng.random())
    found, exact = solve(medium, *terms, start=rng.choice([0.0, 60])), direct(medium, *terms, start=0.0)
    assert found.min() >= 0
    assert np.abs(found - exact).max() <= 1e-3 * exact.max()


@pytest.mark.parametrize("shape", [(37, 9, 12), (24, 1, 5), (9, 8, 7)])
def test_slabs_change_no_bit(shape, monkeypatch):
    monkeypatch.setattr(solving, "SLAB_SITES", 10)
    monkeypatch.setattr(solving, "SLAB_PLANES", 2)
    rng = np.random.default_rng(0)
    terms = Medium(2.0, 0.001, 0.5), rng.random(shape), 9 * (rng.random(shape) < 0.02), rng.random(shape)
    alone = solve(*terms, tolerance=1e-6)
    for threads in (2, 3, 7):
        assert np.array_equal(solve(*terms, tolerance=1e-6, workers=Workers(threads)), alone)


def test_swapping_axes_swaps_the_answer():
    source, medium = np.random.default_rng(0).random((11, 6, 3)), Medium(2.0, 0.05, 0.0)
    for axes in itertools.permutations(range(3)):
        swapped = solve(medium, source.transpose(axes))
        np.testing.assert_allclose(swapped, solve(medium, source).transpose(axes), rtol=1e-5)


def test_another_field_changes_nothing(toy):
    field = {"unit": "mM", "diffusion": "5 um^2/s", "decay": "1e-3 /s", "boundary": "1 mM"}
    alone, beside = toy({"fields.f": field}), toy({"fields": {"g": field | {"boundary": "9 mM"}, "f": field}})
    for _ in range(3):
        alone.step()
        beside.step()
    assert np.array_equal(alone.fields["f"], beside.fields["f"])


def test_a_steady_field_with_no_steady_state_is_an_error(toy):
    field = {"unit": "mM", "diffusion": "5 um^2/s", "steady": True}
    changes = {"fields.f": field, "types.cell.secretion.f": "1 mM/s", "initial.regions.all": {"type": "cell"}}
    with pytest.raises(tissue.ScenarioError, match=r"fields\.f.*Add decay"):
        toy(changes)
    # A loss that saturates below the secretion shows only in the run.
    with pytest.raises(tissue.SolverError, match=r"fields\.f.*add decay"):
        toy(changes | {"fields.f.half_saturation": "1 mM", "types.cell.uptake.f": "0.5 mM/s"})


def test_cells_and_vessels_exchange_the_stated_amounts(toy):
    """One site of 8 pL: 6.022e23 molecules a mole, and a wall of 2 π r h."""
    field = {"unit": "nM", "diffusion": "1 um^2/s", "decay": "0.01 /s", "steady": True}
    cell = {"initial.regions.all": {"type": "cell"}, "types.cell.secretion.f": "50 molecule/s"}
    secreted = toy({"lattice.shape": [1, 1, 1], "fields.f": field, **cell})
    assert secreted.fields["f"].item() == pytest.approx(50 / 6.02214e23 / 8e-12 * 1e9 / 0.01, rel=1e-4)
    idle = {"phenotypes": {"idle": {"action": "rest"}}}
    wall = {"vessel": {"concentration": "3 nM", "permeability": "0.1 um/s"}}
    vessels = {"types.tip": idle, "types.stalk": idle, "vessels": {"tip": "tip", "stalk": "stalk"}}
    fed = toy({"lattice.shape": [1, 1, 1], "fields.f": field | wall, **vessels})
    exchange = 0.1 * 2 * np.pi * 10 * 20 / 20**3
    assert fed.fields["f"].item() == pytest.approx(3 * exchange / (exchange + 0.01), rel=1e-4)


def test_fields_of_a_grown_tumor_match_a_direct_solve(monkeypatch):
    model = tissue.build("vascular_tumor", seed=5, threads=1, set={"policy.kind": "rules"})
    while model.tick < 400:
        model.step()
    errors, original = [], FieldSolver.solve

    def compared(self, values, medium, tolerance):
        iterations = original(self, values, medium, tolerance)
        found = model.grid.inside(values)
        source, sink, uptake = map(model.grid.inside, self.terms)
        exact = direct(medium, source, sink, uptake * (medium.half_saturation > 0), start=found)
        errors.append(np.abs(found - exact).max() / exact.max())
        return iterations

    monkeypatch.setattr(FieldSolver, "solve", compared)
    model.step()
    assert len(model.cells["cancer"]) > 5000
    assert len(errors) == 5
    assert max(errors) <= 1e-3
