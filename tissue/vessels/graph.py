"""Vessels as a graph: a node for each endothelial cell, an edge for each step between two."""

import numpy as np

from tissue.kernels import Array, kernel
from tissue.lattice.grid import Grid

NODE = np.dtype(
    [
        ("site", np.int32),
        ("artery", bool),
        ("parent", bool),
        ("perfused", bool),
        ("heading", np.int8),
        ("degree", np.int32),
    ]
)
EDGE = np.dtype([("a", np.int32), ("b", np.int32), ("new_um", np.float64)])


class VesselGraph:
    """`nodes` and `edges` are record arrays. An edge's `new_um` is its length, or 0 in a parent vessel."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self.nodes, self.edges = np.zeros(0, NODE), np.zeros(0, EDGE)

    def add_nodes(
        self, sites: Array, artery: Array | bool, headings: Array | int, *, parent: bool = False
    ) -> Array:
        nodes = np.zeros(len(sites), NODE)
        nodes["site"], nodes["artery"], nodes["heading"] = sites, artery, headings
        nodes["parent"] = nodes["perfused"] = parent
        self.nodes = _append(self.nodes, nodes)
        return np.arange(len(self.nodes) - len(sites), len(self.nodes))

    def join(self, a: Array, b: Array) -> None:
        edges, sites, parent = np.zeros(len(a), EDGE), self.nodes["site"], self.nodes["parent"]
        steps = self._grid.indices(sites[a]) - self._grid.indices(sites[b])
        edges["a"], edges["b"] = a, b
        edges["new_um"] = np.sqrt((steps**2).sum(axis=1)) * self._grid.spacing * ~(parent[a] & parent[b])
        self.edges = _append(self.edges, edges)
        np.add.at(self.nodes["degree"], np.concatenate([a, b]), 1)

    def perfuse(self) -> None:
        """Mark the nodes that lie on a path from an artery to a vein that visits no node twice.

        With all arteries drawn together into one node, all veins into another, and an edge added
        between the two, those are the nodes that share a cycle with that edge.
        """
        nodes = self.nodes
        merged = np.where(nodes["parent"], nodes["artery"], np.arange(len(nodes)) + 2)
        a, b = merged[self.edges["a"]], merged[self.edges["b"]]
        starts, ends = np.concatenate([a, b]), np.concatenate([b, a])
        order = np.argsort(starts, kind="stable")
        first = np.searchsorted(starts[order], np.arange(len(nodes) + 3))
        nodes["perfused"] = _block_of_first_edge(first, ends[order])[merged]

    def length(self, *, perfused: bool = False) -> float:
        """Of the new vessel, in µm."""
        lengths, flowing = self.edges["new_um"], self.nodes["perfused"]
        return float(
            (lengths[flowing[self.edges["a"]] & flowing[self.edges["b"]]] if perfused else lengths).sum()
        )

    def branch_points(self) -> int:
        """Nodes of new vessel where three or more edges meet."""
        return int(np.count_nonzero((self.nodes["degree"] > 2) & ~self.nodes["parent"]))


def _append(records: Array, more: Array) -> Array:
    # NumPy copies records field by field, many times slower than their bytes.
    return np.concatenate([records.view(np.uint8), more.view(np.uint8)]).view(records.dtype)


@kernel
def _block_of_first_edge(first: Array, neighbors: Array) -> Array:
    """The biconnected block of an edge from node 0 to node 1, by a depth-first search along it."""
    count = first.size - 1
    visit, low, above = np.full(count, -1), np.zeros(count, np.int64), np.zeros(count, np.int64)
    order, cursor = np.zeros(count, np.int64), first.copy()
    visit[0], visit[1], low[1], order[1] = 0, 1, 1, 1
    node, seen = 1, 2
    while node != 0:
        if cursor[node] == first[node + 1]:
            low[above[node]] = min(low[above[node]], low[node])
            node = above[node]
            continue
        other = neighbors[cursor[node]]
        cursor[node] += 1
        if visit[other] >= 0:
            low[node] = min(low[node], visit[other])
        else:
            visit[other], low[other], above[other], order[seen] = seen, seen, node, other
            node, seen = other, seen + 1
    inside = np.zeros(count, np.bool_)
    inside[0] = inside[1] = True
    for n in range(2, seen):
        inside[order[n]] = inside[above[order[n]]] and low[order[n]] < visit[above[order[n]]]
    return inside
