"""Two L-stable, stiffly accurate Rosenbrock methods. With M = I / (γ h) - J, stage s solves

    M k_s = f(y + Σ a_sj k_j) + Σ c_sj k_j / h

The new state is the last stage's argument plus its k, and that k estimates the error.
"""

from typing import NamedTuple

import numpy as np

from tissue.kernels import Array


class Method(NamedTuple):
    order: int
    gamma: float
    a: Array
    c: Array


def _lower(*rows: list[float]) -> Array:
    return np.array([row + [0.0] * (len(rows) - len(row)) for row in [[], *rows]], float)


# Sandu et al. (1997)
RODAS3 = Method(3, 0.5, _lower([0], [2, 0], [2, 0, 1]), _lower([4], [1, -1], [1, -1, -8 / 3]))

# Hairer and Wanner (1996)
_FIFTH = [1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950]
RODAS4 = Method(
    4,
    0.25,
    _lower(
        [1.544],
        [0.9466785280815826, 0.2557011698983284],
        [3.314825187068521, 2.896124015972201, 0.9986419139977817],
        _FIFTH,
        [*_FIFTH, 1],
    ),
    _lower(
        [-5.6688],
        [-2.430093356833875, -0.2063599157091915],
        [-0.1073529058151375, -9.594562251023355, -20.47028614809616],
        [7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160],
        [8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136, -6.058818238834054],
    ),
)


def method_for(tolerance: float) -> Method:
    """The higher order pays for its two further stages once steps are many."""
    return RODAS3 if tolerance > 1e-3 else RODAS4
