"""Culture medium: well stirred, and filling the empty sites that can be reached from the lattice's faces.

Between changes its concentration follows  V dm/dt = Σ (secretion - uptake) h³ + G (m₀ - m) - λ V m,  where
V is its volume, and G its exchange with a store at the fresh level m₀, as of a gas with the air.
"""

import logging
import math

import numpy as np

from tissue.fields.balance import Medium, Terms
from tissue.kernels import Array, kernel
from tissue.lattice.grid import EMPTY, WALL, Grid
from tissue.lattice.settings import LatticeScenario

SECONDS_PER_HOUR = 3600.0
GRIP = 1000.0  # how much faster a site of medium is renewed than anything else can change it


class Bath:
    """`fresh` has the concentrations of new medium, and `levels` those of the medium as it is now."""

    saved = ("levels", "fresh")

    def __init__(self, settings: LatticeScenario, grid: Grid) -> None:
        self._settings, self._grid = settings, grid
        self.fresh = {name: float(it.medium) for name, it in settings.fields.items() if it.medium is not None}
        self.levels, self._warned = dict(self.fresh), False
        self._covered = np.zeros(grid.content.size if self.fresh else 0, bool)
        if self.fresh and settings.medium.contact == "everywhere":
            self._covered[:] = grid.content != WALL
        elif self.fresh:
            self._rim = grid.rim()

    def change(self) -> None:
        self.levels = dict(self.fresh)

    def survey(self) -> None:
        if self.fresh and self._settings.medium.contact == "outside":
            _flood(self._grid.content, self._grid.strides, self._rim, self._covered)
            if not self._warned and not self._covered[self._rim].any():
                self._warned = True
                logging.getLogger("tissue").warning(
                    f"No outer site is empty, so the medium no longer brings {', '.join(self.fresh)}. "
                    'Enlarge lattice.shape or, for a monolayer, set medium.contact = "everywhere".'
                )

    def bathe(self, name: str, terms: Terms, medium: Medium) -> None:
        if name in self.levels:
            grip = np.float32(GRIP * (medium.diffusion + medium.loss) + 1)
            _hold(terms, self._covered, grip, self.levels[name])

    def runs_out(self, name: str) -> bool:
        medium = self._settings.medium
        limited = medium.volume is not None or name in medium.exchange
        return limited and name in self.levels and name not in medium.held

    def deplete(self, name: str, cells: Terms, values: Array, *, first: bool) -> None:
        """Take one step, given the `cells`' terms and the field; with no volume, settle at once.

        Uptake is taken to fall with the level, so that none is negative.
        """
        settings, level, field = self._settings, self.levels[name], self._settings.fields[name]
        taken = (cells.sink * values).sum()
        if field.half_saturation:
            taken += (cells.uptake * values / (field.half_saturation + values)).sum()
        site, exchange = self._grid.spacing**3, settings.medium.exchange.get(name, 0.0)
        gain = site * cells.source.sum() + exchange * self.fresh[name]
        loss = exchange + (site * taken / level if level > 0 else 0.0)
        if (volume := settings.medium.volume) is None:
            self.levels[name] = float(gain / loss)
        elif not first:
            seconds = settings.time_step * SECONDS_PER_HOUR
            decay = (loss / volume + field.decay) * seconds
            kept = -math.expm1(-decay) / decay if decay > 0 else 1.0
            self.levels[name] = float(level * math.exp(-decay) + gain / volume * seconds * kept)


@kernel
def _hold(terms: Terms, covered: Array, grip: np.float32, level: float) -> None:
    source, sink = terms.source, terms.sink
    for i in range(covered.size):
        sink[i] += grip if covered[i] else np.float32(0)
        source[i] += grip * level if covered[i] else 0.0


@kernel
def _flood(content: Array, strides: Array, rim: Array, covered: Array) -> None:
    """Mark the empty sites that are joined to the `rim` face to face, a run along z at a time."""
    covered[:] = False
    stack, top = np.empty(rim.size + 2 * content.size, np.int32), rim.size
    stack[:top] = rim
    while top:
        top -= 1
        low = high = stack[top]
        if covered[low] or content[low] != EMPTY:
            continue
        while content[low - 1] == EMPTY:
            low -= 1
        while content[high + 1] == EMPTY:
            high += 1
        covered[low : high + 1] = True
        for offset in (strides[0], -strides[0], strides[1], -strides[1]):
            site = low + offset
            while site <= high + offset:
                if content[site] == EMPTY:
                    if not covered[site]:
                        stack[top] = site
                        top += 1
                    while content[site] == EMPTY and site <= high + offset:
                        site += 1
                site += 1
