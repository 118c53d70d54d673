"""A `[pathways.NAME]` table, and the network that it declares or imports."""

import math
from collections import Counter
from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    Field,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_serializer,
)

from tissue.equations.expression import Expression, names_in, parse
from tissue.equations.network import MAX_REACTIONS, MAX_SPECIES, Network, parse_reaction
from tissue.errors import ScenarioError, blame, suggest
from tissue.files import digest
from tissue.scenario.base import Name, Section
from tissue.scenario.units import Deferred, Period, default

if TYPE_CHECKING:
    from tissue.lattice.imported import Imported

UPTAKE = "<uptake>"


class Pathway(Section):
    file: str | None = None
    ligand: Name | None = None
    input: str | None = None
    input_per: Deferred = default("1")
    time_unit: Period = default("1 s")
    reactions: Annotated[list[str], Field(max_length=MAX_REACTIONS)] = Field(default_factory=list)
    species: Annotated[dict[str, Annotated[float, Field(ge=0)]], Field(max_length=MAX_SPECIES)] = Field(
        default_factory=dict
    )
    parameters: dict[str, float] = Field(default_factory=dict)
    outputs: Annotated[dict[Name, str], Field(min_length=1)]
    uptake: str = "0"
    uptake_unit: Deferred = default("1 amol/s")
    method: Literal["auto", "integrate"] = "auto"
    tolerance: Annotated[float, Field(ge=1e-10, le=0.05)] = 1e-2

    @field_validator("input", "species", "parameters")
    @classmethod
    def _check_names(cls, given: Any, info: ValidationInfo) -> Any:
        """A file's ids are its own affair, but written equations need names."""
        if given and info.data.get("file") is None:
            TypeAdapter(Name if isinstance(given, str) else dict[Name, float]).validate_python(given)
        return given

    @model_serializer(mode="wrap")
    def _dump(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
        """For `context="values"`, a file counts by what it holds, wherever it lies."""
        table = dump(self)
        if info.context == "values" and table.pop("file", None):
            table["file"] = digest([Path(str(self.file)).read_bytes()])
        return table

    @property
    def inputs(self) -> tuple[str, ...]:
        return () if self.input is None else (self.input,)

    def network(self, key: str) -> Network:
        """The equations. The last output is the ligand's uptake."""
        return self._written(key) if self.file is None else self._imported(key).network()

    def typical_input(self, key: str) -> float:
        """The input's value in the file, where it has one above zero."""
        if self.file is None or self.input is None:
            return 1.0
        value = self._imported(key).initial_value(self.input)
        return value if 0 < value < math.inf else 1.0

    def check(self, key: str) -> None:
        """Refuse what cannot run, and fill in the keys that a file settles."""
        if self.ligand is None and (self.input is not None or self.uptake != "0"):
            raise ScenarioError(f"{key}.ligand", "missing. Name the field that it senses or takes up.")
        if self.ligand is not None and self.input is None:
            raise ScenarioError(f"{key}.input", "missing. Give the ligand's name in the equations.")
        network = self.network(key)
        if self.file is None:
            self._refuse_unused(network, key)
        else:
            self._imported(key).fill_in()
        if self.ligand is not None and "input_per" not in self.model_fields_set:
            cause = (
                "" if self.file is None else f", and the file gives '{self.input}' no unit of concentration"
            )
            fix = f'Give the concentration at which {self.input} is 1, like "1 nM"'
            raise ScenarioError(f"{key}.input_per", f"missing{cause}. {fix}.")

    def parse_outputs(self, names: Collection[str], key: str) -> dict[str, Expression]:
        outputs = {}
        for output, text in self.outputs.items():
            with blame(f"{key}.outputs.{output}"):
                outputs[output] = parse(text, names)
        with blame(f"{key}.uptake"):
            return outputs | {UPTAKE: parse(self.uptake, names)}

    def _written(self, key: str) -> Network:
        for group in ("reactions", "species"):
            if not getattr(self, group):
                raise ScenarioError(f"{key}.{group}", "missing. Add this key, or name an SBML `file`.")
        names = [*self.species, *self.inputs, *self.parameters]
        if twice := [each for each, count in Counter(names).items() if count > 1]:
            raise ScenarioError(
                key, f"'{twice[0]}' names more than one of a species, the input and a parameter."
            )
        reactions = []
        for number, text in enumerate(self.reactions, 1):
            with blame(f"{key}.reactions.{number}"):
                reactions.append(parse_reaction(text, self.species, self.inputs, names))
        return Network(
            self.species, self.inputs, self.parameters, tuple(reactions), self.parse_outputs(names, key)
        )

    def _refuse_unused(self, network: Network, key: str) -> None:
        used = {species for reaction in network.reactions for species in reaction.changes}.union(
            *map(names_in, [*network.outputs.values(), *(reaction.rate for reaction in network.reactions)])
        )
        for group in ("species", "parameters"):
            for unused in sorted(getattr(self, group).keys() - used):
                problem = f"no reaction or output uses it. {suggest(unused, sorted(used))}"
                raise ScenarioError(f"{key}.{group}.{unused}", problem)

    def _imported(self, key: str) -> "Imported":
        if find_spec("libsbml") is None:
            raise ScenarioError(f"{key}.file", 'reading SBML needs an extra: pip install "tissue-sim[sbml]"')
        from tissue.lattice.imported import Imported

        return Imported(self, key)
