"""Frames: snapshots of the tissue for viewing, as plain NumPy archives."""

from pathlib import Path

import numpy as np

from tissue.files import replacing
from tissue.lattice.cells import Census
from tissue.lattice.fields import Fields
from tissue.lattice.grid import NECROTIC, Grid
from tissue.vessels.graph import VesselGraph


def write_frame(
    folder: Path, tick: int, time_h: float, grid: Grid, census: Census, fields: Fields, vessels: VesselGraph
) -> None:
    """`docs/outputs.md` lists the arrays."""
    phenotypes = np.full(grid.content.size, -1, np.int8)
    for cells in census.tissue:
        phenotypes[cells["site"]] = cells["phenotype"]
    content = grid.inside(grid.content)
    arrays = {
        "time_h": np.array(time_h),
        "spacing_um": np.array(grid.spacing),
        "type": np.where(content < NECROTIC, content.astype(np.int8) - 1, -1),
        "phenotype": grid.inside(phenotypes),
        "necrotic": content == NECROTIC,
        "vessel_index": grid.indices(vessels.nodes["site"]),
        "vessel_edges": np.column_stack([vessels.edges["a"], vessels.edges["b"]]),
        **{f"vessel_{key}": vessels.nodes[key] for key in ("artery", "parent", "perfused")},
        **{f"field_{name}": fields[name].astype(np.float32) for name in fields.index},
    }
    (folder / "frames").mkdir(exist_ok=True)
    with replacing(folder / "frames" / f"{tick:09d}.npz") as draft:
        np.savez(draft, allow_pickle=False, **arrays)
