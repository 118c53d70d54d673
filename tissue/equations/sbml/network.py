"""Turn an SBML model into a network, with a scenario's input, values and outputs."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

import numpy as np

from tissue.equations.expression import Call, Expression, Literal, divide, evaluate, multiply, names_in
from tissue.equations.network import MAX_REACTIONS, MAX_SPECIES, Network, Reaction
from tissue.equations.sbml.mathml import TIME
from tissue.equations.sbml.model import SbmlModel

MAX_DEPENDENCIES = 20_000  # pairs of a formula and a species that it depends on
_IDLE = "<idle>"


def to_network(
    model: SbmlModel, inputs: tuple[str, ...], values: Mapping[str, float], outputs: dict[str, Expression]
) -> Network:
    """No rule or reaction changes the `inputs`. `values` replace initial values and their assignments."""
    if len(model.reactions) > MAX_REACTIONS:
        raise ValueError(f"its {len(model.reactions):,} reactions are past the limit of {MAX_REACTIONS:,}")
    start = _start(model, inputs, values)
    defined = {name: it for name, it in model.assigned.items() if name not in inputs}
    ruled = {name: it for name, it in model.rates.items() if name not in inputs}
    varying = _dependents(defined, {*ruled, *model.species, *inputs, TIME})

    # A concentration in a compartment of changing size is followed as an amount.
    held: dict[str, tuple[str, Expression]] = {}
    for name, species in model.species.items():
        size, scale = species.compartment, species.conversion
        if name in defined or name in ruled or name in inputs:
            continue
        state = f"<amount of {name}>" if species.is_concentration and size in varying else name
        if state != name:
            start[state], defined[name] = multiply(name, size), divide(state, size)
        elif species.is_concentration:
            start[f"<1 / {size}>"] = defined[f"<1 / {size}>"] = divide(1, size)
            scale = multiply(scale, f"<1 / {size}>")
        if species.reacts:
            held[name] = state, scale

    reactions = [*_reactions(model, held), *(Reaction({name: 1}, rate) for name, rate in ruled.items())]
    changed = {name for reaction in reactions for name in reaction.changes}
    reacting = [state for state, _ in held.values() if state in changed]
    states = [*reacting, *ruled]
    formulas = [*(reaction.rate for reaction in reactions), *outputs.values()]
    used = _in_order(defined, set().union(*map(names_in, formulas)))
    if TIME in used:
        states.append(TIME)
        reactions.append(Reaction({TIME: 1}, 1))
        timed = _dependents(defined, {TIME})
        every = [*formulas, *(defined[name] for name in used if name in defined)]
        # A pulse could fall between two steps. Integrating each switch makes the solver stop at its jumps.
        for number, switch in enumerate(dict.fromkeys(it for each in every for it in _switches(each, timed))):
            states.append(name := f"<switch {number}>")
            start[name] = 0
            reactions.append(Reaction({name: 1}, switch))
    if not states:  # its outputs follow the input at once, but a network needs a species
        start[_IDLE], states = 0, [_IDLE]
    if len(states) > MAX_SPECIES:
        raise ValueError(f"its {len(states):,} changing species are past the limit of {MAX_SPECIES}")

    varying = _dependents(defined, {*states, *inputs})
    constants = [name for name in used if name not in varying]
    numbers = _evaluate(start, [*states, *constants])
    for name in states:
        if not math.isfinite(numbers[name]):
            raise ValueError(f"the initial value of '{name}' is {numbers[name]}. Give it one in the scenario")
    powers = _Powers({*reacting, *inputs, TIME, *(it for it in constants if numbers[it] >= 0)})
    definitions = {
        name: powers.define(name, defined[name]) for name in used if name in varying and name in defined
    }
    _check_dependencies(definitions, states)
    return Network(
        species={name: numbers[name] for name in states},
        inputs=inputs,
        parameters={name: numbers[name] for name in constants},
        reactions=tuple(Reaction(it.changes, powers.rewrite(it.rate)) for it in reactions),
        outputs={name: powers.rewrite(it) for name, it in outputs.items()},
        definitions=definitions,
    )


def initial_value(model: SbmlModel, name: str, values: Mapping[str, float]) -> float:
    """It is NaN if the model leaves it open."""
    try:
        return _evaluate(_start(model, (), values), [name])[name]
    except ValueError:
        return math.nan


def _start(model: SbmlModel, inputs: Collection[str], values: Mapping[str, float]) -> dict[str, Expression]:
    """Formulas for everything at time zero."""
    start: dict[str, Expression] = dict.fromkeys([*inputs, TIME], 0)
    return start | model.initial | model.assigned | {name: Literal(it) for name, it in values.items()}


def _reactions(model: SbmlModel, held: Mapping[str, tuple[str, Expression]]) -> Iterator[Reaction]:
    """A network's stoichiometry is in whole numbers, so a reaction is split by the factor that remains."""
    for name, parts in model.reactions.items():
        by_factor: dict[Expression, Counter[str]] = defaultdict(Counter)
        for species, sign, count in parts:
            if species in held:
                state, scale = held[species]
                whole, factor = (count, scale) if isinstance(count, int) else (1, multiply(count, scale))
                by_factor[factor][state] += sign * whole
        for factor, changes in by_factor.items():
            if net := {state: change for state, change in changes.items() if change}:
                yield Reaction(net, multiply(factor, name))


def _in_order(formulas: Mapping[str, Expression], wanted: Iterable[str]) -> list[str]:
    """The `wanted` names and all that they use, each after what it uses."""
    uses: dict[str, list[str]] = {}
    waiting = sorted(wanted)
    while waiting:
        if (name := waiting.pop()) not in uses:
            uses[name] = sorted(names_in(formulas.get(name, 0)))
            waiting += uses[name]
    try:
        return list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        circle = ", ".join(f"'{name}'" for name in error.args[1][1:] if not name.startswith("<"))
        raise ValueError(f"the formulas for {circle:.200} depend on themselves") from None


def _dependents(formulas: Mapping[str, Expression], sources: set[str]) -> set[str]:
    found = set(sources)
    for name in _in_order(formulas, formulas):
        if not found.isdisjoint(names_in(formulas.get(name, 0))):
            found.add(name)
    return found


def _evaluate(formulas: Mapping[str, Expression], wanted: Iterable[str]) -> dict[str, float]:
    numbers: dict[str, float] = {}
    for name in _in_order(formulas, wanted):
        if name not in formulas:
            raise ValueError(f"'{name}' has no value. Give it one under `species` or `parameters`")
        with np.errstate(all="ignore"):
            numbers[name] = float(evaluate(formulas[name], numbers))
    return numbers


def _switches(expression: Expression, timed: set[str]) -> Iterator[Expression]:
    """The comparisons, corners, roundings and waves in it that depend on time."""
    if isinstance(expression, Call) and names_in(expression) & timed:
        if expression.operator in ("if_less", "floor", "sin", "cos"):
            yield expression
        elif expression.operator in ("min", "max", "abs"):
            yield Call("if_less", (*(*expression.arguments, 0)[:2], 1, 0))
        for argument in expression.arguments:
            yield from _switches(argument, timed)


def _check_dependencies(definitions: Mapping[str, Expression], states: Iterable[str]) -> None:
    reach, total = {name: {name} for name in states}, 0
    for name, meaning in definitions.items():
        reach[name] = set().union(*(reach.get(it, ()) for it in names_in(meaning)))
        if (total := total + len(reach[name])) > MAX_DEPENDENCIES:
            raise ValueError(f"its formulas depend on species in over the limit of {MAX_DEPENDENCIES:,} ways")


class _Powers:
    """Makes small whole powers into products, and keeps other powers of amounts defined.

    An amount near zero can dip below it within a step, where a Hill term would have no value.
    """

    def __init__(self, never_negative: set[str]) -> None:
        self._never_negative = never_negative

    def define(self, name: str, meaning: Expression) -> Expression:
        if self._is_amount(meaning):
            self._never_negative.add(name)
        return self.rewrite(meaning)

    def _is_amount(self, expression: Expression) -> bool:
        if isinstance(expression, Call):
            return expression.operator in ("+", "*", "/", "**") and all(
                map(self._is_amount, expression.arguments)
            )
        return (
            expression in self._never_negative
            if isinstance(expression, str)
            else evaluate(expression, {}) >= 0
        )

    def rewrite(self, expression: Expression) -> Expression:
        if not isinstance(expression, Call):
            return expression
        arguments = tuple(map(self.rewrite, expression.arguments))
        if expression.operator != "**":
            return Call(expression.operator, arguments)
        base, power = arguments
        if isinstance(power, Literal | int) and (number := evaluate(power, {})) in (2, 3, 4):
            return Call("**", (base, int(number)))
        if self._is_amount(expression.arguments[0]):
            base = Call("max", (base, 0))
        return Call("**", (base, Literal(power) if isinstance(power, int) else power))
