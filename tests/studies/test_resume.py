import errno
import gc
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

import tissue
from tissue.checkpoints.state import State, arrays_by_place
from tissue.model import Model, Process
from tissue.results.folder import read_info
from tissue.scenario.loading import load

PATIENTS = {
    "patients": {"count": 5, "spread": {"r": 0.3}},
    "observation.relative_noise.V": 0.1,
    "events.large.when": "V > 300",
    "controller": {"kind": ["on_off", "constant"], "on_off": {"signal": "V", "start_when": "V > 50"}},
    "checkpoints.every": "6 day",
}

KILLED_AT = """
import os, signal, tissue.cli, tissue.model
run = tissue.model.Model._run
def doomed(model, processes):
    run(model, processes)
    if model.tick == {} and "record" in model.seconds:  # and not in training
        os.kill(os.getpid(), signal.SIGKILL)
tissue.model.Model._run = doomed
tissue.cli.main()
"""

pytestmark = pytest.mark.usefixtures("undrawn")


@contextmanager
def at_tick(tick, happen, error):
    """Let something happen once a tick is done, and expect the run to stop. A list keeps its model alive."""
    run, stopped = Model._run, []

    def watched(model, processes):
        run(model, processes)
        if model.tick == tick:
            stopped.append(model)
            happen()

    with pytest.MonkeyPatch.context() as patch, pytest.raises(error):
        patch.setattr(Model, "_run", watched)
        yield stopped


def crash():
    raise RuntimeError("crash")


@pytest.fixture
def crashed(write, tmp_path):
    """A straight run, and one that crashed on tick 5 with checkpoints of ticks 2 and 4."""
    scenario = write(PATIENTS)
    with at_tick(5, crash, RuntimeError):
        tissue.run(scenario, out=tmp_path / "crashed", seed=1)
    return tissue.run(scenario, out=tmp_path / "straight", seed=1).folder, tmp_path / "crashed"


def steps_taken(folder, monkeypatch):
    ticks, run = [], Model._run
    monkeypatch.setattr(Model, "_run", lambda model, it: (ticks.append(model.tick), run(model, it)))
    tissue.resume(folder)
    return ticks


@pytest.mark.parametrize(
    ("cut", "first"),
    [
        ([], 5),
        (["checkpoint.npz"], 3),
        (["checkpoint.npz", "checkpoint.previous.npz"], 0),
        (["series.csv"], 0),
    ],
)
def test_a_cut_off_file_costs_only_time(crashed, same_results, monkeypatch, cut, first):
    straight, folder = crashed
    for name in cut:
        os.truncate(folder / name, (folder / name).stat().st_size // 5)
    assert steps_taken(folder, monkeypatch) == list(range(first, 9))
    same_results(straight, folder)
    assert [path.name for path in folder.glob("*checkpoint*")] == ["checkpoint.npz"]


def test_a_full_disk_loses_one_interval(crashed, same_results, monkeypatch):
    straight, folder = crashed

    def full(path, **_):
        path.write_bytes(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(np, "savez", full)
        tissue.resume(folder)
    assert read_info(folder)["status"] == "failed"
    assert steps_taken(folder, monkeypatch) == [5, 6, 7, 8]
    same_results(straight, folder)


@pytest.mark.parametrize(
    ("number", "error"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_loses_nothing(write, tmp_path, monkeypatch, caplog, number, error):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    with at_tick(3, lambda: signal.raise_signal(number), error):
        tissue.run(write(), out=tmp_path / "run")
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler
    assert read_info(tmp_path / "run")["status"] == "interrupted"
    assert "tissue resume" in caplog.text
    assert steps_taken(tmp_path / "run", monkeypatch) == [4, 5, 6, 7, 8]


@pytest.mark.parametrize("lattice", [False, True])
def test_a_lengthened_run_is_a_longer_run(write, tmp_path, same_results, lattice):
    scenario = write(
        {"record_every": "12 h"} if lattice else PATIENTS | {"record_every": "6 day"}, lattice=lattice
    )
    short, long = ("28 h", "60 h") if lattice else ("9 day", "21 day")
    first = tissue.run(scenario, out=tmp_path / "a", seed=2, set={"duration": short})
    tissue.run(scenario, out=tmp_path / "b", seed=2, set={"duration": long})
    tissue.resume(first, out=tmp_path / "fork", set={"duration": long})
    tissue.resume(first, set={"duration": long})
    same_results(tmp_path / "a", tmp_path / "b")
    same_results(tmp_path / "fork", tmp_path / "b")
    assert load(tmp_path / "a/scenario.toml").duration.text == long


def test_a_sprouting_tumor_goes_on_from_a_crash(quick, tmp_path, same_results):
    changes = quick | {"checkpoints.every": "45 h"}
    straight = tissue.run("vascular_tumor", out=tmp_path / "a", seed=1, set=changes)
    assert straight.series["vessel_length_um"][90] > 0
    with at_tick(100, crash, RuntimeError) as stopped:
        tissue.run("vascular_tumor", out=tmp_path / "b", seed=1, set=changes)
    resumed = tissue.resume(tmp_path / "b")
    stopped.clear()  # as a notebook lets go of a traceback: the files that were left open are closed late
    gc.collect()
    same_results(straight.folder, resumed.folder)


def test_a_fork_treats_from_the_moment_of_forking(write, tmp_path, exact):
    source = tissue.run(write(), out=tmp_path / "source", seed=1, set={"duration": "9 day"})
    before = {path.name: path.read_bytes() for path in source.folder.iterdir()}
    changes = {
        "duration": "24 day",
        "controller.kind": ["none", "constant"],
        "controller.constant.doses.u": 8,
    }
    fork = tissue.resume(source, out=tmp_path / "fork", set=changes)
    series = fork.series.set_index("time_day")
    np.testing.assert_allclose(series["none.V"], exact(series.index), rtol=1e-5)
    treated = np.where(series.index <= 9, exact(series.index), exact(series.index - 9, 8, start=exact(9)))
    np.testing.assert_allclose(series["constant.V"], treated, rtol=1e-5)
    assert list(series["constant.u"]) == [0] * 3 + [8] * 6
    assert fork.info["forked_from"]["time_h"] == 216
    assert before == {path.name: path.read_bytes() for path in source.folder.iterdir()}


def test_a_fork_can_change_the_medium(write, tmp_path):
    oxygen = {"unit": "mmHg", "diffusion": "2000 um^2/s", "medium": "100 mmHg", "steady": True}
    source = tissue.run(write({"fields.oxygen": oxygen, "duration": "8 h"}, lattice=True), out=tmp_path / "a")
    fork = tissue.resume(
        source, out=tmp_path / "b", set={"duration": "16 h", "fields.oxygen.medium": "7 mmHg"}
    )
    assert list(fork.series["oxygen_mmHg"]) == pytest.approx([100, 100, 100, 7, 7], rel=0.01)


def test_a_fork_with_another_seed_shares_only_the_past(write, tmp_path):
    source = tissue.run(
        write({"initial.regions.ball.fill": 0.5}, lattice=True),
        out=tmp_path / "a",
        seed=1,
        set={"duration": "24 h"},
    )
    one, other = (
        tissue.resume(source, out=tmp_path / str(seed), set={"duration": "96 h", "seed": seed}).series
        for seed in (2, 3)
    )
    pd.testing.assert_frame_equal(one[: len(source.series)], source.series)
    assert not one.equals(other)


@pytest.mark.parametrize(
    ("changes", "fork", "message"),
    [
        ({"parameters.r": 0.1}, False, "parameters.r: .*--out"),
        ({"duration": "3 day"}, False, "has reached 288 h"),
        ({"variables.V": 5.0}, True, "variables.V: cannot change"),
        ({"doses.w.max": 1}, True, "shape of the run's state"),
        ({"events.other.when": "V > 1"}, True, "shape of the run's state"),
    ],
)
def test_refusals_change_nothing(crashed, tmp_path, changes, fork, message):
    _, folder = crashed
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(tissue.TissueError, match=message):
        tissue.resume(folder, out=tmp_path / "fork" if fork else None, set=changes)
    assert before == {path.name: path.read_bytes() for path in folder.iterdir()}
    assert not (tmp_path / "fork").exists()


def test_a_complete_run_without_a_checkpoint_is_left_alone(write, tmp_path):
    run = tissue.run(write({"checkpoints.at_end": False}), out=tmp_path / "run")
    assert tissue.resume(run).info == run.info
    with pytest.raises(tissue.TissueError, match="no checkpoint"):
        tissue.resume(run, set={"duration": "48 day"})
    with pytest.raises(tissue.TissueError, match="not a run folder"):
        tissue.resume(tmp_path)


def test_a_checkpoint_of_a_later_format_is_refused(crashed):
    header = np.frombuffer(json.dumps({"format": 2}).encode(), np.uint8)
    np.savez(crashed[1] / "checkpoint.npz", header=header)
    with pytest.raises(tissue.TissueError, match="Upgrade"):
        tissue.resume(crashed[1])


def rewrite(path, change):
    """Forge a checkpoint: `change` gets its header, and its arrays by their places."""
    with np.load(path) as archive:
        entries = dict(archive)
    header = json.loads(entries.pop("header").tobytes())
    change(header, arrays_by_place(State(header["state"], list(entries.values()))))
    np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **entries)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[300] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    "spoil",
    [
        flip_a_byte,
        lambda path: path.write_text("time,radius\n"),
        lambda path: np.savez(path, weights=np.ones(3)),
        lambda path: np.savez(path, header=np.array([print], object)),
        lambda path: np.savez(path, header=np.frombuffer(b"[]", np.uint8)),
        lambda path: rewrite(path, lambda header, _: header.update(tick="4")),
    ],
)
def test_a_corrupt_checkpoint_is_refused_unless_another_is_whole(crashed, same_results, spoil):
    straight, folder = crashed
    spoil(folder / "checkpoint.npz")
    previous = (folder / "checkpoint.previous.npz").rename(folder.parent / "previous")
    before = contents(folder)
    with pytest.raises(tissue.TissueError, match=r"checkpoint.npz' is corrupt.*delete it"):
        tissue.resume(folder)
    assert contents(folder) == before
    previous.rename(folder / "checkpoint.previous.npz")
    same_results(straight, tissue.resume(folder).folder)


def test_another_runs_checkpoint_and_an_edited_scenario_are_refused(crashed, write, tmp_path):
    straight, folder = crashed
    other = tissue.run(write(PATIENTS), out=tmp_path / "other", seed=2).folder
    (other / "checkpoint.npz").replace(folder / "checkpoint.npz")
    with pytest.raises(tissue.TissueError, match=r"another run's.*seed differs"):
        tissue.resume(folder)
    scenario = straight / "scenario.toml"
    scenario.write_text(scenario.read_text("utf-8").replace("count = 5", "count = 9"), "utf-8")
    with pytest.raises(tissue.TissueError, match=r"patients\.count differs"):
        tissue.resume(straight, set={"duration": "30 day"})


def test_a_checkpoint_of_a_release_with_less_state_and_fewer_keys_goes_on(crashed, same_results, tmp_path):
    straight, folder = crashed

    def age(header, _):
        del header["origin"]["time_unit"]
        for name, arm in header["state"]["object"]["arms"]["dict"].items():
            del arm["named"]["cohort"]["object"]["initial"], header["layout"][f"arms.{name}.cohort.initial"]

    rewrite(folder / "checkpoint.npz", age)
    same_results(straight, tissue.resume(folder, out=tmp_path / "fork").folder)
    same_results(straight, tissue.resume(folder).folder)


@pytest.mark.parametrize("place", ["cells.cell.columns.site", "grid.occupant", "grid.content"])
def test_a_checkpoint_cannot_point_outside_the_lattice(write, tmp_path, place):
    folder = tissue.run(write({"duration": "4 h"}, lattice=True), out=tmp_path / "run").folder

    def forge(_, arrays):
        array = arrays[f"arms.none.{place}"]
        array[:] = np.iinfo(array.dtype).max // 2

    rewrite(folder / "checkpoint.npz", forge)
    before = contents(tmp_path)
    for out in None, tmp_path / "fork":
        with pytest.raises(tissue.TissueError, match="does not fit this run"):
            tissue.resume(folder, out=out, set={"duration": "8 h"})
    assert contents(tmp_path) == before


def test_resuming_writes_through_no_link(crashed, tmp_path):
    series = crashed[1] / "series.csv"
    series.symlink_to(series.rename(tmp_path / "elsewhere.csv"))
    with pytest.raises(tissue.TissueError, match="is a link"):
        tissue.resume(crashed[1])


def test_a_live_run_is_not_resumed_but_a_killed_one_is(write, tmp_path, launch, wait_for, same_results):
    scenario = write(PATIENTS | {"duration": "900 day", "checkpoints.every": "30 day"})
    process = launch("tissue", "run", scenario, "--seed", 1, "--out", tmp_path / "killed")
    wait_for((tmp_path / "killed/checkpoint.previous.npz").exists, process)
    process.send_signal(signal.SIGSTOP)
    with pytest.raises(tissue.TissueError, match="still going"):
        tissue.resume(tmp_path / "killed")
    process.kill()
    process.wait()
    assert read_info(tmp_path / "killed")["status"] == "running"
    same_results(
        tissue.resume(tmp_path / "killed").folder, tissue.run(scenario, out=tmp_path / "b", seed=1).folder
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", tissue.list_scenarios())
def test_every_bundled_scenario_survives_sigkill(name, tmp_path, launch, same_results):
    settings = load(name)
    ticks = min(settings.ticks, 140)
    changes = {
        "duration": f"{ticks * settings.time_step} h",
        "checkpoints.every": f"{ticks // 7 * settings.time_step} h",
    }
    if hasattr(settings, "output"):
        changes |= {"output.picture": False, "output.report": False}
        brief = {"steps": 48, "samples": 150, "probes": 150, "population": 4, "generations": 1}
        changes |= {f"policy.training.{key}": value for key, value in brief.items()}
    options = [f"--set={key}={json.dumps(value)}" for key, value in changes.items()]
    straight = tissue.run(name, out=tmp_path / "straight", seed=3, threads=1, set=changes)
    killed, tick = tmp_path / "killed", int(0.7 * straight.series["time_h"].max() / settings.time_step)
    command = ["run", name, "--seed", 3, "--threads", 1, "--out", killed, *options]
    process = subprocess.run([sys.executable, "-c", KILLED_AT.format(tick), *map(str, command)])
    assert process.returncode == -signal.SIGKILL and (killed / "checkpoint.npz").exists()
    assert read_info(killed)["status"] == "running"
    resumed = launch("tissue", "resume", killed, "--threads", 2)
    assert "Passing over" not in resumed.communicate()[1] and resumed.returncode == 0
    same_results(straight.folder, killed)


@pytest.mark.parametrize(("cost", "ticks"), [(0.5, list(range(1, 25))), (20, [1, 6, 11, 16, 21, 24])])
def test_slow_checkpoints_are_spaced_out(write, tmp_path, monkeypatch, cost, ticks):
    """On a made-up clock, where a step takes 40 s."""
    clock, written = [0.0], []

    def slowly(folder, checkpoint):
        clock[0] += cost
        written.append(checkpoint.tick)

    def setup(model):
        model.add_process(Process("wait", lambda: clock.append(clock.pop() + 40)))

    monkeypatch.setattr("tissue.checkpoints.keeper.perf_counter", lambda: clock[0])
    monkeypatch.setattr("tissue.checkpoints.keeper.write_checkpoint", slowly)
    tissue.run(write(lattice=True), out=tmp_path / "run", seed=1, setup=setup)
    assert written == ticks
