import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tissue
from tissue.lattice.grid import NECROTIC, Grid
from tissue.vessels.graph import VesselGraph


@given(st.integers(0, 10_000))
def test_perfused_nodes_are_those_on_a_simple_path_from_artery_to_vein(seed):
    rng, grid = np.random.default_rng(seed), Grid([14, 1, 1], 20)
    graph, sites = VesselGraph(grid), grid.sites(np.arange(14)[:, None] * [1, 0, 0])
    graph.add_nodes(sites[:4], np.array([True, True, False, False]), -1, radius=1, parent=True)
    graph.add_nodes(sites[4:], True, -1, radius=1)
    edges = np.array([rng.choice(14, 2, replace=False) for _ in range(15)])
    graph.join(*edges.T)
    graph.perfuse()
    oracle = nx.Graph([[{1: 0, 3: 2}.get(node, node) for node in edge] for edge in edges.tolist()])
    oracle.add_nodes_from([0, 2])
    expected = {0, 1, 2, 3}.union(*nx.all_simple_paths(oracle, 0, 2))
    assert set(np.flatnonzero(graph.nodes["perfused"])) == expected


def test_four_veins_run_along_the_edges_and_four_arteries_along_the_faces():
    model = tissue.build("vascular_tumor", set={"policy.kind": "rules"})
    nodes = model.vessels.nodes
    lines = {
        (x, y, artery)
        for (x, y, _), artery in zip(model.grid.indices(nodes["site"]).tolist(), nodes["artery"], strict=True)
    }
    veins = {(x, y, False) for x in (0, 39) for y in (0, 39)}
    assert lines == veins | {(0, 20, True), (39, 20, True), (20, 0, True), (20, 39, True)}
    assert (len(nodes), model.vessels.length()) == (320, 0)


@pytest.fixture(scope="module")
def grown(quick):
    changes = {"rules.tip_age.threshold": "30 h", "vessels.regression.without_flow.after": "60 h"}
    model = tissue.build("vascular_tumor", seed=4, set=quick | changes)
    model.run_model()
    return model


def test_the_graph_matches_the_cells_and_the_lattice(grown):
    nodes, edges = grown.vessels.nodes, grown.vessels.edges
    held = np.concatenate([grown.cells[name]["links"][-1] for name in ("tip", "stalk")])
    sites = np.concatenate([grown.cells[name]["site"] for name in ("tip", "stalk")])
    assert sorted(held) == list(range(len(nodes)))
    assert np.array_equal(nodes["site"][held], sites)
    assert (nodes["degree"][grown.cells["tip"]["links"][-1]] == 1).all()

    steps = grown.grid.indices(nodes["site"][edges["a"]]) - grown.grid.indices(nodes["site"][edges["b"]])
    assert np.abs(steps).max() == 1
    assert grown.vessels.length() == pytest.approx(20 * np.linalg.norm(steps, axis=1).sum() - 8 * 18 * 20)
    graph = nx.Graph(zip(edges["a"].tolist(), edges["b"].tolist(), strict=True))
    assert graph.number_of_edges() == len(edges)
    assert all(nodes["parent"][list(part)].any() for part in nx.connected_components(graph))
    assert (
        grown.vessels.branch_points()
        == sum(n > 2 and not nodes["parent"][node] for node, n in graph.degree)
        > 0
    )


def test_metrics_measure_all_vessel_in_the_lattice(grown):
    nodes, edges, metrics = grown.vessels.nodes, grown.vessels.edges, grown.metrics()
    ends = (grown.grid.positions(nodes["site"][edges[end]]) for end in "ab")
    length = np.linalg.norm(np.subtract(*ends), axis=1).sum()
    branches = sum(degree > 2 for _, degree in nx.Graph(edges[["a", "b"]].tolist()).degree)
    assert metrics["vessel_density_mm_per_mm3"] == pytest.approx(length / 1000 / (0.52 * 0.44 * 0.38), 1e-4)
    assert metrics["branch_spacing_um"] == pytest.approx(length / branches, 1e-4)
    assert metrics["regressed_length_um"] > 0


@pytest.mark.parametrize("supply", ["perfused", "all"])
def test_without_flow_rates_a_vessel_supplies_fully_or_not_at_all(sprouting, supply):
    wall = {"concentration": "1 nM", "permeability": "1 um/s"}
    field = {"unit": "nM", "diffusion": "0 um^2/s", "decay": "1 /s", "steady": True, "vessel": wall}
    model = sprouting({"fields.f": field | {"tolerance": 1e-8}, "vessels.supply": supply})
    for _ in range(30):
        model.step()
    nodes = model.vessels.nodes
    assert nodes["parent"].sum() < nodes["perfused"].sum() < len(nodes)
    counts = np.bincount(nodes["site"], nodes["perfused"] | (supply == "all"), model.grid.content.size)
    exchange = model.grid.inside(counts) * 2 * np.pi * 10 / 20**2
    assert model.fields["f"] == pytest.approx(exchange / (exchange + 1), abs=1e-7)


def test_vessels_of_one_side_form_loops_only_when_allowed(sprouting):
    artery = {"kind": "artery", "start": ["0 um", "0 um", "-1 mm"], "end": ["0 um", "0 um", "1 mm"]}
    loops = []
    for changes in ({}, {"vessels.loops_after": "80 um"}):
        model = sprouting(changes | {"vessels.parents.only": artery})
        for _ in range(80):
            model.step()
        loops.append(len(nx.cycle_basis(nx.Graph(model.vessels.edges[["a", "b"]].tolist()))))
    assert loops[0] == 0 < loops[1]
    assert not model.vessels.length(perfused=True)


@pytest.mark.parametrize("enters", [True, False])
def test_necrosis_can_bar_the_way(sprouting, enters):
    model = sprouting({"vessels.enters_necrosis": enters})
    core = model.grid.inside(model.grid.content)[3:11, 3:11]
    core[...] = NECROTIC
    for _ in range(40):
        model.step()
    assert model.vessels.length() > 0
    assert (core != NECROTIC).any() == enters


def test_a_table_without_the_optional_keys_grows_what_the_first_release_did(sprouting):
    model = sprouting({"vessels.parent_spacing": "140 um"})
    for _ in range(60):
        model.step()
    vessels = model.vessels
    assert (len(vessels.nodes), len(vessels.edges), vessels.nodes["site"].sum()) == (404, 425, 515700)


@pytest.mark.parametrize("shape", [[12, 1, 12], [1, 12, 12], [12, 12, 1]])
def test_a_flat_lattice_has_both_arteries_and_veins(quick, shape):
    model = tissue.build("vascular_tumor", set=quick | {"lattice.shape": shape})
    assert set(model.vessels.nodes["artery"]) == {True, False}
