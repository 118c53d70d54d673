"""A table as people save it reads as the clean one does, or is refused with its line."""

import csv
from datetime import date, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tissue import tables
from tissue.tables import Table, TableError, read_table, spreadsheet_safe

SHARED = Path(__file__).parents[2] / "shared" / "data"
HEADER = ["name", ("dose", "amount")]
CELLS = ["x", "y", "z", "type"]


@pytest.fixture
def read(tmp_path):
    def read(text, header=HEADER, **options):
        path = tmp_path / "mes données.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, header, **options)

    return read


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("name,dose\nZoë,1.5\nb,-2000\n", [2, 3]),
        ("\ufeffname,dose\r\nZoë,1.5\nb,-2000\r", [2, 3]),
        ("name;dose\nZoë;1,5\nb;-2.000\n", [2, 3]),
        ("sep=;\nname;dose\nZoë;1,5\nb;−2 000,0\n", [3, 4]),
        ("name\tdose\nZoe\u0308\t1,5\nb\t-2e3", [2, 3]),
        ("# name dose\nZoë   1.5\nb -2000\n", [2, 3]),
        (' NAME , Amount (mg) ,\n "Zoë" , 1.5 ,\nb,"-2,000"\n', [2, 3]),
        ("Dose by name; 2020, spring\nname,Ann\n\nname,dose\n,\nZoë,1.5\n  \nb,-2000\n\n", [6, 8]),
        ('note,dose,name,more\n"two\nlines",1.5,Zoë\n,-2000,b\n', [2, 4]),
    ],
)
def test_spellings_of_one_table_agree(read, text, lines):
    table = read(text)
    assert table.texts("name").tolist() == ["Zoë", "b"]
    assert table.numbers(HEADER[1]).tolist() == [1.5, -2000]
    assert table.lines.tolist() == lines


def test_a_workbook_gives_its_first_sheet(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Doses"], [], [None, "Name", "Dose", "Date"], [None, "a", 1.234, datetime(2001, 3, 5)]]:
        book.active.append(row)
    book.active = book.create_sheet("other")
    book.save(tmp_path / "book.XLSX")
    table = read_table(tmp_path / "book.XLSX", HEADER)
    assert (table.numbers("dose")[0], table.lines[0]) == (1.234, 4)
    assert table.dates("date")[0] == np.datetime64("2001-03-05")


@pytest.mark.parametrize("text", ["1.5,2,0,1\n3,4,0\n", "My cells, day 2\n1,5;2;0;1\n3;4;0\n"])
def test_a_headerless_file_keeps_its_first_row(read, text):
    table = read(text, CELLS, headerless=CELLS)
    assert not table.headed
    assert table.numbers("x").tolist() == [1.5, 3]
    assert table.texts("type").tolist() == ["1", ""]


@pytest.mark.parametrize("text", ["x,y,type\n1,2,3\n", "1,2\n1,2,3,4\n"])
def test_a_wrong_first_row_is_not_taken_for_a_title(read, text):
    with pytest.raises(TableError, match="Head the columns"):
        read(text, CELLS, headerless=CELLS)


def test_a_column_shows_its_own_decimal_mark(read):
    table = read('name,dose\n"7,5",1.234\nb,2.5\n')
    assert table.numbers("dose").tolist() == [1.234, 2.5]
    assert table.take(np.array([1])).lines.tolist() == [3]


def test_names_units_and_blanks(read):
    table = read("Time (h),ϕ,PSA\n1,skip,<0.1\n2,NA,3\n", ["time_h", "φ"])
    assert (table.find("time"), table.unit("time"), table.find("day")) == ("Time (h)", "h", None)
    assert np.isnan(table.numbers("φ", blank=True, ignore="^skip$")).all()
    assert table.numbers("psa", ignore="^<").tolist() == [0.1, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("name,dose\n", "no rows"),
        ("name,dos\na,1\n", "line 1: the header lacks 'dose'"),
        ("name,dose,Dose\na,1,2\n", "mean the same"),
        ("name,dose\n\na,1,5\n", "line 3: has more than 2 values"),
        ("name,dose\na,1\nb,\n", "line 3: dose has no value"),
        ("name,dose\na,inf\n", "line 2: dose 'inf' is not a finite number"),
        ("name,dose\na,5 mg\n", "line 2: dose '5 mg' is not"),
        ("name\tdose\na\t1,234\n", "line 2: dose '1,234' may be 1234 or 1.234"),
        ("name;dose\na;1,5\nb;2.5\nc;1.234\n", "line 4: dose '1.234' may be"),
        ('name,dose\na,1\n"b,2\nc,3\n', "line 3: cannot be split"),
        ("name,dose\né,1\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_faults_name_the_line_and_the_cause(read, text, message):
    with pytest.raises(TableError, match=message):
        read(text).numbers("dose")


def test_missing_broken_and_huge_files_are_refused(tmp_path, read, monkeypatch):
    (tmp_path / "a.xlsx").write_text("name,dose")
    for name, message in [("a.xlsx", "workbook"), ("absent.csv", "cannot be read")]:
        with pytest.raises(TableError, match=message):
            read_table(tmp_path / name, HEADER)
    monkeypatch.setattr(tables, "MAX_BYTES", 8)
    with pytest.raises(TableError, match="limit"):
        read("name,dose\na,1\n")


@pytest.mark.parametrize(
    "pair",
    [
        "2001-03-05|2001-03-25",
        "2001/3/5 0:00:00|2001-03-25T00:00:00Z",
        "05/03/2001|25/03/2001",
        "3/5/01 12:00 AM|3/25/01",
        "5.3.2001|20010325",
        "5 Mar 2001|March 25, 2001",
        "36955|25-Mar-01",
    ],
)
def test_date_spellings(read, pair):
    table = read("n;date\n" + "".join(f"1;{text}\n" for text in pair.split("|")), ["date"])
    assert table.dates("date").tolist() == [datetime(2001, 3, 5), datetime(2001, 3, 25)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [("1/1/2001\n1/2/2001", "line 3.*day or the month"), ("25/3/2001\n3/26/2001", "line 3.*order")],
)
def test_doubtful_dates_are_refused_unquoted(read, rows, message):
    with pytest.raises(TableError, match=message) as caught:
        read(f"date\n{rows}\n", ["date"]).dates("date")
    assert "2001" not in caught.value.problem


@given(
    st.lists(
        st.tuples(
            st.text('ab ,;"\n\té', max_size=6).map(str.strip),
            st.floats(allow_nan=False, allow_infinity=False),
            st.dates(date(1900, 1, 1), date(2100, 1, 1)),
        ),
        min_size=1,
        max_size=5,
    ).filter(lambda rows: all('" ' not in row[0] for row in rows)),
    st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        spelled = [(n, str(x).replace(".", ",") if separator == ";" else x, d) for n, x, d in rows]
        csv.writer(file, delimiter=separator).writerows([("name", "dose", "date"), *spelled])
    table = read_table(path, HEADER)
    days = table.dates("date").astype("datetime64[D]").tolist()
    assert list(zip(table.texts("name"), table.numbers("dose"), days, strict=True)) == rows


@given(st.data())
def test_any_way_of_saving_gives_the_same_values_and_true_lines(tmp_path_factory, data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    cents = data.draw(st.lists(st.integers(-(10**8), 10**8), min_size=1, max_size=6))
    separator, mark = pick((",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", "."))
    group = pick("", " ", "\xa0", "," if mark == "." else ".")
    spelled = [f"{it / 100:,.2f}".translate({ord(","): group, ord("."): mark}) for it in cents]
    header = [pick("name", "NAME", "Name"), pick("dose", "Dose (mg)", "AMOUNT")]
    lines, expected, order = [*pick([], ["Doses, by name; spring"], ["sep=;", ""])], [], pick(1, -1)
    for row in [header, *([f"p{pick(' ', chr(160))}{n}", it] for n, it in enumerate(spelled))]:
        lines += pick([], [""], [separator], ["  "])
        cells = [f'"{it}"' if separator in it or pick(False, True) else it for it in row[::order]]
        lines.append(separator.join(pick("{}", " {} ").format(it) for it in cells) + pick("", separator))
        expected.append(len(lines))
    path = tmp_path_factory.getbasetemp() / "saved.csv"
    path.write_text("\n".join(lines), pick("utf-8", "utf-8-sig"), newline=pick("\n", "\r\n", "\r"))
    table = read_table(path, HEADER)
    assert table.numbers(HEADER[1]).tolist() == [it / 100 for it in cents]
    assert table.texts("name").tolist() == [f"p {n}" for n in range(len(cents))]
    assert table.lines.tolist() == expected[1:]


@settings(max_examples=200)
@given(
    st.sampled_from([b"", b"name,dose\n", b"dose;name\r\n"]),
    st.lists(st.sampled_from([*'12.,;\t "\n\r\0-/e\xa0٣', "999", "NA", "2001-3-5"]), max_size=20),
    st.binary(max_size=1),
)
def test_any_bytes_are_read_or_refused(tmp_path_factory, header, pieces, last):
    path = tmp_path_factory.getbasetemp() / "garbled.csv"
    path.write_bytes(content := header + "".join(pieces).encode() + last)
    for kind in (Table.numbers, Table.dates, Table.texts):
        try:
            table = read_table(path, HEADER, headerless=["name", "dose"])
            values = kind(table, "dose")
        except TableError as error:
            assert 0 <= error.line <= len(content.splitlines())
        else:
            assert len(values) == len(table) and (kind is Table.texts or np.isfinite(values).all())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,dose\n" + "a,1\n" * 9, "line 7: is past the limit of 5 rows"),
        ("name,dose" + ",c" * tables.MAX_COLUMNS, "limit of 16,384 columns"),
        ("name,dose\n" + "a" * tables.MAX_LINE + ",1", "line 2: is longer than the limit"),
    ],
    ids=["rows", "columns", "line"],
)
def test_limits_are_stated(read, text, message):
    with pytest.raises(TableError, match=message):
        read(text, max_rows=5)


@pytest.mark.skipif(not SHARED.exists(), reason="the public files are absent")
def test_public_files_lose_no_row():
    for path in (SHARED / "cells").glob("*.csv"):
        table = read_table(path, CELLS, headerless=CELLS)
        assert table.headed == path.name.startswith("v2")
        expected = np.loadtxt(path, delimiter=",", usecols=1, skiprows=int(table.headed))
        assert table.numbers("y").tolist() == expected.tolist()
    assert read_table(SHARED / "spheroids" / "wm983b_5000.csv", ["day", "r"]).numbers("η").max() < 1


def test_text_stays_text_in_a_spreadsheet():
    assert [spreadsheet_safe(text) for text in ("=A1", " @b", "P-7")] == ["'=A1", "' @b", "P-7"]
