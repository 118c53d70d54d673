"""The window, driven with a real pointer and keyboard on a virtual display."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest
from PIL import ImageGrab

pytestmark = pytest.mark.skipif(
    not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs the programs Xvfb and xdotool"
)

# The product's window, which also says what it shows and where its controls are.
TELLING = """
import json, pathlib, sys, tissue
from tissue.files import replacing
from tissue.views.look import Look
from tissue.views.window import Window

class Telling(Window):
    def _tick(self):
        super()._tick()
        look, plotter = self.scene.look, self.stage.plotter
        state = look._asdict() | {"hidden": sorted(look.hidden), "time": self.scene.frame.time_h}
        state |= {"playing": self.playing, "toward": self.stage.toward.round(3).tolist()}
        state |= {"hits": {hit.name: hit.box for hit in self.hits}}
        state |= {"origin": plotter.render_window.GetPosition()}
        with replacing(pathlib.Path(sys.argv[2])) as draft:
            draft.write_text(json.dumps(state))

run = tissue.load(sys.argv[1])
Telling(run, Look(), run.frame_number()).open()
"""


@pytest.fixture(scope="module")
def display():
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x1000x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


@pytest.fixture
def launch(display, monkeypatch):
    monkeypatch.setenv("DISPLAY", display)
    started = []
    yield (
        lambda *arguments: (
            started.append(subprocess.Popen([sys.executable, *map(str, arguments)])) or started[-1]
        )
    )
    for process in started:
        process.kill()
        process.wait()


def xdotool(*arguments):
    subprocess.run(["xdotool", *map(str, arguments)], check=True, timeout=60)


def until(condition):
    deadline = time.monotonic() + 90
    while not (result := condition()):
        assert time.monotonic() < deadline, "the window did not respond"
        time.sleep(0.1)
    return result


def screen():
    return ImageGrab.grab((0, 0, 950, 900), xdisplay=os.environ["DISPLAY"])


def test_every_control_works_and_a_live_run_is_followed(grown, launch, colored, tmp_path):
    folder, told = shutil.copytree(grown.folder, tmp_path / "run"), tmp_path / "state.json"
    (folder / "frames/000000120.npz").rename(tmp_path / "late")
    (folder / "run.json").write_text(json.dumps(grown.info | {"status": "running"}))
    process = launch("-c", TELLING, folder, told)

    def shows(**wanted):
        def state():
            assert process.poll() is None
            now = told.exists() and json.loads(told.read_text())
            return (
                now and all(it(now[k]) if callable(it) else now[k] == it for k, it in wanted.items()) and now
            )

        return until(state)

    def point(name, share=0.5):
        state = shows(hits=lambda hits: name in hits)
        (left, top, right, bottom), (x, y) = state["hits"][name], state["origin"]
        return "mousemove", round(x + 960 + left + share * (right - left)), round(y + (top + bottom) / 2)

    start = shows(time=100)["toward"]
    (tmp_path / "late").rename(folder / "frames/000000120.npz")
    shows(time=120)
    assert min(colored(screen()).values()) > 3000
    xdotool(*point("healthy"), "click", 1)
    shows(hidden=["healthy"], toward=start)
    until(lambda: colored(screen())["healthy"] < 100)
    xdotool(*point("time", 1), "mousedown", 1, *point("time", 0), "mouseup", 1)
    shows(time=0, toward=start)
    xdotool("key", "Right")
    shows(time=24)
    xdotool(*point("play"), "click", 1)
    shows(time=120, playing=False)
    xdotool("mousemove", 400, 400, "mousedown", 1, "mousemove", 450, 400, "mousemove", 600, 420, "mouseup", 1)
    shows(toward=lambda toward: toward != start)
    for name in ("lineage", "phenotype", "hypoxic_time"):
        xdotool(*point(f"color {name}"), "click", 1)
        shows(color=name)
    xdotool(*point("cut z"), "click", 1)
    xdotool(*point("at", 0.25), "click", 1)
    shows(cut="z", at=pytest.approx(-90, abs=3))
    xdotool(*point("field oxygen"), "click", 1)
    shows(field="oxygen", level=None)
    xdotool(*point("as isosurface"), "click", 1)
    middle = shows(level=lambda level: level is not None)["level"]
    xdotool(*point("level", 0.2), "click", 1)
    shows(level=lambda level: level < middle)
    xdotool("key", "q")
    assert process.wait(60) == 0


def test_the_command_opens_a_window_as_asked(grown, launch, colored):
    process = launch("-m", "tissue", "view", grown.folder, "--hide", "cells")
    counts = until(lambda: (counts := colored(screen()))["vein"] > 3000 and counts)
    assert counts["cancer"] + counts["healthy"] < 100
    xdotool("mousemove", 400, 400)
    until(lambda: xdotool("key", "q") or process.poll() is not None)
    assert process.returncode == 0
