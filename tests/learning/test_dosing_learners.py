import itertools

import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator
from scipy.optimize import approx_fprime

from tissue_learning import chains, critic, open_loop, tabular
from tissue_learning.boxes import Box, Outcome


def quiet(done, total):
    pass


def walk(ups, count=7):
    """A walk on a line, whose actions step up with each chance in `ups`."""
    states = np.arange(count)
    successors = np.column_stack([np.maximum(states - 1, 0), np.minimum(states + 1, count - 1)])
    return successors, np.array([[[1 - up, up]] * count for up in ups]), (states == 0) | (states == count - 1)


def test_the_sparse_solve_gives_the_gamblers_ruin():
    successors, chances, stopped = walk([0.6])
    found = chains.accumulate(successors, chances[0], stopped, np.eye(7)[6])
    np.testing.assert_allclose(found, (1 - (2 / 3) ** np.arange(7)) / (1 - (2 / 3) ** 6), atol=1e-14)


@pytest.mark.parametrize("seed", range(3))
def test_policy_iteration_beats_every_policy(seed):
    successors, chances, stopped = walk([0.5, 0.5])
    up = np.random.default_rng(seed).uniform(0.2, 0.8, (2, 7))
    chances, costs, prizes = np.stack([1 - up, up], axis=2), np.array([0, 0.03]), np.eye(7)[6]

    def worth(policy):
        gains = np.where(stopped, prizes, -costs[policy])
        return chains.accumulate(successors, chances[policy, np.arange(7)], stopped, gains)

    best = np.max([worth(np.array(policy)) for policy in itertools.product([0, 1], repeat=7)], axis=0)
    found = chains.best_policy(successors, chances, stopped, prizes, costs, np.zeros(7, int))
    np.testing.assert_allclose(worth(found), best, atol=1e-12)


@pytest.mark.parametrize("wander", [None, chains.Wander(np.arange(7), np.zeros(7, bool), 0.8, 0.1)])
def test_q_learning_converges_to_value_iteration(wander):
    process = chains.Process(*walk([0.3, 0.8])[:2], np.linspace(-1, 1, 7), np.array([0, 0.2]), 0.7)
    exact, q = np.zeros((2, 2, 7))
    chains.expected_sweeps(process, exact, 200)
    curve = list(
        chains.learn(process, q, np.geomspace(0.1, 1e-4, 60000), 6000, np.random.default_rng(0), wander)
    )
    np.testing.assert_allclose(q, exact, atol=0.03)
    assert curve[-1][0] == 60000 and curve[-1][1] < curve[0][1]


def test_tabular_learning_counts_the_steps_out_of_a_corridor():
    class Corridor:
        def start(self, count, rng):
            return rng.integers(1, 6, count)

        def cell(self, states, rng):
            return states.copy()

        def step(self, states, actions, ages):
            later = np.minimum(states + 2 * actions - 1, 5)
            return Outcome(later, np.ones(len(states)), later == 0)

    options = tabular.Options(3000, 4, 1.0, 0.5, 0.3, decay=False, keep_best=False)
    q = tabular.train(Corridor(), (6, 2), options, np.random.default_rng(0), quiet)
    np.testing.assert_allclose(q[1:, 0], -np.arange(1, 6), atol=1e-6)


def test_a_box_maps_there_and_back():
    box = Box(np.array([0.01, -1.0]), np.array([100.0, 1.0]), np.array([True, False]), np.array([4, 2]))
    states = np.array([[0.5, 0.5], [100.0, -1.0]])
    np.testing.assert_allclose(box.states(box.unit(states)), states)
    np.testing.assert_allclose(box.shift(states, np.array([0.25, 0.5])), states * [10, 1] + [0, 1])
    assert box.cell(np.vstack([states, [-3, 9]])).tolist() == [3, 6, 1]


@pytest.mark.parametrize(
    "network",
    [
        critic.RadialCritic([12], 0),
        critic.GridCritic([201]),
        critic.NetworkCritic(1, [6, 6], np.random.default_rng(0)),
    ],
)
def test_critics_find_the_value_of_a_linear_quadratic_regulator(network):
    from scipy.linalg import solve_discrete_are

    x, u = np.linspace(-1, 1, 201)[:, None], np.linspace(-1, 1, 81)
    later = ((0.9 * x + u).clip(-1, 1).reshape(-1, 1) + 1) / 2
    inputs = [critic.Inputs(unit, np.ones(len(unit))) for unit in ((x + 1) / 2, later)]
    network.fit(critic.Experience(*inputs, x**2 + u**2, np.full((201, 81), 0.81)), 100)
    exact = solve_discrete_are([[0.81]], [[0.9]], [[1]], [[1]])[0, 0] * x[:, 0] ** 2
    np.testing.assert_allclose(network.values(inputs[0]), exact, atol=0.02)


def test_the_grid_interpolates_as_scipy_does():
    rng, grid = np.random.default_rng(0), critic.GridCritic([4, 3, 5])
    grid.weights, points = rng.random(60), rng.random((50, 3))
    scipy = RegularGridInterpolator([np.linspace(0, 1, n) for n in (4, 3, 5)], grid.weights.reshape(4, 3, 5))
    np.testing.assert_allclose(grid.values(critic.Inputs(points, np.ones(50))), scipy(points))


def test_the_adjoint_gradient_matches_differences():
    def dynamics(states, inputs, steps):
        later = states + 0.1 * np.sin(states[:, ::-1] + steps[:, None]) - 0.2 * inputs * states
        return later, (states**2 + inputs**3).sum(axis=1)

    problem = open_loop.Problem(dynamics, np.array([1.0, 2.0]), 2, 4, 6, 0.9, {1: 0.5})
    plan = np.random.default_rng(0).uniform(0.1, 0.9, 8)
    differences = approx_fprime(plan, lambda x: open_loop.Shot(problem, x).values)
    np.testing.assert_allclose(open_loop.Shot(problem, plan).gradients, differences, atol=1e-5)


def test_the_least_squared_input_that_meets_a_ceiling_is_even():
    def dynamics(states, inputs, steps):
        return states - inputs, inputs[:, 0] ** 2

    plan, reached = open_loop.solve(
        open_loop.Problem(dynamics, np.array([3.0]), 1, 5, 5, 1.0, {0: 1.0}), 100, quiet
    )
    assert reached
    np.testing.assert_allclose(plan, 0.4, atol=1e-3)
    assert not open_loop.solve(
        open_loop.Problem(dynamics, np.array([9.0]), 1, 5, 5, 1.0, {0: 1.0}), 100, quiet
    )[1]
