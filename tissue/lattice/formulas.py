"""The arithmetic in a lattice scenario: numbers made from its parameters, and each type's formulas."""

from collections.abc import Collection, Mapping
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from tissue.equations.expression import Call, Expression, Literal, add, evaluate, multiply, parse, subtract
from tissue.errors import ScenarioError, blame, require_known
from tissue.lattice.schema import for_type

if TYPE_CHECKING:
    from tissue.lattice.settings import LatticeScenario


def factor_name(phenotype: str) -> str:
    return f"<{phenotype} factor>"


def number(settings: "LatticeScenario", given: float | str, key: str) -> float:
    if isinstance(given, str):
        with blame(key), np.errstate(all="ignore"):
            given = float(evaluate(parse(given, settings.parameters), settings.parameters))
    if not abs(given) < 1e30:
        raise ScenarioError(key, f"comes to {given}. It must be a finite number.")
    return given


def share(settings: "LatticeScenario", given: float | str, key: str) -> float:
    if not 0 <= (value := number(settings, given, key)) <= 1:
        raise ScenarioError(key, f"comes to {value:g}. A share lies between 0 and 1.")
    return value


def shares(
    settings: "LatticeScenario", by_type: Mapping[str, float | str], key: str = ""
) -> dict[str, float]:
    for name in by_type:
        require_known(name, settings.tissue_types, "cell type", f"{key}.{name}")
    found = {name: share(settings, given, f"{key}.{name}") for name, given in by_type.items()}
    if (total := sum(found.values())) > 1 + 1e-9:
        raise ScenarioError(key, f"the shares add up to {total:g}. Lower them to 1 or less.")
    return found


def formula(settings: "LatticeScenario", text: str, variables: Collection[str], key: str) -> Expression:
    with blame(key):
        return parse(text, [*variables, *settings.constants(0)], logic=True)


def response(drug: str, ec50: float, hill: float) -> Expression:
    """c^n / (EC50^n + c^n), in a form that survives an overflow."""
    power = Call("**", (Call("/", (drug, Literal(ec50))), Literal(hill)))
    return subtract(1, Call("/", (1, add(1, power))))


def formulas(settings: "LatticeScenario", name: str) -> dict[str, tuple[str, Expression]]:
    """What is worked out for a type's cells on each tick, in order, with the key that states it."""
    kind, key, offered = settings.types[name], f"types.{name}", dict(settings.offered(name))
    found = {"payoff": (f"{key}.payoffs", _payoff(settings, name))} if kind.payoffs else {}
    for label, trait in kind.variables.items():
        if trait.value is not None:
            place = f"{key}.variables.{label}.value"
            found[label] = place, formula(settings, trait.value, offered, place)
    for label, phenotype in kind.phenotypes.items():
        place = f"{key}.phenotypes.{label}.factor"
        factors = [
            subtract(
                1,
                multiply(
                    Literal(share(settings, it.share, "")), response(drug, for_type(it.ec50, name), it.hill)
                ),
            )
            for drug, table in settings.drugs.items()
            for it in table.effects.values()
            if it.action == "arrest" and name in it.types
            if (label in it.phenotypes if it.phenotypes else phenotype.action == "divide")
        ]
        if phenotype.factor is not None:
            factors.append(Call("max", (formula(settings, phenotype.factor, offered, place), 0)))
        if factors:
            found[factor_name(label)] = place, reduce(multiply, factors)
    return found


def _payoff(settings: "LatticeScenario", name: str) -> Expression:
    """The mean over the living neighbors. A cell with none meets its own type."""
    gains = {}
    for other, given in settings.types[name].payoffs.items():
        require_known(other, settings.tissue_types, "cell type", key := f"types.{name}.payoffs.{other}")
        gains[other] = Literal(number(settings, given, key))
    total = reduce(add, (multiply(gain, f"{other}_neighbors") for other, gain in gains.items()))
    return Call("if_less", (0, "neighbors", Call("/", (total, "neighbors")), gains.get(name, 0)))
