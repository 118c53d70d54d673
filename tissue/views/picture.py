"""`tissue.png`: the last frame of a run, cut open, with a legend and a scale.

Run as a program, with the run folder as its argument; see `child.py`.
"""

import sys
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.lines import Line2D

from tissue.files import replacing
from tissue.views.scene import Layer, render

WIDTH, HEIGHT, LEGEND_WIDTH, DPI = 1100, 1000, 400, 100
INK = "#222222"


def draw(folder: Path) -> None:
    scenario = tomllib.loads((folder / "scenario.toml").read_text("utf-8"))
    with np.load(max((folder / "frames").glob("[0-9]*.npz"))) as archive:
        frame: dict[str, Any] = dict(archive)
    view = render(frame, scenario["types"], (WIDTH, HEIGHT))

    figure = Figure(figsize=(LEGEND_WIDTH / DPI, HEIGHT / DPI), dpi=DPI)
    left, hours = 0.02, float(frame["time_h"])
    title = f"Day {hours / 24:.3g}" if hours >= 48 else f"Hour {hours:g}"
    figure.text(left, 0.85, title, size=30, weight="bold", color=INK)
    figure.text(left, 0.83, view.caption, size=15, va="top", linespacing=1.4, color="#666666")
    figure.legend(
        list(map(_symbol, view.layers)),
        [layer.label for layer in view.layers],
        loc="upper left",
        bbox_to_anchor=(left, 0.74),
        borderaxespad=0,
        borderpad=0,
        frameon=False,
        fontsize=min(17, 170 / max(1, len(view.layers))),
        labelcolor=INK,
        labelspacing=1.0,
        handlelength=1.4,
    )

    # The projection is parallel, so one bar holds for the whole picture.
    longest = 0.7 * LEGEND_WIDTH * view.um_per_pixel
    length = max(bar for step in (1, 2, 5) if (bar := step * 10 ** np.floor(np.log10(longest))) <= longest)
    ends = [left, left + length / view.um_per_pixel / LEGEND_WIDTH]
    figure.add_artist(Line2D(ends, [0.14, 0.14], color=INK, linewidth=5, solid_capstyle="butt"))
    figure.text(sum(ends) / 2, 0.155, f"{length:g} µm", size=17, ha="center", color=INK)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    with replacing(folder / "tissue.png") as draft:
        imsave(draft, np.hstack([view.image, np.asarray(canvas.buffer_rgba())[..., :3]]))


def _symbol(layer: Layer) -> Line2D:
    if layer.vessel:
        return Line2D([], [], color=layer.color, linewidth=7, solid_capstyle="round")
    return Line2D([], [], color=layer.color, marker="o", markersize=18, linestyle="")


if __name__ == "__main__":
    draw(Path(sys.argv[1]))
