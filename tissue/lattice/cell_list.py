"""Starting cells from a table of positions and types, PhysiCell's two forms among them."""

import logging
import re
import unicodedata
from typing import NamedTuple

import numpy as np

from tissue.errors import suggest
from tissue.kernels import Array
from tissue.lattice.cells import Population
from tissue.lattice.grid import EMPTY, Grid
from tissue.lattice.settings import LatticeScenario
from tissue.lattice.shoving import Pusher
from tissue.scenario.units import check_unit, factor
from tissue.tables import Table, TableError, read_table

TYPE = ("type", "cell type", "cell type id", "type id")
FARTHEST = 12  # sites that a cell may be moved to find room


def _axis(name: str) -> tuple[str, ...]:
    return f"{name}_um", f"{name}_µm", name, f"position {name}", f"{name}_mm"


class CellList(NamedTuple):
    table: Table
    indices: Array  # of each row's site
    codes: Array
    inside: Array


class Placed(NamedTuple):
    """The listed cells that found a site, with their variables, and what became of every row."""

    sites: Array
    codes: Array
    variables: dict[str, Array]
    account: dict[str, int]

    def set_variables(self, cells: Population) -> None:
        for name in self.variables.keys() & cells.settings.variables.keys():
            given = (self.codes == cells.code) & ~np.isnan(self.variables[name])
            cells[name][cells.grid.occupant[self.sites[given]]] = self.variables[name][given]


def read_list(settings: LatticeScenario) -> CellList:
    table = read_table(
        settings.initial.cells_file or "", [_axis("x"), _axis("y"), TYPE], headerless=[*"xyz", "type"]
    )
    positions = np.column_stack([_micrometers(table, axis) for axis in "xyz"])
    shape, spacing = np.array(settings.lattice.shape), settings.lattice.spacing
    indices = np.floor(positions / spacing + shape / 2)
    inside = ((indices >= 0) & (indices < shape)).all(axis=1)
    codes = _codes(settings, table)
    if not inside.all() and settings.initial.outside == "refuse":
        needed = np.maximum(shape, np.floor(2 * np.abs(positions).max(axis=0) / spacing) + 1)
        sides = ", ".join(f"{side:.0f}" for side in needed)
        table.require(
            inside,
            f"this cell lies outside the lattice, as do {np.count_nonzero(~inside):,} of {len(table):,} in "
            f"all. Positions are from its center. Set lattice.shape = [{sides}], "
            'or initial.outside = "drop".',
        )
    return CellList(table, np.where(inside[:, None], indices, 0).astype(np.int64), codes, inside)


def _micrometers(table: Table, axis: str) -> Array:
    if (name := table.find(_axis(axis))) is None:
        return np.zeros(len(table))
    unit = table.unit(name) or ("mm" if name.casefold().endswith("mm") else "um")
    try:
        scale = factor(check_unit(unit), "um")
    except ValueError:
        scale = None
    if scale is None:
        raise TableError(table.path, 0, f"the unit of '{name}' is not a length. Give positions in um or mm.")
    return table.numbers(name) * scale


def _fold(label: str) -> str:
    """A type as a file may spell it: `1.000e+00` is 1, and `Tumor cell` is tumor_cell."""
    if re.fullmatch(r"\d+([.,]\d*)?([eE][-+]?\d{1,2})?", label):
        return f"{float(label.replace(',', '.')):.15g}"
    # A sign at the end of a word stays: CD8+ is not CD8-, nor -1 type 1.
    words = re.findall(
        r"(?:^-)?[^\W_]+(?:[+-]+(?![^\W_])|\+)?", unicodedata.normalize("NFKC", label).casefold()
    )
    return "_".join(words) or label


def _codes(settings: LatticeScenario, table: Table) -> Array:
    """A type is a name, or a place from 0 among the tissue's types, unless `cell_types` maps it."""
    names = settings.tissue_types
    known = {str(number): name for number, name in enumerate(names)} | {_fold(name): name for name in names}
    known |= {_fold(label): name for label, name in settings.initial.cell_types.items()}
    labels, firsts, which = np.unique(table.texts(TYPE), return_index=True, return_inverse=True)
    if unknown := sorted(
        (row, label) for row, label in zip(firsts, labels, strict=True) if _fold(label) not in known
    ):
        row, label = unknown[0]
        if not label:
            table.fail(row, "the cell has no type. Give one.")
        example = ", ".join(f'"{_fold(it)}" = "{names[0]}"' for _, it in unknown[:8] if it)
        table.fail(
            row,
            f"'{_fold(label)}' is no cell type of this scenario. {suggest(label, names)} "
            f"Or map the file's types, like initial.cell_types = {{ {example} }}.",
        )
    return np.array([list(settings.types).index(known[_fold(label)]) + 1 for label in labels], np.uint8)[
        which
    ]


def _own_variables(settings: LatticeScenario, table: Table) -> dict[str, str]:
    """The column, if any, that gives each of the scenario's own variables."""
    names = {name for kind in settings.types.values() for name in kind.variables}
    return {name: column for name in names if (column := table.find((name, f"custom {name}")))}


def describe_list(settings: LatticeScenario) -> str:
    table, indices, codes, inside = read_list(settings)
    counts = np.bincount(codes, minlength=len(settings.types) + 1)[1:]
    kinds = ", ".join(
        f"{count:,} {name}" for name, count in zip(settings.types, counts, strict=True) if count
    )
    shared = inside.sum() - len(np.unique(np.ravel_multi_index(indices[inside].T, settings.lattice.shape)))
    used = {*(table.find(it) for it in (*map(_axis, "xyz"), TYPE)), *_own_variables(settings, table).values()}
    unread = ", ".join(name for name in table.names if name and name not in used)
    text = f"{kinds}; {shared:,} share a site with an earlier row, {np.count_nonzero(~inside):,} lie outside"
    return text + (f"\nColumns not read: {unread}" if unread else "")


def place_listed(settings: LatticeScenario, grid: Grid) -> Placed:
    """The first row to name a free site takes it. `shared_site` says what becomes of the others."""
    table, indices, codes, inside = read_list(settings)
    sites, rule = grid.sites(indices), settings.initial.shared_site
    rows = np.flatnonzero(inside & (grid.content[sites] == EMPTY))
    placed = np.zeros(len(table), bool)
    placed[rows[np.unique(sites[rows], return_index=True)[1]]] = True
    crowded = np.flatnonzero(inside & ~placed)
    if len(crowded) and rule != "drop":
        found = np.full(len(crowded), -1)
        if rule == "nearest":
            found = Pusher(grid, FARTHEST * grid.spacing).find_room(sites[crowded], sites[placed])
        if (found < 0).any():
            problem = "this cell's site is taken" + (
                f", as are all within {FARTHEST} sites" if rule == "nearest" else ""
            )
            fix = 'Use a finer lattice.spacing, or set initial.shared_site = "drop".'
            table.fail(
                crowded[np.argmin(found)], f"{problem} ({np.count_nonzero(found < 0):,} such rows). {fix}"
            )
        sites[crowded], placed[crowded] = found, True
    moved = len(crowded) * (rule == "nearest")
    account = {
        "rows": len(table),
        "placed": int(placed.sum()) - moved,
        "moved": moved,
        "dropped_shared": len(crowded) - moved,
        "dropped_outside": int(np.count_nonzero(~inside)),
    }
    if account["placed"] < len(table):
        logging.getLogger("tissue").warning(
            "Of the {rows:,} listed cells, {placed:,} are on their own site and {moved:,} on the nearest "
            "free one; {dropped_shared:,} sharing a site and {dropped_outside:,} outside were "
            "dropped.".format(**account)
        )
    variables = {
        name: table.numbers(column, blank=True, ignore="^skip$")[placed]
        for name, column in _own_variables(settings, table).items()
    }
    return Placed(sites[placed], codes[placed], variables, account)
