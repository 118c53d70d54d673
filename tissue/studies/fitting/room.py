"""`fit.room`: a lattice that suits the size of what was measured.

A ball in medium does not feel the lattice until it touches a face. So the search, whose time goes with the
number of sites, takes no more than it needs, and a ball larger than the scenario foresaw still has room.
"""

import math

import numpy as np
import pandas as pd

from tissue.errors import ScenarioError
from tissue.lattice.settings import LatticeScenario
from tissue.studies.fitting.groups import Data
from tissue.studies.fitting.problem import Problem

RADIUS = "radius_um"
SLACK = 2  # sites on each side, for the roughness of a small ball
LATER = 1.25  # the best scenario may be run beyond the data
MAX_SIDE = 200


def size_lattices(problem: Problem, data: Data, *, searching: bool) -> None:
    """For the fitted rows while `searching`; then for all rows, and no smaller than the scenario's own."""
    settings, room = problem.settings, problem.fit.room
    if not (room and isinstance(settings, LatticeScenario) and RADIUS in data.outputs):
        return
    lattice = settings.lattice
    for group in data.groups:
        rows = problem.rows(group) if searching else group.rows
        radii = pd.Series(data.values[rows, data.outputs.index(RADIUS)]).groupby(data.times_h[rows]).median()
        shape = lattice.shape
        if (largest := np.nan_to_num(radii.max())) > 0:
            side = 2 * (math.ceil(room * (1 if searching else LATER) * largest / lattice.spacing) + SLACK)
            if side > max(MAX_SIDE, *shape):
                raise ScenarioError(
                    "fit.room",
                    f"a radius of {largest:,.0f} um needs a lattice {side:,} sites wide, past the limit of "
                    f"{MAX_SIDE}. Check the column's unit, or set a wider lattice.spacing.",
                )
            # An odd side stays odd, so that the first ball covers the same sites.
            shape = [1 if own == 1 else max(side + own % 2, 0 if searching else own) for own in shape]
        group.overrides["lattice.shape"] = shape
