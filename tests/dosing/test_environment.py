import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import tissue

SCENARIOS = [
    "chemotherapy",
    "chemotherapy_elderly",
    "immunotherapy",
    "immunotherapy_gompertz",
    "resistance_game",
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_bundled_scenarios_pass_check_env(scenario):
    check_env(tissue.environment(scenario))


def test_rewards_add_up_to_minus_the_cost_of_a_run(growth, treat):
    environment = tissue.environment(growth, set={"observation.every": 7})
    environment.reset(seed=0)
    steps = [environment.step([1.0]) for _ in range(5)]
    assert [step[3] for step in steps] == [False] * 4 + [True]
    assert steps[-1][0] == pytest.approx([np.exp(-6)], rel=1e-6)
    assert -sum(step[1] for step in steps) == pytest.approx(
        treat({"controller.kind": "constant"})[1].metrics()["cost"]
    )


def test_an_event_terminates_the_episode(growth):
    environment = tissue.environment(growth, set={"events.cure": {"when": "x < 0.9", "then": "stop_dosing"}})
    environment.reset()
    assert environment.step([1.0])[2:] == (True, False, {"time": 1.0, "events": ("cure",)})


def test_many_environments_share_nothing():
    def make():
        return tissue.environment("resistance_game", set={"observation.every": 30})

    together, alone = gymnasium.vector.SyncVectorEnv([make] * 3), make()
    together.reset(seed=[5, 6, 7])
    alone.reset(seed=6)
    seen = together.step(np.array([[1, 0], [0, 1], [0, 0]], np.float32))[0]
    assert seen[1].tolist() == alone.step([0, 1])[0].tolist() != seen[0].tolist()


def test_doses_are_held_to_their_bounds(growth):
    environment = tissue.environment(growth, set={"doses.u.max": 0.3})
    environment.reset()
    environment.step(environment.action_space.high)
    for action in ([0.31], [-0.1], [np.nan]):
        with pytest.raises(tissue.TissueError, match="outside its bounds"):
            environment.step(action)


def test_a_scenario_without_doses_is_refused():
    with pytest.raises(tissue.TissueError, match="no doses"):
        tissue.environment("healthy_tissue")
