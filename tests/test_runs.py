"""The commands, and the folders that they leave."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import tissue
from tissue.model import Process


def command(*arguments, cwd):
    return subprocess.run(
        [sys.executable, "-m", "tissue", *arguments], cwd=cwd, capture_output=True, encoding="utf-8"
    )


def test_list_new_check_and_run(tmp_path):
    assert "avascular_tumor" in command("list", cwd=tmp_path).stdout
    assert command("new", "vascular_tumor", "my tumor.toml", cwd=tmp_path).returncode == 0
    assert "# " in (tmp_path / "my tumor.toml").read_text("utf-8")
    small = [
        "--set",
        "duration=2 h",
        "--set",
        "lattice.shape=[9,8,7]",
        "--set",
        "policy.kind=rules",
        "--set",
        "output.picture=false",
        "--set",
        "output.report=false",
    ]
    checked = command("check", "my tumor.toml", *small, cwd=tmp_path).stdout
    assert "9 x 8 x 7" in checked
    assert "GB" in checked
    for folder in ("my tumor", "my tumor-2"):
        assert "cancer" in command("run", "my tumor.toml", *small, cwd=tmp_path).stdout
        assert json.loads((tmp_path / "runs" / folder / "run.json").read_text())["status"] == "complete"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "vascular_tumor", "--set", "duraton=1 h"], "Did you mean 'duration'?"),
        (["run", "vascular_tumour"], "Did you mean 'vascular_tumor'?"),
        (["run", "vascular_tumor", "--threads", "0"], "threads"),
        (["run", "vascular_tumor", "--out", "."], "never overwrites"),
        (["run", "vascular_tumor", "--out", "mine.txt"], "never overwrites"),
        (["new", "vascular_tumor", "mine.txt"], "exists already"),
    ],
)
def test_a_mistake_exits_with_status_2_and_touches_nothing(tmp_path, arguments, message):
    (tmp_path / "mine.txt").write_text("mine")
    result = command(*arguments, cwd=tmp_path)
    assert result.returncode == 2
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_one_seed_gives_identical_tables_on_one_and_two_threads(main_run, tmp_path):
    single = tissue.run(
        main_run.folder / "scenario.toml",
        out=tmp_path,
        threads=1,
        set={"output.picture": False, "output.report": False},
    )
    for name in ("series.csv", "phenotypes.parquet"):
        assert (single.folder / name).read_bytes() == (main_run.folder / name).read_bytes()


def test_integrated_pathways_are_identical_on_one_and_three_threads(quick):
    changes = quick | {"duration": "6 h", "types.cancer.secretion.tnfa": "0.05 molecule/s"}
    models = [tissue.build("vascular_tumor", seed=1, threads=threads, set=changes) for threads in (1, 3)]
    for model in models:
        model.run_model()
    one, three = (np.concatenate([each.amounts.ravel() for each in model.signaling]) for model in models)
    assert one.size > 47 * 1000
    assert np.array_equal(one, three)


def test_the_dataset_series_and_frames_agree(main_run):
    assert main_run.info["status"] == "complete"
    assert {"compile", "train", "simulate"} <= main_run.info["seconds"].keys()
    series, cells = main_run.series.set_index("time_h"), main_run.phenotypes.query("sampled")
    assert series.index.tolist() == list(range(505))
    for (time_h, kind, phenotype), count in (
        cells.groupby(["time_h", "type", "phenotype"], observed=True).size().items()
    ):
        assert series.loc[time_h, f"{kind}_{phenotype}"] == count
    assert cells.phenotype.nunique() == 9
    assert not cells.duplicated(["time_h", "cell_id"]).any()
    assert (cells.parent_id < cells.cell_id).all()
    assert np.corrcoef(cells.q, cells.reward)[0, 1] > 0.95

    last, frame = (
        cells[(cells.time_h == 504) & (cells.type == "cancer")],
        np.load(main_run.folder / "frames/000000504.npz"),
    )
    at = tuple((last[["x_um", "y_um", "z_um"]].to_numpy() / 20 + 19.5).astype(int).T)
    assert np.array_equal(frame["field_oxygen"][at], last.oxygen_mmHg)
    assert (frame["type"][at] == 1).all()
    assert frame["field_glucose"].mean() == pytest.approx(series.glucose_mM[504], rel=1e-5)
    assert 4 / 3 * np.pi * series.necrotic_radius_um[504] ** 3 == pytest.approx(
        frame["necrotic"].sum() * 20**3, rel=1e-4
    )
    assert last.vegf_pM.isna().all()


def test_the_picture_shows_the_core_and_both_kinds_of_vessel(main_run):
    red, green, blue = imread(main_run.folder / "tissue.png")[:, :1100, :3].T
    assert np.sum((red > 0.5) & (green < 0.25)) > 3000
    assert np.sum((blue > 0.5) & (red < 0.2)) > 3000
    assert np.sum((red > 0.6) & (green > 0.35) & (blue < 0.25)) > 50_000
    assert np.sum(((red < 0.35) & (green < red) & (green < blue))[450:650, 400:600]) > 3000


def test_an_unseeded_run_records_its_seed_and_sparse_rows_their_time(quick, tmp_path):
    changes = quick | {"duration": "7 h", "record_every": "180 min"}
    first, second = (tissue.run("vascular_tumor", out=tmp_path / name, set=changes) for name in "ab")
    again = tissue.run("vascular_tumor", out=tmp_path / "c", seed=first.info["seed"], set=changes)
    assert first.series.time_h.tolist() == [0, 3, 6, 7]
    assert again.phenotypes.equals(first.phenotypes)
    assert not second.phenotypes.equals(first.phenotypes)


def test_an_interrupted_run_keeps_what_it_wrote(quick, tmp_path):
    def interrupt(model):
        def stop():
            if model.tick == 30:
                raise KeyboardInterrupt

        model.add_process(Process("stop", stop), after="act")

    with pytest.raises(KeyboardInterrupt):
        tissue.run("vascular_tumor", out=tmp_path, set=quick, setup=interrupt)
    assert json.loads((tmp_path / "run.json").read_text())["status"] == "interrupted"
    assert len(pd.read_csv(tmp_path / "series.csv")) == 30
    assert pd.read_parquet(tmp_path / "phenotypes.parts").query("sampled").time_h.unique().tolist() == [0, 24]


@pytest.mark.parametrize(
    "changes",
    [
        {"lattice.shape": [1, 1, 1]},
        {"lattice.shape": [31, 17, 1]},
        {"lattice.shape": [1, 2, 37]},
        {"initial.regions": False},
        {"initial.regions.tissue.fill": 1.0, "initial.regions.tumor.fill": 1.0},
        {"fields.oxygen.vessel": False},
    ],
)
def test_odd_lattices_run_to_the_end(quick, tmp_path, changes):
    series = tissue.run(
        "vascular_tumor", out=tmp_path, seed=1, set=quick | {"duration": "72 h"} | changes
    ).series
    assert len(series) == 73
    assert (series.to_numpy() >= 0).all()


def test_each_replicate_of_a_sweep_differs_and_can_be_run_alone(quick, tmp_path):
    changes = quick | {"duration": "6 h", "lattice.shape": [10, 10, 10]}
    sweep = tissue.sweep("vascular_tumor", out=tmp_path / "sweep", replicates=2, workers=1, set=changes)
    first, second = (tissue.load(tmp_path / "sweep" / folder) for folder in sweep.runs.folder)
    alone = tissue.run("vascular_tumor", out=tmp_path / "alone", seed=second.info["seed"], set=changes)
    assert alone.series.equals(second.series)
    assert not alone.series.equals(first.series)


def test_running_out_of_memory_is_a_clear_error(quick, tmp_path):
    with pytest.raises(tissue.TissueError, match="out of memory"):
        tissue.run("vascular_tumor", out=tmp_path, set=quick, setup=lambda model: np.empty(2**59, np.uint8))
    assert tissue.load(tmp_path).info["status"] == "failed"
