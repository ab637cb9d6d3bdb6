"""The pass that sums a whole table's Moments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Protocol, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from dredist.encoding.encoder import Encoder
from dredist.engine.passes import reduce_blocks
from dredist.kernel.basis import accumulate
from dredist.kernel.moments import Moments
from dredist.tables.table import Block, Run, Table


class _Adds(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


Sum = TypeVar("Sum", bound=_Adds)


def encoded_slices(
    block: Block, encoder: Encoder, dtype: DTypeLike = np.float32
) -> Iterator[tuple[int, np.ndarray]]:
    """The block's encoded rows, a slice at a time, each with its first row's position in the table."""
    for run in block.runs(encoder.names):
        yield from slices_of(run, encoder, dtype)


def slices_of(run: Run, encoder: Encoder, dtype: DTypeLike = np.float32) -> Iterator[tuple[int, np.ndarray]]:
    offset = run.offset
    for x in encoder.encode_in_slices(run.data, dtype):
        yield offset, x
        offset += len(x)


def table_moments(
    table: Table,
    encoder: Encoder,
    centers: np.ndarray,
    sigmas: Sequence[float],
    dtype: DTypeLike = np.float32,
) -> list[Moments]:
    """The Moments of every row at each width, in one pass."""
    context = (encoder, centers, list(sigmas), dtype)
    return reduce_blocks(table, _block_moments, context, label="Summing kernels", merge=add_each)


def add_each(first: Sequence[Sum], second: Sequence[Sum]) -> list[Sum]:
    return [a + b for a, b in zip(first, second, strict=True)]


def _block_moments(
    block: Block, context: tuple[Encoder, np.ndarray, list[float], DTypeLike]
) -> list[Moments]:
    encoder, centers, sigmas, dtype = context
    total = [Moments.zeros(len(centers))] * len(sigmas)
    for _, x in encoded_slices(block, encoder, dtype):
        total = add_each(total, accumulate(x, centers, sigmas))
    return total
