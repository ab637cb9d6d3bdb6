"""Fitting and scoring into an output folder, in steps that a second run can skip."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral

import numpy as np
import pyarrow.compute as pc

from dredist.detector.fit import Fit
from dredist.detector.model import OutlierModel
from dredist.detector.resuming import fit_from_stored, fit_to_stored
from dredist.engine.passes import reduce_blocks, require_shared
from dredist.engine.per_row import Outputs, RowMap
from dredist.jobs.outliers.tally import IGNORED
from dredist.store.checkpoint import Checkpoint
from dredist.store.output import OutputFolder
from dredist.store.partitions import Partitions
from dredist.tables.table import Block, Table
from dredist.types import Seed

log = logging.getLogger("dredist")


def open_checkpoint(
    folder: OutputFolder,
    tables: Mapping[str, Table],
    reference: object,
    random_state: Seed,
    options: Mapping[str, object],
) -> Checkpoint:
    """For a folder that is claimed. Fails at once if a worker could not write to it."""
    require_shared(folder.fs, folder.marker)
    facts = {f"the {role}": table.token for role, table in tables.items()}
    if isinstance(reference, OutlierModel):
        facts["the model"] = reference.to_stored().attributes["checksum"]
    # Any other kind of seed gives another sample each time.
    facts["the seed"] = str(random_state) if isinstance(random_state, Integral) else uuid.uuid4().hex
    checkpoint = Checkpoint(folder, facts | {f"`{name}`": value for name, value in options.items()})
    if checkpoint.is_resumed:
        log.info(f"Resuming the unfinished run in {folder.name}.")
    elif changes := checkpoint.changes():
        log.info(
            f"Starting afresh: {' and '.join(changes)} changed since the unfinished run in {folder.name}."
        )
    return checkpoint


def fit_once(checkpoint: Checkpoint, fit: Callable[[], Fit]) -> Fit:
    if stored := checkpoint.load():
        return fit_from_stored(stored)
    fitted = fit()
    checkpoint.start()
    checkpoint.save(fit_to_stored(fitted))
    return fitted


def only_candidates(job: RowMap, fdr: float) -> RowMap:
    """The threshold is unknown while scoring, but no row whose p-value is above ``fdr`` can reach it."""
    return replace(job, wanted=partial(_may_be_flagged, fdr))


def _may_be_flagged(fdr: float, outputs: Outputs) -> np.ndarray:
    # With room for rounding in the threshold's own comparison.
    return (outputs["p_value"] <= fdr * (1 + 1e-9)) & ~outputs[IGNORED].any(axis=0)


def keep_flagged(table: Table, candidates: Partitions, flagged: Partitions, threshold: float) -> Partitions:
    """A pass over the candidates, not over the table."""
    blocks = [block for block in table.blocks if block.rows]
    context = (candidates, flagged, threshold, blocks[0].index)
    reduce_blocks(table, _keep_flagged, context, label="Keeping flagged", blocks=blocks, reads_rows=False)
    return flagged


def _keep_flagged(block: Block, context: tuple[Partitions, Partitions, float, int]) -> int:
    candidates, flagged, threshold, first = context
    rows = candidates.read(block.index)
    rows = rows.filter(pc.greater_equal(rows["score"], threshold))
    # The first file is written even if empty, so that readers find the columns.
    if len(rows) or block.index == first:
        flagged.write(block.index, iter([rows]))
    return len(rows)
