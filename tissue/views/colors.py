"""Colors that people with any kind of color vision tell apart: Okabe and Ito's, then Tol's."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

INK, MUTED, RULE, ACCENT = "#222222", "#666666", "#d9dde3", "#0b63a5"
NECROTIC, ARTERY, VEIN, NO_VALUE = "#4a3f4a", "#d7263d", "#1f5fd0", "#d0d0d0"
# For cells: without the red and the blue that vessels take.
CELLS: tuple[str, ...] = ("#009e73", "#e69f00", "#cc79a7", "#f0e442", "#56b4e9", "#999999")
CELLS += ("#882255", "#999933", "#332288", "#44aa99", "#aa4499", "#ddcc77")
LINES: tuple[str, ...] = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")
LINES += ("#332288", "#999933", "#882255", "#777777", "#44aa99", "#000000")
VALUES, FIELDS = "viridis", "magma"
_BY_ACTION = {
    "rest": ("#b8c2cc", "#e69f00"),
    "divide": ("#009e73",),
    "move": ("#56b4e9",),
    "die": ("#cc79a7", "#882255"),
}


def rgb(colors: Iterable[str]) -> Array:
    return np.array([list(bytes.fromhex(color[1:])) for color in colors], np.uint8).reshape(-1, 3)


def line_color(number: int) -> str:
    """Strong colors, then their pale twins."""
    return LINES[number % len(LINES)] + "80" * (number // len(LINES) % 2)


def type_colors(scenario: dict[str, Any]) -> dict[str, str]:
    types = scenario["types"].items()
    return {name: kind.get("color", CELLS[n % len(CELLS)]) for n, (name, kind) in enumerate(types)}


def phenotype_colors(scenario: dict[str, Any]) -> dict[str, str]:
    """An action has the same color in every scenario, as far as its colors go round."""
    types = scenario["types"].values()
    actions = {name: it["action"] for kind in types for name, it in kind["phenotypes"].items()}
    colors: dict[str, str] = {}
    for action, shades in _BY_ACTION.items():
        colors |= dict(zip((name for name in actions if actions[name] == action), shades, strict=False))
    spare = [color for color in CELLS if color not in colors.values() and color != "#999999"]
    others = [name for name in actions if name not in colors]
    colors |= {name: spare[n % len(spare)] for n, name in enumerate(others)}
    return {name: colors[name] for name in actions}


def ramp(values: Array, limits: tuple[float, float], name: str) -> Array:
    from matplotlib import colormaps

    low, high = limits
    colors: Array = colormaps[name]((values - low) / (high - low or 1), bytes=True)[..., :3]
    colors[np.isnan(values)] = rgb([NO_VALUE])
    return colors


def scattered(numbers: Array) -> Array:
    """A color for each whole number, far from those of the next numbers."""
    hue, light = (numbers * 0.6180339887498949) % 1, (numbers * 0.7548776662466927) % 1
    waves = np.cos(2 * np.pi * (hue[:, None] + np.array([0, 1 / 3, 2 / 3])))
    return np.asarray(255 * (0.42 + 0.3 * light[:, None] + 0.28 * waves), np.uint8)
