"""The cells that a run starts with."""

import numpy as np

from tissue.draws import stream, uniforms
from tissue.errors import ScenarioError
from tissue.kernels import Array
from tissue.lattice.cells import Census
from tissue.lattice.formulas import shares
from tissue.lattice.grid import EMPTY, NECROTIC, Grid
from tissue.lattice.initial import Region
from tissue.lattice.life import NO_PARENT, start_lives
from tissue.lattice.settings import LatticeScenario

__all__ = ["NO_PARENT", "seed_tissue"]


def seed_tissue(settings: LatticeScenario, grid: Grid, census: Census) -> dict[str, int]:
    """Fill the regions around the vessels, then place the listed cells, and account for every row.

    Each region, and each listed cell, replaces what earlier regions put there.
    """
    seed, codes = settings.seed or 0, np.zeros_like(grid.content)
    for name, region in settings.initial.regions.items():
        if region.type not in census and region.radius == 0:
            continue  # no core, where a ball of cells would still be its one central site
        sites = np.flatnonzero(_within(region, grid) & (grid.content == EMPTY))
        codes[sites] = EMPTY
        _fill(settings, name, sites, codes, census)
    listed = None
    if settings.initial.cells_file:
        from tissue.lattice.cell_list import place_listed

        listed = place_listed(settings, grid)
        codes[listed.sites] = listed.codes
    grid.content[codes == NECROTIC] = NECROTIC
    for cells in census.tissue:
        sites = np.flatnonzero(codes == cells.code)
        rows = cells.add(census.new_ids(len(sites)), NO_PARENT, sites)
        start_lives(cells, rows, stream(seed, 0, "history"))
        if listed:
            listed.set_variables(cells)
    return listed.account if listed else {}


def _fill(settings: LatticeScenario, name: str, sites: Array, codes: Array, census: Census) -> None:
    region, key = settings.initial.regions[name], stream(settings.seed or 0, 0, f"region {name}")
    draws = uniforms(key, sites, 0)
    if region.count is None:
        sites = sites[draws < region.fill]
    elif region.count <= len(sites):
        sites = sites[np.argsort(draws)[: region.count]]
    else:
        problem = f"the region has room for {len(sites):,} cells. Lower the count, or widen the region."
        raise ScenarioError(f"initial.regions.{name}.count", problem)
    codes[sites] = census[region.type].code if region.type in census else NECROTIC
    if others := shares(settings, region.mix):
        # Exact numbers, so that a rare clone's size does not vary from seed to seed.
        ends = np.rint(np.cumsum(list(others.values())) * len(sites)).astype(int)
        groups = np.split(sites[np.argsort(uniforms(key, sites, 1))], ends)
        for other, group in zip(others, groups, strict=False):
            codes[group] = census[other].code


def _within(region: Region, grid: Grid) -> Array:
    """A ball is centered on the site at its center, so that its size does not depend on the lattice's."""
    inside = np.ones(grid.padded, bool)
    center = np.array(grid.shape) / 2 + np.array(region.center or 0.0) / grid.spacing + 1
    if region.size:
        offsets = np.ix_(*(np.arange(side) + 0.5 - at for side, at in zip(grid.padded, center, strict=True)))
        for offset, length in zip(offsets, region.size, strict=True):
            half = length / grid.spacing / 2
            inside &= (offset > -half + 1e-9) & (offset <= half + 1e-9)
    if region.radius is not None:
        offsets = np.ix_(
            *(np.arange(side) - at for side, at in zip(grid.padded, np.floor(center), strict=True))
        )
        squares = sum(offset**2 for offset, axis in zip(offsets, "xyz", strict=True) if axis != region.axis)
        inside &= squares <= (region.radius / grid.spacing) ** 2 + 1e-9
        if region.inner_radius:
            inside &= squares > (region.inner_radius / grid.spacing) ** 2 + 1e-9
    return inside.ravel()
