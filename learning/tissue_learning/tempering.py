"""Draws from a posterior with several modes, by sequential Monte Carlo."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Density = Callable[[Array], Array]

MAX_STAGES = 60


def resample(weights: Array, rng: np.random.Generator) -> Array:
    """As many places as there are weights, each in proportion to its own (systematic resampling)."""
    total = np.cumsum(weights)
    marks = (np.arange(len(weights)) + rng.random()) / len(weights) * total[-1]
    return np.asarray(np.searchsorted(total, marks).clip(max=len(weights) - 1))


def temper(draws: Array, prior: Density, likelihood: Density, rng: np.random.Generator, moves: int) -> Array:
    """Turn draws from the prior, one a column, into draws from the posterior. Densities are logs.

    The likelihood's power rises from 0 to 1 in steps that keep half of the effective draws. After each,
    every draw takes `moves` Metropolis steps along the difference of two others, in some coordinates.
    """
    size, count = draws.shape
    before, fit, power, reach = prior(draws), likelihood(draws), 0.0, 0.5
    for stage in range(MAX_STAGES):
        step = 1 - power
        while True:
            weights = np.exp(step * (fit - fit.max()))
            if (
                weights.sum() ** 2 >= count / 2 * (weights @ weights)
                or stage == MAX_STAGES - 1
                or step < 1e-9
            ):
                break
            step *= 0.7
        power, kept = power + step, resample(weights, rng)
        draws, before, fit = draws[:, kept], before[kept], fit[kept]
        done = power > 1 - 1e-12
        for _ in range(3 * moves if done else moves):
            one, other = rng.integers(count, size=(2, count))
            changed = rng.random((size, count)) < rng.choice([0.12, 0.3, 1.0], count, p=[0.5, 0.35, 0.15])
            length = reach * np.exp(rng.standard_normal(count)) / np.sqrt(changed.sum(axis=0).clip(1))
            trial = draws + changed * length * (draws.take(one, axis=1) - draws.take(other, axis=1))
            new_before, new_fit = prior(trial), likelihood(trial)
            taken = new_before - before + power * (new_fit - fit) > -rng.standard_exponential(count)
            draws = np.where(taken, trial, draws)
            before, fit = np.where(taken, new_before, before), np.where(taken, new_fit, fit)
            reach *= np.exp(taken.mean() - 0.4)
        if done:
            break
    return draws
