"""What happens to the tissue without any cell choosing it: arrivals, the clearing of remains, and mixing."""

from collections.abc import Callable

import numpy as np

from tissue.dosing.cohort import read
from tissue.draws import stream, uniforms
from tissue.equations.expression import names_in
from tissue.lattice import life
from tissue.lattice.cells import Census, Population
from tissue.lattice.encounters import NONE, choose_neighbors
from tissue.lattice.fields import Fields, Supply
from tissue.lattice.formulas import formula
from tissue.lattice.grid import EMPTY, NECROTIC, Grid
from tissue.lattice.schema import Clearing
from tissue.lattice.settings import LatticeScenario
from tissue.lattice.shoving import collapse

_EMPTY_ONLY = np.arange(256) == EMPTY


class Recruiter:
    """Cells of one type leave supplying vessels for an empty neighbor, or enter at empty outer sites."""

    def __init__(
        self,
        settings: LatticeScenario,
        cells: Population,
        census: Census,
        fields: Fields,
        supply: Callable[[], Supply],
    ) -> None:
        recruitment, grid = cells.settings.recruitment, cells.grid
        assert recruitment is not None
        self._settings, self._cells, self._census, self._fields = settings, cells, census, fields
        self._chance = recruitment.rate * settings.time_step
        self._factor = formula(settings, recruitment.factor, settings.fields, "")
        self._from_vessels, self._supply = recruitment.through == "vessels", supply
        if not self._from_vessels:
            doors = Supply(rim := grid.rim(), np.ones(len(rim)))
            self._supply = lambda: doors

    def recruit(self, key: int, time_h: float) -> None:
        (sites, shares), grid, fields = self._supply(), self._cells.grid, self._fields
        sensed = {
            name: fields.values[fields.index[name], sites]
            for name in names_in(self._factor) & fields.index.keys()
        }
        what = f"types.{self._cells.name}.recruitment.factor"
        factors = read(self._factor, self._settings.constants(time_h) | sensed, len(sites), what)
        doors = np.flatnonzero(uniforms(key, np.arange(len(sites)), 0) < self._chance * shares * factors)
        sites = sites[doors]
        if self._from_vessels:
            sites = choose_neighbors(grid.content, grid.offsets, _EMPTY_ONLY, sites, uniforms(key, doors, 1))
        sites = np.unique(sites[(sites != NONE) & (grid.content[sites] == EMPTY)])
        life.introduce(self._census, self._cells, sites, stream(key, 0, "history"))
        self._census.tally["recruited"] += len(sites)


def clear_remains(clearing: Clearing, time_step: float, grid: Grid, census: Census, key: int) -> None:
    remains = np.flatnonzero(grid.content == NECROTIC)
    holes = remains[uniforms(key, remains, 7) < -np.expm1(-clearing.rate * time_step)]
    if clearing.collapse and len(holes):
        census.tally["cleared"] += collapse(grid, holes, stream(key, 0, "collapse"))
        for cells in census.tissue:
            cells.relocate()
    else:
        grid.content[holes] = EMPTY
        census.tally["cleared"] += len(holes)


def mix(grid: Grid, census: Census, key: int) -> None:
    """Shuffle all that is not vessel or wall."""
    sites = np.flatnonzero(grid.content <= NECROTIC)
    origins = sites[np.argsort(uniforms(key, sites, 0))]
    grid.content[sites], grid.occupant[sites] = grid.content[origins], grid.occupant[origins]
    for cells in census.tissue:
        cells.relocate()
