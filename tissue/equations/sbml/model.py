"""What an SBML model says, as expressions in its own ids.

A species' id means what it does in SBML's formulas: its concentration, or its amount if it has only
substance units or its compartment has no dimensions.
"""

import math
from collections import ChainMap, Counter
from functools import lru_cache
from typing import Any, NamedTuple

from tissue.equations.expression import Expression, Literal, divide, multiply
from tissue.equations.sbml.document import open_document
from tissue.equations.sbml.mathml import Translator


class Species(NamedTuple):
    compartment: str
    is_concentration: bool
    reacts: bool
    conversion: Expression  # from a reaction's extent to this species' amount


class Part(NamedTuple):
    """A species' part in a reaction. The `sign` is -1 for a reactant."""

    species: str
    sign: int
    stoichiometry: Expression


class SbmlModel:
    """`initial` values, `assigned` formulas that always hold, and `rates` of change, by id.

    A reaction's id is assigned its rate. A local parameter keeps its id if nothing else has it, and is
    otherwise REACTION_ID. Compartments and named stoichiometries count as `parameters`.
    """

    def __init__(self, document: Any) -> None:
        self.document, model = document, document.getModel()
        self.initial: dict[str, Expression] = {}
        self.assigned: dict[str, Expression] = {}
        self.rates: dict[str, Expression] = {}
        self.species: dict[str, Species] = {}
        self.parameters: list[str] = []
        self.reactions: dict[str, list[Part]] = {}
        self._scope: dict[str, Expression] = {}
        self._translate = Translator({it.getId(): it for it in model.getListOfFunctionDefinitions()})

        for it in model.getListOfCompartments():
            self._add_parameter(it.getId(), it.getSize() if it.isSetSize() else None)
        for it in model.getListOfParameters():
            self._add_parameter(it.getId(), it.getValue() if it.isSetValue() else None)
        for it in model.getListOfSpecies():
            self._add_species(it, model)
        for reaction in model.getListOfReactions():
            self._declare(reaction.getId())
            for _, it in _references(reaction):
                if it.isSetId() and model.getLevel() > 2:
                    self._add_parameter(
                        it.getId(), it.getStoichiometry() if it.isSetStoichiometry() else None
                    )
        self._add_rules(model)
        self._add_reactions(model)
        self.names = [*self.species, *self.parameters, *self.reactions]
        self.assigned |= self._translate.definitions

    def _declare(self, name: str) -> None:
        if name in self._scope:
            raise ValueError(f"the id '{name}' is declared twice")
        self._scope[name] = name

    def _add_parameter(self, name: str, value: float | None) -> None:
        self._declare(name)
        self.parameters.append(name)
        if value is not None:
            self.initial[name] = Literal(value)

    def _add_species(self, species: Any, model: Any) -> None:
        name, size = species.getId(), species.getCompartment()
        conversion = species.getConversionFactor() or model.getConversionFactor()
        if model.getCompartment(size) is None or (conversion and conversion not in self._scope):
            raise ValueError(f"species '{name}' has a compartment or conversion factor that is not declared")
        self._declare(name)
        is_amount = (
            species.getHasOnlySubstanceUnits()
            or model.getCompartment(size).getSpatialDimensionsAsDouble() == 0
        )
        reacts = not (species.getBoundaryCondition() or species.getConstant())
        self.species[name] = Species(size, not is_amount, reacts, conversion or 1)
        if species.isSetInitialAmount():
            amount = Literal(species.getInitialAmount())
            self.initial[name] = amount if is_amount else divide(amount, size)
        elif species.isSetInitialConcentration():
            self.initial[name] = multiply(
                Literal(species.getInitialConcentration()), size if is_amount else 1
            )

    def _add_rules(self, model: Any) -> None:
        settable = {*self.species, *self.parameters}
        rules = [(it, it.getSymbol(), self.initial) for it in model.getListOfInitialAssignments()]
        rules += [
            (it, it.getVariable(), self.rates if it.isRate() else self.assigned)
            for it in model.getListOfRules()
        ]
        for rule, name, formulas in rules:
            place = f"the {rule.getElementName()} for '{name}'"
            if name not in settable:
                raise ValueError(f"{place} sets no species, parameter or compartment of the model")
            if name in self.rates or name in self.assigned:
                raise ValueError(f"'{name}' has more than one rule")
            if rule.isSetMath():
                formulas[name] = self._translate(rule.getMath(), self._scope, place)

    def _add_reactions(self, model: Any) -> None:
        reactions = list(model.getListOfReactions())
        uses = Counter(it.getId() for reaction in reactions for it in _locals(reaction))
        public = dict(self._scope)
        for reaction in reactions:
            name, own = reaction.getId(), dict[str, Expression]()
            for it in _locals(reaction):
                alias = it.getId() if uses[it.getId()] == 1 else f"{name}_{it.getId()}"
                while alias in self._scope:
                    alias = f"{name}_{alias}"
                self._add_parameter(alias, it.getValue() if it.isSetValue() else None)
                own[it.getId()] = alias
            law, place = reaction.getKineticLaw().getMath(), f"reaction '{name}'"
            self.assigned[name] = self._translate(law, ChainMap(own, public), place)
            self.reactions[name] = [self._part(sign, it, public, place) for sign, it in _references(reaction)]

    def _part(self, sign: int, reference: Any, scope: dict[str, Expression], place: str) -> Part:
        name, count = reference.getSpecies(), reference.getStoichiometry() / reference.getDenominator()
        if name not in self.species:
            raise ValueError(f"{place} uses the species '{name}', which the model does not declare")
        if self.species[name].reacts and (name in self.rates or name in self.assigned):
            raise ValueError(f"'{name}' is set by both a rule and {place}. Make it a boundary species")
        if reference.isSetStoichiometryMath() and reference.getStoichiometryMath().isSetMath():
            return Part(name, sign, self._translate(reference.getStoichiometryMath().getMath(), scope, place))
        if reference.isSetId() and reference.getLevel() > 2:
            return Part(name, sign, reference.getId())
        if not math.isfinite(count):
            raise ValueError(f"{place} gives no stoichiometry for '{name}'. Add one")
        return Part(name, sign, int(count) if count.is_integer() and abs(count) < 100 else Literal(count))


def _references(reaction: Any) -> list[tuple[int, Any]]:
    return [(-1, it) for it in reaction.getListOfReactants()] + [
        (1, it) for it in reaction.getListOfProducts()
    ]


def _locals(reaction: Any) -> list[Any]:
    law = reaction.getKineticLaw()
    return list(law.getListOfLocalParameters() if law.getLevel() > 2 else law.getListOfParameters())


@lru_cache(maxsize=20)
def read_model(content: bytes) -> SbmlModel:
    """The model in a file's bytes. It is shared, so callers leave it as it is."""
    return SbmlModel(open_document(content))
