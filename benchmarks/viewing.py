"""Time stepping the viewer, the report, the saved files and the exports.

python benchmarks/viewing.py RUN...

For a large lattice, make a run first:
tissue run vascular_tumor --set policy.kind=rules --set lattice.shape=[200,200,200] --set duration="3 h" \
    --set initial.regions.tumor.radius="1200 um" --set output.frames_every="1 h" --out large
"""

import gc
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import tissue
from tissue.views.look import Look
from tissue.views.window import Window

LOOKS = {
    "by type": Look(),
    "by phenotype": Look("phenotype"),
    "by age": Look("age"),
    "with a slice": Look(cut="x", field="oxygen"),
    "with an isosurface": Look(field="oxygen", level=25.0),
}


def timed(work: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def step(window: Window, number: int) -> None:
    """All that the window does for a frame: read it, compose it, write the controls and render."""
    window.player.number = number
    window.update()
    window.stage.plotter.render_window.WaitForCompletion()


def measure(folder: str) -> None:
    run = tissue.load(folder)
    size = sum(path.stat().st_size for path in run.folder.rglob("*") if path.is_file())
    print(f"{folder}: {run.frame().shape}, {len(run.times)} frames, {size / 1e6:.0f} MB")
    window = Window(run, Look(), 0, off_screen=True)
    window.stage.plotter.show(auto_close=False)
    for name, look in LOOKS.items():
        window.player.look = look
        step(window, 0)
        walls, cpus = zip(*(timed(partial(step, window, n)) for n in range(1, len(run.times))), strict=True)
        figures = f"median {statistics.median(walls):.3f} s, longest {max(walls):.3f} s"
        print(f"  step {name:20}{figures}; median CPU {statistics.median(cpus):.3f} s", flush=True)
    window.stage.plotter.close()
    print(f"  {'report':25}{timed(partial(tissue.report, run))[0]:.1f} s")
    with tempfile.TemporaryDirectory() as scratch:
        for suffix in (".png", ".html", ".gif", ".mp4", ".csv", ".parquet", ".h5ad", ".pvd"):
            path = Path(scratch, f"run{suffix}")
            viewed = suffix in (".png", ".html", ".gif", ".mp4")
            work = partial(tissue.view, run, save=path) if viewed else partial(tissue.export, run, path)
            print(f"  {suffix:25}{timed(work)[0]:.1f} s, {path.stat().st_size / 1e6:.1f} MB", flush=True)


if __name__ == "__main__":
    gc.freeze()  # as the window's own process does once its libraries are loaded
    for argument in sys.argv[1:] or sys.exit(__doc__):
        measure(argument)
