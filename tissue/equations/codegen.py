"""Turn a network into kernels that each work on a batch of cells.

A batch is a flat array with one row of `LANES` numbers for each quantity, so that one instruction
serves several cells. The kernels' steps are written to a file, named by the hash of
its text, because Numba caches only what has a file. No text of the user's reaches that file.
"""

import importlib.util
import sys
from collections.abc import Iterable
from functools import partial, reduce
from types import ModuleType

import numpy as np

from tissue.equations.calculus import derivative
from tissue.equations.expression import Call, Expression, Literal, add, multiply, names_in
from tissue.equations.network import Network
from tissue.equations.vectors import Step
from tissue.files import cache_folder, digest, replacing
from tissue.kernels import Array

_HEADER = """from tissue.equations.vectors import SIGNATURE, Step, vectorized
from tissue.kernels import typed_kernel
"""
_KERNEL = """
_{name} = vectorized({steps})

@typed_kernel(SIGNATURE)
def {name}(y, p, out):
    _{name}(y, p, out)
"""

# A row of a kernel's result is a sum of whole multiples of numbered terms.
Row = list[tuple[int, int]]


class CompiledNetwork:
    """Kernels for the `slopes` dy/dt, the nonzero `entries` of their `jacobian`, and the `outputs`."""

    def __init__(self, network: Network) -> None:
        self._variables = {name: row for row, name in enumerate([*network.species, *network.inputs])}
        self._parameters = {name: index for index, name in enumerate(network.parameters)}
        self._constants = list(network.parameters.values())
        self._literals: dict[int, tuple[int, Literal]] = {}  # by identity, since their values must not count

        # The slopes of each name by species. Those of a definition are definitions too.
        self._slopes: dict[str, dict[str, Expression]] = {name: {name: 1} for name in network.species}
        self._definitions: dict[str, Expression] = {}
        for name, meaning in network.definitions.items():
            gradient = self._gradient(meaning)
            self._definitions[name] = meaning
            self._definitions |= {f"<d {name} / d {by}>": slope for by, slope in gradient.items()}
            self._slopes[name] = {by: f"<d {name} / d {by}>" for by in gradient}

        slopes: list[Row] = [[] for _ in network.species]
        entries: dict[tuple[int, int], Row] = {}
        partials: list[Expression] = []
        for index, reaction in enumerate(network.reactions):
            changes = [(self._variables[name], change) for name, change in reaction.changes.items()]
            for row, change in changes:
                slopes[row].append((change, index))
            for name, slope in self._gradient(reaction.rate).items():
                for row, change in changes:
                    entries.setdefault((row, self._variables[name]), []).append((change, len(partials)))
                partials.append(slope)

        outputs = [[(1, index)] for index in range(len(network.outputs))]
        module = _import_source(
            _HEADER
            + self._function("slopes", [reaction.rate for reaction in network.reactions], slopes)
            + self._function("jacobian", partials, entries.values())
            + self._function("outputs", list(network.outputs.values()), outputs)
        )
        self.slopes, self.jacobian, self.outputs = module.slopes, module.jacobian, module.outputs
        self.entries = list(entries)
        self.constants: Array = np.array(self._constants, dtype=np.float64)

    def _gradient(self, expression: Expression) -> dict[str, Expression]:
        """The slopes by each species that it depends on, by the chain rule."""
        found: dict[str, Expression] = {}
        for name in sorted(names_in(expression) & self._slopes.keys()):
            outer = derivative(expression, name)
            for by, inner in self._slopes[name].items():
                found[by] = add(found.get(by, 0), multiply(outer, inner))
        return {by: found[by] for by in sorted(found, key=self._variables.__getitem__) if found[by] != 0}

    def _function(self, name: str, terms: list[Expression], rows: Iterable[Row]) -> str:
        needed = set().union(*map(names_in, terms))
        for defined in reversed(self._definitions):
            if defined in needed:
                needed |= names_in(self._definitions[defined])
        steps: dict[Step, int] = {}  # a repeated step is taken once

        def take(operator: str, *arguments: int) -> int:
            return steps.setdefault(Step(operator, arguments), len(steps))

        def visit(node: Expression) -> int:
            if isinstance(node, Call):
                if node.operator == "**" and isinstance(power := node.arguments[1], int):
                    return reduce(partial(take, "*"), [visit(node.arguments[0])] * power)
                return take(node.operator, *map(visit, node.arguments))
            if isinstance(node, int):
                return take("whole", node)
            if isinstance(node, Literal):
                if id(node) not in self._literals:
                    self._literals[id(node)] = len(self._constants), node
                    self._constants.append(node.value)
                return take("constant", self._literals[id(node)][0])
            if node in known:
                return known[node]
            if node in self._parameters:
                return take("constant", self._parameters[node])
            return take("variable", self._variables[node])

        known: dict[str, int] = {}
        for defined, meaning in self._definitions.items():
            if defined in needed:
                known[defined] = visit(meaning)
        values = list(map(visit, terms))
        for index, row in enumerate(rows):
            total = take("whole", 0)
            for count, term in row:
                part = values[term] if abs(count) == 1 else take("*", take("whole", abs(count)), values[term])
                total = take("+" if count > 0 else "-", total, part)
            take("store", index, total)
        return _KERNEL.format(name=name, steps=list(steps))


def _import_source(source: str) -> ModuleType:
    name = f"tissue_equations_{digest([source.encode()])}"
    if name not in sys.modules:
        path = cache_folder("equations") / f"{name}.py"
        if not path.exists():
            with replacing(path) as draft:
                draft.write_text(source, "utf-8")
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
