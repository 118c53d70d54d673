"""Arithmetic as a tree. User text is only ever parsed; code is printed from the tree."""

import ast
import math
from collections.abc import Callable, Collection
from typing import NamedTuple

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


def parse(text: str, names: Collection[str]) -> Expression:
    """Numbers, `names`, + - * / ^ and a few functions. Anything else is a `ValueError`."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"an expression is limited to {MAX_CHARACTERS} characters")
    try:
        tree = ast.parse(" ".join(text.replace("^", "**").split()), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ValueError(
            f"'{text.strip():.80}' is not arithmetic. Check its brackets and operators"
        ) from None

    def visit(node: ast.expr, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise ValueError(f"an expression is limited to {MAX_DEPTH} levels")
        match node:
            case ast.Constant(value) if type(value) in (int, float) and isinstance(value, int | float):
                if not value < 1e300:
                    raise ValueError("a number in the expression is too large")
                return Literal(float(value))
            case ast.Name(name):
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
        allowed = f"numbers, names, + - * / ^ and {', '.join(_FUNCTIONS)}"
        raise ValueError(f"'{text.strip():.80}' holds something other than {allowed}")

    return visit(tree.body, 0)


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


def derivative(expression: Expression, name: str) -> Expression:
    if not isinstance(expression, Call):
        return int(expression == name)
    slopes = [derivative(argument, name) for argument in expression.arguments]
    if all(slope == 0 for slope in slopes):
        return 0
    a, b, da, db = expression.arguments[0], expression.arguments[-1], slopes[0], slopes[-1]
    match expression.operator:
        case "+":
            return add(da, db)
        case "-":
            return subtract(da, db)
        case "*":
            return add(multiply(da, b), multiply(a, db))
        case "/":
            return divide(subtract(da, multiply(expression, db)), b)
        case "**":
            lower = Call("**", (a, b - 1 if isinstance(b, int) else subtract(b, 1)))
            return add(
                multiply(multiply(b, lower), da), multiply(multiply(expression, Call("log", (a,))), db)
            )
        case "min":
            return Call("if_less", (a, b, da, db))
        case "max":
            return Call("if_less", (a, b, db, da))
    outer: dict[str, Expression] = {
        "exp": expression,
        "log": divide(1, a),
        "sqrt": divide(1, multiply(2, expression)),
        "tanh": subtract(1, multiply(expression, expression)),
        "sin": Call("cos", (a,)),
        "cos": subtract(0, Call("sin", (a,))),
        "abs": Call("if_less", (a, 0, -1, 1)),
    }
    return multiply(outer[expression.operator], da)


def to_code(expression: Expression, leaf: Callable[[str | Literal], str]) -> str:
    """Python source, in which `leaf` spells every name and literal."""
    if isinstance(expression, int):
        return f"{expression}.0"
    if not isinstance(expression, Call):
        return leaf(expression)
    operator, arguments = expression
    parts = [to_code(argument, leaf) for argument in arguments]
    if operator == "**" and isinstance(arguments[1], int):
        return f"({parts[0]} ** {arguments[1]})"
    if operator in _BINARY.values():
        return f"({parts[0]} {operator} {parts[1]})"
    if operator == "if_less":
        return f"({parts[2]} if {parts[0]} < {parts[1]} else {parts[3]})"
    return f"{'math.' if hasattr(math, operator) else ''}{operator}({', '.join(parts)})"
