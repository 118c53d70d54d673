"""Blood flow by Poiseuille's law:  Q = π r⁴ Δp / (8 μ L)  along each edge, summing to zero at each node.

Parent vessels are reservoirs: arteries hold `pressure_drop` above veins. Each half of an edge has the
radius of its node. Remodeling relaxes a radius until the wall's shear, 4 μ Q / (π r³), is `shear`.
"""

import math
from typing import NamedTuple

import numpy as np

from tissue.errors import SolverError
from tissue.kernels import Array, kernel
from tissue.vessels.graph import VesselGraph
from tissue.vessels.schema import Flow, Vessels

PASCALS_PER_MMHG = 133.322387415
UM3_PER_S = 1e6 / 60  # in 1 nL/min
TOLERANCE = 1e-12  # of a junction's pressure from the one that balances it, as a share of the drop


class Chains(NamedTuple):
    """Runs of edges with no junction inside, each of which acts as one resistance."""

    a: Array
    b: Array
    resistance: Array
    of_edge: Array
    sign: Array  # 1 where an edge points along its chain, and otherwise -1
    of_node: Array  # -1 for a junction
    behind: Array  # the resistance from a chain's start to a node inside it


def circulate(graph: VesselGraph, settings: Flow, spacing: float) -> None:
    """Set every pressure and flow. The graph must know which nodes are perfused."""
    nodes, edges = graph.nodes, graph.edges
    a, b, parent = edges["a"].astype(np.int64), edges["b"].astype(np.int64), nodes["parent"].copy()
    scale = 8e-3 * settings.viscosity / math.pi * UM3_PER_S / PASCALS_PER_MMHG
    per_um = scale / np.square(np.square(nodes["radius"]))
    # Two cells that fuse on one site are taken to be half a site apart.
    resistance = np.maximum(edges["length_um"], spacing / 2) * (per_um[a] + per_um[b]) / 2
    chains = _chain(a, b, resistance, ~(parent[a] & parent[b]), parent | (nodes["degree"] != 2))

    ends, pairs = np.unique(np.concatenate([chains.a, chains.b]), return_inverse=True)
    pressure = np.where(parent, nodes["artery"], nodes["pressure"] / settings.pressure_drop)
    solved = pressure[ends]
    starts, stops = pairs.reshape(2, -1)
    if not _balance(starts, stops, 1 / chains.resistance, parent[ends], solved):
        raise SolverError("vessels.flow: the pressures did not converge. Raise the narrowest radius.")
    pressure[ends] = solved
    _spread(chains, pressure * settings.pressure_drop, nodes, edges)


def remodel(graph: VesselGraph, settings: Vessels, time_step: float) -> bool:
    """Let the radii follow the flow, and tell whether that changes it."""
    if not (flow := settings.flow) or not (remodeling := flow.remodeling):
        return False
    nodes = graph.nodes
    fitting = np.cbrt(4e-3 * flow.viscosity * UM3_PER_S / (math.pi * remodeling.shear) * nodes["flow"])
    gap = fitting.clip(settings.sprout_radius, settings.radius) - nodes["radius"]
    nodes["radius"] -= math.expm1(-time_step / remodeling.time) * gap * ~nodes["parent"]
    return bool(fitting.any())


@kernel
def _chain(a: Array, b: Array, resistance: Array, counted: Array, junction: Array) -> Chains:
    starts, stops, total = np.empty(a.size, np.int64), np.empty(a.size, np.int64), np.empty(a.size)
    of_edge, sign = np.full(a.size, -1), np.empty(a.size)
    of_node, behind = np.full(junction.size, -1), np.empty(junction.size)
    both = np.full(junction.size, 0)  # the sum of a node's two edges, so that either gives the other
    for edge in range(a.size):
        both[a[edge]] += edge
        both[b[edge]] += edge
    count = 0
    for first in range(a.size):
        if counted[first] and of_edge[first] < 0 and (junction[a[first]] or junction[b[first]]):
            node = starts[count] = a[first] if junction[a[first]] else b[first]
            edge, passed = first, 0.0
            while True:
                of_edge[edge], sign[edge] = count, 1.0 if a[edge] == node else -1.0
                node, passed = a[edge] + b[edge] - node, passed + resistance[edge]
                if junction[node]:
                    break
                of_node[node], behind[node], edge = count, passed, both[node] - edge
            stops[count], total[count] = node, passed
            count += 1
    return Chains(starts[:count], stops[:count], total[:count], of_edge, sign, of_node, behind)


@kernel
def _balance(a: Array, b: Array, conductance: Array, fixed: Array, pressure: Array) -> bool:
    """Conjugate gradients, scaled by the diagonal, from the pressures given.

    While no junction is far from a parent vessel, the iterations do not grow with the lattice.
    """
    size = pressure.size
    ease, gain, direction, loss = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    for k in range(a.size):
        flow = conductance[k] * (pressure[a[k]] - pressure[b[k]])
        gain[a[k]] -= flow
        gain[b[k]] += flow
        ease[a[k]] += conductance[k]
        ease[b[k]] += conductance[k]
    for n in range(size):
        ease[n] = 0.0 if fixed[n] else 1 / ease[n]
    previous = 1.0
    for _ in range(1000 + 20 * size):
        energy, unsettled = 0.0, 0
        for n in range(size):
            energy += gain[n] * gain[n] * ease[n]
            unsettled += not abs(gain[n] * ease[n]) <= TOLERANCE
        if not unsettled:
            return True
        for n in range(size):
            direction[n], loss[n] = gain[n] * ease[n] + energy / previous * direction[n], 0.0
        curvature = 0.0
        for k in range(a.size):
            one, other = np.uint64(a[k]), np.uint64(b[k])
            drop = direction[one] - direction[other]
            loss[one] += conductance[k] * drop
            loss[other] -= conductance[k] * drop
            curvature += conductance[k] * drop * drop
        for n in range(size):
            pressure[n] += energy / curvature * direction[n]
            gain[n] -= energy / curvature * loss[n]
        previous = energy
    return False


@kernel
def _spread(chains: Chains, pressure: Array, nodes: Array, edges: Array) -> None:
    """From the junctions' pressures to every node and edge."""
    flows = np.empty(chains.a.size)
    for k in range(flows.size):
        flows[k] = (pressure[chains.a[k]] - pressure[chains.b[k]]) / chains.resistance[k]
    for n in range(nodes.size):
        k = chains.of_node[n]
        nodes[n].pressure = pressure[n] if k < 0 else pressure[chains.a[k]] - flows[k] * chains.behind[n]
        nodes[n].flow = 0.0
    for e in range(edges.size):
        edge, k = edges[e], chains.of_edge[e]
        flowing = k >= 0 and nodes[edge.a].perfused and nodes[edge.b].perfused
        edge.flow = flows[k] * chains.sign[e] if flowing else 0.0
        for node in (edge.a, edge.b):  # what passes through a node is counted going in and coming out
            nodes[node].flow += abs(edge.flow) * (1.0 if nodes[node].parent else 0.5)
