"""Faces and medium, against exact solutions."""

import numpy as np
import pytest

STEADY = {"unit": "mM", "diffusion": "100 um^2/s", "steady": True, "tolerance": 1e-7}


@pytest.mark.parametrize("axis", range(3))
def test_two_faces_hold_a_straight_line(toy, axis):
    faces = {f"{'xyz'[axis]}_min": "1 mM", f"{'xyz'[axis]}_max": "3000 uM"}
    model = toy({"lattice.shape": [5, 8, 11], "fields.c": STEADY | {"boundary": faces}})
    values = np.moveaxis(model.fields["c"], axis, -1)
    side = values.shape[-1]
    assert values == pytest.approx(
        np.broadcast_to(1 + 2 * (np.arange(side) + 0.5) / side, values.shape), rel=1e-5
    )


def ball(side, **more):
    return {
        "lattice.shape": [side] * 3,
        "initial.regions.ball": {"type": "cell", "radius": "280 um"} | more,
        "fields.c": STEADY | {"medium": "2 mM", "tolerance": 1e-3},
        "types.cell.uptake.c": "0.005 /s",
    }


def test_a_ball_in_medium_has_the_exact_profile_on_any_lattice(toy):
    small, large = (toy(ball(side)).fields["c"] for side in (31, 45))
    assert small == pytest.approx(large[7:-7, 7:-7, 7:-7], abs=4e-3)
    # The medium begins at the centers of its sites, about a third of a site beyond the ball.
    radii, length, edge = np.arange(1, 13) * 20, np.sqrt(100 / 0.005), 280 + 20 / 3
    exact = 2 * edge / radii * np.sinh(radii / length) / np.sinh(edge / length)
    assert small[15, 15, 16:28] == pytest.approx(exact, rel=0.015)


def test_a_hollow_inside_is_not_medium(toy):
    values = toy(ball(31, inner_radius="100 um")).fields["c"]
    assert values[15, 15, 15] == pytest.approx(values[15, 15, 21], rel=0.02)
    assert values[15, 15, 15] < 1.5


def test_medium_runs_down_and_is_changed(toy):
    model = toy(
        {
            "lattice.shape": [10, 10, 1],
            "initial.regions.all": {"type": "cell"},
            "medium": {"volume": "1 uL", "change_every": "48 h", "contact": "everywhere"},
            "fields.food": STEADY | {"medium": "5 mM"},
            "fields.waste": STEADY | {"medium": "0 mM"},
            "types.cell": {"uptake": {"food": "0.01 /s"}, "secretion": {"waste": "1e-16 mol/s"}},
        }
    )
    rows = [(model.step(), model.observe())[1] for _ in range(60)]
    hours = (np.arange(60) % 48) + 1
    # 100 cells of 8 pL each, in 1 µL.
    assert [row["food_medium_mM"] for row in rows] == pytest.approx(5 * np.exp(-8e-4 * 36 * hours), rel=1e-3)
    assert [row["waste_medium_mM"] for row in rows] == pytest.approx(1e-14 * 3600 * hours / 1e-9, rel=1e-5)


@pytest.mark.parametrize("volume", [{}, {"volume": "1 uL"}])
def test_medium_settles_where_exchange_meets_uptake(toy, volume):
    model = toy(
        {
            "lattice.shape": [10, 10, 1],
            "initial.regions.all": {"type": "cell"},
            "medium": {"exchange": {"gas": "0.002 uL/s"}, "contact": "everywhere"} | volume,
            "fields.gas": STEADY | {"medium": "5 mM", "half_saturation": "1e-6 mM"},
            "types.cell.uptake.gas": "4e-14 mol/s",
        }
    )
    for _ in range(20):
        model.step()
    assert model.observe()["gas_medium_mM"] == pytest.approx(5 - 100 * 4e-14 / 0.002e-6 * 1e3, rel=1e-3)


@pytest.mark.parametrize(
    ("count", "contact", "warnings"), [(36, "outside", 1), (10, "outside", 0), (36, "everywhere", 0)]
)
def test_a_tissue_that_shuts_the_medium_out_is_reported_once(toy, caplog, count, contact, warnings):
    model = toy(
        {
            "lattice.shape": [6, 6, 1],
            "initial.regions.all": {"type": "cell", "count": count},
            "fields.c": {"unit": "mM", "diffusion": "100 um^2/s", "medium": "1 mM", "initial": "0 mM"},
            "medium.contact": contact,
        }
    )
    for _ in range(3):
        model.step()
    assert caplog.text.count("no longer brings c") == warnings
    assert model.fields["c"].mean() == pytest.approx(1 - warnings, abs=0.01)
