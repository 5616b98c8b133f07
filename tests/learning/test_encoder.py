import pytest

from smoothjax.learning.tables.encoder import Encoder
from smoothjax.learning.tables.table import Table

pytestmark = pytest.mark.filterwarnings("error")


def table(**columns):
    return Table("t", list(columns), list(columns.values()), range(1, 100))


@pytest.mark.parametrize("other", ["OSLO", "Oslo.", "\N{FULLWIDTH LATIN CAPITAL LETTER O}slo", "Oslo\0"])
def test_spellings_of_one_category_are_joined_aloud(other):
    cities = table(city=[other, "Oslo", "Bergen", "Oslo"])
    encoder = Encoder.of(cities, ["city"], ["city"], [])
    assert encoder.feature_names == ("city=Bergen", "city=Oslo")
    with pytest.warns(UserWarning, match="as 'Oslo'.*--verbatim"):
        assert encoder.encode(cities)[:, 1].tolist() == [1, 1, 0, 1]


@pytest.mark.parametrize(
    ("known", "cell"),
    [
        ("K\xf6ln", "Ko\u0308ln"),
        ("true", "TRUE"),
        ("2024-01-01 22:04:05-05", "2024-01-02 03:04:05+00"),
        ("2024-01-02 00:00:00", "2024-01-02"),
    ],
)
def test_what_a_writer_chooses_does_not_change_the_category(known, cell):
    assert Encoder(["c"], {"c": ["other", known]}).encode(table(c=[cell])).tolist() == [[0, 1]]


def test_verbatim_categories_stay_apart():
    genes = table(gene=["aa", "Aa", "AA"])
    encoder = Encoder.of(genes, ["gene"], ["gene"], ["gene"])
    assert encoder.encode(genes).argmax(axis=1).tolist() == [2, 1, 0]
    with pytest.raises(ValueError, match="row 1, column 'gene': 'aA' is not a value"):
        encoder.encode(table(gene=["aA"]))


def test_an_empty_category_column_is_named_and_left_out():
    with pytest.warns(UserWarning, match="'city' is empty"):
        assert Encoder.of(table(city=["", ""], x=["1", "2"]), ["city", "x"], ["city"], []).columns == ["x"]


@pytest.mark.parametrize("used", [["x", "X"], ["x"]])
def test_a_column_never_stands_in_for_one_that_differed_in_case(used):
    encoder = Encoder.of(table(x=["1"], X=["2"]), used, [], [])
    with pytest.raises(ValueError, match="no column 'x'"):
        encoder.encode(table(X=["2"]))


@pytest.mark.parametrize("metadata", [{"columns": ["b", "a"]}, {"columns": 3}, {"categories": 3}])
def test_the_callers_own_metadata_swaps_no_feature(metadata):
    assert Encoder.from_metadata(metadata, ("a", "b")) == Encoder(["a", "b"], {})
