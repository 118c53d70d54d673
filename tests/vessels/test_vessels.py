import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tissue
from tissue.lattice.grid import Grid
from tissue.vessels.graph import VesselGraph


@given(st.integers(0, 10_000))
def test_perfused_nodes_are_those_on_a_simple_path_from_artery_to_vein(seed):
    rng, grid = np.random.default_rng(seed), Grid([14, 1, 1], 20)
    graph, sites = VesselGraph(grid), grid.sites(np.arange(14)[:, None] * [1, 0, 0])
    graph.add_nodes(sites[:4], np.array([True, True, False, False]), -1, parent=True)
    graph.add_nodes(sites[4:], True, -1)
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
    model = tissue.build("vascular_tumor", seed=4, set=quick | {"rules.tip_age.threshold": "30 h"})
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


def test_only_perfused_vessels_supply(grown):
    nodes, oxygen = grown.vessels.nodes, grown.fields.values[grown.fields.index["oxygen"]]
    assert (nodes["artery"][grown.vessels.edges["a"]] != nodes["artery"][grown.vessels.edges["b"]]).any()
    flowing = nodes["site"][nodes["perfused"] & ~nodes["parent"]]
    dry = np.setdiff1d(nodes["site"], nodes["site"][nodes["perfused"]])

    def above_neighbors(sites):
        inner = sites[(grown.grid.content[sites[:, None] + grown.grid.offsets] != 255).all(axis=1)]
        faces = np.concatenate([grown.grid.strides, -grown.grid.strides])
        return oxygen[inner] - oxygen[inner[:, None] + faces].mean(axis=1)

    assert above_neighbors(flowing).min() > 0.06
    assert np.abs(above_neighbors(dry)).max() < 0.06  # the solver's tolerance


@pytest.mark.parametrize("shape", [[12, 1, 12], [1, 12, 12], [12, 12, 1]])
def test_a_flat_lattice_has_both_arteries_and_veins(quick, shape):
    model = tissue.build("vascular_tumor", set=quick | {"lattice.shape": shape})
    assert set(model.vessels.nodes["artery"]) == {True, False}
