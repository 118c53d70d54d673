"""The `[vessels]` table. `docs/vessels.md` says what each key means."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from tissue.errors import ScenarioError, require_known
from tissue.scenario.base import Name, Section
from tissue.scenario.units import Deferred, Distance, Length, Offset, Period, above_zero, default, resolve

if TYPE_CHECKING:
    from tissue.lattice.settings import LatticeScenario

Point = Annotated[list[Offset], Field(min_length=3, max_length=3)]
MAX_WIDENING = 50  # conductance goes with its fourth power, and pressures must still converge


class Segment(Section):
    kind: Literal["artery", "vein"]
    start: Point
    end: Point

    def within(self, shape: list[int], spacing: float) -> tuple[float, float] | None:
        """The shares of the way along at which it enters and leaves a lattice, or None if it misses."""
        enters, leaves = 0.0, 1.0
        for start, end, side in zip(self.start, self.end, shape, strict=True):
            wall = side * spacing / 2
            if start != end:
                near, far = sorted((at - start) / (end - start) for at in (-wall, wall))
                enters, leaves = max(enters, near), min(leaves, far)
            elif abs(start) > wall:
                return None
        return (enters, leaves) if enters <= leaves else None


class Remodeling(Section):
    sprout_radius: Length = default("4 um")
    shear: Deferred = default("1 Pa")
    time: Period = default("24 h")


class Flow(Section):
    pressure_drop: Deferred = default("4 mmHg")
    viscosity: Deferred = default("3 mPa*s")
    half_supply: Deferred = default("6 nL/min")
    remodeling: Remodeling | None = None


class Stagnation(Section):
    after: Period
    below: Deferred | None = None


class Withdrawal(Section):
    field: Name
    below: Deferred
    after: Period
    matures_after: Period | None = None


class Regression(Section):
    without_flow: Stagnation | None = None
    without_factor: Withdrawal | None = None


class Vessels(Section):
    tip: Name | None = None
    stalk: Name | None = None
    radius: Length = default("10 um")
    capacity: Annotated[int, Field(ge=1, le=100)] = 4
    parents: Annotated[dict[Name, Segment], Field(max_length=10_000)] = Field(default_factory=dict)
    layout: Literal["stretched", "centered"] | None = None
    parent_spacing: Length = default("800 um")
    bud_spacing: Distance = default("100 um")
    loops_after: Length | None = None
    enters_necrosis: bool = True
    supply: Literal["perfused", "all"] = "perfused"
    flow: Flow | None = None
    regression: Regression | None = None

    @property
    def sprout_radius(self) -> float:
        remodeling = self.flow and self.flow.remodeling
        return min(remodeling.sprout_radius, self.radius) if remodeling else self.radius

    def check(self, settings: "LatticeScenario") -> None:
        """Refuse what cannot run, and convert the quantities that were deferred."""
        if self.tip and self.stalk:
            require_known(self.tip, settings.types, "cell type", "vessels.tip")
            require_known(self.stalk, settings.types.keys() - {self.tip}, "cell type", "vessels.stalk")
        elif self.tip or self.stalk:
            problem = "missing. Vessels that grow need both tip and stalk; fixed ones need neither."
            raise ScenarioError("vessels.stalk" if self.tip else "vessels.tip", problem)
        # A stored scenario that has no layout has these two keys, and ran with stretched tiles.
        stored = {"tip", "parent_spacing"} <= self.model_fields_set
        self.layout = self.layout or ("stretched" if stored else "centered")
        for name, segment in self.parents.items():
            if not segment.within(settings.lattice.shape, settings.lattice.spacing):
                problem = "the segment lies outside the lattice. Lengths are taken from the lattice's center."
                raise ScenarioError(f"vessels.parents.{name}", problem)
        if self.flow:
            self._check_flow(self.flow)
        if self.regression:
            self._check_regression(self.regression, settings)

    def _check_flow(self, flow: Flow) -> None:
        flow.pressure_drop = above_zero(flow.pressure_drop, "mmHg", "vessels.flow.pressure_drop")
        flow.viscosity = above_zero(flow.viscosity, "mPa*s", "vessels.flow.viscosity")
        flow.half_supply = above_zero(flow.half_supply, "nL/min", "vessels.flow.half_supply")
        if remodeling := flow.remodeling:
            remodeling.shear = above_zero(remodeling.shear, "Pa", "vessels.flow.remodeling.shear")
            if remodeling.sprout_radius * MAX_WIDENING < self.radius:
                problem = f"under the limit of 1/{MAX_WIDENING} of vessels.radius. Raise it."
                raise ScenarioError("vessels.flow.remodeling.sprout_radius", problem)

    def _check_regression(self, regression: Regression, settings: "LatticeScenario") -> None:
        if (stagnation := regression.without_flow) and stagnation.below is not None:
            key = "vessels.regression.without_flow.below"
            if not self.flow:
                raise ScenarioError(key, "no flow rates are computed. Add [vessels.flow], or remove this.")
            stagnation.below = above_zero(stagnation.below, "nL/min", key)
        if withdrawal := regression.without_factor:
            key = "vessels.regression.without_factor"
            require_known(withdrawal.field, settings.fields, "field", f"{key}.field")
            unit = settings.fields[withdrawal.field].unit
            withdrawal.below = resolve(withdrawal.below, unit, f"{key}.below")
