"""Per-row results that Dask knows to be partitioned like the user's DataFrame.

Without divisions, any other frame would be joined to it by a shuffle, on labels that may repeat in every partition.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd
from dask import delayed

from dredist.engine.allocator import reusing_memory
from dredist.engine.collections import PendingPiece, bind, frame_of
from dredist.engine.execution import key_prefix
from dredist.errors import InputError
from dredist.kernel.threads import single_threaded_blas
from dredist.tables.table import Block, Part, Table


def derived_frame(
    table: Table, function: Callable[[Block, Any], pd.DataFrame], context: Any, meta: pd.DataFrame
) -> Any:
    """``function`` of each partition as a block.

    Dask may merge or select partitions when it optimises, so a block's offset comes from counting the rows before it
    in the same graph, not from the partition's number.
    """
    shared = delayed(_Shared(table.blocks[0], function, context), name=key_prefix("model"), traverse=False)
    options = {"align_dataframes": False, "transform_divisions": False, "enforce_metadata": False}
    spans = frame_of(table).map_partitions(
        _span, shared, meta=(None, "int64"), token="dredist-counting", **options
    )
    return frame_of(table).map_partitions(
        _apply, spans.cumsum(), shared, meta=meta, token="dredist-scores", **options
    )


class _Shared:
    def __init__(self, template: Block, function: Callable[[Block, Any], pd.DataFrame], context: Any) -> None:
        self.template, self.function, self.context = template, function, context

    def block(self, partition: pd.DataFrame) -> Block:
        piece, rows = self.template.parts[0].piece, len(partition)
        pending = PendingPiece(piece.source, 0, rows, 0, piece.schema, piece.token)
        block = bind(replace(self.template, parts=(Part(pending, rows),)), partition)
        if block.condition:
            (part,) = block.parts
            passing = sum(len(positions) for _, positions in block.read_part(part, []))
            block = replace(block, parts=(replace(part, rows=passing),))
        return block


def _span(partition: pd.DataFrame, shared: _Shared) -> pd.Series:
    """Its running sum holds each partition's first position and its end."""
    return pd.Series([0, shared.block(partition).rows if shared.template.condition else len(partition)])


def _apply(partition: pd.DataFrame, span: pd.Series, shared: _Shared) -> pd.DataFrame:
    (start, stop), block = span, shared.block(partition)
    if stop - start != block.rows:
        raise InputError(
            "The Dask DataFrame gives other rows each time it is computed. Call `.persist()` on it."
        )
    with single_threaded_blas(), reusing_memory():
        return shared.function(replace(block, offset=int(start)), shared.context)
