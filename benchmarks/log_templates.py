"""Templates on the eight Loghub systems: grouping accuracy with one setting, and speed beside Drain3."""

from __future__ import annotations

import gzip
import re
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from drain3 import TemplateMiner
from drain3.template_miner_config import TemplateMinerConfig

import dredist
from benchmarks.common import DATA, parser, target

LOGS = DATA / "logs"
DESIGNED_ON = ("HDFS", "Linux", "OpenSSH", "Proxifier")
HELD_OUT = ("Android", "Apache", "BGL", "Spark")
_VALUE = re.compile(r"(?<!\S)[^\s\d/]*+[\d/]\S*")


def drain(messages: Sequence[str]) -> list[int]:
    """Drain3 at its defaults, after masking the words that hold a digit or a slash."""
    miner = TemplateMiner(config=TemplateMinerConfig())
    return [miner.add_log_message(_VALUE.sub("<*>", message))["cluster_id"] for message in messages]


def grouping_accuracy(truth: Sequence[object], found: Sequence[object]) -> float:
    """The share of lines whose group is exactly the set of lines with their true template."""
    lines = pd.DataFrame({"truth": truth, "found": found})
    is_pure = lines.groupby("found")["truth"].transform("nunique") == 1
    is_whole = lines.groupby("truth")["found"].transform("nunique") == 1
    return float((is_pure & is_whole).mean())


def lines_a_second(method: Callable[[Sequence[str]], object], messages: Sequence[str], repeats: int) -> float:
    """Processor time, which counts every thread: the best of some runs, after one to load the code."""
    method(messages[:100])
    times = []
    for _ in range(repeats):
        started = time.process_time()
        method(messages)
        times.append(time.process_time() - started)
    return len(messages) / min(times)


def share_read(name: str) -> float:
    """The share of a raw log's lines that become a row with a time and a template."""
    with gzip.open(LOGS / name) as file:
        lines = sum(1 for _ in file)
    return len(dredist.read(LOGS / name)[["time", "template"]].compute().dropna()) / lines


def of_raw_lines(path: Path) -> np.ndarray:
    """Each line's template. A line that says "message repeated" is several rows."""
    with gzip.open(path, "rt") as file:
        repeats = (re.search(r"message repeated (\d+) times", line) for line in file)
        rows = [int(each[1]) if each else 1 for each in repeats]
    return dredist.read(path)["template"].compute().to_numpy()[np.cumsum(rows) - 1]


def main() -> bool:
    quick = parser(__doc__).parse_args().quick
    scores = {}
    for system in (*DESIGNED_ON, *HELD_OUT):
        truth = pd.read_csv(LOGS / "loghub" / f"{system}.truth.csv.gz", nrows=200 if quick else None)
        found = {"dredist": dredist.templates(truth["Content"]), "Drain3": drain(truth["Content"])}
        if not quick:
            found["dredist, raw lines"] = of_raw_lines(LOGS / "loghub" / f"{system}.log.gz")
        scores[system] = {
            name: grouping_accuracy(truth["EventTemplate"], each) for name, each in found.items()
        }
    table = pd.DataFrame(scores).T
    for name, systems in (("designed on", DESIGNED_ON), ("held out", HELD_OUT), ("all", list(scores))):
        table.loc[f"mean, {name}"] = table.loc[list(systems)].mean()
    print(table.round(3).to_string())

    with gzip.open(LOGS / "hdfs" / "hdfs.log.gz", "rt") as file:
        messages = [line.rstrip().split(": ", 1)[1] for line in file][: 2000 if quick else None]
    ours, theirs = (
        lines_a_second(method, messages, 1 if quick else 3) for method in (dredist.templates, drain)
    )
    print(f"HDFS messages a second: dredist {ours:,.0f}, Drain3 {theirs:,.0f}")

    names = ["auth.log.gz", *(() if quick else (f"loghub/{system}.log.gz" for system in scores))]
    return all(
        [
            target(
                "lines read with their time and template", np.min(list(map(share_read, names))), at_least=1
            ),
            target("mean grouping accuracy", table.loc["mean, all", "dredist"], at_least=0.9),
            target("speed over Drain3's, on one core", ours / theirs, at_least=15),
        ]
    )


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
