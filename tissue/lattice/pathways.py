"""A `[pathways.NAME]` table, and the network that it declares."""

from typing import Annotated, Literal

from pydantic import Field

from tissue.equations.expression import names_in, parse
from tissue.equations.network import Network, parse_reaction
from tissue.errors import ScenarioError, blame, suggest
from tissue.scenario.base import Name, Section
from tissue.scenario.units import Deferred, Period, default

UPTAKE = "<uptake>"


class Pathway(Section):
    ligand: Name
    input: Name
    input_per: Deferred
    time_unit: Period = default("1 s")
    reactions: Annotated[list[str], Field(min_length=1, max_length=2000)]
    species: Annotated[dict[Name, Annotated[float, Field(ge=0)]], Field(min_length=1, max_length=500)]
    parameters: dict[Name, float] = Field(default_factory=dict)
    outputs: Annotated[dict[Name, str], Field(min_length=1)]
    uptake: str = "0"
    uptake_unit: Deferred = default("1 amol/s")
    method: Literal["auto", "integrate"] = "auto"
    tolerance: Annotated[float, Field(ge=1e-10, le=0.05)] = 1e-2

    def network(self, key: str) -> Network:
        """The equations. The last output is the ligand's uptake."""
        names = [*self.species, self.input, *self.parameters]
        if twice := [each for each in names if names.count(each) > 1]:
            raise ScenarioError(
                key, f"'{twice[0]}' names more than one of a species, the input and a parameter."
            )
        reactions, outputs = [], {}
        for number, text in enumerate(self.reactions, 1):
            with blame(f"{key}.reactions.{number}"):
                reactions.append(parse_reaction(text, self.species, [self.input], names))
        for output, text in self.outputs.items():
            with blame(f"{key}.outputs.{output}"):
                outputs[output] = parse(text, names)
        with blame(f"{key}.uptake"):
            outputs[UPTAKE] = parse(self.uptake, names)
        return Network(self.species, (self.input,), self.parameters, tuple(reactions), outputs)

    def check(self, key: str) -> None:
        network = self.network(key)
        used = {species for reaction in network.reactions for species in reaction.changes}.union(
            *map(names_in, [*network.outputs.values(), *(reaction.rate for reaction in network.reactions)])
        )
        for group in ("species", "parameters"):
            for unused in getattr(self, group).keys() - used:
                problem = f"no reaction or output uses it. {suggest(unused, sorted(used))}"
                raise ScenarioError(f"{key}.{group}.{unused}", problem)
