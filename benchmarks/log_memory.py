"""Peak memory on a raw log and on one ten times as long, also when no two lines have the same form.

Both run on two workers. The default sizes take minutes. `--lines 100000000` compares 10 with 100 million
lines; past ten files of a million lines each, the files are links to the first ten.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.common import parser, peak_memory, target

_EVENTS = (
    "accepted order",
    "sent invoice",
    "cache miss for item",
    "retrying upload of part",
    "closed session",
)
_FILE_LINES = 1_000_000


def log_text(count: int, rng: np.random.Generator, *, all_different: bool) -> bytes:
    if all_different:  # Words of letters alone, which masking leaves as they are.
        letters = rng.integers(ord("g"), ord("z") + 1, (count, 35), dtype=np.uint8)
        letters[:, 8::9] = ord(" ")
        events = pa.array(letters.view("S35").ravel()).cast(pa.string())
    else:
        events = pa.array(_EVENTS).take(rng.integers(len(_EVENTS), size=count))
    times = pa.array(np.sort(rng.integers(1_709_251_200, 1_709_856_000, count)), pa.timestamp("s"))
    numbers = (pa.array(rng.integers(top, size=count)).cast(pa.string()) for top in (10**12, 250))
    parts = [
        times.cast(pa.string()),
        " INFO shop.api: ",
        events,
        " ",
        next(numbers),
        " from 10.0.0.",
        next(numbers),
    ]
    return "\n".join([*pc.binary_join_element_wise(*parts, "").to_pylist(), ""]).encode()


def write_log(folder: Path, lines: int, *, all_different: bool) -> Path:
    folder.mkdir()
    per_file = min(lines, _FILE_LINES)
    for index in range(-(-lines // per_file)):
        path = folder / f"app-{index:04d}.log"
        if index >= 10:
            os.link(folder / f"app-{index % 10:04d}.log", path)
        else:
            path.write_bytes(log_text(per_file, np.random.default_rng(index), all_different=all_different))
    return folder


def peak_megabytes(arguments: list[str]) -> float:
    """The peak of the largest process that a command starts."""
    process = subprocess.Popen([sys.executable, "-m", "dredist", *arguments], stdout=subprocess.DEVNULL)
    with peak_memory(process.pid) as peaks:
        code = process.wait()
    if code:
        sys.exit(f"dredist {arguments[0]} failed with exit code {code}.")
    return max(peaks.values())


def main() -> bool:
    options = parser(__doc__)
    options.add_argument("--lines", type=int, default=20_000_000, help="the longer log's lines")
    options.add_argument("--command", choices=("templates", "outliers"), default="templates")
    given = options.parse_args()
    longer = 20_000 if given.quick else given.lines
    met = []
    for name, all_different in (("five templates", False), ("every line different", True)):
        peaks = []
        for lines in (longer // 10, longer):
            with tempfile.TemporaryDirectory() as folder:
                log = write_log(Path(folder) / "log", lines, all_different=all_different)
                flags = ["--out", f"{folder}/out", "--flagged-only"] if given.command == "outliers" else []
                started = time.perf_counter()
                peaks.append(peak_megabytes([given.command, str(log), "--workers", "2", *flags]))
            print(
                f"{name}, {lines:,} lines: {peaks[-1]:,.0f} MB, {time.perf_counter() - started:.0f} s",
                flush=True,
            )
        met.append(target(f"growth of peak memory, {name}", peaks[1] / peaks[0], at_most=1.25))
    return all(met)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
