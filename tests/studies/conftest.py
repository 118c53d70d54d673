import subprocess
import sys
import time

import numpy as np
import pytest
import tomli_w

from tissue.scenario.loading import changed

GROWTH = {
    "model": "ode",
    "duration": "24 day",
    "time_step": "3 day",
    "variables": {"V": 10.0},
    "doses": {"u": {"max": 1000}},
    "rates": {"V": "r*V*(1 - V/K) - kill*u/(u + half)*V"},
    "parameters": {"r": 0.4, "K": 1000.0, "kill": 0.5, "half": 4.0, "idle": 1.0},
    "metrics": {"size": {"of": "V"}},
    "controller": {"kind": "constant", "constant": {"doses": {"u": 0.0}}},
}
BALL = {
    "model": "lattice",
    "duration": "96 h",
    "time_step": "4 h",
    "lattice": {"shape": [36, 36, 1]},
    "policy": {"kind": "rules"},
    "output": {"picture": False, "report": False},
    "initial": {"regions": {"ball": {"type": "cell", "radius": "80 um"}}},
    "types": {
        "cell": {
            "tumor": True,
            "phenotypes": {"grow": {"action": "divide", "cycle": "20 h"}, "idle": {"action": "rest"}},
        }
    },
}


@pytest.fixture
def write(tmp_path):
    """Write the well-mixed scenario, or the lattice one, with changes under dotted keys."""

    def write(changes=None, *, lattice=False, name="scenario.toml"):
        path = tmp_path / name
        path.write_text(tomli_w.dumps(changed(BALL if lattice else GROWTH, changes or {})), "utf-8")
        return path

    return write


@pytest.fixture(scope="session")
def exact():
    """The solution of the well-mixed scenario."""

    def volume(days, dose=0.0, r=0.4, K=1000.0, start=10.0):
        net = r - 0.5 * dose / (dose + 4.0)
        grown = np.exp(net * np.asarray(days, float))
        return net * start * grown / (net + r * start / K * (grown - 1))

    return volume


@pytest.fixture
def launch():
    """Start `python -m ...`, and kill it at the test's end."""
    started = []

    def launch(*arguments, **options):
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True} | options
        started.append(subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **options))
        return started[-1]

    yield launch
    for process in started:
        with process:
            process.kill()


@pytest.fixture(scope="session")
def wait_for():
    def wait_for(condition, process=None, seconds=900):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert process is None or process.poll() is None, process.communicate()[1]
            assert time.monotonic() < deadline
            time.sleep(0.005)
        return found

    return wait_for


@pytest.fixture(scope="session")
def same_results():
    """Assert that two run folders hold the same tables, frames and metrics."""
    import pandas as pd

    from tissue.results.folder import read_info

    def same_results(one, other):
        def names(folder):
            found = [*folder.glob("*.csv"), *folder.glob("phenotypes*"), *folder.glob("frames/*")]
            return sorted(path.relative_to(folder) for path in found)

        assert names(one) == names(other)
        for name in names(one):
            if name.suffix == ".parquet":
                pd.testing.assert_frame_equal(
                    *(pd.read_parquet(it / name) for it in (one, other)), check_exact=True
                )
            elif name.suffix == ".npz":
                np.testing.assert_equal(*(dict(np.load(it / name)) for it in (one, other)))
            else:
                assert (one / name).read_bytes() == (other / name).read_bytes(), name
        assert read_info(one)["metrics"] == read_info(other)["metrics"]
        assert read_info(one)["status"] == read_info(other)["status"] == "complete"

    return same_results
