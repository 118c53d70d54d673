"""The cells that a run starts with."""

import numpy as np

from tissue.draws import stream, uniforms
from tissue.kernels import Array
from tissue.lattice.cells import Census
from tissue.lattice.grid import EMPTY, Grid
from tissue.lattice.schema import Initial, Region

NO_PARENT = -1


def seed_tissue(initial: Initial, grid: Grid, census: Census, seed: int) -> None:
    """Fill the regions around the vessels. Each replaces what earlier ones put within it."""
    codes = np.zeros_like(grid.content)
    for name, region in initial.regions.items():
        sites = np.flatnonzero(_within(region, grid) & (grid.content == EMPTY))
        filled = uniforms(stream(seed, 0, f"region {name}"), sites, 0) < region.fill
        codes[sites] = filled * census[region.type].code
    key = stream(seed, 0, "history")
    for cells in census.tissue:
        sites = np.flatnonzero(codes == cells.code)
        cells.add(census.new_ids(len(sites)), NO_PARENT, sites)
        if division := cells.settings.division:
            cells["<cycle left>"][:] = division.cycle * (1 - uniforms(key, cells["id"], 0))
            cells["divisions"][:] = np.floor((division.prior_divisions + 1) * uniforms(key, cells["id"], 1))


def _within(region: Region, grid: Grid) -> Array:
    """A ball is centered on the site at its center, so that its size does not depend on the lattice's."""
    if region.radius is None:
        return np.ones(grid.content.size, bool)
    middle = np.floor(np.array(grid.shape) / 2 + np.array(region.center or 0.0) / grid.spacing) + 1
    x, y, z = np.ix_(*(np.arange(side) - at for side, at in zip(grid.padded, middle, strict=True)))
    return (x**2 + y**2 + z**2 <= (region.radius / grid.spacing) ** 2 + 1e-9).ravel()
