"""A frame as PyVista meshes, in µm from the lattice's center."""

from typing import Any

import numpy as np
import pyvista as pv
from vtkmodules.vtkCommonCore import vtkStringArray

from tissue.lattice.columns import with_unit
from tissue.results.frame import Frame


def cell_mesh(frame: Frame) -> pv.PolyData:
    """A point for each living cell. A label is a code, and `field_data` has the names."""
    cells = frame.cells
    points = cells[["x_um", "y_um", "z_um"]].to_numpy().copy()
    mesh = pv.PolyData(points) if len(points) else pv.PolyData()
    for name, column in cells.drop(columns=["x_um", "y_um", "z_um"]).items() if len(points) else ():
        mesh.point_data[name] = (column.cat.codes if column.dtype == "category" else column).to_numpy(
            copy=True
        )
    return _labeled(frame, mesh)


def lattice_mesh(frame: Frame) -> pv.ImageData:
    """A voxel for each site, with what it holds and every field."""
    shape, spacing = np.array(frame.shape), frame.spacing_um
    mesh = pv.ImageData(dimensions=shape + 1, spacing=[spacing] * 3, origin=-shape * spacing / 2)
    arrays = {
        "type": frame["type"].astype(np.int16),
        "phenotype": frame.shared_phenotypes(frame["type"], frame["phenotype"]),
        "necrotic": frame["necrotic"].astype(np.uint8),
    } | {with_unit(name, frame.units[name]): values for name, values in frame.fields.items()}
    for name, values in arrays.items():
        mesh.cell_data[name] = values.ravel(order="F")  # VTK counts x fastest
    return _labeled(frame, mesh)


def vessel_mesh(frame: Frame) -> pv.PolyData:
    """A point for each vessel node and a line for each segment, with all that is known of them."""
    edges, mesh = frame["vessel_edges"], pv.PolyData()
    if len(frame["vessel_index"]):
        mesh.points = frame.positions(frame["vessel_index"])
        mesh.lines = np.column_stack([np.full(len(edges), 2), edges]).ravel()
        for name in frame.names:
            group, _, key = name.partition("_")
            if group == "vessel" and key not in ("index", "edges"):
                mesh.point_data[key] = frame[name]
            elif group == "edge" and len(edges):
                mesh.cell_data[key] = frame[name]
    return mesh


def _labeled(frame: Frame, mesh: Any) -> Any:
    for key, names in (("type_names", frame.scenario["types"]), ("phenotype_names", frame.phenotype_names)):
        labels = vtkStringArray()  # PyVista's own conversion takes ASCII alone
        labels.SetName(key)
        for name in names:
            labels.InsertNextValue(name)
        mesh.GetFieldData().AddArray(labels)
    return mesh
