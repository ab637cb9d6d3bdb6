"""Seeded faults on a real scheduler and workers. Every outcome must equal the undisturbed one, byte for byte."""

from __future__ import annotations

import itertools
import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import cluster_rig as rigs
from benchmarks.common import parser, target

Fault = Callable[[rigs.Rig, rigs.Command], None]


@dataclass(frozen=True)
class Job:
    command: Callable[[Path], list[object]]
    """For an output folder."""
    outcome: Callable[[Path], dict[str, str]] = rigs.fingerprint


def monitor_command(lake: Path, out: Path) -> list[object]:
    out.mkdir()
    (out / "lake.toml").write_text(f'source.path = "{lake}"')
    return ["monitor", "run", out / "lake.toml"]


def monitor_outcome(out: Path) -> dict[str, str]:
    """Its other files hold the time of the run, and what that run read."""
    summary = json.loads((out / "lake-report" / "summary.json").read_text())
    assert summary["incidents"]
    return {name: json.dumps(summary[name]) for name in ("snapshots", "incidents", "problems")}


def write_jobs(folder: Path) -> dict[str, Job]:
    """In the lake, each of the data's files is a day, and the last two are broken."""
    reference, data = rigs.write_tables(folder, with_users=True)
    (lake := folder / "lake").mkdir()
    for day, path in enumerate(sorted(data.iterdir()), 1):
        rows = pd.read_parquet(path).drop(columns="user")
        rows.assign(b=rows["b"] + 5 * (day > 10)).to_parquet(lake / f"2024-01-{day:02}.parquet")
    return {
        "findings": Job(lambda out: ["outliers", reference, data, "--keep", "kind", "--out", out]),
        "entities": Job(lambda out: ["outliers", data, "--entity", "user", "--out", out]),
        "incidents": Job(partial(monitor_command, lake), monitor_outcome),
    }


def schedule(reads: dict[str, dict[str, int]], runs: int, seed: int) -> list[tuple[str, Fault, str, int]]:
    """Every fault in every pass of every job, in a seeded order and at a seeded read.

    Only the scoring of rows can fill the workers' disk.
    """
    rng = np.random.default_rng(seed)
    cases = [
        (job, fault, "scoring" if fault is rigs.disk_fills else name)
        for job in reads
        for fault, name in itertools.product((*rigs.SURVIVED, *rigs.RESUMED), reads[job])
        if fault is not rigs.disk_fills or job == "findings"
    ]
    chosen = [cases[i] for i in np.resize(rng.permutation(len(cases)), runs)]
    return [
        (job, fault, name, 1 + int(rng.integers(max(reads[job][name] - 2, 1)))) for job, fault, name in chosen
    ]


def disturbed_run(rig: rigs.Rig, command: list[object], fault: Fault, name: str, read: int) -> str | None:
    """What went wrong, if anything did."""
    rig.keep_workers(2)
    rig.set_tripwire(name, read)
    job = rig.dredist(*command)
    fault(rig, job)
    code, printed = job.finish()
    if code != rigs.RESUMED.get(fault, 0):
        return f"exit code {code}: {printed}"
    if fault in rigs.RESUMED:
        rig.set_tripwire(None)
        code, printed = rig.dredist(*command).finish()
        if code != 0:
            return f"exit code {code} on resuming: {printed}"
        if name in ("scoring", "explaining") and "--entity" not in command and rig.reads("summing"):
            return "the fit was not kept"
    return None


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--runs", type=int, default=200)
    options.add_argument("--seed", type=int, default=0)
    arguments = options.parse_args()
    runs, equal, expected, reads = 1 if arguments.quick else arguments.runs, 0, {}, {}
    with tempfile.TemporaryDirectory() as temporary, rigs.running_rig(Path(temporary)) as rig:
        jobs = write_jobs(rig.folder)
        for name, job in jobs.items():
            rig.set_tripwire(None)
            code, printed = rig.dredist(*job.command(rig.folder / name)).finish()
            assert code == 0, printed
            passes = sorted(path.name.removeprefix("reads-") for path in rig.folder.glob("reads-*"))
            expected[name], reads[name] = (
                job.outcome(rig.folder / name),
                {each: rig.reads(each) for each in passes},
            )
        print("Reads by job and pass:", reads)
        for number, (name, fault, step, read) in enumerate(schedule(reads, runs, arguments.seed), 1):
            out = rig.folder / f"out-{number}"
            problem = disturbed_run(rig, jobs[name].command(out), fault, step, read)
            if not problem and (differing := dict(jobs[name].outcome(out).items() ^ expected[name].items())):
                problem = f"differs in {sorted(differing)}"
            equal += problem is None
            print(
                f"{number:3} {name:10} {fault.__name__:18} {step:16} read {read:2}  {problem or 'equal'}",
                flush=True,
            )
    sys.exit(not target("runs equal to the undisturbed one", equal, at_least=runs))


if __name__ == "__main__":
    main()
