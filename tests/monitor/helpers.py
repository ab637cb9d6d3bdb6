"""Small lakes, and the monitor as a user runs it."""

import json
import re
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dredist.api.monitor import run_monitor
from dredist.cli.app import main
from dredist.monitor.config import read_config
from dredist.monitor.migration import open_history


def day(number):
    return (date(2024, 1, 1) + timedelta(days=number)).isoformat()


def rows(seed, count=300, *, move=0.0):
    rng = np.random.default_rng(seed)
    return pa.table(
        {
            "x": rng.normal(move, 1, count),
            "y": rng.exponential(1, count),
            "kind": rng.choice(list("abc"), count),
        }
    )


def write(path, table):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)


def write_days(folder, numbers, *, moved=(), name="part-0.parquet", count=300):
    for number in numbers:
        table = rows([number, len(name)], count, move=2.0 * (number in moved))
        write(folder / "lake" / f"date={day(number)}" / name, table)


def configure(folder, *lines, top="", source='path = "lake"', late_after="never"):
    path = folder / "watch.toml"
    late = f'late_after = "{late_after}"' if late_after else ""
    path.write_text("\n".join([top, "[source]", source, late, *lines]))
    return path


def run(config, **options):
    return run_monitor(config, **options).summary()


def field(summary, name):
    return {snapshot["snapshot"]: snapshot[name] for snapshot in summary["snapshots"]}


def stored_sketch(config, name):
    history = open_history(read_config(config))
    return history.total(history.state.timeline()[name], [name])


def sketch_file(config, name):
    history = open_history(read_config(config))
    return config.parent / "watch-store" / "sketches" / history.state.entry(name).sketch


def command(*arguments):
    """The exit code of `dredist monitor`."""
    try:
        main(["monitor", *map(str, arguments)])
    except SystemExit as end:
        return end.code or 0
    return 0


def written_summary(folder):
    return json.loads((folder / "watch-report" / "summary.json").read_text())


def gauges(folder):
    text = (folder / "watch-report" / "metrics.prom").read_text()
    return {name: float(value) for name, value in re.findall(r"^dredist_monitor_(\w+)\S* (\S+)$", text, re.M)}
