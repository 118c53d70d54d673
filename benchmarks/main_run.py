"""Time `tissue run` by stage, from an empty cache and then again, and report its peak memory.

python benchmarks/main_run.py [SCENARIO] [options of tissue run]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

REPEATS = 3


def measure(arguments: list[str], out: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "tissue", "run", "--seed", "1", *arguments, "--out", str(out)]
    begun, largest, together = time.perf_counter(), 0, 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    while process.poll() is None:
        try:
            own, children = process.memory_info().rss, process.children()
            # Only a child's own pages are added, so that shared libraries count once.
            drawing = sum(child.memory_full_info().uss for child in children if child.cmdline() != command)
        except psutil.NoSuchProcess:
            continue
        largest, together = max(largest, own), max(together, own + drawing)
        time.sleep(0.05)
    total = time.perf_counter() - begun
    if process.returncode:
        sys.exit(process.stderr.read())
    info = json.loads((out / "run.json").read_text("utf-8"))
    stages = {f"{stage} (s)": seconds for stage, seconds in info["seconds"].items()}
    parts = {f"  {name} (s)": seconds for name, seconds in info["process_seconds"].items()}
    memory = {"peak memory (GB)": largest / 1e9, "  with drawing (GB)": together / 1e9}
    return {"whole command (s)": total} | memory | stages | {"": 0} | parts


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        arguments, folder = sys.argv[1:] or ["vascular_tumor"], Path(scratch)
        os.environ.update(dict.fromkeys(("TISSUE_CACHE", "NUMBA_CACHE_DIR"), str(folder / "cache")))
        first, *later = (measure(arguments, folder / str(n)) for n in range(1 + REPEATS))
    print(f"{'':20}{'first run':>12}{f'median of {REPEATS} more':>20}")
    for row, value in first.items():
        median = statistics.median(run[row] for run in later)
        print(f"{row:20}{value:12.2f}{median:20.2f}" if row else "by process, with any compiling:")


if __name__ == "__main__":
    main()
