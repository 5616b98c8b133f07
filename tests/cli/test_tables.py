import duckdb
import numpy as np
import pytest

from smoothjax.cli import columns
from smoothjax.cli.tables import read_table

CLEAN = "a,b,y\n1.5,2,no\n-0.25,4e1,yes\n3,5,no\n"


def parsed(path, encoding="utf-8", decimal=None, as_text=False):
    table = read_table(path, ["y"], encoding)
    X = columns.feature_matrix(table, ["a", "b"], {}, decimal)
    return X.tolist(), columns.labels(table, "y", as_text=as_text).tolist()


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
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
}


@pytest.mark.parametrize("form", SAME)
def test_files_as_people_save_them_read_as_the_clean_one(read, form):
    assert read(SAME[form]) == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("1.5", "1.5x"), "row 2, column 'a': '1.5x' is not a finite number"),
        ("Title\n\n" + CLEAN.replace("4e1", ""), "row 5, column 'b': the cell is empty"),
        (CLEAN.replace("4e1", "1e999"), "row 3, column 'b'"),
        (CLEAN.replace("4e1", "nan"), "row 3, column 'b'"),
        (CLEAN.replace("1.5,2", "1.5,2,7"), r"row 2: 4 cell\(s\), but the header has 3"),
        (CLEAN + "Source: us\n", r"row 5: 1 cell"),
        (CLEAN + "4.25,47,\n", "row 5, column 'y': the label is empty"),
        (CLEAN.replace("yes", '"yes'), "row 3.*quotation mark"),
        (CLEAN.replace("yes", "No"), "only in case"),
        (CLEAN.replace("yes", "no."), "full stop"),
        (CLEAN.replace("yes", "n\N{FULLWIDTH LATIN SMALL LETTER O}"), "Unicode form"),
        (CLEAN.replace("yes", "N/A"), "missing or mistyped label"),
        (CLEAN.replace("no", "1").replace("yes", "O"), "row 3, column 'y'"),
        ("a,b,y\nred,1,no\nblue,2,yes\n", "--categorical 'a'"),
        ('a,b,y\n"1,250",1,no\n', "row 2, column 'a': '1,250' is ambiguous"),
        ("a;b;y\n1.250;1;no\n", "ambiguous"),
        ("a;b;y\n1.250;0,5;no\n", "'1.250' is not a finite number with a decimal comma"),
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
    ("cells", "labels"), [("1 -1.0", [1, -1]), ("01 1", ["01", "1"]), (".5 2", [0.5, 2.0])]
)
def test_labels_are_numbers_unless_that_would_change_them(read, cells, labels):
    found = read("a,b,y\n" + "".join(f"0,0,{cell}\n" for cell in cells.split()))[1]
    assert repr(found) == repr(labels)


def test_parquet_keeps_every_digit_and_reports_nulls(tmp_path):
    path = tmp_path / "y=1" / "table[1].parquet"
    path.parent.mkdir()
    duckdb.sql("SELECT pi() / 3e20 AS a, 7 AS b, 'no' AS y").write_parquet(str(path))
    assert parsed(path) == ([[np.pi / 3e20, 7]], ["no"])
    duckdb.sql("SELECT 1 AS a, NULL::DOUBLE AS b, 'no' AS y").write_parquet(str(path))
    with pytest.raises(ValueError, match="row 1, column 'b': the cell is empty"):
        parsed(path)
    path.write_text(CLEAN)
    with pytest.raises(ValueError, match="not a readable Parquet file"):
        parsed(path)


def test_labels_stay_text_in_a_spreadsheet():
    written = [columns.spreadsheet_safe(label) for label in ("=1+1", "@x", "-2+3", -1, "+", "spam")]
    assert written == ["'=1+1", "'@x", "'-2+3", "-1", "+", "spam"]
