"""Which new vessel regresses: that which has long been without flow, or without its survival factor."""

import numpy as np

from tissue.kernels import Array
from tissue.lattice.fields import Fields
from tissue.vessels.schema import Regression

SLACK = 1 - 1e-9  # a sum of time steps may round to just under the time that it stands for


def failing(nodes: Array, settings: Regression, fields: Fields, time_step: float) -> Array:
    """Advance each node's clocks, and return a mask of those whose time is up."""
    stagnation, withdrawal = settings.without_flow, settings.without_factor
    flowing, due = nodes["perfused"], np.zeros(len(nodes), bool)
    if stagnation:
        if stagnation.below is not None:
            flowing = nodes["parent"] | (nodes["flow"] >= stagnation.below)
        nodes["stagnant_h"] = (nodes["stagnant_h"] + time_step) * ~flowing
        due |= nodes["stagnant_h"] >= stagnation.after * SLACK
    if withdrawal:
        nodes["flowed_h"] += time_step * flowing
        immature = ~nodes["parent"] & (nodes["flowed_h"] < (withdrawal.matures_after or np.inf) * SLACK)
        low = fields.values[fields.index[withdrawal.field]][nodes["site"]] < withdrawal.below
        nodes["deprived_h"] = (nodes["deprived_h"] + time_step) * (immature & low)
        due |= nodes["deprived_h"] >= withdrawal.after * SLACK
    return due
