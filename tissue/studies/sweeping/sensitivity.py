"""Global sensitivity: the share of a metric's variance that is due to each sampled key."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from tissue.kernels import Array
from tissue.studies.sweeping.design import Design
from tissue.studies.sweeping.intervals import ARM

MIN_BLOCKS = 8
MIN_SAMPLES = 64  # below this, the first-order estimate is mostly noise


def _indices(design: Design, values: Array) -> dict[str, Any] | None:
    """A failed run costs its sample; in Saltelli's design, the whole block of samples that it belongs to."""
    from SALib.analyze import rbd_fast, sobol

    saltelli = design.method == "saltelli"
    blocks = values.reshape(-1, len(design.ranges) + 2 if saltelli else 1)
    whole = np.isfinite(blocks).all(axis=1)
    if whole.sum() < (MIN_BLOCKS if saltelli else MIN_SAMPLES) or np.ptp(blocks[whole]) == 0:
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a resample may be constant
        if saltelli:
            found = sobol.analyze(design.problem, blocks[whole].ravel(), calc_second_order=False, seed=1)
        else:
            found = rbd_fast.analyze(design.problem, design.shares[whole], values[whole], seed=1)
    names = {"S1": "first_order", "S1_conf": "first_order_ci95", "ST": "total", "ST_conf": "total_ci95"}
    columns = {name: found[key] for key, name in names.items() if key in found}
    return {"parameter": list(design.ranges), "samples": whole.sum()} | columns


def sensitivity(design: Design, metrics: pd.DataFrame) -> pd.DataFrame:
    """Of the replicates' mean, for each arm."""
    parts = []
    for (level, controller), part in metrics.groupby(ARM, sort=False):
        means = part.groupby("sample").mean().reindex(range(len(design.shares)))
        for name in means:
            if found := _indices(design, means[name].to_numpy()):
                parts.append(pd.DataFrame({"level": level, "controller": controller, "metric": name} | found))
    return pd.concat(parts) if parts else pd.DataFrame()
