"""Splitting, malformed lines, limits, and files that change."""

import csv
import io
import pickle
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dredist import InputError
from dredist.tables.files import list_files, locate
from dredist.tables.formats.text import span
from dredist.tables.formats.text.layout import MAX_LINE_BYTES
from dredist.tables.formats.text.survey import survey_text
from dredist.tables.opening import as_table
from dredist.tables.options import TextOptions
from dredist.tables.schema import MAX_COLUMNS
from tests.tables.text.helpers import map_here, read, read_path, table_of, tiny_spans

ROWS = "a,b\n" + "1,x\n" * 40


@settings(max_examples=60)
@given(
    st.lists(st.text('x,"\n\t\\é1', max_size=30), min_size=1, max_size=20),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(10, 100),
    st.integers(1, 60),
)
def test_any_cut_gives_what_the_csv_module_wrote(texts, quoting, ending, span_bytes, chunk_bytes):
    texts = [f"<{text}>" for text in texts]
    content = io.StringIO()
    csv.writer(content, quoting=quoting, lineterminator=ending).writerows([("n", "text"), *enumerate(texts)])
    with tiny_spans(span_bytes, chunk_bytes):
        found = read(content.getvalue())
    assert found.columns == {"n": list(range(len(texts))), "text": texts}
    assert [piece.start for piece in found.survey.pieces] == [
        table_of(p)["n"][0].as_py() for p in found.survey.pieces
    ]


def test_a_quoted_value_that_looks_like_rows_is_not_split():
    inner = "2,y\n" * 100 + "end"
    with tiny_spans():
        assert read(f'a,b\n1,"{inner}"\n3,z\n').columns == {"a": [1, 3], "b": [inner, "z"]}


@pytest.mark.parametrize(
    ("line", "cause"),
    [("1,x,y", "3 fields instead of 2"), ("1", "1 field instead"), ('1,"open', "quote"), ('"1"2,x', "quote")],
)
@pytest.mark.parametrize("span_bytes", [64, 10**6])
def test_a_malformed_line_stops_the_job_or_is_set_aside(line, cause, span_bytes):
    content = f'Title\n{ROWS}\n2,"two\nlines"\n{line}\n3,y\n4,"z"\n'
    with tiny_spans(span_bytes, span_bytes // 2):
        with pytest.raises(InputError, match=rf"0\.txt, line 46: .*{cause}.*--on-bad-rows skip"):
            read(content)
        found = read(content, on_bad_rows="skip")
        assert found.bad_lines == [46]
        assert next(found.survey.set_aside())["text"] == line
    assert found.columns["a"] == [1] * 40 + [2, 3, 4]


@pytest.mark.parametrize(
    "content", ["a,b\n1,2,3\n4,5,6\n", "a,b,c\n1,2\n3,4\n", "a,b\nx,y,z\nu,v,w\n", "a,b\n1\n"]
)
def test_a_header_that_fits_no_row_is_not_taken_for_a_title(content):
    with pytest.raises(InputError, match="line 2"):
        read(content)
    with pytest.raises(InputError, match="No line can be read"):
        read(content, on_bad_rows="skip")


@pytest.mark.parametrize("before", ["", ROWS, ROWS + "1,x\n" * 30_000], ids=["first", "early", "late"])
def test_a_line_over_the_limit_is_refused(before):
    with pytest.raises(InputError, match=rf"line {before.count(chr(10)) + 1}: it is over 16 MiB"):
        read(before + "1," + "x" * MAX_LINE_BYTES + "\n2,y\n")


def test_a_long_line_below_the_limit_is_read():
    assert read(f'a,b\n1,"{"x" * 5_000_000}"\n2,y\n').columns["a"] == [1, 2]


def test_too_many_columns_are_refused():
    with pytest.raises(InputError, match="the limit is 10,000"):
        read(",".join(f"c{i}" for i in range(MAX_COLUMNS + 1)) + "\n" + ",".join("1" * (MAX_COLUMNS + 1)))


def test_all_that_goes_to_a_worker_and_back_can_be_pickled(tmp_path):
    def far_away(function, items):
        return [pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(function))(item))) for item in items]

    (tmp_path / "a.csv").write_text(ROWS)
    with tiny_spans():
        pieces = pickle.loads(pickle.dumps(read_path(tmp_path, far_away).survey.pieces))
    assert sum(len(table_of(piece)) for piece in pieces) == 40
    assert len({piece.token for piece in pieces}) == len(pieces) > 1
    (tmp_path / "a.csv").write_text('{"a":' + "[" * 100)
    with pytest.raises(InputError, match="nested"):
        read_path(tmp_path, far_away)


def test_a_growing_log_is_read_as_it_was_listed_and_a_rewritten_one_is_refused(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(ROWS)
    (piece,) = read_path(path).survey.pieces
    path.write_text(ROWS + "2,y\n3")
    assert table_of(piece)["a"].to_pylist() == [1] * 40
    path.write_text(ROWS[:20])
    with pytest.raises(InputError, match="changed"):
        table_of(piece)


def _renamed(path):
    path.rename(f"{path}.1")
    path.write_text("a,b\n" + "2,y\n" * 100)


def _copied_and_truncated(path):
    shutil.copy(path, f"{path}-20240315")
    path.write_text("")


@pytest.mark.parametrize("rotate", [_renamed, _copied_and_truncated])
def test_a_rotated_log_is_followed_to_its_new_name_or_else_refused(tmp_path, rotate):
    path = tmp_path / "a.log"
    path.write_text(ROWS)
    table = as_table(path, "the data", TextOptions(), map_here, None)
    piece = table.blocks[0].parts[0].piece
    rotate(path)
    assert table_of(piece)["a"].to_pylist() == [1] * 40
    table.require_unchanged()
    next(tmp_path.glob("a.log?*")).unlink()
    for step in (table.require_unchanged, lambda: table_of(piece)):
        with pytest.raises(InputError, match=r"a\.log changed .* or rotated"):
            step()


def test_a_log_that_is_truncated_in_the_middle_of_a_read_goes_on_in_its_copy(tmp_path):
    path, content = tmp_path / "a.log", "a,b\n" + "".join(f"{n},x\n" for n in range(50_000))
    path.write_text(content)
    (piece,) = read_path(path).survey.pieces
    source = span.blocks(piece.span.file, piece.span.layout)
    first = next(source)
    _copied_and_truncated(path)
    assert len(first) < len(content) and (first + b"".join(source)).decode() == content


def test_a_half_written_last_line_is_left_out_once_it_has_grown_and_else_explained(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text('{"a": 1}\n' * 40 + '{"a":')
    listed = list_files(*locate(path))
    with pytest.raises(InputError, match=r"line 41: .* still being written"):
        survey_text(listed, TextOptions(), map_here)
    path.write_text('{"a": 1}\n' * 42)
    (piece,) = survey_text(listed, TextOptions(), map_here).pieces
    assert table_of(piece)["a"].to_pylist() == [1] * 40


def test_the_token_covers_how_values_are_read(tmp_path):
    (tmp_path / "a.csv").write_text("a;b\n1,234;1\n")
    assert len({read_path(tmp_path, decimal=mark).survey.pieces[0].token for mark in ".,."}) == 2
