"""What a pass will cost, known before it runs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dredist.engine.passes import blocks_per_task
from dredist.tables.formats.columnar import ParquetPiece
from dredist.tables.piece import Piece, batch_rows
from dredist.tables.sizes import BATCH_BYTES, row_bytes
from dredist.tables.table import Table

_MODEL_AND_TILES = 24 * 2**20
_RESULTS_PER_ROW = 100
# A Parquet reader holds a page, a dictionary and a buffer for each column, compressed and not.
_READER_PER_COLUMN = 4 * 2**20


def task_bytes(table: Table, sample: pa.Table, coordinates: int) -> int:
    """An upper estimate of what one task holds at once. ``sample`` has the columns that it reads."""
    largest = max(table.blocks, key=lambda block: block.rows)
    width, batch = sample.nbytes / len(sample), min(largest.rows, batch_rows(sample.num_columns))
    batch = min(batch, 2 * BATCH_BYTES // max(int(np.mean(row_bytes(sample))), 1) + 1)
    whole = 3 * largest.rows * width
    if _is_streamed(largest.parts[0].piece):
        reading = min(whole, _READER_PER_COLUMN * sample.num_columns)
    else:
        reading = whole + largest.nbytes
    encoded = 4 * coordinates * min(batch, batch_rows(coordinates))
    return int(_MODEL_AND_TILES + reading + batch * (3 * width + _RESULTS_PER_ROW) + 3 * encoded)


def _is_streamed(piece: Piece) -> bool:
    """A piece that cuts or renames another holds it as ``whole``."""
    inner = getattr(piece, "whole", None)
    return _is_streamed(inner) if inner else isinstance(piece, ParquetPiece)


def describe_passes(passes: Sequence[tuple[str, str, Table]]) -> list[dict[str, str | int]]:
    """From each pass's label, and its table's role and content. Sampling may skip blocks, so these are bounds."""
    return [
        {
            "pass": label,
            "table": role,
            "rows": table.rows,
            "blocks": len(table.blocks),
            "tasks": -(-len(table.blocks) // blocks_per_task(table, len(table.blocks))),
            "bytes": table.nbytes,
        }
        for label, role, table in passes
    ]
