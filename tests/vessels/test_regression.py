import numpy as np
import pytest

from tissue.lattice.grid import VESSEL

FACTOR = {"unit": "pM", "diffusion": "0 um^2/s", "initial": "1 pM"}
WITHDRAWAL = {"field": "factor", "below": "500 fM", "after": "3 h"}
ARTERY = {"kind": "artery", "start": ["0 um", "0 um", "-1 mm"], "end": ["0 um", "0 um", "1 mm"]}


def advance(model, ticks, *, growing=True):
    for _ in range(ticks):
        for name in () if growing else ("tip", "stalk"):
            model.cells[name]["phenotype"][:] = 1
        model.step()


@pytest.mark.parametrize("time_step", [1, 0.1])
def test_a_sprout_that_finds_no_flow_goes_when_its_time_is_up(sprouting, time_step):
    changes = {"vessels.parents.only": ARTERY, "vessels.regression.without_flow.after": "8 h"}
    model = sprouting(changes | {"time_step": f"{time_step} h", "vessels.bud_spacing": "1 mm"})
    while not model.vessels.length():
        model.step()
    advance(model, round(8 / time_step) - 1)
    length, cells = model.vessels.length(), len(model.vessels.nodes) - 8
    assert (cells > 1, model.metrics()["regressed_cells"]) == (True, 0)
    advance(model, 1, growing=False)
    assert model.metrics()["regressed_length_um"] == pytest.approx(length, abs=1e-3)
    assert (model.metrics()["regressed_cells"], len(model.vessels.nodes)) == (cells, 8)
    assert np.count_nonzero(model.grid.content == VESSEL) == 8
    advance(model, round(60 / time_step))
    assert model.metrics()["regressed_cells"] > cells  # the bud no longer keeps others away


def test_vessels_with_flow_stay_and_the_rest_go(sprouting):
    model = sprouting({"vessels.regression.without_flow.after": "30 h"})
    advance(model, 28)
    perfused = model.vessels.length(perfused=True)
    assert 0 < perfused < model.vessels.length()
    advance(model, 30, growing=False)
    assert model.vessels.length() == pytest.approx(perfused)


@pytest.mark.parametrize("matures", [False, True])
def test_without_their_factor_only_mature_vessels_stay(sprouting, matures):
    withdrawal = WITHDRAWAL | ({"matures_after": "5 h"} if matures else {})
    model = sprouting({"fields.factor": FACTOR, "vessels.regression.without_factor": withdrawal})
    advance(model, 30)
    advance(model, 5, growing=False)
    length, perfused = model.vessels.length(), model.vessels.length(perfused=True)
    assert 0 < perfused < length
    for level, ticks in ((0.4, 2), (0.6, 1), (0.4, 2)):  # the factor's return resets the clock
        model.fields["factor"][...] = level
        advance(model, ticks, growing=False)
    assert model.vessels.length() == length
    advance(model, 1, growing=False)
    assert model.vessels.length() == pytest.approx(perfused * matures)
    assert model.vessels.nodes["parent"].sum() == 8 * 8


def test_every_endothelial_cell_is_accounted_for_and_descends_from_its_parent_vessel(sprouting):
    model = sprouting({"vessels.regression.without_flow.after": "12 h", "vessels.loops_after": "60 um"})
    census, died = model.cells, []
    census.watchers.append(lambda fate, cells, rows: died.extend(cells["id"][rows] if fate == "died" else ()))
    founders = model.vessels.nodes["artery"].copy()
    advance(model, 100)
    living = [cell for name in ("tip", "stalk") for cell in census[name]["id"]]
    assert sorted([*living, *died]) == list(range(census.issued))
    assert len(died) == model.metrics()["regressed_cells"] > 0
    for cells in (census["tip"], census["stalk"]):
        assert np.array_equal(founders[cells["lineage"]], model.vessels.nodes["artery"][cells["links"][-1]])
