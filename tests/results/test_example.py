import runpy
from pathlib import Path

import tissue


def test_the_example_labels_each_cell_by_its_own_future_and_beats_no_change(quick, tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/predict_fate.py"))
    changes = quick | {"duration": "96 h", "output.report": False, "output.frames_every": "0 h"}
    runs = [tissue.run("vascular_tumor", out=tmp_path / str(seed), seed=seed, set=changes) for seed in (1, 2)]
    table, rows = example["examples"](runs[0]), runs[0].phenotypes
    ended = rows[
        (rows.type == "cancer")
        & rows.fate.isin(["died", "crushed"])
        & (rows.time_h >= 48)
        & (rows.time_h < 72)
    ]
    then = table[table.time_h == 48]
    assert set(then.cell_id[then.later == "dead"]) == set(ended.cell_id) & set(then.cell_id) != set()
    scores = example["evaluate"](runs).accuracy
    assert scores["random forest"] > scores["nothing changes"]
