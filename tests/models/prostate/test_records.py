"""Records as the trial and as people write them. Every row here is invented."""

import numpy as np
import pytest

from tissue import TissueError
from tissue_models.prostate.records import read_records
from tissue_models.prostate.synthetic import synthesize, write_trial_file

QUIRKS = (
    '7.000000,2001/3/5 0:00:00,"200",,21.500000,14,1,1.000000,9100.000000,12\r\n'
    "7,2001/12/10 0:00:00,,,,,1,0,9380,292\r\n"
    '7,2001/4/2 0:00:00,"Casodex, 50","7,5",6.125,0.5,1,1,9128,40\n'
    "7,2001/5/2 0:00:00,,,<0.1,,1,3,9158,70\n"
    "7,2002/1/9 0:00:00,,,0,,1,0,9410,322\n"
    "7,2002/6/8 0:00:00,,,0.02,,1,0,9560,472\n"
    "7,2002/6/8 0:00:00,,,,,2,1,9560,472\n"
    "7,,,,,,,,,\n"
)


@pytest.fixture
def read(tmp_path):
    def read(*texts):
        for n, text in enumerate(texts):
            (tmp_path / f"p{n}.txt").write_bytes(text.encode())
        return read_records([tmp_path])

    return read


def test_the_trials_quirks(read):
    (record,), notes = read(QUIRKS)
    assert (record.patient, record.day.tolist()) == ("7", [9100, 9128, 9158, 9380, 9410, 9560, 9560])
    np.testing.assert_equal(record.values, [21.5, 6.125, 0.05, np.nan, 0, 0.02, np.nan])
    assert record.first_on and record.switches.tolist() == [280, 460]
    assert [(note.line, note.skipped) for note in notes] == [(4, False), (7, False)]


def test_synthetic_files_read_back(tmp_path):
    records, rng = synthesize(25, 3), np.random.default_rng(0)
    for record in records:
        write_trial_file(record, tmp_path / f"{record.patient}.txt", rng)
    back, notes = read_records([tmp_path])
    assert notes
    for made, found in zip(records, back, strict=True):
        np.testing.assert_equal((found.switches, *found.measured), (made.switches, *made.measured))


def test_a_headed_table_with_dates_and_one_bad_patient(read):
    (a, b), (note,) = read(
        "Visits\nID;Date;PSA (µg/L);ADT;Outcome\nA;25.03.2001;12,5;On;\na;24.04.2001;3;;well\n"
        "C;1.1.2001;high;on\nB;1.2.2001;9;no\n"
    )
    assert (a.day.tolist(), a.psa.tolist(), a.treated.all(), a.outcome) == ([0, 30], [12.5, 3], True, "well")
    assert (b.first_on, note.patient, note.line, note.skipped) == (False, "C", 5, True)


def test_two_files_with_one_name_stay_apart(read):
    records, _ = read(QUIRKS, QUIRKS)
    assert len({record.patient for record in records}) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("day,psa,treatment\n0,5,1\n9,-1,1\n", "line 3: PSA must be"),
        ("day,psa,treatment\n0,>100,1\n", "line 2: psa '>100' is not"),
        ("day,psa,treatment\n0,5,1\n9,1,2\n20,1,2\n", "line 4: treatment is '2'"),
        ("day,psa,treatment\n0,5,\n", "line 2: treatment is ''"),
        ("day,psa,treatment\n0,,1\n", "no PSA value"),
        ("day,psa,treatment\n0,5,1\n1e9,5,1\n", "line 3: is over 20,000 days"),
        ("day,psa (ng/dl),treatment\n0,5,1\n", "Give it in ng/ml"),
        ("day,psa,treatment\n2001-03-05,5,1\n", r"line 2: day '\(a date\)'"),
        ("day,psa\n0,5\n", "lacks 'treatment'"),
        ("7,0,5,1\n", "ten columns"),
        ("2001/3/5 0:00:00,,,21.5,14,1,1,9100,12\n", "line 1: is not in the trial's ten columns"),
        ("day,psa,treatment\n0,5,1\n,4,1\n", "line 3: the day is blank"),
        ("patient,day,psa,treatment\n7,,,\n", "line 2: no row has a day"),
    ],
)
def test_refusals_name_the_line(read, text, message):
    with pytest.raises(TissueError, match=message):
        read(text)
