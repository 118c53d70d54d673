"""A damaged or foreign run folder is refused by the name of the file at fault."""

import io
import shutil
import sys

import numpy as np
import pandas as pd
import pytest

import tissue
from tissue.cli import main


def archive(**arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


FOREIGN = {
    ".json": b'{"format": 1, "metrics": [1]}',
    ".toml": b'title = "mine"\n',
    ".csv": b"name,size\nmine,3\n",
    ".npz": archive(mine=np.arange(3)),
    ".parquet": b"PAR1minePAR1",
}
HARMS = {
    "emptied": lambda path: b"",
    "cut off": lambda path: path.read_bytes()[:9] + b'"[',
    "overwritten within": lambda path: (
        (it := path.read_bytes())[:4] + b"\xff" * (len(it) // 2) + it[4 + len(it) // 2 :]
    ),
    "foreign": lambda path: FOREIGN[path.suffix],
}
USES = {
    "load": lambda folder: (run := tissue.load(folder), run.series, run.phenotypes, run.frame().cells),
    "view": lambda folder: tissue.view(folder, save=folder / "a.html", color="age", time=8),
    "csv": lambda folder: tissue.export(folder, folder.parent / "a.csv"),
    "pvd": lambda folder: tissue.export(folder, folder / "a.pvd"),
    "report": tissue.report,
}
NEEDED_BY = {
    "run.json": ["load", "view", "csv", "pvd", "report"],
    "scenario.toml": ["load", "view", "pvd", "report"],
    "series.csv": ["load", "report"],
    "dictionary.csv": ["csv"],
    "phenotypes.parquet": ["load", "view", "csv", "pvd"],
    "frames/000000029.npz": ["load", "view", "pvd"],
    "frames/000000008.parquet": ["view", "pvd"],
}


@pytest.fixture
def folder(lopsided, tmp_path):
    copy = shutil.copytree(lopsided.folder, tmp_path / "run")
    (copy / "tissue.png").touch()  # so that none is drawn
    return copy


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("name", NEEDED_BY)
def test_a_damaged_file_is_named_with_the_fix(folder, name, harm):
    path = folder / name
    path.write_bytes(HARMS[harm](path))
    for use in NEEDED_BY[name]:
        with pytest.raises(tissue.TissueError, match=rf"{path.name}' is damaged.*Copy it again"):
            USES[use](folder)
    assert not list(folder.parent.rglob("a[._]*"))


@pytest.mark.parametrize("edit", [("    9,", "    8,"), ("[fields.oxygen", "[fields.air")])
def test_frames_are_not_read_by_an_edited_scenario(folder, edit):
    path = folder / "scenario.toml"
    path.write_text(path.read_text("utf-8").replace(*edit), "utf-8")
    for use in ("load", "view", "pvd"):
        with pytest.raises(tissue.TissueError, match=r"does not fit .*scenario\.toml"):
            USES[use](folder)


def test_a_series_that_a_spreadsheet_padded_reads_the_same(folder, lopsided):
    lines = (folder / "series.csv").read_text().replace(",", ", ").splitlines()
    (folder / "series.csv").write_text("".join(f"{it},\n" for it in [*lines, "," * lines[0].count(",")]))
    pd.testing.assert_frame_equal(tissue.load(folder).series, lopsided.series, check_dtype=False)


def test_a_run_that_was_killed_is_still_reported_and_exported(folder, lopsided):
    (folder / "run.json").write_text('{"format": 1, "status": "running"}')
    (folder / "phenotypes.parts").mkdir()
    (folder / "phenotypes.parquet").rename(folder / "phenotypes.parts/00000000.parquet")
    assert "running" in tissue.report(folder).read_text("utf-8")
    assert len(pd.read_csv(USES["csv"](folder))) == len(lopsided.phenotypes)


@pytest.mark.parametrize("command", [["view"], ["export", "a.csv"], ["report"]])
def test_what_is_no_run_folder_gives_status_2(folder, monkeypatch, capsys, command):
    for given, advice in [
        (folder.parent, f"Did you mean '{folder}'"),
        (folder / "report.html", f"Did you mean '{folder}'"),
        (folder.parent / "none", "no such folder"),
        ("~none", "no such folder"),
    ]:
        monkeypatch.setattr(sys, "argv", ["tissue", command[0], str(given), *command[1:]])
        with pytest.raises(SystemExit, match="2"):
            main()
        assert advice in capsys.readouterr().err
