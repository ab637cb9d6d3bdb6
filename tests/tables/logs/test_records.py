"""Continuation lines, years, fields and bad input."""

import gzip
import ipaddress
import json
import os
import random
import re
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dredist
from dredist.errors import InputError
from dredist.tables.formats.logs import parser
from dredist.tables.formats.logs.fields import compile_fields
from dredist.tables.formats.logs.headers import Style
from dredist.tables.formats.logs.values import Messages
from tests.tables.text.helpers import read, read_path, tiny_spans

TRACE = [
    "Traceback (most recent call last):",
    '  File "a.py", line 3',
    "",
    "ValueError: 2024-01-01 10:00:00 is late",
]


def docker(line):
    return json.dumps({"log": line + "\n", "stream": "stdout", "time": "2024-03-15T14:05:09Z"})


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    st.lists(st.integers(0, 4), min_size=4, max_size=9), st.integers(40, 400), st.sampled_from([str, docker])
)
def test_a_trace_stays_with_its_line_wherever_spans_are_cut(lengths, span_bytes, wrap):
    records = [[f"job {n} failed", *TRACE[:length]] for n, length in enumerate([0, 0, 0, *lengths])]
    lines = [line for first, *rest in records for line in (f"2024-03-15 14:05:09,000 ERROR {first}", *rest)]
    with tiny_spans(span_bytes, span_bytes // 2):
        found = read("".join(wrap(line) + "\r\n" for line in lines))
    assert found.columns["message"] == ["\n".join(record).strip() for record in records]
    assert set(found.columns["template"]) == {"job <*> failed"}


def test_a_long_trace_at_the_start_of_a_file_does_not_hide_the_log():
    trace = "java.io.IOException: no\n" + "\tat a.B.c(B.java:1)\n" * 150
    assert read(f"2024-03-15 14:05:09 ERROR a.B - oh, no\n{trace}" * 3).columns["level"] == ["ERROR"] * 3


def test_a_banner_does_not_hide_the_log():
    found = read("| logo |\n" * 5 + "a setting: on\n" * 60 + "2024-03-15 14:05:09 WARN a.B - oh, no\n" * 4)
    assert found.columns["level"] == [None] * 65 + ["WARN"] * 4 and found.table["time"].null_count == 65


def test_lines_with_nothing_to_continue_are_rows(monkeypatch):
    monkeypatch.setattr(parser, "MOST_LINES", 3)
    text = "cut tail\n\n" + "2024-03-15 14:05:09 INFO up\n" * 4 + "a\nb\nc\nd\n"
    with tiny_spans():
        found = read(text)
    assert found.columns["message"] == ["cut tail", "up", "up", "up", "up\na\nb", "c", "d"]
    assert "no time" in found.notes


def test_a_line_that_kubernetes_split_is_one():
    lines = [("F", "INFO a"), ("P", "INFO lo"), ("P", "INFO "), ("F", "ng"), ("F", "INFO b")]
    found = read("".join(f"2024-03-15T14:05:09Z stdout {tag} {text}\n" for tag, text in lines))
    assert found.columns["message"] == ["a", "loINFO ng", "b"]


def syslog(path, times, modified):
    text = "".join(f"{time:%b %e %H:%M:%S} web1 app[1]: tick\n" for time in times).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    os.utime(path, (modified.timestamp(),) * 2)


@pytest.mark.parametrize("modified", [datetime(2024, 1, 20, tzinfo=UTC), datetime(2024, 12, 24, tzinfo=UTC)])
def test_a_log_without_years_crosses_new_year_in_one_file_and_in_rotated_files(tmp_path, modified):
    times = [datetime(2023, 12, 10, tzinfo=UTC) + timedelta(minutes=30 * n) for n in range(1500)]
    syslog(tmp_path / "whole.log.gz", times, modified)
    for name, start in (("auth.log.2.gz", 0), ("auth.log.1", 500), ("auth.log", 1000)):
        syslog(tmp_path / name, times[start : start + 500], modified)
    for pattern in ("whole.log.gz", "auth.log*"):
        found = read_path(tmp_path / pattern)
        assert found.columns["time"] == times
        assert "no year" in found.notes and "2024" in found.notes and "no zone" in found.notes


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.lists(st.datetimes(datetime(1971, 1, 1), datetime(2200, 1, 1)), min_size=3, max_size=20),
    st.integers(-11, 13),
)
def test_times_are_those_that_python_wrote(times, hours):
    found = read("".join(f"{time:%Y-%m-%dT%H:%M:%S.%f}{hours:+03}:00 INFO up\n" for time in times))
    assert found.columns["time"] == [time.replace(tzinfo=UTC) - timedelta(hours=hours) for time in times]


def test_the_order_of_day_and_month_is_proven_or_guessed_with_a_note():
    def days(*dates, **options):
        found = read("".join(f"{date} 10:00:00 INFO up\n" for date in dates), **options)
        return [f"{time:%b %d}" for time in found.columns["time"]], "--date-order" in found.notes

    assert days("12/03/2024", "13/03/2024") == (["Mar 12", "Mar 13"], False)
    assert days("01/03/2024", "02/03/2024") == (["Mar 01", "Mar 02"], True)
    assert days("01/03/2024", "02/03/2024", date_order="mdy") == (["Jan 03", "Feb 03"], False)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.ip_addresses(), st.sampled_from(["from {} port", "/{}", "[{}]", "rhost={}", "to {}.", "{}: no"]))
def test_an_address_is_found_among_other_numbers(address, place):
    text = pa.array(
        ["at 10:00:01 v1.2.3 1.2.3.4.5 300.1.1.1 a::b 00:1a:2b:3c:4d:5e " + place.format(address)]
    )
    found = Messages(text, Style()).addresses()[0].as_py()
    if re.search(r"\d", str(address)) and not getattr(address, "ipv4_mapped", None):
        assert ipaddress.ip_address(found) == address


def test_fields_are_cut_and_typed_in_any_text_format():
    patterns = {
        "block": r"blk_-?\d+",
        "ms": r"(?:took|in) (\d+)[(]?(ms)",
        "either": r"a(x)|(?P<n>b)lk",
        "none": "zz",
    }
    fields = compile_fields(patterns)
    for line in ("2024-03-15 14:05:09 INFO {}", '{{"n": 1, "msg": "{}"}}'):
        found = read(f"{line.format('blk_-12 took 7ms')}\n{line.format('idle')}\n", fields=fields).columns
        assert [found[name] for name in patterns] == [["blk_-12", None], [7, None], ["b", None], [None, None]]


@pytest.mark.parametrize("pattern", ["(a", r"(a)\1", "(?=a)", "a{2000}", "", 7, "a" * 3000, r"a\C"])
def test_a_bad_pattern_is_refused_by_name(pattern):
    with pytest.raises(InputError, match="'block'"):
        dredist.source("any.log", fields={"block": pattern})


def test_a_pattern_that_would_backtrack_for_ever_is_quick():
    found = read(f"2024-03-15 14:05:09 INFO {'a' * 5000}!\n" * 3, fields=compile_fields({"x": "(a+)+$"}))
    assert found.columns["x"] == [None] * 3


def test_binary_junk_is_named_or_set_aside_but_a_crashs_zeros_are_not():
    line, junk = b"2024-03-15 14:05:09 INFO up\n", random.Random(0).randbytes(200).replace(b"\n", b"") + b"\n"
    with pytest.raises(InputError, match=r"line 301: it is binary.*--on-bad-rows"):
        read(line * 300 + junk + line)
    found = read(line * 300 + junk + b"\0" * 50 + line, on_bad_rows="skip")
    assert found.columns["message"] == ["up"] * 301 and found.bad_lines == [301]


def test_a_line_over_the_limit_is_named():
    line = b"2024-03-15 14:05:09 INFO up\n"
    with pytest.raises(InputError, match="line 41: it is over 16 MiB"):
        read(line * 40 + line[:-1] + b"a" * 2**24 + b"\n" + line)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.text("aZ09 \t=\"'\\[]{}()<>:.,-/é漢", max_size=40), min_size=1, max_size=6))
def test_any_text_is_kept(texts):
    found = read("".join(f"2024-03-15 14:05:09 INFO * {text}\n" for text in texts), format="log")
    assert found.columns["message"] == [f"* {text}".strip() for text in texts]


def test_read_keeps_lists_and_bytes_as_they_are():
    given = {"raw": [b"\xff", b"a"], "items": [[1, 2], []], "n": [1, 2]}
    frame = dredist.read(pa.table(given)).compute()
    assert {name: frame[name].tolist() for name in given} == given
