"""The legend as an image, written from the top down. In the window its lines are also the controls."""

import math
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tissue.views.colors import ACCENT, INK, MUTED, RULE, ramp
from tissue.views.scene import Entry, Scale, Scene

WIDTH, PAD = 320, 18  # in units, which `zoom` turns to pixels
_FAINT, _CHIP = "#b5bac1", "#e9edf2"


class Hit(NamedTuple):
    """A box in pixels, and what to call with how far along it the pointer is."""

    name: str
    box: tuple[float, float, float, float]
    act: Callable[[float], None]
    drags: bool = False


@cache
def font(size: float, *, bold: bool = False) -> ImageFont.FreeTypeFont:
    """Matplotlib's, which has µ and Greek. Importing Matplotlib to ask for it would take longer."""
    home = Path(str(getattr(find_spec("matplotlib"), "origin", ""))).parent
    return ImageFont.truetype(home / "mpl-data/fonts/ttf" / f"DejaVuSans{'-Bold' * bold}.ttf", size)


@lru_cache(maxsize=2048)
def _lettering(text: str, size: float, bold: bool, anchor: str) -> tuple[Image.Image, int, int]:
    """Setting type is most of a sheet's cost, and most words come again in the next frame."""
    left, top, right, bottom = map(int, font(size, bold=bold).getbbox(text, anchor=anchor))
    mask = Image.new("L", (right - left + 1, bottom - top + 1))
    ImageDraw.Draw(mask).text((-left, -top), text, 255, font(size, bold=bold), anchor)
    return mask, left, top


class Sheet:
    def __init__(self, height: int, zoom: float = 1.0, top: float = 0.0, paper: str = "white") -> None:
        self.image = Image.new("RGB", (round(WIDTH * zoom), height), paper)
        self._draw, self._zoom, self.y = ImageDraw.Draw(self.image), zoom, top
        self.hits: list[Hit] = []

    def _box(self, left: float, top: float, right: float, bottom: float) -> tuple[int, int, int, int]:
        zoom = self._zoom
        return round(left * zoom), round(top * zoom), round(right * zoom), round(bottom * zoom)

    def _text(
        self, x: float, y: float, text: str, size: float, color: str, anchor: str = "lm", bold: bool = False
    ) -> None:
        mask, left, top = _lettering(text, size * self._zoom, bold, anchor)
        self.image.paste(color, (round(x * self._zoom) + left, round(y * self._zoom) + top), mask)

    def line(self, text: str, size: float = 13, color: str = MUTED, *, bold: bool = False) -> None:
        self._text(PAD, self.y + 0.75 * size, _fitted(text, size, WIDTH - 2 * PAD), size, color, bold=bold)
        self.y += 1.5 * size

    def heading(self, text: str) -> None:
        self.y += 12
        self.line(text.upper(), 10.5, MUTED, bold=True)
        self.y += 2

    def entry(self, entry: Entry, *, on: bool, act: Callable[[float], None] | None = None) -> None:
        middle, ink = self.y + 12, INK if on else _FAINT
        if entry.tube:
            bar = self._box(PAD, middle - 3, PAD + 19, middle + 3)
            self._draw.rounded_rectangle(bar, 3 * self._zoom, entry.color if on else _FAINT)
        elif on and not entry.color:
            self._text(PAD + 10, middle, "✓", 16, MUTED, "mm")
        else:
            self._text(PAD + 10, middle - 2, "●" if on else "○", 22, entry.color if on else _FAINT, "mm")
        self._text(PAD + 30, middle, _fitted(entry.label, 15, WIDTH - 2 * PAD - 105), 15, ink)
        self._text(WIDTH - PAD, middle, entry.count_text, 14, MUTED if on else _FAINT, "rm")
        if act:
            self.hits.append(Hit(entry.name, self._box(0, self.y, WIDTH, self.y + 24), act))
        self.y += 25

    def scale(self, scale: Scale) -> None:
        self.y += 8
        self.line(scale.title, 13, INK)
        left, top, right, bottom = self._box(PAD, self.y + 2, WIDTH - PAD, self.y + 14)
        shades = ramp(np.linspace(0, 1, right - left), (0, 1), scale.colormap)
        self.image.paste(Image.fromarray(np.tile(shades, (bottom - top, 1, 1))), (left, top))
        low, high = scale.limits
        for share, anchor in ((0, "lm"), (0.5, "mm"), (1, "rm")):
            x = PAD + share * (WIDTH - 2 * PAD)
            self._text(x, self.y + 25, number(low + share * (high - low)), 12, MUTED, anchor)
        self.y += 34

    def legend(self, scene: Scene, toggle: Callable[[str], None] | None = None) -> None:
        """Without a `toggle`, what is hidden is left out."""
        for title, entries in (("Layers", scene.layers), ("Phenotypes", scene.phenotypes)):
            if entries := [it for it in entries if toggle or it.name not in scene.look.hidden]:
                self.heading(title)
            for entry in entries:
                act = toggle and partial(_click, toggle, entry.name)
                self.entry(entry, on=entry.name not in scene.look.hidden, act=act)
        for scale in scene.scales:
            self.scale(scale)

    def ruler(self, um_per_pixel: float) -> None:
        """The projection is parallel, so one bar holds for the whole picture."""
        longest = 0.7 * WIDTH * self._zoom * um_per_pixel
        length = max(
            bar for step in (1, 2, 5) if (bar := step * 10 ** math.floor(math.log10(longest))) <= longest
        )
        end = PAD + length / um_per_pixel / self._zoom
        self._draw.rectangle(self._box(PAD, self.y + 18, end, self.y + 21), INK)
        self._text(end + 8, self.y + 19, f"{length:g} µm", 13, INK)
        self.y += 32

    def scrollbar(self, scrolled: float) -> None:
        """Last of all, if the lines run past the bottom."""
        height = self.image.height
        if (share := height / (self.y + scrolled + 10)) < 1:
            self._draw.rectangle(
                (WIDTH - 6, scrolled * share, WIDTH - 3, (scrolled + height) * share), _FAINT
            )

    def chips(self, group: str, options: Iterable[str], chosen: str, choose: Callable[[str], None]) -> None:
        x = float(PAD)
        for option in options:
            text = _fitted(option, 12, WIDTH - 2 * PAD - 14)
            if x + (width := _length(text, 12) + 14) > WIDTH - PAD:
                x, self.y = PAD, self.y + 25
            box, on = self._box(x, self.y, x + width, self.y + 20), option == chosen
            self._draw.rounded_rectangle(box, 4 * self._zoom, ACCENT if on else _CHIP)
            self._text(x + 7, self.y + 10, text, 12, "white" if on else INK)
            self.hits.append(Hit(f"{group} {option}", box, partial(_click, choose, option)))
            x += width + 5
        self.y += 25

    def button(self, name: str, glyph: str, act: Callable[[], None]) -> None:
        """At the left of the line, which a slider then completes."""
        box = self._box(PAD, self.y, PAD + 30, self.y + 26)
        self._draw.rounded_rectangle(box, 5 * self._zoom, ACCENT)
        self._text(PAD + 15, self.y + 13, glyph, 13, "white", "mm")
        self.hits.append(Hit(name, box, lambda _: act()))

    def slider(
        self, name: str, share: float, text: str, slide: Callable[[float], None], left: float = 8
    ) -> None:
        start, end, middle = PAD + left, WIDTH - PAD - 74, self.y + 13
        knob = start + min(max(share, 0), 1) * (end - start)
        self._draw.rectangle(self._box(start, middle - 1, end, middle + 2), RULE)
        self._draw.rectangle(self._box(start, middle - 1, knob, middle + 2), ACCENT)
        self._text(knob, middle - 1, "●", 21, ACCENT, "mm")
        self._text(WIDTH - PAD, middle, text, 12, MUTED, "rm")
        self.hits.append(Hit(name, self._box(start, self.y, end, self.y + 26), slide, drags=True))
        self.y += 28


def _click(choose: Callable[[str], None], name: str, _: float) -> None:
    choose(name)


def number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"


@lru_cache(maxsize=2048)
def _length(text: str, size: float) -> float:
    return font(size).getlength(text)


def _fitted(text: str, size: float, room: float) -> str:
    while _length(text, size) > room:
        text = text[:-2] + "…"
    return text
