"""The parts of a report, and charts in its style. Margins are fixed, as fitting them is slow."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from tissue.views.colors import INK, MUTED, RULE

WIDTH, HEIGHT = 4.2, 2.7  # inches, without the legend
MAX_CHARTS = 24  # of one kind
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tissue",
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.color": INK,
    "axes.edgecolor": "#9aa1a9",
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.xmargin": 0,
    "grid.color": RULE,
    "grid.linewidth": 0.5,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "lines.linewidth": 1.8,
}


class Chart(NamedTuple):
    """`name` is its file name when it is saved. `image` is SVG, unless `kind` says "png"."""

    name: str
    image: bytes
    caption: str = ""
    wide: bool = False
    kind: str = "svg"


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Section(NamedTuple):
    """What `Scenario.report_sections` returns a list of. All text is plain."""

    title: str
    text: str
    items: Sequence[Chart | Table]


def packed(sections: Sequence[Section]) -> list[Any]:
    """Sections of SVG charts, as plain values for JSON."""
    return [
        [title, text, [[it.name, it.image.decode(), it.caption] for it in items if isinstance(it, Chart)]]
        for title, text, items in sections
    ]


def unpacked(sections: list[Any]) -> list[Section]:
    return [
        Section(title, text, [Chart(name, image.encode(), caption) for name, image, caption in items])
        for title, text, items in sections
    ]


@contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE):
        yield


def plain(text: str) -> str:
    """Matplotlib reads text between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def tick_label(value: float, _: object = None) -> str:
    return (f"{value:,.0f}" if 1000 <= abs(value) < 1e6 and value % 1 == 0 else f"{value:.6g}").replace(
        "-", "−"
    )


def axes(title: str, x: str, y: str, *, grid: bool = True, right: float = 0.2) -> Axes:
    figure = Figure(figsize=(WIDTH, HEIGHT))
    left, bottom, top = 0.85, 0.5, 0.35
    panel = figure.add_axes(
        (left / WIDTH, bottom / HEIGHT, 1 - (left + right) / WIDTH, 1 - (bottom + top) / HEIGHT)
    )
    figure.text(0.02, 1 - 0.18 / HEIGHT, plain(title), size=11, weight="bold")
    for axis, text, place in ((panel.xaxis, x, (0.5, -0.16)), (panel.yaxis, y, (-0.215, 0.5))):
        axis.set_label_text(plain(text))
        axis.set_label_coords(*place)
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(tick_label))
    if grid:
        panel.yaxis.grid(True)
    return panel


def from_zero(panel: Axes) -> None:
    """Take zero into the vertical axis, with room above for a line that is level."""
    panel.set_ylim(min(0, panel.dataLim.y0), 1.05 * max(0, panel.dataLim.y1) or 1)


def svg(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tissue"}):
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return buffer.getvalue()


def chart(name: str, panel: Axes, legend: Sequence[Any] = (), caption: str = "") -> Chart:
    """The figure grows downward by the rows that its legend needs."""
    figure = panel.figure
    assert isinstance(figure, Figure)
    if legend:
        labels = [plain(handle.get_label()) for handle in legend]
        columns = max(1, min(len(legend), int(WIDTH / (0.42 + 0.072 * max(map(len, labels))))))
        extra = 0.08 + 0.2 * -(-len(legend) // columns)
        figure.set_figheight(total := HEIGHT + extra)
        for each in figure.axes:
            left, bottom, width, height = each.get_position(original=True).bounds
            each.set_position((left, (bottom * HEIGHT + extra) / total, width, height * HEIGHT / total))
        figure.texts[0].set_y(1 - 0.18 / total)
        spacing: Any = {"handlelength": 1.2, "columnspacing": 1.1, "handletextpad": 0.5, "borderaxespad": 0.1}
        figure.legend(legend, labels, loc="lower center", ncols=columns, frameon=False, fontsize=9, **spacing)
    return Chart(name, svg(figure), caption)
