"""Continuation lines, years, fields and bad input."""

import gzip
import ipaddress
import json
import os
import random
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dredist
from dredist.errors import InputError
from dredist.tables.formats.logs import parser
from dredist.tables.formats.logs.headers import Style
from dredist.tables.formats.logs.values import Messages
from dredist.tables.formats.text.fields import compile_fields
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


def cri(stream, text, ends, second):
    return f"2024-03-15T14:05:{second:02}Z {stream} {'PF'[ends]} {text}\n"


def docker_piece(stream, text, ends, second):
    return (
        json.dumps({"log": text + "\n" * ends, "stream": stream, "time": f"2024-03-15T14:05:{second:02}Z"})
        + "\n"
    )


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.randoms(use_true_random=False), st.sampled_from([cri, docker_piece]), st.integers(2000, 9000))
def test_each_stream_keeps_its_own_pieces_and_traces(rng, wrap, span_bytes):
    pad, queues, expected = "a" * 4100, {}, {}
    for stream in ("stdout", "stderr"):
        head = f"2024-03-15 14:05:09 INFO {stream}"
        records = [
            ([(head, True)], stream),
            ([(head + pad, False), ("b", True)], f"{stream}{pad}b"),
            ([(head, True), ("\tat a.B", True), ("IOError: c", True)], f"{stream}\n\tat a.B\nIOError: c"),
        ]
        chosen = records + rng.choices(records, k=3)
        queues[stream] = [wrap(stream, *piece, 9) for pieces, _ in chosen for piece in pieces]
        expected[stream] = [message for _, message in chosen]
    turns = [stream for stream, lines in queues.items() for _ in lines]
    rng.shuffle(turns)
    with tiny_spans(span_bytes, span_bytes // 2):
        found = read("".join(queues[stream].pop(0) for stream in turns)).table.to_pandas()
    assert found.groupby("stream")["message"].agg(list).to_dict() == expected


def test_a_split_line_whose_rest_was_lost_does_not_swallow_the_next():
    lines = [
        docker_piece("stdout", f"10:00:0{n}.5 INFO due 2024-01-01 10:00:00 {'a' * 5000}", n != 1, n)
        for n in range(4)
    ]
    found = read("".join(lines)).columns
    assert [message[:14] for message in found["message"]] == ["due 2024-01-01"] * 4


@pytest.mark.parametrize("span_bytes", [70, 10**6])
def test_a_crash_and_a_flood_of_bare_lines_are_rows(span_bytes):
    up, flood = "2024-03-15 14:05:09 INFO up\n", ["IOError: no"] * 25 + ["no more"] * 25
    with tiny_spans(span_bytes, span_bytes // 2):
        found = read(
            up * 60 + "and more\npanic: nil\n\nmain.f()\n\tf.go:1\n" + up + "\n".join(flood) + "\n" + up
        )
    assert found.columns["message"][59:] == [
        "up\nand more",
        "nil\n\nmain.f()\n\tf.go:1",
        "up",
        *flood,
        "up",
    ]


@pytest.mark.parametrize("span_bytes", [70, 10**6])
def test_repeats_that_syslog_folded_count_in_full(span_bytes):
    said = ["a[1]: up"] * 6 + [
        "a[1]: message repeated 9000 times: [ no key]",
        "b[2]: full",
        "last message repeated 3 times",
    ]
    with tiny_spans(span_bytes, span_bytes // 2):
        found = read("".join(f"Mar 15 14:05:0{n} web1 {text}\n" for n, text in enumerate(said)))
    assert found.columns["message"] == ["up"] * 6 + ["no key"] * 9000 + ["full"] * 4
    assert (found.columns["program"][-1], found.columns["time"][-1].second) == ("b", 8)
    assert found.survey.pieces[-1].lines_at(np.array([9009]))[0] == [9]


@pytest.mark.parametrize("indent", [None, 2])
def test_journal_and_otlp_exports(indent):
    entry = {
        "__REALTIME_TIMESTAMP": "1710511509000000",
        "MESSAGE": list("é\x1b[0m\r".encode()),
        "TAG": ["a", [98]],
    }
    found = read(f"{json.dumps(entry, indent=indent)}\n" * 2).columns
    assert (found["message"], found["TAG"]) == (["é"] * 2, ["a\nb"] * 2)

    def pairs(**values):
        return [{"key": key.replace("_", "."), "value": value} for key, value in values.items()]

    records = [
        {"observedTimeUnixNano": "1710511509000000000", "body": {"stringValue": "a"}, "traceId": "ab" * 16},
        {
            "body": {"kvlistValue": {"values": pairs(msg={"stringValue": "b"})}},
            "attributes": pairs(http_status={"intValue": "500"}),
        },
    ]
    resource = {"attributes": pairs(service_name={"stringValue": "shop"})}
    batch = {"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": records}]}]}
    found = read(f"{json.dumps(batch, indent=indent)}\n" * 2)
    assert [found.columns[name] for name in ("message", "service", "http.status", "trace_id")] == [
        ["a", "b"] * 2, ["shop"] * 4, [None, 500] * 2, ["ab" * 16, None] * 2,
    ]  # fmt: skip
    assert json.loads(found.survey.pieces[0].lines_at(np.array([2, 3]))[1][1])["http.status"] == 500


def test_a_model_of_version_2_gets_logs_as_they_were():
    line = "Mar 15 14:05:09 web1 a[1]: message repeated 2 times: [ got Car(a=1, b=2)#012]\n"
    found = read(line * 3, reading_version=2).columns
    assert (
        found["template"] == ["message repeated <*> times: [ got Car(a=<*>, b=<*>)<*>]"] * 3 and "b" in found
    )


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


def test_a_line_over_the_limit_is_named_or_set_aside():
    line = b"2024-03-15 14:05:09 INFO up\n"
    content = line * 40 + line[:-1] + b"a" * 17_000_000 + b"\n" + line
    with pytest.raises(InputError, match="line 41: it is over 16 MiB"):
        read(content)
    found = read(content, on_bad_rows="skip")
    assert (found.columns["message"], found.bad_lines) == (["up"] * 41, [41])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_hole_that_copytruncate_leaves_is_no_line(pack):
    assert read(pack(bytes(100_001) + b"2024-03-15 14:05:09 INFO up\n" * 3)).columns["message"] == ["up"] * 3


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.text("aZ09 \t=\"'\\[]{}()<>:.,-/é漢", max_size=40), min_size=1, max_size=6))
def test_any_text_is_kept(texts):
    found = read("".join(f"2024-03-15 14:05:09 INFO * {text}\n" for text in texts), format="log")
    assert found.columns["message"] == [f"* {text}".strip() for text in texts]


def test_read_keeps_lists_and_bytes_as_they_are():
    given = {"raw": [b"\xff", b"a"], "items": [[1, 2], []], "n": [1, 2]}
    frame = dredist.read(pa.table(given)).compute()
    assert {name: frame[name].tolist() for name in given} == given
