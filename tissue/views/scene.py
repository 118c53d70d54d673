"""A frame as a 3D scene with its legend. Lengths in a scene are in sites."""

from typing import NamedTuple

import numpy as np
import pyvista as pv

from tissue.results.frame import Frame
from tissue.views.colors import Array
from tissue.views.look import Look

TOWARD_CAMERA = np.array([1.0, 0.5, 0.55])
BALL_RADIUS = 0.64


class Entry(NamedTuple):
    """A line of the legend. `name` is what `Look.hidden` calls it. One with no `color` gets a tick."""

    name: str
    label: str
    color: str
    count_text: str = ""
    tube: bool = False


class Scale(NamedTuple):
    title: str
    limits: tuple[float, float]
    colormap: str


class Scene(NamedTuple):
    frame: Frame
    look: Look
    points: Array
    colors: Array
    members: dict[str, Array]  # by entry of the legend, which points are its
    surfaces: list[tuple[str, pv.PolyData]]
    layers: list[Entry]
    phenotypes: list[Entry]
    scales: list[Scale]
    title: str
    caption: list[str]


def viewpoint(shape: tuple[int, ...], cut: str) -> Array:
    """The direction from the tissue to the camera."""
    if min(shape) == 1:
        return np.eye(3)[2 - int(np.argmin(shape[::-1]))]
    toward = {"y": np.array([0.5, 1.0, 0.55]), "z": np.array([1.0, 0.5, 1.1])}.get(cut, TOWARD_CAMERA)
    return toward / np.linalg.norm(toward)


def faces(shape: tuple[int, ...]) -> list[tuple[list[float], list[list[float]]]]:
    """The outward normal and the corners of each face of the lattice."""
    square = np.array([[0, 0, 0], [0, 1, 0], [0, 1, 1], [0, 0, 1]])
    return [
        (
            ((2 * far - 1) * np.eye(3)[axis]).tolist(),
            (np.roll(square + np.array([far, 0, 0]), axis, 1) * shape - 0.5).tolist(),
        )
        for axis in range(3)
        for far in (0, 1)
    ]
