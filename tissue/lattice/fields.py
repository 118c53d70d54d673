"""The lattice's fields:  ∂c/∂t = D ∇²c + X (c_v - c) + S - U c / (K + c) - (λ + k) c.

X = 2 π r P / h² is the exchange with each supplying vessel at a site, whose blood holds c_v. S, U and k
are the secretion, greatest uptake and first-order uptake of the cell there, and λ is the decay.
"""

import math
from collections.abc import Callable, Mapping
from queue import Empty, SimpleQueue
from typing import NamedTuple

import numpy as np

from tissue.errors import SolverError
from tissue.fields.solver import FieldSolver, Medium, Terms
from tissue.kernels import Array, kernel
from tissue.lattice.cells import Census, Columns
from tissue.lattice.grid import Grid
from tissue.lattice.medium import SECONDS_PER_HOUR, Bath
from tissue.lattice.settings import LatticeScenario
from tissue.lattice.substances import FACES
from tissue.workers import Workers


class Supply(NamedTuple):
    """The site of every vessel node that exchanges with the tissue, and its share of the full exchange."""

    sites: Array
    shares: Array


NO_SUPPLY = Supply(np.empty(0, np.int32), np.empty(0))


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
        return list(self.values.sum(axis=1) / math.prod(self._grid.shape))

    def advance(self, workers: Workers, *, first: bool) -> None:
        """Take one implicit step, or find the steady state. On the `first` tick no time has passed."""
        names = [name for name, field in self._settings.fields.items() if field.steady or not first]
        supply = self._supply()
        self.medium.survey()
        names.sort(key=self.iterations.__getitem__, reverse=True)  # the longest first, for an even finish
        workers.map(lambda name: self._solve(name, supply, first), names)

    def _solve(self, name: str, supply: Supply, first: bool) -> None:
        field, spacing = self._settings.fields[name], self._grid.spacing
        values = self.values[self.index[name]]
        memory = 0.0 if field.steady else 1 / (self._settings.time_step * SECONDS_PER_HOUR)
        medium = Medium(field.diffusion / spacing**2, memory + field.decay, float(field.half_saturation or 0))
        try:
            solver = self._solvers.get_nowait()
        except Empty:
            solver = FieldSolver(self._grid.shape)
        exchange = blood = 0.0
        if field.vessel and (vessels := self._settings.vessels):
            exchange = 2 * math.pi * vessels.radius * field.vessel.permeability / spacing**2
            blood = float(self.blood[name])
        _begin(solver.terms, values, memory, supply, exchange, blood)
        for cells, fluxes, rows in self._users[name]:
            _add_cells(solver.terms, cells.columns, len(cells), fluxes, rows)
        if name in self.extra_sinks:
            solver.terms.sink[:] += self.extra_sinks[name]
        self._fix_faces(solver.terms, 2 * medium.diffusion, field.faces(self._grid.shape))
        self.medium.bathe(name, solver.terms, medium)
        try:
            self.iterations[name] = solver.solve(values, medium, field.tolerance)
        except SolverError as error:
            hint = "A steady field needs losses that can match its sources: add decay, or set steady = false."
            raise SolverError(
                f"fields.{name}: {error}. {hint if field.steady else 'Check its rates.'}"
            ) from None
        if self.medium.runs_out(name):
            _begin(solver.terms, values, 0.0, NO_SUPPLY, 0.0, 0.0)
            for cells, fluxes, rows in self._users[name]:
                _add_cells(solver.terms, cells.columns, len(cells), fluxes, rows)
            self.medium.deplete(name, solver.terms, values, first=first)
        self._solvers.put(solver)

    def _fix_faces(self, terms: Terms, conductance: float, faces: Mapping[str, float]) -> None:
        """A face lies half a site beyond the outer sites."""
        for face, value in faces.items():
            axis, far = divmod(FACES.index(face), 2)
            for array, amount in ((terms.sink, conductance), (terms.source, conductance * value)):
                np.moveaxis(self._grid.inside(array), axis, 0)[-far] += amount


@kernel
def _begin(
    terms: Terms, previous: Array, memory: float, supply: Supply, exchange: float, blood: float
) -> None:
    source, sink, uptake = terms
    for i in range(previous.size):
        source[i], sink[i], uptake[i] = memory * previous[i], 0.0, 0.0
    for n, site in enumerate(supply.sites):
        sink[site] += exchange * supply.shares[n]
        source[site] += exchange * supply.shares[n] * blood


@kernel
def _scatter(term: Array, sites: Array, phenotypes: Array, by_phenotype: Array) -> None:
    if by_phenotype.min() < by_phenotype.max():
        for row in range(sites.size):
            term[sites[row]] += by_phenotype[phenotypes[row]]
    elif by_phenotype[0] > 0:
        amount = by_phenotype[0]
        for row in range(sites.size):
            term[sites[row]] += amount


@kernel
def _add_cells(terms: Terms, columns: Columns, count: int, fluxes: Array, bound: Array) -> None:
    sites, phenotypes, sink = columns.site[:count].view(np.uint32), columns.phenotype, terms.sink
    _scatter(terms.source, sites, phenotypes, fluxes[:, 0])
    _scatter(sink, sites, phenotypes, fluxes[:, 1])
    _scatter(terms.uptake, sites, phenotypes, fluxes[:, 2])
    for index in bound:
        rates = columns.state[index]
        for row in range(count):
            sink[sites[row]] += rates[row]
