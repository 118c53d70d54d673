"""A pathway's SBML file, joined to the keys that the scenario gives beside it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tissue.equations.expression import names_in
from tissue.equations.network import Network
from tissue.equations.sbml import units
from tissue.equations.sbml.model import read_model
from tissue.equations.sbml.network import initial_value, to_network
from tissue.errors import ScenarioError, require_known, sentence
from tissue.scenario.units import convert, defer

if TYPE_CHECKING:
    from tissue.lattice.pathways import Pathway

MAX_BYTES = 20_000_000
# An imported model has to give its published results, to 0.1%, with nobody tuning it.
DEFAULTS = {"method": "integrate", "tolerance": 1e-5}


class Imported:
    def __init__(self, pathway: "Pathway", key: str) -> None:
        self.pathway, self.key = pathway, key
        with self._blaming_file():
            if not (path := Path(str(pathway.file))).is_file():
                raise ValueError("there is no such file. Its path is taken from the scenario's folder")
            if path.stat().st_size > MAX_BYTES:
                raise ValueError(f"larger than the limit of {MAX_BYTES:,} bytes")
            self.model = read_model(path.read_bytes())

    @contextmanager
    def _blaming_file(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError) as error:
            problem = error.strerror if isinstance(error, OSError) else error
            raise ScenarioError(f"{self.key}.file", sentence(f"{self.pathway.file}: {problem}")) from None

    def initial_value(self, name: str) -> float:
        return initial_value(self.model, name, self.pathway.species | self.pathway.parameters)

    def network(self) -> Network:
        pathway, model, key = self.pathway, self.model, self.key
        if pathway.reactions:
            raise ScenarioError(f"{key}.reactions", "a pathway takes `reactions` or a `file`. Remove one.")
        for name in pathway.inputs:
            require_known(name, [*model.species, *model.parameters], "species or parameter", f"{key}.input")
        for group, other in (("species", "parameters"), ("parameters", "species")):
            for name in getattr(pathway, group):
                place = f"{key}.{group}.{name}"
                if name in getattr(model, other):
                    raise ScenarioError(place, f"the file has it among its {other}. Move it to `{other}`.")
                require_known(name, getattr(model, group), "id", place)
                if name in model.assigned and name != pathway.input:
                    raise ScenarioError(place, "a rule of the file sets it. Change what that rule reads.")
        outputs = pathway.parse_outputs(model.names, key)
        with self._blaming_file():
            network = to_network(model, pathway.inputs, pathway.species | pathway.parameters, outputs)
        formulas = [*outputs.values(), *network.definitions.values(), *(it.rate for it in network.reactions)]
        for name in set(pathway.inputs).difference(*map(names_in, formulas)):
            raise ScenarioError(f"{key}.input", f"no rate or output depends on '{name}'. Choose another.")
        return network

    def fill_in(self) -> None:
        """Set the keys that the scenario leaves to the file."""
        pathway, declared = self.pathway, self.model.document.getModel()
        given = set(pathway.model_fields_set)
        for option in DEFAULTS.keys() - given:
            setattr(pathway, option, DEFAULTS[option])
        with self._blaming_file():
            if "time_unit" not in given:
                if (unit := units.time_unit(declared)) is None:
                    problem = 'missing, and the file declares none. Give the unit of its rates, like "1 min".'
                    raise ScenarioError(f"{self.key}.time_unit", problem)
                pathway.time_unit = convert(unit, "h")
            if "input_per" not in given and pathway.input is not None:
                species = self.model.species.get(pathway.input)
                volume = self.initial_value(species.compartment) if species else math.nan
                if unit := units.concentration(declared, pathway.input, volume):
                    pathway.input_per = defer(unit)
