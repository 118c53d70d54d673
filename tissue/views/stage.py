"""A scene in a PyVista plotter. Its actors stay, and only their data changes from frame to frame."""

import numpy as np
import pyvista as pv
from PIL import Image

from tissue.views.colors import Array
from tissue.views.scene import BALL_RADIUS, Scene, faces, viewpoint

# Shades a flat disk as a ball lit from the upper left. Balls as meshes take many times longer to draw.
_BALL = """//VTK::Color::Impl
float reach = dot(offsetVCVSOutput.xy, offsetVCVSOutput.xy);
if (reach > 1.0) { discard; }
float lit = max(0.0, dot(vec3(offsetVCVSOutput.xy, sqrt(1.0 - reach)), vec3(-0.33, 0.47, 0.82)));
ambientColor *= 0.6 + 0.44 * lit;
diffuseColor *= 0.6 + 0.44 * lit;
"""


class Stage:
    """`size` is in pixels, of which `margin` at the right are left free."""

    def __init__(
        self, shape: tuple[int, ...], size: tuple[int, int], *, margin: int = 0, off_screen: bool = True
    ) -> None:
        self._shape, self._margin = np.array(shape), margin
        self.plotter = plotter = pv.Plotter(off_screen=off_screen, window_size=list(size), lighting="none")
        plotter.set_background("white")
        plotter.disable_anti_aliasing()
        plotter.enable_parallel_projection()
        plotter.add_light(pv.Light(position=(-0.3, 0.6, 1), light_type="camera light"))
        cloud = pv.PolyData(np.zeros((1, 3), np.float32))
        cloud["color"] = np.zeros((1, 3), np.uint8)
        self._balls = plotter.add_mesh(
            cloud, scalars="color", rgb=True, style="points_gaussian", render_points_as_spheres=True
        )
        self._balls.mapper.scale_factor = BALL_RADIUS
        self._balls.mapper.SetSplatShaderCode(_BALL)
        self._balls.mapper.SetBoundScale(1.0)  # else each is drawn on a square nine times its own
        self._balls.force_opaque = True
        self._surfaces: list[pv.Actor] = []
        # Only the far faces of the lattice are outlined, so that no line crosses the tissue.
        self._faces = [(np.array(normal), self._outline(corners)) for normal, corners in faces(shape)]
        plotter.renderer.AddObserver("StartEvent", lambda *_: self._turn_outline())

    def _outline(self, corners: list[list[float]]) -> pv.Actor:
        actor = pv.Actor(pv.DataSetMapper(pv.PolyData(np.array(corners), lines=[5, 0, 1, 2, 3, 0])))
        actor.prop.color, actor.prop.lighting = "#c4cad1", False
        self.plotter.renderer.AddActor(actor)
        return actor

    def _turn_outline(self) -> None:
        toward = self.toward
        for normal, actor in self._faces:
            actor.visibility = bool(normal @ toward < 0)

    def show(self, scene: Scene) -> None:
        self._balls.visibility = len(scene.points) > 0
        if self._balls.visibility:
            cloud, order = pv.PolyData(), np.argsort(scene.points @ -self.toward)  # the hidden are not shaded
            cloud.points = scene.points[order]
            cloud.point_data["color"] = scene.colors[order]
            self._balls.mapper.SetInputData(cloud)
        while len(self._surfaces) < len(scene.surfaces):
            self._surfaces.append(self._new_surface())
        for number, actor in enumerate(self._surfaces):
            actor.visibility = number < len(scene.surfaces)
            if actor.visibility:
                mesh = scene.surfaces[number][1]
                actor.mapper.SetInputData(mesh)
                actor.prop.lighting = lit = "Normals" in mesh.point_data
                actor.prop.ambient, actor.prop.diffuse = (0.4, 0.65) if lit else (0.0, 1.0)
        self.plotter.renderer.ResetCameraClippingRange()

    def _new_surface(self) -> pv.Actor:
        mapper = pv.DataSetMapper()
        mapper.SetScalarModeToUsePointFieldData()
        mapper.SelectColorArray("color")
        mapper.SetColorModeToDirectScalars()
        mapper.ScalarVisibilityOn()
        actor = pv.Actor(mapper)
        actor.prop.interpolation, actor.prop.specular, actor.prop.specular_power = "phong", 0.35, 25
        self.plotter.renderer.AddActor(actor)
        return actor

    def aim(self, cut: str) -> None:
        """Fit the whole lattice into the view."""
        shape, camera, toward = self._shape, self.plotter.camera, viewpoint(tuple(self._shape), cut)
        width, height = self.plotter.window_size
        right = np.cross((0, 1, 0) if toward[2] == 1 else (0, 0, 1), toward)
        right = right / np.linalg.norm(right)
        up, middle, aspect = np.cross(toward, right), (shape - 1) / 2, (width - self._margin) / height
        camera.position, camera.focal_point = middle + 3 * shape.max() * toward, middle
        camera.up = (0, 1, 0) if toward[2] == 1 else (0, 0, 1)
        camera.parallel_scale = 0.53 * max(np.abs(up) @ (shape + 1), np.abs(right) @ (shape + 1) / aspect)
        camera.SetWindowCenter(self._margin / width, 0)
        self.plotter.renderer.camera_set = True
        self.plotter.renderer.ResetCameraClippingRange()

    @property
    def toward(self) -> Array:
        return -np.array(self.plotter.camera.direction)

    @property
    def sites_per_pixel(self) -> float:
        return float(2 * self.plotter.camera.parallel_scale / self.plotter.window_size[1])

    def image(self) -> Image.Image:
        self.plotter.render()
        return Image.fromarray(self.plotter.screenshot(return_img=True))
