"""The `[output]` table: what a lattice run writes, and how often."""

from typing import Annotated

from pydantic import Field

from tissue.scenario.base import Section
from tissue.scenario.units import Hours


class Output(Section):
    phenotypes_every: Hours | None = None
    sample: Annotated[float, Field(gt=0, le=1)] = 1.0
    events: bool = True
    columns: list[str] | None = None
    frames_every: Hours | None = None
    frames_at: Annotated[list[Hours], Field(max_length=1000)] = Field(default_factory=list)
    fields: list[str] | None = None
    picture: bool = True
    report: bool = True
