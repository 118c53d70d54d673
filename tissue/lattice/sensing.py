"""Bring each cell's state variables up to date, and find which phenotypes are open to it."""

from typing import NamedTuple

import numpy as np

from tissue.dosing.cohort import read
from tissue.kernels import Array, kernel
from tissue.lattice.cells import Block, Census, Columns, Population, blocks
from tissue.lattice.conditions import encode
from tissue.lattice.fields import Fields
from tissue.lattice.grid import EMPTY, NECROTIC, NEIGHBORS, VESSEL, WALL, Grid
from tissue.lattice.schema import Divide, sought
from tissue.lattice.settings import LatticeScenario
from tissue.lattice.shoving import Pusher
from tissue.workers import LIGHT_SITES, Workers

FREE, WALLS = 0, 1  # the neighbor counts that are always there
TINY, LARGEST = np.float32(1e-30), 1e30


class Senses(NamedTuple):
    """One type's wiring. `fields` and `counts` pair a row of the state with the array that it reads."""

    fields: Array
    counts: Array
    crowding: int
    age: int
    timers: Array  # conditions whose target is the timer's row
    requirements: Array  # conditions whose target is a phenotype's bit
    possible: int  # these three hold a bit for each phenotype
    needing_room: int
    irreversible: int


def _needs_room(phenotype: object) -> bool:
    return isinstance(phenotype, Divide) and not (phenotype.pushes or phenotype.replaces)


class Sensing:
    def __init__(
        self,
        settings: LatticeScenario,
        grid: Grid,
        census: Census,
        fields: Fields,
        pushers: dict[str, Pusher],
    ) -> None:
        self._settings, self._grid, self._census, self._fields = settings, grid, census, fields
        self._pushers = pushers
        self._contents = {"free": (EMPTY, EMPTY), "<wall>": (WALL, WALL)}
        self._senses = {name: self._wire(cells) for name, cells in census.items()}
        self._walls = np.zeros_like(grid.content)
        grid.count_neighbors(WALL, WALL, self._walls)
        self._relatives: dict[str, list[Population]] = {}
        for cells in census.values():
            for variable in cells.variables.values():
                if variable.kind == "relative":
                    self._relatives.setdefault(variable.source, []).append(cells)

    def _count_of(self, source: str) -> int:
        codes = {cells.name: (cells.code, cells.code) for cells in self._census.tissue}
        codes |= {"": (1, NECROTIC - 1), "necrotic": (NECROTIC, NECROTIC), "vessel": (VESSEL, VESSEL)}
        if source not in self._contents:
            self._contents[source] = codes[source]
        return list(self._contents).index(source)

    def _wire(self, cells: Population) -> Senses:
        def sources(kind: str) -> list[tuple[int, str]]:
            return [(cells.row_of[key], it.source) for key, it in cells.variables.items() if it.kind == kind]

        bits = {1 << index: each for index, each in enumerate(cells.settings.phenotypes.values())}
        fields = [(row, self._fields.index[source]) for row, source in sources("field")]
        counts = [(row, self._count_of(source)) for row, source in sources("neighbors")]
        return Senses(
            fields=np.array(fields, np.int64).reshape(-1, 2),
            counts=np.array(counts, np.int64).reshape(-1, 2),
            crowding=cells.row_of.get("crowding", -1),
            age=cells.row_of["age"],
            timers=encode(cells, [(test, cells.row_of[key]) for key, test in cells.settings.timers.items()]),
            requirements=encode(cells, [(test, bit) for bit, each in bits.items() for test in each.requires]),
            possible=sum(bit for bit, each in bits.items() if each.rate != 0),
            needing_room=sum(bit for bit, each in bits.items() if each.action == "move" or _needs_room(each)),
            irreversible=sum(bit for bit, each in bits.items() if each.irreversible),
        )

    def sense(self, workers: Workers, time_h: float, elapsed: float) -> None:
        grid, tasks = self._grid, blocks(self._census.values())
        counts = np.empty((len(self._contents), grid.content.size), np.uint8)
        counts[WALLS] = self._walls
        wanted = [(*it, counts[n]) for n, it in enumerate(self._contents.values()) if n != WALLS]
        workers.map(lambda task: grid.count_neighbors(*task), wanted, light=grid.content.size < LIGHT_SITES)
        constants = self._settings.constants(time_h) | {"dt": elapsed}
        means: dict[str, np.float32] = {}

        def gather(block: Block) -> list[float]:
            cells, start, stop = block
            _read(
                cells.columns, (start, stop), self._senses[cells.name], self._fields.values, counts, elapsed
            )
            return [
                cells[source][start:stop].sum(dtype=np.float64) if cells in populations else 0.0
                for source, populations in self._relatives.items()
            ]

        def judge(block: Block) -> None:
            cells, start, stop = block
            for source, populations in self._relatives.items():
                if cells in populations:
                    ratio = np.maximum(cells[source][start:stop], TINY) / means[source]
                    np.log(ratio, out=cells[f"relative_{source}"][start:stop])
            if cells.formulas:
                self._derive(block, constants)
            _judge(cells.columns, (start, stop), self._senses[cells.name], counts[FREE], elapsed)

        light = sum(map(len, self._census.values())) < LIGHT_SITES
        sums = workers.map(gather, tasks, light=light and not self._relatives)
        for n, (source, populations) in enumerate(self._relatives.items()):
            mean = sum(each[n] for each in sums) / max(sum(map(len, populations)), 1)
            means[source] = np.float32(max(mean, float(TINY)))
        workers.map(judge, tasks, light=light and not any(it.cells.formulas for it in tasks))
        for cells in self._census.tissue:
            self._close_out_of_reach(cells)

    def _derive(self, block: Block, constants: dict[str, float]) -> None:
        cells, start, stop = block
        columns = {key: cells.columns.state[row, start:stop] for key, row in cells.row_of.items()}
        for name, (key, expression) in cells.formulas.items():
            columns[name][:] = read(expression, constants | columns, stop - start, key).clip(
                -LARGEST, LARGEST
            )

    def _close_out_of_reach(self, cells: Population) -> None:
        """Close a kill with no target, and a division with nobody to replace or no room to push into."""
        for index, phenotype in enumerate(cells.settings.phenotypes.values()):
            if isinstance(phenotype, Divide) and phenotype.pushes:
                possible = self._pushers[cells.name].has_room(cells["site"])
            elif wanted := sought(phenotype):
                possible = np.sum([cells[f"{name}_neighbors"] for name in wanted], axis=0) > 0
            else:
                continue
            masks = cells["open"]
            masks[~possible & (masks != 1 << index)] &= ~np.int16(1 << index)  # unless it is irreversible


@kernel
def _read(
    columns: Columns, rows: tuple[int, int], senses: Senses, fields: Array, counts: Array, elapsed: float
) -> None:
    start, stop = rows
    sites, age = columns.site[start:stop].view(np.uint32), columns.state[senses.age, start:stop]
    for i in range(sites.size):
        age[i] += np.float32(elapsed)
    for k in range(len(senses.fields)):
        out, field = columns.state[senses.fields[k, 0], start:stop], fields[senses.fields[k, 1]]
        for i in range(sites.size):
            out[i] = field[sites[i]]
    for k in range(len(senses.counts)):
        out, count = columns.state[senses.counts[k, 0], start:stop], counts[senses.counts[k, 1]]
        for i in range(sites.size):
            out[i] = count[sites[i]]
    if senses.crowding >= 0:
        out, free, walls = columns.state[senses.crowding, start:stop], counts[FREE], counts[WALLS]
        for i in range(sites.size):
            out[i] = 1.0 - free[sites[i]] / max(NEIGHBORS - walls[sites[i]], 1)


@kernel
def _judge(columns: Columns, rows: tuple[int, int], senses: Senses, free: Array, elapsed: float) -> None:
    start, stop = rows
    sites, masks = columns.site[start:stop].view(np.uint32), columns.open[start:stop]
    hours = np.float32(elapsed)
    for test in senses.timers:
        values, timer = columns.state[test.row, start:stop], columns.state[test.target, start:stop]
        low, high = test.low, test.high
        for i in range(sites.size):
            timer[i] = timer[i] + hours if (values[i] >= low) & (values[i] <= high) else np.float32(0)
    enclosed = senses.possible & ~senses.needing_room
    for i in range(sites.size):
        masks[i] = senses.possible if free[sites[i]] else enclosed
    for test in senses.requirements:
        values, low, high, others = columns.state[test.row, start:stop], test.low, test.high, ~test.target
        for i in range(sites.size):
            masks[i] &= -1 if (values[i] >= low) & (values[i] <= high) else others
    if senses.irreversible:
        phenotypes = columns.phenotype[start:stop]
        for i in range(sites.size):
            if phenotypes[i] >= 0 and senses.irreversible >> phenotypes[i] & 1:
                masks[i] = 1 << phenotypes[i]
