"""A scheduler, workers and clients as separate processes on loopback, and faults to put them through.

Each process runs the ordinary command (`dask scheduler`, `dask worker`, `dredist`), but is forked from one that has
the imports done, which saves seconds each. A worker's reads pass a tripwire, so that a fault lands in the middle
of a chosen task whatever the machine's speed.
"""

from __future__ import annotations

import errno
import hashlib
import json
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

BLOCK_ROWS, REFERENCE_BLOCKS, DATA_BLOCKS = 1500, 2, 12
_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
SCHEDULER = ["scheduler", *_LOOPBACK, "--port", "0"]
WORKER = ["worker", *_LOOPBACK, "--nthreads", "1"]


def wait_until(condition: Callable[[], Any], seconds: float = 600) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {seconds} s.")
        time.sleep(0.02)


def write_tables(folder: Path, *, with_users: bool = False) -> tuple[Path, Path]:
    """A file for each block. One data row in a hundred is far out."""
    rng = np.random.default_rng(0)
    for name, blocks, share in (("reference", REFERENCE_BLOCKS, 0), ("data", DATA_BLOCKS, 0.01)):
        (folder / name).mkdir()
        for block in range(blocks):
            x = rng.standard_normal((BLOCK_ROWS, 3))
            x[rng.random(BLOCK_ROWS) < share, 0] += 12
            columns = {"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "kind": rng.choice(["p", "q"], BLOCK_ROWS)}
            if with_users:
                users = np.char.add("user", rng.integers(60, size=BLOCK_ROWS).astype(str))
                columns["user"] = np.where(x[:, 0] > 6, "mallory", users)
            pq.write_table(pa.table(columns), folder / name / f"part-{block:02d}.parquet")
    return folder / "reference", folder / "data"


def fingerprint(out: Path) -> dict[str, str]:
    """Every file of an output folder, hidden ones too, and a digest of its bytes but for the folder's own path."""
    files = sorted(path for path in out.rglob("*") if path.is_file())
    contents = {str(path.relative_to(out)): path.read_bytes().replace(bytes(out), b"") for path in files}
    return {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}


@dataclass
class Command:
    process: BaseProcess
    log: Path

    def finish(self) -> tuple[int | None, str]:
        """The exit code, and all that it printed."""
        self.process.join(600)
        return self.process.exitcode, self.log.read_text()

    def signal(self, number: int = signal.SIGKILL) -> None:
        if self.process.is_alive():
            os.kill(self.process.pid or 0, number)


class Rig:
    def __init__(self, folder: Path) -> None:
        self.folder, self.commands, self.workers = folder, [], []
        self.context = multiprocessing.get_context("forkserver")
        self.context.set_forkserver_preload(["benchmarks.cluster_rig", "benchmarks.cluster_warm"])

    def start(self, program: Callable[..., None], *arguments: Any) -> Command:
        log = self.folder / f"process-{len(self.commands)}.log"
        log.touch()
        process = self.context.Process(target=_logged, args=(log, program, *arguments))
        process.start()
        self.commands.append(Command(process, log))
        return self.commands[-1]

    def start_cluster(self, workers: int = 2) -> None:
        file = self.folder / f"scheduler-{len(self.commands)}.json"
        self.scheduler = self.start(_scheduler, [*SCHEDULER[1:], "--scheduler-file", str(file)])
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.keep_workers(workers)

    def add_worker(self) -> Command:
        arguments = [*WORKER[1:], "--no-nanny", "--local-directory", str(self.folder), self.address]
        worker = self.start(_worker, arguments, self.folder)
        wait_until(lambda: "Registered to" in worker.log.read_text())
        self.workers.append(worker)
        return worker

    def keep_workers(self, count: int) -> None:
        self.workers = [worker for worker in self.workers if worker.process.is_alive()]
        while len(self.workers) > count:
            self.stop(self.workers.pop(0))
        while len(self.workers) < count:
            self.add_worker()

    def dredist(self, *arguments: Any) -> Command:
        return self.start(_dredist, [*map(str, arguments), "--scheduler", self.address])

    def stop(self, *commands: Command) -> None:
        for command in commands:
            command.signal()
            command.process.join()

    def reads(self, name: str) -> int:
        """How many reads this pass has made since the tripwire was last set."""
        path = self.folder / f"reads-{name}"
        return path.stat().st_size if path.exists() else 0

    def set_tripwire(self, name: str | None, read: int = 0) -> None:
        for path in (*self.folder.glob("reads-*"), self.folder / "tripped"):
            path.unlink(missing_ok=True)
        (self.folder / "tripwire").write_text(json.dumps([name, read]))

    @contextmanager
    def tripped(self, job: Command) -> Iterator[Command]:
        """Yields the worker that reached the tripwire, which stands still until the block ends."""
        flag = self.folder / "tripped"
        wait_until(lambda: (flag.exists() and flag.read_text()) or not job.process.is_alive())
        if not flag.exists():
            raise RuntimeError(f"The job ended before the tripwire: {job.finish()}")
        yield next(worker for worker in self.workers if str(worker.process.pid) == flag.read_text())
        flag.unlink()


@contextmanager
def running_rig(folder: Path, workers: int = 2) -> Iterator[Rig]:
    rig = Rig(folder)
    try:
        rig.start_cluster(workers)
        yield rig
    finally:
        rig.stop(*rig.commands)


def kill_worker(rig: Rig, job: Command) -> None:
    with rig.tripped(job) as worker:
        rig.stop(worker)


def kill_every_worker(rig: Rig, job: Command) -> None:
    with rig.tripped(job):
        rig.stop(*rig.workers)
    rig.keep_workers(1)


def worker_leaves(rig: Rig, job: Command) -> None:
    with rig.tripped(job) as worker:
        worker.signal(signal.SIGINT)
    worker.process.join()


def worker_joins(rig: Rig, job: Command) -> None:
    with rig.tripped(job):
        rig.add_worker()


def reads_fail(rig: Rig, job: Command) -> None:
    outage = rig.folder / "outage"
    with rig.tripped(job):
        outage.write_text("")
    wait_until(lambda: len(outage.read_text()) >= 4)
    outage.unlink()


def kill_client(rig: Rig, job: Command) -> None:
    with rig.tripped(job):
        rig.stop(job)


def interrupt_client(rig: Rig, job: Command) -> None:
    with rig.tripped(job):
        job.signal(signal.SIGINT)
        job.finish()


def kill_scheduler(rig: Rig, job: Command) -> None:
    with rig.tripped(job):
        rig.stop(rig.scheduler, *rig.workers)
    job.finish()
    rig.start_cluster()


def disk_fills(rig: Rig, job: Command) -> None:
    """The kernel refuses to let the workers' files grow."""
    with rig.tripped(job):
        workers = [psutil.Process(worker.process.pid) for worker in rig.workers]
        limits = workers[0].rlimit(psutil.RLIMIT_FSIZE)
        for worker in workers:
            worker.rlimit(psutil.RLIMIT_FSIZE, (4096, limits[1]))
    job.finish()
    for worker in workers:
        worker.rlimit(psutil.RLIMIT_FSIZE, limits)


SURVIVED = (kill_worker, kill_every_worker, worker_leaves, worker_joins, reads_fail)
RESUMED = {kill_client: -signal.SIGKILL, interrupt_client: 130, kill_scheduler: 1, disk_fills: 1}
"""The faults that end the command, and its exit code after each."""


def _logged(log: Path, program: Callable[..., None], *arguments: Any) -> None:
    with log.open("a") as stream:
        os.dup2(stream.fileno(), 1)
        os.dup2(stream.fileno(), 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    program(*arguments)


def _scheduler(arguments: list[str]) -> None:
    from distributed.cli.dask_scheduler import main

    main(arguments)


def _dredist(arguments: list[str]) -> None:
    from dredist.cli.app import main
    from dredist.tables import table

    table.BLOCK_ROWS = BLOCK_ROWS
    main(arguments)


def _worker(arguments: list[str], folder: Path) -> None:
    from distributed.cli.dask_worker import main

    from dredist.tables.files import File
    from dredist.tables.formats.columnar import ParquetPiece

    read, open_file = ParquetPiece.read, File.open

    def read_then_trip(piece: ParquetPiece, columns: list[str]) -> Iterator[pa.RecordBatch]:
        # After the rows have been used, so that counting them again would show.
        yield from read(piece, columns)
        _pass_tripwire(folder)

    def trip_then_open(file: File, **options: bool) -> Any:
        _pass_tripwire(folder)
        return open_file(file, **options)

    ParquetPiece.read, File.open = read_then_trip, trip_then_open
    main(arguments)


def _pass_tripwire(folder: Path) -> None:
    from dask.utils import key_split
    from distributed import get_worker

    name = key_split(get_worker().get_current_task()).removeprefix("dredist-")
    with open(folder / f"reads-{name}", "ab", buffering=0) as counter:
        counter.write(b".")
        count = counter.tell()
    with suppress(FileNotFoundError, ValueError):
        if json.loads((folder / "tripwire").read_text()) == [name, count]:
            (folder / "tripwire").unlink()
            (folder / "tripped").write_text(str(os.getpid()))
            wait_until(lambda: not (folder / "tripped").exists())
    with suppress(FileNotFoundError), open(folder / "outage", "r+") as outage:
        outage.seek(0, os.SEEK_END)
        outage.write(".")
        raise OSError(errno.EIO, "Input/output error")
