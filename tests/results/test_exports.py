"""Each export is read back by its format's own library, and compared with the model's arrays."""

import csv
import importlib.util
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pyvista as pv

import tissue

FIXTURES = Path(__file__).parents[1] / "fixtures"
POSITION = ["x_um", "y_um", "z_um"]


def read_anndata(path):
    data = pytest.importorskip("anndata").read_h5ad(path)
    assert data.var.unit["oxygen_mmHg"] == "mmHg"
    assert not {"q", "reward", "weight", "cell_id"} & set(data.var_names)
    table = pd.concat([data.obs, data.to_df()], axis=1)
    table[POSITION] = data.obsm["spatial"]
    return table


READERS = {".csv": pd.read_csv, ".parquet": pd.read_parquet, ".h5ad": read_anndata}


@pytest.mark.parametrize("suffix", READERS)
def test_a_table_comes_back_with_each_value_at_its_position(lopsided, truth, tmp_path, suffix):
    table = READERS[suffix](tissue.export(lopsided, tmp_path / f"cells{suffix}"))
    decisions, model = truth
    assert len(table) == len(lopsided.phenotypes)
    assert set(table) == set(lopsided.phenotypes)
    expected = decisions.loc[list(zip(table.time_h, table.cell_id, strict=True))]
    assert list(table.phenotype) == list(expected.phenotype)
    for name in (*POSITION, "oxygen_mmHg", "neighbors", "lineage", "open_grow"):
        assert np.array_equal(table[name].astype(np.float32), expected[name].astype(np.float32))
    last = table[table.time_h == 29]
    at = tuple((last[POSITION].to_numpy() / 15 + [4, 3, 2]).round().astype(int).T)
    assert last.oxygen_mmHg.to_numpy() == pytest.approx(model.fields["oxygen"][at], rel=1e-6)


def test_paraview_gets_cells_fields_and_vessels_in_place(lopsided, truth, tmp_path):
    reader = pv.get_reader(tissue.export(lopsided, tmp_path / "a & b.pvd"))
    decisions, model = truth
    assert reader.time_values == [0, 8, 16, 24, 29]
    for time in (8, 29):  # with a table of its own, and with its cells in the dataset
        reader.set_active_time_value(time)
        cells, lattice, vessels = reader.read()
        assert cells.n_points == len(decisions.loc[time])
        expected = decisions.loc[time].loc[cells["cell_id"]]
        assert np.array_equal(cells.points, expected[POSITION])
        assert np.array_equal(cells["age_h"], expected.age_h)
        assert np.array_equal(cells["oxygen_mmHg"], expected.oxygen_mmHg)
        assert list(cells.field_data["phenotype_names"][cells["phenotype"]]) == list(expected.phenotype)
        assert np.array_equal(
            lattice["phenotype"][lattice.find_containing_cell(cells.points)], cells["phenotype"]
        )
    at = tuple((lattice.cell_centers().points / 15 + [4, 3, 2]).round().astype(int).T)
    assert np.array_equal(lattice["oxygen_mmHg"], model.fields["oxygen"].astype(np.float32)[at])
    assert np.array_equal(lattice["necrotic"], model.grid.inside(model.grid.content)[at] == 253)
    assert lattice["necrotic"].any()
    assert vessels.bounds == pytest.approx((-60, 0, 45, 45, -30, 30))
    assert vessels.length == pytest.approx(np.hypot(60, 60))
    assert vessels.n_lines == len(model.vessels.edges)
    assert np.array_equal(vessels.point_data["radius"], model.vessels.nodes["radius"])


def test_load_gives_the_nearest_frame_and_its_fields(lopsided, truth):
    run = tissue.load(str(lopsided.folder))
    assert [run.frame(time).time_h for time in (None, 0, 11, "0.7 day", "1 day")] == [29, 0, 8, 16, 24]
    assert np.array_equal(run.frame().fields["oxygen"], truth[1].fields["oxygen"].astype(np.float32))
    assert np.nansum(run.frame(24).by_site("age")) == truth[0].loc[24].age_h.sum()
    with pytest.raises(tissue.TissueError, match="from 0 to 29 h"):
        run.frame(30)


def test_an_empty_tissue_exports(run_turnover, tmp_path):
    run = run_turnover(
        {
            "initial.regions": False,
            "vessels": False,
            "fields": False,
            "types.cell.senses": [],
            "types.cell.uptake": False,
        }
    )
    assert pd.read_csv(tissue.export(run, tmp_path / "a.csv")).empty
    assert pytest.importorskip("anndata").read_h5ad(tissue.export(run, tmp_path / "a.h5ad")).n_obs == 0
    assert pv.read(tissue.export(run, tmp_path / "a.pvd"))[1].n_cells == 9 * 7 * 5


@pytest.mark.parametrize(
    ("changes", "last"),
    [
        ({"lattice.shape": [1, 1, 1], "types.cell.phenotypes.die": False}, 1),
        ({"lattice.shape": [1, 4, 3], "types.cell.phenotypes.die": False}, 12),
        ({"types.cell.phenotypes.die.rate": "1 /h", "types.cell.phenotypes.grow": False}, 0),
    ],
    ids=["one site", "full and flat", "dies out"],
)
def test_a_tissue_at_its_limits_is_shown_and_exported(run_turnover, tmp_path, changes, last):
    bare = {"vessels": False, "fields": False, "types.cell.senses": [], "types.cell.uptake": False}
    bare |= {"initial.regions.ball": False, "initial.regions.all.type": "cell", "duration": "48 h"}
    run = run_turnover(bare | changes)
    assert len(run.frame().cells) == run.metrics["cell"] == last
    assert list(run.frame().cells) == list(run.frame(0).cells)
    assert "Cells: age (h)" in tissue.view(run, color="age", save=tmp_path / "a.html").read_text("utf-8")
    reader = pv.get_reader(tissue.export(run, tmp_path / "a.pvd"))
    reader.set_active_time_value(48)
    assert reader.read()[0].n_points == last


@pytest.fixture
def sweep(lopsided, run_turnover, tmp_path):
    folder, other = tmp_path / "sweep", run_turnover({"seed": 4, "types.cell.senses": ["oxygen"]})
    shutil.copytree(lopsided.folder, folder / "runs/a")
    shutil.copytree(other.folder, folder / "runs/b")
    (folder / "sweep.json").write_text(json.dumps({"parameters": ["description", "@rate"]}))
    rows = ["0,runs/a,complete,3,'=1+1,-0.5", '1,runs/b,complete,4,"<script>, -2",2', "2,runs/c,failed,5,x,3"]
    (folder / "runs.csv").write_text("\n".join(["run,folder,status,seed,description,@rate", *rows]))
    return folder, other


@pytest.mark.parametrize("suffix", [".parquet", ".h5ad"])
def test_a_sweep_exports_with_its_parameters(sweep, lopsided, tmp_path, caplog, suffix):
    table = READERS[suffix](tissue.export(sweep[0], tmp_path / f"all{suffix}"))
    assert table.groupby(["run", "seed", "description", "@rate"], observed=True).size().to_dict() == {
        (0, 3, "=1+1", -0.5): len(lopsided.phenotypes),
        (1, 4, "<script>, -2", 2): len(sweep[1].phenotypes),
    }
    assert list(table.neighbors.isna()) == list(table.run == 1)
    assert "1 of 3 runs" in caplog.text


def test_text_that_looks_like_a_formula_stays_text_in_a_spreadsheet(sweep, tmp_path):
    with tissue.export(sweep[0], tmp_path / "all.csv", table="series").open(newline="") as file:
        header, first, *_, last = csv.reader(file)
    assert header[:5] == ["run", "seed", "description", "'@rate", "time_h"]
    assert first[2:4] == ["'=1+1", "-0.5"]
    assert last[2] == "<script>, -2"


def test_mistakes_are_named_and_no_file_is_lost(lopsided, tmp_path, monkeypatch):
    (mine := tmp_path / "mine.csv").write_text("mine")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    for arguments, options, message in [
        ((lopsided, mine), {}, "--force"),
        ((lopsided, tmp_path / "a.xls"), {}, ".csv, .parquet, .h5ad, .pvd"),
        ((lopsided, tmp_path / "a.csv"), {"table": "seris"}, "Did you mean 'series'"),
        ((tmp_path, tmp_path / "a.csv"), {}, "not a run folder"),
        ((lopsided, tmp_path / "a.h5ad"), {}, r'pip install "tissue-sim\[anndata\]"'),
        ((FIXTURES / "mixed_0.1.0", tmp_path / "a.pvd"), {}, "well mixed"),
    ]:
        with pytest.raises(tissue.TissueError, match=message):
            tissue.export(*arguments, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert len(pd.read_csv(tissue.export(lopsided, mine, table="series", force=True))) == 30


def test_folders_of_the_first_release_open_whole(tmp_path):
    run = tissue.load(shutil.copytree(FIXTURES / "lattice_0.1.0", tmp_path / "lattice"))
    last, cells = run.phenotypes.query("time_h == 30 and type == 'cancer'"), run.frame().cells
    columns = [*POSITION, "oxygen_mmHg", "phenotype"]
    assert sorted(cells[columns].to_numpy().tolist()) == sorted(last[columns].to_numpy().tolist())
    assert run.dictionary.role[["oxygen_mmHg", "reward"]].tolist() == ["feature", "outcome"]
    for suffix, read in READERS.items():
        assert len(read(tissue.export(run, tmp_path / f"old{suffix}"))) == len(run.phenotypes)
    assert pv.get_reader(tissue.export(run, tmp_path / "old.pvd")).time_values == [0, 24, 30]
    assert "What was learned" in tissue.report(run).read_text("utf-8")
    assert (run.folder / "tissue.png").exists()
    with pytest.raises(tissue.TissueError, match="hold no cell states"):
        tissue.view(run, color="lineage", save=tmp_path / "old.html")
    mixed = shutil.copytree(FIXTURES / "mixed_0.1.0", tmp_path / "mixed")
    assert 'download="dosing.svg"' in tissue.report(mixed).read_text("utf-8")
    assert (
        pd.read_parquet(tissue.export(mixed, tmp_path / "mixed.parquet")).shape
        == tissue.load(mixed).series.shape
    )
