import numpy as np
import pytest

import tissue
from tissue.scenario.loading import dump, load

HOURS = 120


@pytest.fixture(scope="module")
def exposed(toy):
    """Give a row of cells one course of doses each, and return their output and uptake by the hour."""
    bundled = dump(load("vascular_tumor"))

    def run(name, output, courses, time_step="1 h", **options):
        pathway = bundled["pathways"][name] | options
        ligand = pathway["ligand"]
        model = toy(
            {
                "lattice.shape": [len(courses), 1, 1],
                "time_step": time_step,
                f"fields.{ligand}": {"unit": bundled["fields"][ligand]["unit"], "diffusion": "0 um^2/s"},
                f"pathways.{name}": pathway,
                f"types.cell.pathways.{name}": 1,
                "initial.regions.all": {"type": "cell"},
            }
        )
        model.processes = [process for process in model.processes if process.name != "fields"]
        history, integrated = [], []
        for doses in np.transpose(courses):
            model.fields[ligand][:, 0, 0] = doses
            model.step()
            history.append([model.cells["cell"][key].copy() for key in (output, f"<{name} uptake>")])
            integrated.append(int((model.cells["cell"]["links"][0] >= 0).sum()))
        return *np.transpose(history, (1, 2, 0)), integrated

    return run


def courses(levels, background):
    t = np.arange(HOURS)
    shapes = [t >= 0, t / 50, (t >= 20) & (t < 22), t < 5, t < 30, t % 12 < 2, np.maximum(1 - t / 40, 0)]
    return np.array([background + level * shape for level in levels for shape in shapes])


def test_tabulated_plcg_is_within_one_percent_of_integration(exposed):
    doses = courses([0.003, 0.05, 0.37, 1.3, 20, 900], 0.009)
    table, table_uptake, integrated = exposed("egfr", "plcg", doses)
    exact, exact_uptake, _ = exposed("egfr", "plcg", doses, method="integrate", tolerance=1e-6)
    assert max(integrated) == 0
    np.testing.assert_allclose(table, exact, rtol=0.01)
    np.testing.assert_allclose(table_uptake, exact_uptake, rtol=0.01)


def test_default_time_of_death_is_within_ten_percent_of_integration(exposed):
    doses = courses([0.01, 0.3, 1, 3, 10, 100, 1000], 0.005)
    default, _, integrated = exposed("tnf", "parp", doses)
    exact, _, everyone = exposed("tnf", "parp", doses, method="integrate", tolerance=1e-6)
    death, exact_death = (
        np.where(parp.min(axis=1) < 0.5, (parp < 0.5).argmax(axis=1) + 1.0, np.inf)
        for parp in (default, exact)
    )
    assert 20 < np.isfinite(exact_death).sum() < len(doses) - 7
    np.testing.assert_allclose(death, exact_death, rtol=0.1)
    assert max(integrated) == len(doses) - 6  # of the lowest level, only the ramp leaves the table
    assert min(everyone) == len(doses)


def test_unexposed_cells_take_up_tnf_at_the_receptors_rate(exposed):
    """k_on R times the share of complexes that go on before they part, over a site of 8 pL."""
    onward = 0.00427827 * 0.29344 + 5.6e-5
    expected = 0.00953471 * 0.005 * onward / (onward + 6.60377e-5) * 1.344 / 0.008
    _, uptake, _ = exposed("tnf", "parp", np.full((1, 2), 0.001))
    assert uptake[0, -1] == pytest.approx(expected, rel=0.01)


def test_a_cell_that_recovers_returns_to_the_table(exposed):
    *_, integrated = exposed("tnf", "parp", np.array([[0.03] * 3 + [0.001] * 900]))
    assert (integrated[0], integrated[-1]) == (1, 0)


def test_a_slow_pathway_is_integrated_and_daughters_inherit_it(toy):
    pathway = {"ligand": "f", "input": "L", "input_per": "1 mM", "time_unit": "1 h", "species": {"X": 0}}
    model = toy(
        {
            "fields.f": {"unit": "mM", "diffusion": "0 um^2/s", "initial": "2 mM"},
            "pathways.tally": pathway | {"reactions": [" -> X; L"], "outputs": {"total": "X"}},
            "types.cell": {
                "pathways": {"tally": 1},
                "phenotypes": {"grow": {"action": "divide", "cycle": "3 h"}},
            },
            "rules.grow": {
                "types": ["cell"],
                "variable": "age",
                "threshold": "-9 h",
                "width": "1 h",
                "above": {"grow": 1},
            },
            "initial.regions.one": {"type": "cell", "radius": "0 um"},
        }
    )
    for _ in range(10):
        model.step()
    assert len(model.cells["cell"]) >= 4
    np.testing.assert_allclose(model.cells["cell"]["total"], 20, rtol=1e-5)


@pytest.mark.parametrize(("dose", "time_step"), [(1.0, "1 h"), (0.13, "6 min")])
def test_damage_that_never_settles_starts_from_nothing_and_adds_up(toy, dose, time_step):
    pathway = {"ligand": "f", "input": "L", "input_per": "1 mM", "time_unit": "1 h", "species": {"D": 0}}
    model = toy(
        {
            "duration": "300 h",
            "time_step": time_step,
            "fields.f": {"unit": "mM", "diffusion": "0 um^2/s", "initial": f"{dose} mM"},
            "pathways.harm": pathway
            | {"reactions": ["-> D; L"], "outputs": {"alive": "1 / (1 + (D / 48)^4)"}},
            "types.cell.pathways.harm": 1,
            "initial.regions.one": {"type": "cell", "radius": "0 um"},
        }
    )
    model.run_model()
    assert model.cells["cell"]["alive"].item() == pytest.approx(1 / (1 + (300 * dose / 48) ** 4), rel=1e-4)


def test_an_oscillator_is_integrated(toy):
    pathway = {
        "ligand": "f",
        "input": "L",
        "input_per": "1 mM",
        "time_unit": "1 min",
        "species": {"X": 1, "Y": 1},
    }
    reactions = ["-> X; 1 + L", "Y -> X; X^2 * Y", "X -> Y; 3 * X", "X -> ; X"]
    model = toy(
        {
            "fields.f": {"unit": "mM", "diffusion": "0 um^2/s"},
            "pathways.clock": pathway | {"reactions": reactions, "outputs": {"hand": "X"}},
            "types.cell.pathways.clock": 1,
            "initial.regions.one": {"type": "cell", "radius": "0 um"},
        }
    )
    hands = []
    for _ in range(10):
        model.step()
        hands.append(model.cells["cell"]["hand"].item())
    assert np.ptp(hands) > 0.5


def test_a_fields_unit_does_not_change_the_biology(quick):
    in_units = []
    for unit in ("pM", "M"):
        model = tissue.build(
            "vascular_tumor", seed=1, set=quick | {"duration": "24 h", "fields.tnfa.unit": unit}
        )
        model.run_model()
        in_units.append(model)
    pico, molar = in_units
    np.testing.assert_allclose(molar.fields["tnfa"] * 1e12, pico.fields["tnfa"], rtol=0.01)
    np.testing.assert_allclose(molar.cells["healthy"]["parp"], pico.cells["healthy"]["parp"], rtol=1e-3)


def test_a_pathway_needs_no_ligand_and_like_cells_share_the_work(toy):
    clock = {"time_unit": "1 h", "species": {"X": 1, "Y": 0}, "tolerance": 1e-6, "outputs": {"hand": "X"}}
    model = toy(
        {
            "pathways.clock": clock | {"reactions": ["X -> ; Y", "-> Y; X"]},
            "types.cell.pathways.clock": 1,
            "initial.regions.all": {"type": "cell"},
        }
    )
    cells = model.cells["cell"]
    for hour in range(1, 9):
        if hour == 4:  # as when a cell is recruited
            cells["links"][0, 0] = -1
        model.step()
        np.testing.assert_allclose(cells["hand"][1:], np.cos(hour), atol=1e-4)
    assert cells["hand"][0] == pytest.approx(np.cos(5), abs=1e-4)
    assert len(model.signaling[0].amounts) == 2


def test_short_steps_keep_the_table_within_its_bounds(exposed):
    doses = courses([0.001, 0.007], 0.002)
    table, uptake, integrated = exposed("tnf", "parp", doses, "5 min")
    exact, exact_uptake, _ = exposed("tnf", "parp", doses, "5 min", method="integrate", tolerance=1e-6)
    assert max(integrated) == 0
    np.testing.assert_allclose(table, exact, rtol=0.01)
    assert (np.abs(uptake - exact_uptake) * doses <= 0.1 * (uptake * doses).max(axis=1, keepdims=True)).all()
    np.testing.assert_allclose((uptake * doses).sum(axis=1), (exact_uptake * doses).sum(axis=1), rtol=0.01)


@pytest.mark.parametrize(
    "change",
    [
        {"action": "become", "into": "other", "rate": "0.2 /h"},
        {"action": "divide", "rate": "0.2 /h", "mutations": {"other": 0.5}},
    ],
)
def test_a_pathway_goes_on_through_a_change_of_type(toy, change):
    pathway = {"ligand": "f", "input": "L", "input_per": "1 mM", "time_unit": "1 h", "species": {"D": 0}}
    model = toy(
        {
            "fields.f": {"unit": "mM", "diffusion": "0 um^2/s", "initial": "1 mM"},
            "pathways.harm": pathway | {"reactions": ["-> D; L"], "outputs": {"damage": "D"}},
            "types.cell.pathways.harm": 1,
            "types.cell.phenotypes.change": change,
            "types.other": {"pathways": {"harm": 1}, "phenotypes": {"idle": {"action": "rest"}}},
            "initial.regions.all": {"type": "cell", "count": 20},
        }
    )
    for _ in range(8):
        model.step()
    assert len(model.cells["other"]) > 10
    for cells in model.cells.values():
        np.testing.assert_allclose(cells["damage"], 8, rtol=1e-5)
