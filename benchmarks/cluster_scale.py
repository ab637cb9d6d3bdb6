"""A billion rows through `dredist outliers` on a scheduler and two workers of 2 GB, and a projection from that.

Every file is distinct, and is dropped from the page cache before each run. They need 40 GB of disk, and the scores 16.
"""

from __future__ import annotations

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
from distributed import Client

from benchmarks.cluster_rig import SCHEDULER, WORKER, wait_until
from benchmarks.common import exit_by_targets, numeric_table, parser, peak_memory, seconds, target
from benchmarks.object_store import JOB_FILE_ROWS, job_reads
from dredist.engine.cluster import LEAN_DASK
from dredist.engine.inputs import open_table
from dredist.engine.passes import MAX_TASKS, reduce_blocks
from dredist.tables.table import BLOCK_ROWS, Block

PROJECTED_ROWS, PROJECTED_CORES = 100_000_000_000, 1000
PASSES_OVER_DATA = 4
"""That the scheduler sees. The sample and the count of the findings read only a part of the table."""


@dataclass(frozen=True)
class Cluster:
    client: Client
    processes: dict[str, psutil.Process]

    def cpu_seconds(self, role: str) -> float:
        return sum(sum(p.cpu_times()[:2]) for name, p in self.processes.items() if name.startswith(role))


@dataclass(frozen=True)
class Run:
    rows: int
    seconds: float
    worker_seconds: float
    moved: int
    """Bytes between all the processes."""
    read: int
    """The input's size."""
    written: int
    peaks: dict[str, float]


@contextmanager
def cluster_of(workers: int, folder: Path) -> Iterator[Cluster]:
    """The plain commands, with start.sh's settings. Each worker has a nanny, which kills it at 95% of its limit."""
    settings = {f"DASK_{key.upper().replace('.', '__')}": str(value) for key, value in LEAN_DASK.items()}
    with ExitStack() as stack:

        def dask(*arguments: str) -> subprocess.Popen[bytes]:
            command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", str(file)]
            process = stack.enter_context(
                subprocess.Popen(command, env=os.environ | settings, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.terminate)
            return process

        file = folder / f"scheduler-{workers}.json"
        processes = {"scheduler": psutil.Process(dask(*SCHEDULER).pid)}
        wait_until(file.exists)
        for _ in range(workers):
            dask(*WORKER, "--memory-limit", "2GB", "--local-directory", str(folder))
        client = stack.enter_context(Client(scheduler_file=str(file)))
        client.wait_for_workers(workers, timeout=300)
        for number, pid in enumerate(client.run(os.getpid).values(), 1):
            processes[f"worker {number}"] = psutil.Process(pid)
        yield Cluster(client, processes)


def run_job(cluster: Cluster, reference: Path, data: Path) -> Run:
    """The whole command, from its start to its exit."""
    out = data.with_name("out")
    command = [sys.executable, "-m", "dredist", "outliers", reference, data, "--out", out, "--json"]
    _drop_from_cache(data)
    cpu, moved, started = cluster.cpu_seconds("worker"), _loopback_bytes(), time.perf_counter()
    with peak_memory() as peaks:
        job = subprocess.Popen(
            [*command, "--scheduler", cluster.client.scheduler.address], stdout=subprocess.PIPE
        )
        summary = json.loads(job.communicate()[0])
        elapsed = time.perf_counter() - started
    assert all(process.is_running() for process in cluster.processes.values()), "a worker was restarted"
    named = {"client": peaks[job.pid]} | {name: peaks[p.pid] for name, p in cluster.processes.items()}
    run = Run(
        summary["rows"]["data"], elapsed, cluster.cpu_seconds("worker") - cpu, _loopback_bytes() - moved,
        _size(data), _size(out / "scores"), named,
    )  # fmt: skip
    shutil.rmtree(out)
    print(
        f"{run.rows:,} rows, {len(cluster.processes) - 1} worker(s): {elapsed:.1f} s, "
        f"{summary['n_flagged']:,} flagged, {run.moved / 1e6:.0f} MB moved. Peak MB: "
        + ", ".join(f"{name} {mb:.0f}" for name, mb in named.items()),
        flush=True,
    )
    return run


def overhead(cluster: Cluster, folder: Path, blocks: int) -> float:
    """Seconds outside the workers' computing for a job of this many blocks: listing them, and empty passes."""
    numeric_table(folder, 10)
    for index in range(1, blocks):
        source, path = (folder / f"part-{i:06d}.parquet" for i in (index - 1, index))
        (os.link if index % 10_000 else shutil.copy)(source, path)
    with peak_memory() as peaks:
        cpu, started = cluster.cpu_seconds("scheduler") + time.process_time(), time.perf_counter()
        table = open_table(folder)
        opening, wall = (
            cluster.cpu_seconds("scheduler") + time.process_time() - cpu,
            time.perf_counter() - started,
        )
        parts = [part for block in table.blocks for part in block.parts]
        table = replace(
            table, blocks=[Block((part,), i, 10 * i, table.schema) for i, part in enumerate(parts)]
        )
        cpu, own, moved = cluster.cpu_seconds("scheduler"), time.process_time(), _loopback_bytes()
        empty = seconds(lambda: reduce_blocks(table, lambda block, _: block.rows, None, label="Counting"))
        cpu, own, moved = (
            cluster.cpu_seconds("scheduler") - cpu,
            time.process_time() - own,
            _loopback_bytes() - moved,
        )
    tasks = _tasks(blocks)
    print(
        f"{blocks:,} blocks in {tasks:,} tasks: opening {wall:.1f} s ({opening:.1f} s of client and scheduler); "
        f"an empty pass {empty:.1f} s and {moved / 1e6:.0f} MB moved, "
        f"with {1000 * cpu / tasks:.2f} ms a task on the scheduler and "
        f"{1000 * own / tasks:.2f} ms on the client. Peak MB: client {peaks[os.getpid()]:.0f}, "
        f"scheduler {peaks[cluster.processes['scheduler'].pid]:.0f}",
        flush=True,
    )
    return opening + PASSES_OVER_DATA * (cpu + own)


def project(run: Run, central_seconds: float, storage: float, reads: float) -> None:
    scale, tasks = PROJECTED_ROWS / run.rows, _tasks(PROJECTED_ROWS // BLOCK_ROWS)
    rounds = math.ceil(tasks / PROJECTED_CORES)
    stored = scale * (reads * run.read + run.written)
    # Between two workers about half of the results travel; among many, all do.
    moved = 2 * run.moved * tasks / _tasks(math.ceil(run.rows / BLOCK_ROWS))
    limits = {
        "the workers' computing": scale * run.worker_seconds / tasks * rounds,
        "the client and scheduler": central_seconds,
        f"storage, {stored / 1e12:.1f} TB at an assumed {storage:g} GB/s": stored / storage / 1e9,
        f"the network, {moved / 1e9:.1f} GB even if all crossed one 10 Gbit/s link": moved / 1.25e9,
    }
    print(f"PROJECTION, not a measurement: {PROJECTED_ROWS:,} rows on {PROJECTED_CORES:,} cores")
    for name, needed in limits.items():
        print(f"  {needed:7.0f} s  {name}")
    slowest = max(limits, key=lambda name: limits[name])
    print(f"  {limits[slowest]:.0f} to {sum(limits.values()):.0f} s in all, limited first by {slowest}.")
    print(f"  Storage keeps up with the cores from {stored / next(iter(limits.values())) / 1e9:.0f} GB/s.")


def _tasks(blocks: int) -> int:
    return math.ceil(blocks / math.ceil(blocks / MAX_TASKS))


def _loopback_bytes() -> int:
    return next(
        nic.bytes_sent for name, nic in psutil.net_io_counters(pernic=True).items() if name.startswith("lo")
    )


def _drop_from_cache(folder: Path) -> None:
    os.sync()
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir())


def main() -> None:
    options, parts = parser(__doc__), ["billion", "projection", "one-worker"]
    options.add_argument("--only", nargs="+", choices=parts, default=parts)
    options.add_argument("--storage", type=float, default=12.5, help="GB/s that the projection assumes")
    given = options.parse_args()
    small, blocks = (10_000, 200) if given.quick else (100_000_000, PROJECTED_ROWS // BLOCK_ROWS)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)

        def table(rows: int) -> Path:
            return numeric_table(folder / str(rows), rows, seed=1, anomalies=0.001, distinct=True)

        reference = numeric_table(folder / "reference", min(small, 1_000_000))
        warm, data = table(small // 25), table(small)

        def warmed_run(cluster: Cluster) -> Run:
            print("Warming up:", end=" ")
            run_job(cluster, reference, warm)
            return run_job(cluster, reference, data)

        with cluster_of(2, folder) as cluster:
            tenth = warmed_run(cluster)
            if "billion" in given.only:
                whole = run_job(cluster, reference, table(10 * small))
                target(
                    "time per row, against a tenth of the rows",
                    whole.seconds / tenth.seconds / 10,
                    at_most=1.2,
                )
                target("largest process, MB", max(whole.peaks.values()), at_most=600)
            if "projection" in given.only:
                central = overhead(cluster, folder / "blocks", blocks) * PROJECTED_ROWS / BLOCK_ROWS / blocks
        if "projection" in given.only:
            project(
                tenth, central, given.storage, job_reads(1000 if given.quick else JOB_FILE_ROWS)["outliers"]
            )
        if "one-worker" in given.only:
            with cluster_of(1, folder) as cluster:
                target(
                    "two workers' speed over one's",
                    warmed_run(cluster).seconds / tenth.seconds,
                    at_least=1.85,
                )


if __name__ == "__main__":
    main()
    exit_by_targets()
