"""The `[output]` table: what a lattice run writes, and how often."""

from tissue.scenario.base import Section
from tissue.scenario.units import Hours


class Output(Section):
    phenotypes_every: Hours | None = None
    frames_every: Hours | None = None
    picture: bool = True
