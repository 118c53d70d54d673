import json

import numpy as np
import pytest

import tissue
from tissue.scenario.loading import load
from tissue_models.lattice.reuse import cached_policy

BRIEF = {
    "lattice.shape": [12, 12, 12],
    "duration": "12 h",
    "output.picture": False,
    "policy.training": {"steps": 12, "samples": 100, "probes": 100, "population": 4, "generations": 1},
}


def key(changes):
    return cached_policy(load("vascular_tumor", changes))


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 5},
        {"duration": "48 h"},
        {"time_step": "60 min"},
        {"record_every": "5 h"},
        {"output.frames_every": "0 h"},
        {"description": "mine"},
        {"types.cancer.color": "#000000"},
        {"fields.glucose.initial": "4200 uM"},
        {"lattice.shape": [60, 50, 40]},
        {
            "lattice.shape": [200, 40, 40],
            "initial.regions.far": {"type": "cancer", "radius": "1 um", "center": ["1 mm", "0 um", "0 um"]},
        },
    ],
)
def test_training_is_reused_when_nothing_that_affects_it_changed(change):
    assert key(change) == key({})


@pytest.mark.parametrize(
    "change",
    [
        {"policy.training.seed": 1},
        {"policy.training.discount": 0.3},
        {"time_step": "30 min"},
        {"lattice.shape": [39, 40, 40]},
        {"rules.oxygen.above.migration": 3},
        {"rules.oxygen.threshold.cancer": "11 mmHg"},
        {"types.cancer.timers.hypoxic_time": "oxygen < 9 mmHg"},
        {"types.cancer.uptake.oxygen": "19 mmHg/s"},
        {"types.tip.uptake.vegf": "2e-3 /s"},
        {"pathways.egfr.species.R": 99},
        {"initial.regions.tumor.fill": 0.6},
    ],
)
def test_training_is_never_reused_otherwise(change):
    assert key(change) != key({})


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    cached_policy(load("vascular_tumor", BRIEF)).unlink(missing_ok=True)
    return tissue.run("vascular_tumor", out=tmp_path_factory.mktemp("trained"), seed=1, threads=2, set=BRIEF)


def test_a_trained_reused_or_named_policy_gives_one_result(trained, tmp_path):
    reused = tissue.run("vascular_tumor", out=tmp_path / "a", seed=1, set=BRIEF)
    named = tissue.run(
        "vascular_tumor",
        out=tmp_path / "b",
        seed=1,
        set=BRIEF | {"policy.file": trained.folder / "policy.npz"},
    )
    moved = named.folder.rename(tmp_path / "moved")
    repeated = tissue.run(moved / "scenario.toml", out=tmp_path / "c")
    cached_policy(load("vascular_tumor", BRIEF)).write_bytes(b"cut short")
    retrained = tissue.run("vascular_tumor", out=tmp_path / "d", seed=1, threads=1, set=BRIEF)
    runs = [trained, reused, repeated, retrained]
    assert [run.info["policy"] for run in runs] == ["trained", "reused", "file", "trained"]
    assert all(run.phenotypes.equals(trained.phenotypes) for run in runs)
    assert str(trained.folder) not in (moved / "scenario.toml").read_text()


def test_a_policy_for_other_rules_is_refused(trained):
    with pytest.raises(tissue.ScenarioError, match=r"policy\.file.*trained with the healthy rules"):
        tissue.check("vascular_tumor", set={"policy.file": trained.folder / "policy.npz", "rules.tnf": False})


@pytest.mark.parametrize("damage", ["text", "cut", "pickle", "index", "nan", "format"])
def test_a_damaged_policy_is_refused(trained, tmp_path, damage):
    good, path = trained.folder / "policy.npz", tmp_path / "policy.npz"
    arrays = dict(np.load(good))
    changed = {
        "pickle": {"header": np.array([{}], object)},
        "index": {"cancer.rbf.actions": arrays["cancer.rbf.actions"] + 9},
        "nan": {"cancer.rbf.coefficients": arrays["cancer.rbf.coefficients"] * np.nan},
        "format": {"header": np.frombuffer(json.dumps({"format": 2}).encode(), np.uint8)},
    }
    if damage in changed:
        np.savez(path, **arrays | changed[damage])
    else:
        path.write_bytes(b"hello" if damage == "text" else good.read_bytes()[:2000])
    with pytest.raises(tissue.ScenarioError, match="Upgrade" if damage == "format" else "damaged"):
        tissue.check("vascular_tumor", set={"policy.file": path})


def test_the_literal_reading_trains_and_keeps_quiescent_cells_quiescent():
    brief = BRIEF | {"policy.training": BRIEF["policy.training"] | {"probes": 0}}
    model = tissue.build("vascular_tumor_literal", seed=1, set=brief)
    assert all(weight > 0 for weight in model.policy.ensembles["healthy"].weights)
    cells = model.cells["healthy"]
    cells["phenotype"][:] = cells.phenotypes.index("quiescence")
    model.run_model()
    assert set(cells["open"]) == {1 << cells.phenotypes.index("quiescence")}


@pytest.mark.parametrize(
    ("seed", "reward_scale"), [(seed, scale) for seed, scale in enumerate([0.1, 0.1, 1e-4, 50.0] * 3)]
)
def test_learned_cells_break_ties_as_the_rules_do_at_any_scale(toy, seed, reward_scale):
    """Fed cells earn nothing whatever they do, so the regression's error must not kill or move them."""
    rule = {"types": ["cell"], "variable": "f", "threshold": "5 mM", "width": "1 mM", "below": {"death": 5}}
    model = toy(
        {
            "reward_scale": reward_scale,
            "policy": {"kind": "learned", "training": BRIEF["policy.training"] | {"seed": seed}},
            "fields.f": {"unit": "mM", "diffusion": "0 um^2/s", "initial": "40 mM"},
            "types.cell.phenotypes": {"death": {"action": "die"}, "go": {"action": "move", "rate": "1 /h"}},
            "rules.starve": rule,
            "initial.regions.all": {"type": "cell", "fill": 0.5},
        }
    )
    model.fields["f"][...] = np.linspace(5.1, 40, 216).reshape(6, 6, 6)
    model.step()
    assert set(model.agents.get("phenotype")) == {"idle"}
    model.fields["f"][...] = np.linspace(0, 4, 216).reshape(6, 6, 6)
    model.step()
    assert set(model.agents.get("phenotype")) == {"death"}
