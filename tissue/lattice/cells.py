"""The cells of each type, as columns of arrays. Rows move; ids never change."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from tissue.kernels import Array, kernel
from tissue.lattice.formulas import factor_name, formulas
from tissue.lattice.grid import Grid
from tissue.lattice.settings import LatticeScenario
from tissue.workers import LIGHT_SITES, Workers

BLOCK = 12288  # rows in one task for a thread
UNDECIDED = -1
# What can befall a cell within a tick. After any but the first two it is no longer a living cell.
FATES = ("divided", "changed_type", "died", "killed", "replaced", "crushed")


class Columns(NamedTuple):
    id: Array
    parent_id: Array
    lineage: Array  # the id of the ancestor that had no mother
    site: Array
    phenotype: Array
    open: Array  # a bit for each phenotype that the cell may choose
    state: Array  # a row for each state variable, and for the engine's own quantities
    links: Array  # a row for each pathway's slot, then the vessel node; -1 for none


class Population:
    """All living cells of one type. `cells["age"]` is a live view of one variable."""

    saved = ("count", "columns")

    def __init__(self, settings: LatticeScenario, name: str, grid: Grid) -> None:
        self.name, self.settings, self.grid = name, settings.types[name], grid
        self.code = list(settings.types).index(name) + 1
        self.endothelial = name in settings.vessel_types
        self.variables = settings.variables(name)
        self.phenotypes = list(self.settings.phenotypes)
        private = ["<q>", "<cycle left>"]
        private += [
            f"<{pathway} {part}>" for pathway in self.settings.pathways for part in ("dose", "uptake")
        ]
        self.choice, self.formulas = settings.choice(name), formulas(settings, name)
        private += [key for key in self.formulas if key not in self.variables]
        self.row_of = {key: row for row, key in enumerate([*self.variables, *private])}
        self.count = 0
        self.columns = Columns(
            id=np.empty(0, np.int64),
            parent_id=np.empty(0, np.int64),
            lineage=np.empty(0, np.int64),
            site=np.empty(0, np.int32),
            phenotype=np.empty(0, np.int8),
            open=np.empty(0, np.int16),
            state=np.empty((len(self.row_of), 0), np.float32),
            links=np.empty((len(self.settings.pathways) + self.endothelial, 0), np.int32),
        )

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, key: str) -> Array:
        column: Array = (
            self.columns.state[self.row_of[key]] if key in self.row_of else getattr(self.columns, key)
        )
        return column[..., : self.count]

    def add(self, ids: Array, parent_ids: Array | int, sites: Array, mothers: Array | None = None) -> slice:
        """Append cells, blank or copied from the rows of `mothers`, and mark a tissue cell's site."""
        rows = slice(self.count, self.count + len(ids))
        if rows.stop > self.columns.id.size:
            self._make_room(rows.stop)
        self.count, columns = rows.stop, self.columns
        if mothers is None:
            columns.state[:, rows], columns.links[:, rows], columns.phenotype[rows] = 0, -1, UNDECIDED
            columns.lineage[rows] = ids
        else:
            _copy_rows(columns, mothers, np.arange(rows.start, rows.stop))
        columns.id[rows], columns.parent_id[rows], columns.site[rows] = ids, parent_ids, sites
        if not self.endothelial:
            self.grid.content[sites] = self.code
            self.grid.occupant[sites] = np.arange(rows.start, rows.stop)
        return rows

    def _make_room(self, count: int) -> None:
        """Zeros take no memory until they are used, so there is room to spare, and seldom a second copy."""
        room = max(count, min(2 * count + 64, self.grid.content.size), self.endothelial * 2 * count)
        old, self.columns = (
            self.columns,
            Columns(*(np.zeros((*it.shape[:-1], room), it.dtype) for it in self.columns)),
        )
        for source, target in zip(old, self.columns, strict=True):
            target[..., : self.count] = source[..., : self.count]

    @property
    def saved_columns(self) -> Columns:
        return Columns(*(column[..., : self.count] for column in self.columns))

    def remove(self, rows: Array) -> None:
        """Drop distinct, ascending `rows`, filling the gaps from the end. The caller clears their sites."""
        self.count -= len(rows)
        staying = np.ones(len(rows), bool)
        staying[rows[rows >= self.count] - self.count] = False
        gaps = rows[rows < self.count]
        _copy_rows(self.columns, self.count + np.flatnonzero(staying), gaps)
        if not self.endothelial:
            self.grid.occupant[self.columns.site[gaps]] = gaps

    def factor_rows(self) -> Array:
        """For each phenotype, the row of the state that holds its factor, or -1."""
        return np.array([self.row_of.get(factor_name(name), -1) for name in self.phenotypes])

    def phenotype_counts(self) -> list[int]:
        return list(_count(self["phenotype"], len(self.phenotypes)).tolist())

    def rows_of(self, ids: Array) -> Array:
        """In ascending order, the rows of those of `ids` that are still here."""
        return np.flatnonzero(np.isin(self["id"], ids)) if len(ids) else np.empty(0, np.int64)

    def relocate(self) -> None:
        """Follow the lattice, after its contents have been moved about."""
        _locate(self.grid.content, self.grid.occupant, self.code, self.columns.site)

    def sort(self, workers: Workers) -> None:
        """Put rows in the lattice's order, so that neighboring rows read neighboring memory."""
        order = _renumber(self.grid.content, self.grid.occupant, self.code, self.count)
        lines = [line[: self.count] for column in self.columns for line in np.atleast_2d(column)]
        workers.map(lambda line: np.copyto(line, line.take(order)), lines, light=self.count < LIGHT_SITES)


class Block(NamedTuple):
    cells: Population
    start: int
    stop: int


def blocks(populations: Iterable[Population]) -> list[Block]:
    """Tasks that cover every cell, the largest first."""
    tasks = []
    for cells in populations:
        parts = -(-len(cells) // BLOCK)
        tasks += [Block(cells, len(cells) * i // parts, len(cells) * (i + 1) // parts) for i in range(parts)]
    return sorted(tasks, key=lambda block: block.start - block.stop)


class Census(dict[str, Population]):
    """The populations by name. It issues ids, and counts every way in which a cell comes or goes."""

    saved = ("issued", "births", "deaths", "crushed", "tally")

    def __init__(self, settings: LatticeScenario, grid: Grid) -> None:
        super().__init__({name: Population(settings, name, grid) for name in settings.types})
        self.issued = self.births = self.deaths = self.crushed = 0
        self.tally = dict.fromkeys(("killed", "replaced", "changed_type", "recruited", "cleared"), 0)
        self.watchers: list[Callable[[str, Population, Array], None]] = []

    def announce(self, fate: str, cells: Population, rows: Array) -> None:
        """Tell the watchers of one of the `FATES`, while the rows still hold what the cells last sensed."""
        for watcher in self.watchers:
            watcher(fate, cells, rows)

    def new_ids(self, count: int) -> Array:
        self.issued += count
        return np.arange(self.issued - count, self.issued)

    @property
    def tissue(self) -> list[Population]:
        return [cells for cells in self.values() if not cells.endothelial]


@kernel
def _count(phenotypes: Array, kinds: int) -> Array:
    counts = np.empty(kinds, np.int64)
    for kind in range(kinds):
        count, code = np.int32(0), np.int8(kind)
        for i in range(phenotypes.size):
            count = np.int32(count + (phenotypes[i] == code))
        counts[kind] = count
    return counts


@kernel
def _locate(content: Array, occupant: Array, code: int, sites: Array) -> None:
    for site in range(content.size):
        if content[site] == code:
            sites[occupant[site]] = site


@kernel
def _renumber(content: Array, occupant: Array, code: int, count: int) -> Array:
    """Number a type's cells along the lattice, and list the rows that they had."""
    order, row = np.empty(count + 1, np.int64), 0
    for site in range(content.size):
        order[row], own = occupant[site], content[site] == code
        occupant[site] += own * (row - order[row])
        row += own
    return order[:count]


@kernel
def _copy_rows(columns: Columns, sources: Array, targets: Array) -> None:
    for n in range(sources.size):
        source, target = sources[n], targets[n]
        columns.id[target], columns.parent_id[target] = columns.id[source], columns.parent_id[source]
        columns.site[target], columns.open[target] = columns.site[source], columns.open[source]
        columns.phenotype[target], columns.lineage[target] = (
            columns.phenotype[source],
            columns.lineage[source],
        )
        for row in range(len(columns.state)):
            columns.state[row, target] = columns.state[row, source]
        for row in range(len(columns.links)):
            columns.links[row, target] = columns.links[row, source]
