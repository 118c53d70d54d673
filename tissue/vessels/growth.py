"""Angiogenesis: stalks sprout, tips extend or branch, and a tip that meets the other side fuses with it.

A site holds one tissue cell, or up to `capacity` endothelial cells. A vessel that enters a living
cell's site pushes it to an empty neighbor, and crushes it if there is none. Necrotic debris is cleared.
"""

import itertools

import numpy as np

from tissue.draws import uniforms
from tissue.kernels import Array
from tissue.lattice.cells import Census, Population
from tissue.lattice.fields import Fields, Supply
from tissue.lattice.grid import EMPTY, NECROTIC, VESSEL, Grid
from tissue.lattice.placement import NO_HEADING, NOWHERE, Placer, choose_steps
from tissue.lattice.schema import Step
from tissue.lattice.seeding import NO_PARENT
from tissue.vessels.graph import VesselGraph
from tissue.vessels.schema import Vessels

CHANCE, TARGET, SECOND_TARGET, PUSH = range(4)  # a cell's draws in one tick
NODE = -1  # the row of `links` that holds a cell's node


class Angiogenesis:
    def __init__(
        self, settings: Vessels, graph: VesselGraph, grid: Grid, census: Census, fields: Fields
    ) -> None:
        self._settings, self._graph, self._grid, self._census = settings, graph, grid, census
        self._tips, self._stalks = census[settings.tip], census[settings.stalk]
        self._placers = {
            cells.name: Placer(cells.settings.placement, grid, fields, grid.endothelium, settings.capacity)
            for cells in (self._tips, self._stalks)
        }
        self._by_code = {cells.code: cells for cells in census.tissue}
        self._buds = np.empty((0, 3), np.int32)
        # One node of each side at each site: all that a tip needs to find a partner.
        self._node_at: dict[bool, dict[int, int]] = {True: {}, False: {}}
        self._lay_parents()

    def _lay_parents(self) -> None:
        """Along z: a vein at each corner of a square tile, and an artery at the middle of each side."""
        grid, spans = self._grid, []
        lines: dict[tuple[int, int], bool] = {}
        for side in grid.shape[:2]:
            tiles = min(side, max(1, round(side * grid.spacing / self._settings.parent_spacing)))
            spans.append(list(itertools.pairwise(side * tile // tiles for tile in range(tiles + 1))))
        for (x0, x1), (y0, y1) in itertools.product(*spans):
            xs, ys, mid_x, mid_y = (x0, x1 - 1), (y0, y1 - 1), (x0 + x1) // 2, (y0 + y1) // 2
            lines |= dict.fromkeys([*((x, mid_y) for x in xs), *((mid_x, y) for y in ys)], True)
            lines |= dict.fromkeys(itertools.product(xs, ys), False)  # last, so a flat lattice keeps veins
        depth = grid.shape[2]
        sites = (grid.sites(np.array([(x, y, 0) for x, y in lines]))[:, None] + np.arange(depth)).ravel()
        nodes = self._graph.add_nodes(sites, np.repeat(list(lines.values()), depth), NO_HEADING, parent=True)
        self._graph.join(nodes.reshape(-1, depth)[:, :-1].ravel(), nodes.reshape(-1, depth)[:, 1:].ravel())
        grid.content[sites], grid.endothelium[sites] = VESSEL, 1
        self._index(nodes)
        self._add(self._stalks, nodes, NO_PARENT)

    def supply(self) -> Supply:
        nodes = self._graph.nodes
        sites = nodes["site"][nodes["perfused"] | (self._settings.supply == "all")]
        return Supply(sites, np.ones(len(sites)))

    def grow(self, key: int, time_step: float) -> None:
        tips, stalks, graph = self._tips, self._stalks, self._graph
        moves = [(cells, *each) for cells in (tips, stalks) for each in self._acting(cells, key, time_step)]
        for cells in {cells.name: cells for cells, *_ in moves}.values():
            self._placers[cells.name].survey()
        grown = []
        for cells, row, action in moves:
            site, node = int(cells["site"][row]), int(cells["links"][NODE, row])
            if action != "extend" and not self._clear_of_buds(site):
                continue
            heading = graph.nodes["heading"][node] if cells is tips else NO_HEADING
            steps = self._advance(cells, row, heading, 2 if action == "branch" else 1, key)
            grown += [(row, node, step, action) for step in steps]
            if steps and action != "extend":
                self._buds = np.vstack([self._buds, self._grid.indices(cells["site"][row])])
        if grown:
            self._commit(*map(np.array, zip(*grown, strict=True)))

    def _acting(self, cells: Population, key: int, time_step: float) -> list[tuple[int, str]]:
        phenotypes = list(cells.settings.phenotypes.values())
        chances = np.array([each.rate * time_step if isinstance(each, Step) else 0.0 for each in phenotypes])
        rows = np.flatnonzero(uniforms(key, cells["id"], CHANCE) < chances[cells["phenotype"]])
        return [(row, phenotypes[cells["phenotype"][row]].action) for row in rows.tolist()]

    def _clear_of_buds(self, site: int) -> bool:
        apart = np.abs(self._buds - self._grid.indices(np.array(site))).max(axis=1) * self._grid.spacing
        return not (apart <= self._settings.bud_spacing).any() or self._settings.bud_spacing == 0

    def _advance(self, cells: Population, row: int, heading: int, count: int, key: int) -> list[int]:
        """Take up to `count` different neighboring sites for a cell, and return the steps to them."""
        grid, terrain = self._grid, self._placers[cells.name].terrain
        site, own = cells["site"][row : row + 1], cells["id"][row : row + 1]
        steps, loads = [], {}
        for draw in (TARGET, SECOND_TARGET)[:count]:
            step = choose_steps(terrain, site, np.array([heading], np.int64), uniforms(key, own, draw))[0]
            if step != NOWHERE:
                target = site[0] + grid.offsets[step]
                self._make_room(target, key)
                loads[target], grid.endothelium[target] = grid.endothelium[target] + 1, terrain.capacity
                steps.append(int(step))
        for target, load in loads.items():
            grid.endothelium[target] = load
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

    def _commit(self, rows: Array, origins: Array, steps: Array, actions: Array) -> None:
        """Add the new nodes to the graph, and put a cell on each."""
        tips, stalks, graph = self._tips, self._stalks, self._graph
        sites = graph.nodes["site"][origins] + self._grid.offsets[steps]
        nodes = graph.add_nodes(sites, graph.nodes["artery"][origins], steps)
        graph.join(origins, nodes)
        self._index(nodes)

        extending, branching, sprouting = (actions == action for action in ("extend", "branch", "sprout"))
        self._add(tips, nodes[sprouting], stalks["id"][rows[sprouting]])
        self._add(tips, nodes[branching], tips["id"][rows[branching]])
        self._add(stalks, origins[extending], tips["id"][rows[extending]])
        tips["site"][rows[extending]], tips["links"][NODE, rows[extending]] = (
            sites[extending],
            nodes[extending],
        )

        fusions = [(node, other) for node in nodes.tolist() if (other := self._partner(node)) is not None]
        if fusions:
            pairs = np.unique(np.sort(fusions), axis=0)  # two tips that meet find each other
            graph.join(pairs[:, 0], pairs[:, 1])
            graph.perfuse()
        if fusions or branching.any():
            self._retire(np.concatenate([origins[branching], np.ravel(fusions)]))

    def _partner(self, node: int) -> int | None:
        """A node of the other side, at or beside a node's site."""
        site, others = self._graph.nodes["site"][node], self._node_at[not self._graph.nodes["artery"][node]]
        return next(
            (others[near] for near in [site, *(site + self._grid.offsets).tolist()] if near in others), None
        )

    def _index(self, nodes: Array) -> None:
        records = self._graph.nodes[nodes]
        for node, site, artery in zip(
            nodes.tolist(), records["site"].tolist(), records["artery"].tolist(), strict=True
        ):
            self._node_at[artery].setdefault(site, node)

    def _add(
        self, cells: Population, nodes: Array, parent_ids: Array | int, ids: Array | None = None
    ) -> slice:
        ids = self._census.new_ids(len(nodes)) if ids is None else ids
        rows = cells.add(ids, parent_ids, self._graph.nodes["site"][nodes])
        cells["links"][NODE, rows] = nodes
        return rows

    def _retire(self, nodes: Array) -> None:
        """The tips on these nodes become stalks, keeping their ids and ages."""
        tips = self._tips
        rows = np.flatnonzero(np.isin(tips["links"][NODE], nodes))
        stalks = self._add(self._stalks, tips["links"][NODE, rows], tips["parent_id"][rows], tips["id"][rows])
        self._stalks["age"][stalks] = tips["age"][rows]
        tips.remove(rows)
