import pytest

import tissue
from tissue.model import Model, Process
from tissue.scenario.base import Scenario
from tissue.workers import Workers


def clock(duration, time_step):
    return Model(Scenario(model="none", duration=duration, time_step=time_step), Workers(1))


def test_processes_run_in_order_each_at_its_period():
    model, log = clock("4 h", "1 h"), []
    model.add_process(Process("a", lambda: log.append(f"a{model.tick}")))
    model.add_process(Process("c", lambda: log.append(f"c{model.tick}"), every=3, at_start=True))
    model.add_process(Process("b", lambda: log.append(f"b{model.tick}"), every=2), after="a")
    model.run_model()
    assert " ".join(log) == "c0 a1 a2 b2 a3 c3 a4 b4"


def test_the_clock_does_not_drift_over_a_million_ticks():
    model = clock("100000 h", "6 min")
    model.run_model()
    assert (model.tick, model.time_h) == (1_000_000, 100_000)


def test_workers_keep_order_and_pass_on_errors():
    assert Workers(3).map(lambda n: n * n, range(100)) == [n * n for n in range(100)]
    with pytest.raises(ZeroDivisionError):
        Workers(3).map(lambda n: 1 / (n - 50), range(100))
    with pytest.raises(tissue.TissueError):
        Workers(0)
