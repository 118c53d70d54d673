"""Integrate one network in many cells at once, each with its own adaptive step."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numba import types

from tissue.equations import rodas
from tissue.equations.codegen import CompiledNetwork
from tissue.equations.methods import method_for
from tissue.equations.network import Network
from tissue.equations.sparse import Elimination
from tissue.equations.vectors import SIGNATURE
from tissue.errors import SolverError
from tissue.kernels import Array

NEGLIGIBLE = 1e-6  # amounts below this share of a species' size are not worth resolving
_TRIAL_TOLERANCE = 1e-3
_TRIAL_TIMES = np.append(0.0, 4.0 ** np.arange(-10, 1))


class Trial(NamedTuple):
    """Typical `inputs`, and a `span` in which they bring out the species that start at zero."""

    inputs: Sequence[float]
    span: float


class _Address:
    """A kernel as another's argument. Given the kernel itself, Numba would look it up again on each call."""

    _numba_type_ = types.FunctionType(SIGNATURE)

    def __init__(self, function: Any) -> None:
        self._address = types.CompileResultWAP(function.overloads[SIGNATURE.args]).address

    def __wrapper_address__(self) -> int:
        return int(self._address)


class StiffSolver:
    """A cell is a row that holds its species and then its inputs.

    A step's error in a species is held to `tolerance` x (its amount + its floor). The floor is a small
    share of the species' size: its initial amount, or if that is zero, its peak in the `trial`. With no
    trial, the smallest initial amount above zero stands in.
    """

    def __init__(self, network: Network, tolerance: float, trial: Trial | None = None) -> None:
        self.network = network
        self._code = code = CompiledNetwork(network)
        self._equations: tuple[Any, Any] = _Address(code.slopes), _Address(code.jacobian)
        plan = Elimination(len(network.species), code.entries)
        sizes = np.abs(np.array(list(network.species.values()), float))
        given = sizes[sizes > 0] if sizes.any() else np.ones(1)
        self._system = rodas.System(
            code.constants,
            plan.diagonal,
            plan.factor,
            plan.solve,
            len(code.entries),
            plan.slots,
            _TRIAL_TOLERANCE,
            np.full(len(sizes), NEGLIGIBLE * given.max()),
            method_for(_TRIAL_TOLERANCE),
        )
        reached = self._peaks(trial, given.max()) if trial and not sizes.all() else given.min()
        self.floors: Array = NEGLIGIBLE * np.where(sizes > 0, sizes, reached)
        self._system = self._system._replace(
            tolerance=tolerance, floors=self.floors, method=method_for(tolerance)
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> "StiffSolver":
        return self  # it never changes, and its kernels would be copied by pickling them

    def _peaks(self, trial: Trial, largest: float) -> Array:
        """Rough peaks, of at most `largest`, which also stands in for a species that never appears."""
        cell, peaks = self.initial(np.array([trial.inputs], float)), np.zeros(len(self.network.species))
        with suppress(SolverError):  # it is the run's business whether it ever gets there
            for span in np.diff(_TRIAL_TIMES) * trial.span:
                self.advance(cell, span)
                peaks = np.maximum(peaks, np.abs(cell[0, : len(peaks)]))
        return np.where(peaks > 1e-30 * largest, np.minimum(peaks, largest), largest)

    def initial(self, inputs: Array) -> Array:
        """Cells with the network's initial amounts, and a row of `inputs` each."""
        return np.hstack([np.tile(list(self.network.species.values()), (len(inputs), 1)), inputs])

    def advance(self, cells: Array, span: float) -> None:
        """Move `cells` on by `span`, in place."""
        if not rodas.advance(*self._equations, self._system, cells, span):
            raise SolverError(
                "its equations blow up or are undefined (a division by zero, or a bad log or root), "
                f"or take the solver over {rodas.MAX_STEPS:,} steps in one time step"
            )

    def outputs(self, cells: Array) -> Array:
        """One row a cell, one column an output."""
        results = np.empty((len(cells), len(self.network.outputs)))
        rodas.evaluate(self._code.outputs, self._code.constants, cells, results)
        return results
