"""The `[fields.NAME]` and `[medium]` tables."""

from typing import Annotated, Literal, get_args

from pydantic import Discriminator, Field, Tag

from tissue.errors import require_known
from tissue.lattice.schema import Unit
from tissue.scenario.base import Section
from tissue.scenario.units import (
    Deferred,
    Diffusivity,
    Period,
    PerSecond,
    Quantity,
    Speed,
    above_zero,
    default,
    resolve,
)

Face = Literal["x_min", "x_max", "y_min", "y_max", "z_min", "z_max"]
FACES: tuple[str, ...] = get_args(Face)
ByFace = Annotated[
    Annotated[dict[str, Deferred], Tag("by face")] | Annotated[Deferred, Tag("for all")],
    Discriminator(lambda value: "by face" if isinstance(value, dict) else "for all"),
]


class Exchange(Section):
    concentration: Deferred | None = None
    permeability: Speed


class Medium(Section):
    volume: Deferred | None = None
    change_every: Period | None = None
    held: list[str] = Field(default_factory=list)
    exchange: dict[str, Deferred] = Field(default_factory=dict)
    contact: Literal["outside", "everywhere"] = "outside"


class DiffusingField(Section):
    unit: Unit
    diffusion: Diffusivity
    decay: PerSecond = default("0 /s")
    initial: Deferred | None = None
    half_saturation: Deferred | None = None
    boundary: ByFace | None = None
    vessel: Exchange | None = None
    medium: Deferred | None = None
    steady: bool = False
    tolerance: Annotated[float, Field(ge=1e-10, le=0.05)] = 1e-3

    def faces(self, shape: list[int] | tuple[int, ...]) -> dict[str, Quantity]:
        """The values held on faces. One value for all leaves a flat lattice's flat sides closed."""
        if self.boundary is None or isinstance(self.boundary, dict):
            return self.boundary or {}
        return {face: self.boundary for n, face in enumerate(FACES) if shape[n // 2] > 1 or max(shape) == 1}

    def resolve(self, key: str) -> None:
        """Convert every concentration to the field's unit."""

        def converted(given: Quantity | None, option: str) -> Quantity:
            given = Quantity(0, f"0 {self.unit}") if given is None else given
            return resolve(given, self.unit, f"{key}.{option}")

        if self.medium is not None:
            self.medium = converted(self.medium, "medium")
        self.initial = converted(self.medium if self.initial is None else self.initial, "initial")
        if isinstance(self.boundary, dict):
            for face, given in self.boundary.items():
                require_known(face, FACES, "face", f"{key}.boundary.{face}")
                self.boundary[face] = converted(given, f"boundary.{face}")
        elif self.boundary is not None:
            self.boundary = converted(self.boundary, "boundary")
        if self.half_saturation is not None:
            self.half_saturation = above_zero(self.half_saturation, self.unit, f"{key}.half_saturation")
        if self.vessel:
            self.vessel.concentration = converted(self.vessel.concentration, "vessel.concentration")
