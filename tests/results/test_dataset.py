"""The phenotype dataset, against the model's own arrays and counts."""

import copy
import shutil

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import tissue
from tissue.lattice import dataset, life, sampling
from tissue.model import Process
from tissue.scenario.loading import load
from tissue.workers import Workers


def assert_true_frequencies(run):
    table, series = run.phenotypes, run.series
    weights = table.groupby(["type", "phenotype"], observed=True).weight.sum()
    for kind, settings in run.scenario["types"].items():
        for name in settings["phenotypes"]:
            assert weights.get((kind, name), 0) == pytest.approx(series[f"{kind}_{name}"].sum(), rel=1e-12)
    assert table.weight[table.divided].sum() == table.divided.sum() == run.metrics["divisions"]
    assert table.fate.isin(["died", "killed", "replaced"]).sum() == run.metrics["deaths"]
    assert (table.fate == "crushed").sum() == run.metrics["crushed_by_vessels"]
    assert not table.duplicated(["time_h", "cell_id"]).any()


def test_each_row_holds_what_the_cell_saw_and_chose(lopsided, truth):
    table, (decisions, _) = lopsided.phenotypes.set_index(["time_h", "cell_id"]), truth
    assert (~table.sampled).sum() > 100
    pd.testing.assert_frame_equal(
        table[decisions.columns].astype({"phenotype": str}), decisions.loc[table.index], check_dtype=False
    )
    assert set(table.index[table.sampled]) == {key for key in decisions.index if key[0] in (0, 12, 24, 29)}
    acted = table[table.fate.notna()]
    assert [(time + 1, cell) in decisions.index for time, cell in acted.index] == list(acted.fate == "lived")
    assert set(table[table.fate.isna()].index.get_level_values("time_h")) == {29}


@pytest.mark.parametrize("share", [1.0, 0.3, 1e-9])
def test_weights_give_back_every_count(run_turnover, share):
    run = run_turnover({"output.sample": share})
    assert min(run.metrics["divisions"], run.metrics["deaths"]) > 50
    assert_true_frequencies(run)
    sampled = run.phenotypes.query("sampled")
    assert len(sampled) == pytest.approx(share * run.series.cell[[0, 12, 24, 29]].sum(), abs=40 * (share < 1))
    followed = sampled[(sampled.time_h == 12) & sampled.cell_id.isin(run.frame(24).cells.cell_id)]
    assert followed.cell_id.isin(sampled.cell_id[sampled.time_h == 24]).all()


def test_a_tumor_with_vessels_keeps_its_counts_too(quick, tmp_path):
    run = tissue.run("vascular_tumor", out=tmp_path, seed=1, set=quick | {"output.report": False})
    table = run.phenotypes
    assert table.dropna(subset="phenotype").groupby(
        "type", observed=True
    ).weight.sum().to_dict() == pytest.approx(
        run.series[["healthy", "cancer", "tip", "stalk"]].sum().to_dict()
    )
    assert table.divided.sum() == run.metrics["divisions"] > 0
    assert (table.fate == "died").sum() == run.metrics["deaths"] > 0


def test_a_phenotype_that_comes_and_goes_between_snapshots_is_not_lost(run_turnover):
    brief = {"action": "rest", "requires": ["age > 2.5 h", "age < 5.5 h"]}
    run = run_turnover(
        {"types.cell.phenotypes": False}
        | {"types.cell": {"phenotypes": {"brief": brief, "idle": {"action": "rest"}}}}
    )
    rows = run.phenotypes.query("phenotype == 'brief'")
    assert not rows.sampled.any()
    assert rows.weight.sum() == pytest.approx(3 * run.series.cell[0])


def recording(turnover, folder, changes=None):
    model = load(turnover, changes).build(Workers(1), lambda *_: None)
    model.open_outputs(folder)
    return model


def test_a_mother_and_daughter_killed_as_they_divide_are_both_kept(turnover, tmp_path):
    model, victims = recording(turnover, tmp_path), []

    def kill():
        cells = model.cells["cell"]
        if model.tick in (5, 13):  # between snapshots, and on one
            daughter = cells["id"].argmax()
            victims.append((model.tick - 1, cells["parent_id"][daughter], cells["id"][daughter]))
            life.end(model.cells, cells, np.flatnonzero(np.isin(cells["id"], victims[-1][1:])), "killed", 0)

    model.add_process(Process("kill", kill), after="act")
    model.run_model()
    model.close_outputs()
    table = pd.read_parquet(tmp_path / "phenotypes.parquet").set_index(["time_h", "cell_id"])
    assert (table.fate == "killed").sum() == 4
    for time, mother, daughter in victims:
        assert table.loc[(time, mother), ["phenotype", "divided", "fate"]].tolist() == [
            "grow",
            True,
            "killed",
        ]
        assert table.loc[(time, daughter), ["phenotype", "q", "reward"]].isna().all()


def test_small_parts_and_a_spilled_snapshot_give_the_same_rows(lopsided, run_turnover, monkeypatch):
    for module in (sampling, dataset):
        monkeypatch.setattr(module, "PART_ROWS", 40)
    run = run_turnover()
    assert pq.read_metadata(run.folder / "phenotypes.parquet").num_row_groups > 10
    tables = (it.phenotypes.sort_values(["time_h", "cell_id"], ignore_index=True) for it in (run, lopsided))
    pd.testing.assert_frame_equal(*tables)
    assert run.frame(24).cells.equals(lopsided.frame(24).cells)


def test_columns_fields_and_events_can_be_chosen(run_turnover, lopsided):
    run = run_turnover(
        {"output.columns": ["oxygen", "phenotype"], "output.events": False, "output.fields": []}
    )
    assert list(run.phenotypes) == [
        "time_h",
        "cell_id",
        "type",
        "oxygen_mmHg",
        "phenotype",
        "sampled",
        "weight",
    ]
    assert run.phenotypes.oxygen_mmHg.tolist() == lopsided.phenotypes.query("sampled").oxygen_mmHg.tolist()
    assert run.frame().fields == {}
    assert run.frame().cells.oxygen_mmHg.equals(lopsided.frame().cells.oxygen_mmHg)
    bare = run_turnover({"output.phenotypes_every": "0 h", "output.frames_every": "0 h"})
    assert {"series"} == bare.tables.keys()
    assert bare.times == []
    with pytest.raises(tissue.ScenarioError, match=r"output\.columns.*Did you mean 'oxygen'"):
        run_turnover({"output.columns": ["oxygn"]})


def test_the_dictionary_tells_features_from_outcomes(lopsided, run_turnover):
    dictionary = lopsided.dictionary
    assert list(dictionary.index) == list(lopsided.phenotypes)
    assert set(dictionary.query("role == 'outcome'").index) == {"phenotype", "q", "reward", "divided", "fate"}
    assert {"oxygen_mmHg", "open_grow", "x_um"} < set(lopsided.features)
    assert dictionary.unit[["oxygen_mmHg", "age_h", "x_um", "q"]].tolist() == ["mmHg", "h", "µm", ""]
    named = run_turnover(
        {
            "types.cell.timers.fate": "age > 1 h",
            "fields.weight": {"unit": "", "diffusion": "1 um^2/s"},
            "types.cell.senses": ["weight"],
        }
    )
    assert named.dictionary.role[["weight", "weight_"]].tolist() == ["feature", "sampling"]


def saved_state(thing):
    return {
        key: saved_state(it) if hasattr(it := getattr(thing, key), "saved") else copy.deepcopy(it)
        for key in thing.saved
    }


def restore(thing, state):
    for key, value in state.items():
        restore(getattr(thing, key), value) if isinstance(value, dict) else setattr(thing, key, value)
    getattr(thing, "restored", lambda: None)()


@pytest.mark.parametrize(
    ("checkpoint", "stop", "complete"), [(14, 27, False), (14, 27, True), (12, 12, True), (19, 19, True)]
)
def test_a_resumed_or_lengthened_run_writes_what_a_straight_one_does(
    turnover, lopsided, tmp_path, checkpoint, stop, complete
):
    (tmp_path / "first").mkdir()
    first = recording(turnover, tmp_path / "first", {"duration": f"{stop} h"})
    while first.running:
        first.step()
        if first.tick == checkpoint < stop:
            state = saved_state(first._recorder)
    if complete:
        first.close_outputs()
    if checkpoint == stop:
        state = saved_state(first._recorder)
    folder = shutil.copytree(tmp_path / "first", tmp_path / "second")
    second = tissue.build(turnover, threads=1)
    for _ in range(checkpoint):
        second.step()
    second.open_outputs(folder)
    restore(second._recorder, state)
    second.run_model()
    second.close_outputs()
    pd.testing.assert_frame_equal(pd.read_parquet(folder / "phenotypes.parquet"), lopsided.phenotypes)
    assert (folder / "phenotypes.parquet").read_bytes() == (
        lopsided.folder / "phenotypes.parquet"
    ).read_bytes()
    names = (sorted(path.name for path in it.glob("frames/*")) for it in (folder, lopsided.folder))
    assert next(names) == next(names)
