"""Text files as pieces whose rows are counted and typed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import pyarrow as pa

from dredist.errors import InputError, Remark
from dredist.tables.files import File
from dredist.tables.formats.text.format import format_named
from dredist.tables.formats.text.jsonl import TOO_MANY_FIELDS
from dredist.tables.formats.text.layout import Layout
from dredist.tables.formats.text.piece import TextPiece
from dredist.tables.formats.text.scan import Scan, scan
from dredist.tables.formats.text.sniff import sniff_all
from dredist.tables.formats.text.span import Span, Walk, cut
from dredist.tables.names import one_of
from dredist.tables.options import TextOptions
from dredist.tables.piece import Mapper, Piece
from dredist.tables.redaction import is_secret
from dredist.tables.schema import MAX_COLUMNS
from dredist.tables.spill import Spill
from dredist.tables.values.evidence import Evidence
from dredist.tables.values.form import Form
from dredist.tables.values.reading import Reading
from dredist.tables.values.settle import Settlement
from dredist.tables.values.spelling import shorten

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_TASK_ITEMS, _TASK_BYTES = 32, 2**22
_MOST_NOTES = 30
_SPARSE_BELOW = 0.1


@dataclass
class Survey:
    """What a format found in a list of files."""

    pieces: list[Piece]
    """In input order."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the report, on choices made while reading."""
    forms: dict[str, Form] = field(default_factory=dict)
    bad_rows: int = 0
    """Malformed lines that were skipped on request."""
    set_aside: Callable[[], Iterator[dict[str, Any]]] | None = None
    """Yields each skipped line as ``{"file", "line", "text", "reason"}``."""
    sparse: tuple[str, ...] = ()
    """The optional fields that few lines have."""


@dataclass
class FileScan:
    """The scans of one file, joined."""

    file: File
    layout: Layout
    scans: list[tuple[Scan, int]] = field(default_factory=list)
    """Each with the number, from 1, of its first line."""
    columns: dict[str, Evidence] = field(default_factory=dict)


def survey_text(files: Sequence[File], options: TextOptions, mapper: Mapper) -> Survey:
    """Read every row once, to count the rows and settle the type of each column."""
    groups = [files[start : start + _TASK_ITEMS] for start in range(0, len(files), _TASK_ITEMS)]
    sniffed = [each for found in mapper(partial(sniff_all, options=options), groups) for each in found]
    files, layouts = [file for file, _ in sniffed], [layout for _, layout in sniffed]
    _reconcile(files, layouts)
    total, spill = sum(file.size for file in files), Spill.new()
    laid_out = ((file, layout) for file, layout in zip(files, layouts, strict=True) if layout)
    spans = [span for file, layout in laid_out for span in cut(file, layout, total)]
    scanned = _scan_files(spans, options, mapper, spill)
    settlement = Settlement((each.columns for each in scanned), options)
    pieces: list[Piece] = []
    forms: dict[str, Form] = {}
    for each in scanned:
        readings = settlement.readings(each.columns, each.layout.separator)
        pieces += _pieces(each, readings, settlement, spill)
        for name in readings.keys() - forms.keys() if options.reading_version > 1 else ():
            forms[name] = replace(
                settlement.form(name, readings[name]), row_labels=_is_index(name, each.layout)
            )
    notes = sorted(_file_notes(scanned) + settlement.notes, key=lambda note: isinstance(note, Remark))
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [
            type(notes[_MOST_NOTES])(f"{len(notes) - _MOST_NOTES:,} more notes on reading are not shown.")
        ]
    damaged = [(found, line) for each in scanned for found, line in each.scans if found.first_bad]
    if damaged and not pieces:
        found, line = damaged[0]
        raise InputError(f"No line can be read. {_describe(found, line)} Check --format and --separator.")
    set_aside = partial(_bad_lines, [(found.span, line) for found, line in damaged]) if damaged else None
    sparse = (
        _sparse_fields(scanned, sum(piece.rows for piece in pieces)) if options.reading_version > 1 else ()
    )
    return Survey(pieces, notes, forms, sum(found.bad_rows for found, _ in damaged), set_aside, sparse)


def _sparse_fields(scanned: list[FileScan], rows: int) -> tuple[str, ...]:
    filled: Counter[str] = Counter()
    for each in scanned:
        is_optional = format_named(each.layout.format).has_optional_fields
        filled.update(
            {n: sum(own.counts.values()) if is_optional else rows for n, own in each.columns.items()}
        )
    return tuple(name for name, count in filled.items() if count < _SPARSE_BELOW * rows)


def _is_index(name: str, layout: Layout) -> bool:
    return bool(layout.header) and name == layout.names[0] and name in layout.optional


def _reconcile(files: Sequence[File], layouts: list[Layout | None]) -> None:
    for name in {layout.format for layout in layouts if layout}:
        own = {at: layout for at, layout in enumerate(layouts) if layout and layout.format == name}
        agreed = format_named(name).reconcile([files[at] for at in own], list(own.values()))
        for at, layout in zip(own, agreed, strict=True):
            layouts[at] = layout


def _map(
    mapper: Mapper, function: Callable[[_Item], _Result], items: Sequence[_Item], sizes: list[int]
) -> list[_Result]:
    """Small items share a task."""
    groups: list[list[_Item]] = []
    load = 0
    for item, size in zip(items, sizes, strict=True):
        if not groups or len(groups[-1]) == _TASK_ITEMS or load + size > _TASK_BYTES:
            groups.append([])
            load = 0
        groups[-1].append(item)
        load += size
    if not groups:
        return []
    return [result for results in mapper(partial(_each, function), groups) for result in results]


def _each(function: Callable[[_Item], _Result], items: list[_Item]) -> list[_Result]:
    return [function(item) for item in items]


def _scan_files(spans: list[Span], options: TextOptions, mapper: Mapper, spill: Spill) -> list[FileScan]:
    skip = options.on_bad_rows == "skip"

    def run(some: list[Span]) -> list[Scan]:
        return _map(mapper, partial(scan, skip=skip, spill=spill), some, [span.nbytes for span in some])

    # Not grouped by path, as a list may name one file twice.
    ends = [index + 1 for index, span in enumerate(spans) if span.stop is None]
    scans = run(spans)
    return [_join(scans[start:end], run, skip) for start, end in pairwise([0, *ends])]


def _join(scans: list[Scan], run: Callable[[list[Span]], list[Scan]], skip: bool) -> FileScan:
    """Chain a file's spans. One that guessed its start or its layout wrongly is scanned again."""
    file, layout = scans[0].span.file, scans[0].span.layout
    joined = FileScan(file, layout, columns={name: Evidence() for name in layout.names})
    position, line = layout.offset, layout.lines_above + 1
    for found in scans:
        if (found.span.start, found.span.layout) != (position, layout) or not found.span.is_aligned:
            (found,) = run([replace(found.span, start=position, layout=layout, is_aligned=True)])
        if found.first_bad and not skip:
            cure = "Mend it, or set such lines aside with --on-bad-rows skip."
            if not joined.scans and found.first_bad.line == 0:
                cure = f"{cure} {format_named(layout.format).first_line_advice}".strip()
            if found.is_cut_short:
                cure = f"It has no line end, so the file may be cut short or still being written. {cure}"
            raise InputError(f"{_describe(found, line)} {cure}")
        if found.failure:
            raise InputError(f"{_place(found.span, line + found.failure.line)}: {found.failure.reason}.")
        for name, evidence in found.columns.items():
            joined.columns.setdefault(name, Evidence()).absorb(evidence, line, file.name)
        if len(joined.columns) > MAX_COLUMNS:
            raise InputError(f"{_place(found.span, line + found.lines - 1)}: {TOO_MANY_FIELDS}.")
        joined.scans.append((found, line))
        position, line, layout = found.end, line + found.lines, found.layout or layout
    _drop_hollow_columns(joined)
    return joined


def _drop_hollow_columns(joined: FileScan) -> None:
    """Those that only a trailing separator made, and JSON objects that were null on some lines."""
    parents = {
        name.rsplit(".", depth)[0] for name in joined.columns for depth in range(1, name.count(".") + 1)
    }
    hollow = joined.layout.optional | (parents if format_named(joined.layout.format).nests else set())
    joined.columns = {n: e for n, e in joined.columns.items() if n not in hollow or any(e.counts.values())}


def _place(span: Span, line: int) -> str:
    return f"{span.file.name}, {format_named(span.layout.format).unit} {line}"


def _describe(found: Scan, first_line: int) -> str:
    bad = found.first_bad
    assert bad is not None
    # Nothing says which field of a malformed line is the password.
    text = "" if any(map(is_secret, found.span.layout.names)) else f": {shorten(bad.text)}"
    return f"{_place(found.span, first_line + bad.line)}: {bad.reason}{text}."


def _pieces(
    scanned: FileScan, readings: dict[str, Reading], settlement: Settlement, spill: Spill
) -> Iterator[Piece]:
    schema = pa.schema([settlement.field(name) for name in readings])
    start = 0
    for found, line in scanned.scans:
        if found.rows:
            yield TextPiece(found.span, line, start, found.rows, schema, readings, spill, found.receipt)
            start += found.rows


def _file_notes(scanned: list[FileScan]) -> list[str]:
    """One sentence for each choice, however many files it was made for."""
    files: dict[str, list[str]] = {}
    for each in scanned:
        for note in dict.fromkeys([*each.layout.notes, *(n for found, _ in each.scans for n in found.notes)]):
            files.setdefault(note, []).append(each.file.name)
    return [type(note)(f"In {one_of(names[0], len(names))}, {note}.") for note, names in files.items()]


def _bad_lines(spans: list[tuple[Span, int]]) -> Iterator[dict[str, Any]]:
    """Found by reading the damaged spans again, since there may be too many to hold."""
    for span, first_line in spans:
        for chunk in Walk(span):
            for bad in chunk.bad:
                yield {
                    "file": span.file.name,
                    "line": first_line + bad.line,
                    "text": bad.text,
                    "reason": bad.reason,
                }
