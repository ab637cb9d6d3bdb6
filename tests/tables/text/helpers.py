"""Reads text files as a job does, and checks the promises of every piece on the way."""

from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from unittest import mock

import fsspec
import pyarrow as pa

from dredist.tables import spill
from dredist.tables.files import list_files, locate
from dredist.tables.formats.text import batches, jsonl, span
from dredist.tables.formats.text.survey import Survey, survey_text
from dredist.tables.options import TextOptions
from dredist.tables.values import decoded

_folders = count()


@dataclass
class Read:
    table: pa.Table
    survey: Survey

    @property
    def columns(self):
        return self.table.to_pydict()

    @property
    def notes(self):
        return " ".join(self.survey.notes)

    @property
    def bad_lines(self):
        found = [entry["line"] for entry in self.survey.set_aside()] if self.survey.set_aside else []
        assert len(found) == self.survey.bad_rows
        return found


def map_here(function, items):
    return [function(item) for item in items]


def read(*contents, **options) -> Read:
    """Each content is a file, named 0.txt, 1.txt and so on."""
    memory, folder = fsspec.filesystem("memory"), f"/text-{next(_folders)}"
    for index, content in enumerate(contents):
        memory.pipe(f"{folder}/{index}.txt", content.encode() if isinstance(content, str) else content)
    return read_path(f"memory://{folder}", **options)


def read_path(path, mapper=map_here, **options) -> Read:
    survey = survey_text(list_files(*locate(path)), TextOptions(**options), mapper)
    pieces = [piece for piece in survey.pieces if piece.schema.names]
    tables = [table_of(piece) for piece in pieces]
    spill.drop_idle()
    for piece, table in zip(pieces, tables, strict=True):  # As on a worker that did not survey it.
        assert table_of(piece).equals(table) or str(table_of(piece).to_pydict()) == str(table.to_pydict())
    return Read(pa.concat_tables(tables, promote_options="default") if tables else pa.table({}), survey)


def table_of(piece) -> pa.Table:
    found = [[decoded(column) for column in batch.columns] for batch in piece.read(piece.schema.names)]
    assert all([column.type for column in columns] == piece.schema.types for columns in found)
    table = pa.Table.from_batches([pa.record_batch(columns, piece.schema) for columns in found])
    table.validate(full=True)
    assert len(table) == piece.rows
    return table


@contextmanager
def tiny_spans(span_bytes=64, chunk_bytes=24):
    """Small files then take the paths of large ones."""
    with (
        mock.patch.multiple(span, SPAN_BYTES=span_bytes, CHUNK_BYTES=chunk_bytes, _LOOK_AHEAD=8),
        mock.patch("dredist.tables.formats.text.span.blocks", _in_small_blocks(span.blocks)),
        mock.patch.object(jsonl, "_PART_BYTES", chunk_bytes // 2),
        mock.patch.object(batches, "_FEWEST_ENCODED", 0),
    ):
        yield


def _in_small_blocks(blocks):
    def small(*arguments):
        for block in blocks(*arguments):
            yield from (block[at : at + 16] for at in range(0, len(block), 16))

    return small
