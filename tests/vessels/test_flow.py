"""Flow against closed forms and a dense solve, both worked in SI units."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tissue.lattice.grid import Grid
from tissue.vessels.flow import circulate, remodel
from tissue.vessels.graph import VesselGraph

DROP, VISCOSITY = 12 * 133.322387415, 2.5e-3
NL_PER_MIN = 1e-12 / 60
FLOW = {"pressure_drop": "12 mmHg", "viscosity": "2.5 cP"}


@pytest.fixture(scope="module")
def settings(toy):
    remodeling = {"sprout_radius": "2 um", "shear": "20 dyn/cm^2", "time": "10 h"}
    return toy({"vessels": {"radius": "30 um", "flow": FLOW | {"remodeling": remodeling}}}).settings.vessels


def resistance(length_um, radius_um):
    return 8 * VISCOSITY * length_um * 1e-6 / (np.pi * (radius_um * 1e-6) ** 4)


def network(settings, points, radii, edges, parents=2):
    """The first points are parents: artery, vein, artery, and so on."""
    grid = Grid([30, 30, 30], 20)
    graph, sites = VesselGraph(grid), grid.sites(np.array(points))
    graph.add_nodes(sites[:parents], np.arange(parents) % 2 == 0, -1, radius=1, parent=True)
    graph.add_nodes(sites[parents:], True, -1, radius=1)
    graph.nodes["radius"] = radii
    graph.join(*np.array(edges).T)
    graph.perfuse()
    circulate(graph, settings.flow, grid.spacing)
    return graph


def tube(settings, radii):
    """Ten steps from an artery to a vein. `radii` run along it."""
    order = [0, 10, *range(1, 10)]
    path = np.argsort(order)
    radii = np.broadcast_to(radii, 11)[order]
    return network(settings, [(x, 0, 0) for x in order], radii, np.column_stack([path[:-1], path[1:]]))


def test_a_single_tube_obeys_poiseuille(settings):
    graph = tube(settings, 5)
    assert graph.edges["flow"] == pytest.approx(DROP / resistance(200, 5) / NL_PER_MIN, rel=1e-12)
    assert graph.nodes["flow"] == pytest.approx(graph.edges["flow"][0])
    assert graph.nodes["pressure"] == pytest.approx([12, 0, *(12 - 1.2 * np.arange(1, 10))])


def test_resistances_in_series_add(settings):
    graph = tube(settings, [8] * 4 + [3] * 7)
    expected = DROP / (resistance(70, 8) + resistance(130, 3))
    assert graph.edges["flow"] == pytest.approx(expected / NL_PER_MIN, rel=1e-12)


def test_conductances_in_parallel_add_and_a_blind_end_carries_nothing(settings):
    points = [(0, 0, 0), (12, 0, 0), (2, 0, 0), (10, 0, 0), (6, 0, 0), (6, 3, 0), (6, 9, 0)]
    edges = [(0, 2), (3, 1), (2, 4), (4, 3), (5, 2), (5, 3), (5, 6)]
    graph = network(settings, points, 6, edges)
    total = DROP / (resistance(80, 6) + 1 / (1 / resistance(160, 6) + 1 / resistance(200, 6))) / NL_PER_MIN
    assert graph.edges["flow"] == pytest.approx(total * np.array([9, 9, 5, 5, -4, 4, 0]) / 9, rel=1e-9)
    assert graph.edges["flow"][-1] == 0
    assert graph.nodes["pressure"][5:] == pytest.approx(6)


@given(st.integers(0, 10_000), st.sampled_from([3, 50]))
def test_any_network_matches_a_dense_solve_and_conserves_blood(settings, seed, widening):
    rng, size = np.random.default_rng(seed), 80
    points, radii = rng.integers(0, 30, (size, 3)), 30 / widening ** rng.random(size)
    edges = [(rng.integers(max(0, node - 3), node), node) for node in range(4, size)]
    edges += [tuple(rng.choice(size, 2, replace=False)) for _ in range(rng.integers(30))]
    graph = network(settings, points, radii, edges, parents=4)

    a, b = np.array(edges).T
    halves = np.maximum(20 * np.linalg.norm(points[a] - points[b], axis=1), 10) / 2
    conductance = (np.maximum(a, b) >= 4) / (resistance(halves, radii[a]) + resistance(halves, radii[b]))
    incidence = np.eye(size)[a] - np.eye(size)[b]
    matrix, pressure = incidence.T * conductance @ incidence, np.array([DROP, 0, DROP, 0])
    pressure = np.append(pressure, np.linalg.solve(matrix[4:, 4:], -matrix[4:, :4] @ pressure))
    expected = conductance * (incidence @ pressure) / NL_PER_MIN
    assert graph.nodes["pressure"] == pytest.approx(12 * pressure / DROP, abs=1e-6 * widening)
    slack = 1e-11 * DROP * conductance.max() / NL_PER_MIN
    assert graph.edges["flow"] == pytest.approx(expected, rel=1e-6, abs=slack)
    outflow = incidence.T @ graph.edges["flow"]
    assert np.abs(outflow[4:]).max() <= slack
    assert outflow[0] + outflow[2] == pytest.approx(-outflow[1] - outflow[3], abs=size * slack)


def test_a_radius_relaxes_to_the_set_shear_within_its_bounds(settings):
    graph = tube(settings, 5)
    graph.nodes["flow"][2:5] = 0, 100, 1e6
    for _ in range(5):
        remodel(graph, settings, 2.0)
    fitting = 1e6 * np.cbrt(4 * VISCOSITY * 100 * NL_PER_MIN / (np.pi * 2))
    targets = np.array([5, 5, 2, fitting, 30])
    assert graph.nodes["radius"][:5] == pytest.approx(targets + (5 - targets) / np.e)


def test_a_growing_network_conserves_blood_at_every_tick_and_supplies_by_its_flow(sprouting):
    wall = {"concentration": "3 nM", "permeability": "0.1 um/s"}
    model = sprouting(
        {
            "fields.f": {"unit": "nM", "diffusion": "0 um^2/s", "decay": "1 /s", "vessel": wall},
            "fields.f.steady": True,
            "fields.f.tolerance": 1e-8,
            "vessels.flow": {"half_supply": "5 nL/min", "remodeling": {}},
            "vessels.loops_after": "60 um",
            "vessels.regression.without_flow": {"after": "20 h", "below": "0.5 nL/min"},
        }
    )
    for _ in range(80):
        model.step()
        nodes, edges = model.vessels.nodes, model.vessels.edges
        leaving, entering = (np.bincount(edges[end], edges["flow"], len(nodes)) for end in "ab")
        assert np.abs(leaving - entering)[~nodes["parent"]].max(initial=0) < 1e-7
    metrics = model.metrics()
    assert metrics["regressed_cells"] > 0
    drained = (entering - leaving)[nodes["parent"] & ~nodes["artery"]].sum()
    assert metrics["blood_flow_nL_per_min"] == pytest.approx(drained, rel=1e-5)
    assert drained > 10

    fed = np.where(nodes["parent"], 1, nodes["flow"] / (nodes["flow"] + 5))
    walls = np.bincount(nodes["site"], fed * 2 * np.pi * nodes["radius"] * 20, model.grid.content.size)
    exchange = 0.1 * model.grid.inside(walls) / 20**3
    assert model.fields["f"] == pytest.approx(3 * exchange / (exchange + 1), abs=1e-8)
