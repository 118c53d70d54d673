"""Dose-response curves: y = saturated + (untreated - saturated) / (1 + (dose / IC50)^hill)."""

from typing import Any

import numpy as np
from scipy import optimize, special, stats

from tissue.kernels import Array
from tissue.studies.sweeping.design import MIN_DOSES

MIN_R2 = 0.5


def hill(doses: Array, untreated: float, saturated: float, log_ic50: float, slope: float) -> Array:
    with np.errstate(divide="ignore"):
        return np.asarray(
            saturated + (untreated - saturated) * special.expit(slope * (log_ic50 - np.log(doses)))
        )


def fit_response(doses: Array, values: Array) -> dict[str, Any]:
    """`ic50` is halfway between the two plateaus, and `absolute_ic50` where the untreated value is halved.

    Neither is given if it lies beyond the doses tried.
    """
    if len(np.unique(doses)) < MIN_DOSES or np.ptp(values) == 0:
        return {"note": "no response" if len(np.unique(doses)) >= MIN_DOSES else "too few doses have a value"}
    least, most, size = doses[doses > 0].min(), doses.max(), np.abs(values).max()
    ends = [values[doses == it].mean() / size for it in (doses.min(), most)]
    floor = 0.0 if values.min() >= 0 else -np.inf  # counts and sizes have no plateau below zero
    bounds = [floor, floor, np.log(least) - 10, 0.05], [np.inf, np.inf, np.log(most) + 10, 30]
    fits = [
        optimize.least_squares(
            lambda it: hill(doses, *it) - values / size, [*ends, middle, 1.0], bounds=bounds
        )
        for middle in np.linspace(np.log(least), np.log(most), 3)
    ]
    best = min(fits, key=lambda it: it.cost)
    untreated, saturated, log_ic50, slope = best.x
    r2 = 1 - 2 * best.cost / (values / size).var() / len(values)
    row = {"hill": slope, "untreated": untreated * size, "saturated": saturated * size, "r2": r2}
    row["midpoint"] = ic50 = np.exp(log_ic50)
    if r2 < MIN_R2:
        return row | {"note": "no clear response of this shape"}
    if 0 <= saturated < untreated / 2:
        absolute = ic50 * (untreated / (untreated - 2 * saturated)) ** (1 / slope)
        row["absolute_ic50"] = absolute if least <= absolute <= most else np.nan
    if not least <= ic50 <= most:
        return row | {"note": f"the IC50 is {'below' if ic50 < least else 'above'} the doses tried"}
    if (freedom := len(values) - 4) > 0:
        variance = np.linalg.pinv(best.jac.T @ best.jac)[2, 2] * 2 * best.cost / freedom
        reach = min(stats.t.ppf(0.975, freedom) * np.sqrt(variance), 50)
        row |= {"ic50_low": ic50 * np.exp(-reach), "ic50_high": ic50 * np.exp(reach)}
    return row | {"ic50": ic50}
