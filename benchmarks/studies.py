"""Time sweeps against the runs that they are made of. The cache is warmed first.

python benchmarks/studies.py lattice [RUNS] [SCENARIO]    RUNS on two workers, against half as many one by one
python benchmarks/studies.py mixed [RUNS] [SCENARIO]      a Latin hypercube of a well-mixed model
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SINGLES = 5
UNDRAWN = ["--set", "output.picture=false", "--set", "output.report=false"]


def tissue(*arguments: object) -> tuple[float, float]:
    """The seconds that a command takes on the clock, and on all cores together."""

    def used() -> float:
        return os.times().children_user + os.times().children_system

    begun, before = time.perf_counter(), used()
    done = subprocess.run(
        [sys.executable, "-m", "tissue", *map(str, arguments)], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - begun, used() - before


def sweep(out: Path, *arguments: object) -> tuple[float, float]:
    seconds = tissue("sweep", *arguments, "--workers", 2, "--out", out)
    if (info := json.loads((out / "sweep.json").read_text("utf-8")))["status"] != "complete":
        sys.exit(f"Not every run is complete: {info['runs']}")
    return seconds


def lattice(folder: Path, runs: int = 100, scenario: str = "vascular_tumor") -> None:
    commands, simulations = [], []
    for seed in range(1 + SINGLES):  # the first compiles and trains
        out = folder / str(seed)
        commands.append(tissue("run", scenario, "--threads", 1, "--seed", seed, "--out", out, *UNDRAWN)[0])
        simulations.append(json.loads((out / "run.json").read_text("utf-8"))["seconds"]["simulate"])
    wall, cpu = sweep(folder / "sweep", scenario, "--replicates", runs)
    print(f"{runs} runs of {scenario} on two workers: {wall:.1f} s ({cpu:.1f} s of CPU)")
    for name, seconds in (
        ("`tissue run --threads 1`, undrawn", commands),
        ("its simulation alone", simulations),
    ):
        one = statistics.mean(seconds[1:])
        print(f"  {wall / (one * runs / 2):.2f} times {runs // 2} of {name} ({one:.2f} s each)")


def mixed(folder: Path, runs: int = 1000, scenario: str = "chemotherapy") -> None:
    tissue("run", scenario, "--out", folder / "warm")
    ranges = {"chemotherapy": ["r1=1.2..1.8", "a2=0.2..0.4"], "immunotherapy": ["r=0.3..0.5", "c=0.4..0.6"]}
    vary = [f"--vary=parameters.{it}" for it in ranges[scenario]]
    wall, cpu = sweep(folder / "sweep", scenario, *vary, "--samples", runs)
    print(f"{runs:,} runs of {scenario} on two workers, all told: {wall:.1f} s ({cpu:.1f} s of CPU)")


if __name__ == "__main__":
    kind, *options = sys.argv[1:] or [""]
    if kind not in ("lattice", "mixed"):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        {"lattice": lattice, "mixed": mixed}[kind](Path(scratch), *map(int, options[:1]), *options[1:])
