import csv
import dataclasses
from datetime import UTC, date, datetime, time
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from smoothjax.cli.tables import read_table
from smoothjax.learning.tables.column import Column
from smoothjax.learning.tables.encoder import Encoder
from smoothjax.learning.tables.labels import read_labels

CLEAN = "a,b,y\n1.5,2,no\n-0.25,4e1,yes\n3,5,no\n"

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*empty row")


def numbers(table, names, decimal=None):
    return Encoder(tuple(map(Column, names))).read(
        dataclasses.replace(table, decimal=decimal), table.find(names)
    )


def parsed(path, encoding="utf-8", decimal=None, as_text=False):
    table = read_table(path, ["y"], encoding)
    X = numbers(table, ["a", "b"], decimal)
    return X.tolist(), read_labels(table, *table.find(["y"]), as_text=as_text).tolist()


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, saved_as="utf-8", **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(saved_as))
        return parsed(path, **options)

    return write_and_read


EXPECTED = ([[1.5, 2], [-0.25, 40], [3, 5]], ["no", "yes", "no"])
SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("-0.25", '"-0,25"'),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title": "Survey, spring\n\n" + CLEAN,
    "padded title": "y,,\n,,\n" + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "spaces after quotes": CLEAN.replace("1.5", '"1.5" ').replace("yes", ' "yes"\t').replace("a", '"a" '),
    "header in capitals": "A,B,Y" + CLEAN[5:],
    "a note on two lines": 'a,note,b,y\n1.5,"x, y, z\nw, v",2,no\n-0.25,5",4e1,yes\n3,,5,no\n',
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("form", SAME)
def test_files_as_people_save_them_read_as_the_clean_one(read, form):
    assert read(SAME[form]) == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("1.5", "1.5x"), "row 2, column 'a': '1.5x' is not a finite number"),
        ("Title\n\n" + CLEAN.replace("4e1", ""), "row 5, column 'b': the value is missing"),
        (CLEAN.replace("4e1", "1e999"), "row 3, column 'b'"),
        (CLEAN.replace("4e1", "nan"), "row 3, column 'b'"),
        (CLEAN.replace("1.5,2", "1.5,2,7"), r"row 2: 4 cell\(s\), but the header has 3"),
        (CLEAN + "Source: us\n", r"row 5: 1 cell"),
        (CLEAN + "Total,47,\n", "row 5 looks like a row of totals"),
        (CLEAN + "4.25,47,\n", "row 5, column 'y': the label is empty"),
        (CLEAN.replace("yes", '"yes'), "row 3.*quotation mark"),
        (CLEAN.replace("yes", "No"), "only in case"),
        (CLEAN.replace("yes", "no."), "full stop"),
        (CLEAN.replace("yes", "n\N{FULLWIDTH LATIN SMALL LETTER O}"), "Unicode form"),
        (CLEAN.replace("no", "3.1").replace("yes", "3.10"), "row 3.*'3.10' differs.*--categorical 'y'"),
        (CLEAN.replace("yes", "N/A"), "missing or mistyped label"),
        (CLEAN.replace("no", "1").replace("yes", "O"), "row 3, column 'y'"),
        ("a,b,y\nred,1,no\nblue,2,yes\n", "--categorical 'a'"),
        ('a,b,y\n"1,250",1,no\n', "row 2, column 'a': '1,250' is ambiguous"),
        ("a;b;y\n1.250;1;no\n", "ambiguous"),
        ("a;b;y\n1.250;0,5;no\n", "'1.250' is not a finite number with a decimal comma"),
        ('a,b,y\n"1,250",0.5,no\n', "pass --decimal '.'"),
        ('a,b,y\n"1,250.5","1.250,5",no\n', "column 'b'"),
        ('a,b,y\n"1,250.5","12,50",no\n', "column 'b'"),
        ('a\tb\tnote\ty\n1\t2\t"big\tno\n3\t4\tok\tyes\n5\t6\t7"\tno\n', "row 2.*stray quotation"),
        ('a,b,y,note\n1,2,no,"big\n3,4,yes,tall"\n5,6,no,ok\n', "row 2.*stray quotation"),
        ('a,b,y,"note\n1,2,no,ok\n3,4,yes,7"\n5,6,no,ok\n', "row 1.*stray quotation"),
        ('a,b,y\n1,2,"no" "x"\n', "row 2.*stray quotation"),
        ("1,2,no\na,b,y\n3,4,yes\n", "row 1 looks like data"),
        ("a,B,\uff22,y\n1,2,3,no\n", "no column 'b', but both"),
        ("a,a,b,y\n1,2,3,no\n", "more than one column named 'a'"),
        ("1,2,no\n3,4,yes\n", "no column 'y'; its header has '1', '2', 'no'"),
        ("a,b,y\n", "no rows"),
        ("\n", "is empty"),
    ],
)
def test_faults_name_the_cause_and_place(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_options_settle_what_the_file_cannot(read):
    assert read("a;b;y\n1,250;1;no\n", decimal=",") == ([[1.25, 1]], ["no"])
    with pytest.raises(ValueError, match="--encoding"):
        read(CLEAN, saved_as="utf-16")
    assert read(CLEAN, saved_as="utf-16", encoding="utf-16") == EXPECTED
    assert read(CLEAN.replace("yes", "NA"), as_text=True)[1] == ["no", "NA", "no"]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ("1 -1.0", [1, -1]),
        ("3.9 3.10", ["3.9", "3.10"]),
        ("01 1", ["01", "1"]),
        (".5 2", [0.5, 2.0]),
        ('1 "1,000"', ["1", "1,000"]),
        ("\xe9 e\u0301 b", ["\xe9", "\xe9", "b"]),
    ],
)
def test_labels_are_numbers_unless_that_would_change_them(read, cells, labels):
    found = read("a,b,y\n" + "".join(f"0,0,{cell}\n" for cell in cells.split()))[1]
    assert repr(found) == repr(labels)


@pytest.mark.parametrize(
    "row",
    [
        '"1,250.5";"2,000"',
        "1.250,5;2.000",
        "1\N{NO-BREAK SPACE}250,5;2 000",
        "1'250.5;2'000",
    ],
)
def test_one_cell_proves_the_thousands_separator(read, row):
    assert read(f"a;b;y\n{row};no\n")[0] == [[1250.5, 2000]]


def test_spaces_inside_quotes_stay(read):
    assert read('a,b,y\n1,2,"say ""no"" , twice" \n')[1] == ['say "no" , twice']


def test_a_long_line(tmp_path):
    X, limit = np.random.default_rng(0).normal(size=(2, 10_000)), csv.field_size_limit()
    names = [f"x{j}" for j in range(10_000)]
    np.savetxt(tmp_path / "wide.csv", X, delimiter=",", header=",".join(names), comments="")
    assert np.array_equal(numbers(read_table(tmp_path / "wide.csv", names), names), X)
    assert csv.field_size_limit() == limit


def test_an_empty_record_between_others_is_named(read):
    with pytest.warns(UserWarning, match="1 empty row.*row 3"):
        assert read(CLEAN.replace("no\n", "no\n,,\n")) == EXPECTED


def test_a_gap_in_a_lone_column_is_a_record(tmp_path):
    (tmp_path / "t.csv").write_text('a\n1\n""\n\n3\n')
    assert read_table(tmp_path / "t.csv", ["a"], every_row=True).column("a") == ("1", "", "3")


@pytest.fixture
def stored(tmp_path):
    """A table that went through a Parquet file."""

    def write_and_read(columns, names):
        parquet.write_table(pa.table(columns, names=names), tmp_path / "t.parquet")
        return read_table(tmp_path / "t.parquet", [], every_row=True)

    return write_and_read


@pytest.mark.parametrize("name", ["table[1].parquet", "a\\[1].parquet", "*.pq", "{a,b}?.parquet"])
def test_a_parquet_file_is_found_by_its_own_name_and_keeps_every_digit(tmp_path, name):
    path = tmp_path / "y=1" / name
    (path.parent / "a").mkdir(parents=True)
    for decoy in ("a/[1].parquet", "table1.parquet", "other.pq"):
        parquet.write_table(pa.table({"a": [0], "b": [0], "y": ["decoy"]}), path.parent / decoy)
    with path.open("wb") as file:
        parquet.write_table(pa.table({"a": [np.pi / 3e20], "b": [1.125], "y": ["no"]}), file)
    assert parsed(path) == parsed(path, decimal=",") == ([[np.pi / 3e20, 1.125]], ["no"])
    path.write_text(CLEAN)
    with pytest.raises(ValueError, match="not a readable Parquet file"):
        parsed(path)


def test_parquet_names_are_read_as_in_a_text_file(stored):
    table = stored([[1], [2], [3], [4], [5]], ["X", "x", "", "z", "z"])
    assert numbers(table, ["x", "X"]).tolist() == [[2, 1]]
    assert table.unnamed == ["column3"]
    with pytest.raises(ValueError, match="more than one column named 'z'"):
        table.column("z")


def test_a_saved_model_finds_the_parquet_column_that_it_knows_by_a_suffix(tmp_path):
    parquet.write_table(pa.table({"X": [1], "x": [2]}), tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet", ["X", "x_1"])
    assert numbers(table, ["X", "x_1"]).tolist() == [[1, 2]]


def test_a_parquet_row_of_nulls_is_a_record(stored):
    with pytest.raises(ValueError, match="row 2, column 'a': the value is missing"):
        numbers(stored([[1.0, None, 3.0]], ["a"]), ["a"])


MOMENT = datetime(2024, 1, 2, 3, 4, 5, 120_000, UTC)


@pytest.mark.parametrize(
    ("column", "text"),
    [
        (pa.array([MOMENT], pa.timestamp("ns", "Asia/Tokyo")), "2024-01-02 03:04:05.12+00"),
        (pa.array([MOMENT], pa.timestamp("ms", "America/New_York")), "2024-01-02 03:04:05.12+00"),
        (pa.array([datetime(2024, 1, 20)]), "2024-01-20 00:00:00"),
        (pa.array([date(2024, 1, 20)]), "2024-01-20"),
        (pa.array([time(3, 4, 50)]), "03:04:50"),
        (pa.array([0.1], "float32"), "0.1"),
        (pa.array([1.0]), "1.0"),
        (pa.array([Decimal("1.50")]), "1.50"),
        (pa.array([True]), "true"),
        (pa.array([b"ab"]), "ab"),
        (pa.array([" a "]).dictionary_encode(), "a"),
    ],
)
def test_parquet_values_match_the_categories_that_saved_models_hold(stored, column, text):
    encoder = Encoder((Column("a", "category", categories=("other", text)),))
    assert encoder.read(stored([column], ["a"]), ["a"]).tolist() == [[1]]
