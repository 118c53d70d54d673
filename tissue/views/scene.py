"""A frame as a 3D scene: cells as balls, cut away in steps to show the core, and vessels as tubes."""

from typing import Any, NamedTuple

import numpy as np
import pyvista as pv
from numpy.typing import NDArray

Frame = dict[str, NDArray[Any]]

# For types that name no color: Okabe and Ito's, less the red and blue that vessels take.
PALETTE = ("#009e73", "#e69f00", "#cc79a7", "#f0e442", "#56b4e9", "#999999")
NECROTIC, ARTERY, VEIN = "#4a3f4a", "#d7263d", "#1f5fd0"
TOWARD_CAMERA = np.array([1.0, 0.5, 0.55])
SMOOTHING_PASSES = 3
# Shades a flat disk as a ball lit from the upper left. Balls as meshes take many times longer to draw.
_BALL = """//VTK::Color::Impl
float reach = dot(offsetVCVSOutput.xy, offsetVCVSOutput.xy);
if (reach > 1.0) { discard; }
float lit = max(0.0, dot(vec3(offsetVCVSOutput.xy, sqrt(1.0 - reach)), vec3(-0.33, 0.47, 0.82)));
ambientColor *= 0.6 + 0.44 * lit;
diffuseColor *= 0.6 + 0.44 * lit;
"""


class Layer(NamedTuple):
    label: str
    color: str
    vessel: bool = False


class View(NamedTuple):
    image: NDArray[np.uint8]
    layers: list[Layer]
    caption: str
    um_per_pixel: float


def render(frame: Frame, types: dict[str, dict[str, Any]], size: tuple[int, int]) -> View:
    """Lengths in the scene are in sites."""
    shape = np.array(frame["type"].shape)
    flat = shape.min() == 1
    groups = [
        (name, kind.get("color", PALETTE[index % len(PALETTE)]), frame["type"] == index, kind["tumor"])
        for index, (name, kind) in enumerate(types.items())
    ] + [("necrotic", NECROTIC, frame["necrotic"], True)]
    tumor = np.any([sites for _, _, sites, is_tumor in groups if is_tumor], axis=0)
    core = frame["necrotic"] if frame["necrotic"].any() else tumor
    x, y, z = (np.median(np.argwhere(core), axis=0) if core.any() else shape / 2).astype(int)
    # The tumor loses the corner that faces the camera, and other tissue all that would hide the tumor.
    corner, cover = np.zeros(shape, bool), np.zeros(shape, bool)
    if not flat:
        corner[x + 1 :, y + 1 :, max(0, z - shape[2] // 12) :] = True
        cover[shape[0] // 8 :, shape[1] // 8 :, shape[2] // 8 :] = tumor.any()
        cover |= corner

    plotter = pv.Plotter(off_screen=True, window_size=list(size), lighting="none")
    plotter.set_background("white")
    plotter.disable_anti_aliasing()
    shown = [sites & ~(corner if is_tumor else cover) for _, _, sites, is_tumor in groups]
    daylight = _daylight(np.any(shown, axis=0))
    layers = []
    for (name, color, sites, _), kept in zip(groups, shown, strict=True):
        if sites.any():
            layers.append(Layer(f"{name.replace('_', ' ').capitalize()}  {sites.sum():,}", color))
            _add_cells(plotter, kept & (daylight > 0), daylight, color)
    for label, color, artery in (("Arterial vessels", ARTERY, True), ("Venous vessels", VEIN, False)):
        if (frame["vessel_artery"] == artery).any():
            layers.append(Layer(label, color, vessel=True))
            _add_vessels(plotter, frame, artery, color, corner)
    if not (frame["type"] >= 0)[~tumor].any():  # no tissue shows where the lattice ends
        plotter.add_mesh(
            pv.Box(np.column_stack([np.zeros(3), shape]).ravel() - 0.5).outline(), color="#bbbbbb"
        )

    half_height = _aim(plotter, shape, size[0] / size[1])
    image = plotter.screenshot(return_img=True)
    plotter.close()
    extent = " × ".join(f"{side * frame['spacing_um']:g}" for side in shape)
    caption = f"{extent} µm" + ("" if flat else "\nCut open; counts are of all cells")
    return View(image, layers, caption, 2 * half_height * float(frame["spacing_um"]) / size[1])


def _daylight(solid: NDArray[np.bool_]) -> NDArray[np.float32]:
    """The open share of each site's surroundings. It shades hollows, and is nil where nothing is seen."""
    light = np.pad(~solid, 2, constant_values=True).astype(np.float32)
    for axis in range(3):
        light = np.lib.stride_tricks.sliding_window_view(light, 5, axis).mean(axis=-1)
    return light


def _add_cells(
    plotter: pv.Plotter, sites: NDArray[np.bool_], daylight: NDArray[np.float32], color: str
) -> None:
    if not sites.any():
        return
    rng = np.random.default_rng(0)
    count = int(sites.sum())
    # A slight scatter keeps the lattice's rows from drawing the eye.
    cloud = pv.PolyData((np.argwhere(sites) + rng.uniform(-0.1, 0.1, (count, 3))).astype(np.float32))
    shade = np.clip(0.62 + 0.85 * daylight[sites], 0, 1) * rng.uniform(0.95, 1, count)
    cloud["color"] = (shade[:, None] * pv.Color(color).int_rgb).astype(np.uint8)
    actor = plotter.add_mesh(
        cloud, scalars="color", rgb=True, style="points_gaussian", render_points_as_spheres=True
    )
    actor.mapper.scale_factor = 0.64
    actor.mapper.SetSplatShaderCode(_BALL)


def _add_vessels(
    plotter: pv.Plotter, frame: Frame, artery: bool, color: str, hidden: NDArray[np.bool_]
) -> None:
    index, edges, parent = frame["vessel_index"], frame["vessel_edges"], frame["vessel_parent"]
    points = index.astype(np.float32)
    ends, others = edges.ravel(), edges[:, ::-1].ravel()
    degree = np.bincount(ends, minlength=len(points))[:, None]
    for _ in range(SMOOTHING_PASSES):  # round the lattice's corners
        around = np.zeros_like(points)
        np.add.at(around, ends, points[others])
        points = np.where(
            parent[:, None] | (degree < 2), points, (points + around / np.maximum(degree, 1)) / 2
        )
    if frame["type"].shape[2] == 1:  # the parent vessels cross the plane, and have no edges to draw
        crossings = np.zeros(hidden.shape, bool)
        crossings[tuple(index[parent & (frame["vessel_artery"] == artery)].T)] = True
        _add_cells(plotter, crossings, np.ones(hidden.shape, np.float32), color)
    own = frame["vessel_artery"][edges[:, 0]] == artery
    large = parent[edges].all(axis=1)
    cut = hidden[tuple(index.T)][edges].all(axis=1)
    for chosen, radius in ((own & large, 0.58), (own & ~large & ~cut, 0.33)):
        if chosen.any():
            lines = pv.PolyData(
                points, lines=np.column_stack([np.full(chosen.sum(), 2), edges[chosen]]).ravel()
            )
            tubes = lines.strip(join=True).tube(radius=radius, n_sides=10)
            actor = plotter.add_mesh(
                tubes, color=color, ambient=0.4, diffuse=0.65, specular=0.4, specular_power=25
            )
            actor.prop.interpolation = "phong"  # smooth_shading would recompute the normals, some inside out


def _aim(plotter: pv.Plotter, shape: NDArray[np.int64], aspect: float) -> float:
    """Fit the whole lattice into a parallel view, and return the view's half height."""
    thin = int(np.argmin(shape[::-1]))
    toward = np.eye(3)[2 - thin] if shape.min() == 1 else TOWARD_CAMERA / np.linalg.norm(TOWARD_CAMERA)
    right = np.cross((0, 1, 0) if toward[2] == 1 else (0, 0, 1), toward)
    right /= np.linalg.norm(right)
    up, middle = np.cross(toward, right), (shape - 1) / 2
    half_height = float(0.53 * max(np.abs(up) @ (shape + 1), np.abs(right) @ (shape + 1) / aspect))
    plotter.enable_parallel_projection()
    plotter.camera_position = [middle + 3 * shape.max() * toward, middle, up]
    plotter.camera.parallel_scale = half_height
    plotter.reset_camera_clipping_range()
    plotter.add_light(pv.Light(position=(-0.3, 0.6, 1), light_type="camera light"))
    return half_height
