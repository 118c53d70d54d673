"""Starting cells from shapes and from lists."""

from pathlib import Path

import numpy as np
import pytest

import tissue

SHARED = Path(__file__).parents[2].parent / "shared" / "data" / "cells"
IDLE = {"idle": {"action": "rest"}}
TWO = {"lattice.shape": [8, 6, 4], "types.tumor_cell.phenotypes": IDLE}


def positions(model, name="cell"):
    return sorted(map(tuple, model.grid.positions(model.cells[name]["site"]).tolist()))


@pytest.mark.parametrize(
    ("shape", "volume"),
    [
        ({"size": ["200 um", "100 um", "60 um"]}, 10 * 5 * 3),
        ({"radius": "300 um"}, 4 / 3 * np.pi * 15**3),
        ({"radius": "300 um", "inner_radius": "200 um"}, 4 / 3 * np.pi * (15**3 - 10**3)),
        ({"radius": "300 um", "axis": "y"}, np.pi * 15**2 * 41),
        ({"radius": "300 um", "axis": "x", "size": ["100 um", "1 mm", "1 mm"]}, np.pi * 15**2 * 5),
        ({"radius": "300 um", "count": 77}, 77),
    ],
)
def test_a_shape_has_its_volume(toy, shape, volume):
    model = toy({"lattice.shape": [40, 41, 42], "initial.regions.one": {"type": "cell"} | shape})
    assert len(model.cells["cell"]) == pytest.approx(volume, rel=0.01 if volume > 200 else 0)


def listed(toy, tmp_path, text, **keys):
    (path := tmp_path / "cells.csv").write_bytes(text.encode())
    return toy(TWO | {"initial.cells_file": path} | {f"initial.{key}": it for key, it in keys.items()})


@pytest.mark.parametrize(
    "text",
    [
        "-70,10,30,0\n10,-50,-10,1\n",
        "-7.0e+01, 1.0e+01,3.0e+01,0.000e+00\r\n\r\n10,-50,-10,1.000e+00\n",
        "x,y,z,type,volume,cycle entry\n-70,10,30,cell\n10,-50,-10,tumor cell,skip,1\n",
        "\ufeffMy cells\nType;Z;Y;X\nCell;30;10;-70,5\nTumor_Cell;-10;-50;10,0\n",
        "x (mm),y (mm),z (mm),cell type\n-0.07,0.01,0.03,cell\n0.01,-0.05,-0.01,tumor_cell\n",
    ],
)
def test_each_form_of_a_list_gives_the_same_cells(toy, tmp_path, text):
    model = listed(toy, tmp_path, text)
    assert (positions(model), positions(model, "tumor_cell")) == ([(-70, 10, 30)], [(10, -50, -10)])


CROWDED = "x,y,z,type\n" + "10,10,10,cell\n" * 7 + "500,0,0,cell\n"


def test_every_row_is_accounted_for(toy, tmp_path, caplog):
    model = listed(toy, tmp_path, CROWDED, outside="drop")
    account = {"rows": 8, "placed": 1, "moved": 6, "dropped_shared": 0, "dropped_outside": 1}
    assert model.provenance["listed_cells"] == account
    assert sorted(np.abs(np.array(positions(model)) - 10).sum(axis=1)) == [0] + [20] * 6
    assert "6 on the nearest free one" in caplog.text
    model = listed(toy, tmp_path, CROWDED, outside="drop", shared_site="drop")
    assert (len(model.cells["cell"]), model.provenance["listed_cells"]["dropped_shared"]) == (1, 6)


@pytest.mark.parametrize(
    ("text", "keys", "words"),
    [
        (CROWDED, {}, r"line 9: .* outside .* lattice.shape = \[51, 6, 4\]"),
        (CROWDED, {"outside": "drop", "shared_site": "refuse"}, "line 3: this cell's site is taken"),
        ("0,0,0,0\n" * 200, {}, "line 193"),
        ("0,0,0,0\n0,0,20,7\n", {}, "line 2: '7' is no cell type"),
        ("x,y,z,type\n0,0,0,cell\n0,abc,0,cell\n", {}, "line 3"),
        ("x (s),y,z,type\n0,0,0,cell\n", {}, "not a length"),
    ],
)
def test_a_bad_list_names_its_line(toy, tmp_path, text, keys, words):
    with pytest.raises(tissue.TissueError, match=words):
        listed(toy, tmp_path, text, **keys)


def test_a_column_sets_a_variable(toy, tmp_path):
    (path := tmp_path / "cells.csv").write_text("x,y,type,custom:GFP\n30,0,a,5\n-30,0,a,skip\n")
    changes = {"initial": {"cells_file": path, "cell_types": {"A": "cell"}}}
    assert toy(changes | {"types.cell.variables.gfp.initial": 1}).cells["cell"]["gfp"].tolist() == [1, 5]


@pytest.mark.skipif(not SHARED.is_dir(), reason="PhysiCell's lists are not here")
@pytest.mark.parametrize("path", sorted(SHARED.glob("*.csv")), ids=lambda path: path.stem)
def test_physicell_lists_load_whole(toy, path):
    rows = [line.split(",") for line in path.read_text().splitlines() if line.strip() and line[0] != "x"]
    labels = [row[3].strip() for row in rows]
    names = {label: f"type_{number}" for number, label in enumerate(sorted(set(labels)))}
    changes = {f"types.{name}.phenotypes": IDLE for name in names.values()}
    model = toy(
        changes | {"lattice.shape": [100, 100, 1], "initial": {"cells_file": path, "cell_types": names}}
    )
    assert {label: len(model.cells[name]) for label, name in names.items()} == {
        it: labels.count(it) for it in names
    }
    account = model.provenance["listed_cells"]
    assert account["placed"] + account["moved"] == account["rows"] == len(rows)
