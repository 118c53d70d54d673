"""Learning from rewards that come by chance, against exact values."""

import numpy as np
import pytest

from tissue_learning.outcomes import OutcomeLearner, Steps
from tissue_learning.qlearning import Options, early_stops_allowed

STAY, GO = 0, 1
PAYS, DIES = (
    np.array([0.02, 0.03, 0.04, 0.2, 0.1]),
    0.05,
)  # the chance of a reward for staying; of death on going


def exact(discount):
    q = np.zeros((5, 2))
    for _ in range(2000):
        value = q.max(axis=1)
        q = np.column_stack([PAYS + discount * value, discount * (1 - DIES) * value[[1, 2, 3, 4, 4]]])
    return q


@pytest.mark.parametrize(("discount", "best"), [(0.0, [STAY] * 5), (0.9, [GO, GO, GO, STAY, STAY])])
def test_the_table_and_the_ensemble_find_the_optimum(discount, best):
    rng, learner = np.random.default_rng(0), OutcomeLearner(2, Options(discount=discount), 0)
    for _ in range(4):
        places, actions, luck = (
            rng.integers(5, size=100_000),
            rng.integers(2, size=100_000),
            rng.random(100_000),
        )
        states, later = (it[:, None] / 2 - 1 for it in (places, np.minimum(places + actions, 4)))
        rewards, alive = (actions == STAY) & (luck < PAYS[places]), (actions == STAY) | (luck > DIES)
        learner.observe(Steps(states, np.full(100_000, 3), actions, rewards, later, 3 * alive))
    states, q, _ = learner.table()
    assert q[np.argsort(states[:, 0])] == pytest.approx(exact(discount), abs=0.05 * exact(discount).max())
    with early_stops_allowed():
        ensemble, account = learner.finish()
    assert ensemble.values(np.linspace(-1, 1, 5)[:, None]).argmax(axis=1).tolist() == best
    assert account["transitions"] == learner.record().counts.sum() == 400_000
