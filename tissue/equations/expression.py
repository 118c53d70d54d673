"""Arithmetic as a tree. User text is only ever parsed; code is made from the tree."""

import ast
import keyword
import math
import re
from collections.abc import Callable, Collection, Mapping
from functools import reduce
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from tissue.errors import suggest

MAX_CHARACTERS = 4000
MAX_DEPTH = 60


class Call(NamedTuple):
    operator: str
    arguments: tuple["Expression", ...]


class Literal(NamedTuple):
    """A number that the user wrote. It is passed in at run time, so changing it recompiles nothing."""

    value: float


# An int is a number that belongs to the structure, like the 1 in a derivative.
Expression = Call | Literal | str | int

_BINARY = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_FUNCTIONS = {"exp": 1, "log": 1, "sqrt": 1, "tanh": 1, "sin": 1, "cos": 1, "abs": 1, "min": 2, "max": 2}
_TESTS: dict[type, Callable[..., Expression]] = {
    ast.Lt: lambda a, b: Call("if_less", (a, b, 1, 0)),
    ast.Gt: lambda a, b: Call("if_less", (b, a, 1, 0)),
    ast.LtE: lambda a, b: Call("if_less", (b, a, 0, 1)),
    ast.GtE: lambda a, b: Call("if_less", (a, b, 0, 1)),
}
_UFUNCS: dict[str, Callable[..., Any]] = {name: getattr(np, name) for name in _FUNCTIONS} | {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "min": np.minimum,
    "max": np.maximum,
    "if_less": lambda a, b, then, otherwise: np.where(a < b, then, np.where(a >= b, otherwise, np.nan)),
    # Only an imported model has the rest.
    "where": lambda test, then, otherwise: np.where(test != 0, then, otherwise),
    "gamma": np.vectorize(lambda x: math.gamma(x) if 0 < x < 171 else math.nan),
    **{
        name: getattr(np, name)
        for name in ["floor", "tan", "sinh", "cosh", "asin", "acos", "atan", "asinh", "acosh", "atanh"]
    },
}


def parse(text: str, names: Collection[str], *, logic: bool = False) -> Expression:
    """Numbers, `names`, + - * / ^ and a few functions. Anything else is a `ValueError`.

    `logic` adds < <= > >=, `and`, `or` and `not`. A condition is worth 1 where it holds, and 0 elsewhere.
    """
    if len(text) > MAX_CHARACTERS:
        raise ValueError(
            f"an expression is limited to {MAX_CHARACTERS} characters. Split it into named parts"
        )
    # An imported model may have names that Python reserves, like lambda.
    reserved = {f"{word}__reserved": word for word in keyword.kwlist if word in text and word in set(names)}
    source = " ".join(re.sub("#.*", "", text).replace("^", "**").replace("−", "-").split())
    for stand_in, word in reserved.items():
        source = re.sub(rf"\b{word}\b", stand_in, source)
    try:
        tree = ast.parse(source, mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        fix = "Check its brackets and operators, and write each product with *"
        raise ValueError(f"'{text.strip():.80}' is not arithmetic. {fix}") from None

    def visit(node: ast.expr, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise ValueError(f"an expression is limited to {MAX_DEPTH} levels. Group a long sum in brackets")
        match node:
            case ast.Constant(value) if type(value) in (int, float) and isinstance(value, int | float):
                if not value < 1e300:
                    raise ValueError("a number in the expression is too large")
                return Literal(float(value))
            case ast.Name(name):
                name = reserved.get(name, name)
                if name not in names:  # Python's parser turns µ into μ, and the like
                    name = next((it for it in names if normalize("NFKC", it) == name), name)
                if name not in names:
                    raise ValueError(f"unknown name '{name}'. {suggest(name, names)}")
                return name
            case ast.UnaryOp(ast.UAdd(), operand):
                return visit(operand, depth + 1)
            case ast.UnaryOp(ast.USub(), operand):
                return subtract(0, visit(operand, depth + 1))
            case ast.BinOp(left, ast.Pow(), ast.Constant(2 | 3 | 4 as power)) if isinstance(power, int):
                return Call("**", (visit(left, depth + 1), power))
            case ast.BinOp(left, operator, right) if type(operator) in _BINARY:
                return Call(_BINARY[type(operator)], (visit(left, depth + 1), visit(right, depth + 1)))
            case ast.Call(ast.Name(name), arguments, []):
                if name not in _FUNCTIONS:
                    raise ValueError(f"unknown function '{name}'. {suggest(name, _FUNCTIONS)}")
                if len(arguments) != _FUNCTIONS[name]:
                    raise ValueError(f"{name} takes {_FUNCTIONS[name]} argument(s), not {len(arguments)}")
                return Call(name, tuple(visit(argument, depth + 1) for argument in arguments))
            case ast.Compare(first, tests, rest) if logic and all(type(test) in _TESTS for test in tests):
                sides = [visit(side, depth + len(tests)) for side in (first, *rest)]
                return _join("min", [_TESTS[type(test)](*sides[n : n + 2]) for n, test in enumerate(tests)])
            case ast.BoolOp(word, operands) if logic:
                parts = [visit(operand, depth + len(operands)) for operand in operands]
                return _join("min" if isinstance(word, ast.And) else "max", parts)
            case ast.UnaryOp(ast.Not(), operand) if logic:
                return Call("if_less", (0, _join("min", [visit(operand, depth + 1)]), 0, 1))
        allowed = f"numbers, names, + - * / ^ {'< <= > >= and or not, ' * logic}and {', '.join(_FUNCTIONS)}"
        raise ValueError(f"'{text.strip():.80}' holds something other than {allowed}")

    return visit(tree.body, 0)


def _join(operator: str, conditions: list[Expression]) -> Expression:
    if not all(map(is_condition, conditions)):
        raise ValueError("`and`, `or` and `not` take comparisons, like 'x > 0 and y < 1'")
    return reduce(lambda a, b: Call(operator, (a, b)), conditions)


def is_condition(expression: Expression) -> bool:
    if not isinstance(expression, Call):
        return False
    if expression.operator in ("min", "max"):
        return all(map(is_condition, expression.arguments))
    return expression.operator == "if_less"


def substitute(expression: Expression, meaning: Callable[[str], Expression]) -> Expression:
    """The expression with each name replaced by its `meaning`, held to the limits of a written one."""
    budget = MAX_CHARACTERS

    def visit(node: Expression, depth: int) -> Expression:
        nonlocal budget
        budget -= 1
        if budget < 0 or depth > MAX_DEPTH:
            raise ValueError(
                f"written out, it has over {MAX_CHARACTERS} terms or {MAX_DEPTH} levels. "
                "Check for a definition that refers to itself"
            )
        if isinstance(node, Call):
            return Call(node.operator, tuple(visit(argument, depth + 1) for argument in node.arguments))
        if isinstance(node, str) and (meant := meaning(node)) != node:
            return visit(meant, depth + 1)
        return node

    return visit(expression, 0)


def evaluate(expression: Expression, values: Mapping[str, Any]) -> Any:
    """The value for numbers or arrays, for what is read too seldom to be worth compiling."""
    if isinstance(expression, Call):
        return _UFUNCS[expression.operator](
            *(evaluate(argument, values) for argument in expression.arguments)
        )
    if isinstance(expression, str):
        return values[expression]
    return expression.value if isinstance(expression, Literal) else float(expression)


def add(a: Expression, b: Expression) -> Expression:
    return b if a == 0 else a if b == 0 else Call("+", (a, b))


def subtract(a: Expression, b: Expression) -> Expression:
    return a if b == 0 else Call("-", (a, b))


def multiply(a: Expression, b: Expression) -> Expression:
    return 0 if a == 0 or b == 0 else b if a == 1 else a if b == 1 else Call("*", (a, b))


def divide(a: Expression, b: Expression) -> Expression:
    return 0 if a == 0 else Call("/", (a, b))


def names_in(expression: Expression) -> set[str]:
    if isinstance(expression, Call):
        return set().union(*map(names_in, expression.arguments))
    return {expression} if isinstance(expression, str) else set()
