"""What the store saves: `compare` over a year of daily sketches against reading 100 million rows again.

Both are timed in one warm process. It also counts the rows that a daily run reads after that year.
"""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pandas as pd
import pyarrow.parquet as pq

from benchmarks.common import numeric_table, parser, seconds, target
from dredist import shift
from dredist.api.monitor import compare_ranges, run_monitor
from dredist.tables.formats.columnar import ParquetPiece


def write_day(folder: Path, bulk: Path, number: int) -> None:
    """The days share one large file, to spare the disk. A few rows of its own make each sketch differ."""
    folder.mkdir(parents=True)
    os.link(bulk, folder / "bulk.parquet")
    pq.write_table(pq.read_table(bulk).slice(number, 100), folder / "own.parquet")


def main() -> bool:
    quick = parser(__doc__).parse_args().quick
    days, rows = (8, 500) if quick else (365, 273_900)
    names = list(pd.date_range("2023-01-01", periods=days + 1).strftime("%Y-%m-%d"))
    with tempfile.TemporaryDirectory() as scratch:
        bulk = next(numeric_table(Path(scratch, "bulk"), rows).iterdir())
        folders = [Path(scratch, "lake", name) for name in names]
        for number in range(days):
            write_day(folders[number], bulk, number)
        config = Path(scratch, "lake.toml")
        config.write_text('[source]\npath = "lake"\n')
        print(f"First run, {days * (rows + 100):,} rows: {seconds(lambda: run_monitor(config)):.1f} s")

        half = days // 2
        stored = seconds(lambda: compare_ranges(config, f"..{names[half - 1]}", f"{names[half]}.."), 5)
        again = seconds(lambda: shift(folders[:half], folders[half:days]))
        print(f"The year's halves: {stored:.3f} s from the store, {again:.1f} s from the rows")
        fast = target("times as fast as reading the rows again", again / stored, at_least=100)

        write_day(folders[days], bulk, days)
        with mock.patch.object(ParquetPiece, "read", autospec=True, side_effect=ParquetPiece.read) as read:
            print(f"A daily run: {seconds(lambda: run_monitor(config)):.1f} s")
        count = sum(call.args[0].rows for call in read.call_args_list)
        lean = target("rows that it read, over the new day's", count / (rows + 100), at_least=1, at_most=1)
    return (fast or quick) and lean


if __name__ == "__main__":
    sys.exit(not main())
