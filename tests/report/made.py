"""Results whose findings are made by hand, so that the tests know what a page must show."""

import dataclasses
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

import dredist
from dredist.findings.collection import Findings
from dredist.findings.finding import Chart, Finding
from dredist.findings.rows import Rows
from dredist.findings.slices import OneOf, Slice

MIDNIGHT = pd.Timestamp("2026-03-11", tz="UTC").timestamp()
PERIODS = tuple(MIDNIGHT + 600.0 * np.arange(144))
MARKUP = '"><img src=x onerror=alert(1)></style></script>{{7*7}}\x1b[31m'
LONG = "w" * 300
LINES = [
    f"2026-03-11T10:0{k}:00Z WARN login failed user={user} agent={'Mozilla/5.0 ' * 25}end"
    for k, user in enumerate(["ann", "bob", "cy"])
]


@cache
def _result():
    rng = np.random.default_rng(0)
    tables = [
        pd.DataFrame({"x": rng.normal(k, 1, 400), LONG: rng.choice([MARKUP, LONG], 400)}) for k in (0, 1)
    ]
    return dredist.shift(*tables)


def result_with(findings, examples=(), notes=()):
    timeline = Chart("rows", PERIODS, tuple(200 + 100 * np.sin(np.arange(144) / 20)))
    held = Findings(
        findings, dict(zip((each.id for each in findings), examples, strict=False)), timeline=timeline
    )
    real = _result()
    return dataclasses.replace(
        real,
        _findings=held,
        _inputs=real._inputs | {"notes": list(notes)},
    )


def log_rows(lines):
    count = len(lines)
    added = {
        "source_file": ["/logs/web.log"] * count,
        "source_row": range(count),
        "source_line": range(1, count + 1),
    }
    return Rows(pa.table({"template": ["login failed"] * count}), pa.table(added | {"raw": lines}))


def finding(value, kind="grown", column="status", **fields):
    fields = {
        "text": f"{column} = {value!r} grew: 300 rows, 4 expected",
        "rows": 300,
        "expected": 4.0,
    } | fields
    return Finding(kind, column, Slice((OneOf(column, (value,)),)), **fields)


def spike(value, place, height):
    """Ten rows a period are expected, and 4 to 16 raise no alert."""
    observed = np.where(np.arange(144) == place, height, 10.0)
    chart = Chart("rows", PERIODS, tuple(observed), (10,) * 144, (4,) * 144, (16,) * 144, (place,))
    return finding(value, alert=True, start=PERIODS[place], end=PERIODS[place] + 600, chart=chart)


def log_result():
    story = "Then one login succeeded."
    first = spike("401", 60, 300)
    first = dataclasses.replace(
        first, text=f"{first.text}. {story}", story=story, also=("path = '/login' grew",)
    )
    findings = [first, spike("200", 143, 0), finding("507", start=PERIODS[0], end=PERIODS[30])]
    return result_with(findings, [log_rows(LINES)], ["Run `dredist inspect` to see the columns."])


def hostile_result():
    """Long names, 500 columns and markup, wherever users' text can stand."""
    text = MARKUP + LONG
    labels = tuple(f"{k}{text}" for k in range(30))
    words = {"text": text, "before": text, "after": text, "also": (text,), "alert": True}
    wide = Rows(pa.table({f"{k}{text}": [text, None] for k in range(500)}))
    findings = [
        finding(
            text,
            column=text,
            chart=Chart(text, labels[:3], (1e-9, -3e18, np.nan), (2, 1, 0), marked=(1,)),
            **words,
        ),
        finding("a", chart=Chart(text, labels, tuple(1e9 + np.arange(30)), marked=(3,)), **words),
        finding("b", start=PERIODS[140], end=PERIODS[143] + 9000, **words),
        finding("c", kind="effect", column="", text="no chart and no rows", expected=np.nan),
    ]
    return result_with(findings, [wide, log_rows([f"{text}\n\tat {text}", text * 100])], [text])
