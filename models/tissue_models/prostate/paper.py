"""The paper's fit: least squares on PSA, a Gaussian prior and penalties, by differential evolution.

cost = Σ (observed - model)² + ½ (p - mean)ᵀ covariance⁻¹ (p - mean) + Σ 10⁴ (1 - e) over slacks e < 0
"""

from typing import NamedTuple

import numpy as np

from tissue.draws import stream, uniform
from tissue.kernels import Array, kernel
from tissue_models.prostate.dynamics import HIGHEST, LOWEST, courses, slacks, steps
from tissue_models.prostate.prior import Prior
from tissue_models.prostate.records import Record

NOISE = 0.5**0.5  # the standard deviation, in ng/ml, at which the cost is minus the log posterior
PENALTY = 1e4
HEAVY_PENALTY = 1e16  # in the search, so that no misfit can pay for a broken constraint
MEMBERS = 64  # of an island
ROUNDS = [(10, 90), (4, 110), (1, 250)]  # islands, and their generations


class Problem(NamedTuple):
    gaps: Array
    treated: Array
    places: Array
    psa: Array
    mean: Array
    whitening: Array  # zero without a prior
    highest: Array


def pose(record: Record, prior: Prior | None) -> Problem:
    days, psa = record.measured
    mean, whitening = (
        (np.array(prior.mean), prior.whitening()) if prior else (np.zeros(13), np.zeros((13, 13)))
    )
    highest = HIGHEST.copy()
    highest[:3] = max(2 * psa.max(), 50)
    return Problem(*steps(days, record.switches, record.first_on), psa, mean, whitening, highest)


def fit(record: Record, prior: Prior | None, seed: int) -> tuple[Array, float]:
    """The best parameters, as one column, and their cost. Without a prior, this is plain least squares."""
    problem = pose(record, prior)
    # The cost has many basins. Islands each settle in one, and only the best islands go on.
    islands = list(np.random.default_rng(seed).random((ROUNDS[0][0], 13, MEMBERS)))
    for turn, (count, generations) in enumerate(ROUNDS):
        islands = [
            _evolve(problem, np.tile(genes, 2), stream(seed, n, f"round {turn}"), generations)
            for n, genes in enumerate(islands[:count])
        ]
        islands.sort(key=lambda genes: costs(_leader(genes, problem), problem, HEAVY_PENALTY)[0])
    best = _leader(islands[0], problem)
    return best, float(costs(best, problem, PENALTY)[0])


def _leader(genes: Array, problem: Problem) -> Array:
    return np.asarray(_unwarp(genes[:, :1].copy(), problem.highest))


@kernel
def costs(parameters: Array, problem: Problem, penalty: float) -> Array:
    states, slack = courses(parameters, problem.gaps, problem.treated), slacks(parameters)
    total, score = np.zeros(parameters.shape[1]), np.empty(parameters.shape[1])
    for k in range(problem.psa.size):
        x, seen = states[problem.places[k]], problem.psa[k]
        for n in range(total.size):
            total[n] += (x[0, n] + x[1, n] + x[2, n] - seen) ** 2
    for i in range(13):
        score.fill(0)
        for j in range(i + 1):
            weight, mean = problem.whitening[i, j], problem.mean[j]
            for n in range(total.size):
                score[n] += weight * (parameters[j, n] - mean)
        for n in range(total.size):
            total[n] += score[n] ** 2 / 2
    for n in range(total.size):
        for i in range(len(slack)):
            if slack[i, n] < 0:
                total[n] += penalty * (1 - slack[i, n])
        if not total[n] < 1e300:
            total[n] = 1e300
    return total


@kernel
def _unwarp(genes: Array, highest: Array) -> Array:
    """Genes in [0, 1] as parameters. The cube spreads out what matters: amounts near 0, factors near 1."""
    parameters = np.empty_like(genes)
    for i in range(13):
        low, high = LOWEST[i], highest[i]
        for n in range(genes.shape[1]):
            value = (
                1 + 0.2 * (2 * genes[i, n] - 1) ** 3 if low == 0.8 else low + (high - low) * genes[i, n] ** 3
            )
            parameters[i, n] = min(max(value, low), high)
    return parameters


@kernel
def _evolve(problem: Problem, genes: Array, key: int, generations: int) -> Array:
    """Current-to-best differential evolution with an archive and adaptive steps (JADE).

    The second half of `genes` is the archive. Returns the first half, evolved, with the best first.
    """
    size = genes.shape[1] // 2
    trial = np.empty((13, size))
    scores, step, usual_step = np.full(size, np.inf), np.empty(size), 0.6
    for generation in range(generations):
        elite = _best(scores, max(2, size // 6))
        for n in range(size):
            draw = 3 * (generation * size + n)
            spread = uniform(key, draw, 0) + uniform(key, draw, 1) - 1
            step[n] = f = min(max(usual_step + 0.4 * spread, 0.1), 1.0)
            best = elite[int(uniform(key, draw, 2) * elite.size)]
            one, other = int(uniform(key, draw, 3) * size), int(uniform(key, draw, 4) * 2 * size)
            crossover = 1.0 if uniform(key, draw, 5) < 0.6 else 0.8
            for i in range(13):
                own = genes[i, n]
                gene = own + f * (genes[i, best] - own + genes[i, one] - genes[i, other])
                gene = own / 2 if gene < 0 else (own + 1) / 2 if gene > 1 else gene
                kept = not generation or (
                    crossover < 1 and uniform(key, draw + 1 + i // 8, i % 8) > crossover
                )
                trial[i, n] = own if kept else gene
        tried, wins, squares = costs(_unwarp(trial, problem.highest), problem, HEAVY_PENALTY), 0.0, 0.0
        for n in range(size):
            if tried[n] <= scores[n]:
                scores[n], wins, squares = tried[n], wins + step[n], squares + step[n] ** 2
                for i in range(13):
                    genes[i, size + n], genes[i, n] = genes[i, n], trial[i, n]
        if wins:
            usual_step += 0.1 * (squares / wins - usual_step)
    for n, member in enumerate(_best(scores, size)):
        for i in range(13):
            trial[i, n] = genes[i, member]
    return trial


@kernel
def _best(scores: Array, count: int) -> Array:
    """The places of the lowest scores. `argsort` would take longer to compile than all the rest."""
    left, places = scores.copy(), np.zeros(count, np.int64)
    for k in range(count):
        for n in range(left.size):
            if left[n] < left[places[k]]:
                places[k] = n
        left[places[k]] = np.inf
    return places
