"""The `[initial]` table: regions to fill, and a list of cells."""

import math
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from tissue.errors import ScenarioError, require_known
from tissue.lattice.formulas import shares
from tissue.lattice.schema import Constant
from tissue.scenario.base import Name, Section, Share
from tissue.scenario.units import Distance, Length, Offset

if TYPE_CHECKING:
    from tissue.lattice.settings import LatticeScenario

_THREE = Field(min_length=3, max_length=3)


class Region(Section):
    """The whole lattice, a box, a ball, or with an `axis` a cylinder. An `inner_radius` hollows it."""

    type: Name
    fill: Share = 1.0
    count: Annotated[int, Field(ge=0)] | None = None
    mix: dict[Name, Constant] = Field(default_factory=dict)
    radius: Distance | None = None
    inner_radius: Length | None = None
    axis: Literal["x", "y", "z"] | None = None
    size: Annotated[list[Length], _THREE] | None = None
    center: Annotated[list[Offset], _THREE] | None = None

    def touches(self, shape: list[int], spacing: float) -> bool:
        gaps = [
            max(0, abs(at) - side * spacing / 2)
            for at, side in zip(self.center or (0, 0, 0), shape, strict=True)
        ]
        if self.size and any(gap > length / 2 for gap, length in zip(gaps, self.size, strict=True)):
            return False
        across = [gap for gap, axis in zip(gaps, "xyz", strict=True) if axis != self.axis]
        return self.radius is None or math.hypot(*across) <= self.radius

    def check(self, settings: "LatticeScenario", key: str) -> None:
        require_known(self.type, [*settings.tissue_types, "necrotic"], "cell type", f"{key}.type")
        shares(settings, self.mix, f"{key}.mix")
        if self.center and self.radius is None and self.size is None:
            raise ScenarioError(f"{key}.center", "a center needs a radius or a size. Add one.")
        for option in ("inner_radius", "axis"):
            if getattr(self, option) and self.radius is None:
                raise ScenarioError(f"{key}.{option}", "this needs a radius. Add one.")
        if self.inner_radius and self.inner_radius >= (self.radius or 0):
            raise ScenarioError(f"{key}.inner_radius", "must be less than the radius.")
        if not self.touches(settings.lattice.shape, settings.lattice.spacing):
            problem = "the region lies outside the lattice. Lengths are taken from the lattice's center."
            raise ScenarioError(f"{key}.center", problem)


class Initial(Section):
    regions: dict[Name, Region] = Field(default_factory=dict)
    cells_file: str | None = None
    cell_types: dict[str, Name] = Field(default_factory=dict)
    shared_site: Literal["nearest", "drop", "refuse"] = "nearest"
    outside: Literal["refuse", "drop"] = "refuse"
