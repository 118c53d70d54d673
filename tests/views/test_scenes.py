"""What a scene holds, and the files that are saved from it."""

import importlib.util
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

import tissue
from tissue.views import shapes
from tissue.views.colors import phenotype_colors, rgb
from tissue.views.composer import Composer
from tissue.views.culling import visible
from tissue.views.look import Look, checked


def compose(run, **look):
    return Composer(run).compose(run.frame(), Look(**look), buried=True)


def test_each_ball_is_a_cell_on_the_kept_side_with_its_own_color(grown):
    scene = compose(grown, color="phenotype", cut="y", at=-50, hidden=frozenset({"healthy", "necrotic"}))
    cells = grown.phenotypes.query("time_h == 120 and type == 'cancer' and y_um <= -50")
    wanted = dict(zip(map(tuple, cells[["x_um", "y_um", "z_um"]].to_numpy()), cells.phenotype, strict=True))
    places = list(map(tuple, scene.frame.positions(scene.points.round())))
    assert sorted(places) == sorted(wanted)
    assert len(set(wanted.values())) > 1
    shades = scene.colors / rgb(phenotype_colors(grown.scenario)[wanted[place]] for place in places).clip(1)
    assert np.abs(shades[:, 1] - shades.max(axis=1)).max() < 0.04
    assert [it.count_text for it in scene.layers[:2]] == [
        f"{grown.metrics[it]:,}" for it in ("healthy", "cancer")
    ]


def test_a_color_scale_holds_for_the_whole_run(grown):
    composer = Composer(grown)
    scales = [composer.compose(grown.frame(time), Look("age")).scales for time in (0, 120)]
    assert scales[0] == scales[1] == [("Cells: age (h)", (0, 120), "viridis")]


def test_slices_and_isosurfaces_lie_where_the_field_says():
    x, y, z = np.indices((9, 7, 5))
    values = (x + 2 * y + 5 * z).astype(np.float32)
    assert shapes.isosurface(values, 17.5, (0, 40)).points @ [1, 2, 5] == pytest.approx(17.5)
    plane = shapes.section(values, 1, 3, (0, 40))
    assert plane.bounds == pytest.approx((-0.5, 8.5, 3.8, 3.8, -0.5, 4.5))
    brightness = plane["color"].astype(int).sum(axis=1)
    assert np.corrcoef(brightness, plane.points @ [1, 0, 5])[0, 1] > 0.98


def test_a_slice_of_a_flat_tissue_cuts_nothing_away(quick, tmp_path):
    flat = {"lattice.shape": [26, 22, 1], "duration": "1 h"}
    run = tissue.run("vascular_tumor", out=tmp_path, seed=1, set=quick | flat)
    look = checked(Look(cut="", field="oxygen"), run.frame())
    assert len(compose(run, **look._asdict()).points) == run.metrics["healthy"] + run.metrics["cancer"]


@given(st.tuples(*[st.integers(1, 14)] * 3), st.floats(0.05, 1), st.integers(0, 99))
def test_culling_keeps_every_cell_that_can_be_seen(shape, fill, seed):
    solid = np.random.default_rng(seed).random(shape) < fill
    buried = ndimage.binary_erosion(solid, np.ones((5, 5, 5)))
    assert np.array_equal(visible(solid, solid.size, None)[0], np.flatnonzero(solid & ~buried))
    outermost = [np.flip(np.flip(solid, axis).cumsum(axis), axis) == 1 for axis in range(3)]
    assert set(np.flatnonzero(solid & np.any(outermost, axis=0))) <= set(visible(solid, 0, np.ones(3))[0])


def test_culling_leaves_no_seam_along_a_crease():
    solid = np.ones((30, 30, 30), bool)
    solid[15:, 15:] = False
    assert np.ravel_multi_index((14, 14, 15), solid.shape) in visible(solid, 0, np.ones(3))[0]


def test_the_panels_show_each_layer_alone(grown, colored, tmp_path):
    image = Image.open(tissue.view(grown, panels=True, save=tmp_path / "panels.png"))
    assert image.size == (60 + 2 * 440 + 400, 70 + 5 * 400)  # 50 h and 100 h
    rows = [colored(image.crop((500, 70 + 400 * n, 940, 470 + 400 * n))) for n in range(5)]
    assert [{name for name, count in row.items() if count > 300} for row in rows] == [
        {"healthy"},
        set(),
        {"cancer"},
        {"artery", "vein"},
        {"healthy", "cancer", "artery", "vein"},
    ]


def test_movies_have_a_picture_for_each_time(grown, colored, tmp_path):
    gif = Image.open(tissue.view(grown, save=tmp_path / "a.gif", time=[0, "5 day"]))
    first = colored(gif)["cancer"]
    gif.seek(1)
    assert gif.n_frames == 2
    assert colored(gif)["cancer"] > 1.1 * first > 0
    video = pytest.importorskip("imageio_ffmpeg").read_frames(
        tissue.view(grown, save=tmp_path / "a.mp4", time=[0, 120])
    )
    size = next(video)["size"]
    counts = [colored(Image.frombytes("RGB", size, it))["cancer"] for it in video]
    assert counts == pytest.approx([first, colored(gif)["cancer"]], rel=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--save scene.html"),
        ({"color": "oxygn"}, "Did you mean 'oxygen'"),
        ({"hide": "tip"}, "no 'tip'"),
        ({"at": 1e4}, "from -260 to 260 µm"),
        ({"level": 3}, "--field"),
        ({"time": "3 um"}, "not a time"),
        ({"time": [0, 24]}, "--panels"),
        ({"panels": True}, "--save panels.png"),
        ({"save": "a.jpg"}, ".png, .gif, .mp4, .html"),
        ({"save": "mine.png"}, "--force"),
        ({"save": "a.mp4"}, r"tissue-sim\[video\]"),
    ],
)
def test_a_mistake_says_what_to_do(grown, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    Path("mine.png").write_text("mine")
    with pytest.raises(tissue.TissueError, match=message):
        tissue.view(grown, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_notebook_viewer_follows_its_controls_and_a_live_run(grown, tmp_path, monkeypatch):
    pytest.importorskip("anywidget")
    monkeypatch.setattr("tissue.views.viewing._in_notebook", lambda: True)
    folder = shutil.copytree(grown.folder, tmp_path / "run")
    (folder / "frames/000000120.npz").rename(tmp_path / "late")
    viewer = tissue.view(folder)
    assert viewer.canvas.scene["title"] == "Hour 100"
    (tmp_path / "late").rename(folder / "frames/000000120.npz")
    viewer.refresh()
    assert viewer.canvas.scene["title"] == "Day 5"
    for name, value in {
        "play": 1,
        "color": "plcg",
        "field": "oxygen",
        "at": -110,
        "as": "isosurface",
    }.items():
        viewer.controls[name].value = value
    viewer.canvas.hidden = ["healthy"]
    scene = viewer.canvas.scene
    assert scene["title"] == "Hour 24"
    assert viewer.player.look[:5] == ("plcg", {"healthy"}, "x", -110, "oxygen")
    assert [it["title"].split(" = ")[0] for it in scene["scales"]] == [
        "Cells: plcg",
        "Surface: oxygen (mmHg)",
    ]
    assert [it["names"] for it in scene["balls"]] == [["cancer"]]
