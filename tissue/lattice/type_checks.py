"""The checks on one cell type of a lattice scenario."""

import logging
from collections import Counter

from tissue.errors import ScenarioError, require_known
from tissue.lattice import schema
from tissue.lattice.formulas import formula, formulas, shares
from tissue.lattice.settings import LatticeScenario
from tissue.scenario.units import Quantity, resolve

MAX_PUSH = 50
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


def refuse_repeats(names: list[str], key: str, noun: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ScenarioError(key, f"'{name}' would name more than one {noun}. Rename one.")


def _check_fluxes(settings: LatticeScenario, fluxes: dict[str, Quantity], key: str) -> None:
    for field, given in fluxes.items():
        require_known(field, settings.fields, "field", f"{key}.{field}")
        fluxes[field] = settings.resolve_flux(given, field, f"{key}.{field}", uptake=key.endswith(".uptake"))


def check_type(settings: LatticeScenario, name: str) -> None:
    kind, key = settings.types[name], f"types.{name}"
    _check_fluxes(settings, kind.uptake, f"{key}.uptake")
    _check_fluxes(settings, kind.secretion, f"{key}.secretion")
    for pathway in kind.pathways:
        require_known(pathway, settings.pathways, "pathway", f"{key}.pathways.{pathway}")
    for field in kind.placement.seeks:
        require_known(field, settings.fields, "field", f"{key}.placement.seeks")
    refuse_repeats([variable for variable, _ in settings.offered(name)], key, "state variable")
    offered = dict(settings.offered(name))
    for variable in offered.keys() & RESERVED:
        raise ScenarioError(key, f"'{variable}' is reserved, and cannot name a field or variable. Rename it.")
    for variable in kind.senses:
        require_known(variable, offered, "variable", f"{key}.senses")
    for where, test in settings.conditions(name).items():
        require_known(test.variable, offered, "variable", where)
        test.bound = resolve(test.bound, offered[test.variable].unit, where, signed=True)
    for variable in offered.keys() & settings.constants(0).keys():
        place = f"parameters.{variable}" if variable in settings.parameters else key
        raise ScenarioError(
            place, f"'{variable}' would name both a variable of {name} cells and a constant. Rename one."
        )
    formulas(settings, name)
    for label, phenotype in kind.phenotypes.items():
        _check_phenotype(settings, name, phenotype, f"{key}.phenotypes.{label}")
    if sum(phenotype.action == "divide" for phenotype in kind.phenotypes.values()) > 1:
        raise ScenarioError(f"{key}.phenotypes", "only one phenotype of a type can divide.")
    if kind.resting < 0:
        problem = 'one phenotype must always be open. Add one like idle = { action = "rest" }.'
        raise ScenarioError(f"{key}.phenotypes", problem)
    _check_choice(settings, name)
    if recruitment := kind.recruitment:
        _check_rate(settings, recruitment.rate, f"{key}.recruitment.rate")
        formula(settings, recruitment.factor, settings.fields, f"{key}.recruitment.factor")
        if recruitment.through == "vessels" and not settings.vessels:
            problem = 'there are no vessels to come through. Add [vessels], or set through = "boundary".'
            raise ScenarioError(f"{key}.recruitment", problem)
    if name in settings.vessel_types:
        _check_endothelial(kind, key)


def _check_endothelial(kind: schema.CellType, key: str) -> None:
    given = {option: getattr(kind, option) for option in ("recruitment", "rewards", "variables")}
    given["choice"] = kind.choice not in (None, "values")
    for label, phenotype in kind.phenotypes.items():
        given[f"phenotypes.{label}.factor"] = phenotype.factor
    for option in filter(given.get, given):
        raise ScenarioError(
            f"{key}.{option}", "a vessel's cells cannot have this. Use rules, and `requires`."
        )


def _check_rate(settings: LatticeScenario, rate: Quantity, key: str) -> None:
    if rate * settings.time_step > 1 + 1e-9:
        raise ScenarioError(
            key, f"'{rate.text}' is more than once a time step. Lower it, or shorten time_step."
        )


def _check_phenotype(settings: LatticeScenario, name: str, phenotype: schema.Phenotype, key: str) -> None:
    by_role = dict(
        zip(settings.vessel_types, [("rest", "extend", "branch"), ("rest", "sprout")], strict=False)
    )
    actions = by_role.get(name, ("rest", "move", "divide", "die", "kill", "become"))
    if phenotype.action not in actions:
        problem = f"a cell of this type cannot '{phenotype.action}'. Choose from: {', '.join(actions)}."
        raise ScenarioError(f"{key}.action", problem)
    _check_fluxes(settings, phenotype.secretion, f"{key}.secretion")
    weighted = settings.choice(name) == "weights"
    if phenotype.rate is not None:
        _check_rate(settings, phenotype.rate, f"{key}.rate")
    elif phenotype.action in ("move", "kill") and not weighted:
        raise ScenarioError(f"{key}.rate", 'missing. Add one, like "0.5 /h".')
    if (phenotype.weight is None) == weighted:
        problem = (
            "missing. Give every phenotype of this type a weight"
            if weighted
            else 'it needs `choice = "weights"`'
        )
        raise ScenarioError(f"{key}.weight", f"{problem}, or remove the weights.")
    if (
        settings.choice(name) == "rates"
        and phenotype.factor
        and not (phenotype.rate is not None or getattr(phenotype, "cycle", None))
    ):
        raise ScenarioError(f"{key}.factor", "there is no rate for it to scale. Add one.")
    for option in ("targets", "replaces"):
        for other in getattr(phenotype, option, ()):
            require_known(other, settings.tissue_types, "cell type", f"{key}.{option}")
    others = [other for other in settings.tissue_types if other != name]
    if isinstance(phenotype, schema.Become):
        require_known(phenotype.into, others, "other cell type", f"{key}.into")
    if isinstance(phenotype, schema.Divide):
        for other in phenotype.mutations:
            require_known(other, others, "other cell type", f"{key}.mutations.{other}")
        shares(settings, phenotype.mutations, f"{key}.mutations")
        _check_division(settings, phenotype, key, weighted=weighted)


def _check_division(settings: LatticeScenario, division: schema.Divide, key: str, *, weighted: bool) -> None:
    if division.cycle and division.rate is not None:
        problem = (
            f"it has both a cycle and a rate. Remove one, as with `{key.rpartition('.')[2]}.cycle = false`."
        )
        raise ScenarioError(key, problem)
    if not division.cycle and division.rate is None and not weighted:
        raise ScenarioError(f"{key}.cycle", 'missing. Add one like "24 h", or a rate like "0.03 /h".')
    if division.cycle and division.cycle < settings.time_step:
        problem = f"'{division.cycle.text}' is less than a time step. Lengthen it, or shorten time_step."
        raise ScenarioError(f"{key}.cycle", problem)
    if division.waits_for and not division.cycle:
        raise ScenarioError(f"{key}.waits_for", "only a cycle can wait. Use `requires`.")
    if division.pushes and division.replaces:
        raise ScenarioError(key, "a division either pushes or replaces. Remove one.")
    if division.pushes and division.pushes > MAX_PUSH * settings.lattice.spacing:
        raise ScenarioError(f"{key}.pushes", f"is past the limit of {MAX_PUSH} sites. Shorten it.")


def _check_choice(settings: LatticeScenario, name: str) -> None:
    kind, key, choice = settings.types[name], f"types.{name}", settings.choice(name)
    if choice != "values" and (kind.rewards or settings.rules_of(name)):
        problem = (
            f"these cells choose by {choice}, so their rules and rewards would do nothing."
            " Remove one or the other."
        )
        raise ScenarioError(key, problem)
    if kind.rewards and not settings.rules_of(name):
        problem = "a cell learns from what its rules read, and it has none. Add a rule; it needs no weights."
        raise ScenarioError(f"{key}.rewards", problem)
    always = sum(each.rate or 0.0 for each in kind.phenotypes.values() if not each.requires)
    if choice == "rates" and always * settings.time_step > 1 + 1e-9:
        problem = (
            f"the rates add up to {always:g} /h, more than once a time step."
            " Lower them, or shorten time_step."
        )
        raise ScenarioError(f"{key}.phenotypes", problem)
    if kind.choice is None and choice == "values" and kind.behind_rest and not settings.rules_of(name):
        logging.getLogger("tissue").warning(
            f"{name} cells have no rules, so they take their first open phenotype, and never"
            f" '{kind.behind_rest[0]}'."
            " Give them rules, or give each death a rate or a condition."
        )
