"""Is the monitor quiet on real lakes, and does it see what breaks in them, with only the path configured?

The days that broke, and those that may alert either way, are model-labelled.
"""

from __future__ import annotations

import resource
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import DATA, parser, target
from benchmarks.monitor_breaks import OTHER_SHOP, SHOP, Break
from dredist import Monitor

BROKEN = {"retail": "", "provinces": "06-19 06-24 06-25", "companies": "12-08"}
EITHER_WAY = {
    "retail": "04-22 04-24 04-25 04-29 05-02 05-30 06-10 06-14",
    "provinces": "06-12 06-26 06-27 08-04 08-21 08-22",
    "companies": "12-10",
}
PARTS = (*BROKEN, "intranet", "idle")
Summary = dict[str, Any]


def watched(folder: Path, path: Path, *lines: str) -> Summary:
    (folder / "m.toml").write_text(
        "\n".join(["[source]", f"path = '{path}'", 'late_after = "never"', *lines])
    )
    return Monitor(folder / "m.toml").run().summary()


def is_quiet(summary: Summary, excused: list[str]) -> bool:
    """Each day of an incident counts, unless that opened on an excused day."""
    spans = [
        (each["opened"], each["last"]) for each in summary["incidents"] if each["opened"][5:] not in excused
    ]
    for each in summary["incidents"]:
        print(f"    {each['opened']}, {each['snapshots']} snapshots: {each['text']}")
    judged = [each for each in summary["snapshots"] if each["status"] != "warming up"]
    alerts = [any(first <= each["snapshot"] <= last for first, last in spans) for each in judged]
    return target(f"share of {len(judged)} snapshots that alert without cause", np.mean(alerts), at_most=0.03)


def planted(folder: Path, summary: Summary, breaks: dict[str, Break], offset: int) -> int:
    """The breaks that open an incident on their day, with the right column first."""
    quiet = [each["snapshot"] for each in summary["snapshots"][49:] if each["status"] == "ok"]
    days = dict(zip(quiet[offset::7], breaks, strict=False))
    files = {day: folder / "retail" / f"date={day}" / "part.csv" for day in days}
    sound = {file: file.read_bytes() for file in files.values()}
    for day, file in files.items():
        rows = pd.read_csv(file, dtype={"InvoiceNo": str, "StockCode": str})
        breaks[days[day]].change(rows).to_csv(file, index=False)
    found = watched(folder, folder / "retail")
    first = {each["opened"]: each for each in found["incidents"][::-1]}
    hits = [
        day in first and first[day]["column"] in (breaks[name].columns or (None,))
        for day, name in days.items()
    ]
    for (day, name), hit in zip(days.items(), hits, strict=True):
        print(
            f"    {'    ' if hit else 'MISS'} {day}, {name}: {first[day]['text'] if day in first else 'no incident'}"
        )
    print(f"    Other days that now alert: {sorted({*found['alerts']} - {*summary['alerts'], *days})}")
    for file, content in sound.items():
        file.write_bytes(content)
    return sum(hits)


def lake(folder: Path, name: str) -> bool:
    with tarfile.open(DATA / "lakes" / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    summary, broken = watched(folder, folder / name), BROKEN[name].split()
    opened = {each["opened"][5:] for each in summary["incidents"]}
    met = [is_quiet(summary, [*broken, *EITHER_WAY[name].split()])]
    if broken:
        met.append(
            target("real breaks that open an incident", len(opened & set(broken)), at_least=len(broken))
        )
    if name == "provinces":
        size = sum(file.stat().st_size for file in (folder / "m-store").rglob("*") if file.is_file())
        met.append(target("megabytes in the store", size / 1e6, at_most=10))
    if name == "retail":
        met.append(target("planted breaks named", planted(folder, summary, SHOP, 0), at_least=len(SHOP)))
        print(f"Of {len(OTHER_SHOP)} other breaks, {planted(folder, summary, OTHER_SHOP, 3)} are named")
    return all(met)


def idle_seconds(folder: Path, tables: int) -> float:
    """The processor time of the command, on a lake in which nothing is new."""
    rng = np.random.default_rng(0)
    for table in range(tables):
        for day in pd.date_range("2024-01-01", periods=10):
            (path := folder / "lake" / f"t{table}" / f"date={day:%F}").mkdir(parents=True)
            rows = pd.DataFrame({"x": rng.normal(size=200), "kind": rng.choice(list("abc"), 200)})
            rows.to_parquet(path / "part.parquet")
    names = [f"t{table}" for table in range(tables)]
    source = 'path = "lake/t0"' if tables == 1 else 'path = "lake"'
    (folder / "m.toml").write_text(
        f"tables = {names}\n" * (tables > 1) + f'[source]\n{source}\nlate_after = "never"'
    )
    spent = []
    for _ in range(4):
        subprocess.run(
            [sys.executable, "-m", "dredist", "monitor", "run", folder / "m.toml"],
            check=True,
            capture_output=True,
        )
        spent.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
    return float(np.median(np.diff(spent)))


def measured(folder: Path, part: str) -> bool:
    if part == "intranet":
        return is_quiet(watched(folder, DATA / "logs" / "intranet", 'time = "time"', 'every = "1h"'), [])
    if part == "idle":
        one, many = idle_seconds(folder / "one", 1), idle_seconds(folder / "many", 100)
        return target(f"100 idle tables ({many:.1f} s) over one ({one:.1f} s)", many / one, at_most=3)
    return lake(folder, part)


def main() -> bool:
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    given, met = options.parse_args(), []
    for part in ["intranet"] if given.quick else given.parts:
        print(f"\n{part}")
        with tempfile.TemporaryDirectory() as scratch:
            met.append(measured(Path(scratch), part))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
