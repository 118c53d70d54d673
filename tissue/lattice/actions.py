"""Carry out the tissue cells' phenotypes: move, divide and die.

Every cell picks its target among the sites that were empty when the tick began. Where several pick
one site, the highest priority takes it, and a draw settles the rest; the losers stay as they are.
"""

from typing import NamedTuple

import numpy as np

from tissue.draws import uniform, uniforms
from tissue.kernels import Array, kernel
from tissue.lattice.cells import Block, Census, Columns, Population, blocks
from tissue.lattice.conditions import encode
from tissue.lattice.fields import Fields
from tissue.lattice.grid import EMPTY, NECROTIC, Grid
from tissue.lattice.placement import NO_HEADING, NOWHERE, Placer, Terrain, choose_steps
from tissue.lattice.schema import Die, Step
from tissue.workers import Workers

CHANCE, TARGET, CONTEST, MOTHER_CYCLE, DAUGHTER_CYCLE = range(5)  # a cell's draws in one tick
SURVIVES = -1


class Habits(NamedTuple):
    """One type's actions. `chances` of moving and what death `leaves` at the site are by phenotype."""

    chances: Array
    leaves: Array
    dividing: int
    waits_for: Array
    cycle_left: int
    delay: int
    priority: int
    time_step: float


class Bids(NamedTuple):
    rows: Array
    targets: Array
    strengths: Array
    dying: Array


class Actions:
    def __init__(self, grid: Grid, census: Census, fields: Fields, time_step: float) -> None:
        self._grid, self._census = grid, census
        self._habits = {cells.name: _habits(cells, time_step) for cells in census.tissue}
        self._claims = np.zeros(grid.content.size, np.int32)
        shared: dict[str, Placer] = {}
        for cells in census.tissue:
            if (key := repr(cells.settings.placement)) not in shared:
                shared[key] = Placer(cells.settings.placement, grid, fields, grid.content, 1)
        self._placers = list(shared.values())
        self._terrains = {
            cells.name: shared[repr(cells.settings.placement)].terrain for cells in census.tissue
        }

    def act(self, workers: Workers, key: int) -> None:
        grid, census = self._grid, self._census
        for placer in self._placers:
            placer.survey()

        def bid(block: Block) -> Bids:
            cells, start, stop = block
            return _bid(
                cells.columns, (start, stop), self._habits[cells.name], self._terrains[cells.name], key
            )

        tasks = blocks(census.tissue)
        bids = workers.map(bid, tasks)
        for each in bids:
            _claim(each, self._claims)
        for cells in census.tissue:
            own = [each for task, each in zip(tasks, bids, strict=True) if task.cells is cells]
            if not own:
                continue
            merged = Bids(*map(np.concatenate, zip(*own, strict=True)))
            habits = self._habits[cells.name]
            won = _settle(cells.columns, merged, habits.dividing, self._claims, grid.content, grid.occupant)
            if len(won):
                self._divide(cells, merged.rows[won], merged.targets[won], key)
            if len(dying := np.sort(merged.dying)):
                census.announce("died", cells, dying)
                grid.content[cells["site"][dying]] = habits.leaves[cells["phenotype"][dying]]
                cells.remove(dying)
                census.deaths += len(dying)

    def _divide(self, cells: Population, mothers: Array, sites: Array, key: int) -> None:
        """The mother keeps her id and site. Both start a new cycle at age zero."""
        division, ids = cells.settings.division, cells["id"][mothers]
        assert division is not None
        self._census.announce("divided", cells, mothers)
        cells["divisions"][mothers] += 1
        cells["age"][mothers] = cells["division_delay"][mothers] = 0
        daughters = cells.add(self._census.new_ids(len(ids)), ids, sites, mothers)
        # What is left of the last step is carried over, so that the mean cycle does not depend on the step.
        overshoot = cells["<cycle left>"][mothers]
        for rows, draw in ((mothers, MOTHER_CYCLE), (daughters, DAUGHTER_CYCLE)):
            cycle = division.cycle * (1 + division.jitter * (2 * uniforms(key, ids, draw) - 1))
            cells["<cycle left>"][rows] = cycle + overshoot
        self._census.births += len(ids)


def _habits(cells: Population, time_step: float) -> Habits:
    phenotypes, division = list(cells.settings.phenotypes.values()), cells.settings.division
    return Habits(
        chances=np.array([each.rate * time_step if isinstance(each, Step) else 0.0 for each in phenotypes]),
        leaves=np.array(
            [
                (NECROTIC if each.remains else EMPTY) if isinstance(each, Die) else SURVIVES
                for each in phenotypes
            ]
        ),
        dividing=phenotypes.index(division) if division else -1,
        waits_for=encode(cells, [(test, 0) for test in (division.waits_for if division else ())]),
        cycle_left=cells.row_of["<cycle left>"],
        delay=cells.row_of.get("division_delay", 0),
        priority=cells.settings.priority,
        time_step=float(time_step),
    )


@kernel
def _bid(columns: Columns, rows: tuple[int, int], habits: Habits, terrain: Terrain, key: int) -> Bids:
    start, stop = rows
    ids, phenotypes, state, step = columns.id, columns.phenotype, columns.state, np.float32(habits.time_step)
    chances, leaves, waits_for = habits.chances, habits.leaves, habits.waits_for
    cycle_left, delay = state[habits.cycle_left], state[habits.delay]
    bidders, dying = np.empty(stop - start + 1, np.int64), np.empty(stop - start + 1, np.int64)
    bids = deaths = 0
    for row in range(np.uint64(start), np.uint64(stop)):
        phenotype = np.uint8(phenotypes[row])
        wants = uniform(key, ids[row], CHANCE) < chances[phenotype]
        if habits.dividing >= 0:
            dividing = phenotype == habits.dividing
            left = cycle_left[row]
            cycle_left[row] = left = left - step if dividing & (left > 0) else left
            if left <= 0:
                ready = True
                for test in waits_for:
                    ready &= test.low <= state[test.row, row] <= test.high
                wants |= dividing & ready
                if not ready:
                    delay[row] += step
        bidders[bids], dying[deaths] = row, row
        bids += wants
        deaths += leaves[phenotype] != SURVIVES

    sites, draws, strengths = np.empty(bids, np.int32), np.empty(bids), np.empty(bids, np.int32)
    for n in range(bids):
        sites[n], draws[n] = columns.site[bidders[n]], uniform(key, ids[bidders[n]], TARGET)
        strengths[n] = (habits.priority + 1 << 24) + int(uniform(key, ids[bidders[n]], CONTEST) * 2**24)
    steps = choose_steps(terrain, sites, np.full(bids, NO_HEADING), draws)
    for n in range(bids):
        sites[n] += terrain.offsets[steps[n]] if steps[n] != NOWHERE else 0
    return Bids(bidders[:bids], sites, strengths, dying[:deaths])


@kernel
def _claim(bids: Bids, claims: Array) -> None:
    targets, strengths = bids.targets.view(np.uint32), bids.strengths
    for n in range(targets.size):
        claims[targets[n]] = max(claims[targets[n]], strengths[n])


@kernel
def _settle(
    columns: Columns, bids: Bids, dividing: int, claims: Array, content: Array, occupant: Array
) -> Array:
    """Move the winners that move, and list the bids of those that divide."""
    sites, phenotypes, targets = columns.site, columns.phenotype, bids.targets.view(np.uint32)
    divisions, count = np.empty(targets.size, np.int64), 0
    for n in range(targets.size):
        row, target = np.uint64(bids.rows[n]), targets[n]
        if claims[target] != bids.strengths[n]:
            continue
        claims[target] = 0
        site = np.uint32(sites[row])
        if target == site:
            continue  # a cell with nowhere to go bids for its own site
        if phenotypes[row] == dividing:
            divisions[count] = n
            count += 1
        else:
            content[target], content[site] = content[site], EMPTY
            sites[row], occupant[target] = target, row
    return divisions[:count]
