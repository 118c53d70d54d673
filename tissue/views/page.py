"""A scene for the browser, which `scene.js` draws with WebGL. Nothing is asked of the network."""

import base64
import json
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from tissue.files import replacing
from tissue.reports.markup import document
from tissue.results.run import Run
from tissue.views.colors import Array, ramp
from tissue.views.composer import Composer
from tissue.views.look import Look
from tissue.views.scene import BALL_RADIUS, Scene, faces, viewpoint
from tissue.views.sheet import number

SCRIPT, STYLE = (files("tissue.views").joinpath(f"scene.{kind}").read_text("utf-8") for kind in ("js", "css"))


def _packed(values: Array, kind: str) -> str:
    return base64.b64encode(np.ascontiguousarray(values, kind).tobytes()).decode()


def payload(scene: Scene) -> dict[str, Any]:
    """Plain values. A part is drawn while none of its `names` is hidden."""
    kinds = [it.name for it in scene.layers if it.name in scene.members]
    phenotypes = [it.name for it in scene.phenotypes]
    balls = []
    for kind in kinds:
        for names in [[kind, it] for it in phenotypes] if phenotypes and kind != "necrotic" else [[kind]]:
            if (rows := np.all([scene.members[name] for name in names], axis=0)).any():
                points, colors = _packed(scene.points[rows], "<f4"), _packed(scene.colors[rows], "u1")
                balls.append({"names": names, "points": points, "colors": colors})
    surfaces = []
    for name, strips in scene.surfaces:
        mesh = strips.triangulate()
        surfaces.append(
            {
                "names": [name],
                "points": _packed(mesh.points, "<f4"),
                "colors": _packed(mesh.point_data["color"], "u1"),
                "normals": _packed(mesh.point_data.get("Normals", np.zeros((mesh.n_points, 3))), "<f4"),
                "triangles": _packed(mesh.regular_faces, "<u4"),
            }
        )
    scales = [
        {
            "title": it.title,
            "ticks": [number(value) for value in np.linspace(*it.limits, 3)],
            "colors": [
                "#" + shade.tobytes().hex() for shade in ramp(np.linspace(0, 1, 16), (0, 1), it.colormap)
            ],
        }
        for it in scene.scales
    ]
    return {
        "title": scene.title,
        "caption": scene.caption,
        "shape": list(scene.frame.shape),
        "spacing": scene.frame.spacing_um,
        "toward": viewpoint(scene.frame.shape, scene.look.cut).tolist(),
        "faces": faces(scene.frame.shape),
        "radius": BALL_RADIUS,
        "hidden": sorted(scene.look.hidden),
        "groups": {
            "Layers": [it._asdict() for it in scene.layers],
            "Phenotypes": [it._asdict() for it in scene.phenotypes],
        },
        "scales": scales,
        "balls": balls,
        "surfaces": surfaces,
    }


def save_page(run: Run, look: Look, number: int, path: Path) -> None:
    scene = Composer(run).compose(run.read_frame(run.frame_paths[number]), look, buried=True)
    layers, phenotypes = (
        [it for it in entries if it.name not in look.hidden] for entries in (scene.layers, scene.phenotypes)
    )
    # In JSON a "<" can only be within a string, where its escape means the same and closes no tag.
    data = json.dumps(payload(scene._replace(layers=layers, phenotypes=phenotypes))).replace("<", "\\u003c")
    body = f'<script type="application/json" id="scene">{data}</script>'
    script = (
        f'{SCRIPT}\nmountScene(document.body).show(JSON.parse(document.getElementById("scene").textContent));'
    )
    style = f"{STYLE}\nbody {{ margin: 0; }} .tissue-scene {{ height: 100vh; }}"
    with replacing(path) as draft:
        draft.write_text(
            document(f"{run.folder.resolve().name}: {scene.title}", style, body, script), "utf-8"
        )
