"""libSBML's formulas as expressions."""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import libsbml

from tissue.equations.expression import Call, Expression, Literal, subtract
from tissue.equations.sbml.units import AVOGADRO

TIME = "<time>"
MAX_TERMS = 100_000  # in all formulas, with their functions written out
MAX_LEVELS = 200
_NAME_EVERY = 12  # levels; a deeper formula is cut into definitions, so that its derivatives stay small


def _call(operator: str) -> Callable[..., Expression]:
    return lambda *arguments: Call(operator, arguments)


_over, _times, _floor, _where = map(_call, ("/", "*", "floor", "where"))


def _less(a: Expression, b: Expression, then: int = 1) -> Expression:
    return Call("if_less", (a, b, then, 1 - then))


def _differ(a: Expression, b: Expression) -> Expression:
    return Call("max", (_less(a, b), _less(b, a)))


def _quotient(a: Expression, b: Expression) -> Expression:
    """Rounded toward zero."""
    return _times(Call("if_less", (_times(a, b), 0, -1, 1)), _floor(Call("abs", (_over(a, b),))))


def _fold(operator: str, parts: list[Expression]) -> Expression:
    """A balanced tree, so that a long sum is not a deep one."""
    half = len(parts) // 2
    return (
        Call(operator, (_fold(operator, parts[:half]), _fold(operator, parts[half:]))) if half else parts[0]
    )


def _by_type(table: dict[str, Any]) -> dict[int, Any]:
    return {getattr(libsbml, f"AST_{name.upper()}"): value for name, value in table.items()}


_CONSTANTS = _by_type(
    {"constant_e": math.e, "constant_pi": math.pi, "constant_true": 1.0, "constant_false": 0.0}
    | {"name_avogadro": AVOGADRO}
)
_ONE: dict[str, Callable[..., Expression]] = {
    "abs": _call("abs"),
    "exp": _call("exp"),
    "ln": _call("log"),
    "floor": _floor,
    "ceiling": lambda x: subtract(0, _floor(subtract(0, x))),
    "factorial": lambda x: Call("gamma", (Call("+", (_floor(x), 1)),)),
}
for _name, _reciprocal in {"sin": "csc", "cos": "sec", "tan": "cot"}.items():
    for _f, _g in ((_name, _reciprocal), (f"{_name}h", f"{_reciprocal}h")):
        _ONE[_f], _ONE[f"arc{_f}"] = _call(_f), _call(f"a{_f}")
        _ONE[_g] = lambda x, f=_f: _over(1, Call(f, (x,)))
        _ONE[f"arc{_g}"] = lambda x, f=_f: Call(f"a{f}", (_over(1, x),))
_UNARY = _by_type(
    {f"function_{name}": build for name, build in _ONE.items()}
    | {"minus": lambda x: subtract(0, x), "logical_not": lambda x: _where(x, 0, 1)}
)
_BINARY = _by_type(
    {
        "minus": _call("-"),
        "divide": _over,
        "power": _call("**"),
        "function_power": _call("**"),
        "function_root": lambda degree, x: Call("**", (x, _over(1, degree))),
        "function_log": lambda base, x: _over(Call("log", (x,)), Call("log", (base,))),
        "function_quotient": _quotient,
        "function_rem": lambda a, b: subtract(a, _times(b, _quotient(a, b))),
        "logical_implies": lambda a, b: _where(a, _where(b, 1, 0), 1),
    }
)
# An operator, and its value for no arguments.
_FOLDS = _by_type(
    {"plus": ("+", 0), "times": ("*", 1), "function_min": ("min", None), "function_max": ("max", None)}
)
_LOGIC = _by_type(
    {
        "logical_and": lambda tests: _fold("min", [1, *tests]),
        "logical_or": lambda tests: _fold("max", [0, *tests]),
        "logical_xor": lambda tests: _less(_fold("*", [1, *(_where(it, -1, 1) for it in tests)]), 0),
    }
)
_RELATIONS = _by_type(
    {
        "relational_lt": _less,
        "relational_gt": lambda a, b: _less(b, a),
        "relational_leq": lambda a, b: _less(b, a, 0),
        "relational_geq": lambda a, b: _less(a, b, 0),
        "relational_neq": _differ,
        "relational_eq": lambda a, b: subtract(1, _differ(a, b)),
    }
)
_REFUSED = _by_type({"function_delay": "a delay", "function_rate_of": "rateOf"})


class Translator:
    """Parts that are used twice or lie deep become `definitions`, so that no formula grows as it is read."""

    def __init__(self, functions: Mapping[str, Any]) -> None:
        self._functions, self._terms = functions, 0
        self.definitions: dict[str, Expression] = {}

    def __call__(self, node: Any, scope: Mapping[str, Expression], place: str) -> Expression:
        try:
            return self._visit(node, scope, 1)
        except ValueError as error:
            raise ValueError(f"{place} {error}") from None

    def _named(self, expression: Expression) -> Expression:
        if not isinstance(expression, Call):
            return expression
        self.definitions[name := f"<part {len(self.definitions)}>"] = expression
        return name

    def _visit(self, node: Any, scope: Mapping[str, Expression], depth: int) -> Expression:
        self._terms += 1
        if self._terms > MAX_TERMS or depth > MAX_LEVELS:
            raise ValueError(
                f"takes the model past the limit of {MAX_TERMS:,} terms or {MAX_LEVELS} levels. "
                "Check for a function that calls itself"
            )
        kind = node.getType()
        if node.isNumber() or kind in _CONSTANTS:
            return Literal(_CONSTANTS[kind] if kind in _CONSTANTS else node.getValue())
        if kind == libsbml.AST_NAME_TIME:
            return TIME
        if kind == libsbml.AST_NAME:
            if node.getName() not in scope:
                raise ValueError(f"uses '{node.getName()}', which the model does not declare")
            return scope[node.getName()]
        if kind in _REFUSED:
            raise ValueError(f"uses {_REFUSED[kind]}, which a pathway cannot represent. Remove or rewrite it")
        parts = [self._visit(child, scope, depth + 1) for child in _operands(node)]
        if kind == libsbml.AST_FUNCTION:
            result = self._expand(node.getName(), parts, depth)
        else:
            result = self._apply(node, parts)
        return result if depth % _NAME_EVERY else self._named(result)

    def _expand(self, name: str, arguments: list[Expression], depth: int) -> Expression:
        function = self._functions.get(name)
        if function is None or function.getBody() is None:
            raise ValueError(f"calls '{name}', which the model does not define")
        names = [function.getArgument(n).getName() for n in range(function.getNumArguments())]
        if len(names) != len(arguments):
            raise ValueError(f"gives '{name}' {len(arguments)} argument(s), but it takes {len(names)}")
        scope = dict(zip(names, map(self._named, arguments), strict=True))
        return self._visit(function.getBody(), scope, depth + 1)

    def _apply(self, node: Any, parts: list[Expression]) -> Expression:
        kind = node.getType()
        if kind in _FOLDS and (parts or _FOLDS[kind][1] is not None):
            return _fold(_FOLDS[kind][0], parts or [_FOLDS[kind][1]])
        if kind in _LOGIC:
            return _LOGIC[kind]([_where(part, 1, 0) for part in parts])
        if kind in _RELATIONS:
            return _fold("min", [_RELATIONS[kind](*it) for it in pairwise(map(self._named, parts))] or [1])
        if kind == libsbml.AST_FUNCTION_PIECEWISE:
            result = parts[-1] if len(parts) % 2 else Literal(math.nan)
            for count, n in enumerate(reversed(range(1, len(parts), 2)), 1):
                result = _where(
                    parts[n], parts[n - 1], result if count % _NAME_EVERY else self._named(result)
                )
            return result
        if len(parts) == 1 and kind in _UNARY:
            return _UNARY[kind](*parts)
        if len(parts) == 2 and kind in _BINARY:
            if kind in (libsbml.AST_FUNCTION_QUOTIENT, libsbml.AST_FUNCTION_REM):
                parts = list(map(self._named, parts))
            return _BINARY[kind](*parts)
        name = node.getName() or node.getOperatorName()
        raise ValueError(f"uses '{name}' with {len(parts)} argument(s), which a pathway cannot represent")


def _operands(node: Any) -> list[Any]:
    """Its children. libSBML may nest a long sum or product in pairs, which this undoes."""
    if node.getType() not in (libsbml.AST_PLUS, libsbml.AST_TIMES):
        return [node.getChild(n) for n in range(node.getNumChildren())]
    operands, waiting = [], [node]
    while waiting:
        if (part := waiting.pop()).getType() == node.getType():
            waiting += [part.getChild(n) for n in reversed(range(part.getNumChildren()))]
        else:
            operands.append(part)
    return operands
