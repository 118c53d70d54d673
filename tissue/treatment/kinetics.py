"""A drug in the body, as concentrations in the blood's volume.

    dD/dt = u - a D
    dC/dt = a D - k C / (1 + C / K) - k₁₂ C + k₂₁ P
    dP/dt = k₁₂ C - k₂₁ P

C is the plasma, D a depot and P a peripheral compartment. u is the dose times the infusion, k is ln 2 over
the half-life, and K its saturation. With no absorption a, the infusion goes straight into the plasma.
"""

import math

import numpy as np

from tissue.equations.network import Network, parse_reaction
from tissue.equations.stiff import StiffSolver
from tissue.treatment.schema import Drug

TOLERANCE = 1e-7
_SPECIES = ("plasma", "exposure", "depot", "peripheral")
_REACTIONS = (
    "-> depot; (1 - direct) * dose",
    "-> plasma; direct * dose",
    "depot -> plasma; absorption * depot",
    "plasma -> ; elimination * plasma / (1 + per_saturation * plasma)",
    "plasma -> peripheral; into * plasma - back * peripheral",
    "-> exposure; plasma",
)


class Kinetics:
    """Amounts are in units of an hour's infusion at the largest dose, so that the solver sees like sizes."""

    saved = ("_amounts",)

    def __init__(self, drug: Drug, most: float) -> None:
        assert drug.infusion and drug.half_life
        self._most = most or 1.0
        self._unit = drug.infusion * self._most
        parameters = {
            "direct": float(drug.absorption is None),
            "absorption": drug.absorption or 0.0,
            "elimination": math.log(2) / drug.half_life,
            "per_saturation": self._unit / drug.saturation if drug.saturation else 0.0,
            "into": drug.peripheral.into if drug.peripheral else 0.0,
            "back": drug.peripheral.back if drug.peripheral else 0.0,
        }
        names = [*_SPECIES, "dose", *parameters]
        reactions = tuple(parse_reaction(text, _SPECIES, ["dose"], names) for text in _REACTIONS)
        network = Network(dict.fromkeys(_SPECIES, 0.0), ("dose",), parameters, reactions, {})
        self._solver = StiffSolver(network, TOLERANCE)
        self._amounts = self._solver.initial(np.zeros((1, 1)))

    @property
    def plasma(self) -> float:
        return max(0.0, float(self._amounts[0, 0]) * self._unit)

    def advance(self, dose: float, hours: float) -> float:
        """Give `dose` for a step, and return the plasma's mean over it."""
        self._amounts[0, 1], self._amounts[0, -1] = 0.0, dose / self._most
        if self._amounts.any():
            self._solver.advance(self._amounts, hours)
        return max(0.0, float(self._amounts[0, 1]) * self._unit / hours)
