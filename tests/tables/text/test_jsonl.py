import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dredist import InputError
from dredist.tables.schema import MAX_COLUMNS, MAX_NESTING
from tests.tables.text.helpers import read, tiny_spans

RECORDS = [
    {"at": "2024-01-31T13:00:00+01:00", "user": {"zip": "00501", "geo": {"lat": 1}}, "tags": ["a", "b"]},
    {"at": "2024-01-31T12:00:00.5Z", "user": None, "tags": [], "parts": [{"n": 1}, {"m": 2.5}]},
    {"user": {"geo": {"lat": 2.5}}, "ok": True},
]
EXPECTED = {
    "at": [datetime(2024, 1, 31, 12, tzinfo=UTC), datetime(2024, 1, 31, 12, 0, 0, 500_000, tzinfo=UTC), None],
    "user.zip": ["00501", None, None],
    "user.geo.lat": [1.0, None, 2.5],
    "tags": [["a", "b"], [], None],
    "parts": [None, ['{"n":1}', '{"m":2.5}'], None],
    "ok": [None, None, True],
}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    "content",
    [
        lines(RECORDS),
        lines(RECORDS).replace("\n", "\r\n\r\n"),
        lines(RECORDS).encode("utf-8-sig"),
        lines(RECORDS).encode("utf-16"),
        "// made today\n" + lines(RECORDS).replace("\n", " \n  \n"),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    ],
    ids=range(8),
)
def test_nested_objects_are_flattened(content):
    assert read(content).columns == EXPECTED
    with tiny_spans():
        assert read(content).columns == EXPECTED


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1", '"2"', '"n/a"'], [1, 2, None]),
        (["1.5", "NaN", "Infinity"], [1.5, None, float("inf")]),
        (["1", '"a"', "true"], ["1", "a", "true"]),
        (['"2024-01-31"', '"soon"', '"later"'], ["2024-01-31", "soon", "later"]),
        (["1", "99999999999999999999"], ["1", "99999999999999999999"]),
        (["[1]", "[]", "[2.5,null]"], [[1.0], [], [2.5, None]]),
        (['"a"', '["b","c"]', "null"], [["a"], ["b", "c"], None]),
        (["[[1,2]]", "[[3]]"], [["[1,2]"], ["[3]"]]),
        (['"a\\ud800"', '"b"'], ["a?", "b"]),
    ],
)
def test_a_field_whose_type_changes(values, expected):
    content = "".join(f'{{"x":{value}}}\n' for value in values)
    assert repr(read(content).columns["x"]) == repr(expected)
    with tiny_spans(10, 1):
        assert repr(read(content).columns["x"]) == repr(expected)


FIELDS = {
    "n": st.integers(-(2**63), 2**63 - 1),
    "x": st.floats(allow_nan=False, allow_infinity=False),
    "s": st.text('ab"\\\n{[é').map(lambda text: f"<{text}>"),
    "l": st.lists(st.booleans(), max_size=3),
}


@given(st.lists(st.fixed_dictionaries({}, optional=FIELDS), min_size=1, max_size=20), st.integers(1, 400))
def test_any_cut_gives_what_the_json_module_wrote(records, chunk_bytes):
    with tiny_spans(300, chunk_bytes):
        found = read(lines({"o": record} for record in records))
    assert sum(piece.rows for piece in found.survey.pieces) == len(records)
    names = {name for record in records for name in record}
    assert found.columns == {f"o.{name}": [record.get(name) for record in records] for name in names}


@pytest.mark.parametrize(
    "line", ['{"a": 1', "[1]", "null", '{"a":1}{"a":2}', '{"a": 1,}', '{"a": 1, "b": tru}']
)
@pytest.mark.parametrize("chunk_bytes", [100, 10**6])
def test_a_malformed_line_stops_the_job_or_is_set_aside(line, chunk_bytes):
    content = '{"a":1}\n' * 50 + f'\n{line}\n{{"a":2}}\n'
    with tiny_spans(chunk_bytes * 2, chunk_bytes):
        with pytest.raises(InputError, match=r"0\.txt, line 52: it is not"):
            read(content)
        found = read(content, on_bad_rows="skip")
        assert found.bad_lines == [52]
    assert found.columns == {"a": [1] * 50 + [2]}


def test_nesting_is_read_up_to_the_limit():
    def nested(depth):
        return '{"b":"[[[["}\n' + '{"a":' * depth + "1" + "}" * depth

    assert read(nested(MAX_NESTING)).columns[".".join("a" * MAX_NESTING)] == [None, 1]
    assert read(json.dumps({"a": "[" * 500})).columns == {"a": ["[" * 500]}
    for depth in (MAX_NESTING + 1, 100_000):
        with pytest.raises(InputError, match=f"line 2: it is nested over {MAX_NESTING}"):
            read(nested(depth))


def test_keys_that_are_data_are_refused():
    with pytest.raises(InputError, match="distinct fields"):
        read(lines({"by_user": {f"user{i}": 1}} for i in range(MAX_COLUMNS * 3)))


def test_sparse_fields_are_read_a_bounded_number_of_cells_at_a_time(monkeypatch):
    monkeypatch.setattr("dredist.tables.formats.text.jsonl._MOST_CELLS", 20)
    monkeypatch.setattr("dredist.tables.formats.text.jsonl._PART_BYTES", 30)
    content = "".join(f'{{"é{i % 7}": {i}}}\n' for i in range(70)).encode("cp1252")
    assert read(content).columns == {
        f"é{k}": [i if i % 7 == k else None for i in range(70)] for k in range(7)
    }
