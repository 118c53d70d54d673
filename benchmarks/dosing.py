"""The dosing pages' figures. Name any of game, chemotherapy, immunotherapy and commands, or run all.

Times are CPU seconds, with the kernels already compiled.
"""

import os
import subprocess
import sys
import tempfile
import time
from typing import Any

import numpy as np

import tissue

GROWTHS = ["immunotherapy", "immunotherapy_gompertz"]


def treat(scenario: str, overrides: dict[str, Any], seed: int = 1) -> Any:
    begun = time.process_time()
    model: Any = tissue.build(scenario, seed=seed, set=overrides)
    model.training = time.process_time() - begun
    while model.running:
        model.step()
    return model


def show(label: str, **figures: Any) -> None:
    print(f"{label:44}", *(f"{key}={np.round(value, 4)}" for key, value in figures.items()), flush=True)


def game() -> None:
    treat("resistance_game", {"controller.q_learning.sweeps": 10, "patients.count": 1})
    kinds = [
        "optimal",
        "q_learning",
        "frugal",
        "six_zone",
        "homogenized",
        "two_region",
        "three_region",
        "four_region",
    ]
    cases: dict[str, dict[str, Any]] = {kind: {"controller.kind": kind} for kind in kinds}
    cases["homogenized by values"] = cases["homogenized"] | {"controller.homogenized.average": "values"}
    cases["optimal, dose_cost 0.001"] = cases["optimal"] | {"controller.optimal.dose_cost": 0.001}
    cases["asynchronous, 10,000"] = {"controller.q_learning": {"updates": "asynchronous", "sweeps": 10000}}
    for label, overrides in cases.items():
        model = treat("resistance_game", overrides | {"patients.count": 1})
        row = model.metrics()
        show(label, success=row["success_probability"], dose=row["expected_dose"], train=model.training)
    for estimate in ("mean_field", "hold", "path"):
        biopsies = {"observation": {"every": 400, "estimate": estimate}}
        model = treat("resistance_game", biopsies | {"controller.kind": ["q_learning", "optimal"]})
        show(
            f"every 400, {estimate}",
            **{name: row["simulated_success"] for name, row in model.comparison().items()},
        )


def chemotherapy() -> None:
    noise = {"T": 0.003, "I": 0.0185}
    paper: dict[str, Any] = {"controller.kind": "paper"}
    cases = {
        "q_learning": ({}, 20),
        "paper": (paper, 20),
        "paper, noise in training": (paper | {"controller.paper.noise": noise}, 5),
        "paper, noise in use": (paper | {"observation.noise": noise}, 5),
        "paper, noise in both": (paper | {"controller.paper.noise": noise, "observation.noise": noise}, 5),
        **{
            kind: ({"controller.kind": kind}, 1)
            for kind in ("optimal_control", "value_iteration", "on_off", "constant")
        },
        "optimal_control, day 150": (
            {
                "controller": {
                    "kind": "optimal_control",
                    "optimal_control": {"horizon": "150 day", "dose_until": "20 day"},
                }
            },
            1,
        ),
    }
    for label, (overrides, seeds) in cases.items():
        models = [treat("chemotherapy", overrides, seed) for seed in range(seeds)]
        cured = [
            row
            for row in (it.metrics() for it in models)
            if row["cure_time_day"] and not row["relapse_time_day"]
        ]
        doses, days = ([row[key] for row in cured] for key in ("total_dose", "cure_time_day"))
        train = np.median([model.training for model in models])
        show(
            label,
            cured=[len(cured), seeds],
            dose=np.percentile(doses, [0, 50, 100]),
            day=np.median(days),
            train=train,
        )
    kinds = ["q_learning", "constant", "chemotherapy_alone", "immunotherapy_alone"]
    for name, row in treat("chemotherapy_elderly", {"controller.kind": kinds}).comparison().items():
        show(
            f"elderly, {name}",
            day=row["cure_time_day"] or np.nan,
            chemotherapy=row["total_dose_v"],
            tumor=row["final_tumor"],
        )


def immunotherapy() -> None:
    starts = {"patients.starts": {"T": [1, 0.5, 0.25, 0.1, 0.05], "I": [0.7, 1, 1.3]}}
    off = {"patients": {"count": 40, "spread": dict.fromkeys("rbck", 0.2)}}
    cases: dict[str, dict[str, Any]] = {
        "value_iteration": {"controller.kind": "value_iteration"},
        "value_iteration, guard": {
            "controller": {"kind": "value_iteration", "value_iteration": {"guard": "I <= 1.29"}}
        },
        "critic, guard": {},
        "critic": {"controller.critic.guard": False},
        "critic, not adapting": {
            "controller.critic": {"guard": False, "adaptation": 0, "drift_adaptation": 0}
        },
        "critic, hidden": {"controller.critic": {"guard": False, "hidden": [12, 12]}},
        **{kind: {"controller.kind": kind} for kind in ("adaptive_control", "q_learning", "optimal_control")},
    }
    treat("immunotherapy", {"duration": "1 day"})
    for scenario in GROWTHS:
        best = None
        for label, overrides in cases.items():
            model = treat(scenario, overrides | starts)
            found, others = (
                next(iter(it.arms.values())).cohort.outcomes()
                for it in (model, treat(scenario, overrides | off))
            )
            best = found["cost"] if best is None else best
            gaps = 100 * (found["cost"] / best - 1)
            nominal = {
                key[:12]: found[key][1] for key in found if key.endswith(("percent", "mean_dose", "distance"))
            }
            show(
                f"{scenario[-8:]} {label}",
                gap=gaps[1],
                gap_15=gaps.mean(),
                **nominal,
                suppressed=(others["suppression_percent"] >= 95).sum(),
                cost_40=others["cost"].mean(),
                train=model.training,
            )


def commands() -> None:
    for scenario in ["resistance_game", "chemotherapy", "chemotherapy_elderly", *GROWTHS]:
        with tempfile.TemporaryDirectory() as folder:
            before, begun = os.times(), time.perf_counter()
            command = [sys.executable, "-m", "tissue", "run", scenario, "--seed", "1", "--out", folder]
            subprocess.run(command, check=True, capture_output=True)
            show(
                f"tissue run {scenario}",
                cpu=sum(os.times()[2:4]) - sum(before[2:4]),
                wall=time.perf_counter() - begun,
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (game, chemotherapy, immunotherapy, commands)}
    for name in sys.argv[1:] or parts:
        parts[name]()
