"""The units that an SBML model declares, as quantities that a scenario could hold."""

import math
from typing import Any

import libsbml

AVOGADRO = 6.02214179e23  # as SBML defines it
# Each kind of unit, as a multiple of a power of the second, mole, gram or liter.
_KINDS = {
    "second": (1.0, "s", 1.0),
    "mole": (1.0, "mol", 1.0),
    "avogadro": (1.0, "mol", 1.0),
    "item": (1 / AVOGADRO, "mol", 1.0),
    "gram": (1.0, "g", 1.0),
    "kilogram": (1e3, "g", 1.0),
    "litre": (1.0, "L", 1.0),
    "metre": (10.0, "L", 1 / 3),
}


def time_unit(model: Any) -> str | None:
    """Level 2 counts in seconds unless it says otherwise. Level 3 may leave the unit open."""
    name = model.getTimeUnits() if model.getLevel() > 2 else _builtin(model, "time", "second")
    size, powers = _measure(model, {name: 1})
    return f"{size:.12g} s" if powers == {"s": 1} else None


def concentration(model: Any, name: str, volume: float) -> str | None:
    """The concentration at which a species or parameter is 1. An amount is spread over the `volume`."""
    if (species := model.getSpecies(name)) is None:
        parameter = model.getParameter(name)
        size, powers = _measure(model, {parameter.getUnits() if parameter else "": 1})
    else:
        substance, space = species.getSubstanceUnits(), model.getCompartment(species.getCompartment())
        if space.isSetSpatialDimensions() and space.getSpatialDimensionsAsDouble() != 3:
            return None
        if model.getLevel() > 2:
            substance, room = (
                substance or model.getSubstanceUnits(),
                space.getUnits() or model.getVolumeUnits(),
            )
        else:  # many files leave the default of moles standing and mean something else, so it does not count
            substance, room = substance or "substance", species.getSpatialSizeUnits() or space.getUnits()
            room = _builtin(model, "volume", "litre") if room in ("", "volume") else room
        size, powers = _measure(model, {substance: 1, room: -1})
        if species.getHasOnlySubstanceUnits():
            size /= volume or math.nan
    units = [unit for unit in ("mol", "g") if powers == {unit: 1, "L": -1}]
    return f"{size:.12g} {units[0]}/L" if units and 0 < size < math.inf else None


def _builtin(model: Any, name: str, default: str) -> str:
    return default if model.getUnitDefinition(name) is None else name


def _measure(model: Any, product: dict[str, int]) -> tuple[float, dict[str, float]]:
    """The size and the dimensions of a product of named units. One that is unknown has none."""
    size, powers = 1.0, dict.fromkeys(("s", "mol", "g", "L"), 0.0)
    for name, sign in product.items():
        parts = [(name, 1.0, 0, 1.0)]
        if (definition := model.getUnitDefinition(name)) is not None:
            parts = [
                (
                    libsbml.UnitKind_toString(it.getKind()),
                    it.getMultiplier(),
                    it.getScale(),
                    it.getExponentAsDouble(),
                )
                for it in definition.getListOfUnits()
            ]
        for kind, multiplier, scale, exponent in parts:
            if kind not in _KINDS or not (
                1e-30 < multiplier < 1e30 and abs(scale) < 40 and abs(exponent) <= 3
            ):
                return math.nan, {}
            multiple, base, power = _KINDS[kind]
            size *= (multiple * multiplier * 10.0**scale) ** (sign * exponent)
            powers[base] += sign * exponent * power
    return size, {base: round(power, 6) for base, power in powers.items() if round(power, 6)}
