"""Vessels and fields as surfaces, in sites. Points have a "color" and, if they are lit, "Normals"."""

import numpy as np
import pyvista as pv

from tissue.results.frame import Frame
from tissue.views.colors import ARTERY, FIELDS, VEIN, Array, ramp, rgb

SMOOTHING_PASSES = 3
PARENT_RADIUS, NEW_RADIUS, THINNEST = 0.58, 0.33, 0.12
FEW_SEGMENTS, MANY_SEGMENTS = 200, 20_000


def _smoothed(frame: Frame) -> Array:
    """The nodes, with the lattice's corners rounded."""
    points, edges = frame["vessel_index"].astype(np.float32), frame["vessel_edges"]
    ends, others = edges.ravel(), edges[:, ::-1].ravel()
    degree = np.bincount(ends, minlength=len(points))[:, None]
    fixed = frame["vessel_parent"][:, None] | (degree < 2)
    for _ in range(SMOOTHING_PASSES):
        around = np.column_stack([np.bincount(ends, it, len(points)) for it in points[others].T])
        points = np.where(fixed, points, (points + around / np.maximum(degree, 1)) / 2).astype(np.float32)
    return points


def tubes(frame: Frame, removed: Array, *, keep_parents: bool) -> list[pv.PolyData]:
    """Less the segments that lie within the `removed` sites."""
    edges, parent = frame["vessel_edges"], frame["vessel_parent"]
    if not len(parent):
        return []
    points, index, artery = _smoothed(frame), frame["vessel_index"], frame["vessel_artery"]
    known = "vessel_radius" in frame.names
    radii = (frame["vessel_radius"] / frame.spacing_um).clip(THINNEST) if known else np.zeros(len(points))
    if frame.shape[2] == 1:  # the parent vessels cross the plane, and get a stub through it
        crossing, up = np.flatnonzero(parent), np.eye(3, dtype=np.float32)[2]
        edges = np.vstack([edges, np.column_stack([crossing, len(points) + np.arange(len(crossing))])])
        points = np.vstack([points + 0.8 * up, points[crossing] + up])
        nodes = np.concatenate([np.arange(len(index)), crossing])
        index, artery, parent, radii = (it[nodes] for it in (index, artery, parent, radii))
    large = parent[edges].all(axis=1)
    kept = ~removed[tuple(index.T)][edges].all(axis=1) | (large & keep_parents)
    colors = rgb([VEIN, ARTERY])[artery.astype(int)]
    meshes = []
    for chosen, radius in ((kept & large, PARENT_RADIUS), (kept & ~large, NEW_RADIUS)):
        if count := int(chosen.sum()):
            lines = pv.PolyData(points, lines=np.column_stack([np.full(count, 2), edges[chosen]]).ravel())
            lines.point_data["color"] = colors
            lines.point_data["radius"] = radii if known else np.full(len(points), radius)
            sides = 24 if count < FEW_SEGMENTS else 10 if count < MANY_SEGMENTS else 5
            meshes.append(lines.strip(join=True).tube(scalars="radius", absolute=True, n_sides=sides))
            meshes[-1].rename_array("TubeNormals", "Normals")
    return meshes


def section(values: Array, axis: int, layer: int, limits: tuple[float, float]) -> pv.PolyData:
    """One layer of a field, just in front of that layer's cells."""
    plane = np.pad(values.take([layer], axis), [(int(n != axis),) * 2 for n in range(3)], "edge")
    lines = [np.clip(np.arange(-1, side + 1), -0.5, side - 0.5) for side in values.shape]
    lines[axis] = np.array([layer + 0.8])
    grid = pv.RectilinearGrid(*lines)
    grid.point_data["color"] = ramp(plane.ravel(order="F"), limits, FIELDS)
    return grid.extract_surface(algorithm=None)


def isosurface(values: Array, level: float, limits: tuple[float, float]) -> pv.PolyData:
    """On a flat lattice it is a tube along the contour, raised above the cells."""
    thin = np.array(values.shape) == 1
    values = np.pad(values, [(0, int(it)) for it in thin], "edge") if thin.any() else values
    # VTK counts its first axis fastest, so the axes are swapped here and back, in place of a copy.
    grid = pv.ImageData(dimensions=values.shape[::-1])
    grid.point_data["value"] = values.ravel()
    mesh = grid.contour([level], method="flying_edges", compute_normals=True, compute_scalars=False)
    if mesh.n_points:
        mesh.points = np.ascontiguousarray(mesh.points[:, ::-1] + 0.4 * thin, np.float32)
        mesh.point_data["Normals"] = np.ascontiguousarray(mesh.point_data["Normals"][:, ::-1])
        mesh.regular_faces = np.ascontiguousarray(mesh.regular_faces[:, ::-1])
        if thin.sum() == 1:
            lines = mesh.slice(normal=thin.astype(float), origin=0.9 * thin)
            lines.clear_data()
            mesh = lines.strip(join=True).tube(radius=0.2, n_sides=6)
            mesh.rename_array("TubeNormals", "Normals")
        mesh.point_data["color"] = ramp(np.full(mesh.n_points, level), limits, FIELDS)
    return mesh
