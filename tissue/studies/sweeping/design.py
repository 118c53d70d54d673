"""Which runs a sweep consists of."""

import itertools
import math
import re
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tissue.errors import ScenarioError, TissueError, blame, suggest
from tissue.scenario.loading import Table, parse_override, plain
from tissue.scenario.paths import look_up
from tissue.studies.spans import Span, as_numbers

MAX_RUNS = 200_000
MIN_DOSES = 4
METHODS = ("lhs", "sobol", "saltelli")
_RANGE = re.compile(r"\s*([-+.\d][^,:]*?)\.\.([^,:]+?)((?::[^:]*)*)")


class Point(NamedTuple):
    """One set of values. `level` numbers its listed values, and `sample` its sampled ones."""

    values: dict[str, Any]
    level: int
    sample: int


def _values(text: str) -> list[Any]:
    whole = parse_override(f"key=[{text}]")[1]
    return whole if isinstance(whole, list) else [parse_override(f"key={it}")[1] for it in text.split(",")]


def _axis(given: Any, present: Any) -> list[Any] | Span:
    """From a list, or from text: `A,B,C`, or `LOW..HIGH` with `:log` and `:POINTS` as options."""
    if isinstance(given, str) and (found := _RANGE.fullmatch(given[:300])):
        options = [it.strip().lower() for it in found[3].split(":")[1:]]
        counts = [int(it) for it in options if it.isdecimal()]
        if len(counts) > 1 or len(counts) + options.count("log") < len(options):
            raise ValueError(
                f"'{given}' is not a range. Write one like 0.1..10, 0.1..10:log or 0.1..10:log:5"
            )
        span = Span.between(found[1], found[2], log="log" in options, present=present)
        if not counts:
            return span
        if not 2 <= counts[0] <= MAX_RUNS:
            raise ValueError(f"a range takes 2 to {MAX_RUNS:,} points")
        return list(dict.fromkeys(span.value(share) for share in np.linspace(0, 1, counts[0]).tolist()))
    values = (
        _values(given)
        if isinstance(given, str)
        else plain(list(given) if isinstance(given, range) else given)
    )
    if not isinstance(values, list) or not values or "" in values:
        raise ValueError("give a list of values like 1,2,5, or a range like 1..5")
    if len(set(map(repr, values))) < len(values):
        raise ValueError("a value is listed twice. Use --replicates to repeat runs")
    return values


class Design:
    """Every combination of the `listed` values, with each sample of the `ranges`, on each seed."""

    def __init__(
        self, vary: Mapping[str, Any], table: Table, *, samples: int | None, method: str, replicates: int
    ) -> None:
        axes = {}
        for key, given in vary.items():
            with blame(key):
                axes[key] = _axis(given, look_up(table, key))
        self.method, self.keys = method, [key for key in axes if key != "seed"]
        self.ranges = {key: axis for key, axis in axes.items() if isinstance(axis, Span)}
        self.listed = {key: axis for key, axis in axes.items() if isinstance(axis, list) and key != "seed"}
        seeds = axes.get("seed") or range(table["seed"], table["seed"] + replicates)
        if "seed" in axes and (isinstance(seeds, Span) or replicates > 1):
            raise ScenarioError("seed", "list the seeds like 1,2,3, or use --replicates, but not both.")
        self._check(samples, replicates, len(seeds))
        self.seeds = list(seeds)
        self.shares = self._sample(samples or 1, table["seed"] % 2**32)
        drawn = [
            {key: span.value(share) for (key, span), share in zip(self.ranges.items(), row, strict=True)}
            for row in self.shares.tolist()
        ]
        self.levels = [
            dict(zip(self.listed, it, strict=True)) for it in itertools.product(*self.listed.values())
        ]
        self.points = [
            Point({key: (level | values)[key] for key in self.keys}, number, sample)
            for number, level in enumerate(self.levels)
            for sample, values in enumerate(drawn)
        ]

    def _check(self, samples: int | None, replicates: int, seeds: int) -> None:
        if self.method not in METHODS:
            raise TissueError(f"'{self.method}' is not a method of sampling. {suggest(self.method, METHODS)}")
        if replicates < 1 or (samples is not None and samples < 2):
            raise TissueError("a sweep takes at least 1 replicate, and at least 2 samples of a range.")
        if self.ranges and samples is None:
            problem = "a range is sampled with --samples N. For N even steps instead, write LOW..HIGH:N."
            raise ScenarioError(next(iter(self.ranges)), problem)
        if samples and not self.ranges:
            raise TissueError("--samples needs a range to sample, like --vary KEY=0.1..10.")
        each = len(self.ranges) + 2 if self.ranges and self.method == "saltelli" else 1
        if (runs := math.prod(map(len, self.listed.values())) * (samples or 1) * each * seeds) > MAX_RUNS:
            raise TissueError(f"{runs:,} runs are past the limit of {MAX_RUNS:,} for one sweep. Split it.")

    @property
    def problem(self) -> dict[str, Any]:
        """The unit cube, as SALib takes it."""
        return {
            "num_vars": len(self.ranges),
            "names": list(self.ranges),
            "bounds": [[0, 1]] * len(self.ranges),
        }

    def _sample(self, count: int, seed: int) -> Any:
        if not self.ranges:
            return np.zeros((1, 0))
        from scipy.stats import qmc

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The balance properties")  # the manual advises a power of 2
            if self.method == "saltelli":
                from SALib.sample import sobol

                return sobol.sample(self.problem, count, calc_second_order=False, seed=seed)
            return (qmc.Sobol if self.method == "sobol" else qmc.LatinHypercube)(
                len(self.ranges), seed=seed
            ).random(count)

    def dose(self, key: str | None) -> str | None:
        """The key of the dose-response curves: the one asked for, or else a listed one that names a dose."""
        numbers = {
            name: as_numbers(values) for name, values in self.listed.items() if len(values) >= MIN_DOSES
        }
        suited = [name for name, it in numbers.items() if it and min(it[0]) >= 0]
        if key is not None and key not in suited:
            problem = (
                f"needs a key that is varied over {MIN_DOSES} or more listed doses, which '{key}' is not"
            )
            raise TissueError(f"--dose {problem}. Add --vary {key}=0,1,3,10,30.")
        return key or next((name for name in suited if "dose" in name.lower()), None)

    def runs(self) -> Iterable[tuple[int, Point, int]]:
        """Each run's number, point and seed. More replicates add runs, and renumber none."""
        pairs = itertools.product(self.seeds, self.points)
        return ((number, point, seed) for number, (seed, point) in enumerate(pairs, 1))
