"""How a frame is to be drawn, and what a run offers to choose from."""

import math
from typing import NamedTuple

from tissue.errors import TissueError, suggest
from tissue.results.frame import Frame

AXES = ("x", "y", "z")
CUTS = ("corner", *AXES, "none")
LABELED = ("type", "phenotype", "lineage")


class Look(NamedTuple):
    """`at` is in µm from the center. A `field` lies on the plane, or is an isosurface if it has a `level`."""

    color: str = "type"
    hidden: frozenset[str] = frozenset()
    cut: str = "corner"
    at: float | None = None
    field: str | None = None
    level: float | None = None

    def toggled(self, name: str) -> "Look":
        return self._replace(hidden=self.hidden ^ {name})


def label(name: str) -> str:
    return (name[:1].upper() + name[1:]).replace("_", " ")


def moment(hours: float) -> str:
    in_days = hours >= 1000 or (hours >= 48 and hours % 24 == 0)
    return f"Day {hours / 24:,g}" if in_days else f"Hour {hours:,g}"


def tissue_types(frame: Frame) -> list[str]:
    """Those that are drawn as cells, and not as vessels."""
    vessels = frame.scenario.get("vessels", {})
    return [
        name for name in frame.scenario["types"] if name not in (vessels.get("tip"), vessels.get("stalk"))
    ]


def colorings(frame: Frame) -> list[str]:
    return list(dict.fromkeys([*LABELED[: 3 if frame.has_states else 2], *frame.units]))


def checked(look: Look, frame: Frame) -> Look:
    """Refuse what the run does not have, and fill in what was left open."""

    def known(name: str, options: list[str], option: str) -> str:
        folded = {it.casefold(): it for it in options}
        if name not in options and name.casefold() not in folded:
            old = " Its frames hold no cell states: run it again." * (
                option == "color" and not frame.has_states
            )
            raise TissueError(f"--{option}: this run has no '{name}'. {suggest(name, options)}{old}")
        return name if name in options else folded[name.casefold()]

    cells = [*tissue_types(frame), "necrotic"]
    hidden = {known(it, [*cells, "vessels", "cells", *frame.phenotype_names], "hide") for it in look.hidden}
    if "cells" in hidden and "cells" not in cells:
        hidden = hidden - {"cells"} | set(cells)
    if look.level is not None and not (look.field and math.isfinite(look.level)):
        raise TissueError("--level is a value of a field. Give a number, and name the field with --field.")
    planar = look.at is not None or (look.field and look.level is None and min(frame.shape) > 1)
    cut = known(look.cut or ("x" if planar else "corner"), list(CUTS), "cut")
    if look.at is not None:
        if cut not in AXES:
            raise TissueError("--at places a plane. Add --cut x, y or z.")
        if not abs(look.at) <= (half := frame.shape[AXES.index(cut)] * frame.spacing_um / 2):
            raise TissueError(
                f"--at {look.at:g} is outside the lattice. Choose from {-half:g} to {half:g} µm."
            )
    field = look.field and known(look.field, frame.field_names, "field")
    color = known(look.color, colorings(frame), "color")
    return look._replace(color=color, hidden=frozenset(hidden), cut=cut, field=field)
