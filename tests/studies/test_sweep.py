import json
import os
import shutil
import signal

import numpy as np
import pandas as pd
import pytest

import tissue
from tissue.model import Model
from tissue.studies.pool import count_workers
from tissue.studies.sweeping.design import Design

NOISY = {"patients": {"count": 4, "spread": {"r": 0.3}}, "events.large.when": "V > 400"}
PLAN = {"vary": {"controller.constant.doses.u": [0, 1, 5], "parameters.K": [500, 1000]}, "replicates": 2}
LONG = NOISY | {"duration": "1500 day"}
COMMAND = [
    "--vary",
    "controller.constant.doses.u=0,1,5",
    "--vary",
    "parameters.K=500,1000",
    "--replicates",
    2,
]


pytestmark = pytest.mark.usefixtures("undrawn")


def tables(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.csv")}


def design(vary, samples=None, method="lhs", replicates=1):
    table = {"seed": 1, "count": 3, "rate": 0.5}
    return Design(vary, table, samples=samples, method=method, replicates=replicates)


@pytest.mark.parametrize(
    ("key", "text", "values"),
    [
        ("rate", "1,2.5, 1e-3", [1, 2.5, 0.001]),
        ("rate", "12 h, 2 day", ["12 h", "2 day"]),
        ("rate", "[1,2],[3,4]", [[1, 2], [3, 4]]),
        ("rate", "none,constant", ["none", "constant"]),
        ("rate", "../a.csv,../b.csv", ["../a.csv", "../b.csv"]),
        ("rate", "0.01..100:log:3", [0.01, 1, 100]),
        ("rate", "12 h..2 day:4", ["12 h", "24 h", "36 h", "48 h"]),
        ("count", "1..3:9", [1, 2, 3]),
    ],
)
def test_values_as_typed(key, text, values):
    assert design({key: text}).listed[key] == values


@pytest.mark.parametrize("method", ["lhs", "sobol"])
def test_samples_fill_every_stratum(method):
    points = design({"rate": "1..256:log"}, 8, method).points
    assert sorted(int(np.log2(point.values["rate"])) for point in points) == list(range(8))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": {"parameters.KK": [1, 2]}}, "Did you mean 'K'"),
        ({"vary": {"durration": ["3 day"]}}, "Did you mean 'duration'"),
        ({"vary": {"duration": "3 day,4 um"}}, "wrong dimension"),
        ({"vary": {"parameters.r": "0..1"}}, "--samples"),
        ({"vary": {"parameters.r": "0..1:log:4"}}, "above zero"),
        ({"vary": {"parameters.r": "1,1"}}, "twice"),
        ({"vary": {"parameters.r": "1,,2"}}, "list of values"),
        ({"replicates": 10**12}, "limit"),
        ({"shard": "0/3"}, "from 1 to N"),
        ({"dose": "parameters.r"}, "--dose"),
    ],
)
def test_a_bad_sweep_is_refused_before_it_writes(write, tmp_path, options, message):
    with pytest.raises(tissue.TissueError, match=message):
        tissue.sweep(write(), out=tmp_path / "sweep", **options)
    assert not (tmp_path / "sweep").exists()


def test_local_workers_and_a_scheduler_exclude_each_other():
    with pytest.raises(tissue.TissueError, match="only one"):
        count_workers(2, "ADDRESS")


def test_the_table_matches_the_exact_solution(write, tmp_path, exact):
    vary = {"parameters.r": [0.2, 0.3], "duration": ["6 day", "288 h"]}
    sweep = tissue.sweep(write(), out=tmp_path / "sweep", vary=vary, workers=1)
    runs = sweep.runs
    assert list(runs)[:6] == ["run", "folder", "status", "seed", *vary] and sweep.info["parameters"] == list(
        vary
    )
    np.testing.assert_allclose(runs["size"], exact(runs["duration_day"], r=runs["parameters.r"]), rtol=1e-5)
    assert sweep.run(4).metrics["size"] == pytest.approx(runs["size"][3])


def test_workers_shards_and_repeats_agree(write, tmp_path):
    scenario = write(NOISY)
    tissue.sweep(scenario, out=tmp_path / "one", workers=1, **PLAN)
    for part in "312":
        sweep = tissue.sweep(scenario, out=tmp_path / "shards", workers=1, shard=f"{part}/3", **PLAN)
        assert sweep.info["status"] == ("complete" if part == "2" else "incomplete")
    tissue.sweep(scenario, out=tmp_path / "grown", workers=1, **PLAN | {"replicates": 1})
    tissue.sweep(scenario, out=tmp_path / "grown", workers=2, **PLAN)
    assert tables(tmp_path / "one") == tables(tmp_path / "shards") == tables(tmp_path / "grown")
    assert sweep.runs["size"].nunique() == 12
    for other in {"seed": 5}, {"replicates": 1}, {"set": {"parameters.r": 0.3}}:
        with pytest.raises(tissue.TissueError, match="holds"):
            tissue.sweep(scenario, out=tmp_path / "one", **PLAN | other)
    with pytest.raises(tissue.TissueError, match="not this sweep"):
        tissue.sweep(scenario, out=tmp_path, **PLAN)


def test_a_failed_run_is_recorded_and_only_what_is_missing_runs_again(write, tmp_path, monkeypatch):
    scenario, run, steps = write({"checkpoints.every": "6 day"}), Model._run, []
    options = {"out": tmp_path / "sweep", "vary": {"parameters.r": [0.1, 0.2, 0.3]}, "workers": 1}

    def flaky(model, processes):
        if model.settings.parameters["r"] == 0.2 and model.tick == 7:
            raise MemoryError("no room")
        run(model, processes)

    monkeypatch.setattr(Model, "_run", flaky)
    runs = tissue.sweep(scenario, **options).runs
    assert list(runs["status"]) == ["complete", "failed", "complete"] and "no room" in runs["error"][1]
    shutil.rmtree(tmp_path / "sweep" / runs["folder"][2])
    monkeypatch.setattr(Model, "_run", lambda model, it: (steps.append(model.tick), run(model, it)))
    assert set(tissue.sweep(scenario, **options).runs["status"]) == {"complete"}
    assert steps == [7, 8, *range(9)]


def test_a_policy_is_trained_once_unless_the_learner_is_varied(write, tmp_path, monkeypatch):
    from tissue_learning import tabular

    trainings, train = [], tabular.train
    monkeypatch.setattr(tabular, "train", lambda *it: (trainings.append(1), train(*it))[1])
    learner = {"episodes": 60, "states": {"V": {"low": 0, "high": 1000}}}
    scenario = write({"cost.rate": "V + idle*u", "controller": {"kind": "q_learning", "q_learning": learner}})
    cases = [
        ({"parameters.r": [0.2, 0.3]}, False, "fixed", 1),
        ({"parameters.r": [0.2, 0.3]}, True, "retrained", 2),
        ({"parameters.idle": [2, 3], "parameters.r": [0.2, 0.3]}, False, "retrained", 2),
        ({"controller.q_learning.episodes": [40, 50]}, False, "retrained", 2),
    ]
    for number, (vary, retrain, policy, count) in enumerate(cases):
        trainings.clear()
        sweep = tissue.sweep(
            scenario, out=tmp_path / str(number), vary=vary, replicates=2, retrain=retrain, workers=1
        )
        assert (sweep.info["policy"], len(trainings), sweep.info["status"]) == (policy, count, "complete")
        learned = {np.load(it)["q_learning.q"].tobytes() for it in sweep.folder.glob("runs/*/policy.npz")}
        assert len(learned) == count


def _running(folder):
    return [it for it in folder.glob("runs/*/series.csv") if (it.parent / ".lock").exists()]


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["worker", "parent", "sigterm"])
def test_a_kill_changes_no_result(write, tmp_path, launch, wait_for, victim):
    import psutil

    scenario, out = write(LONG), tmp_path / "killed"
    tissue.sweep(scenario, out=tmp_path / "one", workers=1, **PLAN)
    process = launch("tissue", "sweep", scenario, "--out", out, "--workers", 2, *COMMAND)
    wait_for(lambda: _running(out) and (out / "runs/000003").exists(), process)
    workers = [it for it in psutil.Process(process.pid).children() if "popen_loky" in " ".join(it.cmdline())]
    assert len(workers) == 2
    os.kill(
        workers[0].pid if victim == "worker" else process.pid,
        signal.SIGTERM if victim == "sigterm" else signal.SIGKILL,
    )
    assert (process.wait() == 0) == (victim == "worker")
    wait_for(lambda: not any(it.is_running() and it.status() != "zombie" for it in workers), seconds=60)
    if victim != "worker":
        assert not (out / "runs.csv").exists()
        tissue.sweep(scenario, out=out, workers=1, **PLAN)
    assert tables(out) == tables(tmp_path / "one")


@pytest.mark.parametrize("kill", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_dask_cluster_gives_the_same_results(write, tmp_path, launch, wait_for, kill):
    distributed = pytest.importorskip("distributed")
    scenario, out = write(LONG if kill else NOISY), tmp_path / "dask"
    tissue.sweep(scenario, out=tmp_path / "one", workers=1, **PLAN)
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        address = cluster.scheduler_address
        options = ["--nthreads", 1, "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        scratch = [tmp_path / f"scratch{number}" for number in range(1 + kill)]
        workers = [
            launch("dask", "worker", address, *options, env=os.environ | {"TMPDIR": str(it)}, stderr=None)
            for it in scratch
            if not it.mkdir()
        ]
        if kill:
            process = launch("tissue", "sweep", scenario, "--out", out, "--scheduler", address, *COMMAND)
            wait_for(lambda: list(scratch[0].glob("tissue-*/run/series.csv")), process)
            workers[0].kill()
            assert process.wait() == 0
        else:
            tissue.sweep(scenario, out=out, scheduler=address, **PLAN)
    assert json.loads((out / "sweep.json").read_text())["status"] == "complete"
    assert tables(out) == tables(tmp_path / "one")


def test_text_stays_text_in_a_spreadsheet(write, tmp_path):
    sweep = tissue.sweep(
        write(),
        out=tmp_path / "sweep",
        vary={"description": ["=1+1", "b"], "variables.V": [-1]},
        set={"duration": "3 day"},
        workers=1,
    )
    assert list(pd.read_csv(sweep.folder / "runs.csv", dtype=str).iloc[0, 4:6]) == ["'=1+1", "-1"]
