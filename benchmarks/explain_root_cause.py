"""How often the first finding of `explain` is the labelled cause, in 68 incidents of a video service."""

from __future__ import annotations

import json
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

import dredist
from benchmarks.common import DATA, exit_by_targets, parser, target

FOLDER = DATA / "root-cause"


def is_hit(label: dict[str, Any], *, as_text: bool, is_verbose: bool) -> bool:
    """Whether the first finding's rows are exactly those of a labelled cause, or of all the causes together."""
    rows = pd.read_csv(FOLDER / label["file"])
    names = [name for name in rows if name not in ("min", "value", "cnt")]
    table = (rows[names].astype(str) if as_text else rows[names]).assign(
        rate=rows.value / rows.cnt, cnt=rows.cnt
    )
    age = label["minute"] - rows["min"]
    reference, current = table[(age > 0) & (age <= 240)], table[age == 0]
    kinds = dict.fromkeys(names, "category") if as_text else None
    result = dredist.explain(dredist.source(reference, kinds=kinds), current, metric="rate", weight="cnt")
    causes = [
        set(
            current.index[
                np.all([current[name].astype(str) == str(value) for name, value in cause.items()], axis=0)
            ]
        )
        for cause in label["causes"]
    ]
    found = set(result.rows_of(1, top=None).index) if len(result.findings) else None
    hit = found in [*causes, reduce(set.union, causes)]
    if is_verbose and not hit:
        print(label["file"], label["causes"], *result.findings.text[:3], sep="\n    ")
    return hit


def halves_differ(label: dict[str, Any]) -> bool:
    """Whether two random halves of the minutes before the incident give a finding."""
    rows = pd.read_csv(FOLDER / label["file"])
    rows = rows[rows["min"].between(label["minute"] - 240, label["minute"] - 1)].eval("rate = value / cnt")
    rows = rows.drop(columns=["min", "value"]).sample(frac=1, random_state=0)
    first, second = rows[: len(rows) // 2].sort_index(), rows[len(rows) // 2 :]
    return len(dredist.explain(first, second, metric="rate", weight="cnt").findings) > 0


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "--design", action="store_true", help="only the even incidents, on which it was designed"
    )
    options.add_argument("--as-read", action="store_true", help="leave the numeric codes as numbers")
    options.add_argument("--misses", action="store_true", help="print each miss")
    options.add_argument("--halves", action="store_true", help="count false alarms instead")
    arguments = options.parse_args()
    labels = json.loads((FOLDER / "labels.json").read_text())[: 2 if arguments.quick else None]
    if arguments.halves:
        target("findings between random halves", float(np.mean([*map(halves_differ, labels)])), at_most=0.05)
        return
    hits = []
    for half, name in list(enumerate(("even incidents", "odd incidents")))[: 1 if arguments.design else 2]:
        own = [
            is_hit(each, as_text=not arguments.as_read, is_verbose=arguments.misses)
            for each in labels[half::2]
        ]
        print(f"{name}: {sum(own)} of {len(own)}")
        hits += own
    target("first finding is the cause", float(np.mean(hits)), at_least=0.75)


if __name__ == "__main__":
    main()
    exit_by_targets()
