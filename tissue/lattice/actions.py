"""Carry out the tissue cells' phenotypes.

Every cell that moves or divides picks its target among the sites that were empty when the tick began.
Where several pick one site, the highest priority takes it, and a draw settles the rest; the losers stay as
they are. Deaths follow, and then the actions that touch other cells.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tissue.draws import uniform
from tissue.kernels import Array, kernel
from tissue.lattice import life
from tissue.lattice.cells import Block, Census, Columns, Population, blocks
from tissue.lattice.conditions import encode
from tissue.lattice.encounters import Encounters
from tissue.lattice.fields import Fields
from tissue.lattice.grid import EMPTY, NECROTIC, Grid
from tissue.lattice.placement import NO_HEADING, NOWHERE, Placer, Terrain, choose_steps
from tissue.lattice.schema import Die, Divide, Phenotype
from tissue.lattice.settings import LatticeScenario
from tissue.lattice.signaling import Signaling
from tissue.workers import Workers

CHANCE, TARGET, CONTEST = range(3)  # a cell's draws in one tick
IDLE, BIDS, DIES, LATER = range(4)  # what becomes of a cell that acts
CERTAIN = 1.0

# Called with a type's cells and the rows of those that act.
Action = Callable[[Population, Array], None]


class Habits(NamedTuple):
    """One type's actions. The first four are by phenotype; `factors` are rows of the state, or -1."""

    chances: Array
    factors: Array
    routes: Array
    leaves: Array
    dividing: int
    timed: bool  # whether division follows a cycle
    cycling: int  # the bit that keeps the cycle running whatever is chosen, if any
    pace: int  # the row that scales the cycle's speed, or -1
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
    later: Array


class Actions:
    def __init__(
        self,
        settings: LatticeScenario,
        grid: Grid,
        census: Census,
        fields: Fields,
        signaling: list[Signaling],
    ) -> None:
        self._grid, self._census = grid, census
        self._habits = {cells.name: _habits(cells, settings.time_step) for cells in census.tissue}
        self._placer = Placer(grid, fields, grid.content, 1)
        self.encounters = Encounters(settings, grid, census, signaling)
        self._added: dict[tuple[str, int], Action] = {}

    def add(self, cells: Population, phenotype: int, action: Action) -> None:
        """Have a resting phenotype do something, as often as its rate says."""
        self._added[cells.name, phenotype] = action
        self._habits[cells.name].routes[phenotype] = LATER

    def act(self, workers: Workers, key: int) -> None:
        grid, census, first_born = self._grid, self._census, self._census.issued
        terrains = self._placer.survey({it.name: it.settings.placement for it in census.tissue if len(it)})

        def bid(block: Block) -> Bids:
            cells, start, stop = block
            return _bid(cells.columns, (start, stop), self._habits[cells.name], terrains[cells.name], key)

        tasks = blocks(census.tissue)
        bids, claims = workers.map(bid, tasks), np.zeros(grid.content.size, np.int32)
        for each in bids:
            _claim(each, claims)
        waiting: dict[tuple[str, int], Array] = {}  # ids, since rows move
        for cells in census.tissue:
            own = [each for task, each in zip(tasks, bids, strict=True) if task.cells is cells]
            if not own:
                continue
            merged = Bids(*map(np.concatenate, zip(*own, strict=True)))
            habits = self._habits[cells.name]
            if len(merged.later):
                chosen, ids = cells["phenotype"][merged.later], cells["id"][merged.later]
                waiting |= {(cells.name, each): ids[chosen == each] for each in np.unique(chosen).tolist()}
            won = _settle(cells.columns, merged, habits.dividing, claims, grid.content, grid.occupant)
            if len(won):
                life.divide(census, cells, merged.rows[won].astype(np.int64), merged.targets[won], key)
            dying = np.sort(merged.dying)
            life.end(census, cells, dying, "died", habits.leaves[cells["phenotype"][dying]])
        self.encounters.resolve(waiting, first_born, key)
        for (name, phenotype), action in self._added.items():
            if (name, phenotype) in waiting:
                action(census[name], census[name].rows_of(waiting[name, phenotype]))


def _route(phenotype: Phenotype) -> int:
    if isinstance(phenotype, Divide):
        return LATER if phenotype.pushes or phenotype.replaces else BIDS
    return {"rest": IDLE, "move": BIDS, "die": DIES}.get(phenotype.action, LATER)


def _habits(cells: Population, time_step: float) -> Habits:
    phenotypes, division = list(cells.settings.phenotypes.values()), cells.settings.division
    dividing, timed = phenotypes.index(division) if division else -1, bool(division and division.cycle)
    # A phenotype that was drawn by its rate has had its chance, and a draw has used up the factor.
    rated = cells.choice != "rates"
    factors = cells.factor_rows()
    return Habits(
        chances=np.array(
            [it.rate * time_step if rated and it.rate is not None else CERTAIN for it in phenotypes]
        ),
        factors=factors if cells.choice == "values" else np.full_like(factors, -1),
        routes=np.array([_route(each) for each in phenotypes], np.uint8),
        leaves=np.array([NECROTIC if isinstance(it, Die) and it.remains else EMPTY for it in phenotypes]),
        dividing=dividing,
        timed=timed,
        cycling=1 << dividing if timed and not rated else 0,
        pace=int(factors[dividing]) if timed and cells.choice != "weights" else -1,
        waits_for=encode(cells, [(test, 0) for test in (division.waits_for if division else ())]),
        cycle_left=cells.row_of["<cycle left>"],
        delay=cells.row_of.get("division_delay", 0),
        priority=cells.settings.priority,
        time_step=float(time_step),
    )


@kernel
def _routes(columns: Columns, rows: tuple[int, int], habits: Habits, key: int) -> Array:
    """What becomes of each cell by the chance of its phenotype. Short loops vectorize."""
    start, stop = rows
    phenotypes, ids = columns.phenotype[start:stop], columns.id[start:stop]
    routes = np.zeros(stop - start, np.uint8)
    for phenotype in range(habits.routes.size):
        route, chance, code = habits.routes[phenotype], habits.chances[phenotype], np.int8(phenotype)
        if route == IDLE or (habits.timed and phenotype == habits.dividing):
            continue
        if habits.factors[phenotype] >= 0:
            factors = columns.state[habits.factors[phenotype], start:stop]
            for i in range(routes.size):
                routes[i] |= route * (
                    (phenotypes[i] == code) & (uniform(key, ids[i], CHANCE) < chance * factors[i])
                )
        elif chance < CERTAIN:
            for i in range(routes.size):
                routes[i] |= route * ((phenotypes[i] == code) & (uniform(key, ids[i], CHANCE) < chance))
        else:
            for i in range(routes.size):
                routes[i] |= route * (phenotypes[i] == code)
    return routes


@kernel
def _cycle(columns: Columns, rows: tuple[int, int], habits: Habits, routes: Array) -> None:
    """Advance the cycles. A cell at the end of its own divides if it chose to and is ready, or else waits."""
    start, stop = rows
    state, phenotypes, masks = columns.state, columns.phenotype[start:stop], columns.open[start:stop]
    left, delay = state[habits.cycle_left, start:stop], state[habits.delay, start:stop]
    step, code, route = np.float32(habits.time_step), np.int8(habits.dividing), habits.routes[habits.dividing]
    progress = state[habits.pace, start:stop] * step if habits.pace >= 0 else np.full(routes.size, step)
    ready, cycling = np.ones(routes.size, np.uint8), np.int16(habits.cycling)
    for test in habits.waits_for:
        values, low, high = state[test.row, start:stop], test.low, test.high
        for i in range(routes.size):
            ready[i] &= (values[i] >= low) & (values[i] <= high)
    for i in range(routes.size):
        running = ((phenotypes[i] == code) | (masks[i] & cycling != 0)) & (left[i] > 0)
        left[i] -= progress[i] * np.float32(running)
    for i in range(routes.size):
        delay[i] += step * np.float32((left[i] <= 0) & (ready[i] == 0) & (routes[i] != DIES))
    for i in range(routes.size):
        routes[i] |= route * ((left[i] <= 0) & (ready[i] != 0) & (phenotypes[i] == code) & (progress[i] > 0))


@kernel
def _taking(routes: Array, route: int, start: int) -> Array:
    count = 0
    for i in range(routes.size):
        count += routes[i] == route
    rows, found = np.empty(count + 1, np.int64), np.uint64(0)
    for i in range(routes.size if count else 0):
        rows[found] = start + i
        found += np.uint64(routes[i] == route)
    return rows[:count]


@kernel
def _bid(columns: Columns, rows: tuple[int, int], habits: Habits, terrain: Terrain, key: int) -> Bids:
    routes = _routes(columns, rows, habits, key)
    if habits.timed:
        _cycle(columns, rows, habits, routes)
    bidders = _taking(routes, BIDS, rows[0])
    count = bidders.size
    sites, ids = np.empty(count, np.int32), np.empty(count, np.int64)
    for n in range(count):
        sites[n], ids[n] = columns.site[np.uint64(bidders[n])], columns.id[np.uint64(bidders[n])]
    draws, strengths = np.empty(count), np.empty(count, np.int32)
    for n in range(count):
        draws[n] = uniform(key, ids[n], TARGET)
        strengths[n] = (habits.priority + 1 << 24) + int(uniform(key, ids[n], CONTEST) * 2**24)
    steps = choose_steps(terrain, sites, np.full(count, NO_HEADING), draws)
    for n in range(count):
        sites[n] += terrain.offsets[steps[n]] * (steps[n] != NOWHERE)
    return Bids(
        bidders.astype(np.int32),
        sites,
        strengths,
        _taking(routes, DIES, rows[0]),
        _taking(routes, LATER, rows[0]),
    )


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
