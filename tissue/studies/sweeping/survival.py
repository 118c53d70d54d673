"""Kaplan-Meier curves of the declared events."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from tissue.scenario.loading import changed
from tissue.scenario.paths import look_up
from tissue.scenario.units import convert
from tissue.studies.sweeping.design import Design
from tissue.studies.sweeping.folder import run_folder
from tissue.studies.sweeping.intervals import ARM, with_interval

PAIR = ["event", "sample", "seed", "patient"]


def follow_up(folder: Path, design: Design, table: dict[str, Any], runs: pd.MultiIndex) -> pd.DataFrame:
    """A row for each patient and event: its `time` if it was `observed`, or else when follow-up ended.

    That is at the run's end, or at an event that stops the patient.
    """
    parts, unit, samples = [], table["time_unit"], len(design.shares)
    in_unit = cache(lambda text: convert(text, unit))
    for number, level, sample, seed in runs.droplevel("controller").unique():
        own = changed(table, design.points[level * samples + sample].values)
        patients = pd.read_csv(folder / run_folder(number) / "patients.csv", converters={"controller": str})
        columns = [patients[f"{name}_time_{own['time_unit']}"].to_numpy(float) for name in own["events"]]
        times = np.array(columns) * in_unit(f"1 {own['time_unit']}")
        stopping = [look_up(own, f"events.{name}.then") == "stop" for name in own["events"]]
        ends = np.fmin.reduce(times[stopping], axis=0, initial=in_unit(own["duration"]))
        arms, seen = patients["controller"].to_numpy(object), ~np.isnan(times)
        who = level, arms if len(set(arms)) > 1 else "", sample, seed, patients["patient"].to_numpy()
        events = np.array(list(own["events"]), object)[:, None]
        parts.append(np.broadcast_arrays(*who, events, np.where(seen, times, ends), seen))
    # One frame for all: making one for each run would take longer than reading its file.
    names = [*ARM, "sample", "seed", "patient", "event", "time", "observed"]
    return pd.DataFrame(
        {name: np.concatenate([it[n].ravel() for it in parts]) for n, name in enumerate(names)}
    )


def _curve(patients: pd.DataFrame) -> pd.DataFrame:
    """With Greenwood's variance on the log-log scale, which keeps the interval between 0 and 1."""
    counts = patients.groupby("time")["observed"].agg(events="sum", leaving="count")
    if counts.index[0] > 0:
        counts = counts.reindex([0.0, *counts.index], fill_value=0)
    events, at_risk = counts["events"], counts["leaving"][::-1].cumsum()[::-1]
    free = (1 - events / at_risk).cumprod()
    with np.errstate(all="ignore"):
        spread = np.sqrt((events / at_risk / (at_risk - events)).cumsum()) / -np.log(free)
        low, high = (free ** np.exp(sign * stats.norm.ppf(0.975) * spread) for sign in (1, -1))
    columns = {
        "at_risk": at_risk,
        "events": events,
        "censored": counts["leaving"] - events,
        "event_free": free,
    }
    return pd.DataFrame(columns | {"event_free_low": low, "event_free_high": high}).rename_axis("time")


def kaplan_meier(patients: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The curves, and for each arm the median and its `gain` in event-free time over the first arm.

    A patient is compared with the same one in the first arm, for as long as neither was censored.
    """
    keys = ["event", *ARM]
    curves = pd.concat({key: _curve(part) for key, part in patients.groupby(keys, sort=False)}, names=keys)
    first = patients[(patients[ARM] == patients[ARM].iloc[0]).all(axis=1)]
    pairs = patients.merge(first[[*PAIR, "time", "observed"]], "left", PAIR, suffixes=("", "_first"))
    horizon = np.minimum(
        *(pairs[f"time{it}"].mask(pairs[f"observed{it}"].eq(True), np.inf) for it in ("", "_first"))
    )
    pairs["gain"] = np.minimum(pairs["time"], horizon) - np.minimum(pairs["time_first"], horizon)
    groups = pairs.assign(later=pairs["gain"] > 0, earlier=pairs["gain"] < 0).groupby(keys, sort=False)
    curves = curves.reset_index()
    table = groups["observed"].agg(patients="count", events="sum")
    table["median"] = curves[curves["event_free"] <= 0.5 + 1e-12].groupby(keys)["time"].min()
    parts = table, with_interval(groups["gain"], "gain"), groups[["later", "earlier"]].sum()
    return curves, pd.concat(parts, axis=1).reset_index()
