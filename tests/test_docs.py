"""The manual's commands and code, run as a reader would run them."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner
from matplotlib.image import imread

import tissue
from tissue.cli import cli

DOCS = Path(__file__).parent.parent / "docs"


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (DOCS / page).read_text("utf-8"))


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_tutorial_leads_to_a_picture_of_a_treated_tumor():
    for language, text in blocks("tutorial.md")[:-1]:
        if language == "toml":
            assert Path("mine.toml").exists()
            assert len(text.splitlines()) < 60
            Path("mine.toml").write_text(text)
        else:
            for line in text.splitlines():
                CliRunner().invoke(cli, shlex.split(line)[1:], catch_exceptions=False)
    last = tissue.load("first").series.iloc[-1]
    assert last["resistant"] > last["sensitive"]
    assert last["none.resistant"] < 0.1 * last["none.sensitive"]
    assert imread("first/tissue.png").std() > 0.1


def test_the_extensions_run_and_batch_run_keeps_its_seeds():
    names = {"__name__": "reader"}
    for language, text in blocks("extending.md"):
        if language == "python":
            exec(text, names)
    assert len(names["peaks"]) == 8
    assert len(names["rows"]) == 6
    assert len({row["cancer"] for row in names["rows"]}) > 4
    row = names["rows"][-1]
    alone = names["make"](row["replicate"], row["influx"])
    while alone.running:
        alone.step()
    assert row["cancer"] == alone.observe()["cancer"]
