"""The actions that touch other cells or change a cell's type, in the order in which they happen.

Kills, and then replacements, are chosen by all cells at once, so that no type gains by coming first.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tissue.draws import stream, uniforms
from tissue.kernels import Array, kernel
from tissue.lattice import life
from tissue.lattice.cells import Census, Population
from tissue.lattice.formulas import shares
from tissue.lattice.grid import EMPTY, NECROTIC, Grid
from tissue.lattice.schema import Become, Divide, Kill
from tissue.lattice.settings import LatticeScenario
from tissue.lattice.shoving import Pusher
from tissue.lattice.signaling import Signaling

NONE = -1


class Births(NamedTuple):
    """One tick's daughters have the ids from `first`."""

    first: int
    mutants: list[tuple[Population, Array, Population]]  # the mothers' type, the daughters' ids, and theirs


class Encounters:
    def __init__(
        self, settings: LatticeScenario, grid: Grid, census: Census, signaling: list[Signaling]
    ) -> None:
        self._signaling, self.births = signaling, Births(0, [])
        self._grid, self._census, self._mixing = grid, census, settings.lattice.mixing
        divisions = {cells.name: cells.settings.division for cells in census.tissue}
        self.pushers = {name: Pusher(grid, it.pushes) for name, it in divisions.items() if it and it.pushes}
        self._mutations = {
            name: shares(settings, it.mutations) for name, it in divisions.items() if it and it.mutations
        }

    def resolve(self, waiting: dict[tuple[str, int], Array], first_born: int, key: int) -> None:
        """`waiting` has the ids of the cells that act, by type and phenotype."""
        census, self.births = self._census, Births(first_born, [])

        def acting(kind: type) -> Iterator[tuple[Population, Any, Array]]:
            for (name, index), ids in waiting.items():
                cells = census[name]
                if isinstance(phenotype := cells.settings.phenotypes[cells.phenotypes[index]], kind):
                    yield cells, phenotype, cells.rows_of(ids)

        if waiting:
            self._kill(list(acting(Kill)), stream(key, 0, "kill"))
            self._replace([each for each in acting(Divide) if each[1].replaces], key)
            pushing = [(cells, cells["id"][rows]) for cells, it, rows in acting(Divide) if it.pushes]
            # Room runs out within a tick, so the types take turns at going first.
            for n in np.argsort(uniforms(stream(key, 0, "turns"), np.arange(len(pushing)), 0)):
                self._push(pushing[n][0], pushing[n][1], key)
            for cells, phenotype, rows in acting(Become):
                into = census[phenotype.into]
                life.convert(census, cells, rows, into, self._signaling, stream(key, 0, "become"))
        if self._mutations and census.issued > first_born:
            self._mutate(stream(key, 0, "mutation"))

    def _targets(self, cells: Population, rows: Array, codes: list[int], key: int) -> Array:
        """For each cell, a site that holds one of `codes`: a neighbor or, in mixed tissue, any other."""
        grid, sites, draws = self._grid, cells["site"][rows], uniforms(key, cells["id"][rows], 0)
        wanted = np.isin(np.arange(256), codes)
        if not (self._mixing and EMPTY in codes):
            return choose_neighbors(grid.content, grid.offsets, wanted, sites, draws)
        pool, own = np.flatnonzero(wanted[grid.content]), int(wanted[cells.code])
        if len(pool) == own:
            return np.full(len(rows), NONE)
        picks = (draws * (len(pool) - own)).astype(np.int64)
        return np.asarray(pool[picks + own * (pool[picks] >= sites)])

    def _winners(
        self, acting: list[tuple[Population, Any, Array]], targets: list[Array], key: int
    ) -> list[Array]:
        """For each group, which of its cells have a target that no luckier cell shares."""
        sites = np.concatenate(targets)
        luck = np.concatenate([uniforms(key, cells["id"][rows], 1) for cells, _, rows in acting])
        order, won = np.argsort(luck), np.zeros(len(sites), bool)
        won[order[np.unique(sites[order], return_index=True)[1]]] = True
        return np.split(won & (sites != NONE), np.cumsum([len(each) for each in targets])[:-1])

    def _occupants(self, sites: Array) -> list[tuple[Population, Array]]:
        codes, rows = self._grid.content[sites], self._grid.occupant[sites].astype(np.int64)
        return [(cells, np.sort(rows[codes == cells.code])) for cells in self._census.tissue]

    def _kill(self, acting: list[tuple[Population, Any, Array]], key: int) -> None:
        if not acting:
            return
        census, taken = self._census, []
        targets = [
            self._targets(cells, rows, [census[name].code for name in it.targets], key)
            for cells, it, rows in acting
        ]
        for (cells, it, rows), sites, won in zip(
            acting, targets, self._winners(acting, targets, key), strict=True
        ):
            cells["kills"][rows[won]] += 1
            taken.append((sites[won], NECROTIC if it.remains else EMPTY))
        for sites, leaves in taken:
            for cells, rows in self._occupants(sites):
                life.end(census, cells, rows, "killed", leaves)

    def _replace(self, acting: list[tuple[Population, Any, Array]], key: int) -> None:
        if not acting:
            return
        census, own_key = self._census, stream(key, 0, "replace")
        targets = [
            self._targets(cells, rows, [EMPTY, *(census[name].code for name in it.replaces)], own_key)
            for cells, it, rows in acting
        ]
        winners = self._winners(acting, targets, own_key)
        replaced = self._occupants(
            np.concatenate([sites[won] for sites, won in zip(targets, winners, strict=True)])
        )
        for (cells, _, rows), sites, won in zip(acting, targets, winners, strict=True):
            life.divide(census, cells, rows[won], sites[won], key)
        for cells, rows in replaced:
            life.end(census, cells, rows, "replaced", None)

    def _push(self, cells: Population, ids: Array, key: int) -> None:
        own_key, rows = stream(key, 0, "push"), cells.rows_of(ids)
        rows = rows[np.argsort(uniforms(own_key, cells["id"][rows], 1))]
        mothers, sites = self.pushers[cells.name].make_room(cells, rows, own_key)
        life.divide(self._census, cells, mothers, sites, key)
        for each in self._census.tissue:
            each.relocate()

    def _mutate(self, key: int) -> None:
        """A daughter takes another type. All are drawn first, so that none mutates twice."""
        census, (first_born, changes) = self._census, self.births
        for name, chances in self._mutations.items():
            ids = census[name]["id"][census[name]["id"] >= first_born]
            fates = np.searchsorted(np.cumsum(list(chances.values())), uniforms(key, ids, 2), side="right")
            changes += [(census[name], ids[fates == n], census[other]) for n, other in enumerate(chances)]
        for cells, ids, into in changes:
            life.convert(census, cells, cells.rows_of(ids), into, self._signaling, key)


@kernel
def choose_neighbors(content: Array, offsets: Array, wanted: Array, sites: Array, draws: Array) -> Array:
    """For each site, one of its neighbors whose content is `wanted`, or `NONE`."""
    chosen, options = np.full(sites.size, NONE), np.empty(offsets.size + 1, np.int64)
    for n in range(sites.size):
        count = 0
        for offset in offsets:
            options[count] = sites[n] + offset
            count += wanted[content[sites[n] + offset]]
        if count:
            chosen[n] = options[int(draws[n] * count)]
    return chosen
