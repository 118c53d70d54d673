"""Print the table of outcomes in docs/vascular-tumor.md: each figure's range over five seeds."""

import math
import tempfile

import pandas as pd

import tissue

SEEDS = range(7001, 7006)
SCENARIOS = ("vascular_tumor", "avascular_tumor", "healthy_tissue", "vascular_tumor_literal")
SERIES_ONLY = {"output": {"phenotypes_every": "0 h", "frames_every": "0 h", "picture": False}}
NETWORK = {
    "vessel_density_mm_per_mm3": "Vessel density, day 21 (mm/mm³)",
    "branch_spacing_um": "Branch spacing, day 21 (µm)",
    "vessel_diameter_um": "Mean diameter, day 21 (µm)",
    "blood_flow_nL_per_min": "Blood flow, day 21 (nL/min)",
}


def outcome(scenario: str, seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        run = tissue.run(scenario, out=folder, seed=seed, set=SERIES_ONLY)
        series, metrics = run.series.set_index("time_h"), run.metrics
    last = series.iloc[-1]
    events = {
        "hypoxia": "cancer_hypoxia",
        "sprout": "tip",
        "necrosis": "necrotic",
        "flow": "perfused_length_um",
    }
    return {
        **{f"Live cancer, day {day}": series.cancer[24 * day] for day in (7, 14, 21)},
        "Necrotic, day 21": last.necrotic,
        "Healthy, day 21 (% of day 0)": 100 * last.healthy / series.healthy[0],
        "New vessel, day 21 (mm)": last.vessel_length_um / 1000,
        "Branch points, day 21": last.branch_points,
        **{label: metrics.get(name, math.nan) for name, label in NETWORK.items()},
        "Regressed vessel, in all (mm)": metrics.get("regressed_length_um", 0) / 1000,
        **{f"First {event} (h)": series.index[series[column] > 0].min() for event, column in events.items()},
    }


def spread(values: pd.Series) -> str:
    if values.isna().all():
        return "none"
    ends = dict.fromkeys(f"{value:,.0f}" for value in (values.min(), values.max()))
    return "–".join(ends) + (", or none" if values.isna().any() else "")


if __name__ == "__main__":
    table = pd.DataFrame(
        {name: pd.DataFrame(outcome(name, seed) for seed in SEEDS).apply(spread) for name in SCENARIOS}
    )
    print("| | " + " | ".join(f"`{name}`" for name in table) + " |\n" + "|---" * (len(SCENARIOS) + 1) + "|")
    for label, row in table.iterrows():
        print(f"| {label} | {' | '.join(row)} |")
