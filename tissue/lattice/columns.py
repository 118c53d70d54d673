"""The names of the columns that a lattice run writes. Each ends in its unit."""

import re

from tissue.lattice.settings import LatticeScenario

IDENTITY = ("time_h", "cell_id", "parent_id", "type", "x_um", "y_um", "z_um")
DECISION = ("phenotype", "q", "reward")
FIXED = IDENTITY + DECISION


def with_unit(name: str, unit: str) -> str:
    spelled = re.sub(r"[µμ]", "u", unit).replace("/", " per ").replace("%", "percent").replace("^", "")
    return "_".join([name, *re.findall(r"\w+", spelled)])


def series_names(settings: LatticeScenario) -> list[str]:
    """In the order of `Tissue.observe`."""
    return [
        "time_h",
        *settings.types,
        "necrotic",
        *(f"{name}_{phenotype}" for name, kind in settings.types.items() for phenotype in kind.phenotypes),
        *("vessel_length_um", "perfused_length_um", "branch_points", "radius_um", "necrotic_radius_um"),
        *(with_unit(name, field.unit) for name, field in settings.fields.items()),
        *(
            with_unit(f"{name}_medium", it.unit)
            for name, it in settings.fields.items()
            if it.medium is not None
        ),
        *(
            with_unit(f"{name}_plasma", settings.fields[name].unit)
            for name, it in settings.drugs.items()
            if it.infusion
        ),
        *([f"{settings.radiotherapy.dose}_Gy"] if settings.radiotherapy else []),
    ]


def state_names(settings: LatticeScenario) -> dict[str, str]:
    """The dataset's column for each state variable of any type."""
    variables = (item for name in settings.types for item in settings.variables(name).items())
    return {key: with_unit(key, variable.unit) for key, variable in variables}
