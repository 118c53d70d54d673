"""The vessels of a run: how they change in a tick, what they supply, and how they measure up."""

import math

import numpy as np

from tissue.lattice.cells import Census
from tissue.lattice.fields import Fields, Supply
from tissue.lattice.grid import Grid
from tissue.vessels.endothelium import Endothelium
from tissue.vessels.flow import circulate, remodel
from tissue.vessels.graph import VesselGraph
from tissue.vessels.parents import lay_parents
from tissue.vessels.regression import failing
from tissue.vessels.schema import Vessels


class Angiogenesis:
    """With no tip and stalk types there are only the parent vessels, which never change."""

    saved = ("regressed_cells", "regressed_length")

    def __init__(
        self, settings: Vessels, graph: VesselGraph, grid: Grid, census: Census, fields: Fields
    ) -> None:
        self._settings, self._graph, self._grid, self._fields = settings, graph, grid, fields
        self.regressed_cells, self.regressed_length = 0, 0.0
        lay_parents(settings, graph, grid)
        if settings.flow:
            graph.nodes["pressure"] = graph.nodes["artery"] * settings.flow.pressure_drop
        self._cells = Endothelium(settings, graph, grid, census, fields) if settings.tip else None

    def grow(self, key: int, time_step: float) -> None:
        """Vessels regress and remodel by the flow that they had, then sprout; then the blood is rerouted."""
        settings, graph, cells = self._settings, self._graph, self._cells
        if not cells:
            return
        rerouted = self._regress(cells, time_step)
        remodeled = remodel(graph, settings, time_step)
        rerouted |= cells.sprout(key, time_step)
        if rerouted:
            graph.perfuse()
        if settings.flow and (rerouted or remodeled):
            circulate(graph, settings.flow, self._grid.spacing)

    def _regress(self, cells: Endothelium, time_step: float) -> bool:
        graph, regression = self._graph, self._settings.regression
        if not regression or not (due := failing(graph.nodes, regression, self._fields, time_step)).any():
            return False
        lost, before = graph.cut_off(due), graph.length()
        cells.remove(lost)
        self.regressed_cells += int(lost.sum())
        self.regressed_length += before - graph.length()
        return True

    def supply(self) -> Supply:
        """A node's share is its part of the full wall area. With flow Q, that times Q / (Q + half_supply)."""
        settings, nodes = self._settings, self._graph.nodes
        supplying = np.flatnonzero(nodes["perfused"] | (settings.supply == "all"))
        shares = nodes["radius"][supplying] / settings.radius
        if settings.flow and settings.supply != "all":
            flow = nodes["flow"][supplying]
            shares *= np.where(nodes["parent"][supplying], 1.0, flow / (flow + settings.flow.half_supply))
        return Supply(nodes["site"][supplying], shares)

    def metrics(self) -> dict[str, float]:
        """Of all vessels in the lattice, parents included. A mean of nothing is left out."""
        settings, nodes, edges = self._settings, self._graph.nodes, self._graph.edges
        length, volume = edges["length_um"].sum(), math.prod(self._grid.shape) * self._grid.spacing**3
        figures = {"vessel_density_mm_per_mm3": 1e6 * length / volume}
        if branches := np.count_nonzero(nodes["degree"] > 2):
            figures["branch_spacing_um"] = length / branches
        if length:
            diameters = nodes["radius"][edges["a"]] + nodes["radius"][edges["b"]]
            figures["vessel_diameter_um"] = (diameters * edges["length_um"]).sum() / length
        if settings.flow:
            figures["blood_flow_nL_per_min"] = nodes["flow"][nodes["parent"] & nodes["artery"]].sum()
        rounded = {name: float(f"{value:.6g}") for name, value in figures.items()}
        if settings.regression:
            rounded["regressed_length_um"] = round(self.regressed_length, 3)
            rounded["regressed_cells"] = self.regressed_cells
        return rounded
