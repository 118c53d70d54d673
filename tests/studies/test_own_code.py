import pytest

import tissue
from tissue.model import Model, Process
from tissue.scenario.base import Scenario
from tissue.scenario.loading import load
from tissue.scenario.registry import registered

pytestmark = pytest.mark.usefixtures("undrawn")


class Walk(Model):
    def __init__(self, settings, workers):
        super().__init__(settings, workers)
        self.place = 0.0
        self.add_process(Process("walk", self.walk))

    def walk(self):
        self.place += self.settings.stride * self.rng.random()

    def observe(self):
        return super().observe() | self.metrics()

    def metrics(self):
        return {"place": self.place}


class SavedWalk(Walk):
    saved = ("place",)


class Walking(Scenario):
    stride: float = 1.0
    declared: bool = True

    def build(self, workers, progress):
        return (SavedWalk if self.declared else Walk)(self, workers)


@pytest.fixture
def walk(tmp_path, monkeypatch):
    monkeypatch.setitem(registered, "walk", None)
    tissue.register("walk", Walking)
    (tmp_path / "walk.toml").write_text('model = "walk"\nduration = "4 h"\nseed = 1')
    return tmp_path / "walk.toml"


def test_a_registered_model_resumes_and_sweeps(walk, tmp_path, same_results):
    tissue.resume(tissue.run(walk, out=tmp_path / "a"), set={"duration": "9 h"})
    tissue.run(walk, out=tmp_path / "b", set={"duration": "9 h"})
    same_results(tmp_path / "a", tmp_path / "b")
    places = tissue.sweep(walk, out=tmp_path / "sweep", vary={"stride": [1, 3]}).runs["place"]
    assert places[1] == pytest.approx(3 * places[0])
    with pytest.raises(tissue.TissueError, match="this process only"):
        tissue.sweep(walk, out=tmp_path / "other", workers=2)
    with pytest.raises(tissue.TissueError, match="installed already"):
        tissue.register("ode", Walking)


def test_a_model_that_declares_no_state_is_never_half_restored(walk, tmp_path):
    run = tissue.run(walk, out=tmp_path / "a", set={"declared": False})
    with pytest.raises(tissue.TissueError, match="no checkpoint"):
        tissue.resume(run, set={"duration": "9 h"})


def test_a_run_that_was_set_up_goes_on_only_so(walk, tmp_path):
    def leash(model):
        model.add_process(Process("leash", lambda: setattr(model, "place", -1.0)))

    run = tissue.run(walk, out=tmp_path / "a", setup=leash)
    with pytest.raises(tissue.TissueError, match="setup=function"):
        tissue.resume(run, set={"duration": "6 h"})
    assert list(tissue.resume(run, set={"duration": "6 h"}, setup=leash).series["place"]) == [0] + [-1] * 6


def test_overrides_reach_a_lists_items_and_false_leaves_an_absent_key_absent(write):
    scenario = write(lattice=True)
    assert load(scenario, {"lattice.shape.2": 9, "record_every": False}).lattice.shape == [36, 9, 1]
    with pytest.raises(tissue.ScenarioError, match="items 1 to 3"):
        load(scenario, {"lattice.shape.0": 9})
