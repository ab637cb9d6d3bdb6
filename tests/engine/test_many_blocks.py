"""Retries, runs of blocks in one task, and slices of a huge row group: every row counts once, in order."""

import errno
from collections import Counter

import aiohttp
import cloudpickle
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

import dredist
from dredist.cli import app
from dredist.engine import failures, passes
from dredist.engine.inputs import open_table
from dredist.engine.sampling import take_rows
from dredist.tables import table as tables
from dredist.tables.table import Block


def values(block, _=None):
    return [value for batch in block.batches(["x"]) for value in batch.data["x"].to_pylist()]


@given(rows=st.integers(1, 60), most=st.integers(1, 20), failing=st.lists(st.integers(0, 19), max_size=4))
def test_rows_count_once_however_blocks_are_grouped_and_whichever_fail(rows, most, failing):
    left = Counter(failing)

    def flaky(block, _):
        found = values(block)
        if left[block.index]:
            left[block.index] -= 1
            raise OSError(errno.EIO, "Input/output error")
        return found

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "BLOCK_ROWS", 3)
        patch.setattr(passes, "MAX_TASKS", most)
        patch.setattr(failures, "_FIRST_PAUSE", 1e-5)
        table = open_table(pd.DataFrame({"x": range(rows)}))
        assert passes.reduce_blocks(table, flaky, None, label="Reading") == list(range(rows))


@pytest.mark.parametrize(
    ("error", "tries"),
    [
        (dredist.InputError("bad"), 1),
        (OSError(errno.ENOSPC, "full"), 1),
        (PermissionError(), 1),
        (ZeroDivisionError(), 1),
        (TimeoutError(), 4),
        (FileNotFoundError(), 2),
    ],
)
def test_only_failures_that_may_pass_are_tried_again(monkeypatch, error, tries):
    monkeypatch.setattr(failures, "_FIRST_PAUSE", 0.001)
    monkeypatch.setattr(failures, "PATIENCE_SECONDS", 0.005)
    calls = []

    def fail():
        calls.append(1)
        raise error

    with pytest.raises(type(error)):
        failures.patiently(fail)
    assert len(calls) == tries


def test_a_failure_does_not_print_credentials(monkeypatch, capsys):
    def fail():
        raise RuntimeError("403 for 'https://ann:hunter2@store.invalid/a?Credential=k/s3&Signature=hunter2'")

    monkeypatch.setattr(app, "build_app", fail)
    with pytest.raises(SystemExit, match="1"):
        app.main([])
    printed = capsys.readouterr().err
    assert "store.invalid/a" in printed and "hunter2" not in printed


@pytest.mark.parametrize("status", [403, 404, 500])
def test_a_tasks_error_holds_no_credentials_for_dask_to_log(monkeypatch, status):
    monkeypatch.setattr(failures, "PATIENCE_SECONDS", 0.001)
    url, calls = URL("https://store.invalid/a?Signature=hunter2"), []

    def fail():
        calls.append(1)
        request = aiohttp.RequestInfo(url, "GET", {"Authorization": "Basic hunter2"})
        refusal = aiohttp.ClientResponseError(request, (), status=status)
        if status == 404:
            raise FileNotFoundError(str(url)) from refusal
        raise refusal

    with pytest.raises(
        {403: dredist.InputError, 404: FileNotFoundError, 500: OSError}[status], match=r"store\.invalid/a"
    ) as caught:
        failures.patiently(fail)
    assert "hunter2" not in repr(caught.value)
    assert caught.value.__cause__ is caught.value.__context__ is None
    assert len(calls) == (1 if status == 403 else 2)


def test_the_graph_of_100_000_blocks_is_small(tmp_path, monkeypatch):
    pq.write_table(pa.table({f"x{j}": [1.0] for j in range(50)}), tmp_path / "a.parquet")
    table = open_table(tmp_path)
    blocks = [Block(table.blocks[0].parts, index, index, table.schema) for index in range(100_000)]
    monkeypatch.setattr(
        passes, "execute", lambda roots, leaves, rows, label: [(dict(roots[0].dask), sum(rows))]
    )
    graph, rows = passes.reduce_blocks(table, values, None, label="Reading", blocks=blocks)
    assert rows == 100_000 and len(graph) < 10_000
    assert len(cloudpickle.dumps(list(graph.values())[:500])) < 500 * 3000


@pytest.mark.parametrize("where", [None, "x >= 4321"])
def test_one_huge_row_group_is_spread_over_blocks(tmp_path, monkeypatch, where):
    pq.write_table(pa.table({"x": np.arange(10_001)}), tmp_path / "a.parquet")
    monkeypatch.setattr(tables, "BLOCK_ROWS", 100)
    monkeypatch.setattr("dredist.tables.piece.BATCH_CELLS", 1)
    table, first = open_table(dredist.source(tmp_path, where=where)), 4321 if where else 0
    assert len(table.blocks) >= 5
    assert passes.reduce_blocks(table, values, None, label="Reading") == list(range(first, 10_001))
    taken = take_rows(table, ["x"], np.array([0, 3000, 5000]), label="Taking")
    assert taken.origins["source_row"].to_pylist() == [first, first + 3000, first + 5000]


def test_a_redacted_error_keeps_its_number_and_says_it_once():
    def fail():
        raise OSError(errno.ENOSPC, "No room at s3://key:hunter2@lake/a")

    with pytest.raises(OSError, match=r"^\[Errno \d+\] No room at s3://lake/a$") as caught:
        failures.patiently(fail)
    assert failures.is_disk_full(caught.value)
