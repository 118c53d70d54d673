"""A whole lattice scenario, and what follows from it: each type's state variables, fluxes and networks."""

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from pydantic import Field

from tissue.dosing.settings import TreatedScenario
from tissue.equations.expression import names_in
from tissue.equations.network import Network
from tissue.errors import ScenarioError
from tissue.lattice import schema
from tissue.lattice.formulas import formulas
from tissue.lattice.initial import Initial
from tissue.lattice.output import Output
from tissue.lattice.pathways import Pathway
from tissue.lattice.substances import DiffusingField, Medium
from tissue.scenario.base import Name, Progress
from tissue.scenario.units import Quantity, factor, resolve, split
from tissue.treatment.schema import Cost, Drug, Radiotherapy, TissueChoice
from tissue.vessels.schema import Vessels
from tissue.workers import Workers

if TYPE_CHECKING:
    from tissue.dosing.cohort import Cohort
    from tissue.dosing.controllers import Controller
    from tissue.kernels import Array
    from tissue.lattice.model import LatticeModel


class Variable(NamedTuple):
    """A state variable: what keeps it up to date, what it is read from, and its unit."""

    kind: Literal["field", "neighbors", "crowding", "pathway", "timer", "counter", "relative", "own"]
    source: str = ""
    unit: str = ""


class LatticeScenario(TreatedScenario):
    reward_scale: Annotated[float, Field(gt=0, le=1e6)] = 0.1
    lattice: schema.Lattice
    initial: Initial = Field(default_factory=Initial)
    output: Output = Field(default_factory=Output)
    vessels: Vessels | None = None
    fields: Annotated[dict[Name, DiffusingField], Field(max_length=100)] = Field(default_factory=dict)
    types: Annotated[dict[Name, schema.CellType], Field(min_length=1, max_length=100)]
    rules: Annotated[dict[Name, schema.Rule], Field(max_length=500)] = Field(default_factory=dict)
    pathways: Annotated[dict[Name, Pathway], Field(max_length=20)] = Field(default_factory=dict)
    medium: Medium = Field(default_factory=Medium)
    clearing: schema.Clearing | None = None
    drugs: Annotated[dict[Name, Drug], Field(max_length=8)] = Field(default_factory=dict)
    radiotherapy: Radiotherapy | None = None
    cost: Cost = Field(default_factory=Cost)
    controller: TissueChoice = Field(default_factory=lambda: TissueChoice.model_validate({}))

    def resolve(self) -> None:
        from tissue.lattice.checks import check_lattice

        super().resolve()
        check_lattice(self)

    @property
    def vessel_types(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.vessels.tip, self.vessels.stalk))) if self.vessels else ()

    @property
    def tissue_types(self) -> list[str]:
        return [name for name in self.types if name not in self.vessel_types]

    def rules_of(self, name: str) -> dict[str, schema.Rule]:
        return {key: rule for key, rule in self.rules.items() if name in rule.types}

    def choice(self, name: str) -> str:
        """How a type picks its phenotype."""
        kind = self.types[name]
        if kind.choice or name in self.vessel_types:
            return kind.choice or "values"
        if any(each.weight is not None for each in kind.phenotypes.values()):
            return "weights"
        rated = any(each.rate is not None and each.action != "move" for each in kind.phenotypes.values())
        # By rates every phenotype gets its turn, but a death that nothing limits would take every cell.
        doomed = any(it.action == "die" and not it.requires for it in kind.phenotypes.values())
        drawn = rated or (kind.behind_rest and not doomed)
        return "rates" if drawn and not (self.rules_of(name) or kind.rewards) else "values"

    def constants(self, time_h: float) -> dict[str, float]:
        """What a formula may read besides a cell's variables."""
        return self.parameters | {"time_h": time_h, "dt": self.time_step}

    @property
    def treated(self) -> bool:
        """Whether there is anything to give, or any outcome to watch for."""
        return bool(self.doses or self.events or self.metrics)

    @property
    def variable_names(self) -> list[str]:
        from tissue.lattice.columns import series_names

        return series_names(self)[1:]

    @property
    def patient_count(self) -> int:
        return 1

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
        if any(each.action == "kill" for each in kind.phenotypes.values()):
            offered.append(("kills", Variable("counter")))
        if kind.payoffs:
            offered.append(("payoff", Variable("own")))
        return offered + [(key, Variable("own", unit=trait.unit)) for key, trait in kind.variables.items()]

    def variables(self, name: str) -> dict[str, Variable]:
        """Those that it does have: what its rules, conditions and pathways read, and what it `senses`."""
        kind, offered = self.types[name], dict(self.offered(name))
        used = {*kind.senses, *kind.timers, *(rule.variable for rule in self.rules_of(name).values())}
        used |= {test.variable for test in self.conditions(name).values()}
        used |= {ligand for key in kind.pathways if (ligand := self.pathways[key].ligand)}
        used |= {
            key for key, drug in self.drugs.items() if any(name in it.types for it in drug.effects.values())
        }
        used |= {key for _, it in formulas(self, name).values() for key in names_in(it) if key in offered}
        for phenotype in kind.phenotypes.values():
            used |= {f"{other}_neighbors" for other in schema.sought(phenotype)}
        used |= {offered[key].source for key in used if offered[key].kind == "relative"}
        return {
            key: it for key, it in offered.items() if key in used or it.kind in ("pathway", "counter", "own")
        }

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
        return 450e6 + sites * len(self.controller.chosen) * (110 + 8 * len(self.fields) + 6 * variables)

    def inputs(self) -> dict[str, Path]:
        files = {"initial.cells_file": self.initial.cells_file}
        files |= {f"pathways.{key}.file": getattr(it, "file", None) for key, it in self.pathways.items()}
        return super().inputs() | {key: Path(file) for key, file in files.items() if file}

    def describe(self) -> dict[str, str]:
        shape = " x ".join(map(str, self.lattice.shape))
        types = [
            f"{name} ({', '.join(kind.phenotypes)}), by {self.choice(name)}"
            for name, kind in self.types.items()
        ]
        pathways = [f"{key} ({len(self.network(key).species)} species)" for key in self.pathways]
        rows = {
            "Lattice": f"{shape} sites, {self.lattice.spacing.text} apart",
            "Cell types": "\n".join(types),
            "Fields": ", ".join(f"{name} ({field.unit})" for name, field in self.fields.items()) or "none",
            "Pathways": ", ".join(pathways) or "none",
            "Rules": ", ".join(self.rules) or "none",
        }
        if self.initial.cells_file:
            from tissue.lattice.cell_list import describe_list

            rows["Listed cells"] = describe_list(self)
        rows |= self.describe_treatment() if self.treated else {}
        return super().describe() | rows | {"Memory": f"up to about {self.memory() / 1e9:.1f} GB"}

    def model_with(
        self, controllers: dict[str, "Controller"], workers: Workers, progress: Progress
    ) -> "LatticeModel":
        """One tissue for each controller, or a single one that gets no dose unless the caller gives it."""
        from tissue.lattice.model import LatticeModel

        return LatticeModel(self, workers, controllers)

    def build(self, workers: Workers, progress: Progress) -> "LatticeModel":
        chosen = self.controller.chosen if self.treated else {}
        return self.model_with(
            {name: it.build(self, progress) for name, it in chosen.items()}, workers, progress
        )

    def cohort(self, seed: int, patients: "Array") -> "Cohort":
        model = self.model_copy(update={"seed": seed}).model_with({}, Workers(1), lambda *_: None)
        model.start()
        return model.patients[0]
