"""The lattice's fields:  ∂c/∂t = D ∇²c + X (c_v - c) + S - U c / (K + c) - (λ + k) c.

X = 2 π r P / h² is the exchange with each supplying vessel at a site, whose blood holds c_v. S, U and k
are the secretion, greatest uptake and first-order uptake of the cell there, and λ is the decay.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from operator import call
from queue import Empty, SimpleQueue
from typing import NamedTuple

import numpy as np

from tissue.errors import SolverError
from tissue.fields.balance import Medium, Slab, Terms
from tissue.fields.solver import FieldSolver, slab_count
from tissue.kernels import Array, kernel
from tissue.lattice.cells import Census, Columns, blocks
from tissue.lattice.grid import Grid
from tissue.lattice.medium import SECONDS_PER_HOUR, Bath
from tissue.lattice.settings import LatticeScenario
from tissue.lattice.substances import FACES, DiffusingField
from tissue.workers import Workers


class Supply(NamedTuple):
    """The site of every vessel node that exchanges with the tissue, and its share of the full exchange."""

    sites: Array
    shares: Array


NO_SUPPLY = Supply(np.empty(0, np.int32), np.empty(0))
CLOSED = np.zeros((len(FACES), 2))


class Fields:
    """`fields[name]` is a live 3D view of one; `values` holds them all, flat and padded.

    Drugs set `blood`, the concentrations in the vessels, and `extra_sinks`, a further k at every site.
    """

    saved = ("values", "medium")

    def __init__(
        self, settings: LatticeScenario, grid: Grid, census: Census, supply: Callable[[], Supply]
    ) -> None:
        self._settings, self._grid, self._supply = settings, grid, supply
        self.index = {name: index for index, name in enumerate(settings.fields)}
        self.values = np.zeros((len(self.index), grid.content.size))
        self.iterations = dict.fromkeys(self.index, 0)
        self._solvers: SimpleQueue[FieldSolver] = SimpleQueue()  # as many as there are solves at once
        self._users = {}
        self._faces = {name: _held_faces(field, grid) for name, field in settings.fields.items()}
        self.blood = {
            name: it.vessel.concentration or 0.0 for name, it in settings.fields.items() if it.vessel
        }
        self.extra_sinks: dict[str, Array] = {}
        self.medium = Bath(settings, grid)
        for name, field in settings.fields.items():
            self[name][...] = field.initial
            users = []
            for cells in census.values():
                # The last line serves a cell that has yet to choose a phenotype.
                fluxes = np.array(
                    [settings.flux(cells.name, each, name) for each in [*cells.phenotypes, None]]
                )
                bound = [key for key in cells.settings.pathways if settings.pathways[key].ligand == name]
                rows = np.array([cells.row_of[f"<{key} uptake>"] for key in bound], np.int64)
                if fluxes.any() or bound:
                    users.append((cells, fluxes, rows))
            self._users[name] = users

    def __getitem__(self, name: str) -> Array:
        return self._grid.inside(self.values[self.index[name]])

    def means(self) -> list[float]:
        return list(_sums(self.values) / math.prod(self._grid.shape))

    def advance(self, workers: Workers, *, first: bool, beside: Iterable[Callable[[], None]] = ()) -> None:
        """Take one implicit step, or find the steady state. On the `first` tick no time has passed.

        Threads share each solve on a large lattice, and otherwise the fields. They do the jobs `beside` too.
        """
        names = [name for name, field in self._settings.fields.items() if field.steady or not first]
        supply = self._supply() if self.blood else NO_SUPPLY
        self.medium.survey()
        if slab_count(self._grid.shape, workers.threads) >= max(2, min(workers.threads, len(names))):
            for name in names:
                self._solve(name, supply, first, workers)
            names = []
        names.sort(key=self.iterations.__getitem__, reverse=True)  # the longest first, for an even finish
        workers.map(call, [*(partial(self._solve, name, supply, first, None) for name in names), *beside])

    def _solve(self, name: str, supply: Supply, first: bool, workers: Workers | None) -> None:
        field, spacing = self._settings.fields[name], self._grid.spacing
        values = self.values[self.index[name]]
        memory = 0.0 if field.steady else 1 / (self._settings.time_step * SECONDS_PER_HOUR)
        medium = Medium(field.diffusion / spacing**2, memory + field.decay, float(field.half_saturation or 0))
        try:
            solver = self._solvers.get_nowait()
        except Empty:
            solver = FieldSolver(self._grid.shape, workers)
        terms = self._fill(solver, name, memory, self._faces[name], workers)
        if field.vessel and (vessels := self._settings.vessels):
            exchange = 2 * math.pi * vessels.radius * field.vessel.permeability / spacing**2
            _add_vessels(terms, supply, exchange, float(self.blood[name]))
        if name in self.extra_sinks:
            terms.sink[:] += self.extra_sinks[name]
        self.medium.bathe(name, terms, medium)
        try:
            self.iterations[name] = solver.solve(values, medium, field.tolerance)
        except SolverError as error:
            hint = "A steady field needs losses that can match its sources: add decay, or set steady = false."
            raise SolverError(
                f"fields.{name}: {error}. {hint if field.steady else 'Check its rates.'}"
            ) from None
        if self.medium.runs_out(name):
            self.medium.deplete(name, self._fill(solver, name, 0.0, CLOSED, workers), values, first=first)
        self._solvers.put(solver)

    def _fill(
        self, solver: FieldSolver, name: str, memory: float, faces: Array, workers: Workers | None
    ) -> Terms:
        """Set the terms of the last step, the faces and the cells, and return them flat."""
        terms = Terms(*(each.ravel() for each in solver.terms))
        saturates = bool(self._settings.fields[name].half_saturation)
        solver.each(_begin, terms, self.values[self.index[name]], memory, saturates, faces, self._grid.padded)
        for cells, fluxes, bound in self._users[name]:
            add = partial(_add_cells, terms, cells.columns, fluxes, bound)
            if workers and not cells.endothelial:  # vessel cells share sites
                workers.map(add, [block[1:] for block in blocks([cells])])
            else:
                add((0, len(cells)))
        return terms


def _held_faces(field: DiffusingField, grid: Grid) -> Array:
    """Each face's k and s. A face lies half a site beyond the outer sites."""
    faces, conductance = CLOSED.copy(), 2 * field.diffusion / grid.spacing**2
    for face, value in field.faces(grid.shape).items():
        # k as it is stored, or a field that should equal its faces would miss them by the rounding.
        faces[FACES.index(face)] = float(np.float32(conductance)) * np.array([1, value])
    return faces


@kernel
def _sums(values: Array) -> Array:
    sums = np.empty(len(values))
    for n in range(len(values)):
        total = 0.0
        for i in range(values.shape[1]):
            total += values[n, i]
        sums[n] = total
    return sums


@kernel
def _begin(
    terms: Terms,
    previous: Array,
    memory: float,
    saturates: bool,
    faces: Array,
    padded: tuple[int, int, int],
    slab: Slab,
) -> None:
    source, sink, uptake = terms
    row, size = padded[2], padded[1] * padded[2]
    for x in range(*slab):
        first, last = np.uint64(x * size), np.uint64((x + 1) * size)
        for i in range(first, last):
            source[i], sink[i] = memory * previous[i] if memory else 0.0, 0.0
        if saturates:
            for i in range(first, last):
                uptake[i] = 0.0
        for face in range(len(faces)):
            axis, k, s = face // 2, faces[face, 0], faces[face, 1]
            edge = padded[axis] - 2 if face % 2 else 1
            if k and (axis or x == edge):
                y_range = (edge, edge + 1) if axis == 1 else (1, padded[1] - 1)
                z_range = (edge, edge + 1) if axis == 2 else (1, row - 1)
                for y in range(*y_range):
                    for z in range(*z_range):
                        i = np.uint64(x * size + y * row + z)
                        sink[i] += k
                        source[i] += s


@kernel
def _add_vessels(terms: Terms, supply: Supply, exchange: float, blood: float) -> None:
    for n in range(supply.sites.size):
        terms.sink[supply.sites[n]] += exchange * supply.shares[n]
        terms.source[supply.sites[n]] += exchange * supply.shares[n] * blood


@kernel
def _add_cells(terms: Terms, columns: Columns, fluxes: Array, bound: Array, rows: tuple[int, int]) -> None:
    """`fluxes` has a row for each phenotype, then one for none. `bound` are rows of first-order rates."""
    source, sink, uptake = terms
    sites, phenotypes = columns.site, columns.phenotype
    first, last = np.uint64(rows[0]), np.uint64(rows[1])
    secretes = False
    for n in range(len(fluxes)):
        secretes |= fluxes[n, 0] > 0
    if secretes:
        for row in range(first, last):
            source[np.uint32(sites[row])] += fluxes[phenotypes[row], 0]
    for term, column in ((sink, 1), (uptake, 2)):  # these do not depend on the phenotype
        amount = np.float32(fluxes[0, column])
        if amount > 0:
            for row in range(first, last):
                term[np.uint32(sites[row])] += amount
    for index in bound:
        for row in range(first, last):
            sink[np.uint32(sites[row])] += columns.state[index, row]
