"""The `[vessels]` table."""

from typing import Annotated, Literal

from pydantic import Field

from tissue.scenario.base import Name, Section
from tissue.scenario.units import Distance, Length, default


class Vessels(Section):
    tip: Name
    stalk: Name
    radius: Length = default("10 um")
    capacity: Annotated[int, Field(ge=1, le=100)] = 4
    parent_spacing: Length = default("800 um")
    bud_spacing: Distance = default("100 um")
    supply: Literal["perfused", "all"] = "perfused"
