"""What signals cost: the time of a run and the size of the store, against the release that had none.

Both versions run as commands on the same lakes, in turn, after one run each that compiles their loops.
"""

from __future__ import annotations

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import numeric_table, parser, target
from benchmarks.monitor_alerts import flights

RELEASE, ROOT = "1c53720", Path(__file__).parents[1]


def write_lakes(folder: Path, days: int, rows: int) -> list[Path]:
    """Small days of flights, and ten large days of numbers."""
    for name, table in flights("2013-01-01", days).items():
        (folder / "flights" / name).mkdir(parents=True)
        table.to_parquet(folder / "flights" / name / "part.parquet", index=False)
    for day in range(1, 11):
        numeric_table(folder / "numbers" / f"2024-01-{day:02}", rows, seed=day)
    return [folder / "flights", folder / "numbers"]


def run(tree: Path, config: Path, *, cpu: bool) -> float:
    def clock() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) if cpu else time.perf_counter()

    started, command = clock(), [sys.executable, "-m", "dredist", "monitor", "run", config]
    subprocess.run(
        command, cwd=tree, env=os.environ | {"PYTHONPATH": str(tree)}, check=True, capture_output=True
    )
    return clock() - started


def measure(tree: Path, lake: Path, folder: Path, *, cpu: bool) -> list[float]:
    """The seconds of a first run and of the next day's, and the store's bytes."""
    folder.mkdir()
    config, last = folder / "lake.toml", max(lake.iterdir())
    config.write_text(f'source.path = "{lake}"')
    hidden = last.rename(last.with_name(f"_{last.name}"))
    first = run(tree, config, cpu=cpu)
    hidden.rename(last)
    daily = run(tree, config, cpu=cpu)
    return [
        first,
        daily,
        sum(file.stat().st_size for file in (folder / "lake-store").rglob("*") if file.is_file()),
    ]


def main() -> bool:
    options = parser(__doc__)
    options.add_argument("--release", type=Path, help="a checkout of the release; by default git provides it")
    options.add_argument("--cpu", action="store_true", help="count processor time, as on a busy machine")
    given, met = options.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if (release := given.release) is None:
            (release := folder / "release").mkdir()
            archive = subprocess.run(
                ["git", "archive", RELEASE, "dredist"], cwd=ROOT, capture_output=True, check=True
            )
            subprocess.run(["tar", "-x"], cwd=release, input=archive.stdout, check=True)
        trees = {"release": release.absolute(), "now": ROOT}
        for lake in write_lakes(folder / "small", 2, 1000):
            for name, tree in trees.items():
                (config := folder / f"{lake.name}-{name}.toml").write_text(f'source.path = "{lake}"')
                run(tree, config, cpu=True)
        for lake in write_lakes(folder, *((10, 1000) if given.quick else (120, 1_000_000))):
            old, new = (
                measure(tree, lake, folder / f"{lake.name}-{name}", cpu=given.cpu)
                for name, tree in trees.items()
            )
            print(f"{lake.name}: seconds, seconds and bytes", *np.round([old, new], 1).tolist(), sep="\n    ")
            limits = {"a first run": 1.5, "a daily run": 1.5, "the store": 2}
            for (what, limit), before, after in zip(limits.items(), old, new, strict=True):
                met.append(target(f"{what}, over the release's", after / before, at_most=limit))
    return all(met) or given.quick


if __name__ == "__main__":
    sys.exit(not main())
