import pytest
from hypothesis import given
from hypothesis import strategies as st

import tissue
from tissue.scenario.loading import dump, load, parse_override, validate
from tissue.scenario.units import convert


@pytest.mark.parametrize("name", tissue.list_scenarios())
def test_every_bundled_scenario_survives_a_round_trip(name):
    table = dump(load(name))
    assert dump(validate(table)) == table


@pytest.mark.parametrize(
    ("written", "unit", "value"),
    [
        ("60 min", "h", 1),
        ("21 days", "h", 504),
        ("48h", "h", 48),
        ("20 µm", "um", 20),
        ("20 μm", "um", 20),
        ("20 micron", "um", 20),
        (" 2E-2  mm ", "um", 20),
        ("2e-5 cm²/s", "um^2/s", 2000),
        ("1 1/min", "/h", 60),
        ("1 min^-1", "/h", 60),
        ("50 %", "", 0.5),
        ("1 min⁻¹", "/h", 60),
        ("20\u00a0micrometres", "um", 20),
        ("1 mmol/(L*min)", "mM/h", 60),
    ],
)
def test_spellings_of_a_quantity_agree(written, unit, value):
    assert convert(written, unit) == value


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("duraton", "1 h", "duraton: unknown key. Did you mean 'duration'?"),
        ("Lattice.shape", [1, 1, 1], "Did you mean 'lattice'?"),
        (
            "fields.oxygen.difusion",
            "1 um^2/s",
            "fields.oxygen.difusion: unknown key. Did you mean 'diffusion'?",
        ),
        ("types.cancer.phenotypes.migration.rat", 1, "migration.rat: unknown key. Did you mean 'rate'?"),
        (
            "types.cancer.phenotypes.migration.action",
            "mve",
            "migration.action: 'mve' is not an option. Did you mean 'move'?",
        ),
        ("types.cancer.phenotypes.migration.action", "sprout", "cannot 'sprout'"),
        ("types.cancer.phenotypes.migration.rate", "2 /h", "more than once a time step"),
        ("types.cancer.uptake.oxigen", "1 /s", "unknown field 'oxigen'. Did you mean 'oxygen'?"),
        ("types.cancer.uptake.vegf", "1 pM/s", "needs fields.vegf.half_saturation"),
        (
            "types.cancer.secretion.vegf",
            "1 um",
            "types.cancer.secretion.vegf: '1 um' has the wrong dimension",
        ),
        ("types.cancer.timers.hypoxic_time", "oxygen is low", "is not a condition"),
        ("types.cancer.timers.age", "oxygen < 1 mmHg", "'age' would name more than one"),
        ("types.cancr.priority", 2, "Did you mean 'cancer'?"),
        ("rules.oxygen.variable", "oxgen", "Did you mean 'oxygen'?"),
        ("rules.oxygen.above.migraton", 1, "Did you mean 'migration'?"),
        ("rules.oxygen.width", "0 mmHg", "rules.oxygen.width: '0 mmHg' must be above zero"),
        ("rules.oxygen.threshold", 10, "needs a unit"),
        (
            "rules.division_limit.threshold",
            {"healthy": 50, "cancer": 5},
            "unknown listed type 'cancer'",
        ),
        ("rules.neigbors", False, "Did you mean 'neighbors'?"),
        ("types.cancer.timers.hypoxic_tme", "oxygen < 1 mmHg", "Did you mean 'hypoxic_time'?"),
        ("types.cancer.phenotypes.proliferation.cycle", "30 min", "less than a time step"),
        ("pathways.egfr.outputs.id", "R", "reserved"),
        ("pathways.egfr.parameters.lambda", 1, "reserved word"),
        ("initial.regions.tumor.center", ["2 mm", "0 um", "0 um"], "outside the lattice"),
        ("vessels", False, "there are no vessels"),
        ("policy.kind", "rule", "Did you mean 'rules'?"),
        ("policy.file", "nowhere.npz", "is not a file"),
        ("model", "latice", "Did you mean 'lattice'?"),
        ("duration", 48, "duration: '48' needs a unit"),
        ("duration", "48 um", "wrong dimension"),
        ("duration", "-1 h", "above zero"),
        ("duration", "nan h", "not a quantity"),
        ("duration", "1,5 h", "ambiguous"),
        ("duration", "3 fortnites", "not a known unit"),
        ("duration", "1 h**9**9**9", "not a unit"),
        ("duration", "90 min", "whole number of time steps"),
        ("duration", "1e12 h", "limit"),
        ("lattice.shape", [40, 40], "at least 3"),
        ("lattice.shape", [40, 0, 40], "greater than or equal to 1"),
        ("lattice.shape", [9000] * 3, "limit"),
        ("lattice.shape", [40, 40.5, 40], "lattice.shape.2: should be a whole number"),
        ("lattice.shape.4", 1, "--set: lattice.shape.4: the list has items 1 to 3"),
        ("lattice.spacing", "20 m", "outside the limits"),
        ("fields.oxygen.diffusion", "1e29 m^2/s", "past the limit"),
        ("output.picture", "False", "true or false, in lower case"),
        ("types.cancer.color", "red", "#rrggbb"),
        ("pathways", {"../../x": {"file": "a.xml", "outputs": {"a": "b"}}}, "cannot be a name"),
        ("extends", "spheroid", "only a file can extend"),
        ("initial.regions.tumor.fill", float("nan"), "initial.regions.tumor.fill"),
        (
            "pathways.egfr.reactions",
            ["L + R -> Raa; 1"],
            "reactions.1: unknown species 'Raa'. Did you mean 'Ra'?",
        ),
        ("pathways.egfr.species.Raa", 1, "no reaction or output uses it. Did you mean 'Ra'?"),
        ("pathways.egfr.outputs.plcg", "open('x')", "unknown function 'open'"),
    ],
)
def test_a_mistake_is_refused_with_its_key_and_fix(key, value, message):
    with pytest.raises(tissue.ScenarioError) as caught:
        tissue.check("vascular_tumor", set={key: value})
    assert message in str(caught.value)


def paths(table, prefix=""):
    for key, value in table.items():
        yield prefix + key
        if isinstance(value, dict) and key != "species":
            yield from paths(value, f"{prefix}{key}.")


ODD = [0, -1, 1e300, float("inf"), True, False, "", "x", "1 h", "0 mM", "-1 /s", [], [1], ["x"], {}, {"x": 1}]


@given(
    st.lists(
        st.tuples(st.sampled_from(list(paths(dump(load("vascular_tumor"))))), st.sampled_from(ODD)),
        min_size=8,
        max_size=8,
    )
)
def test_any_value_under_any_key_loads_or_is_explained(changes):
    for key, value in changes:
        try:
            assert load("vascular_tumor", {key: value}).ticks > 0
        except tissue.ScenarioError as error:
            assert error.key and error.source


def test_a_file_extends_another_and_an_error_names_the_file_that_set_the_key(tmp_path):
    (tmp_path / "sub é").mkdir()
    base, child = tmp_path / "base.toml", tmp_path / "sub é" / "child.toml"
    base.write_text('extends = "vascular_tumor"\nduration = "2 day"\n[lattice]\nspacing = "10 um"')
    child.write_bytes('\ufeffextends = "../base.toml"\r\n\r\n[lattice]\r\nshape = [3, 4, 5]\r\n'.encode())
    settings = load(child)
    assert (settings.ticks, settings.lattice.spacing, settings.lattice.shape) == (48, 10, [3, 4, 5])
    base.write_text('extends = "vascular_tumor"\nduration = "2 um"')
    with pytest.raises(tissue.ScenarioError, match=r"base\.toml: duration"):
        load(child)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'extends = "s.toml"', "leads back"),
        (b'extends = "vascular_tumour"', "Did you mean 'vascular_tumor'"),
        (b"\n\nduration = 48 h", "line 3"),
        (b"format = 2", "Upgrade"),
        (b"format = true", "Write format = 1"),
        (b'extends = ["a", "b"]', "name one scenario"),
        (b'extends = "~nobody.toml"', "neither a file"),
        (rb'extends = "C:\Users\a.toml"', "write / for"),
        (rb'initial.cells_file = "data\new.csv"', r"s\.toml: initial\.cells_file: .* Write / for"),
        (b"seed = 1\nseed = 2\n", "each key and table once"),
        ("seed =\u00a01".encode(), "no-break space"),
        (b"```toml\nseed = 1\n```", "backticks"),
        (b"reward_scale = 0,5", "point for decimals"),
        (b'<?xml version="1.0"?>', "XML"),
        pytest.param(b"#" * 2_000_001, "limit of 2,000,000 bytes", id="huge"),
        (b"", "model: missing"),
        ('duration = "1 h"'.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, content, message):
    (tmp_path / "s.toml").write_bytes(content)
    with pytest.raises(tissue.ScenarioError, match=message):
        load(tmp_path / "s.toml")


def test_two_files_that_extend_each_other_are_refused(tmp_path):
    for name, other in ("ab", "ba"):
        (tmp_path / f"{name}.toml").write_text(f'extends = "{other}.toml"')
    with pytest.raises(tissue.ScenarioError, match="leads back"):
        load(tmp_path / "a.toml")


@pytest.mark.parametrize("written", ['"mes données/cells.csv"', r"'mes données\cells.csv'"])
def test_a_path_is_relative_to_the_file_that_names_it(tmp_path, monkeypatch, written):
    listed = tmp_path / "base" / "mes données" / "cells.csv"
    listed.parent.mkdir(parents=True)
    listed.write_text("x,y,type\n0,0,cancer\n")
    (tmp_path / "base" / "a.toml").write_text(
        f'extends = "spheroid"\ninitial.cells_file = {written}', "utf-8"
    )
    (tmp_path / "b.toml").write_text(r"extends = 'base\a.toml'")
    monkeypatch.chdir(listed.parent)
    assert listed.samefile(load("../../b.toml").initial.cells_file)
    assert listed.samefile(load("spheroid", {"initial.cells_file": "cells.csv"}).initial.cells_file)


@pytest.mark.parametrize("name", ["vascular_tumor", "chemotherapy"])
def test_a_scenario_saved_on_windows_is_the_same(tmp_path, name):
    path = tissue.new(name, tmp_path / "mine.toml")
    path.write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert dump(load(path)) == dump(load(name))


def test_an_override_is_toml_or_bare_text():
    texts = ["a=48 h", 'a="48 h"', "a=[6,6,6]", "a = 0.5", "a=false"]
    assert [parse_override(text)[1] for text in texts] == ["48 h", "48 h", [6, 6, 6], 0.5, False]


def test_false_removes_an_entry_but_sets_a_switch():
    settings = load("vascular_tumor", {"types.cancer.uptake.glucose": False, "fields.oxygen.steady": False})
    assert (list(settings.types["cancer"].uptake), settings.fields["oxygen"].steady) == (["oxygen"], False)


def test_a_field_in_percent_takes_no_bare_number_and_can_saturate():
    field = {"unit": "%", "diffusion": "1 um^2/s", "half_saturation": "1 %"}
    settings = load(
        "vascular_tumor",
        {"fields.f": field, "types.cancer.uptake.f": "0.5 %/s", "types.tip.uptake.f": "1 /s"},
    )
    assert (settings.flux("cancer", None, "f"), settings.flux("tip", None, "f")) == ((0, 0, 0.5), (0, 1, 0))
    with pytest.raises(tissue.ScenarioError, match="needs a unit"):
        load("vascular_tumor", {"fields.f": field | {"boundary": 21}})
