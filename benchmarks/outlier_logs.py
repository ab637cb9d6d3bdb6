"""Tunnelling-like queries planted in the later half of a real Zeek DNS log."""

from __future__ import annotations

import sys

import numpy as np
import pyarrow as pa
from sklearn.metrics import roc_auc_score

import dredist
from benchmarks.common import DATA, parser, target
from dredist.engine.inputs import open_table
from dredist.engine.sampling import take_rows


def with_tunnels(log: pa.Table, seed: int) -> tuple[pa.Table, pa.Table, np.ndarray]:
    """The earlier half; the later half, with long random labels in 0.5% of its queries; and where those are."""
    log, rng = log.sort_by("ts"), np.random.default_rng(seed)
    before, after = log[: len(log) // 2], log[len(log) // 2 :]
    planted, queries = rng.random(len(after)) < 0.005, after["query"].to_pylist()
    for row in np.flatnonzero(planted):
        label = "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz234567"), rng.integers(30, 61)))
        queries[row] = f"{label}.t.example.com"
    return before, after.set_column(after.column_names.index("query"), "query", pa.array(queries)), planted


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    table = open_table(DATA / "zeek" / "dns.log.gz")
    log = take_rows(table, table.columns, np.arange(4000 if quick else table.rows), label="Reading").data
    figures = []
    for seed in range(1 if quick else 3):
        before, after, planted = with_tunnels(log.cast(table.schema), seed)
        result = dredist.outliers(before, after)
        blamed = result.flagged[planted[result.flagged.index]]["top_column"] == "query"
        figures.append([roc_auc_score(planted, result.scores["score"]), blamed.sum() / planted.sum()])
    auc, named = np.mean(figures, axis=0)
    print(f"Flagged with `query` as the first reason: {named:.1%}")
    sys.exit(not target("AUC of the planted queries", auc, at_least=0.99))


if __name__ == "__main__":
    main()
