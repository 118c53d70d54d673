"""The outcomes in docs/gallery.md: each scenario's effect over five seeds, and its time.

python benchmarks/scenarios.py [NAME]...
"""

import sys
import time

import numpy as np
from scipy import stats

import tissue

SEEDS = range(8001, 8006)
# For each scenario: the variants to compare, and the metrics to show. Each controller is a variant too.
STUDIES = {
    "spheroid": (
        {"100 mmHg": {}, "50 mmHg": {"fields.oxygen.medium": "50 mmHg"}},
        ["radius_um", "cancer", "necrotic"],
    ),
    "adaptive_therapy": (
        {"": {}, "no cost, ": {"parameters.cost_of_resistance": 0}},
        ["progression_time_day", "total_dose"],
    ),
    "anti_angiogenic": ({"": {}}, ["cancer", "necrotic", "vessel_length_um"]),
    "immune_attack": ({"T cells": {}, "none": {"parameters.influx": 0}}, ["cancer", "escaped", "killed"]),
    "go_or_grow": (
        {
            "learned": {},
            "myopic": {"types.cancer.rewards.horizon": "0 h"},
            "random": {"policy.kind": "random"},
        },
        ["divisions"],
    ),
}


def spread(values):
    known = [it for it in values if it is not None]
    text = f"{np.median(known):,.6g} ({min(known):,.6g} to {max(known):,.6g})" if known else "never"
    return text + (f", in {len(known)}" if 0 < len(known) < len(values) else "")


def study(name):
    variants, shown = STUDIES[name]
    results, seconds = {}, []
    for label, changes in variants.items():
        for seed in SEEDS:
            begun = time.perf_counter()
            model = tissue.build(name, seed=seed, set=changes)
            while model.running:
                model.step()
            seconds += [time.perf_counter() - begun] * (not changes)
            for controller, arm in model.arms.items():
                results.setdefault(label + controller * (len(model.arms) > 1), []).append(arm.metrics())
    print(f"\n{name}: {np.median(seconds):.1f} s a run\n\n| | {' | '.join(shown)} |")
    for label, runs in results.items():
        print(f"| {label} | {' | '.join(spread([run[it] for run in runs]) for it in shown)} |")
    first, *others = results
    for label in others:
        pair = [
            [np.inf if run[shown[0]] is None else run[shown[0]] for run in results[it]]
            for it in (first, label)
        ]
        ahead = sum(np.greater(*pair))
        print(
            f"{shown[0]}: {first} above {label} on {ahead} seeds;"
            f" Mann-Whitney p = {stats.mannwhitneyu(*pair).pvalue:.3f}"
        )


if __name__ == "__main__":
    for each in sys.argv[1:] or STUDIES:
        study(each)
