"""The figures of docs/prostate.md: python benchmarks/prostate.py [speed] [scipy] [backtest]

Every cohort is synthetic. Seeds below 100 were used for tuning, and those here were not.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.optimize import differential_evolution

import tissue
from tissue_models.prostate import paper
from tissue_models.prostate.dynamics import LOWEST, slacks
from tissue_models.prostate.prior import load_prior
from tissue_models.prostate.synthetic import synthesize

COHORTS = {
    201: {},
    202: {},
    203: {"analysis.synthetic.visit_days": 83},
    204: {"analysis.synthetic.restart": "fixed"},
}


def records(folder: Path, seed: int) -> Path:
    changes = {"analysis.task": "synthesize", "seed": seed} | COHORTS[seed]
    tissue.fit("prostate", [], out=folder / "cohort", set=changes)
    return folder / "cohort" / "records"


def speed(folder: Path) -> None:
    data = records(folder, 201)
    for name, changes in {"from 1.5 cycles": {"analysis.cycles": 1.5}, "whole records": {}}.items():
        wall, cpu = time.perf_counter(), time.process_time()
        tissue.fit("prostate", data, out=folder / name, set=changes, workers=1)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"72 patients with figures, {name}: {wall:.1f} s, {cpu:.1f} s of CPU")


def scipy(folder: Path) -> None:
    """SciPy's search gets the same compiled cost, so only the searches are compared."""
    prior, cohort, rows = load_prior(), synthesize(10, 205), []
    paper.fit(cohort[0], prior, 1)
    for record in (it.cut(cycles) for it in cohort for cycles in (0.5, 1.5, None)):
        problem, begun = paper.pose(record, prior), time.process_time()
        best, cost = paper.fit(record, prior, 1)
        seconds = time.process_time() - begun
        found = differential_evolution(
            lambda x, problem=problem: paper.costs(np.ascontiguousarray(x.reshape(13, -1)), problem, 1e4),
            list(zip(LOWEST, problem.highest, strict=True)),
            vectorized=True,
            updating="deferred",
            seed=1,
        )
        rows.append((seconds, cost / found.fun, (slacks(best) >= 0).all()))
    seconds, ratio, met = np.array(rows).T
    print(f"{len(rows)} MAP fits: median {np.median(seconds):.3f} s of CPU, longest {seconds.max():.3f} s")
    print(f"{met.sum():.0f} meet every constraint; {np.sum(ratio <= 1)} cost no more than SciPy's")
    print(f"cost over SciPy's: median {np.median(ratio):.4f}, highest {ratio.max():.4f}")


def backtest(folder: Path) -> None:
    for seed, changes in COHORTS.items():
        data = records(folder / str(seed), seed)
        for schedule in ["observed", "planned"] if "fixed" in changes.values() else ["observed"]:
            task = {"analysis.task": "backtest", "analysis.schedule": schedule}
            rows = tissue.fit("prostate", data, out=folder / f"{seed}-{schedule}", set=task)
            scores = (f"{it}: {rows[it]}" for it in ("Patients", "pooled", "paper", "replay"))
            print(f"seed {seed}, {changes}, {schedule}", *scores, sep="\n  ", flush=True)


if __name__ == "__main__":
    for part in (speed, scipy, backtest):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
