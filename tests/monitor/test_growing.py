"""A log that is written, rotated and compressed between runs."""

import gzip
import os
import shutil
from collections import Counter

import pytest

from dredist.tables.formats.text import survey
from tests.monitor.helpers import configure, field, run

SHAPES = {
    "access.log": ("", '192.0.2.{k} - - [01/Jan/2024:{hour:02}:30:00 +0000] "GET /p{k} HTTP/1.1" 200 {n} "-" "curl"\n'),
    "app.log": ("", "2024-01-01T{hour:02}:30:00Z INFO web: served page {k} in {n} ms\n"),
    "rows.csv": ("time,k,n\n", "2024-01-01T{hour:02}:30:00Z,{k},{n}\n"),
}  # fmt: skip


def lines(name, start, stop):
    return "".join(
        SHAPES[name][1].format(hour=n // 100, k=n % 7, n=n * 7919 % 1009) for n in range(start, stop)
    )


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.fixture
def parsed(monkeypatch):
    """The rows of each stretch of text that is parsed."""
    seen, scan = [], survey.scan
    monkeypatch.setattr(survey, "scan", lambda *a, **k: (found := scan(*a, **k), seen.append(found.rows))[0])
    return seen


def watch(tmp_path):
    (tmp_path / "logs").mkdir()
    return configure(tmp_path, 'time = "time"', 'every = "1h"', source='path = "logs"')


@pytest.mark.parametrize("name", SHAPES)
def test_each_line_is_read_once_through_rotation(tmp_path, parsed, name):
    config, log, header = watch(tmp_path), tmp_path / "logs" / name, SHAPES[name][0]
    rotated, done = log.with_name(f"{name}.1"), 0

    def check(stop):
        nonlocal done
        parsed.clear()
        summary = run(config)
        assert list(field(summary, "rows").values()) == list(Counter(n // 100 for n in range(stop)).values())
        assert (summary["rows"]["read"], summary["problems"]) == (stop - done, [])
        assert max(parsed, default=0) <= stop - done
        done = stop

    append(log, header + lines(name, 0, 230))
    check(230)
    unfinished = lines(name, 230, 251)
    append(log, unfinished[:-9])
    check(250)
    append(log, unfinished[-9:] + lines(name, 251, 320))
    log.rename(rotated)
    append(log, header + lines(name, 320, 340))
    check(340)
    log.with_name(f"{name}.2.gz").write_bytes(gzip.compress(rotated.read_bytes()))
    append(log, lines(name, 340, 410))
    shutil.copy(log, rotated)
    log.write_text(header + lines(name, 410, 411))
    check(411)


def test_a_corrected_row_and_a_last_line_without_its_end_are_read(tmp_path):
    config, file = watch(tmp_path), tmp_path / "logs" / "rows.csv"
    file.write_text("time,k,n\n" + lines("rows.csv", 0, 900))
    run(config)
    file.write_text(file.read_text().replace("T04:30", "T05:30", 1) + lines("rows.csv", 900, 902).rstrip())
    os.utime(file, (1e9, 1e9))
    assert list(field(run(config), "rows").values())[4:] == [99, 101, 100, 100, 100, 2]
