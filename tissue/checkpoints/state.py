"""A model's state as a tree of JSON and a list of arrays, and the way back.

A class lists the attributes that are state in `saved`, and a subclass adds to that list. Values go back
into a model built afresh, so that no object is ever made from a file. Then each `restored()` is called.
A `saved_NAME` is stored in place of `NAME`, where only a part of that is in use.
"""

import random
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tissue.errors import TissueError

Tree = Any
# What walking a tree raises if it is not one that `capture` made of this kind of model.
MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)


class CheckpointError(TissueError):
    """A checkpoint that is of no use to its run."""

    def __init__(self, path: object, fault: str) -> None:
        fix = "Put back the run's own, or delete it to go on from an earlier one or from the start."
        super().__init__(f"'{path}' {fault}. {fix}")


class State(NamedTuple):
    tree: Tree
    arrays: list[NDArray[Any]]


def _saved(value: object) -> list[str]:
    classes = reversed(type(value).__mro__)
    return list(dict.fromkeys(name for each in classes for name in vars(each).get("saved", ())))


def capture(model: object) -> State:
    """The arrays are the model's own, so they must be written before it moves on."""
    arrays: list[NDArray[Any]] = []

    def keep(array: Any, place: str) -> int:
        if array.dtype.hasobject:
            raise TypeError(f"{place} is an array of objects, which a checkpoint cannot hold")
        arrays.append(np.asarray(array))
        return len(arrays) - 1

    def entries(items: Mapping[str, Any], place: str) -> dict[str, Tree]:
        if not all(isinstance(key, str) for key in items):
            raise TypeError(f"{place} has keys that are not strings, which a checkpoint cannot hold")
        return {key: visit(item, f"{place}.{key}") for key, item in items.items()}

    def visit(value: Any, place: str) -> Tree:
        if isinstance(value, np.ndarray | np.generic):
            return {"array" if isinstance(value, np.ndarray) else "number": keep(value, place)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.random.Generator):
            return {"generator": visit(value.bit_generator.state, place)}
        if isinstance(value, random.Random):
            return {"random": visit(value.getstate(), place)}
        node = {"dict": entries(value, place)} if isinstance(value, dict) else {}
        if hasattr(type(value), "saved"):
            parts = {name: getattr(value, f"saved_{name}", getattr(value, name)) for name in _saved(value)}
            return node | {"object": entries(parts, place)}
        if hasattr(value, "_fields"):
            kind = type(value)
            return {"named": entries(value._asdict(), place), "class": [kind.__module__, kind.__name__]}
        if isinstance(value, list) and _alike(value):
            return {"rows": keep(np.array(value), place)}
        if isinstance(value, list | tuple):
            items = [visit(item, f"{place}.{n}") for n, item in enumerate(value)]
            return {"list" if isinstance(value, list) else "tuple": items}
        if not node:
            raise TypeError(f"{place} is a {type(value).__name__}, which does not list its state in `saved`")
        return node

    return State(visit(model, type(model).__name__), arrays)


def _alike(items: list[Any]) -> bool:
    """A long history of small arrays, which is far quicker to store as one."""
    kinds = {(it.shape, it.dtype) if type(it) is np.ndarray and it.ndim else None for it in items}
    return len(items) > 100 and len(kinds) == 1 and None not in kinds


def restore(model: object, state: State, *, partly: bool = False) -> None:
    """What the tree leaves out stays fresh. With `partly`, so does a part that only one side has."""
    hooks: list[Callable[[], None]] = []

    def array(fresh: Any, stored: NDArray[Any]) -> NDArray[Any]:
        if isinstance(fresh, np.ndarray):
            if stored.dtype.names and stored.dtype.names == fresh.dtype.names:
                stored = stored.astype(fresh.dtype)  # a file forgets that a record was aligned
            if (fresh.shape, fresh.dtype) == (stored.shape, stored.dtype) and fresh.flags.writeable:
                fresh[...] = stored
                return fresh
        return stored.copy("K").view(type(fresh) if isinstance(fresh, np.ndarray) else np.ndarray)

    def visit(fresh: Any, node: Tree) -> Any:
        match node:
            case None if partly and hasattr(fresh, "saved"):
                pass
            case {"object": _} if partly and fresh is None:
                pass
            case {"array": number}:
                return array(fresh, state.arrays[number])
            case {"number": number}:
                return state.arrays[number].reshape(())[()]
            case {"generator": inner}:
                fresh.bit_generator.state = visit(None, inner)
            case {"random": inner}:
                fresh.setstate(visit(None, inner))
            case {"object": attributes}:
                if unknown := attributes.keys() - _saved(fresh):
                    raise ValueError(f"it holds '{min(unknown)}', which this model does not have")
                if "dict" in node:
                    visit(fresh, {"dict": node["dict"]})
                for name, inner in attributes.items():
                    old = getattr(fresh, name, None)
                    if (new := visit(old, inner)) is not old:
                        setattr(fresh, name, new)
                hooks.extend([fresh.restored] if hasattr(fresh, "restored") else [])
            case {"dict": entries}:
                fresh = fresh if isinstance(fresh, dict) else {}
                items = {key: visit(fresh.get(key), inner) for key, inner in entries.items()}
                fresh.clear()
                fresh.update(items)
            case {"named": fields, "class": [module, name]}:
                kind: Any = type(fresh) if hasattr(fresh, "_fields") else vars(sys.modules[module])[name]
                olds = {key: getattr(fresh, key, None) for key in kind._fields}
                return tuple.__new__(
                    kind, [visit(it, fields[key]) if key in fields else it for key, it in olds.items()]
                )
            case {"rows": number}:
                return _refill(fresh, list(state.arrays[number].copy()))
            case {"list": items} | {"tuple": items}:
                before = fresh if isinstance(fresh, list | tuple) else ()
                values = [visit(before[n] if n < len(before) else None, it) for n, it in enumerate(items)]
                return _refill(fresh, values) if "list" in node else tuple(values)
            case _:
                return node
        return fresh

    try:
        visit(model, state.tree)
        for hook in hooks:
            hook()
    except MALFORMED as error:
        raise CheckpointError("checkpoint.npz", f"cannot be taken up ({error})") from error


def _refill(fresh: Any, values: list[Any]) -> list[Any]:
    """In place, since others may hold the list."""
    if not isinstance(fresh, list):
        return values
    fresh[:] = values
    return fresh


def arrays_by_place(state: State) -> dict[str, NDArray[Any]]:
    def visit(node: Tree, place: str) -> Iterator[tuple[str, NDArray[Any]]]:
        for kind, inner in node.items() if isinstance(node, dict) else ():
            if kind in ("array", "rows"):
                yield place[1:], state.arrays[inner]
            elif kind in ("object", "dict", "named", "list", "tuple"):
                for key, item in inner.items() if isinstance(inner, dict) else enumerate(inner):
                    yield from visit(item, f"{place}.{key}")

    found = list(visit(state.tree, ""))
    if len(places := dict(found)) < len(found):
        raise ValueError("two arrays have one place")
    return places


def outline(state: State) -> dict[str, str]:
    """The shape and type of each array, by its place in the tree."""
    return {place: f"{array.shape} {array.dtype}" for place, array in arrays_by_place(state).items()}
