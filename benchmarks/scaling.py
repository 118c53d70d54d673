"""How time and memory grow with the job. Name any of the parts, or run all but `huge`.

python benchmarks/scaling.py [steps] [threads] [sizes] [shapes] [huge]

Every run is a fresh `tissue run` with seed 1 and compiled code. Needs the `bench` extra.
"""

import json
import math
import sys
import tempfile
import tomllib
from pathlib import Path

import tomli_w
from main_run import measure

import tissue
from tissue.scenario.loading import changed

RULES = Path(__file__).with_name("rule_workload.toml")
NO_DRAWING = {"output.picture": False, "output.report": False}
SERIES_ONLY = {"output.phenotypes_every": "0 h", "output.frames_every": "0 h", "checkpoints.at_end": False}


def run(label, scenario, changes, threads=2, repeats=1):
    """Print and return the least `seconds.simulate`, in ms a simulated hour, and the peak memory."""
    options = [f"--set={key}={json.dumps(value)}" for key, value in (NO_DRAWING | changes).items()]
    trials = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as scratch:
            figures = measure([str(scenario), f"--threads={threads}", *options], Path(scratch))
            ran = tissue.load(scratch)
            sites = math.prod(
                tomllib.loads(Path(scratch, "scenario.toml").read_text("utf-8"))["lattice"]["shape"]
            )
            trials.append(
                (1e3 * figures["simulate (s)"] / ran.metrics["time_h"], figures["peak memory (GB)"])
            )
    pace, memory = min(trials)
    print(f"{label:44}{pace:10.2f} ms an hour{1e6 * pace / sites:8.1f} ns a site{memory:8.2f} GB", flush=True)
    return pace, memory


def cube(side, duration):
    return {"lattice.shape": [side] * 3, "duration": duration}


def steps():
    run("Rule workload, 40³", RULES, SERIES_ONLY, repeats=3)
    run("Rule workload, 100³, 100 h", RULES, SERIES_ONLY | cube(100, "100 h"), repeats=2)
    run("vascular_tumor, series only", "vascular_tumor", SERIES_ONLY, repeats=3)


def threads():
    for name in (RULES, "vascular_tumor"):
        one, two = (
            run(
                f"{Path(name).stem}, 100³, threads: {count}", name, SERIES_ONLY | cube(100, "48 h"), count, 2
            )[0]
            for count in (1, 2)
        )
        print(f"Two threads are {one / two:.2f} times as fast")


def sizes():
    small, large = (
        run(f"vascular_tumor, {it}³, a day", "vascular_tumor", cube(it, "1 day")) for it in (40, 200)
    )
    print(f"{1e9 * (large[1] - small[1]) / (200**3 - 40**3):.0f} bytes an added site")


def huge():
    run("vascular_tumor, 400³, a day", "vascular_tumor", cube(400, "1 day"))


def shapes():
    """Variations on the rule workload's first 100 hours."""
    base = tomllib.loads(RULES.read_text("utf-8"))
    fields, kinds, tumor = base["fields"], base["types"], base["types"]["tumor"]
    twins = [f"healthy{n}" for n in range(8)]

    def doubled(table):
        return table | {f"{name}2": value for name, value in table.items()}

    cases = {
        "As it is": {},
        "Prime sides: 41 x 37 x 43": {"lattice.shape": [41, 37, 43]},
        "Ten fields": {
            "fields": doubled(fields),
            "types.healthy.uptake": doubled(kinds["healthy"]["uptake"]),
            **{f"types.tumor.{key}": doubled(tumor[key]) for key in ("uptake", "secretion")},
        },
        "Ten cell types": {
            "types": dict.fromkeys(twins, kinds["healthy"]),
            "initial.regions.tissue.mix": dict.fromkeys(twins, 1 / 9),
        },
        "The tumor alone in an empty 100³": {"initial.regions.tissue": False, "lattice.shape": [100] * 3},
        "500 hours": {"duration": "500 h"},
        "5,000 hours": {"duration": "5000 h"},
    }
    for label, changes in cases.items():
        with tempfile.TemporaryDirectory() as scratch:
            table = changed(base, SERIES_ONLY | {"duration": "100 h"} | changes)
            (file := Path(scratch, "case.toml")).write_text(tomli_w.dumps(table), "utf-8")
            run(label, file, {}, repeats=2)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (steps, threads, sizes, shapes, huge)}
    for name in sys.argv[1:] or list(parts)[:-1]:
        parts[name]()
