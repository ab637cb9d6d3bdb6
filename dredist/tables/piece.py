"""What a file format must provide: its files cut into pieces whose rows are counted and typed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

import pyarrow as pa

Item = TypeVar("Item")
T = TypeVar("T")
BATCH_CELLS = 2**21
"""Readers aim at batches of about this many values, which bounds a task's memory."""


def batch_rows(columns: int) -> int:
    """Rows per batch when this many columns are read."""
    return max(1024, min(2**17, BATCH_CELLS // max(columns, 1)))


class Piece(Protocol):
    """A run of consecutive rows from one source. It is small, and travels to a worker."""

    @property
    def source(self) -> str:
        """The file's name as messages and outputs show it, free of credentials."""

    @property
    def start(self) -> int:
        """The position of the first row within the source, from 0."""

    @property
    def rows(self) -> int: ...

    @property
    def nbytes(self) -> int: ...

    @property
    def schema(self) -> pa.Schema:
        """The columns, flat: a nested field is a column named ``parent.child``."""

    @property
    def token(self) -> str:
        """Differs whenever the rows may differ: it covers size, modification time and options."""

    def read(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Yield exactly ``rows`` rows of these columns: at least one, and all in ``schema``."""


class Mapper(Protocol):
    """Applies a function to items in parallel and keeps their order. The engine supplies it."""

    def __call__(self, function: Callable[[Item], T], items: Sequence[Item], /) -> list[T]: ...
