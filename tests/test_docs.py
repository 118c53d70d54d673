"""The manual's commands and code, run as a reader would run them."""

import pydoc
import re
import runpy
import shlex
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from matplotlib.image import imread

import tissue
from tissue.cli import cli
from tissue.cli.group import parse_overrides
from tissue.scenario import registry
from tissue.scenario.paths import entries

DOCS = Path(__file__).parent.parent / "docs"
PAGES = ["../README.md", *sorted(path.name for path in DOCS.glob("*.md"))]


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (DOCS / page).read_text("utf-8"))


def commands(page):
    """The arguments of each `tissue` command."""
    script = "".join(text for language, text in blocks(page) if language == "sh").replace("\\\n", "")
    return [shlex.split(it, comments=True) for it in re.findall(r"(?m)(?:^|bin/)tissue (.*)", script)]


def give(arguments):
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output


def run_python(page):
    names = {"__name__": "reader"}
    for language, text in blocks(page):
        if language == "python":
            exec(text, names)
    return names


@pytest.fixture(scope="module")
def reference():
    return SimpleNamespace(**runpy.run_path(str(DOCS / "reference" / "generate.py")))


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
                give(shlex.split(line)[1:])
    last = tissue.load("first").series.iloc[-1]
    assert last["resistant"] > last["sensitive"]
    assert last["none.resistant"] < 0.1 * last["none.sensitive"]
    assert imread("first/tissue.png").std() > 0.1


def test_the_extensions_run_and_batch_run_keeps_its_seeds():
    names = run_python("extending.md")
    assert len(names["peaks"]) == 8
    assert len(names["rows"]) == 6
    assert len({row["cancer"] for row in names["rows"]}) > 4
    row = names["rows"][-1]
    alone = names["make"](row["replicate"], row["influx"])
    while alone.running:
        alone.step()
    assert row["cancer"] == alone.observe()["cancer"]


def test_the_reference_is_current_and_has_no_meaning_left_over(reference):
    assert reference.PAGE.read_text("utf-8") == reference.page(), "run python docs/reference/generate.py"
    for owner, meanings in reference.MEANINGS.items():
        assert meanings.keys() <= pydoc.locate(owner).model_fields.keys()


def test_every_link_leads_to_a_file_and_a_heading():
    def prose(path):
        return re.sub(r"(?ms)^```.*?^```", "", path.read_text("utf-8"))

    def anchors(path):
        headings = re.findall(r"(?m)^#+ (.*)", prose(path))
        return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}

    links = [
        (page, it) for page in PAGES for it in re.findall(r"\]\((?!https?:)(\S+?)\)", prose(DOCS / page))
    ]
    broken = []
    for page, link in links:
        file, _, anchor = link.partition("#")
        target = (DOCS / page).parent / file if file else DOCS / page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page}: {link}")
    assert len(links) > 100
    assert not broken, "\n".join(broken)


def test_the_table_of_commands_has_each_with_its_twin_and_real_options():
    rows = re.findall(
        r"(?m)^\| `tissue (\w+)(.*?)` \| `tissue\.(\w+)`", (DOCS / "scenarios.md").read_text("utf-8")
    )
    assert {name for name, _, _ in rows} == cli.commands.keys()
    for name, usage, twin in rows:
        assert set(re.findall(r"--\w+", usage)) <= {
            it for each in cli.commands[name].params for it in each.opts
        }
        assert twin in tissue.__all__


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_each_command_has_real_options_and_a_valid_scenario(page):
    for name, *arguments in commands(page):
        given = cli.commands[name].make_context(name, arguments).params
        overrides = parse_overrides(given.get("overrides", ()))
        # A file that an earlier command would write is not there.
        overrides = {key: it for key, it in overrides.items() if not key.endswith("file")}
        if given.get("scenario") in tissue.list_scenarios():
            tissue.check(given["scenario"], set=overrides)


def test_each_toml_example_has_real_keys_and_a_whole_one_loads(reference):
    def unknown(table, key=""):
        """The keys that no model has. Below a key with no keys of its own, the names are the user's."""
        for name, value in entries(table).items():
            path = "controller.NAME" if key == "controller." and name != "kind" else key + name
            if known := next((it for it in (path, f"{key}NAME", f"{key}N") if it in keys), None):
                yield from unknown(value, f"{known}.")
            elif any(it.startswith(key) for it in keys):
                yield path

    keys = {"extends", "controller.NAME.kind"}
    for row in (row for model in reference.PARTS if model for row in reference.rows(registry.find(model))):
        steps = re.sub(r"^controller\.(?!kind)\w+", "controller.NAME", row.key).split(".")
        keys |= {".".join(steps[:end]) for end in range(1, len(steps) + 1)}
    assert list(unknown({"types": {"a": {"uptake": {"b": 1}, "colour": 1}}})) == ["types.NAME.colour"]
    for page in PAGES:
        for language, text in blocks(page):
            if language == "csv":
                Path("cells.csv").write_text(text)
            elif language == "toml" and "project" not in (table := tomllib.loads(text)):
                assert list(unknown(table)) == [], page
                if table.keys() & {"model", "extends"}:
                    Path("example.toml").write_text(text, "utf-8")
                    tissue.check("example.toml")


def test_the_physicell_example_grows_from_its_list():
    for language, name in (("csv", "cells.csv"), ("toml", "colony.toml")):
        Path(name).write_text(dict(blocks("physicell.md"))[language])
    give([*commands("physicell.md")[0], "--set", "output.picture=false", "--set", "output.report=false"])
    cells = tissue.load("colony").series.tumor
    assert cells.iloc[0] == 3 < 30 < cells.iloc[-1]


@pytest.mark.parametrize("page", ["python.md", "tables.md", "dosing.md"])
def test_a_pages_python_runs(page):
    assert len(run_python(page)) > 3


@pytest.mark.slow
def test_the_readmes_first_command_and_python_run_and_the_page_on_datasets_reads_that_run(monkeypatch):
    monkeypatch.setattr("pyvista.OFF_SCREEN", True)
    give(commands("../README.md")[0])
    run_python("../README.md")
    assert run_python("datasets.md")["frame"].fields["oxygen"].shape == (40, 40, 40)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["chemotherapy.md", "immunotherapy.md", "resistance-game.md"])
def test_a_dosing_pages_commands_run(page):
    for arguments in commands(page):
        give(arguments)
    assert [tissue.load(it).info["status"] for it in Path("runs").iterdir()] == ["complete"] * len(
        commands(page)
    )


@pytest.mark.parametrize("name", ["anti_angiogenic", "spheroid", "immune_attack"])
def test_a_tick_runs_in_the_documented_order(name):
    table = (DOCS / "lattice.md").read_text("utf-8").partition("## A tick")[2].partition("\n## ")[0]
    documented = re.findall(r"`(\w+)`", " ".join(re.findall(r"(?m)^\| (`.*?) \|", table)))
    model = tissue.build(name, seed=1, set={"lattice.shape": [12, 12, 12], "policy.kind": "rules"})
    names = [it.name for it in model.processes if it.name not in ("sort", "agents")]  # these only keep books
    assert names == [it for it in documented if it in names]
