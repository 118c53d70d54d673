"""Vessels as a graph: a node for each endothelial cell, an edge for each step between two."""

import numpy as np

from tissue.kernels import Array, kernel
from tissue.lattice.grid import Grid

NODE = np.dtype(
    [
        ("radius", np.float64),  # µm
        ("pressure", np.float64),  # mmHg above the veins'
        ("flow", np.float64),  # nL/min through the node
        ("stagnant_h", np.float64),  # since it last had flow
        ("deprived_h", np.float64),  # since it last had its survival factor
        ("flowed_h", np.float64),  # with flow, in all
        ("from_bud_um", np.float32),  # along its sprout
        ("site", np.int32),
        ("degree", np.int16),
        ("heading", np.int8),
        ("artery", bool),
        ("parent", bool),
        ("perfused", bool),
        ("bud", bool),  # a sprout or branch starts here
    ]
)
EDGE = np.dtype(
    [
        ("a", np.int32),
        ("b", np.int32),
        ("length_um", np.float64),
        ("new_um", np.float64),  # the length, or 0 in a parent vessel
        ("flow", np.float64),  # nL/min from a to b
    ]
)


class VesselGraph:
    """`nodes` and `edges` are record arrays. Every node is connected to a parent vessel."""

    saved = ("nodes", "edges")

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self.nodes, self.edges = np.zeros(0, NODE), np.zeros(0, EDGE)

    def add_nodes(
        self,
        sites: Array,
        artery: Array | bool,
        headings: Array | int,
        *,
        radius: float,
        parent: bool = False,
    ) -> Array:
        nodes = np.zeros(len(sites), NODE)
        nodes["site"], nodes["artery"], nodes["heading"], nodes["radius"] = sites, artery, headings, radius
        nodes["parent"] = nodes["perfused"] = parent
        self.nodes = _append(self.nodes, nodes)
        return np.arange(len(self.nodes) - len(sites), len(self.nodes))

    def join(self, a: Array, b: Array) -> Array:
        """Add edges, and return their lengths."""
        edges, sites, parent = np.zeros(len(a), EDGE), self.nodes["site"], self.nodes["parent"]
        steps = self._grid.indices(sites[a]) - self._grid.indices(sites[b])
        edges["a"], edges["b"] = a, b
        edges["length_um"] = np.sqrt((steps**2).sum(axis=1)) * self._grid.spacing
        edges["new_um"] = edges["length_um"] * ~(parent[a] & parent[b])
        self.edges = _append(self.edges, edges)
        np.add.at(self.nodes["degree"], np.concatenate([a, b]), 1)
        return edges["length_um"]

    def cut_off(self, lost: Array) -> Array:
        """The `lost` nodes, and all that only they connect to a parent vessel, as a mask."""
        a, b = self.edges["a"], self.edges["b"]
        whole = ~(lost[a] | lost[b])
        groups = _groups(len(lost), a[whole], b[whole])
        attached = np.zeros(len(lost), bool)
        attached[groups[self.nodes["parent"]]] = True
        return ~attached[groups]

    def remove(self, lost: Array) -> Array:
        """Drop the nodes of a mask with their edges, and return each old node's new number."""
        numbers = np.cumsum(~lost, dtype=np.int32) - 1
        self.edges = edges = _select(self.edges, ~(lost[self.edges["a"]] | lost[self.edges["b"]]))
        self.nodes = nodes = _select(self.nodes, ~lost)
        edges["a"], edges["b"] = numbers[edges["a"]], numbers[edges["b"]]
        degrees = np.bincount(np.concatenate([edges["a"], edges["b"]]), minlength=len(nodes))
        nodes["bud"] &= (degrees == nodes["degree"]) | (degrees > 2)
        nodes["degree"] = degrees
        return numbers

    def perfuse(self) -> None:
        """Mark the nodes that lie on a path from an artery to a vein that visits no node twice.

        With all arteries drawn together into one node, all veins into another, and an edge added
        between the two, those are the nodes that share a cycle with that edge.
        """
        nodes = self.nodes
        merged = np.where(nodes["parent"], nodes["artery"], np.arange(len(nodes)) + 2)
        a, b = merged[self.edges["a"]], merged[self.edges["b"]]
        starts, ends = np.concatenate([a, b]), np.concatenate([b, a])
        order = np.argsort(starts)
        first = np.append(0, np.bincount(starts, minlength=len(nodes) + 2).cumsum())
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


def _select(records: Array, kept: Array) -> Array:
    return records.view(np.uint8).reshape(-1, records.itemsize).compress(kept, 0).ravel().view(records.dtype)


@kernel
def _groups(count: int, a: Array, b: Array) -> Array:
    """For each node, the lowest node that it is connected to."""
    above = np.empty(count, np.int64)
    for node in range(count):
        above[node] = node
    for edge in range(a.size):
        one, other = np.int64(a[edge]), np.int64(b[edge])
        while above[one] != one:
            above[one] = one = above[above[one]]
        while above[other] != other:
            above[other] = other = above[above[other]]
        above[max(one, other)] = min(one, other)
    for node in range(count):
        above[node] = above[above[node]]
    return above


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
