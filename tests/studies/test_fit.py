import json

import numpy as np
import pandas as pd
import pytest

import tissue
from tissue.scenario.studies import Fit
from tissue.studies.fitting.data import read_sheet
from tissue.studies.fitting.groups import Data

OUTPUTS = ["cancer", "necrotic", "radius_um", "necrotic_radius_um", "oxygen_mmHg", "drug_ng_per_ml"]
SPHEROID = {
    "columns": {"time_d": "Day", "radius_um": "R", "necrotic_radius_um": "R*η"},
    "conditions": {"cell_line": {}, "seeding": {"aliases": ["InitialCondition"]}},
    "start": {"radius_um": "initial.regions.ball.radius"},
}
RATE = {"low": 0.02, "high": 2, "log": True}


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch, request):
    if "plate" not in request.node.name:
        monkeypatch.setattr("tissue.studies.fitting.figures.draw_fit", lambda *_: None)


@pytest.fixture
def read(tmp_path):
    def read(*texts, fit=SPHEROID):
        options, paths = Fit.model_validate(fit), [tmp_path / f"{n}.csv" for n in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, "utf-8")
        return Data([read_sheet(path, options, OUTPUTS) for path in paths], options, {})

    return read


def parameters(folder):
    return pd.read_csv(folder / "parameters.csv", index_col="parameter")


@pytest.mark.parametrize(
    "text",
    [
        "time_h,radius_um,necrotic_radius_um\n72,200,0\n120,250,50\n",
        "time_d,radius_mm,necrotic_radius_µm,note\n3,0.2,0,a\n5,0.25,50,b\n",
        "Spheroids\n\nTime (days);Radius [mm];Necrotic radius (um)\n3;0,2;0\n;;\n5;0,25;50\n",
        "TIME_H,RADIUS_UM,NECROTIC_RADIUS_MM\n72,200,0\n120,250,0.05\n",
        "Day,R,ϕ,η\n3,200,0,0\n5,250,0.7,0.2\n",
    ],
)
def test_columns_in_any_unit_and_spelling(read, text):
    data = read(text)
    assert list(data.times_h) == [72, 120] and data.outputs == ["radius_um", "necrotic_radius_um"]
    np.testing.assert_allclose(data.values, [[200, 0], [250, 50]])


def test_a_compound_unit(read):
    np.testing.assert_allclose(
        read("day,drug (ug/ml),oxygen_kPa\n1,2,1\n").values, [[2000, 7.5006]], rtol=1e-4
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,radius_um\n1,2\n", "the time has no unit"),
        ("time_h,radius\n1,2\n", "'radius' needs a unit"),
        ("time_h,radius_kg\n1,2\n", "right dimension"),
        ("time_h,size\n1,2\n", "no column is named like an output"),
        ("time_h,radius_um,radius_mm\n1,2,3\n", "both give"),
        ("time_h,radius_um\n1,2\n,3\n", "line 3"),
        ("time_h,radius_um\n1,big\n", "line 2"),
        ("time_h,radius_um\n1,\n", "no measurement"),
        ("time_h,cancer\n-1,5\n", "below zero"),
        ("CellLine,Day,R\nwm,3,100\nWM.,5,120\n", "line 3: CellLine has both 'wm' and 'WM.'"),
        ("CellLine,Day,R\nwm,3,100\n,5,120\n", "line 3: CellLine has no value"),
    ],
)
def test_bad_data_is_explained(read, text, message):
    with pytest.raises(tissue.TissueError, match=message):
        read(text)


def test_each_condition_starts_from_its_own_first_size(read):
    rows = "a,2500,2,,\na,2500,3,100,0\na,2500,3,120,0\na,2500,9,200,0\nb,2500,4,150,0\nb,2500,6,170,0\n"
    data = read("CellLine,InitialCondition,Day,R,η\n" + rows, fit=SPHEROID | {"until": "6 day"})
    assert [(it.origin_h, *it.overrides.values()) for it in data.groups] == [(72, "110 um"), (96, "150 um")]
    assert list(data.fitted) == [False, True, True, False, True, True]


def test_a_number_is_one_condition_however_it_is_written(read):
    (group,) = read("seeding,Day,R\n10000,3,100\n10000.0,5,120\n10 000,7,140\n1e4,9,160\n").groups
    assert group.label == "seeding = 10000"


def test_a_row_of_totals_is_not_fitted(read, caplog):
    data = read("CellLine,Day,R\na,3,100\na,5,120\nTotal,8,220\n")
    assert list(data.fitted) == [True, True, False] and "cell_line = Total" in caplog.text


def test_files_are_conditions_unless_they_are_time_points(read):
    assert len(read("day,radius_um\n1,50\n2,60\n", "day,radius_um\n1,90\n2,99\n").groups) == 2
    assert len(read("day,radius_um\n1,50\n1,60\n", "day,radius_um\n2,90\n").groups) == 1


def test_a_plate_of_doses_predicts_the_one_held_out(write, tmp_path, exact):
    rng = np.random.default_rng(0)
    days, doses = (it.ravel() for it in np.meshgrid(np.repeat(np.arange(0, 25, 3), 3), [0, 1, 3, 20]))
    volumes = exact(days, doses) + rng.normal(0, 10, days.size)
    volumes[5] = np.nan
    pd.DataFrame({"time_d": days, "Dose (nM)": 1000 * doses, "V": volumes}).to_csv(
        tmp_path / "d.csv", index=False
    )
    truth = {"r": 0.4, "K": 1000, "kill": 0.5, "half": 4}
    free = {
        "r": RATE,
        "K": {"low": 100, "high": 1e4, "log": True},
        "kill": RATE,
        "half": {"low": 0.1, "high": 99, "log": True},
    }
    fit = {"parameters": free | {"idle": {"low": 0, "high": 2}}, "hold_out": {"dose": [3]}, "runs": 400}
    fit["conditions"] = {"dose": {"key": "controller.constant.doses.u", "unit": "uM"}}
    scenario = write({"fit": fit, "parameters": {"r": 0.1, "K": 300, "kill": 0.1, "half": 30}})
    rows = tissue.fit(scenario, tmp_path / "d.csv", out=tmp_path / "fit", workers=1)

    found = parameters(tmp_path / "fit")
    for name, value in truth.items():
        standard_error = (found["ci95_high"][name] - found["ci95_low"][name]) / 4
        assert abs(found["value"][name] - value) < 3 * standard_error < 0.3 * value
    assert found["pinned"]["r"] == "well" and found["pinned"]["idle"] == "no"
    table = pd.read_csv(tmp_path / "fit/fit.csv")
    assert (
        list(table) == ["time_d", "Dose (nM)", "V", "V_fitted", "used_for"]
        and table["V_fitted"].notna().all()
    )
    assert list(table["used_for"] == "prediction") == list(doses == 3) and "Predicted V" in rows
    np.testing.assert_allclose(table["V_fitted"][doses == 3], exact(days[doses == 3], 3), rtol=0.06)
    model = tissue.build(tmp_path / "fit/scenario.toml")
    while model.running:
        model.step()
    assert model.observe()["V"] == pytest.approx(table["V_fitted"][26])
    assert (tmp_path / "fit/fit.png").exists()


@pytest.mark.slow
def test_an_interval_holds_the_truth_about_as_often_as_it_says(write, tmp_path, exact):
    rng, days, held = np.random.default_rng(3), np.repeat(np.arange(3, 25, 3), 2), []
    free = {"r": RATE, "K": {"low": 100, "high": 1e4, "log": True}}
    scenario = write({"fit": {"parameters": free, "runs": 120}, "parameters": {"r": 0.1, "K": 300}})
    for number in range(40):
        pd.DataFrame({"day": days, "V": exact(days) + rng.normal(0, 30, 16)}).to_csv(
            tmp_path / "d.csv", index=False
        )
        tissue.fit(scenario, tmp_path / "d.csv", out=tmp_path / str(number), workers=1)
        found = parameters(tmp_path / str(number))
        held += list((found["ci95_low"] < [0.4, 1000]) & (found["ci95_high"] > [0.4, 1000]))
    assert 70 <= sum(held) < 80


def test_separate_parameters_with_failing_candidates_and_later_rows_unseen(write, tmp_path, exact):
    days = np.tile(np.arange(0, 19, 3), 2)
    volumes = exact(days, r=np.repeat([0.25, 0.5], 7)) * np.where(days > 12, 9, 1)
    pd.DataFrame({"line": np.repeat(["a", "b"], 7), "day": days, "V": volumes}).to_csv(
        tmp_path / "d.csv", index=False
    )
    fit = {
        "parameters": {"r": RATE | {"separate": True}},
        "conditions": {"line": {}},
        "until": "12 day",
        "runs": 120,
    }
    scenario = write({"fit": fit | {"log_outputs": ["V"]}, "metrics.root.of": "sqrt(0.8 - r)"})
    tissue.fit(scenario, tmp_path / "d.csv", out=tmp_path / "fit", workers=1)
    assert parameters(tmp_path / "fit")["value"].to_dict() == pytest.approx(
        {"r (line = a)": 0.25, "r (line = b)": 0.5}, rel=1e-3
    )
    assert json.loads((tmp_path / "fit/fit.json").read_text())["failed_runs"] > 0


def test_a_lattice_model_is_recovered_from_noisy_data(write, tmp_path):
    rng, rows = np.random.default_rng(1), []
    for seed in 11, 12, 13:
        model = tissue.build(write(lattice=True), seed=seed, threads=1)
        while model.running:
            if model.tick % 4 == 0:
                rows.append((2 + model.time_h / 24, model.observe()["radius_um"] + rng.normal(0, 3), 0.0))
            model.step()
    pd.DataFrame(rows, columns=["Day", "R", "η"]).to_csv(tmp_path / "d.csv", index=False)
    cycle = {"key": "types.cell.phenotypes.grow.cycle", "low": "6 h", "high": "4 day", "log": True}
    idle = {"key": "reward_scale", "low": 0.1, "high": 1}
    changes = {"fit": SPHEROID | {"parameters": {"cycle": cycle, "idle": idle}, "runs": 60}}
    changes |= {cycle["key"]: "60 h", "initial.regions.ball.radius": "30 um"}
    tissue.fit(write(changes, lattice=True), tmp_path / "d.csv", out=tmp_path / "fit", workers=1)
    found, table = parameters(tmp_path / "fit"), pd.read_csv(tmp_path / "fit/fit.csv")
    assert found["value"]["cycle"] == pytest.approx(20, rel=0.12)
    assert list(found["pinned"]) == ["well", "no"]
    assert {"R_fitted", "η_fitted", "necrotic_radius_um_fitted"} <= set(table)


def test_a_prior_holds_what_the_data_leave_open_and_little_else(write, tmp_path, exact):
    """Only the product of r and idle is seen. It is twice the scenario's, so each takes a factor of √2."""
    days = np.arange(3, 25, 3)
    volumes = exact(days) + np.random.default_rng(0).normal(0, 2, days.size)
    pd.DataFrame({"day": days, "V": volumes}).to_csv(tmp_path / "d.csv", index=False)
    fit = {"parameters": {"r": RATE, "idle": {"low": 0.1, "high": 10, "log": True}}, "prior": 0.2}
    scenario = write({"fit": fit | {"runs": 200}, "rates.V": "idle*r*V*(1 - V/K)", "parameters.r": 0.2})
    found = tissue.fit(scenario, tmp_path / "d.csv", out=tmp_path / "fit", workers=1).table("parameters")
    assert list(found["value"]) == pytest.approx([0.2 * 2**0.5, 2**0.5], rel=0.01)
    assert list(found["trades_off_with"]) == ["idle", "r"]


def test_the_lattice_makes_room_for_what_was_measured(write, tmp_path):
    cycle = {"key": "types.cell.phenotypes.grow.cycle", "low": "6 h", "high": "4 day"}
    scenario = write(
        {"fit": SPHEROID | {"parameters": {"cycle": cycle}, "runs": 10, "room": 1.2}}, lattice=True
    )
    (tmp_path / "d.csv").write_text("day,radius_um\n1,500\n2,520\n")
    table = tissue.fit(scenario, tmp_path / "d.csv", out=tmp_path / "fit", workers=1).table("fit")
    assert list(table["radius_um_fitted"]) == pytest.approx([500, 520], abs=8)  # its own lattice holds 360
    (tmp_path / "d.csv").write_text("day,radius_mm\n1,500\n2,520\n")
    with pytest.raises(tissue.TissueError, match="Check the column's unit"):
        tissue.fit(scenario, tmp_path / "d.csv", out=tmp_path / "other", workers=1)


def test_the_pareto_front_of_a_schedule(write, tmp_path):
    """With a concave effect and exponential growth, the best way to spend a total dose is evenly."""
    courses = [
        {"end": "6 day", "doses": {"u": 0.0}},
        {"start": "6 day", "end": "12 day", "doses": {"u": 0.0}},
    ]
    free = {
        f"dose{n}": {"key": f"controller.schedule.courses.{n}.doses.u", "low": 0, "high": 10} for n in (1, 2)
    }
    changes = {"duration": "12 day", "time_step": "6 day", "parameters.K": 1e12}
    changes |= {"controller": {"kind": "schedule", "schedule": {"courses": courses}}}
    changes |= {
        "fit": {"parameters": free, "minimize": ["total_dose"], "maximize": ["-log(size)"], "runs": 240}
    }
    tissue.fit(write(changes), out=tmp_path / "fit", workers=1)
    front = pd.read_csv(tmp_path / "fit/pareto.csv")
    even, reached = front["total_dose"] / 12, front.iloc[:, 3]
    shortfall = -np.log(10) - 12 * (0.4 - 0.5 * even / (even + 4)) - reached
    assert len(front) > 20 and front["chosen"].sum() == 1 and reached.is_monotonic_increasing
    assert shortfall.min() > -1e-6 and shortfall.median() < 0.05


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        ({}, "fit.parameters: missing"),
        ({"parameters": {"rr": RATE}}, "Did you mean 'r'"),
        ({"parameters": {"r": {"low": 2, "high": 1}}}, "low end"),
        ({"parameters": {"r": {"low": "1 h", "high": "2 h"}}}, "parameters.r"),
        ({"parameters": {"r": RATE | {"key": "paramters.r"}}}, "Did you mean 'parameters'"),
        ({"parameters": {"r": RATE}, "hold_out": {"dose": [1]}}, "fit.hold_out.dose"),
        ({"parameters": {"r": RATE}, "columns": {"W": "x"}}, "fit.columns.W"),
        ({"parameters": {"r": RATE}, "minimize": ["sise"]}, "Did you mean 'size'"),
    ],
)
def test_a_bad_fit_table_is_refused_and_leaves_nothing(write, tmp_path, fit, message):
    (tmp_path / "d.csv").write_text("day,V\n3,30\n6,90\n")
    with pytest.raises(tissue.TissueError, match=f"scenario.toml.*{message}"):
        tissue.fit(write({"fit": fit}), tmp_path / "d.csv", out=tmp_path / "fit", workers=1)
    assert not (tmp_path / "fit").exists()
