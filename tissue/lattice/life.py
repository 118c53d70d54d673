"""Every way in which a tissue cell comes, changes type or goes. Each keeps the lattice and census in step."""

from itertools import permutations

import numpy as np
from scipy.special import ndtri

from tissue.draws import stream, uniforms
from tissue.kernels import Array
from tissue.lattice.cells import Census, Population
from tissue.lattice.signaling import Signaling

NO_PARENT = -1
MOTHER_CYCLE, DAUGHTER_CYCLE = 3, 4  # after a cell's other draws in one tick


def _normals(key: int, purpose: str, ids: Array) -> Array:
    return np.asarray(ndtri(np.maximum(uniforms(stream(key, 0, purpose), ids, 0), 2.0**-54)))


def start_lives(cells: Population, rows: slice, key: int) -> None:
    """Give blank cells a place in their cycle, a history, and their variables' first values."""
    ids = cells["id"][rows]
    if division := cells.settings.division:
        cells["<cycle left>"][rows] = (division.cycle or 0) * (1 - uniforms(key, ids, 0))
        cells["divisions"][rows] = np.floor((division.prior_divisions + 1) * uniforms(key, ids, 1))
    for name, trait in cells.settings.variables.items():
        cells[name][rows] = trait.initial + (trait.spread and trait.spread * _normals(key, name, ids))


def introduce(census: Census, cells: Population, sites: Array, key: int) -> slice:
    """Put cells that have no mother on empty sites."""
    rows = cells.add(census.new_ids(len(sites)), NO_PARENT, sites)
    start_lives(cells, rows, key)
    cells["phenotype"][rows] = cells.settings.resting
    return rows


def divide(census: Census, cells: Population, mothers: Array, sites: Array, key: int) -> None:
    """The mother keeps her id and site. Both start a new cycle at age zero."""
    division, ids = cells.settings.division, cells["id"][mothers]
    assert division is not None
    census.announce("divided", cells, mothers)
    cells["divisions"][mothers] += 1
    cells["age"][mothers] = cells["division_delay"][mothers] = 0
    daughters = cells.add(census.new_ids(len(ids)), ids, sites, mothers)
    # What is left of the last step is carried over, so that the mean cycle does not depend on the step.
    overshoot = cells["<cycle left>"][mothers]
    for rows, draw in ((mothers, MOTHER_CYCLE), (daughters, DAUGHTER_CYCLE)):
        if division.cycle:
            cycle = division.cycle * (1 + division.jitter * (2 * uniforms(key, ids, draw) - 1))
            cells["<cycle left>"][rows] = cycle + overshoot
        for name, trait in cells.settings.variables.items():
            if trait.drift:
                cells[name][rows] += trait.drift * _normals(key, f"{name} {draw}", ids)
    census.births += len(ids)


def end(census: Census, cells: Population, rows: Array, fate: str, leaves: Array | int | None) -> None:
    """Remove distinct, ascending `rows`. Their sites take what they leave, or with None are already taken."""
    if len(rows):
        census.announce(fate, cells, rows)
        if leaves is not None:
            cells.grid.content[cells["site"][rows]] = leaves
        cells.remove(rows)
        census.deaths += len(rows)
        if fate in census.tally:
            census.tally[fate] += len(rows)


def convert(
    census: Census, cells: Population, rows: Array, into: Population, signaling: list[Signaling], key: int
) -> None:
    """Distinct, ascending `rows` change type. They keep their ids, and what both types have."""
    if not len(rows):
        return
    census.announce("changed_type", cells, rows)
    new = into.add(cells["id"][rows], cells["parent_id"][rows], cells["site"][rows])
    start_lives(into, new, key)
    into["lineage"][new], into["phenotype"][new] = cells["lineage"][rows], into.settings.resting
    for name in into.variables.keys() & cells.variables.keys():
        into[name][new] = cells[name][rows]
    for source, target in permutations([it for it in signaling if it.cells in (cells, into)], 2):
        if source.cells is cells and source.pathway is target.pathway:
            target.continue_from(source, rows, new)
    before, after = cells.settings.division, into.settings.division
    if before and before.cycle and after and after.cycle:
        into["<cycle left>"][new] = cells["<cycle left>"][rows] * (after.cycle / before.cycle)
    cells.remove(rows)
    census.tally["changed_type"] += len(rows)
