"""The checks on a lattice scenario that span several keys, made before any work."""

import math
from collections import Counter
from collections.abc import Collection
from difflib import get_close_matches

from tissue.errors import ScenarioError, require_known
from tissue.lattice import columns, schema
from tissue.lattice.dictionary import check_output
from tissue.lattice.settings import LatticeScenario
from tissue.scenario.units import Quantity, resolve

MAX_SITES = 250_000_000
# A cell's own columns, and its agent's attributes.
RESERVED = (
    "id",
    "parent_id",
    "lineage",
    "site",
    "phenotype",
    "open",
    "state",
    "links",
    "type",
    "pos",
    "model",
    "unique_id",
)


def check_lattice(settings: LatticeScenario) -> None:
    """Refuse what cannot run, and convert each quantity whose unit is a field's or a variable's."""
    if math.prod(side + 2 for side in settings.lattice.shape) > MAX_SITES:
        raise ScenarioError("lattice.shape", f"more than the limit of {MAX_SITES:,} sites, walls included.")
    settings.output_ticks("phenotypes_every")
    settings.output_ticks("frames_every")
    for name, field in settings.fields.items():
        _check_field(field, f"fields.{name}")
        if field.vessel and not settings.vessels:
            raise ScenarioError(
                f"fields.{name}.vessel", "there are no vessels. Add [vessels], or remove this."
            )
    for name in settings.pathways:
        _check_pathway(settings, name)
    if vessels := settings.vessels:
        require_known(vessels.tip, settings.types, "cell type", "vessels.tip")
        require_known(vessels.stalk, settings.types.keys() - {vessels.tip}, "cell type", "vessels.stalk")
    for name in settings.types:
        _check_type(settings, name)
        _check_phenotypes(settings, name)
    for name, rule in settings.rules.items():
        _check_rule(settings, rule, f"rules.{name}")
    for name, region in settings.initial.regions.items():
        require_known(region.type, settings.tissue_types, "cell type", f"initial.regions.{name}.type")
        if region.center and region.radius is None:
            raise ScenarioError(f"initial.regions.{name}.center", "a center needs a radius. Add one.")
        if not region.touches(settings.lattice.shape, settings.lattice.spacing):
            problem = "the ball lies outside the lattice. Lengths are taken from the lattice's center."
            raise ScenarioError(f"initial.regions.{name}.center", problem)
    _check_spellings(settings)
    _refuse_repeats(columns.series_names(settings), "types", "column of series.csv")
    _refuse_repeats(
        [*columns.FIXED, *set(columns.state_names(settings).values())], "types", "column of the dataset"
    )
    check_output(settings)


def _check_spellings(settings: LatticeScenario) -> None:
    """A timer or output that nothing reads, and that is named almost like another, is a slip."""
    read = {rule.variable for rule in settings.rules.values()}
    groups: dict[str, Collection[str]] = {
        f"pathways.{key}.outputs": it.outputs for key, it in settings.pathways.items()
    }
    for name, kind in settings.types.items():
        read |= {*kind.senses, *(test.variable for test in settings.conditions(name).values())}
        groups[f"types.{name}.timers"] = kind.timers
    read |= {variable.removeprefix("relative_") for variable in read}
    for key, names in groups.items():
        for name in names:
            if name not in read and (nearest := get_close_matches(name, read & set(names), 1, 0.75)):
                problem = f"nothing reads it. Did you mean '{nearest[0]}'? If not, add it to a type's senses."
                raise ScenarioError(f"{key}.{name}", problem)


def _refuse_repeats(names: list[str], key: str, noun: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ScenarioError(key, f"'{name}' would name more than one {noun}. Rename one.")


def _above_zero(quantity: Quantity, unit: str, key: str) -> Quantity:
    if (resolved := resolve(quantity, unit, key)) < 1e-30:
        raise ScenarioError(key, f"'{quantity.text}' must be above zero.")
    return resolved


def _check_field(field: schema.DiffusingField, key: str) -> None:
    initial = Quantity(0, f"0 {field.unit}") if field.initial is None else field.initial
    field.initial = resolve(initial, field.unit, f"{key}.initial")
    if field.boundary is not None:
        field.boundary = resolve(field.boundary, field.unit, f"{key}.boundary")
    if field.half_saturation is not None:
        field.half_saturation = _above_zero(field.half_saturation, field.unit, f"{key}.half_saturation")
    if vessel := field.vessel:
        vessel.concentration = resolve(vessel.concentration, field.unit, f"{key}.vessel.concentration")


def _check_pathway(settings: LatticeScenario, name: str) -> None:
    pathway, key = settings.pathways[name], f"pathways.{name}"
    require_known(pathway.ligand, settings.fields, "field", f"{key}.ligand")
    pathway.check(key)
    pathway.input_per = _above_zero(
        pathway.input_per, settings.fields[pathway.ligand].unit, f"{key}.input_per"
    )
    if pathway.uptake == "0":
        pathway.uptake_unit = Quantity(0, pathway.uptake_unit.text)
    else:
        given = pathway.uptake_unit
        pathway.uptake_unit = settings.resolve_flux(given, pathway.ligand, f"{key}.uptake_unit", uptake=False)


def _check_fluxes(settings: LatticeScenario, fluxes: dict[str, Quantity], key: str) -> None:
    for field, given in fluxes.items():
        require_known(field, settings.fields, "field", f"{key}.{field}")
        fluxes[field] = settings.resolve_flux(given, field, f"{key}.{field}", uptake=key.endswith(".uptake"))


def _check_type(settings: LatticeScenario, name: str) -> None:
    kind, key = settings.types[name], f"types.{name}"
    _check_fluxes(settings, kind.uptake, f"{key}.uptake")
    _check_fluxes(settings, kind.secretion, f"{key}.secretion")
    for pathway in kind.pathways:
        require_known(pathway, settings.pathways, "pathway", f"{key}.pathways.{pathway}")
    for field in kind.placement.seeks:
        require_known(field, settings.fields, "field", f"{key}.placement.seeks")
    _refuse_repeats([variable for variable, _ in settings.offered(name)], key, "state variable")
    offered = dict(settings.offered(name))
    for variable in offered.keys() & RESERVED:
        raise ScenarioError(
            key, f"'{variable}' is reserved, and cannot name a field, output or timer. Rename it."
        )
    for variable in kind.senses:
        require_known(variable, offered, "variable", f"{key}.senses")
    for where, test in settings.conditions(name).items():
        require_known(test.variable, offered, "variable", where)
        test.bound = resolve(test.bound, offered[test.variable].unit, where, signed=True)


def _check_phenotypes(settings: LatticeScenario, name: str) -> None:
    phenotypes, key = settings.types[name].phenotypes, f"types.{name}.phenotypes"
    by_role = dict(
        zip(settings.vessel_types, [("rest", "extend", "branch"), ("rest", "sprout")], strict=False)
    )
    actions = by_role.get(name, ("rest", "move", "divide", "die"))
    for label, phenotype in phenotypes.items():
        if phenotype.action not in actions:
            problem = f"a cell of this type cannot '{phenotype.action}'. Choose from: {', '.join(actions)}."
            raise ScenarioError(f"{key}.{label}.action", problem)
        _check_fluxes(settings, phenotype.secretion, f"{key}.{label}.secretion")
        if isinstance(phenotype, schema.Step) and phenotype.rate * settings.time_step > 1 + 1e-9:
            problem = (
                f"'{phenotype.rate.text}' is more than once a time step. Lower it, or shorten time_step."
            )
            raise ScenarioError(f"{key}.{label}.rate", problem)
        if isinstance(phenotype, schema.Divide) and phenotype.cycle < settings.time_step:
            problem = f"'{phenotype.cycle.text}' is less than a time step. Lengthen it, or shorten time_step."
            raise ScenarioError(f"{key}.{label}.cycle", problem)
    if sum(phenotype.action == "divide" for phenotype in phenotypes.values()) > 1:
        raise ScenarioError(key, "only one phenotype of a type can divide.")
    if not any(each.action == "rest" and not each.requires for each in phenotypes.values()):
        raise ScenarioError(
            key, 'one phenotype must always be open. Add one like idle = { action = "rest" }.'
        )


def _check_rule(settings: LatticeScenario, rule: schema.Rule, key: str) -> None:
    for name in rule.types:
        require_known(name, settings.types, "cell type", f"{key}.types")
        offered = dict(settings.offered(name))
        require_known(rule.variable, offered, f"variable of {name} cells", f"{key}.variable")
    unit = offered[rule.variable].unit

    def converted(option: str, given: Quantity, where: str) -> Quantity:
        return (
            _above_zero(given, unit, where) if option == "width" else resolve(given, unit, where, signed=True)
        )

    for option in ("threshold", "width"):
        given, where = getattr(rule, option), f"{key}.{option}"
        if not isinstance(given, dict):
            setattr(rule, option, converted(option, given, where))
            continue
        for name in given:
            require_known(name, rule.types, "type of this rule", f"{where}.{name}")
            given[name] = converted(option, given[name], f"{where}.{name}")
        if missing := [name for name in rule.types if name not in given]:
            raise ScenarioError(where, f"no value for {missing[0]} cells. Add one.")
    phenotypes = {label: None for name in rule.types for label in settings.types[name].phenotypes}
    for side in ("above", "below"):
        for label in getattr(rule, side):
            require_known(label, phenotypes, "phenotype", f"{key}.{side}.{label}")
