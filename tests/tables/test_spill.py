"""A text file is parsed once, and a lazy frame computed once, without a secret on disk or a stale row."""

import gc
import os
import sys
import tempfile
import uuid
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import dredist
from dredist.engine.inputs import open_table
from dredist.engine.sampling import take_rows
from dredist.tables import spill
from dredist.tables.formats.text import piece as text_piece
from dredist.tables.formats.text import scan, span
from dredist.tables.some_values import values_at
from tests.tables.text.helpers import table_of

LINES = [f"2024-03-15T14:{n // 600:02d}:09Z INFO login password=hunter2xyz n={n % 7}" for n in range(9000)]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a nameless file")


@pytest.fixture
def log(tmp_path):
    (tmp_path / "a.log").write_text("\n".join(LINES))
    return tmp_path / "a.log"


@pytest.fixture
def parses(monkeypatch):
    walks = []
    for module in (scan, text_piece):
        monkeypatch.setattr(module, "Walk", lambda one: walks.append(one.start) or span.Walk(one))
    return walks


def first_piece(path):
    return open_table(path).blocks[0].parts[0].piece


def test_a_whole_job_parses_each_span_once(log, parses, monkeypatch):
    monkeypatch.setattr(span, "SPAN_BYTES", 200_000)
    log.write_text("\n".join([*LINES, *["2024-03-15T14:15:09Z FATAL disk is full"] * 30]))
    result = dredist.outliers(log)
    rows = result.rows_of(result.findings["id"].iloc[0])
    assert rows["raw"].tolist() == [log.read_text().split("\n")[line - 1] for line in rows["source_line"]]
    assert len(parses) == len(set(parses)) == 3


@pytest.mark.parametrize("lack", ["MAX_BYTES", "SPARE_BYTES", "folder"])
def test_without_room_the_rows_are_the_same(log, parses, monkeypatch, lack):
    expected = table_of(first_piece(log))
    if lack == "folder":
        monkeypatch.setattr(tempfile, "tempdir", str(log.parent / "absent"))
    else:
        monkeypatch.setattr(spill, lack, -1)
    parses.clear()
    piece = first_piece(log)
    assert piece.lines_at(np.array([0, 8999])) == ([1, 9000], [LINES[0], LINES[-1]])
    assert (len(parses) == 1) == (lack == "SPARE_BYTES")
    assert table_of(piece).equals(expected)
    assert len(parses) > 1


def test_the_lines_to_show_get_their_messages_without_a_second_parse_of_their_spans(log, parses, monkeypatch):
    monkeypatch.setattr(span, "SPAN_BYTES", 30_000)
    log.write_text("\n".join([*LINES * 8, *["2024-03-15T14:15:09Z FATAL disk is full"] * 30]))
    kept = dredist.outliers(log)
    monkeypatch.setattr(spill, "SPARE_BYTES", -1)
    parses.clear()
    result = dredist.outliers(log)
    rows = [each.rows_of(each.findings["id"].iloc[0]) for each in (kept, result)]
    assert rows[0].equals(rows[1])
    assert set(rows[1]["message"]) == {"disk is full"}
    assert len(parses) == len(set(parses))


SYSLOG = "Mar 15 14:15:{:02d} web app[7]: {}\n"
DOCKER = '{{"log":"{1}","stream":"{2}","time":"2024-03-15T14:15:{0:02d}Z"}}\n'
AWKWARD = {
    "repeats": [
        SYSLOG.format(*each)
        for each in enumerate(
            ["a 1", "last message repeated 1 times", "b 2", "message repeated 2 times: [ c]"]
        )
    ],
    "traces": [
        "2024-03-15 14:15:01 ERROR failed\r\n  at a.b(C.java:1)\r\n\r\n",
        "2024-03-15 14:15:02 INFO caf\xe9\r\n",
    ],
    "split lines": [
        DOCKER.format(1, "INFO one half", "stdout"),
        DOCKER.format(1, "ERROR between\\n", "stderr"),
        DOCKER.format(1, " and the other\\n", "stdout"),
    ],
    "pairs": [
        'time=2024-03-15T14:15:01Z level=info msg="a b"\n',
        "time=2024-03-15T14:15:02Z level=info n=1\n",
    ],
}


@pytest.mark.parametrize("name", AWKWARD)
def test_rows_parsed_alone_have_the_messages_that_they_have_among_all(tmp_path, monkeypatch, name):
    (log := tmp_path / "a.log").write_bytes("".join(AWKWARD[name] * 20).encode("cp1252"))
    whole = table_of(first_piece(log))["message"]
    monkeypatch.setattr(spill, "SPARE_BYTES", -1)
    for rows in ([0], [1], [1, 2], [0, 3, 4, 7], [len(whole) - 1]):
        assert (
            values_at(first_piece(log), "message", np.array(rows)).to_pylist() == whole.take(rows).to_pylist()
        )


def test_a_worker_that_lacks_a_span_parses_it_only_once_more(log, parses):
    piece = first_piece(log)
    spill.drop_idle()
    assert table_of(piece).equals(table_of(piece))
    assert len(parses) == 2


@on_linux
def test_the_file_has_no_name_and_no_readable_value_and_goes_with_its_table(log):
    piece = first_piece(log)
    path = Path(piece.receipt.path)
    assert os.readlink(path).endswith("(deleted)")
    assert b"hunter2" not in path.read_bytes() and b"login" not in path.read_bytes()
    key = piece.spill.key
    del piece
    gc.collect()
    assert key not in spill._files


@on_linux
def test_another_process_reads_the_file_only_with_its_key(log):
    piece = first_piece(log)
    held = spill._files.pop(piece.spill.key)
    assert len(piece.spill.open("", piece.receipt)[0]["n"]) == 9000
    assert spill.Spill.new().open("", piece.receipt) is None
    del held
    assert piece.spill.open("", piece.receipt) is None


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_a_rewritten_file_is_not_served_from_the_spill(tmp_path, scheme):
    path = f"{scheme}{tmp_path}/a.csv"
    frame = pd.DataFrame({"a": [1] * 3000})
    frame.to_csv(path, index=False)
    lazy = dredist.read(path)
    frame.loc[1500, "a"] = 2
    frame.to_csv(path, index=False)
    with pytest.raises(dredist.InputError, match="changed"):
        lazy.compute()


@pytest.fixture
def counted():
    """A lazy frame of six partitions, the list of those that were computed, and their source."""
    rng, reads = np.random.default_rng(0), []
    parts = [pd.DataFrame({"x": rng.normal(size=400), "kind": rng.choice(["a", "b"], 400)}) for _ in range(6)]
    parts[4].loc[:150, ["x", "kind"]] = 9.0, "odd"
    read = lambda place, _: reads.append(place) or parts[place]  # noqa: E731
    return dd.from_map(read, range(6), args=[uuid.uuid4().hex], meta=parts[0][:0]), reads, parts


@pytest.mark.parametrize("job", [dredist.outliers, dredist.shift])
def test_a_job_computes_each_partition_once_and_rows_of_only_its_own(counted, job):
    frame, reads, parts = counted
    result = job(pd.concat(parts[:4]), frame)
    assert sorted(reads) == list(range(6))
    reads.clear()
    assert len(result.rows_of(result.findings["id"].iloc[0], top=None)) >= 150


def test_a_lost_partition_is_computed_again(counted):
    table = open_table(counted[0])
    spill.drop_idle()
    assert take_rows(table, ["x"], np.array([1600]), label="Reading").data["x"].to_pylist() == [9.0]
