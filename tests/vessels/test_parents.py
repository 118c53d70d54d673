import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tissue
from tissue.errors import ScenarioError
from tissue.lattice.grid import VESSEL, Grid
from tissue.vessels.graph import VesselGraph
from tissue.vessels.parents import lay_parents
from tissue.vessels.schema import Vessels


def segment(kind, start, end):
    return {"kind": kind, "start": [f"{x} um" for x in start], "end": [f"{x} um" for x in end]}


def laid(shape, **table):
    grid = Grid(shape, 20)
    lay_parents(Vessels(**table), graph := VesselGraph(grid), grid)
    return grid, graph


POINTS = st.lists(st.integers(-300, 300), min_size=3, max_size=3)


@given(POINTS, st.lists(st.integers(-90, 90), min_size=3, max_size=3))
def test_a_segment_becomes_an_unbroken_line_of_sites_along_its_part_inside(start, end):
    grid, graph = laid([15, 12, 10], parents={"one": segment("vein", start, end)})
    line = np.linspace(start, end, 2000)
    line = line[(np.abs(line) <= [150, 120, 100]).all(axis=1)]
    apart = np.abs(grid.positions(graph.nodes["site"])[:, None] - line).max(axis=2)
    assert apart.min(axis=1).max() <= 10.2  # the line passes through every site
    assert apart.min(axis=0).max() <= 30
    assert len(graph.edges) == len(graph.nodes) - 1
    assert (np.abs(np.diff(grid.indices(graph.nodes["site"]), axis=0)).max(axis=1) == 1).all()


def test_on_a_flat_lattice_segments_of_one_kind_join_and_others_cross():
    parents = {
        "trunk": segment("artery", (-100, 0, 0), (100, 0, 0)),
        "again": segment("artery", (0, 0, 0), (-60, 0, 0)),
        "side": segment("artery", (0, 0, 0), (0, 100, 0)),
        "drain": segment("vein", (60, -999, 0), (60, 999, 0)),
        "through": segment("vein", (-80, -80, -50), (-80, -80, 50)),
    }
    grid, graph = laid([11, 11, 1], parents=parents)
    whole = nx.MultiGraph(graph.edges[["a", "b"]].tolist())
    assert sorted(map(len, nx.connected_components(whole))) == [11, 16]
    assert (len(graph.nodes), len(graph.edges), graph.length()) == (28, 25, 0)
    assert grid.inside(grid.endothelium)[[8, 5, 1], [5, 5, 1], 0].tolist() == [2, 1, 1]


@given(st.integers(40, 130), st.sampled_from([1, 2, 3, 15, 40, 59, 80, 101]), st.booleans())
def test_centered_tiles_leave_the_middle_clear_and_no_place_far_from_a_vessel(side, other, turned):
    grid, graph = laid([other, side, 1] if turned else [side, other, 1], layout="centered")
    vessels = grid.positions(graph.nodes["site"])
    assert np.linalg.norm(vessels, axis=1).min() >= 380
    everywhere = grid.positions(grid.sites(np.argwhere(np.ones(grid.shape))))
    farthest = np.linalg.norm(everywhere[:, None] - vessels, axis=2).min(axis=1).max()
    assert farthest <= np.hypot(400, 200)  # half a tile across, and a quarter out to the wall
    assert set(graph.nodes["artery"]) == {True, False}


def test_fixed_vessels_need_no_cell_types_and_feed_a_slab_as_the_exact_solution_says(toy):
    wall = {"concentration": "1 nM", "permeability": "50 um/s"}
    field = {"unit": "nM", "diffusion": "1000 um^2/s", "decay": "0.025 /s", "steady": True, "vessel": wall}
    vessels = {"parents": {"edge": segment("artery", (-400, -99, 0), (-400, 99, 0))}, "flow": {}}
    changes = {"lattice.shape": [40, 5, 1], "fields.f": field | {"tolerance": 1e-7}, "vessels": vessels}
    model = toy(changes | {"initial.regions.all.type": "cell"})
    model.step()
    profile = np.cosh((790 - 20 * np.arange(40)) / 200)
    assert model.fields["f"][:, 2, 0] / model.fields["f"][0, 2, 0] == pytest.approx(
        profile / profile[0], 2e-3
    )
    assert (len(model.cells["cell"]), np.count_nonzero(model.grid.content == VESSEL)) == (195, 5)
    assert model.metrics()["vessel_density_mm_per_mm3"] == pytest.approx(0.08 / (0.8 * 0.1 * 0.02))


def test_only_a_table_like_the_stored_ones_keeps_stretched_tiles(toy, sprouting):
    spacing = {"vessels.parent_spacing": "140 um"}
    models = sprouting(spacing), sprouting({}), toy(spacing)
    assert [model.settings.vessels.layout for model in models] == ["stretched", "centered", "centered"]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("stalk", False, "vessels.stalk: missing. Vessels that grow need both"),
        ("tip", "tips", "Did you mean 'tip'"),
        (
            "parents.far",
            segment("vein", (300, 600, 0), (600, 300, 0)),
            "parents.far: the segment lies outside",
        ),
        ("parents.a", segment("Artery", (0, 0, 0), (0, 0, 0)), "parents.a.kind.*Did you mean 'artery'"),
        ("parents.a", segment("vein", (0, 0), (0, 0, 0)), "parents.a.start"),
        ("flow.viscosity", "3 mmHg", "viscosity.*wrong dimension"),
        ("flow.pressure_drop", "0 mmHg", "pressure_drop.*above zero"),
        ("flow.remodeling.sprout_radius", "4 nm", "sprout_radius: under the limit"),
        ("flow", False, "without_flow.below: no flow rates"),
        ("regression.without_factor", {"field": "vgef", "below": "1 pM", "after": "1 h"}, "mean 'vegf'"),
        ("regression.without_factor", {"field": "vegf", "below": "1 h", "after": "1 h"}, "below.*dimension"),
    ],
)
def test_a_bad_table_is_refused_by_key(key, value, message):
    with pytest.raises(ScenarioError, match=message):
        tissue.check("vascular_tumor", set={f"vessels.{key}": value})
