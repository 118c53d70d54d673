"""A schedule from a table gives the doses that it lists, or is refused with its line."""

import pytest

import tissue

CLEAN = "start_day,end_day,u\n0,2,1\n4,5,0.25\n"
DOSES = [1, 1, 0, 0, 0.25, 0, 0]


@pytest.fixture
def plan(tmp_path):
    def plan(text, **options):
        (path := tmp_path / "mon schéma.csv").write_text(text, "utf-8")
        return {"controller": {"kind": "schedule", "schedule": {"file": path, **options}}}

    return plan


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffMy plan\n\nDose;Start (h);End (Hours);Note\n0,25;96;120;half\n;24;72;rest\n1;0;48\n",
        "start day\tend day\tU\n0\t2\t1\n1\t7\t0\n4\t5\t.25\n",
    ],
)
def test_a_table_gives_its_doses(treat, plan, text):
    series, _ = treat(plan(text, repeat="1 week"))
    assert series.u[:14].tolist() == DOSES * 2


def test_with_no_dose_column_the_most_is_given(treat, plan):
    series, _ = treat(plan("start_week,end_week\n1,2\n"))
    assert series.u[:15].tolist() == [0] * 7 + [1] * 7 + [0]


def test_a_run_repeats_from_its_own_copy(growth, tmp_path):
    (table := tmp_path / "plan.csv").write_text(CLEAN)
    growth.write_text(growth.read_text() + 'controller = { kind = "schedule", schedule.file = "plan.csv" }')
    tissue.run(growth, out=tmp_path / "first")
    table.unlink()
    again = tissue.run(tmp_path / "first" / "scenario.toml", out=tmp_path / "again")
    assert again.series.u[:7].tolist() == DOSES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("day,u\n0,1\n", "Head the columns 'start day', 'end day'"),
        ("start,end,u\n0,2,1\n", "'start' needs a unit"),
        ("start_day,end_day,uu\n0,2,1\n", "'uu' is no dose. Did you mean 'u'"),
        ("start_day,end_day,u (mg)\n0,2,1\n", "has a unit"),
        (CLEAN + "-1,0,1\n", "line 4: the start is negative"),
        (CLEAN + "9,8,1\n", "line 4: end must come after"),
        (CLEAN + "8,1e40,1\n", "line 4: the end is too late"),
        (CLEAN + "8,9.5,1\n", "line 4: end '9.5 day' is not a whole number"),
        (CLEAN + "8,9,-2\n", "line 4: u -2 is outside its bounds"),
        (CLEAN + "1,3,1\n", "line 4: the course overlaps"),
        pytest.param(CLEAN + "8,9,1\n" * 10_000, "limit of 10,000 rows", id="too long"),
    ],
)
def test_faults_name_their_line(growth, plan, text, message):
    with pytest.raises(tissue.TissueError, match=message):
        tissue.check(growth, set=plan(text))


def test_a_schedule_has_one_source_that_exists(growth, plan):
    for changes, message in [
        (plan(CLEAN, courses=[{"end": "1 day"}]), "courses = false"),
        ({"controller.kind": "schedule"}, "courses: missing"),
        ({"controller.schedule.file": "absent.csv"}, "there is no file"),
    ]:
        with pytest.raises(tissue.ScenarioError, match=message):
            tissue.check(growth, set=changes)
