"""From a frame and a look to a scene: cells as balls, cut open, and vessels as tubes. It needs no OpenGL."""

from typing import Any

import numpy as np
import pyvista as pv

from tissue.results.frame import Frame
from tissue.results.run import Run
from tissue.views import colors, shapes
from tissue.views.colors import Array
from tissue.views.culling import visible
from tissue.views.look import AXES, LABELED, Look, label, moment, tissue_types
from tissue.views.scene import Entry, Scale, Scene, viewpoint

BUDGET = 300_000  # balls
BULK = 0.2  # a type that fills this share of the sites outside the tumor would hide it


class Composer:
    """It holds what must not change from frame to frame: the place of the cut and the color scales."""

    def __init__(self, run: Run) -> None:
        self._run, self.core = run, run.frame().core()
        self._limits: dict[str, tuple[float, float]] = {}

    def limits(self, name: str, values: Array | None = None) -> tuple[float, float]:
        """They span some frames from all through the run, and widen to any `values` beyond."""
        found = [] if values is None else [_span(values)]
        if name in self._limits:
            found.append(self._limits[name])
        else:
            paths = self._run.frame_paths
            spread = 8 if np.prod(self._run.scenario["lattice"]["shape"]) < 1e6 else 2
            for number in np.unique(np.linspace(0, len(paths) - 1, spread).astype(int)):
                if name in (frame := self._run.read_frame(paths[number])).field_names or name in frame.units:
                    found.append(_span(frame.by_site(name)))
        self._limits[name] = low, high = _span(np.array(found))
        return (0.0, 1.0) if np.isnan(low) else (low, high)

    def layer_at(self, frame: Frame, look: Look, axis: int) -> int:
        side = frame.shape[axis]
        wanted = self.core[axis] if look.at is None else look.at / frame.spacing_um + (side - 1) / 2
        return int(np.clip(round(wanted), 0, side - 1))

    def compose(
        self, frame: Frame, look: Look, toward: Array | None = None, *, buried: bool = False
    ) -> Scene:
        """A large tissue is drawn only on the sides that face `toward`, if that is given."""
        types, flat = frame.scenario["types"], min(frame.shape) == 1
        names = [*types, "necrotic", ""]
        kinds = np.where(frame["necrotic"], np.int8(len(types)), frame["type"])
        counts = np.array([np.count_nonzero(kinds == code) for code in range(len(names) - 1)] + [0])
        tumor = np.array([*(kind["tumor"] for kind in types.values()), True, False])
        shown = np.array([bool(name) and name not in look.hidden for name in names])

        # The tumor loses the corner that faces the camera, and other tissue all that would hide the tumor.
        removed, solid = np.zeros(frame.shape, bool), shown[kinds]
        axis = AXES.index(look.cut) if look.cut in AXES else 0
        if look.cut in AXES:
            removed[(slice(None),) * axis + (slice(self.layer_at(frame, look, axis) + 1, None),)] = True
        elif look.cut == "corner" and not flat:
            (x, y, z), shape = self.core, frame.shape
            removed[x + 1 :, y + 1 :, max(0, z - shape[2] // 12) :] = True
            if counts[tumor & shown].any():
                cover = tuple(slice(side // 8, None) for side in shape)
                bulk = ~tumor & (counts > BULK * (kinds.size - counts[tumor].sum()))
                solid[cover] &= ~bulk[kinds[cover]]
        solid &= ~removed
        if absent := (look.hidden & set(frame.phenotype_names)) - set(names):
            wanted = np.array([name not in absent for name in frame.phenotype_names] + [True])
            solid &= wanted[frame.shared_phenotypes(frame["type"], frame["phenotype"])]

        sites, light = visible(solid, BUDGET, toward, buried=buried)
        kind = kinds.ravel()[sites]
        palette = colors.type_colors(frame.scenario) | {"necrotic": colors.NECROTIC}
        paint = colors.rgb(palette[name] for name in names[:-1])[kind]
        members = {name: kind == code for code, name in enumerate(names) if counts[code]}
        phenotypes, scales = self._paint(frame, look, sites, kind < len(types), paint, members)
        # A slight scatter, fixed to the site, keeps the lattice's rows from drawing the eye.
        noise = _NOISE[(sites * 2654435761 >> 9) % len(_NOISE)]
        points = np.column_stack(np.unravel_index(sites, frame.shape)).astype(np.float32) + 0.1 * noise[:, :3]
        shade = light * (0.975 + 0.025 * noise[:, 3])
        paint = (paint * shade[:, None]).astype(np.uint8)

        layers = [
            Entry(name, label(name), palette[name], f"{counts[names.index(name)]:,}")
            for name in (*tissue_types(frame), "necrotic")
            if name != "necrotic" or counts[len(types)]
        ]
        if look.color != "type":
            layers = [it if it.name == "necrotic" else it._replace(color="") for it in layers]
        surfaces = self._vessels(frame, look, removed, layers)
        if look.field in frame.field_names:
            surfaces.append(("", self._field(frame, look, viewpoint(frame.shape, look.cut), scales)))
        sides = [side for side in frame.shape if side > 1 or frame.shape.count(1) > 1]
        caption = [" × ".join(f"{side * frame.spacing_um:g}" for side in sides) + " µm"]
        caption += ["Cut open; counts are of all cells"] * bool(removed.any() and counts.any())
        caption += ["No cells"] * (not counts.any())
        caption += ["A color for each founder's descendants"] * (look.color == "lineage")
        surfaces = [it for it in surfaces if it[1].n_points]
        legend = layers, phenotypes, scales, moment(frame.time_h), caption
        return Scene(frame, look, points, paint, members, surfaces, *legend)

    def _paint(
        self, frame: Frame, look: Look, sites: Array, living: Array, paint: Array, members: dict[str, Array]
    ) -> tuple[list[Entry], list[Scale]]:
        """Recolor the living cells, and say what the colors mean."""
        if look.color == "phenotype":
            palette, names = colors.phenotype_colors(frame.scenario), frame.phenotype_names
            everywhere = frame.shared_phenotypes(frame["type"], frame["phenotype"]).ravel()
            paint[living] = colors.rgb(palette.values())[everywhere[sites[living]]]
            held = {it for name in tissue_types(frame) for it in frame.scenario["types"][name]["phenotypes"]}
            codes = {name: code for code, name in enumerate(names) if name in held}
            members |= {
                name: everywhere[sites] == code for name, code in codes.items() if name not in members
            }
            totals = {name: f"{np.count_nonzero(everywhere == code):,}" for name, code in codes.items()}
            return [Entry(name, label(name), palette[name], total) for name, total in totals.items()], []
        if look.color == "lineage" and frame.has_states:
            paint[living] = colors.scattered(frame.by_site("lineage").ravel()[sites[living]])
        elif look.color not in LABELED and look.color in frame.units:
            values = frame.by_site(look.color)
            scale = self._scale(frame, look.color, values, colors.VALUES)
            paint[living] = colors.ramp(values.ravel()[sites[living]], scale.limits, scale.colormap)
            return [], [scale._replace(title=f"Cells: {scale.title}")]
        return [], []

    def _scale(self, frame: Frame, name: str, values: Array, colormap: str) -> Scale:
        unit = frame.unit(name)
        return Scale(f"{name} ({unit})" if unit else name, self.limits(name, values), colormap)

    def _vessels(
        self, frame: Frame, look: Look, removed: Array, layers: list[Entry]
    ) -> list[tuple[str, Any]]:
        for text, color, artery in (("Arterial", colors.ARTERY, True), ("Venous", colors.VEIN, False)):
            if (frame["vessel_artery"] == artery).any():
                layers.append(Entry("vessels", f"{text} vessels", color, tube=True))
        if "vessels" in look.hidden:
            return []
        return [("vessels", it) for it in shapes.tubes(frame, removed, keep_parents=look.cut == "corner")]

    def _field(self, frame: Frame, look: Look, toward: Array, scales: list[Scale]) -> pv.PolyData:
        values = frame[f"field_{look.field}"]
        scale = self._scale(frame, str(look.field), values, colors.FIELDS)
        if look.level is not None:
            scales.append(scale._replace(title=f"Surface: {scale.title} = {look.level:.3g}"))
            return shapes.isosurface(values, look.level, scale.limits)
        scales.append(scale._replace(title=f"Slice: {scale.title}"))
        if look.cut in AXES and min(frame.shape) > 1:
            axis = AXES.index(look.cut)
        else:
            axis, look = int(toward.argmax()), look._replace(at=None)
        return shapes.section(values, axis, self.layer_at(frame, look, axis), scale.limits)


_NOISE = np.random.default_rng(0).uniform(-1, 1, (65521, 4)).astype(np.float32)


def _span(values: Array) -> tuple[float, float]:
    """NaN is passed over, unless there is nothing else."""
    line = values.ravel()
    return float(np.fmin.reduce(line, initial=np.nan)), float(np.fmax.reduce(line, initial=np.nan))
