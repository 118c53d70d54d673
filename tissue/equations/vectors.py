"""Compile a list of arithmetic steps straight to vector instructions.

Numba takes minutes over the thousands of lines that a large network makes, and leaves most of them scalar.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from llvmlite import ir  # type: ignore[import-untyped]
from numba import float64, void
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
# (the species and then the inputs, the constants, the result)
SIGNATURE = void(float64[::1], float64[::1], float64[::1])

_WIDTH = 4
_VECTOR = ir.VectorType(ir.DoubleType(), _WIDTH)
_INDEX = ir.IntType(64)
_FLAGS = ("contract", "nsz", "arcp")
_ARITHMETIC = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
_INSTRUCTIONS = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor"}


class Step(NamedTuple):
    """An expression's operator, on the results of earlier steps by their positions, or else one of:

    `variable` (row), `constant` (index), `whole` (value), `store` (row, position).
    """

    operator: str
    arguments: tuple[int, ...]


def vectorized(steps: Sequence[Step]) -> Any:
    """A function with `SIGNATURE`, for a kernel to call, that takes the steps in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        y, p, out = (context.make_array(signature.args[0])(context, builder, it).data for it in arguments)
        function = ir.Function(builder.module, ir.FunctionType(ir.VoidType(), [y.type] * 3), "lanes.steps")
        _define_steps(context, function, steps)
        with cgutils.for_range_slice(builder, _INDEX(0), _INDEX(LANES), _INDEX(_WIDTH)) as (lane, _):
            builder.call(function, [builder.gep(y, [lane]), p, builder.gep(out, [lane])])

    def typed(_: Any, y: Any, p: Any, out: Any) -> Any:
        return SIGNATURE, generate

    return intrinsic(typed)


def _begin(function: Any) -> Any:
    """A builder for a private function. Copied into its callers, it would be compiled several times."""
    function.linkage = "internal"
    function.attributes.add("noinline")
    return ir.IRBuilder(function.append_basic_block())


def _define_steps(context: Any, function: Any, steps: Sequence[Step]) -> None:
    builder, (y, p, out) = _begin(function), function.args
    for batch in function.args:
        batch.add_attribute("noalias")

    def row(batch: Any, number: int) -> Any:
        return builder.bitcast(builder.gep(batch, [_INDEX(number * LANES)]), _VECTOR.as_pointer())

    results: list[Any] = []
    for operator, (first, *rest) in steps:
        if operator == "variable":
            result = builder.load(row(y, first), align=8)
        elif operator == "constant":
            result = _spread(builder, builder.load(builder.gep(p, [_INDEX(first)])))
        elif operator == "whole":
            result = _VECTOR([float(first)] * _WIDTH)
        elif operator == "store":
            result = builder.store(results[rest[0]], row(out, first), align=8)
        else:
            result = _operate(context, builder, operator, [results[n] for n in (first, *rest)])
        results.append(result)
    builder.ret_void()


def _spread(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _WIDTH)(None))


def _operate(context: Any, builder: Any, operator: str, parts: list[Any]) -> Any:
    a, b = parts[0], parts[-1]
    if operator in _ARITHMETIC:
        return getattr(builder, _ARITHMETIC[operator])(a, b, flags=_FLAGS)
    if operator in ("min", "max"):
        return builder.select(builder.fcmp_ordered("<" if operator == "min" else ">", b, a), b, a)
    if operator == "if_less":
        return builder.select(builder.fcmp_ordered("<", a, parts[1]), parts[2], b)
    if operator == "where":
        return builder.select(builder.fcmp_unordered("!=", a, _VECTOR(None)), parts[1], b)
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(parts))
    name = (
        f"llvm.{_INSTRUCTIONS[operator]}.v{_WIDTH}f64" if operator in _INSTRUCTIONS else f"lanes.{operator}"
    )
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    if operator not in _INSTRUCTIONS and function.is_declaration:
        _define_by_lane(context, function, math.pow if operator == "**" else getattr(math, operator))
    return builder.call(function, parts)


def _define_by_lane(context: Any, function: Any, scalar: Any) -> None:
    builder, result = _begin(function), _VECTOR(None)
    call = context.get_function(scalar, float64(*[float64] * len(function.args)))
    for lane in map(_INDEX, range(_WIDTH)):
        value = call(builder, [builder.extract_element(part, lane) for part in function.args])
        result = builder.insert_element(result, value, lane)
    builder.ret(result)
