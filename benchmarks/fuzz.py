"""Damaged filters, tables and logs: each must give rows or an InputError, in bounded time and memory.

Every input is a small sample with some random edits. One in twenty repeats an edit up to 100,000 times,
which shows work that grows faster than the input. A case that fails is named by its family and number,
and `--only FAMILY --first N --cases 1` runs it again.
"""

from __future__ import annotations

import gzip
import json
import random
import re
import resource
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import dask
import pandas as pd
import pyarrow as pa

import dredist
from benchmarks.common import parser, target
from dredist.engine.inputs import open_table
from dredist.tables.origins import has_lines, origins
from dredist.tables.where import parse_where

MOST_SECONDS, MOST_MEGABYTES = 10, 1200

_CSV = 'city,price,zip,day\nZürich,"$1,234.50",01234,31/01/24\n"Oslo\nNorth",-0.25,90210,01/02/24\nRome,,00501,\n'
_RECORDS = [{"t": "2024-01-31T12:00:00Z", "n": 1, "a": {"b": [1.5, 2]}}, {"T": None, "n": "2 ms", "a": [{}]}]
TABLES = [
    _CSV.encode(),
    _CSV.encode("utf-16"),
    _CSV.replace("\n", "\r").encode("cp1252"),
    gzip.compress(_CSV.encode(), mtime=0),
    b"Prices\n\nland;2023;size\n;EUR;kg\nNO;1.234,5;3 kg\nSE;0,5;700 g\nTotal;1.235;\n",
    b",version\tclock\n0\t3.10\t02:41:07\n1\t3.9\t2:41 PM\n",
    b"1.5  2 3\n4.5 5  6\n",
    "\n".join(map(json.dumps, _RECORDS)).encode(),
    json.dumps(_RECORDS, indent=1).encode(),
    json.dumps({"Records": _RECORDS}).encode(),
]
LOGS = [
    b"#separator \\x09\n#fields\tts\thost\tsizes\n#types\ttime\taddr\tvector[count]\n1700000000.5\t::1\t1,2\n",
    b'10.0.0.1:80, 10.0.0.2 - ann [31/Jan/2024:13:00:00 +0100] "GET /a?q=1 HTTP/1.1" 200 5 "-" "Bot" rt=0.2\n',
    b"Jan 31 10:00:01 web1 sshd[12]: Failed password for root from 10.0.0.9 port 22 ssh2\n",
    b"<34>1 2024-01-31T10:00:01.003Z web1 app 7 ID4 [x a=\"1\"] started\n",
    b'2024-01-31 10:00:01,250 ERROR [main] job 7 failed\nTraceback:\n  File "a.py", line 3\nValueError: x\n',
    b'time=2024-01-31T10:00:01Z level=warn msg="disk is \\"full\\"" used=97.5% took=12ms\n',
    b"type=SYSCALL msg=audit(1706695201.250:41): pid=7 uid=0 comm=\"cat\"\n",
    b'{"log":"ready\\n","stream":"stdout","time":"2024-01-31T10:00:01.25Z"}\n',
    b"2024-01-31T10:00:01.25Z stderr P half a\n2024-01-31T10:00:01.26Z stderr F line\n",
    b"#Version: 1.0\n#Fields: date time c-ip sc-status\n2024-01-31 10:00:01 10.0.0.1 200\n",
]  # fmt: skip
TESTS = [
    *("{c} = {v}", "{c} != {v}", "{c} < {v}", "{v} <= {c}", "{c} between {v} and {v}", "{c} in ({v}, {v})"),
    *("{c} is not null", "{c} like {v}", "{c} contains {v}", "{c} fits {v}", "not {c} >= {v}"),
]
CONSTANTS = [
    *(
        "1",
        "-1.5",
        "1e999",
        "0x10",
        "9" * 25,
        "true",
        "null",
        "''",
        "'a%_\\'",
        '"5"',
        "e'\\x00\\n'",
        "'job <*> done'",
    ),
    *("'2024-01'", "'2024-01-31T12:00+01:00'", "'9999-12-31'", "'31/01/2024'", "'10.0.0.0/8'", "'::1/128'"),
]
PARTS = [
    *(bytes([code]) for code in b",;\t|\"'`\\\n\r (){}[]<>=:#%_$/+-.019eTZ\0\x1b\x1f\xff"),
    *b"\xef\xbb\xbf \xe2\x88\x92 null not and or in 2024 Jan 0000 99999999999999999999 1e999 \\ud800 <*>".split(),
    *(b"\r\n", b" a", b" a=1", b"1,", b'"a":', b'{"a":', b"1.", b"not ", b" or n = 1"),
]
OPTIONS: dict[str, list[Any]] = {
    "on_bad_rows": ["skip"],
    "format": ["csv", "jsonl", "zeek", "access", "log"],
    "separator": list(",\t \\]"),
    "header": [0, 1, 3],
    "encoding": ["utf-8", "cp1252", "utf-16", "shift_jis"],
    "decimal": [".", ","],
    "date_order": ["dmy", "mdy"],
}
_ROWS = pa.record_batch(
    {
        "n": [1, None, 2**62],
        "x": pa.array([0.5, float("nan"), None], pa.float32()),
        "text": ["a", "10.0.0.1", None],
        "a b": pa.array(["2024-01-31", None, "5"]).dictionary_encode(),
        "flag": [True, None, False],
        "ts": [datetime(2024, 1, 31), None, datetime(1, 1, 1)],
        "tags": [["a"], None, []],
    }
)


def damaged(content: bytes, rng: random.Random) -> bytes:
    for edit in range(rng.randint(1, 5)):
        at, source = rng.randint(0, len(content)), rng.randint(0, len(content))
        parts = content[source : source + 12] if rng.random() < 0.2 else b"".join(rng.choices(PARTS, k=2))
        if edit == 0 and rng.random() < 0.05:
            parts = parts[: rng.randint(1, 8)] * rng.choice([1000, 10_000, 100_000])
        content = content[:at] + parts * (rng.random() < 0.9) + content[at + rng.choice([0, 0, 1, 5]) :]
    return content


def read_all(data: Any) -> None:
    table = open_table(data)
    for block in table.blocks:
        batches = list(block.batches(table.columns))
        assert sum(len(batch.data) for batch in batches) == block.rows
        for batch in batches:
            batch.data.validate(full=True)
    if has_lines(table):
        last = origins(table.blocks, [batch.source], batch.positions[-1:])
        assert last["raw"].null_count == 0


def try_file(content: bytes, rng: random.Random, path: Path) -> None:
    path.write_bytes(content)
    shares = {name: 0.5 if name == "on_bad_rows" else 0.05 for name in OPTIONS}
    options = {name: rng.choice(values) for name, values in OPTIONS.items() if rng.random() < shares[name]}
    read_all(dredist.source(path, **options))


def try_table(rng: random.Random, path: Path) -> None:
    try_file(damaged(rng.choice(TABLES), rng), rng, path)


def try_log(rng: random.Random, path: Path) -> None:
    try_file(damaged(rng.choice(LOGS) * rng.choice([1, 4]), rng), rng, path)


def try_frame(rng: random.Random, path: Path) -> None:
    usual = rng.choice([b"$1,234.50", b"31/01/24 2:41 PM", b"12 ms", b"(1.234,5)", b"31 Jan 2024 10:00+01"])
    odd = [damaged(usual, rng).decode(errors="replace") for _ in range(2)]
    read_all(pd.DataFrame({"x": [usual.decode()] * 300 + odd}))


def try_filter(rng: random.Random, path: Path) -> None:
    choices = {"c": [f"`{name}`" for name in _ROWS.schema.names], "v": CONSTANTS}
    tests = rng.choice([" and ", " or "]).join(rng.choices(TESTS, k=rng.randint(1, 2)))
    text = re.sub(r"\{(.)\}", lambda slot: rng.choice(choices[slot[1]]), tests).encode()
    text = damaged(text, rng) if rng.random() < 0.4 else text
    condition = parse_where(text.decode(errors="surrogateescape"), _ROWS.schema.names, "the table")
    assert len(condition.mask(_ROWS)) == len(_ROWS)


FAMILIES = {"filters": try_filter, "tables": try_table, "frames": try_frame, "logs": try_log}


class TooSlow(BaseException):
    """Not an Exception, so that nothing under test can catch it."""


def _give_up(*_: object) -> None:
    raise TooSlow


def run_case(attempt: Callable[[random.Random, Path], None], seed: str, path: Path) -> str:
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
    try:
        attempt(random.Random(seed), path)
    except dredist.InputError:
        return "refused"
    except (Exception, TooSlow) as error:
        place = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if "site-packages" not in frame.filename
        ]
        place = [frame for frame in place if frame.name != "_give_up"]
        print(f"{seed}: {error!r:.150} at {Path(place[-1].filename).name}:{place[-1].lineno}", flush=True)
        return "failed"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "read"


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--cases", type=int, default=2000, help="for each family")
    options.add_argument("--first", type=int, default=0)
    options.add_argument("--only", choices=FAMILIES)
    arguments = options.parse_args()
    numbers = range(arguments.first, arguments.first + (10 if arguments.quick else arguments.cases))
    signal.signal(signal.SIGPROF, _give_up)
    met = []
    with tempfile.TemporaryDirectory() as folder, dask.config.set(scheduler="synchronous"):
        path = Path(folder, "input")
        path.write_bytes(LOGS[2])
        read_all(path)  # Compiling is not the input's doing.
        for family in [arguments.only] if arguments.only else FAMILIES:
            outcomes, slowest = Counter[str](), (0.0, 0)
            for number in numbers:
                started = time.process_time()
                outcomes[run_case(FAMILIES[family], f"{family} {number}", path)] += 1
                slowest = max(slowest, (time.process_time() - started, number))
            print(f"{family}: {dict(outcomes)}; the slowest, number {slowest[1]}, took {slowest[0]:.2f} s")
            met.append(
                target(f"{family} that crash or take over {MOST_SECONDS} s", outcomes["failed"], at_most=0)
            )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    met.append(target("peak megabytes", peak, at_most=MOST_MEGABYTES))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
