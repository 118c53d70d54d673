"""Where the parent vessels lie: along the scenario's segments, or along z in a pattern of square tiles."""

import itertools

import numpy as np

from tissue.kernels import Array
from tissue.lattice.grid import VESSEL, Grid
from tissue.lattice.placement import NO_HEADING
from tissue.vessels.graph import VesselGraph
from tissue.vessels.schema import Segment, Vessels

Span = tuple[list[int], list[int]]  # a tile along one axis: its two edges, and its middle


def lay_parents(settings: Vessels, graph: VesselGraph, grid: Grid) -> None:
    """Add the parent vessels. Those of one kind that meet on a site share a node."""
    if settings.parents:
        paths = [_trace(segment, grid) for segment in settings.parents.values()]
        kinds = [segment.kind == "artery" for segment in settings.parents.values()]
    else:
        lines = _tile(settings, grid)
        paths = [grid.sites(np.array([x, y, 0])) + np.arange(grid.shape[2]) for x, y in lines]
        kinds = list(lines.values())
    lengths = list(map(len, paths))
    sites, artery = np.concatenate(paths), np.repeat(kinds, lengths)
    _, first, which = np.unique(2 * sites.astype(np.int64) + artery, return_index=True, return_inverse=True)
    kept = np.sort(first)
    nodes = graph.add_nodes(sites[kept], artery[kept], NO_HEADING, parent=True, radius=settings.radius)
    along = nodes[np.searchsorted(kept, first[which])]
    steps = np.delete(np.column_stack([along[:-1], along[1:]]), np.cumsum(lengths)[:-1] - 1, axis=0)
    graph.join(*np.unique(np.sort(steps), axis=0).T)
    grid.content[sites] = VESSEL
    np.add.at(grid.endothelium, sites[kept], 1)


def _trace(segment: Segment, grid: Grid) -> Array:
    """Sites on the part of a segment that is inside, each a neighbor of the last."""
    shape, start, end = np.array(grid.shape), np.array(segment.start), np.array(segment.end)
    ends = start + np.outer(segment.within(list(grid.shape), grid.spacing) or (), end - start)
    first, last = (shape / 2 + ends / grid.spacing + 1e-9).clip(0, shape - 1e-6)
    steps = int(np.abs(np.floor(last) - np.floor(first)).max())
    return grid.sites(np.linspace(first, last, steps + 1).astype(np.int64))


def _tile(settings: Vessels, grid: Grid) -> dict[tuple[int, int], bool]:
    """Whether each line is an artery. A tile has a vein at each corner, and an artery amid each side."""
    centered, tile = settings.layout == "centered", settings.parent_spacing / grid.spacing
    width, depth = grid.shape[:2]
    spans = [(_centered if centered else _stretched)(side, tile) for side in (width, depth)]
    lines: dict[tuple[int, int], bool] = {}
    for (xs, mid_x), (ys, mid_y) in itertools.product(*spans):
        arteries = [*itertools.product(xs, mid_y), *itertools.product(mid_x, ys)]
        lines |= dict.fromkeys(arteries, True)
        lines |= dict.fromkeys(itertools.product(xs, ys), False)  # last, so a flat lattice keeps veins
    if centered and 2 * min(width, depth) < min(max(width, depth), round(tile)):
        # In a slab the central arteries would run through the middle of the tissue.
        axis = int(depth > width)
        middle = grid.shape[axis] // 2
        lines = {line: artery for line, artery in lines.items() if line[axis] != middle}
        if min(width, depth) < 3:  # there is no room for others, so the veins before them take their place
            last = max(line[axis] for line in lines if line[axis] < middle)
            lines |= {line: True for line in lines if last - 1 <= line[axis] <= last}
    return lines


def _stretched(side: int, tile: float) -> list[Span]:
    """A whole number of equal tiles."""
    count = min(side, max(1, round(side / tile)))
    bounds = itertools.pairwise(side * number // count for number in range(count + 1))
    return [([low, high - 1], [(low + high) // 2]) for low, high in bounds]


def _centered(side: int, tile: float) -> list[Span]:
    """One tile at the center and others around it. A line just outside moves onto the wall, to feed it."""
    size = min(side, max(1, round(tile)))

    def inside(*lines: int) -> list[int]:
        return [min(max(line, 0), side - 1) for line in lines if -size / 4 <= line <= side + size / 4]

    lows = range(-((size // 2 - side // 2) % size), side, size)
    return [(inside(low, low + size - 1), inside(low + size // 2)) for low in lows]
