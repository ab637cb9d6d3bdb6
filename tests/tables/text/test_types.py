"""Each column's type and values, however they are spelt and wherever they change."""

import csv
import io
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dredist import InputError
from tests.tables.text.helpers import read, tiny_spans


def file_of(values, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("n", "x"), *enumerate(values)])
    return text.getvalue()


def column(values, **options):
    return read(file_of(values), **options).columns["x"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1", "+2", " 3 ", "NA", "-", "null", "?"], [1, 2, 3, None, None, None, None]),
        (["1.5", "1e3", "-inf", "NAN", "#DIV/0!"], [1.5, 1000.0, float("-inf"), None, None]),
        (["1,234.5", "12,000", "1,23,456"], [1234.5, 12000.0, 123456.0]),
        (["1.234,5", "12.000", "0,5"], [1234.5, 12000.0, 0.5]),
        (["1\u202f234,5", "1'000"], [1234.5, 1000.0]),
        (["(5)", "6-", "\u22127", "\uff18"], [-5, -6, -7, 8]),
        (["$1.50", "-$2", "$-3", "0"], [1.5, -2.0, -3.0, 0.0]),
        (["1,5 €", "2 €"], [1.5, 2.0]),
        (["12%", "7%"], [12, 7]),
        (["5 ms", "2 s"], [5.0, 2000.0]),
        (["5 ms", "2 kg"], ["5 ms", "2 kg"]),
        (["5 ms", "7"], ["5 ms", "7"]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["007", "12"], ["007", "12"]),
        (["0x1F", "0x20"], ["0x1F", "0x20"]),
        (["9223372036854775807", "-9223372036854775808"], [2**63 - 1, -(2**63)]),
        (["99999999999999999999", "1"], ["99999999999999999999", "1"]),
        (["192.168.100.200", "10.100.100.101"], ["192.168.100.200", "10.100.100.101"]),
        (["1.234.567.890", "12.000"], [1234567890.0, 12000.0]),
        (["TRUE", "false", ""], [True, False, None]),
        (["NO", "NA", "SE", "N/A"], ["NO", "NA", "SE", None]),
        (["red", "NA", "none", "-"], ["red", None, "none", "-"]),
        (["none", "-"], ["none", "-"]),
        (["NA", " "], [None, None]),
        (["=1+1", "<b>", "\x1b[31m"], ["=1+1", "<b>", "\x1b[31m"]),
        (["1.2.3", "1.10.0"], ["1.2.3", "1.10.0"]),
        (["2024-01-31", "0000-00-00"], [datetime(2024, 1, 31), None]),
    ],
)
def test_spellings(values, expected):
    assert repr(column(values)) == repr(expected)
    assert repr(column(values * 200)) == repr(expected * 200)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%S",
        "%Y/%m/%d %H:%M:%S",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%Y %H:%M:%S",
        "%d-%b-%Y %H:%M:%S",
        "%B %d, %Y %H:%M:%S",
        "%a, %d %b %Y %H:%M:%S",
        "%Y-%m-%d %H:%M:%S,%f",
    ],
)
@given(st.lists(st.datetimes(datetime(1000, 1, 1)), max_size=5))
def test_dates_come_back_as_strftime_wrote_them(spelling, times):
    times = [t if "%f" in spelling else t.replace(microsecond=0) for t in [*times, datetime(2024, 1, 31)]]
    assert column([time.strftime(spelling) for time in times]) == times


@given(st.lists(st.integers(-(10**14), 10**14), max_size=8), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_come_back(cents, marks):
    numbers = [value / 100 for value in [*cents, 50]]
    assert column([f"{number:,.2f}".translate(str.maketrans(",.", marks)) for number in numbers]) == numbers


def test_zones_give_the_same_instant():
    zones = ["12:00:00Z", "17:30:00+05:30", "07:00-0500", "13:00:00.000000000+01", "12:00:00 UTC", "12:00"]
    found = read(file_of([f"2024-01-31 {clock}" for clock in zones]))
    assert set(found.columns["x"]) == {datetime(2024, 1, 31, 12, tzinfo=UTC)}
    assert "read as UTC" in found.notes


@pytest.mark.parametrize(
    ("text", "option", "expected"),
    [
        (file_of(["1,234"]), {"decimal": ","}, 1.234),
        (file_of(["1,234"]), {"decimal": "."}, 1234),
        (file_of(["1.234"], ";"), {"decimal": ","}, 1234),
        (file_of(["1.5", "2,5"]), {"decimal": "."}, 1.5),
        (file_of(["01/02/2024"]), {"date_order": "dmy"}, datetime(2024, 2, 1)),
        (file_of(["01/02/2024"]), {"date_order": "mdy"}, datetime(2024, 1, 2)),
        (file_of(["31/01/2024", "01/31/2024"]), {"date_order": "dmy"}, datetime(2024, 1, 31)),
    ],
)
def test_what_is_ambiguous_names_the_flag_that_settles_it(text, option, expected):
    flag = "--" + next(iter(option)).replace("_", "-")
    with pytest.raises(InputError, match=rf"'x'.*0\.txt, line 2.*{flag}"):
        read(text)
    assert read(text, **option).columns["x"][0] == expected


def test_other_columns_and_files_settle_what_a_column_leaves_open():
    assert read("a;b\n1.234;0,5\n").columns["a"] == [1234]
    assert read(file_of(["01/02/2024"]), file_of(["01/31/2024"])).columns["x"][0] == datetime(2024, 1, 2)
    assert read("a;b\n1,5;1.000\n", "a,b\n1.5,1.000\n").columns == {"a": [1.5, 1.5], "b": [1000, 1]}


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("1", "2.5", [1.0, 2.5]),
        ("1", "007", ["1", "007"]),
        ("1", "A17", ["1", "A17"]),
        ("", "word", [None, "word"]),
        ("1.250", "0,5", [1250.0, 0.5]),
        ("01/02/2024", "01/13/2024", [datetime(2024, 1, 2), datetime(2024, 1, 13)]),
    ],
)
def test_a_change_in_the_last_row_holds_for_every_piece(early, late, expected):
    with tiny_spans(500, 200):
        found = read(file_of([early] * 300 + [late]))
    assert len(found.survey.pieces) > 2
    assert len({piece.schema for piece in found.survey.pieces}) == 1
    assert repr(found.columns["x"]) == repr([expected[0]] * 300 + [expected[1]])


def test_numbers_that_turn_to_words_keep_their_spelling():
    with tiny_spans(500, 200):
        found = read(file_of(["1.50"] * 200 + ["high"] * 20))
    assert found.columns["x"] == ["1.50"] * 200 + ["high"] * 20
    assert "read as text" in found.notes
    assert "line 202" in found.notes


def test_a_rare_word_among_numbers_is_missing_and_reported():
    with tiny_spans(500, 200):
        found = read(file_of(["1.5"] * 250 + ["about 3", "2", "broken"]))
    assert found.columns["x"][-4:] == [1.5, None, 2.0, None]
    assert "2 in all, such as 'about 3'" in found.notes
    assert "line 252" in found.notes


@pytest.mark.parametrize(
    ("usual", "odd"), [("12 ms", "12 kg"), ("12 ms", "12"), ("12", "12%"), ("$12", "12 €")]
)
def test_a_rare_value_in_another_unit_is_missing_and_reported(usual, odd):
    with tiny_spans(500, 200):
        found = read(file_of([usual] * 250 + [odd] * 2))
    assert found.columns["x"] == [12] * 250 + [None] * 2
    assert "missing: 2 in all" in found.notes


def test_a_column_has_one_type_in_all_files_whatever_its_case():
    pieces = read("zip,n\n90210,1\n", "N,ZIP\n0.5,00501\n").survey.pieces
    assert [piece.schema.types for piece in pieces] == [
        [pa.string(), pa.float64()],
        [pa.float64(), pa.string()],
    ]


def test_serial_dates_are_pointed_out():
    assert "serial number" in read("order_date,n\n45306,1\n").notes
    assert "serial number" in read("createdAt,n\n45306.25,1\n").notes
    assert read("updates,n\n45306,1\n").notes == ""


@pytest.mark.parametrize("others", [[], ["POST"] * 40])
def test_a_code_that_ends_like_a_unit_is_kept(others):
    codes = [*map(str, range(22000, 22900)), "35004S", *others]
    found = read("code,n\n" + "".join(f"{code},1\n" for code in codes))
    assert found.columns["code"] == codes and "converted" not in found.notes
