"""From whatever the user passed to a Table."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import compress
from typing import Any

import pandas as pd
import pyarrow as pa

from dredist.errors import InputError
from dredist.tables.credentials import hiding_credentials
from dredist.tables.files import File, list_files, locate, redact
from dredist.tables.formats.lake_file import LakeFile
from dredist.tables.formats.lakes import files_of_object
from dredist.tables.formats.registry import formats
from dredist.tables.formats.text.live import require_unchanged
from dredist.tables.formats.text.piece import TextPiece
from dredist.tables.formats.text.survey import Survey, survey_text
from dredist.tables.memory import MemoryPiece, has_names, to_arrow
from dredist.tables.names import find_name
from dredist.tables.options import TextOptions
from dredist.tables.piece import Mapper, Piece
from dredist.tables.schema import unify
from dredist.tables.table import Part, Table, block_rows
from dredist.tables.templates.forms import is_raw_log
from dredist.types import Location, TableLike

Line = dict[str, Any]


def as_table(
    data: TableLike, role: str, options: TextOptions, mapper: Mapper, names: Sequence[str] | None
) -> Table:
    """``role`` names a table that has no path. An array as wide as ``names`` takes those names."""
    if isinstance(data, str | os.PathLike):
        return _from_location(data, options, mapper)
    if isinstance(data, list | tuple) and data and all(isinstance(item, os.PathLike) for item in data):
        return _from_paths(data, role, options, mapper)
    if files := files_of_object(data):
        return from_files(files, role, options, mapper)
    return data if isinstance(data, Table) else _from_memory(data, role, names)


def _from_memory(data: TableLike, role: str, names: Sequence[str] | None) -> Table:
    arrow, nameless = to_arrow(data, role), not has_names(data)
    if nameless and names is not None and len(names) == arrow.num_columns:
        arrow = arrow.rename_columns(list(names))
    step = block_rows(arrow.num_columns)
    pieces = [MemoryPiece(arrow.slice(start, step), role, start) for start in range(0, len(arrow), step)]
    schema, _ = unify([MemoryPiece(arrow, role)], role)
    index = data.index if isinstance(data, pd.DataFrame | pd.Series) else None
    table = Table(role, schema, [], in_memory=True, index=index, nameless=nameless)
    return table.regrouped([Part(piece, piece.rows) for piece in pieces])


@hiding_credentials()
def _from_location(location: str | os.PathLike[str], options: TextOptions, mapper: Mapper) -> Table:
    name = redact(os.fspath(location))
    if not name:
        raise InputError("The path is empty. Name a file, a folder or a URL.")
    try:
        return _from_paths([location], name, options, mapper)
    except PermissionError as error:
        raise InputError(f"{name} may not be read ({redact(str(error))}). Check the permissions.") from None


def _from_paths(paths: Sequence[Location], name: str, options: TextOptions, mapper: Mapper) -> Table:
    found = [_files_at(os.fspath(path)) for path in paths]
    if any(file.name.endswith("/zarr.json") for files in found for file in files):
        raise InputError(
            f"{name} holds a saved model or sketch, not a table. Score rows with `dredist score MODEL DATA`, "
            "or open it with dredist.load."
        )
    table = from_files([file for files in found for file in files], name, options, mapper)
    pieces = [part.piece for block in table.blocks for part in block.parts]
    texts = {piece.source: piece.span.file for piece in pieces if isinstance(piece, TextPiece)}
    read = {piece.source for piece in pieces}
    # A lake table never rewrites a file.
    plain = [[file for file in files if not isinstance(file, LakeFile)] for files in found]
    listed, files = list(compress(paths, plain)), [f for each in plain for f in each if f.name in read]
    return replace(table, require_unchanged=partial(_require_unchanged, listed, files, texts))


def _files_at(location: str) -> list[File]:
    return next(files for each in formats() if (files := each.files_at(location)) is not None)


def _binary_pieces(file: File) -> list[Piece] | None:
    """None for a file that is left to the text formats."""
    with file.open(read_ahead=False) as stream:
        magic = stream.read(8)
    found = (pieces for each in formats() if (pieces := each.pieces(file, magic)) is not None)
    return next(found, None if file.size else [])


@hiding_credentials()
def _require_unchanged(paths: Sequence[Location], before: Sequence[File], texts: Mapping[str, File]) -> None:
    """A text file may grow or be rotated, as logs are: only its earlier lines are read."""
    now: dict[str, File] = {}
    for path in paths:
        # What is gone by now was read in time, or the pass would have failed.
        with suppress(InputError, FileNotFoundError):
            now |= {file.name: file for file in list_files(*locate(path))}
    for file in (file for file in before if now.get(file.name, file).token != file.token):
        if file.name not in texts:
            raise InputError(f"{file.name} changed while it was being read. Run again, or work on a copy.")
        require_unchanged(texts[file.name])


def from_files(files: Sequence[File], name: str, options: TextOptions, mapper: Mapper) -> Table:
    """The table of these files, in this order. They may differ in format and in columns."""
    found = [None] * len(files) if options.format else mapper(_binary_pieces, files)
    survey = Survey([piece for pieces in found for piece in pieces or ()])
    if text_files := [file for file, pieces in zip(files, found, strict=True) if pieces is None]:
        text = survey_text(text_files, options, mapper)
        survey = replace(text, pieces=survey.pieces + text.pieces)
    rank = {file.name: position for position, file in enumerate(files)}
    pieces = sorted((piece for piece in survey.pieces if piece.rows), key=lambda piece: rank[piece.source])
    schema, notes = unify(pieces, name)
    notes = [] if is_raw_log(schema) else notes  # A log has a column only if some line has it.
    notes += dict.fromkeys(note for file in files if isinstance(file, LakeFile) for note in file.notes)
    partition_types = _partition_types(files)
    for key, kind in partition_types.items():
        if find_name(key, schema.names) is None:
            schema = schema.append(pa.field(key, kind))
    table = Table(
        name, schema, [], partition_columns=tuple(partition_types), notes=(*survey.notes, *notes),
        bad_rows=survey.bad_rows, set_aside=survey.set_aside, reading_version=options.reading_version,
        column_forms={name: survey.forms[name] for name in schema.names if name in survey.forms},
        sparse=tuple(name for name in survey.sparse if name in schema.names),
    )  # fmt: skip
    return table.regrouped([Part(piece, piece.rows, files[rank[piece.source]].partition) for piece in pieces])


def _partition_types(files: Sequence[File]) -> dict[str, pa.DataType]:
    """Each key has the type of its first value that is not missing."""
    types: dict[str, pa.DataType] = {}
    for file in files:
        for key, value in file.partition.items():
            if pa.types.is_null(types.get(key, pa.null())):
                kind = pa.scalar(value).type
                types[key] = pa.decimal128(38, kind.scale) if isinstance(value, Decimal) else kind
    return types
