"""The model as a Mesa user meets it, and what can be added from Python."""

import mesa
import numpy as np
import pytest

import tissue
from tissue.errors import TissueError

TURNOVER = {
    "initial.regions.all": {"type": "cell", "fill": 0.3},
    "types.cell.variables.mark": {},
    "types.cell.phenotypes.grow": {"action": "divide", "rate": "0.2 /h"},
    "types.cell.phenotypes.perish": {"action": "die", "rate": "0.1 /h"},
    "types.cell.phenotypes.flip": {"action": "become", "into": "other", "rate": "0.05 /h"},
    "types.other": {"phenotypes": {"idle": {"action": "rest"}}, "variables": {"mark": {}}},
}


def test_agents_follow_their_cells_through_births_deaths_and_changes_of_type(toy):
    model = toy(TURNOVER)
    founders = model.agents
    for agent in founders:
        agent.mark, agent.note = agent.unique_id, f"founder {agent.unique_id}"
    start = {agent.unique_id for agent in founders}
    for _ in range(10):
        model.step()
    alive = {*model.cells["cell"]["id"], *model.cells["other"]["id"]}
    del agent
    assert {agent.unique_id for agent in founders} == start & alive != start
    assert all(agent.note == f"founder {agent.unique_id}" for agent in founders)
    assert all(agent.mark == agent.lineage for agent in model.agents)
    cell, other = model.agent_types
    assert len(founders.select(agent_type=other)) == len(start & set(model.cells["other"]["id"])) > 0
    assert model.agents_by_type[cell].get("unique_id") == sorted(model.cells["cell"]["id"])
    assert model.agents_by_type["other"].agg("age", max) == model.cells["other"]["age"].max()


def test_agents_are_written_made_moved_and_removed(toy):
    model = toy(TURNOVER)
    cell, other = model.agent_types
    model.agents.select(lambda agent: agent.pos[0] < 3).set("mark", 7)
    cells = model.cells["cell"]
    assert np.array_equal(cells["mark"] == 7, model.grid.indices(cells["site"])[:, 0] < 3)
    model.agents.select(lambda agent: agent.mark == 7).shuffle_do("remove")
    assert (model.grid.inside(model.grid.content)[:3] == 0).all()
    assert len(model.agents) == len(cells) > 0

    newcomer = other(model, (0, 1, 2))
    newcomer.pos = (1, 1, 2)
    model.agents_by_type[cell].set("phenotype", "perish")
    model.step()
    assert list(model.agents) == [newcomer]
    assert (newcomer.pos, newcomer.age) == ((1, 1, 2), 1)
    with pytest.raises(tissue.TissueError, match="empty"):
        cell(model, (1, 1, 2))
    newcomer.remove()
    with pytest.raises(LookupError, match="no longer alive"):
        _ = newcomer.pos


def test_a_data_collector_sees_every_living_cell(toy):
    model = toy(TURNOVER)
    collector = mesa.DataCollector(
        {"cells": lambda model: len(model.agents)},
        {"age": "age", "type": "type"},
        {model.agent_types[1]: {"pos": "pos"}},
    )
    expected = []
    for _ in range(6):
        collector.collect(model)
        expected.append(model.observe())
        model.step()
    counts = [row["cell"] + row["other"] for row in expected]
    assert collector.get_model_vars_dataframe().cells.tolist() == counts
    assert collector.get_agent_vars_dataframe().groupby("Step").size().tolist() == counts
    assert len(collector.get_agenttype_vars_dataframe(model.agent_types[1])) == sum(
        it["other"] for it in expected
    )


def test_an_added_action_happens_at_its_rate(toy):
    model = toy(
        TURNOVER
        | {"lattice.shape": [20] * 3, "types.cell.phenotypes.burst": {"action": "rest", "rate": "0.3 /h"}}
    )
    due = model.observe()["cell_burst"]
    model.add_action("cell", "burst", lambda cells, rows: model.remove_cells(cells, rows, remains=True))
    model.step()
    assert model.observe()["necrotic"] == due > 600


def test_a_policy_from_python_takes_only_open_phenotypes(toy):
    model = toy(
        TURNOVER | {"types.cell.senses": ["neighbors"], "types.cell.phenotypes.flip.requires": ["age > 9 h"]}
    )
    model.set_policy("cell", lambda cells: {"flip": 2, "perish": cells["neighbors"] - 5.5})
    cells = model.cells["cell"]
    assert cells["phenotype"].tolist() == [2 * (count > 5) for count in cells["neighbors"]]
    with pytest.raises(tissue.TissueError, match="Did you mean 'perish'"):
        model.set_policy("cell", lambda cells: {"perisch": 1})


def test_pairs_of_indices_and_short_masks_are_refused(toy):
    model = toy({"lattice.shape": [6, 6, 1]})
    with pytest.raises(TissueError, match="three whole numbers"):
        model.add_cells("cell", [(1, 0), (0, 2), (3, 0)])
    first, _, last = model.add_cells("cell", [(1, 0, 0), (0, 2, 0), (3, 0, 0)])
    with pytest.raises(TissueError, match="each of the 3 cell"):
        model.remove_cells("cell", [False, True])
    model.remove_cells("cell", [False, True, False])
    assert set(model.cells["cell"]["id"]) == {first, last}
