"""Means with 95% intervals, and differences between arms that met the same luck."""

import numpy as np
import pandas as pd
from scipy import stats

ARM = ["level", "controller"]


def with_interval(groups: "pd.api.typing.SeriesGroupBy", name: str) -> pd.DataFrame:
    """The mean of each group as `name`, with Student's interval. One value has none."""
    count, mean = groups.count(), groups.mean()
    reach = stats.t.ppf(0.975, (count - 1).where(count > 1)) * groups.std() / np.sqrt(count)
    return pd.DataFrame({name: mean, f"{name}_low": mean - reach, f"{name}_high": mean + reach})


def summarize(metrics: pd.DataFrame) -> pd.DataFrame:
    """A row for each arm and metric. `difference` is from the first arm, paired by seed and sample."""
    long = metrics.rename_axis(columns="metric").melt(ignore_index=False).reset_index()
    first = long[(long[ARM] == long[ARM].iloc[0]).all(axis=1)].set_index(["sample", "seed", "metric"])[
        "value"
    ]
    long["difference"] = long["value"] - long.join(first.rename("first"), on=first.index.names)["first"]
    groups = long.groupby([*ARM, "metric"], sort=False)
    table = pd.DataFrame({"runs": groups["value"].count(), "sd": groups["value"].std()})
    parts = table, with_interval(groups["value"], "mean"), with_interval(groups["difference"], "difference")
    return pd.concat(parts, axis=1).reset_index().sort_values("level", kind="stable")
