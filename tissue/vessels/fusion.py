"""Anastomosis: which vessel, if any, a tip fuses with where it has just arrived."""

import numpy as np

from tissue.kernels import Array
from tissue.lattice.grid import Grid
from tissue.lattice.placement import DIRECTIONS
from tissue.vessels.graph import VesselGraph

# For each heading, the steps within 60° of it.
AHEAD = [np.flatnonzero(cosines > 0.49).tolist() for cosines in DIRECTIONS @ DIRECTIONS.T]


def find_fusions(graph: VesselGraph, grid: Grid, arrivals: Array, loops_after: float | None) -> Array:
    """Pairs of nodes to join.

    A tip takes a vessel of the other side on or beside its site. Failing that, a sprout that is
    `loops_after` long takes one of its own side on or ahead of its site, where its own stalk does not lie.
    """
    nodes = graph.nodes
    around = nodes["site"][arrivals, None] + np.append(0, grid.offsets)
    wanted = np.zeros(grid.content.size, bool)
    wanted[around] = True
    near = np.flatnonzero(wanted[nodes["site"]])[::-1]  # so that the oldest on a site is kept
    sides: dict[bool, dict[int, int]] = {True: {}, False: {}}
    for node, site, artery in zip(
        near.tolist(), nodes["site"][near].tolist(), nodes["artery"][near].tolist(), strict=True
    ):
        sides[artery][site] = node

    pairs = set()
    for node, sites in zip(arrivals.tolist(), around.tolist(), strict=True):
        tip = nodes[node]
        own, other = sides[bool(tip["artery"])], sides[not tip["artery"]]
        found = [other[site] for site in sites if site in other]
        if loops_after is not None and tip["from_bud_um"] >= loops_after:
            ahead = [sites[0], *(sites[1 + step] for step in AHEAD[tip["heading"]])]
            found += [own[site] for site in ahead if own.get(site, node) != node]
        if found:
            pairs.add((min(node, found[0]), max(node, found[0])))  # two tips that meet find each other
    return np.array(sorted(pairs), np.int64).reshape(-1, 2)
