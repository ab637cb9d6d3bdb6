"""Each row's line number and text as written."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dredist.tables.opening import as_table
from dredist.tables.options import TextOptions
from dredist.tables.origins import has_lines, origins

from .helpers import map_here, tiny_spans

ROWS = ["1,plain", '2,"two\nlines"', '3,"a ""quote""\n\nand a gap"', "4,café", '5, "padded"']
OTHERS = ["", ",", "n,text", "too,many,fields"]


def opened(path, **options):
    return as_table(path, "the data", TextOptions(**options), map_here, None)


@settings(max_examples=40, deadline=None)
@given(
    records=st.lists(st.sampled_from(ROWS * 2 + OTHERS), max_size=25),
    end=st.sampled_from(["\n", "\r\n"]),
    pack=st.sampled_from([str.encode, lambda t: gzip.compress(t.encode()), lambda t: t.encode("utf-16")]),
)
def test_rows_of_a_csv_are_found_among_whatever_else_it_holds(tmp_path_factory, records, end, pack):
    records = ["An export", "", "n,text", "0,first", "0,second", *records]
    path = tmp_path_factory.mktemp("origins") / "a.csv"
    path.write_bytes(pack(end.join(records)))
    lines = np.cumsum([1, *(record.count("\n") + 1 for record in records)])
    expected = [(line, text) for line, text in zip(lines, records, strict=False) if text[:1].isdigit()]
    with tiny_spans():
        table = opened(path, header=3, separator=",", on_bad_rows="skip")
        order = np.random.default_rng(0).permutation(np.arange(table.rows).repeat(2))
        found = origins(table.blocks, [str(path)] * len(order), order).to_pylist()
    assert table.rows == len(expected)
    assert [(row["source_line"], row["raw"]) for row in found] == [expected[row] for row in order]


@pytest.mark.parametrize(
    ("text", "line", "raw"),
    [
        ('{"x": 1}\n\n# remark\n{"x":  2}\n', 4, '{"x":  2}'),
        ("#fields\tx\ty\n#types\tcount\tstring\n1\ta\n#close\n2\tb\n", 5, "2\tb"),
        ('[\n {"x": 1},\n\n {"x": 2,\n  "y": 3}\n]', 4, '{"x": 2,\n  "y": 3}'),
        ('{"page": [1],\n"Records": [{"x": 1},\n {"x": 2}]}', 3, '{"x": 2}'),
        ('```json\n// export\n[{"x": 1},\n {"x": 2}]\n```\n', 4, '{"x": 2}'),
        ("x,y\r1,a\r2,b\r", 3, "2,b"),
    ],
)
def test_other_formats_and_a_folder_that_also_holds_parquet(tmp_path, text, line, raw):
    (tmp_path / "a.txt").write_bytes(text.encode())
    pd.DataFrame({"x": [1, 2]}).to_parquet(tmp_path / "b.parquet")
    table = opened(tmp_path)
    found = origins(table.blocks, [str(tmp_path / "b.parquet"), str(tmp_path / "a.txt")], [1, 1])
    assert found.to_pydict() == {"source_line": [None, line], "raw": [None, raw]}
    assert has_lines(table)
    assert not has_lines(opened(tmp_path / "b.parquet"))
