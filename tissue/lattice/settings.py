"""A whole lattice scenario, and what follows from it: each type's state variables, fluxes and networks."""

import math
import re
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from tissue.equations.network import Network
from tissue.errors import ScenarioError
from tissue.lattice import schema
from tissue.lattice.output import Output
from tissue.lattice.pathways import Pathway
from tissue.scenario.base import Name, Scenario
from tissue.scenario.units import Quantity, factor, resolve, split
from tissue.vessels.schema import Vessels


class Variable(NamedTuple):
    """A state variable: what keeps it up to date, what it is read from, and its unit."""

    kind: Literal["field", "neighbors", "crowding", "pathway", "timer", "counter", "relative"]
    source: str = ""
    unit: str = ""


class LatticeScenario(Scenario):
    reward_scale: Annotated[float, Field(gt=0, le=1e6)] = 0.1
    lattice: schema.Lattice
    initial: schema.Initial = Field(default_factory=schema.Initial)
    output: Output = Field(default_factory=Output)
    vessels: Vessels | None = None
    fields: Annotated[dict[Name, schema.DiffusingField], Field(max_length=100)] = Field(default_factory=dict)
    types: Annotated[dict[Name, schema.CellType], Field(min_length=1, max_length=100)]
    rules: Annotated[dict[Name, schema.Rule], Field(max_length=500)] = Field(default_factory=dict)
    pathways: Annotated[dict[Name, Pathway], Field(max_length=20)] = Field(default_factory=dict)

    def resolve(self) -> None:
        from tissue.lattice.checks import check_lattice

        super().resolve()
        check_lattice(self)

    @property
    def vessel_types(self) -> tuple[str, ...]:
        return (self.vessels.tip, self.vessels.stalk) if self.vessels else ()

    @property
    def tissue_types(self) -> list[str]:
        return [name for name in self.types if name not in self.vessel_types]

    def rules_of(self, name: str) -> dict[str, schema.Rule]:
        return {key: rule for key, rule in self.rules.items() if name in rule.types}

    def output_ticks(self, key: str) -> int:
        """The period of an output, or 0 if it is off. By default daily, with at most 100 in a run."""
        every: Quantity | None = getattr(self.output, key)
        if every is None:
            return self.ticks_near(24 * math.ceil(self.duration / 2400))
        return self.ticks_in(every, f"output.{key}")

    def offered(self, name: str) -> list[tuple[str, Variable]]:
        """Every variable that a cell of this type could have."""
        kind = self.types[name]
        offered = [(key, Variable("field", key, field.unit)) for key, field in self.fields.items()]
        for key in kind.pathways:
            offered += [(output, Variable("pathway", key)) for output in self.pathways[key].outputs]
        offered += [(f"relative_{key}", Variable("relative", key)) for key, _ in offered]
        offered += [(key, Variable("timer", test.variable, "h")) for key, test in kind.timers.items()]
        offered.append(("neighbors", Variable("neighbors")))
        for other in (*self.tissue_types, "necrotic", "vessel", "free"):
            offered.append((f"{other}_neighbors", Variable("neighbors", other)))
        offered += [("crowding", Variable("crowding")), ("age", Variable("counter", unit="h"))]
        if kind.division:
            offered += [("divisions", Variable("counter")), ("division_delay", Variable("counter", unit="h"))]
        return offered

    def variables(self, name: str) -> dict[str, Variable]:
        """Those that it does have: what its rules, conditions and pathways read, and what it `senses`."""
        kind, offered = self.types[name], dict(self.offered(name))
        used = {*kind.senses, *kind.timers, *(rule.variable for rule in self.rules_of(name).values())}
        used |= {test.variable for test in self.conditions(name).values()}
        used |= {ligand for key in kind.pathways if (ligand := self.pathways[key].ligand)}
        used |= {offered[key].source for key in used if offered[key].kind == "relative"}
        return {key: it for key, it in offered.items() if key in used or it.kind in ("pathway", "counter")}

    def conditions(self, name: str) -> dict[str, schema.Comparison]:
        """A type's conditions, under keys that locate them."""
        kind = self.types[name]
        found = {f"types.{name}.timers.{key}": test for key, test in kind.timers.items()}
        for key, phenotype in kind.phenotypes.items():
            for option in ("requires", "waits_for"):
                for number, test in enumerate(getattr(phenotype, option, ()), 1):
                    found[f"types.{name}.phenotypes.{key}.{option}.{number}"] = test
        return found

    def resolve_flux(self, given: Quantity, field: str, key: str, *, uptake: bool) -> Quantity:
        """A rate at one site, from a concentration per time, an amount per time or a first-order rate."""
        unit, written = self.fields[field].unit, split(given.text)[1]
        per_site, per_cell = f"({unit or 1})/s", f"({unit or 1})*um^3/s"
        if uptake and self.first_order(given, field):
            return resolve(given, "/s", key)
        if uptake and not self.fields[field].half_saturation:
            problem = f'this needs fields.{field}.half_saturation. Add it, or give a rate like "0.1 /s".'
            raise ScenarioError(key, problem)
        if factor(written, per_cell) is not None:
            return Quantity(resolve(given, per_cell, key) / self.lattice.spacing**3, given.text)
        return resolve(given, f"{unit}/s" if factor(written, per_site) is None else per_site, key)

    def first_order(self, uptake: Quantity, field: str) -> bool:
        """Whether it is written as a bare rate. In a field with no unit, a half saturation overrules that."""
        written = split(uptake.text)[1]
        bare = factor(written, "/s") is not None and len(re.findall(r"%|[^\W\d]+", written)) == 1
        return bare and bool(self.fields[field].unit or not self.fields[field].half_saturation)

    def flux(self, name: str, phenotype: str | None, field: str) -> schema.Flux:
        kind = self.types[name]
        secretion = kind.secretion | (kind.phenotypes[phenotype].secretion if phenotype else {})
        flux = schema.Flux(source=secretion.get(field, 0.0))
        if (uptake := kind.uptake.get(field)) is None:
            return flux
        return flux._replace(sink=uptake) if self.first_order(uptake, field) else flux._replace(uptake=uptake)

    def network(self, name: str) -> Network:
        return self.pathways[name].network(f"pathways.{name}")

    def memory(self) -> float:
        """An estimate of the peak in bytes, fitted to measured runs, for a lattice full of cells."""
        sites = math.prod(side + 2 for side in self.lattice.shape)
        variables = max(len(self.variables(name)) for name in self.types)
        return 450e6 + sites * (180 + 8 * len(self.fields) + 8 * variables)

    def describe(self) -> dict[str, str]:
        shape = " x ".join(map(str, self.lattice.shape))
        types = [f"{name} ({', '.join(kind.phenotypes)})" for name, kind in self.types.items()]
        return super().describe() | {
            "Lattice": f"{shape} sites, {self.lattice.spacing.text} apart",
            "Cell types": "\n".join(types),
            "Fields": ", ".join(f"{name} ({field.unit})" for name, field in self.fields.items()) or "none",
            "Pathways": ", ".join(f"{key} ({len(it.species)} species)" for key, it in self.pathways.items())
            or "none",
            "Rules": ", ".join(self.rules) or "none",
            "Memory": f"up to about {self.memory() / 1e9:.1f} GB",
        }
