"""A reaction network: dy/dt = N v(y, inputs), with stoichiometry N and rates v."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from tissue.equations.expression import Expression, parse
from tissue.errors import suggest

MAX_SPECIES, MAX_REACTIONS = 500, 2000
_TERM = re.compile(r"\s*(\d{1,2})?\s*\*?\s*([^\W\d]\w*)\s*")


@dataclass(frozen=True)
class Reaction:
    changes: dict[str, int]
    rate: Expression


@dataclass(frozen=True)
class Network:
    """Inputs are held constant while the species change. Outputs are functions of both.

    Rates and outputs may use `definitions`, and each of those may use the ones before it.
    """

    species: dict[str, float]
    inputs: tuple[str, ...]
    parameters: dict[str, float]
    reactions: tuple[Reaction, ...]
    outputs: dict[str, Expression]
    definitions: dict[str, Expression] = field(default_factory=dict)


def parse_reaction(
    text: str, species: Collection[str], inputs: Collection[str], names: Collection[str]
) -> Reaction:
    """Read `2 A + B -> C; rate`. Either side may be empty, and the rate may be negative."""
    scheme, semicolon, rate = text.partition(";")
    reactants, arrow, products = scheme.partition("->")
    if not (semicolon and arrow):
        raise ValueError("a reaction is written like 'A + B -> C; k * A * B'")
    changes: Counter[str] = Counter()
    for side, sign in ((reactants, -1), (products, 1)):
        for term in side.split("+") if side.strip() else ():
            if not (match := _TERM.fullmatch(term)):
                raise ValueError(f"'{term.strip()}' is not a species with an optional count, like '2 A'")
            if match[2] in species:
                changes[match[2]] += sign * int(match[1] or 1)
            elif match[2] not in inputs:
                raise ValueError(f"unknown species '{match[2]}'. {suggest(match[2], [*species, *inputs])}")
    return Reaction({name: change for name, change in changes.items() if change}, parse(rate, names))
