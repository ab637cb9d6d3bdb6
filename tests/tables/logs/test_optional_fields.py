"""Fields that only some lines have."""

import json

import numpy as np
import pytest

import dredist


def requests(seed, count=600):
    rng = np.random.default_rng(seed)
    return [
        {"status": int(rng.choice([200, 404])), "bytes": int(rng.integers(100, 900))} for _ in range(count)
    ]


def as_json(rows, has_stray):
    return [json.dumps(row | ({"debug": "x"} if has_stray and not k else {})) for k, row in enumerate(rows)]


def as_access(rows, has_stray):
    line = '192.0.2.1 - - [17/May/2015:10:05:03 +0000] "GET / HTTP/1.1" {status} {bytes} "-" "curl"'
    return [line.format(**row) + " more" * (has_stray and not k) for k, row in enumerate(rows)]


@pytest.mark.parametrize("spell", [as_json, as_access])
def test_a_field_on_one_line_is_no_change_of_schema(spell, tmp_path):
    paths = [tmp_path / "plain.txt", tmp_path / "stray.txt"]
    for seed, path in enumerate(paths):
        path.write_text("\n".join(spell(requests(seed), bool(seed))) + "\n")
    for first, second in (paths, paths[::-1]):
        assert dredist.shift(first, second).effect < 0.02
        assert dredist.shift(dredist.sketch(first), second).effect < 0.02
        assert len(dredist.outliers(first).model.score(second).compute()) == 600


def test_a_field_on_every_line_still_is_one(tmp_path):
    for seed, more in enumerate([{}, {"debug": "x"}]):
        (tmp_path / f"{seed}.jsonl").write_text(
            "".join(json.dumps(row | more) + "\n" for row in requests(seed))
        )
    assert (
        dredist.shift(tmp_path / "0.jsonl", tmp_path / "1.jsonl")
        .findings["text"][0]
        .startswith("the column debug")
    )


def test_another_exception_under_the_same_message_is_a_finding(tmp_path):
    endings = {
        "ValueError": 'Traceback (most recent call last):\n  File "a.py", line 1\nValueError: bad Error: coupon',
        "java.net.SocketException": "a.Exception: no\n\tat a.B\nCaused by: java.net.SocketException\n\tat d",
    }
    for name, trace in endings.items():
        lines = (f"INFO served {k}" if k % 20 else f"ERROR failed\n{trace}" for k in range(1000))
        (tmp_path / f"{name}.log").write_text("".join(f"2024-03-02 10:00:00,000 {line}\n" for line in lines))
        assert dredist.read(tmp_path / f"{name}.log")["exception"].compute().value_counts().to_dict() == {
            name: 50
        }
    result = dredist.outliers(*(tmp_path / f"{name}.log" for name in endings))
    assert result.alert and result.findings["where"][0] == "exception = 'java.net.SocketException'"
