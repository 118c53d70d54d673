import subprocess
import sys

import pytest

import tissue

CHEMOTHERAPY = [
    ({"controller.kind": "q_lerning"}, "controller.kind", "Did you mean 'q_learning'"),
    ({"controller.kind": []}, "controller.kind", "between 1 and"),
    ({"controller.kind": 3}, "controller.kind", "a name"),
    ({"controller.episodes": 3}, "controller.episodes", "controller.q_learning.episodes"),
    ({"controller.mine.kind": "constnat"}, "controller.mine.kind", "'constant'"),
    ({"controller.q_learning.episods": 3}, "controller.q_learning.episods", "'episodes'"),
    ({"controller.q_learning.episodes": 10**9}, "controller.q_learning.episodes", "limit"),
    ({"controller.q_learning.levels": {"v": [2.0]}}, "controller.q_learning.levels.v", "bounds"),
    ({"controller.q_learning.states.T.log": True}, "controller.q_learning.states.T", "above zero"),
    (
        {"controller": {"kind": "constant", "constant": {"doses": {"v": 2}}}},
        "controller.constant.doses.v",
        "bounds",
    ),
    (
        {"controller": {"kind": "constant", "constant": {"doses": {"v": -1}}}},
        "controller.constant.doses.v",
        "bounds",
    ),
    ({"controller.kind": "critic"}, "cost.discount", "discounted"),
    (
        {"controller.kind": "on_off", "observation.variables": ["I"]},
        "controller.on_off.signal",
        "cannot be read",
    ),
    ({"controller.kind": "modulation", "observation.every": 2}, "controller.modulation.every", "multiple"),
    (
        {"controller.kind": "value_iteration", "observation.variables": ["T"]},
        "controller.value_iteration",
        "every variable",
    ),
    (
        {"controller": {"kind": "schedule", "schedule": {"courses": [{"end": "2 day"}, {"end": "3 day"}]}}},
        "controller.schedule.courses.2",
        "overlaps",
    ),
    ({"rates.T": "__import__('os')"}, "rates.T", "unknown function"),
    ({"rates.T": "r3*T"}, "rates.T", "unknown name"),
    ({"variables.X": 1}, "rates.X", "missing"),
    ({"parameters.T": 1}, "parameters.T", "also one of the variables"),
    ({"parameters.lambda": 1}, "parameters.lambda", "reserved"),
    ({"definitions": {"kill": "influx", "influx": "kill"}}, "definitions.kill", "refers to itself"),
    ({"events.cure.when": "T"}, "events.cure.when", "not a condition"),
    ({"events.cure.after": "relapse"}, "events.cure.after", "earlier event"),
    ({"metrics.total_dose.of": "T"}, "metrics.total_dose", "already"),
    ({"observation.every": 0}, "observation.every", "above zero"),
    ({"observation.every": "36 h"}, "observation.every", "whole number"),
    ({"patients": {"count": 10000, "starts": {"T": [0.1, 0.2]}}}, "patients", "limits"),
    ({"duration": "1e7 day"}, "duration", "limit"),
]
GAME = [
    ({"game.cells": 5000}, "game.cells", "1000"),
    ({"game.dose_set": [[0, 1.5]]}, "game.dose_set.1.c2", "bounds"),
    ({"game.payoff": [[1, 2, 3]]}, "game.payoff", "at least 3"),
    ({"game.target_entropy": 0.01}, "game.target_entropy", "no state"),
    ({"patients.start": [10, 10, 45]}, "patients.start", "adds up to 65"),
    ({"doses.c3": {}}, "doses", "two drugs"),
]


@pytest.mark.parametrize(
    ("scenario", "overrides", "key", "hint"),
    [("chemotherapy", *case) for case in CHEMOTHERAPY] + [("resistance_game", *case) for case in GAME],
)
def test_a_mistake_names_its_key_and_the_fix(scenario, overrides, key, hint):
    with pytest.raises(tissue.ScenarioError) as caught:
        tissue.check(scenario, set=overrides)
    assert caught.value.key == key
    assert hint in caught.value.problem


def test_the_command_refuses_a_dose_before_making_a_folder(tmp_path):
    dose = ["--set", "controller.kind=constant", "--set", "controller.constant.doses.v=3"]
    command = [sys.executable, "-m", "tissue", "run", "chemotherapy", "--out", tmp_path / "run", *dose]
    child = subprocess.run(command, capture_output=True, text=True)
    assert (child.returncode, "Traceback" in child.stderr) == (2, False)
    assert "outside its bounds, 0 to 1" in child.stderr
    assert not (tmp_path / "run").exists()


def test_checking_loads_no_heavy_library():
    script = (
        "import sys, tissue; tissue.check('immunotherapy'); tissue.check('resistance_game');"
        "print({'numba', 'mesa', 'matplotlib', 'gymnasium'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
