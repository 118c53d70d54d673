"""Small models of our own against closed forms, and published ones against libRoadRunner."""

import math
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tissue
from tissue.equations.calculus import derivative
from tissue.equations.expression import Call, evaluate
from tissue.equations.stiff import StiffSolver, Trial
from tissue.lattice.pathways import Pathway

libsbml = pytest.importorskip("libsbml")
SHARED = Path(__file__).parents[3] / "shared" / "data" / "sbml"
CORES = {2: 'level2/version4" level="2" version="4"', 3: 'level3/version2/core" level="3" version="2"'}


def mathml(formula):
    return libsbml.writeMathMLToString(libsbml.parseL3Formula(formula)).partition("?>")[2]


def formula(tag, name, text):
    attribute = {"initialAssignment": "symbol", "functionDefinition": "id"}.get(tag, "variable")
    return f'<{tag} {attribute}="{name}">{mathml(text)}</{tag}>'


def parameters(**values):
    return "".join(f'<parameter id="{name}" value="{it}" constant="false"/>' for name, it in values.items())


def species(name, start, compartment="cell", amounts=False, boundary=False, constant=False):
    flags = f'hasOnlySubstanceUnits="{amounts}" boundaryCondition="{boundary}" constant="{constant}"'
    flags = flags.replace("True", "true").replace("False", "false")
    return f'<species id="{name}" compartment="{compartment}" initial{start} {flags}/>'


def reaction(name, reactants, products, rate, level=2, extra="", **local):
    fixed, tag = (' constant="true"', "LocalParameter") if level == 3 else ("", "Parameter")
    sides = ""
    for side, counts in (("Reactants", reactants), ("Products", products)):
        parts = [f'<speciesReference species="{it}" stoichiometry="{n}"{fixed}/>' for it, n in counts.items()]
        sides += f"<listOf{side}>{''.join(parts)}</listOf{side}>" * bool(parts)
    own = "".join(f'<{tag[0].lower()}{tag[1:]} id="{key}" value="{it}"/>' for key, it in local.items())
    law = mathml(rate) + f"<listOf{tag}s>{own}</listOf{tag}s>" * bool(own)
    return f'<reaction id="{name}" reversible="true" {extra}>{sides}<kineticLaw>{law}</kineticLaw></reaction>'


def unit(name, kind, scale=0, multiplier=1):
    part = f'<unit kind="{kind}" exponent="1" scale="{scale}" multiplier="{multiplier}"/>'
    return f'<unitDefinition id="{name}"><listOfUnits>{part}</listOfUnits></unitDefinition>'


def sbml(level=2, root="", model="", **lists):
    lists = {"Compartments": '<compartment id="cell" size="2" constant="true"/>'} | lists
    order = ["FunctionDefinitions", "UnitDefinitions", "Compartments", "Species", "Parameters"]
    order += ["InitialAssignments", "Rules", "Constraints", "Reactions", "Events"]
    body = "\n".join(f"<listOf{it}>{lists[it]}</listOf{it}>" for it in order if it in lists)
    start = f'<sbml xmlns="http://www.sbml.org/sbml/{CORES[level]} {root}>'
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{start}\n<model {model}>\n{body}\n</model>\n</sbml>\n'


def receptor(**changes):
    """X' = k L - X / 2, in nM and minutes."""
    lists = {
        "UnitDefinitions": unit("substance", "mole", -9) + unit("time", "second", multiplier=60),
        "Species": species("L", 'Concentration="5"') + species("X", 'Concentration="1"'),
        "Parameters": parameters(k=3),
        "Reactions": reaction("make", {"L": 1}, {"X": 1}, "cell * k * L")
        + reaction("lose", {"X": 1}, {}, "cell * X / 2"),
    }
    return sbml(**lists | changes)


@pytest.fixture
def write(tmp_path):
    def write(text):
        (path := tmp_path / "model.xml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return str(path)

    return write


def solve(file, names, times, **keys):
    """The values of `names`, a row a time, at the default tolerance."""
    outputs = {f"o{number}": name for number, name in enumerate(names)}
    pathway = Pathway(file=file, outputs=outputs, time_unit="1 s", **keys)
    pathway.check("p")
    solver = StiffSolver(pathway.network("p"), pathway.tolerance, Trial([], times[-1]))
    cell, rows = solver.initial(np.empty((1, 0))), []
    for span in np.diff([0.0, *times]):
        solver.advance(cell, span)
        rows.append(solver.outputs(cell)[0, :-1])
    return np.array(rows)


def in_cells(toy, pathway, doses, **changes):
    """A row of cells, each at its own fixed dose in nM."""
    field = {"unit": "nM", "diffusion": "0 um^2/s"}
    model = toy(
        {
            "lattice.shape": [len(doses), 1, 1],
            "fields.signal": field,
            "pathways.p": pathway,
            "types.cell.pathways.p": 1,
            "initial.regions.all": {"type": "cell"},
        }
        | changes
    )
    model.processes = [process for process in model.processes if process.name != "fields"]
    model.fields["signal"][:, 0, 0] = doses
    return model


@pytest.mark.parametrize("level", [2, 3])
def test_compartments_amounts_and_stoichiometry(write, level):
    text = sbml(
        level,
        FunctionDefinitions=formula("functionDefinition", "flow", "lambda(k, A, k * A)"),
        Compartments='<compartment id="cell" size="2" constant="true"/>'
        '<compartment id="nucleus" size="0.25" constant="true"/>',
        Species=species("A", 'Amount="6"')
        + species("B", 'Concentration="0"', "nucleus")
        + species("C", 'Concentration="4"', "nucleus", amounts=True)
        + species("S", 'Concentration="7"', boundary=True)
        + species("E", 'Concentration="0.5"', boundary=True, constant=True)
        + species("D", 'Amount="0"', amounts=True),
        Parameters=parameters(k=100, total=0, **{"lambda": 0, "in": 3}),
        InitialAssignments=formula("initialAssignment", "lambda", "total + in"),
        Rules=formula("assignmentRule", "total", "A * cell + C"),
        Reactions=reaction("enter", {"A": 2}, {"B": 1.5, "C": 3}, "flow(k, A) * cell", level, k=0.1)
        + reaction("feed", {"S": 1}, {"D": 1}, "k * S * E", level, k=2),
    )
    t = np.array([0.5, 3, 20])
    for rate, keys in ((0.1, {}), (0.4, {"parameters": {"enter_k": 0.4}})):
        left = np.exp(-2 * rate * t)
        extent = 3 * (1 - left)
        exact = [3 * left, 1.5 * extent / 0.25, 1 + 3 * extent, 7 + 0 * t, 7 * t, 6 * left + 1 + 3 * extent]
        exact += [30 + 0 * t, rate * 6 * left]
        found = solve(write(text), ["A", "B", "C", "S", "D", "total", "lambda * in", "enter"], t, **keys)
        np.testing.assert_allclose(found.T, exact, rtol=1e-4)


def test_a_growing_compartment_dilutes_and_a_rate_rule_does_not_notice(write):
    text = sbml(
        Compartments='<compartment id="cell" size="2" constant="false"/>',
        Species=species("A", 'Concentration="3"')
        + species("S", 'Concentration="3"', boundary=True)
        + species("R", 'Concentration="3"'),
        Rules=formula("rateRule", "cell", "0.5 * cell") + formula("rateRule", "R", "-R^1.5"),
        Reactions=reaction("make", {}, {"A": 1}, "4"),
    )
    t = np.array([1.0, 4.0])
    size = 2 * np.exp(t / 2)
    exact = [(10 + 4 * t) / size, 6 / size, (3**-0.5 + t / 2) ** -2]
    np.testing.assert_allclose(solve(write(text), "ASR", t, species={"A": 5.0}).T, exact, rtol=1e-4)


def test_a_brief_pulse_is_not_stepped_over(write):
    pulses = "piecewise(2, time > 1000 && time <= 1001, 0) + piecewise(1, rem(time + 1, 700) >= 690, 0)"
    pulses += " + max(0, 3 - abs(time - 2000))"
    text = sbml(3, Parameters=parameters(x=0), Rules=formula("rateRule", "x", pulses))
    assert solve(write(text), "x", [3600.0]).item() == pytest.approx(2 + 5 * 10 + 9, rel=1e-3)


def test_a_hill_term_survives_a_species_that_runs_out(write):
    text = sbml(
        Species=species("A", 'Concentration="1"') + species("B", 'Concentration="0"'),
        Reactions=reaction("lose", {"A": 1}, {}, "cell * 100 * A")
        + reaction("make", {}, {"B": 1}, "cell * A^2.5"),
    )
    assert solve(write(text), "B", [1e6]).item() == pytest.approx(1 / 250, rel=1e-4)


FUNCTIONS = {
    "log(2, x) + log10(x) + ln(x)": math.log2(0.7) + math.log10(0.7) + math.log(0.7),
    "root(3, x) + sqrt(x) + x^-2": 0.7 ** (1 / 3) + 0.7**0.5 + 0.7**-2,
    "floor(-x) + 10 * ceil(x) + factorial(ceil(5 * x)) + abs(-x)": -1 + 10 + 24 + 0.7,
    "tan(x) + sec(x) + 2 * csc(x) + 3 * cot(x)": math.tan(0.7)
    + 1 / math.cos(0.7)
    + (2 + 3 * math.cos(0.7)) / math.sin(0.7),
    "sinh(x) + 2 * cosh(x) + coth(x)": math.sinh(0.7) + 2 * math.cosh(0.7) + 1 / math.tanh(0.7),
    "asin(x) + 2 * acos(x) + atan(x)": math.asin(0.7) + 2 * math.acos(0.7) + math.atan(0.7),
    "arcsinh(x) + arcsech(x) + arctanh(x)": math.asinh(0.7) + math.acosh(1 / 0.7) + math.atanh(0.7),
    "min(3, x, 2) * max(x, pi, exponentiale)": 0.7 * math.pi,
    "quotient(-9 * x, 2) + rem(-9 * x, 2)": -3 - 0.3,
    "piecewise(1, x > 1, x^2, xor(x < 1, x == 2, x != x), 3)": 0.49,
    "piecewise(1, !(0 < x < 1) || x >= 0.8, 2, implies(x <= 0.7, false), x)": 0.7,
    " + ".join(["x"] * 400): 280,
}


def test_mathml_has_its_values_and_slopes(write):
    names = [f"f{number}" for number in range(len(FUNCTIONS))]
    rules = "".join(formula("assignmentRule", *pair) for pair in zip(names, FUNCTIONS, strict=True))
    text = sbml(
        3,
        Parameters=parameters(x=0.7, **dict.fromkeys(names, 0)),
        Rules=rules + formula("rateRule", "x", "0"),
    )
    np.testing.assert_allclose(solve(write(text), names, [1.0])[0], list(FUNCTIONS.values()), rtol=1e-12)
    for name in ["floor", "tan", "sinh", "cosh", "asin", "acos", "atan", "asinh", "acosh", "atanh", "where"]:
        tree = Call(name, (1, Call("exp", ("x",)), "x") if name == "where" else ("x",))
        x = 1.7 if name == "acosh" else 0.7
        slope = (evaluate(tree, {"x": x + 1e-6}) - evaluate(tree, {"x": x - 1e-6})) / 2e-6
        assert evaluate(derivative(tree, "x"), {"x": x}) == pytest.approx(slope, rel=1e-6)


def test_cells_take_their_units_from_the_file_and_hold_the_input(toy, write):
    pathway = {"file": write(receptor()), "ligand": "signal", "input": "L", "outputs": {"x": "X"}}
    doses = np.array([0, 0.25, 0.25, 40])
    model = in_cells(toy, pathway | {"parameters": {"k": 2}}, doses, time_step="30 s", duration="1 h")
    for minutes in np.arange(1, 9) / 2:
        model.step()
        exact = 4 * doses + (1 - 4 * doses) * np.exp(-minutes / 2)
        np.testing.assert_allclose(model.cells["cell"]["x"], exact, rtol=1e-4)


def test_a_run_repeats_from_its_folder_alone(write, tmp_path):
    file = Path(write(receptor()))
    (scenario := tmp_path / "own.toml").write_text("""
        model = "lattice"
        duration = "2 min"
        time_step = "1 min"
        lattice.shape = [2, 2, 1]
        policy.kind = "rules"
        output = { picture = false, phenotypes_every = "2 min" }
        fields.signal = { unit = "nM", diffusion = "0 um^2/s", initial = "2 nM" }
        pathways.p = { file = "model.xml", ligand = "signal", input = "L", outputs.response = "X" }
        types.cell = { pathways.p = 1, phenotypes.idle.action = "rest" }
        initial.regions.all.type = "cell"
    """)
    tissue.run(scenario, out=tmp_path / "first", threads=1)
    file.unlink()
    tissue.run(tmp_path / "first" / "scenario.toml", out=tmp_path / "again", threads=1)
    last = pd.read_parquet(tmp_path / "again" / "phenotypes.parquet").response.iloc[-1]
    assert last == pytest.approx(12 - 11 / math.e, rel=1e-4)


def test_amounts_in_moles_are_resolved(toy, write):
    text = receptor(
        level=3,
        model='timeUnits="second" substanceUnits="mole" volumeUnits="litre"',
        Compartments='<compartment id="cell" size="1e-12" constant="true"/>',
        Species=species("L", 'Amount="1e-21"', amounts=True) + species("X", 'Amount="0"', amounts=True),
        Reactions=reaction("make", {}, {"X": 1}, "k * L - X / 1800", 3),
    )
    pathway = {"file": write(text), "ligand": "signal", "input": "L", "outputs": {"x": "X * 1e21"}}
    model = in_cells(toy, pathway, [0.5])
    model.step()
    assert model.cells["cell"]["x"].item() == pytest.approx(2700 * (1 - math.exp(-2)), rel=1e-4)


DELAY = formula("assignmentRule", "k", "delay(X, 2)")
EVENT = f'<event id="wash"><trigger>{mathml("X > 1")}</trigger><listOfEventAssignments>'
EVENT += formula("eventAssignment", "k", "0") + "</listOfEventAssignments></event>"
COMP = 'xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1" comp:required="true"'
LOOP = formula("functionDefinition", "f", "lambda(x, f(x) + 1)")
REFUSALS = {
    r"events \('wash'\)": receptor(Events=EVENT),
    "assignmentRule for 'k' uses a delay": receptor(Rules=DELAY),
    r"algebraic rules \(line \d+\)": receptor(Rules=f"<algebraicRule>{mathml('k - 1')}</algebraicRule>"),
    "constraints": receptor(Constraints=f"<constraint>{mathml('X > 0')}</constraint>"),
    r"fast reactions \('bind'\)": receptor(
        Reactions=reaction("bind", {"X": 1}, {}, "L", extra='fast="true"')
    ),
    "package 'comp'": sbml(3, COMP),
    "uses rateOf": sbml(3, Parameters=parameters(k=1), Rules=formula("rateRule", "k", "rateOf(k)")),
    "DOCTYPE": receptor().replace("\n", '\n<!DOCTYPE sbml [<!ENTITY e SYSTEM "other.txt">]>', 1),
    "not XML.*line": receptor()[:400],
    "not <sbml>": "<html/>",
    "not UTF-8": receptor().encode("utf-16"),
    "200 nested": receptor(Rules="<a>" * 300 + "</a>" * 300),
    "10,000 in one formula": receptor(Rules="<math>" + "<a/>" * 10_001 + "</math>"),
    "calls itself": receptor(FunctionDefinitions=LOOP, Rules=formula("assignmentRule", "k", "f(1)")),
    "'k' depend on themselves": receptor(Rules=formula("assignmentRule", "k", "k + 1")),
    "reaction 'r' uses 'q', which": receptor(Reactions=reaction("r", {"X": 1}, {}, "q")),
    "'k' has no value": receptor(Parameters='<parameter id="k"/>'),
    "both a rule and reaction": receptor(Rules=formula("rateRule", "X", "1")),
    "declared twice": receptor(Parameters=parameters(k=1, X=2)),
    r"line \d+: not valid SBML": receptor().replace('size="2"', 'size="big"'),
}
BOUND = {"ligand": "signal", "input": "L", "outputs": {"x": "X"}}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_file_is_refused_by_name(toy, write, message):
    with pytest.raises(tissue.ScenarioError, match=rf"pathways\.p\.file: .*model\.xml: .*{message}"):
        in_cells(toy, BOUND | {"file": write(REFUSALS[message])}, [0])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"input": "l"}, "Did you mean 'L'"),
        ({"input": "k"}, "input_per: missing, and the file gives 'k' no unit"),
        ({"species": {"k": 1}}, "Move it to `parameters`"),
        ({"parameters": {"kk": 1}}, "Did you mean 'k'"),
        ({"reactions": ["X -> ; X"]}, "Remove one"),
        ({"file": "absent.xml"}, "no such file"),
    ],
)
def test_a_slip_in_the_scenario_is_named(toy, write, keys, message):
    with pytest.raises(tissue.ScenarioError, match=message):
        in_cells(toy, BOUND | {"file": write(receptor())} | keys, [0])


def test_units_that_a_file_leaves_open_are_asked_for(toy, write):
    with pytest.raises(tissue.ScenarioError, match="input_per: missing"):
        in_cells(toy, BOUND | {"file": write(receptor(UnitDefinitions=unit("time", "second")))}, [0])
    text = receptor(level=3, Reactions=reaction("make", {}, {"X": 1}, "L", 3))
    with pytest.raises(tissue.ScenarioError, match="time_unit: missing"):
        in_cells(toy, BOUND | {"file": write(text)}, [0])


def test_a_missing_extra_is_named(toy, write, monkeypatch):
    monkeypatch.setitem(sys.modules, "libsbml", None)
    with pytest.raises(tissue.ScenarioError, match=r'pip install "tissue-sim\[sbml\]"'):
        in_cells(toy, BOUND | {"file": write(receptor())}, [0])


PUBLISHED = {
    "BIOMD0000000048": ("EGF", 1.0, [0.1, 10, 680], 10.0),
    "BIOMD0000000407": ("TNF_E", 1.344, [0.001, 0.2, 10], 3600.0),
}


def reference(name, times, held=None):
    """The file, its species as its formulas name them, and their courses by libRoadRunner."""
    roadrunner = pytest.importorskip("roadrunner")
    if not (path := SHARED / f"{name}.xml").exists():
        pytest.skip("the published models are not here")
    document = libsbml.readSBMLFromFile(str(path))
    everything = list(document.getModel().getListOfSpecies())
    document.getModel().getSpecies(PUBLISHED[name][0]).setBoundaryCondition(held is not None)
    runner = roadrunner.RoadRunner(libsbml.writeSBMLToString(document))
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = 1e-10, 1e-22
    runner.integrator.maximum_num_steps = 1_000_000
    names = {it.id: it.id if it.getHasOnlySubstanceUnits() else f"[{it.id}]" for it in everything}
    courses = []
    for dose in held or [None]:
        runner.resetAll()
        if held:
            runner[names[PUBLISHED[name][0]]] = dose
        courses.append(np.array(runner.simulate(times=[0, *times], selections=list(names.values())))[1:])
    return str(path), list(names), np.array(courses)


def assert_within_a_thousandth(found, exact):
    """Of each value, or of a millionth of its species' peak where it is below that."""
    assert (
        np.abs(found - exact) / (np.abs(exact) + 1e-6 * np.abs(exact).max(axis=-2, keepdims=True))
    ).max() < 1e-3


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_models_match_libroadrunner(name):
    times = PUBLISHED[name][-1] * np.arange(1, 49)
    file, names, exact = reference(name, times)
    assert_within_a_thousandth(solve(file, names, times), exact[0])


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_models_match_libroadrunner_in_cells(toy, name):
    ligand, per_nanomolar, doses, step = PUBLISHED[name]
    file, names, exact = reference(name, step * np.arange(1, 49), [per_nanomolar * it for it in doses])
    pathway = {"file": file, "ligand": "signal", "input": ligand, "outputs": {it: it for it in names}}
    model, found = in_cells(toy, pathway, doses, time_step=f"{step} s"), []
    for _ in range(48):
        model.step()
        found.append([model.cells["cell"][it].copy() for it in names])
    assert_within_a_thousandth(np.transpose(found, (2, 0, 1)), exact)
