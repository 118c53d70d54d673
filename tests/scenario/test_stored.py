"""Scenarios and policies that an earlier release wrote, whole and damaged."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

import tissue
from tissue.scenario.loading import load
from tissue_models.lattice.policy_file import read_policy

FIXTURES = Path(__file__).parent.parent / "fixtures"
SCENARIO, POLICY = (FIXTURES / "lattice_0.1.0" / name for name in ("scenario.toml", "policy.npz"))


@pytest.mark.parametrize("folder", ["lattice_0.1.0", "mixed_0.1.0"])
def test_a_stored_scenario_loads(folder):
    run = tissue.load(FIXTURES / folder)
    settings = load(run.folder / "scenario.toml")
    assert (settings.seed, settings.duration) == (run.info["seed"], run.series.time_h.max())


def test_a_stored_policy_makes_the_choices_that_its_run_recorded():
    model = tissue.build(SCENARIO, set={"policy.file": POLICY})
    first = tissue.load(SCENARIO.parent).phenotypes.query("time_h == 0 and type == 'cancer'")
    cells = model.cells["cancer"]
    assert model.provenance["policy"] == "file"
    assert sorted(cells.phenotypes[it] for it in cells["phenotype"]) == sorted(first.phenotype)


def test_a_policy_with_any_byte_changed_is_refused_or_unharmed(tmp_path):
    settings, whole, chance = load(SCENARIO), POLICY.read_bytes(), random.Random(1)
    expected, path, refused = read_policy(POLICY, settings).accounts, tmp_path / "policy.npz", 0
    # The archive's directory comes last.
    for at in [
        *chance.sample(range(len(whole)), 50),
        *chance.sample(range(len(whole) - 2000, len(whole)), 150),
    ]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ chance.randrange(1, 256)]) + whole[at + 1 :])
        try:
            assert read_policy(path, settings).accounts == expected
        except tissue.ScenarioError:
            refused += 1
    assert refused > 30


@pytest.mark.parametrize("kind", ["frame", "table", "array", "account"])
def test_a_foreign_file_is_no_policy(tmp_path, kind):
    arrays = dict(np.load(POLICY))
    header = json.loads(arrays["header"].tobytes())
    header["types"]["cancer"]["training"] = {"score": {"f_measure": "good"}}
    np.savez(
        tmp_path / "account.npz", **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    )
    np.save(tmp_path / "array.npy", [1.0])
    files = {
        "frame": SCENARIO.parent / "frames" / "000000000.npz",
        "table": SCENARIO.parent / "phenotypes.parquet",
        "array": tmp_path / "array.npy",
        "account": tmp_path / "account.npz",
    }
    with pytest.raises(tissue.ScenarioError, match=r"policy\.file.*is no policy\. Name the policy\.npz"):
        tissue.check(SCENARIO, set={"policy.file": files[kind]})
