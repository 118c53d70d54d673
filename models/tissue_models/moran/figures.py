"""`simplex.png`, the policies and paths on the simplex, and `analysis.png`, the figures that compare them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from tissue.dosing.figures import color, panels, save
from tissue.kernels import Array
from tissue_models.moran.game import Game
from tissue_models.moran.settings import TYPES
from tissue_models.moran.trials import Tumors

if TYPE_CHECKING:
    from tissue_models.moran.model import GameModel

CORNERS = np.array([[0.5, np.sqrt(3) / 2], [0.0, 0.0], [1.0, 0.0]])
PIXELS = 520
# With no drug, and the change that each drug makes at its full dose.
_BARE, _TINTS = np.array([0.93, 0.93, 0.90]), np.array([[0.04, -0.25, -0.48], [-0.48, -0.22, 0.02]])


def _shade(doses: Array) -> Array:
    return np.asarray((_BARE + doses @ _TINTS).clip(0, 1))


def draw_simplices(model: "GameModel", folder: Path) -> None:
    game, drugs = model.settings.chain, list(model.settings.doses)
    x, y = np.meshgrid(np.linspace(0, 1, PIXELS), np.linspace(0, CORNERS[0, 1], PIXELS))
    top = y / CORNERS[0, 1]
    shares = np.stack([top, 1 - x - top / 2, x - top / 2], axis=2)
    states, inside = game.number(shares.reshape(-1, 3)).reshape(x.shape), shares.min(axis=2) >= 0
    figure, axes = panels(
        len(model.arms), 2 if len(model.arms) == 4 else 3, (5.6, 5.0) if len(model.arms) == 1 else (4.2, 3.8)
    )
    compared = model.comparison()
    for panel, (name, (_, cohort)) in zip(axes, model.arms.items(), strict=True):
        if name in model.tables:
            picture = np.dstack([_shade(model.tables[name])[states], inside])
            panel.imshow(picture, origin="lower", extent=(0, 1, 0, CORNERS[0, 1]))
        assert isinstance(cohort, Tumors)
        for trace in np.swapaxes(cohort.traces, 0, 1):
            panel.plot(*_place(game, trace), color="#7b3294", lw=0.5, alpha=0.75)
        for path in model.paths.get(name, ()):
            panel.plot(
                *_place(game, game.counts[path.states]), "o-", color="black", lw=1.3, ms=4, markevery=[0]
            )
        panel.contour(x, y, game.target[states] & inside, [0.5], colors="#c1121f", linewidths=1.5, zorder=4)
        panel.fill(*CORNERS.T, fill=False, color="0.3", lw=0.8)
        for label, corner, lift in zip(TYPES, CORNERS, (0.035, -0.04, -0.04), strict=True):
            panel.text(corner[0], corner[1] + lift, label, ha="center", va="center")
        panel.set(title=f"{name}: {compared[name]['success_probability']:.1%} succeed", aspect="equal")
        panel.set(xlim=(-0.05, 1.05), ylim=(-0.08, 0.94))
        panel.set_axis_off()
    used = np.unique(np.vstack([np.empty((0, 2)), *model.tables.values()]), axis=0)
    used = used if len(used) <= 9 else np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    legend: list[Any] = [
        Patch(color=tuple(_shade(it)), label=f"{drugs[0]} = {it[0]:g}, {drugs[1]} = {it[1]:g}") for it in used
    ]
    legend += [
        Line2D([], [], color="#c1121f", label="target"),
        Line2D([], [], color="#7b3294", lw=0.8, label="trials"),
    ]
    if any(model.paths.values()):
        legend.append(Line2D([], [], color="black", marker="o", ms=4, label="most probable path"))
    save(figure, folder / "simplex.png", "Doses by the makeup of the tumor", legend)


def _place(game: Game, counts: Array) -> Array:
    return np.asarray((counts / game.cells @ CORNERS).T)


def draw_analysis(model: "GameModel", folder: Path) -> None:
    tables = {
        name: pd.read_csv(folder / f"{name}.csv", dtype={"controller": str}, keep_default_na=False)
        for name in ("convergence", "paths", "replays")
        if (folder / f"{name}.csv").exists()
    }
    colors = {name: color(number) for number, name in enumerate(model.arms)}
    figure, axes = panels(1 + len(tables) + ("paths" in tables), 3, (4.4, 3.3))
    free, compared = iter(axes), model.comparison()

    panel = next(free)
    success, error = (
        [row[key] for row in compared.values()] for key in ("simulated_success", "standard_error")
    )
    panel.barh(list(compared), success, 0.6, xerr=2 * np.array(error), color=list(colors.values()))
    for place, row in enumerate(compared.values()):
        if row["exact"]:
            panel.plot(row["success_probability"], place, "D", color="black", markerfacecolor="white", ms=4)
    panel.set(xlim=(0, 1), ylim=(max(len(compared), 3) - 0.5, -0.5), title="Success")
    panel.set_xlabel("share of trials ± 2 standard errors; ◇ exact")

    if "convergence" in tables:
        panel = next(free)
        for name, curve in tables["convergence"].groupby("controller"):
            panel.plot(curve["sweep"], curve["change"], color=colors[name])
        panel.set(title="Convergence of Q", xlabel="sweep", ylabel="sum of |ΔQ| in a sweep")
        panel.set_yscale("log" if tables["convergence"]["change"].max() > 0 else "linear")
        panel.locator_params(axis="x", nbins=5)
    for column, title in (("steps", "Length"), ("total_dose", "Total dose")) if "paths" in tables else ():
        panel, groups = next(free), tables["paths"].groupby("controller", sort=False)
        for number, (name, rows) in enumerate(groups):
            places = np.arange(len(rows)) + 0.8 * ((number + 0.5) / len(groups) - 0.5)
            faces = [colors[name] if reached else "white" for reached in rows["reached"]]
            panel.bar(places, rows[column], 0.7 / len(groups), color=faces, edgecolor=colors[name], lw=0.7)
            panel.set_xticks(range(len(rows)), rows["start"].str.replace(" ", "\n"))
        missed = "" if tables["paths"]["reached"].all() else "; hollow: misses the target"
        panel.set(title=f"{title} of the most probable path", xlabel=f"start (S, R1, R2){missed}")
    if "replays" in tables:
        panel, first = next(free), tables["replays"]["controller"].iloc[0]
        replays = tables["replays"][tables["replays"]["controller"] == first].groupby("start", sort=False)
        for number, (start, rows) in enumerate(replays):
            style = {"marker": "os^vD<>ph*"[number], "ms": 4, "markerfacecolor": "white", "lw": 1}
            panel.plot(
                rows["distance"],
                rows["reached_share"],
                color=f"{0.12 * (number % 6):.2f}",
                label=start,
                **style,
            )
        panel.set(
            title=f"Doses replayed from a wrong start\n({first})",
            ylim=(-0.3, 1.05),
            yticks=[0, 0.5, 1],
            ylabel="share that reach the target",
        )
        panel.set_xlabel("greatest error in a count (cells)")
        panel.legend(fontsize="x-small", ncols=3, frameon=False, loc="lower left")
    legend = [Patch(color=shade, label=name) for name, shade in colors.items()]
    save(figure, folder / "analysis.png", "Success, learning and most probable paths", legend)
