"""The endothelial cells, one on each node: stalks sprout, and tips extend, branch and fuse.

A site holds one tissue cell, or up to `capacity` endothelial cells. A vessel that enters a living
cell's site pushes it to an empty neighbor, and crushes it if there is none. Necrotic debris is cleared.
"""

import numpy as np

from tissue.draws import uniforms
from tissue.kernels import Array
from tissue.lattice.cells import Census, Population
from tissue.lattice.fields import Fields
from tissue.lattice.grid import EMPTY, NECROTIC, VESSEL, Grid
from tissue.lattice.placement import NO_HEADING, NOWHERE, Placer, Terrain, choose_steps
from tissue.lattice.schema import Step
from tissue.lattice.seeding import NO_PARENT
from tissue.vessels.fusion import find_fusions
from tissue.vessels.graph import VesselGraph
from tissue.vessels.schema import Vessels

CHANCE, TARGET, SECOND_TARGET, PUSH = range(4)  # a cell's draws in one tick
NODE = -1  # the row of `links` that holds a cell's node


class Endothelium:
    def __init__(
        self, settings: Vessels, graph: VesselGraph, grid: Grid, census: Census, fields: Fields
    ) -> None:
        assert settings.tip and settings.stalk
        self._settings, self._graph, self._grid, self._census = settings, graph, grid, census
        self._tips, self._stalks = census[settings.tip], census[settings.stalk]
        self._placer = Placer(grid, fields, grid.endothelium, settings.capacity)
        self._by_code = {cells.code: cells for cells in census.tissue}
        nodes = np.arange(len(graph.nodes))
        rows = self._stalks.add(census.new_ids(len(nodes)), NO_PARENT, graph.nodes["site"])
        self._stalks["links"][NODE, rows] = nodes

    def sprout(self, key: int, time_step: float) -> bool:
        """Let the cells act, and tell whether any fused."""
        tips, stalks, nodes, grid = self._tips, self._stalks, self._graph.nodes, self._grid
        moves = [(cells, *each) for cells in (tips, stalks) for each in self._acting(cells, key, time_step)]
        if not moves:
            return False
        terrains = self._placer.survey({cells.name: cells.settings.placement for cells, *_ in moves})
        buds = np.zeros(grid.content.size, bool)
        buds[nodes["site"][nodes["bud"]]] = True
        grown = []
        for cells, row, action in moves:
            site, node = int(cells["site"][row]), int(cells["links"][NODE, row])
            if action != "extend" and self._near(buds, site):
                continue
            heading = nodes["heading"][node] if cells is tips else NO_HEADING
            steps = self._advance(
                cells, row, terrains[cells.name], heading, 2 if action == "branch" else 1, key
            )
            grown += [(row, node, step, action) for step in steps]
            if steps and action != "extend":
                buds[site] = nodes["bud"][node] = True
        return bool(grown) and self._commit(*map(np.array, zip(*grown, strict=True)))

    def remove(self, lost: Array) -> None:
        """The cells on the nodes of a mask die, and leave the lattice and the graph."""
        grid, sites = self._grid, self._graph.nodes["site"][lost]
        for cells in (self._tips, self._stalks):
            if len(rows := np.flatnonzero(lost[cells["links"][NODE]])):
                self._census.announce("died", cells, rows)
                cells.remove(rows)
        np.subtract.at(grid.endothelium, sites, 1)
        grid.content[sites[grid.endothelium[sites] == 0]] = EMPTY
        numbers = self._graph.remove(lost)
        for cells in (self._tips, self._stalks):
            cells["links"][NODE] = numbers[cells["links"][NODE]]

    def _acting(self, cells: Population, key: int, time_step: float) -> list[tuple[int, str]]:
        phenotypes = list(cells.settings.phenotypes.values())
        chances = np.array([each.rate * time_step if isinstance(each, Step) else 0.0 for each in phenotypes])
        rows = np.flatnonzero(uniforms(key, cells["id"], CHANCE) < chances[cells["phenotype"]])
        return [(row, phenotypes[cells["phenotype"][row]].action) for row in rows.tolist()]

    def _near(self, buds: Array, site: int) -> bool:
        grid, spacing = self._grid, self._settings.bud_spacing
        reach = int(spacing / grid.spacing + 1e-9)
        box = tuple(slice(max(at - reach, 0), at + reach + 1) for at in np.unravel_index(site, grid.padded))
        return spacing > 0 and bool(buds.reshape(grid.padded)[box].any())

    def _advance(
        self, cells: Population, row: int, terrain: Terrain, heading: int, count: int, key: int
    ) -> list[int]:
        """Take up to `count` different neighboring sites for a cell, and return the steps to them."""
        grid = self._grid
        site, own = cells["site"][row : row + 1], cells["id"][row : row + 1]
        around = site + grid.offsets
        steps, loads = [], grid.endothelium[around]
        # For the length of this call, a site is closed by making it look full.
        if not self._settings.enters_necrosis:
            grid.endothelium[around[grid.content[around] == NECROTIC]] = terrain.capacity
        for draw in (TARGET, SECOND_TARGET)[:count]:
            step = choose_steps(terrain, site, np.array([heading], np.int64), uniforms(key, own, draw))[0]
            if step != NOWHERE:
                self._make_room(around[step], key)
                grid.endothelium[around[step]] = terrain.capacity
                loads[step] += 1
                steps.append(int(step))
        grid.endothelium[around] = loads
        return steps

    def _make_room(self, site: int, key: int) -> None:
        grid = self._grid
        code, grid.content[site] = grid.content[site], VESSEL
        if code in (EMPTY, NECROTIC, VESSEL):
            return
        cells, row, around = self._by_code[code], grid.occupant[site], site + grid.offsets
        if len(free := around[grid.content[around] == EMPTY]):
            target = free[int(uniforms(key, cells["id"][row : row + 1], PUSH)[0] * len(free))]
            grid.content[target], grid.occupant[target], cells["site"][row] = code, row, target
        else:
            self._census.announce("crushed", cells, rows := np.array([row], np.int64))
            cells.remove(rows)
            self._census.crushed += 1

    def _commit(self, rows: Array, origins: Array, steps: Array, actions: Array) -> bool:
        """Add the new nodes to the graph, and put a cell on each."""
        tips, stalks, graph = self._tips, self._stalks, self._graph
        extending, branching, sprouting = (actions == action for action in ("extend", "branch", "sprout"))
        sites = graph.nodes["site"][origins] + self._grid.offsets[steps]
        artery, radius = graph.nodes["artery"][origins], self._settings.sprout_radius
        nodes = graph.add_nodes(sites, artery, steps, radius=radius)
        lengths = graph.join(origins, nodes)
        graph.nodes["from_bud_um"][nodes] = graph.nodes["from_bud_um"][origins] * extending + lengths
        graph.nodes["pressure"][nodes] = graph.nodes["pressure"][origins]

        self._bear(tips, nodes[sprouting], stalks, rows[sprouting])
        self._bear(tips, nodes[branching], tips, rows[branching])
        self._bear(stalks, origins[extending], tips, moved := rows[extending])
        tips["site"][moved], tips["links"][NODE, moved] = sites[extending], nodes[extending]

        if len(pairs := find_fusions(graph, self._grid, nodes, self._settings.loops_after)):
            graph.join(*pairs.T)
        if len(pairs) or branching.any():
            self._retire(np.concatenate([origins[branching], pairs.ravel()]))
        return len(pairs) > 0

    def _bear(self, cells: Population, nodes: Array, mothers: Population, rows: Array) -> None:
        if len(nodes):
            ids = self._census.new_ids(len(nodes))
            self._add(cells, nodes, ids, mothers["id"][rows], mothers["lineage"][rows])

    def _add(self, cells: Population, nodes: Array, ids: Array, parent_ids: Array, lineage: Array) -> slice:
        rows = cells.add(ids, parent_ids, self._graph.nodes["site"][nodes])
        cells["links"][NODE, rows], cells["lineage"][rows] = nodes, lineage
        return rows

    def _retire(self, nodes: Array) -> None:
        """The tips on these nodes become stalks, keeping their ids and ages."""
        tips = self._tips
        rows = np.flatnonzero(np.isin(tips["links"][NODE], nodes))
        identity = (tips[key][rows] for key in ("id", "parent_id", "lineage"))
        stalks = self._add(self._stalks, tips["links"][NODE, rows], *identity)
        self._stalks["age"][stalks] = tips["age"][rows]
        tips.remove(rows)
