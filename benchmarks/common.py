"""What the benchmarks share: data, timing, peak memory, and checking a target."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

DATA = Path(os.environ.get("DREDIST_DATA", Path(__file__).parents[2] / "shared" / "data"))
_verdicts: list[bool] = []


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--quick", action="store_true", help="a tiny size, to check that the benchmark runs")
    return options


def shared(name: str) -> ModuleType:
    """A script that stands beside the data, such as the generator of a log."""
    if str(DATA.parent) not in sys.path:
        sys.path.append(str(DATA.parent))
    return importlib.import_module(name)


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    """The best wall-clock time of some runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def target(name: str, value: float, *, at_least: float | None = None, at_most: float | None = None) -> bool:
    """Print a figure beside its target, and whether it is met."""
    met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
    bounds = [
        f"{words} {bound:.4g}"
        for words, bound in (("at least", at_least), ("at most", at_most))
        if bound is not None
    ]
    print(f"{'met   ' if met else 'MISSED'} {name}: {value:.4g} ({', '.join(bounds)})", flush=True)
    _verdicts.append(met)
    return met


def exit_by_targets() -> NoReturn:
    """With 1 if any target so far was missed."""
    sys.exit(not all(_verdicts))


def numeric_table(
    folder: Path,
    rows: int,
    columns: int = 10,
    *,
    seed: int = 0,
    anomalies: float = 0.0,
    distinct: bool = False,
) -> Path:
    """Parquet files of float32 rows from a fixed mixture of eight Gaussians. Unless ``distinct``, ten files repeat."""
    folder.mkdir(parents=True)
    means, rng = (
        np.random.default_rng(0).normal(0, 2, (8, columns)).astype(np.float32),
        np.random.default_rng(seed + 1),
    )
    per_file = min(rows, 1_000_000, 20_000_000 // columns)
    for index in range(-(-rows // per_file)):
        path = folder / f"part-{index:06d}.parquet"
        if index >= 10 and not distinct:
            os.link(folder / f"part-{index % 10:06d}.parquet", path)
            continue
        x = means[rng.integers(8, size=per_file)] + rng.standard_normal((per_file, columns), dtype=np.float32)
        x[rng.random(per_file) < anomalies, 0] += 15
        pq.write_table(
            pa.table({f"x{j}": x[:, j] for j in range(columns)}), path, use_dictionary=not distinct
        )
    return folder


@contextmanager
def peak_memory(pid: int | None = None) -> Iterator[dict[int, float]]:
    """Yields a dict that fills with the peak resident megabytes of a process and of each of its descendants."""
    root, done = psutil.Process(pid), threading.Event()
    peaks: dict[int, float] = {}

    def watch() -> None:
        family, listed = [root], 0.0
        while not done.wait(0.05):
            # Listing the descendants reads every process, and would take a share of the cores being measured.
            if time.monotonic() - listed > 1:
                with suppress(psutil.Error):
                    family, listed = [root, *root.children(recursive=True)], time.monotonic()
            for process in family:
                with suppress(psutil.Error):
                    peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss / 1e6)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()
