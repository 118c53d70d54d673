"""Kernels trust their arrays, so those from a file must have the model's shapes and point only within it."""

import re

import numpy as np

from tissue.checkpoints.state import State, arrays_by_place, capture
from tissue.kernels import Array
from tissue.lattice.grid import EMPTY, NECROTIC, NEIGHBORS, WALL
from tissue.lattice.tissue import Tissue
from tissue.model import Model

# The places of arrays that grow, along their last axis or their first.
_COLUMN = re.compile(r"\.cells\.[^.]+\.columns\.")
_LIST = re.compile(r"\.(nodes|edges|amounts|followed)$")
_OWN_AFFAIR = re.compile(r"\.(controller|traces|_trail)\b")


def _require(holds: object, place: str) -> None:
    if not holds:
        raise ValueError(f"{place} does not fit this run")


def _within(values: Array, low: int, stop: int, place: str) -> None:
    _require(((low <= values) & (values < stop)).all(), place)


def check_bounds(model: Model, state: State) -> None:
    """Raises `ValueError`. What the state leaves out stays as the fresh `model` has it."""
    fresh = arrays_by_place(capture(model))
    arrays = fresh | arrays_by_place(state)
    for place, own in fresh.items():
        if place.startswith("arms.") and not _OWN_AFFAIR.search(place):
            kept = slice(-1) if _COLUMN.search(place) else slice(bool(_LIST.search(place)), None)
            forms = [(it.ndim, it.shape[kept], it.dtype.names or it.dtype) for it in (own, arrays[place])]
            _require(forms[0] == forms[1], place)
        if place.endswith(".followed"):
            _within(arrays[place], 0, len(fresh[place.removesuffix("followed") + "state"]), place)
    for name, node in state.tree["object"].get("arms", {}).get("dict", {}).items():
        if (walls := fresh.get(f"arms.{name}.grid.content")) is not None:
            arm = {place.removeprefix(f"arms.{name}."): it for place, it in arrays.items()}
            _require(np.array_equal(arm["grid.content"] == WALL, walls == WALL), "the lattice")
            counts = {kind: it["object"]["count"] for kind, it in node["object"]["cells"]["dict"].items()}
            _check_tissue(vars(model)["arms"][name], arm, counts)


def _check_tissue(tissue: Tissue, arrays: dict[str, Array], counts: dict[str, int]) -> None:
    content, nodes, edges = arrays["grid.content"], arrays["vessels.nodes"], arrays["vessels.edges"]

    def inside(sites: Array, place: str) -> None:
        _within(sites, 0, content.size, place)
        _require((content[sites] != WALL).all(), place)

    _require(list(counts) == list(tissue.cells), "the list of cell types")
    codes = [EMPTY, *(cells.code for cells in tissue.cells.tissue)]
    _require(np.isin(content[content < NECROTIC], codes).all(), "the lattice")
    inside(nodes["site"], "a vessel")
    _within(nodes["heading"], -1, NEIGHBORS, "a vessel")
    _within(np.concatenate([edges["a"], edges["b"]]), 0, len(nodes), "a vessel")
    for name, cells in tissue.cells.items():
        place, count = f"the type '{name}'", counts[name]
        columns = {field: arrays[f"cells.{name}.columns.{field}"] for field in cells.columns._fields}
        sizes = {it.shape[-1] for it in columns.values()}
        _require(type(count) is int and len(sizes) == 1 and 0 <= count <= min(sizes), place)
        sites, links = columns["site"][:count], columns["links"][:, :count]
        inside(sites, place)
        _within(columns["phenotype"][:count], -1, len(cells.phenotypes), place)
        _within(columns["open"][:count].view(np.uint16), 0, 2 ** len(cells.phenotypes), place)
        if cells.endothelial:
            _within(links[-1], 0, len(nodes), place)
        else:
            _within(arrays["grid.occupant"][content == cells.code], 0, count, place)
