"""How well the data pin down each parameter, from the curvature of the loss at the best point."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from tissue.kernels import Array
from tissue.studies.fitting.misfit import Misfit
from tissue.studies.fitting.problem import Problem
from tissue.studies.fitting.search import LeastSquares

TRADE_OFF = 0.95
SEEDS = 6
_BOUNDS = 1.0  # the information in the bounds alone


def covariance(search: LeastSquares, misfit: Misfit, point: Array, noisy: bool) -> tuple[Array, int]:
    """In the unit cube, with its degrees of freedom."""
    (residuals,) = search.residuals(point[None])
    weights = misfit.weights(residuals)
    slopes = [search.slopes(point, 0.1 if noisy else 1e-3, repeat)[0] for repeat in range(1 + noisy)]
    first, second = slopes[0] * weights[:, None], slopes[-1] * weights[:, None]
    # Noise in a slope would pass for information. It is not shared by two seeds, so their product drops it.
    sizes, directions = np.linalg.eigh((first.T @ second + second.T @ first) / 2)
    chance = (((first - second) @ directions) ** 2).sum(axis=0) / math.sqrt(len(residuals))
    rows, size = int(misfit.counts.sum()), len(point)
    information = np.maximum(sizes - chance, 0) * (rows > size)
    # Where the curve misses the means by more than the repeats explain, more repeats do not help.
    lack_of_fit = ((weights * residuals) ** 2).sum() / max(1, len(residuals) - size)
    inflation = max(lack_of_fit, rows / max(1, rows - size))
    spread = directions / (information / inflation + _BOUNDS) @ directions.T
    # On other seeds the best point would lie elsewhere, by about one Gauss-Newton step.
    others = np.array([search.residuals(point[None], repeat)[0] for repeat in range(SEEDS if noisy else 1)])
    if len(others := others[np.isfinite(others).all(axis=1)]) > 1:
        shifts = (others * weights) @ (first + second) / 2 / inflation @ spread
        spread = spread + np.cov(shifts.T)
    return spread, max(1, rows - size)


def parameter_table(problem: Problem, point: Array, spread: tuple[Array, int] | None) -> pd.DataFrame:
    rows = []
    for n, unknown in enumerate(problem.unknowns):
        span = unknown.span
        row: dict[str, Any] = {"parameter": unknown.label, "key": " ".join(unknown.keys)}
        row |= {"value": span.number(point[n]), "unit": span.unit, "low": span.low, "high": span.high}
        if spread:
            errors = np.sqrt(np.diag(spread[0]))
            reach = stats.t.ppf(0.975, spread[1]) * errors[n]
            ends = np.clip([point[n] - reach, point[n] + reach], 0, 1)
            low, high = (float(f"{span.number(end):.6g}") for end in ends)
            tight = high - low < 0.5 * abs(row["value"]) and 2 * reach < 0.5
            pinned = "no" if reach > 0.5 else "well" if tight else "loosely"
            if pinned != "no" and min(point[n], 1 - point[n]) < 1e-3:
                pinned = "at a bound"
            correlations = np.abs(spread[0][n]) / errors / errors[n] * (np.arange(len(point)) != n)
            rivals = [problem.unknowns[m].label for m in np.flatnonzero(correlations > TRADE_OFF)]
            row |= {
                "ci95_low": low,
                "ci95_high": high,
                "pinned": pinned,
                "trades_off_with": "; ".join(rivals),
            }
        rows.append(row)
    return pd.DataFrame(rows)
