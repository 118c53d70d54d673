"""The checks on a lattice scenario that span several keys, made before any work."""

import math
from collections.abc import Collection
from difflib import get_close_matches
from functools import partial

from tissue.equations.expression import names_in
from tissue.errors import ScenarioError, require_known
from tissue.lattice import columns, schema
from tissue.lattice.dictionary import check_output
from tissue.lattice.formulas import formulas
from tissue.lattice.settings import LatticeScenario
from tissue.lattice.type_checks import check_type, refuse_repeats
from tissue.scenario.units import Quantity, above_zero, resolve
from tissue.treatment.checks import check_treatment, resolve_treatment

MAX_SITES = 250_000_000


def check_lattice(settings: LatticeScenario) -> None:
    """Refuse what cannot run, and convert each quantity whose unit is a field's or a variable's."""
    if math.prod(side + 2 for side in settings.lattice.shape) > MAX_SITES:
        problem = f"more than the limit of {MAX_SITES:,} sites, walls included. Use fewer, spaced wider."
        raise ScenarioError("lattice.shape", problem)
    if not 0.1 <= (spacing := settings.lattice.spacing) <= 1e5:
        problem = f"'{spacing.text}' is outside the limits of 0.1 um and 10 cm. A site is about a cell wide."
        raise ScenarioError("lattice.spacing", problem)
    settings.output_ticks("phenotypes_every")
    settings.output_ticks("frames_every")
    for name, field in settings.fields.items():
        field.resolve(f"fields.{name}")
        if field.vessel and not settings.vessels:
            raise ScenarioError(
                f"fields.{name}.vessel", "there are no vessels. Add [vessels], or remove this."
            )
    for name in settings.pathways:
        _check_pathway(settings, name)
    if settings.vessels:
        settings.vessels.check(settings)
    _check_medium(settings)
    resolve_treatment(settings)
    for name in settings.types:
        check_type(settings, name)
    for name, rule in settings.rules.items():
        _check_rule(settings, rule, f"rules.{name}")
    for name, region in settings.initial.regions.items():
        region.check(settings, f"initial.regions.{name}")
    for label, name in settings.initial.cell_types.items():
        require_known(name, settings.tissue_types, "cell type", f"initial.cell_types.{label}")
    if settings.initial.cells_file:
        from tissue.lattice.cell_list import read_list

        read_list(settings)
    for name in settings.fields:
        _check_steady(settings, name)
    _check_spellings(settings)
    refuse_repeats(columns.series_names(settings), "types", "column of series.csv")
    refuse_repeats(
        [*columns.FIXED, *set(columns.state_names(settings).values())], "types", "column of the dataset"
    )
    check_treatment(settings)
    check_output(settings)


def _check_medium(settings: LatticeScenario) -> None:
    medium, held = settings.medium, [name for name, it in settings.fields.items() if it.medium is not None]
    for name in medium.held:
        require_known(name, held, "field in the medium", "medium.held")
    for name, given in medium.exchange.items():
        require_known(
            name, set(held) - {*medium.held}, "unheld field in the medium", f"medium.exchange.{name}"
        )
        medium.exchange[name] = above_zero(given, "um^3/s", f"medium.exchange.{name}")
    if (medium.volume is not None or medium.change_every) and not held:
        raise ScenarioError("medium", 'no field is in it. Give one a concentration, like medium = "25 mM".')
    if medium.change_every:
        settings.ticks_in(medium.change_every, "medium.change_every")
    if medium.volume is not None:
        medium.volume = above_zero(medium.volume, "um^3", "medium.volume")


def _check_steady(settings: LatticeScenario, name: str) -> None:
    field = settings.fields[name]
    fluxes = [settings.flux(key, each, name) for key, it in settings.types.items() for each in it.phenotypes]
    outlets = field.decay, field.vessel, field.boundary is not None, field.medium is not None
    bound = [it for it in settings.pathways.values() if it.ligand == name and it.uptake_unit]
    lost = any(outlets) or bound or any(it.sink or it.uptake for it in fluxes)
    if field.steady and not lost and any(it.source for it in fluxes):
        problem = (
            "it is secreted and never lost, so it has no steady state. Add decay, or set steady = false."
        )
        raise ScenarioError(f"fields.{name}.steady", problem)


def _check_spellings(settings: LatticeScenario) -> None:
    """A timer or output that nothing reads, and that is named almost like another, is a slip."""
    read = {rule.variable for rule in settings.rules.values()}
    groups: dict[str, Collection[str]] = {
        f"pathways.{key}.outputs": it.outputs for key, it in settings.pathways.items()
    }
    for name, kind in settings.types.items():
        read |= {*kind.senses, *(test.variable for test in settings.conditions(name).values())}
        read |= {key for _, it in formulas(settings, name).values() for key in names_in(it)}
        groups[f"types.{name}.timers"] = kind.timers
    read |= {variable.removeprefix("relative_") for variable in read}
    for key, names in groups.items():
        for name in names:
            if name not in read and (nearest := get_close_matches(name, read & set(names), 1, 0.75)):
                problem = f"nothing reads it. Did you mean '{nearest[0]}'? If not, add it to a type's senses."
                raise ScenarioError(f"{key}.{name}", problem)


def _check_pathway(settings: LatticeScenario, name: str) -> None:
    pathway, key = settings.pathways[name], f"pathways.{name}"
    pathway.check(key)
    if pathway.ligand is None:
        return
    require_known(pathway.ligand, settings.fields, "field", f"{key}.ligand")
    pathway.input_per = above_zero(
        pathway.input_per, settings.fields[pathway.ligand].unit, f"{key}.input_per"
    )
    if pathway.uptake == "0":
        pathway.uptake_unit = Quantity(0, pathway.uptake_unit.text)
    else:
        given = pathway.uptake_unit
        pathway.uptake_unit = settings.resolve_flux(given, pathway.ligand, f"{key}.uptake_unit", uptake=False)


def _check_rule(settings: LatticeScenario, rule: schema.Rule, key: str) -> None:
    for name in rule.types:
        require_known(name, settings.types, "cell type", f"{key}.types")
        offered = dict(settings.offered(name))
        require_known(rule.variable, offered, f"variable of {name} cells", f"{key}.variable")
    unit = offered[rule.variable].unit
    signed = partial(resolve, signed=True)
    rule.threshold = schema.resolve_by_type(rule.threshold, rule.types, signed, unit, f"{key}.threshold")
    rule.width = schema.resolve_by_type(rule.width, rule.types, above_zero, unit, f"{key}.width")
    phenotypes = {label: None for name in rule.types for label in settings.types[name].phenotypes}
    for side in ("above", "below"):
        for label in getattr(rule, side):
            require_known(label, phenotypes, "phenotype", f"{key}.{side}.{label}")
