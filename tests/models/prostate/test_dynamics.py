"""The model against published values, a plain daily loop and eigenvalues; the MAP fit against SciPy."""

import numpy as np
import pytest
from scipy.optimize import differential_evolution

import tissue
from tissue_models.prostate import paper
from tissue_models.prostate.dynamics import HIGHEST, LOWEST, states_on, types
from tissue_models.prostate.names import NAMES
from tissue_models.prostate.prior import load_prior
from tissue_models.prostate.synthetic import synthesize

# Published fits of types (i), (ii) and (iii), then PSA on days 250, 600 and 850.
REFERENCE = np.array(
    [
        row.split()
        for row in [
            "17.84 .778 .382 .956156 .00130716 .995718 0 0 1.00181 1.00223 .1 1.00392 .8",
            "13.43 1.57 0 .925733 .00737385 .990242 .000130721 0 1.00339 1.00089 .1 1.00147 1.00079",
            "11.02 .976 0 .931568 0 .992614 .00083635 0 1.00242 1.00306 .1 1.0025 1.00282",
        ]
    ],
    float,
)
VALUES = [[1.068319, 50.328606, 1.177814], [0.320242, 14.673783, 0.395392], [0.390989, 15.132256, 1.529752]]


def regimes(p):
    off = [[p[9], p[10], 0], [0, p[11], 0], [0, 0, p[12]]]
    return np.array([off, [[p[3], 0, 0], [p[4], p[5], 0], p[6:9]]])


def daily(p, flags):
    states, factors = [p[:3]], regimes(p)
    for on in flags:
        states.append(factors[int(on)] @ states[-1])
    return np.sum(states, axis=1)


@pytest.mark.parametrize("kind", range(3))
def test_reference_sets_give_their_values_and_types(kind):
    p, days = REFERENCE[kind], np.array([250, 600, 850])
    jumped = states_on(p[:, None], days, days[:2]).sum(axis=1)[:, 0]
    assert jumped == pytest.approx(VALUES[kind], abs=1e-6)
    keys = [f"{'variables' if name[0] == 'x' else 'parameters'}.{name}" for name in NAMES]
    changes = {"controller.kind": "timetable", "events.progression.then": "record"}
    model, psa = tissue.build("prostate", set=dict(zip(keys, p, strict=True)) | changes), [0]
    for _ in range(850):
        model.step()
        psa.append(model.observe()["psa"])
    assert np.take(psa, days) == pytest.approx(VALUES[kind], abs=1e-6)
    assert model.metrics()["type"] == kind + 1


def test_types_agree_with_eigenvalues():
    draws = load_prior().parameters(np.random.default_rng(0).standard_t(4, (13, 60)))
    share = np.linspace(0, 1, 1001)[:, None, None]
    for p, kind in zip(draws.T, types(draws), strict=True):
        off, on = regimes(p)
        shrinks = np.abs(np.linalg.eigvals(share * on + (1 - share) * off)).max(axis=1).min() < 1
        assert kind == (0 if shrinks else 1 if p[12] < p[8] else 2)


def test_the_threshold_controller_keeps_its_rules(tmp_path):
    run = tissue.run("prostate", out=tmp_path, set={"controller.kind": "intermittent"})
    on, psa = run.series.treatment.to_numpy()[:-1], run.series.psa.to_numpy()
    switches = np.flatnonzero(np.diff(on, prepend=0))
    starts, stops = switches[::2], switches[1::2]
    assert len(stops) > 1 and (stops - starts[: len(stops)] >= 252).all() and (psa[stops] <= 4).all()
    assert (psa[starts] >= 10).all() and (psa[starts[1:] - 28] < 10).all()
    assert psa == pytest.approx(daily(REFERENCE[1], on))
    assert run.metrics["total_dose"] == on.sum() and "type" in run.summary()


@pytest.mark.parametrize(
    ("key", "value"), [("parameters.a33", 0.99), ("variables.x4", 1.0), ("time_step", "12 h")]
)
def test_wrong_settings_are_refused(key, value):
    with pytest.raises(tissue.ScenarioError, match=key):
        tissue.check("prostate", set={key: value})


@pytest.mark.parametrize("number", range(3))
@pytest.mark.parametrize("with_prior", [True, False])
def test_a_fit_meets_the_constraints_and_costs_what_it_says(number, with_prior):
    record, prior = synthesize(3, 5)[number].cut(1.5), load_prior()
    best, cost = paper.fit(record, prior if with_prior else None, 0)
    p, (days, psa) = best[:, 0], record.measured
    continuous = daily(p, [1] * 1800)
    assert ((p >= LOWEST) & (p <= HIGHEST)).all() and regimes(p).sum(axis=1).max() <= 1.2 + 1e-12
    assert continuous[360] <= 2 + 1e-9 and continuous[1800] >= 10 - 1e-9
    flags = record.treated[np.searchsorted(record.time, np.arange(days[-1]), "right") - 1]
    score = (p - prior.mean) / prior.deviation
    distance = with_prior * score @ np.linalg.solve(prior.correlation, score)
    assert cost == pytest.approx(np.sum((daily(p, flags)[days] - psa) ** 2) + distance / 2)


@pytest.mark.parametrize("number", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 8))])
def test_a_fit_costs_no_more_than_scipys(number):
    record, prior = synthesize(8, 5)[number].cut(1.5), load_prior()
    problem = paper.pose(record, prior)
    found = differential_evolution(
        lambda x: paper.costs(np.ascontiguousarray(x.reshape(13, -1)), problem, 1e4),
        list(zip(LOWEST, problem.highest, strict=True)),
        vectorized=True,
        updating="deferred",
        polish=False,
        seed=0,
    )
    assert paper.fit(record, prior, 0)[1] <= found.fun
