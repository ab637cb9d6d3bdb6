"""`--dry-run`: what `outliers` or `score` would read, hold and write."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dredist.detector.fit import OWN_LAYOUTS_UP_TO
from dredist.detector.model import OutlierModel
from dredist.detector.scoring import OUTPUTS
from dredist.encoding.encoder import Encoder
from dredist.encoding.learn import choose_kinds, learn_encoder, select_columns
from dredist.engine.per_row import kept_columns
from dredist.engine.plan import describe_passes, task_bytes
from dredist.engine.sampling import random_generator, sample_rows, skimmed_blocks
from dredist.findings.roles import find_clock, learn_roles
from dredist.jobs.outliers.job import RESERVED, open_inputs
from dredist.jobs.outliers.options import check_fdr
from dredist.jobs.result import Result, input_summary
from dredist.store.output import OutputFolder
from dredist.tables.origins import has_lines
from dredist.tables.table import Table
from dredist.types import Names, Seed, TableLike

_BLOCKS_SAMPLED, _ROWS_SAMPLED = 8, 20_000
FETCHED = "blocks with rows to show, a few times"
_READS = {
    "Checking": "the first rows",
    "Recounting": "all, if anything is found",
    **dict.fromkeys(("Fetching rows", "Fetching lines"), FETCHED),
}


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Result):
    kind = "plan"

    passes: pd.DataFrame
    task_bytes: int
    output_bytes: int
    inputs: dict[str, Any]

    def summary(self) -> dict[str, Any]:
        sizes = {"task_bytes": self.task_bytes, "output_bytes": self.output_bytes}
        return {**self.inputs, "passes": self.passes, **sizes}


def plan_outliers(
    reference: TableLike | OutlierModel | None,
    data: TableLike,
    *,
    out: str | None,
    overwrite: bool,
    fdr: float,
    keep: Names | None,
    flagged_only: bool,
    columns: Names | None,
    exclude: Names | None,
    random_state: Seed,
) -> Plan:
    """Counts the rows and samples a few blocks. It writes nothing."""
    check_fdr(fdr)
    if out is not None:
        OutputFolder(out, overwrite=overwrite)
    tables = open_inputs(reference, data, is_narrowed=columns is not None or exclude is not None)
    table, rng = tables["data"], random_generator(random_state)
    kept, learned_from = kept_columns(table, keep, RESERVED), tables.get("reference", table)
    if isinstance(reference, OutlierModel):
        encoder = reference.encoder
    else:
        selection = select_columns(list(tables.values()), columns, exclude)
        own, other = (
            sample_rows(_thinned(t), selection.names, _ROWS_SAMPLED, rng).data for t in (learned_from, table)
        )
        encoder = learn_encoder(choose_kinds(learned_from, selection, own, other), own)
    sample = sample_rows(
        _thinned(table), list(dict.fromkeys([*encoder.names, *kept])), _ROWS_SAMPLED, rng
    ).data
    row_bytes = sum(np.dtype(kind).itemsize for kind in OUTPUTS.values()) + sample.select(kept).nbytes / len(
        sample
    )
    passes = [("Learning templates", role, each) for role, each in tables.items() if each.form_counts]
    passes += [("Filtering", role, each) for role, each in tables.items() if each.blocks[0].condition]
    passes += [] if isinstance(reference, OutlierModel) else _fitting_passes(tables)
    passes += [("Scoring", "data", table), *_finding_passes(tables, encoder)]
    return Plan(
        pd.DataFrame(describe_passes(passes)).assign(reads=[_READS.get(name, "all") for name, *_ in passes]),
        max(task_bytes(each, sample, encoder.width) for each in tables.values()),
        0 if out is None else int(table.rows * row_bytes * (fdr if flagged_only else 1)),
        input_summary(tables),
    )


def _fitting_passes(tables: dict[str, Table]) -> list[tuple[str, str, Table]]:
    sampled, data = dict(tables), tables["data"]
    if "reference" not in tables:
        return [("Sampling", "data", data)]
    if sum(t.rows for t in tables.values()) > OWN_LAYOUTS_UP_TO and (count := skimmed_blocks(data)):
        sampled["data"] = replace(data, blocks=sorted(data.blocks, key=lambda block: -block.rows)[:count])
    return [
        *(("Sampling", *each) for each in sampled.items()),
        *(("Summing", *each) for each in tables.items()),
        ("Calibrating", "reference", tables["reference"]),
    ]


def _finding_passes(tables: dict[str, Table], encoder: Encoder) -> list[tuple[str, str, Table]]:
    data = tables["data"]
    roles = learn_roles(list(tables.values()), encoder, find_clock(data, encoder, data.split_column))
    names = ["Checking", *["Counting events"] * bool(roles.is_log or roles.clock), "Recounting"]
    names += ["Fetching rows", *["Fetching lines"] * has_lines(data)]
    return [(name, *each) for name in names for each in tables.items()]


def _thinned(table: Table) -> Table:
    blocks = table.blocks[:: -(-len(table.blocks) // _BLOCKS_SAMPLED)]
    offsets = np.cumsum([0, *(block.rows for block in blocks)])
    return replace(table, blocks=[replace(b, offset=int(at)) for b, at in zip(blocks, offsets, strict=False)])
