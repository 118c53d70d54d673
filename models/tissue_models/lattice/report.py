"""What the cells learned, for `report.html`."""

import itertools
from typing import Any

import numpy as np
from matplotlib.patches import Patch

from tissue.kernels import Array
from tissue.lattice.schema import for_type
from tissue.reports import charts
from tissue.reports.charts import Chart, Section, Table
from tissue.results.run import Run
from tissue.views.colors import LINES, phenotype_colors, rgb, type_colors
from tissue.views.look import label
from tissue_learning.lookup import LEVELS
from tissue_learning.svr import KERNELS, Ensemble
from tissue_models.lattice.policy_file import read_policy
from tissue_models.lattice.settings import LearnedTissue

RESOLUTION, MAPS, MAX_TYPES = 96, 3, 12
REACH = 2.5  # widths from a threshold, where a rule has all but saturated
_SHADES = dict(zip(KERNELS, LINES, strict=False))


class Chooser:
    """One type's choice by its variables. Clocks are `held` at zero, others where rules ask least."""

    def __init__(self, settings: LearnedTissue, name: str, ensemble: Ensemble) -> None:
        self._ensemble, self.variables, rules = (
            ensemble,
            settings.variables(name),
            settings.rules_of(name).values(),
        )
        self._rules = [(it.variable, for_type(it.threshold, name), for_type(it.width, name)) for it in rules]
        phenotypes = settings.types[name].phenotypes
        strengths = [
            [sum(abs(side.get(key, 0)) for key in phenotypes) for side in (it.above, it.below)]
            for it in rules
        ]
        self.ranges: dict[str, tuple[float, float]] = {}
        self.held: dict[str, float] = {}
        for variable in dict.fromkeys(it.variable for it in rules):
            own = [
                (rule, both) for rule, both in zip(self._rules, strengths, strict=True) if rule[0] == variable
            ]
            ends = np.array([at + way * REACH * width for (_, at, width), _ in own for way in (1, -1)])
            signed = self.variables[variable].kind == "relative" or min(rule[1] for rule, _ in own) < 0
            ends = ends if signed else ends.clip(0)
            self.ranges[variable] = float(ends.min()), float(ends.max())
            if self.variables[variable].kind in ("timer", "counter"):
                self.held[variable] = 0.0
                continue
            terms = [(np.tanh((ends - at) / width), both) for (_, at, width), both in own]
            asked = sum(
                np.where(term > 0, above, below) * np.abs(term).round() for term, (above, below) in terms
            )
            # Of equally calm values, the one that is furthest from any threshold.
            clear = np.min([np.abs(term) for term, _ in terms], axis=0)
            self.held[variable] = float(ends[np.lexsort((-clear.round(1), asked + 1e3 * (clear < 0.5)))[0]])

    def choices(self, *varied: str) -> Array:
        """Over a grid with an axis for each of the `varied`. Terms are rounded as they are in a run."""
        lines = np.meshgrid(*(np.linspace(*self.ranges[name], RESOLUTION) for name in varied), indexing="ij")
        values = {name: np.full(lines[0].shape, it) for name, it in self.held.items()}
        values |= zip(varied, lines, strict=True)
        terms = np.column_stack(
            [np.tanh((values[name].ravel() - at) / width) for name, at, width in self._rules]
        )
        codes = np.rint(terms * LEVELS).astype(np.int8)
        _, first, which = np.unique(codes.view(f"V{codes.shape[1]}").ravel(), True, True)
        return self._ensemble.values(codes[first] / LEVELS).argmax(axis=1)[which].reshape(lines[0].shape)

    def title(self, variable: str) -> str:
        return charts.with_unit(variable, self.variables[variable].unit)


def _maps(settings: LearnedTissue, name: str, ensemble: Ensemble, palette: dict[str, str]) -> list[Chart]:
    """Over the pairs whose variables, each alone, bring about the most phenotypes between them."""
    chooser, phenotypes = Chooser(settings, name, ensemble), list(settings.types[name].phenotypes)
    found: list[Chart] = []
    brings = {variable: set(chooser.choices(variable).tolist()) for variable in chooser.ranges}
    pairs = list(itertools.combinations(brings, min(2, len(brings))))
    used: list[str] = []
    while pairs and len(found) < MAPS:
        pair = max(pairs, key=lambda it: len(brings[it[0]] | brings[it[-1]]) - 0.9 * sum(map(used.count, it)))
        pairs.remove(pair)
        used += pair
        chosen = chooser.choices(*pair).reshape(RESOLUTION, -1).T
        x, y = chooser.title(pair[0]), chooser.title(pair[1]) if len(pair) > 1 else ""
        panel = charts.axes(f"{label(name)} cells", x, y, grid=False)
        image = rgb(palette[it] for it in phenotypes)[chosen]
        extent = (*chooser.ranges[pair[0]], *chooser.ranges[pair[-1]])
        panel.imshow(image, origin="lower", extent=extent, aspect="auto", interpolation="none")
        panel.yaxis.set_visible(len(pair) > 1)
        legend = [Patch(color=palette[phenotypes[n]], label=phenotypes[n]) for n in np.unique(chosen)]
        held = ", ".join(
            f"{key} {value:.3g} {chooser.variables[key].unit}".strip()
            for key, value in chooser.held.items()
            if key not in pair
        )
        found.append(charts.chart("_".join(["map", name, *pair]), panel, legend, held and f"Held: {held}."))
    return found


def _curves(accounts: dict[str, Any], palette: dict[str, str]) -> Chart:
    panel = charts.axes("Learning curve", "sweep", "change in Q (RMS)")
    legend = [
        panel.plot(range(1, len(it["curve"]) + 1), it["curve"], color=palette[name], label=name)[0]
        for name, it in accounts.items()
    ]
    panel.set_ylim(bottom=0)
    return charts.chart("learning_curve", panel, legend)


def _fronts(accounts: dict[str, Any], palette: dict[str, str]) -> Chart:
    panel, markers = (
        charts.axes("NSGA-II fronts", "recall", "precision"),
        dict(zip(KERNELS, "os^", strict=True)),
    )
    for name, account in accounts.items():
        for kernel, front in account["fronts"].items():
            scores = ([it[key] for it in front] for key in ("recall", "precision"))
            panel.plot(
                *scores, markers[kernel], color=palette[name], mec="#444444", mew=0.5, ms=6, alpha=0.85
            )
    panel.margins(0.08)
    legend: list[Any] = [Patch(color=palette[name], label=name) for name in accounts]
    legend += [
        panel.plot([], [], shape, color="#777777", label=kernel)[0] for kernel, shape in markers.items()
    ]
    return charts.chart(
        "fronts", panel, legend, "The settings that no other beats on precision, recall and F."
    )


def _weights(accounts: dict[str, Any]) -> Chart:
    panel, start, legend = (
        charts.axes("Kernel weights", "weight", "", grid=False),
        np.zeros(len(accounts)),
        [],
    )
    for kernel in KERNELS:
        weights = [it["weights"].get(kernel, 0) for it in accounts.values()]
        legend.append(
            panel.barh(range(len(accounts)), weights, 0.6, start, color=_SHADES[kernel], label=kernel)
        )
        start = start + weights
    panel.set_yticks(range(len(accounts)), list(accounts))
    panel.invert_yaxis()
    return charts.chart("kernel_weights", panel, legend)


def learning_sections(settings: LearnedTissue, run: Run) -> list[Section]:
    if not (path := run.folder / "policy.npz").exists() or settings.policy.kind == "rules":
        return []
    policy = read_policy(path, settings)
    accounts = {name: it for name, it in policy.accounts.items() if "score" in it and settings.rules_of(name)}
    if not (accounts := dict(list(accounts.items())[:MAX_TYPES])):
        return []
    shades, palette = phenotype_colors(run.scenario), type_colors(run.scenario)
    maps = [it for name in accounts for it in _maps(settings, name, policy.ensembles[name], shades)]
    rows = [
        [
            name,
            f"{it['samples']:,}",
            *(f"{it['score'][key]:.3f}" for key in ("precision", "recall", "f_measure")),
        ]
        for name, it in accounts.items()
    ]
    scores = Table(["type", "transitions fitted", "precision", "recall", "F"], rows)
    text = "The phenotype of highest learned value, were every phenotype open to the cell."
    return [
        Section("What was learned", text, maps),
        Section(
            "Training",
            "",
            [_curves(accounts, palette), _fronts(accounts, palette), _weights(accounts), scores],
        ),
    ]
