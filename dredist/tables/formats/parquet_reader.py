"""Reading row groups in batches of bounded bytes, and fetching little more than the columns that are needed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from dredist.tables.piece import batch_rows
from dredist.tables.sizes import BATCH_BYTES

_LOCAL_BUFFER = 2**18
_FETCHED_AT_ONCE = 2**25
"""From an object store, where each request takes as long as a few megabytes do."""
_DICTIONARY_BYTES = 2**21
"""Writers give a dictionary up at about half of this."""
_FIRST_TEXT_ROWS = 2**12


def open_parquet(stream: IO[bytes], **options: Any) -> pq.ParquetFile:
    # Buffered, so that a huge row group is never held whole. Nanoseconds would overflow on Spark's dates.
    return pq.ParquetFile(
        stream, coerce_int96_timestamp_unit="us", page_checksum_verification=True,
        **{"pre_buffer": False, "buffer_size": _LOCAL_BUFFER, **options},
    )  # fmt: skip


@dataclass(frozen=True)
class _Group:
    """What the footer says of one row group's needed columns."""

    index: int
    stored: int
    """Bytes in the file."""
    row_bytes: float
    """Of text and lists, once read."""
    repeating: tuple[str, ...]
    """Text that is stored as a small dictionary. Read as such, its strings are never built."""
    may_swell: bool
    """Whether other text is encoded, so that the footer may understate it."""


def read_groups(
    stream: IO[bytes], groups: Sequence[int], columns: Sequence[str], *, is_remote: bool
) -> Iterator[pa.RecordBatch]:
    """These flat columns. A struct's fields come nested in their struct."""
    reader = open_parquet(stream)
    metadata, wanted = reader.metadata, _to_read(reader.schema_arrow, columns)
    leaves = _leaves(metadata, wanted)
    for run in _runs([_describe(metadata.row_group(index), index, leaves) for index in groups], is_remote):
        options: dict[str, Any] = {"metadata": metadata, "read_dictionary": run[0].repeating or None}
        if is_remote and sum(group.stored for group in run) <= _FETCHED_AT_ONCE:
            options["pre_buffer"] = True
        elif is_remote:
            options["buffer_size"] = max(_LOCAL_BUFFER, _FETCHED_AT_ONCE // len(leaves))
        yield from _batches(open_parquet(stream, **options), run, wanted, batch_rows(len(columns)))


def _to_read(schema: pa.Schema, columns: Sequence[str]) -> list[str]:
    top = set(schema.names)
    nested = [name for name in columns if name not in top]
    roots = [name for name in schema.names if any(inner.startswith(f"{name}.") for inner in nested)]
    return [name for name in columns if name in top] + roots


def _leaves(metadata: pq.FileMetaData, wanted: Sequence[str]) -> dict[int, bool]:
    """The stored columns that make up the wanted ones, and whether each is a whole column."""
    names, schema = set(wanted), metadata.schema
    inside = tuple(f"{name}." for name in wanted)
    return {
        index: leaf.path in names and not leaf.max_repetition_level
        for index, leaf in enumerate(map(schema.column, range(metadata.num_columns)))
        if leaf.path in names or leaf.path.startswith(inside)
    }


def _describe(group: pq.RowGroupMetaData, index: int, leaves: dict[int, bool]) -> _Group:
    stored, size, repeating, may_swell = 0, 0, [], False
    for leaf, is_whole in leaves.items():
        chunk = group.column(leaf)
        stored += chunk.total_compressed_size
        is_small = chunk.total_uncompressed_size < 3 * group.num_rows + _DICTIONARY_BYTES
        if chunk.physical_type == "BYTE_ARRAY" and is_whole and chunk.has_dictionary_page and is_small:
            repeating.append(chunk.path_in_schema)
        elif chunk.physical_type in ("BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"):
            size += max(chunk.total_uncompressed_size, 8 * (chunk.num_values - group.num_rows))
            may_swell |= chunk.has_dictionary_page or "DELTA_BYTE_ARRAY" in chunk.encodings
        else:
            # A list's items, each with two levels beside it.
            size += 12 * (chunk.num_values - group.num_rows)
    return _Group(index, stored, size / max(group.num_rows, 1), tuple(repeating), may_swell)


def _runs(groups: Sequence[_Group], is_remote: bool) -> list[list[_Group]]:
    """Neighbours that are read alike share a reader, so that tiny groups still make full batches."""
    runs: list[list[_Group]] = []
    stored = 0
    for group in groups:
        stored += group.stored
        if not runs or runs[-1][0].repeating != group.repeating or (is_remote and stored > _FETCHED_AT_ONCE):
            runs.append([])
            stored = group.stored
        runs[-1].append(group)
    return runs


def _batches(
    reader: pq.ParquetFile, run: Sequence[_Group], columns: list[str], most_rows: int
) -> Iterator[pa.RecordBatch]:
    most_rows = max(1, min(most_rows, int(BATCH_BYTES / max(1, *(group.row_bytes for group in run)))))
    may_swell = any(group.may_swell for group in run)
    first_rows = min(most_rows, _FIRST_TEXT_ROWS) if may_swell else most_rows
    for batch in reader.iter_batches(first_rows, [group.index for group in run], columns, use_threads=False):
        if may_swell:
            size = sum(array.nbytes for array in batch.columns if not isinstance(array, pa.DictionaryArray))
            reader.reader.set_batch_size(max(1, min(most_rows, BATCH_BYTES * len(batch) // max(size, 1))))
        yield batch
