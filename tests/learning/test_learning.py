import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support

from tissue_learning import memory, svr
from tissue_learning.lookup import LEVELS, Lookup
from tissue_learning.memory import Transitions
from tissue_learning.qlearning import Options, QLearner, early_stops_allowed
from tissue_learning.scores import Standard
from tissue_learning.tuning import BOUNDS, Candidate, weigh

pytestmark = pytest.mark.filterwarnings("ignore:Solver terminated early")


def judge_decisions(states, allowed, reference):
    return Standard(states, allowed, reference, reference, np.zeros(allowed.shape[1], bool)).judge


def sample(count=300, terms=9, seed=0):
    rng = np.random.default_rng(seed)
    states, actions = np.tanh(rng.normal(0, 2, (count, terms))), rng.integers(0, 4, count)
    return states, actions, np.sin(2 * states[np.arange(count), actions]) + 0.1 * actions


@pytest.mark.parametrize("kernel", svr.KERNELS)
@pytest.mark.parametrize("corner", [0, 1])
def test_compiled_values_match_scikit_learn(kernel, corner):
    states, actions, targets = sample()
    chosen = svr.Hyperparameters(*(10.0 ** np.array(BOUNDS[kernel][corner])))
    reference = svr.make_svr(kernel, chosen).fit(svr.features(states, actions, 4), targets)
    fresh = sample(201, seed=1)[0]
    expected = [reference.predict(svr.features(fresh, np.full(201, action), 4)) for action in range(4)]
    np.testing.assert_allclose(
        svr.fit(kernel, chosen, states, actions, targets, 4).values(fresh).T, expected, atol=1e-6
    )


def test_lookup_gives_the_same_bits_whatever_it_remembers():
    ensemble = svr.Ensemble(4, (svr.fit("rbf", svr.Hyperparameters(10, 0.01, 0.1), *sample(), 4),), (1.0,))
    lookup, states = Lookup(ensemble), sample(90_000, seed=2)[0].astype(np.float32)  # more than it has slots
    states[::3] = states[0]
    expected = ensemble.values(np.rint(states * LEVELS) / LEVELS).astype(np.float32).T
    for rows in (slice(77), slice(None), slice(None, None, -1)):
        assert np.array_equal(lookup(np.ascontiguousarray(states[rows].T)), expected[:, rows])


def test_scores_are_scikit_learns_macro_averages():
    rng = np.random.default_rng(0)
    truth, values = rng.choice(3, 500, p=[0.8, 0.15, 0.05]), rng.random((500, 3))
    judge = judge_decisions(np.zeros((500, 1)), np.ones((500, 3), bool), np.eye(3)[truth])
    expected = precision_recall_fscore_support(truth, values.argmax(axis=1), average="macro")[:3]
    assert judge.score(values) == pytest.approx(expected)


def test_a_kernel_that_worsens_decisions_gets_no_weight():
    states, actions, targets = sample()
    good = svr.fit("rbf", svr.Hyperparameters(10, 0.01, 0.1), states, actions, targets, 4)
    bad = svr.fit("poly", svr.Hyperparameters(10, 0.01, 0.1), states, actions, 30 * np.roll(targets, 1), 4)
    judge = judge_decisions(states, np.ones((300, 4), bool), good.values(states))
    candidates = [Candidate(each, judge.score(each.values(judge.states))) for each in (bad, good, good)]
    assert weigh(candidates, judge).weights == (0, 0.5, 0.5)
    merits = np.array([each.score.f_measure for each in candidates])
    assert weigh(candidates, None).weights == pytest.approx(merits / merits.sum())


def test_balanced_memory_keeps_a_rare_old_state_that_a_window_loses():
    states = np.ones((1000, 2))
    states[3] = -1
    allowed = np.ones((1000, 1), bool)
    seen = Transitions(states, allowed, np.zeros(1000, int), np.arange(1000.0)[:, None], states, allowed)
    assert memory.balanced(seen, 3).earned.tolist() == [3, 998, 999]
    assert memory.newest(seen, 3).earned.tolist() == [997, 998, 999]


def corridor(discount):
    """Five rooms. Going home pays 0.2 at once; walking on pays only in the last room, 1 a step."""
    rewards = np.array([[0.2, 0.0]] * 4 + [[0.2, 1.0]])
    following = np.array([[0, min(room + 1, 4)] for room in range(5)])
    terms, allowed = np.linspace(-1, 1, 5)[:, None], np.ones((10, 2), bool)
    learner, rng, room = (
        QLearner(2, Options(discount=discount, samples=200), seed=0),
        np.random.default_rng(0),
        0,
    )
    with early_stops_allowed():
        for _ in range(100):
            rooms, actions = [], rng.choice(2, 10, p=[0.3, 0.7])
            for action in actions:
                rooms.append(room)
                room = following[room, action]
            after = following[rooms, actions]
            learner.observe(
                Transitions(terms[rooms], allowed, actions, rewards[rooms], terms[after], allowed)
            )
        learned = learner.finish()[0].values(terms)
    exact = np.zeros((5, 2))
    for _ in range(500):
        exact = (1 - discount) * rewards + discount * exact.max(axis=1)[following]
    return learned, exact


def test_the_learner_finds_a_delayed_reward_that_a_myopic_one_misses():
    learned, exact = corridor(0.8)
    assert learned.argmax(axis=1).tolist() == exact.argmax(axis=1).tolist() == [1] * 5
    # Each sweep may miss by ε = 0.01, which adds up to 0.05; sweeps leave 0.02; a tuned ε is at most 0.05.
    np.testing.assert_allclose(learned, exact, atol=0.12)
    assert corridor(0.0)[0].argmax(axis=1).tolist() == [0, 0, 0, 0, 1]
