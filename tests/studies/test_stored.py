"""Run folders with checkpoints of format 1, which every later release has to go on with.

`python tests/studies/test_stored.py` writes them anew. Once they are released, mend the reader instead.
"""

import shutil
import tempfile
from pathlib import Path

import pandas as pd
import pytest

import tissue
from tissue.checkpoints.file import read_checkpoint
from tissue.checkpoints.state import restore

ARCHIVE = Path(__file__).parents[1] / "fixtures/checkpoints_1.zip"
RUNS = {
    "anti_angiogenic": {
        "duration": "96 h",
        "lattice.shape": [12, 11, 10],
        "initial.regions.tumor.radius": "100 um",
        "types.stalk.phenotypes.sprout.rate": "0.05 /h",
        "controller.kind": "treated",
        "policy.kind": "rules",
        "record_every": "12 h",
        "output": {"picture": False, "report": False, "frames_every": "0 h", "frames_at": []},
        "output.sample": 0.02,
        "output.events": False,
    },
    "chemotherapy": {"duration": "10 day", "controller.kind": "on_off", "patients.count": 3},
    "resistance_game": {
        "duration": "6 h",
        "controller.kind": "six_zone",
        "patients.count": 5,
        "game.cells": 20,
        "record_every": "2 h",
        "paths.starts": [],
    },
    "prostate": {"duration": "20 day"},
}

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_checkpoint_holds_what_was_recorded_and_goes_on(name, tmp_path, same_results):
    shutil.unpack_archive(ARCHIVE, tmp_path)
    folder = tmp_path / name
    before = tissue.load(folder).series
    model, (checkpoint, _) = tissue.build(folder / "scenario.toml"), read_checkpoint(folder)
    restore(model, checkpoint.state, partly=True)  # without its recorder
    seen = model.observe()
    assert [seen[it] for it in before] == pytest.approx(list(before.iloc[-1]), rel=1e-5, nan_ok=True)

    longer = {"duration": f"{2 * model.time_h} h"}
    fork = tissue.resume(folder, out=tmp_path / "fork", set=longer)
    after = tissue.resume(folder, set=longer).series
    pd.testing.assert_frame_equal(after[: len(before)][list(before)], before, check_dtype=False)
    assert after["time_h"].iloc[-1] == 2 * model.time_h
    same_results(fork.folder, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, changes in RUNS.items():
            folder = tissue.run(name, out=Path(scratch, name), seed=1, set=changes).folder
            for drawing in [*folder.rglob("*.png"), *folder.rglob("*.svg"), *folder.glob("*.html")]:
                drawing.unlink()
        shutil.make_archive(str(ARCHIVE.with_suffix("")), "zip", scratch)
