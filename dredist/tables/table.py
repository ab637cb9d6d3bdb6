"""A table as blocks of counted rows, whatever holds them."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from dredist.errors import InputError
from dredist.redaction import MASK, redact
from dredist.tables.conditions import Condition, or_masked
from dredist.tables.names import find_name, own_name, unmasked
from dredist.tables.piece import Piece
from dredist.tables.reading_version import READING_VERSION
from dredist.tables.redaction import Redaction, is_secret, redact_forms
from dredist.tables.schema import KIND, conform
from dredist.tables.sizes import BATCH_BYTES, bounded, most_bytes
from dredist.tables.some_rows import SomeRows
from dredist.tables.some_values import values_at
from dredist.tables.templates.forms import FORM_COLUMN, FormCounts, is_raw_log
from dredist.tables.templates.frozen import Templates
from dredist.tables.templates.selection import by_pattern
from dredist.tables.values import decoded
from dredist.tables.values.form import Form
from dredist.tables.values.reading import Conversion, holds_uuids
from dredist.types import Integers

if TYPE_CHECKING:
    import pandas as pd

    from dredist.tables.options import Source

# A Dask task costs milliseconds, so a block should hold a tenth of a second of work or more.
BLOCK_CELLS = 10_000_000
BLOCK_ROWS = 1_000_000
_BLOCK_PIECES = 200
_JOINED_ROWS = 4096


@dataclass(frozen=True)
class Batch:
    data: pa.RecordBatch
    offset: int
    """The first row's position in the whole table."""
    source: str
    positions: np.ndarray | range
    """Each row's position within its source."""


@dataclass(frozen=True)
class Run:
    """Consecutive batches as one."""

    data: pa.RecordBatch
    batches: Sequence[Batch]

    @classmethod
    def of(cls, batches: Sequence[Batch]) -> Run:
        first = batches[0].data
        if len(batches) == 1:
            return cls(first, batches)
        if first.num_columns == 0:
            # The rows still count: labels given as an array are matched to them.
            rows = pa.nulls(sum(len(batch.data) for batch in batches))
            return cls(pa.record_batch({"rows": rows}).select([]), batches)
        # Decoded, as the joined dictionaries may outgrow their index type.
        columns = zip(*(map(decoded, batch.data.columns) for batch in batches), strict=True)
        return cls(pa.record_batch(list(map(pa.concat_arrays, columns)), names=first.schema.names), batches)

    @property
    def offset(self) -> int:
        return self.batches[0].offset

    def sources(self) -> pa.DictionaryArray:
        """Each row's source."""
        names, sizes = [batch.source for batch in self.batches], [len(batch.data) for batch in self.batches]
        coded = pa.array(names).dictionary_encode()
        indices = np.repeat(coded.indices.to_numpy(), sizes)
        return pa.DictionaryArray.from_arrays(indices, coded.dictionary, safe=False)

    def positions(self) -> np.ndarray:
        """Each row's position within its source."""
        each = (batch.positions for batch in self.batches)
        arrays = [np.arange(at.start, at.stop) if isinstance(at, range) else at for at in each]
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


@dataclass(frozen=True)
class Part:
    """A piece as the table uses it."""

    piece: Piece
    rows: int
    """The rows that pass the table's condition."""
    constants: Mapping[str, Any] = field(default_factory=dict)
    """Hive partition values."""


@dataclass(frozen=True)
class Block:
    """The rows that one task reads."""

    parts: tuple[Part, ...]
    index: int
    offset: int
    schema: pa.Schema
    condition: Condition | None = None
    templates: Templates | None = None
    """A raw log's, which take the place of its lines' forms."""
    conversions: Mapping[str, Conversion] = field(default_factory=dict)
    redaction: Redaction = Redaction()  # noqa: RUF009 (a named tuple)

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    @property
    def nbytes(self) -> int:
        return sum(part.piece.nbytes for part in self.parts)

    @cached_property
    def messages(self) -> list[str]:
        return [about.name for about in self.schema if (about.metadata or {}).get(KIND) == b"message"]

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        """The columns in the order asked, under the names asked, with secrets masked.

        One that a file lacks is null there.
        """
        offset = self.offset
        for part in self.parts:
            for data, positions in self.read_part(part, columns):
                yield Batch(data, offset, part.piece.source, positions)
                offset += len(data)

    def messages_at(self, part: Part, name: str, positions: Integers) -> pa.Array:
        """Of the rows at these ascending positions in the source. Parsing and masking all of them is slow."""
        piece, held = part.piece, find_name(own_name(name), part.piece.schema.names)
        values = values_at(piece, held, positions) if held else pa.nulls(len(positions))
        values = self._steps([name])[name](values, piece.source)
        return self._as_shown(pa.record_batch({name: values}))[name]

    def runs(self, columns: Sequence[str]) -> Iterator[Run]:
        """Like ``batches``, but tiny files are joined: each batch has a fixed cost."""
        waiting: list[Batch] = []
        held = 0
        for batch in self.batches(columns):
            size = most_bytes(batch.data) if len(batch.data) < _JOINED_ROWS else 0
            if waiting and (
                batch.offset + len(batch.data) - waiting[0].offset > _JOINED_ROWS
                or held + size > BATCH_BYTES
                or batch.data.schema != waiting[0].data.schema
            ):
                yield Run.of(waiting)
                waiting, held = [], 0
            waiting.append(batch)
            held += size
        if waiting:
            yield Run.of(waiting)

    def read_part(
        self, part: Part, columns: Sequence[str]
    ) -> Iterator[tuple[pa.RecordBatch, np.ndarray | range]]:
        """One part's rows that pass the condition, and their positions within the source."""
        condition = self.condition
        if condition:
            condition = or_masked(by_pattern(condition) if is_raw_log(self.schema) else condition)
        needed = list(dict.fromkeys([*columns, *(condition.columns if condition else ())]))
        own_names = dict.fromkeys(part.piece.schema.names)
        held = {name: find_name(own_name(name), own_names) for name in needed}
        to_read = list(dict.fromkeys(filter(None, held.values()))) or list(own_names)[:1]
        steps = self._steps(needed)
        position = part.piece.start
        places = part.piece.source_rows() if isinstance(part.piece, SomeRows) else None
        for raw in chain.from_iterable(map(bounded, part.piece.read(to_read))):
            arrays = [
                steps[name](_column(raw, own_name(name), held[name], part), part.piece.source)
                for name in needed
            ]
            data = pa.RecordBatch.from_arrays(arrays, names=needed) if needed else raw.select([])
            positions: np.ndarray | range = range(position, position + len(raw))
            if condition:
                passed = condition.mask(data)
                data, positions = data.filter(passed), position + np.flatnonzero(passed)
            if places is not None:
                positions = places[np.asarray(positions, np.int64) - part.piece.start]
            position += len(raw)
            if len(data):
                yield self._as_shown(data.select(list(columns))), positions
        if position - part.piece.start != part.piece.rows:
            raise InputError(f"{part.piece.source} changed while it was being read. Run the job again.")

    def _as_shown(self, data: pa.RecordBatch) -> pa.RecordBatch:
        """The boundary: past it no value holds a secret, unless it was asked for as ``unmasked``."""
        for place, (name, array) in enumerate(zip(data.schema.names, data.columns, strict=True)):
            if own_name(name) == FORM_COLUMN and is_raw_log(self.schema):
                shown = (
                    array if FORM_COLUMN in self.redaction.spared else redact_forms(array.dictionary_encode())
                )
                shown = self.templates.of_forms(shown) if self.templates else shown
            else:
                shown = array if name == unmasked(name) else self.redaction.apply(own_name(name), array)
            if shown is not array:
                data = data.set_column(place, name, shown)
        return data

    def _steps(self, columns: Sequence[str]) -> dict[str, Callable[[pa.Array, str], pa.Array]]:
        """For each column, the function from a source's array and name to what the table yields."""
        types = dict(zip(self.schema.names, self.schema.types, strict=True))
        steps: dict[str, Callable[[pa.Array, str], pa.Array]] = {}
        for name in columns:
            own = find_name(own_name(name), types) or ""
            conversion = self.conversions.get(own)
            given = conversion.given if conversion else types.get(own, pa.null())
            converts = name == own_name(name) or holds_uuids(given)
            steps[name] = partial(_conformed, own, given, conversion if converts else None)
        return steps


def _conformed(
    name: str, given: pa.DataType, conversion: Conversion | None, array: pa.Array, source: str
) -> pa.Array:
    array = conform(array, given, name, source)
    return conversion.apply(array) if conversion else array


def _column(raw: pa.RecordBatch, name: str, held_as: str | None, part: Part) -> pa.Array:
    if held_as is not None:
        return raw.column(held_as)
    value = part.constants.get(find_name(name, part.constants) or "")
    return pa.nulls(len(raw)) if value is None else pa.repeat(value, len(raw))


def _cannot_change() -> None:
    """Not a lambda, as results hold their table and must pickle."""


@dataclass(frozen=True)
class Table:
    name: str
    """What messages call it."""
    schema: pa.Schema
    blocks: list[Block]
    in_memory: bool = False
    """Per-row results are then eager."""
    index: pd.Index | None = None
    """The pandas index of a frame in memory."""
    collection: object | None = None
    """Set if a Dask collection holds the rows, a block for each partition. Only the engine looks inside."""
    nameless: bool = False
    """An array: its columns are known only by position, as "0", "1" and so on."""
    partition_columns: tuple[str, ...] = ()
    column_forms: Mapping[str, Form] = field(default_factory=dict)
    """What is known of a column's spelling, beyond its type."""
    conversions: Mapping[str, Conversion] = field(default_factory=dict)
    reading_version: int = READING_VERSION
    source: Source | None = None
    """For text files: how they were opened, so that they can be opened again for an older model."""
    opened_from: Source | None = None
    """What the user gave, if it is not a table already."""
    split_column: str | None = None
    """The column that ``--split`` cut on."""
    kinds: Mapping[str, str] = field(default_factory=dict)
    """The user's choice of encoding, by column."""
    form_counts: FormCounts | None = None
    """A raw log's masked lines, before any filter."""
    templates: Templates | None = None
    sparse: tuple[str, ...] = ()
    """Fields of a log or of JSON that few lines have. A table without one merely has no such line."""
    notes: tuple[str, ...] = ()
    bad_rows: int = 0
    set_aside: Callable[[], Iterator[dict[str, Any]]] | None = None
    require_unchanged: Callable[[], None] = _cannot_change
    """Lists the files again. A job whose passes must agree row by row calls it after the last."""
    redaction: Redaction = Redaction()  # noqa: RUF009

    def __post_init__(self) -> None:
        # A name may quote a filter, and a note a value.
        object.__setattr__(self, "name", redact(self.name, addresses=self.redaction.addresses))
        notes = (type(note)(redact(note, addresses=self.redaction.addresses)) for note in self.notes)
        object.__setattr__(self, "notes", tuple(notes))

    @property
    def rows(self) -> int:
        return sum(block.rows for block in self.blocks)

    @property
    def nbytes(self) -> int:
        return sum(block.nbytes for block in self.blocks)

    @property
    def columns(self) -> list[str]:
        return list(self.schema.names)

    @property
    def token(self) -> str:
        """Differs whenever the rows, or the way they are cut into blocks, may differ."""
        masks = self.redaction.addresses, sorted(self.redaction.spared)
        how = (self.columns, sorted(self.kinds.items()), self.templates, self.conversions, masks)
        digest = hashlib.sha256(repr(how).encode())
        for block in self.blocks:
            digest.update(repr([block.condition, *((p.piece.token, p.rows) for p in block.parts)]).encode())
        return digest.hexdigest()

    def form(self, name: str) -> Form:
        return self.column_forms.get(name, Form()).with_type(self.schema.field(name).type)

    def given_field(self, name: str) -> pa.Field:
        """The column as a block yields it under ``as_given(name)``."""
        found, conversion = self.schema.field(name), self.conversions.get(name)
        return (
            found
            if conversion is None or holds_uuids(conversion.given)
            else found.with_type(conversion.given)
        )

    @property
    def row_labels(self) -> list[str]:
        """The columns that only number or label the rows, as ``to_csv`` writes and ``read_csv`` names them."""
        unnamed = [name for name in self.columns if name.startswith("Unnamed: ") and self.reading_version > 1]
        return unnamed + [name for name, form in self.column_forms.items() if form.row_labels]

    def with_columns(self, fields: Iterable[pa.Field]) -> Table:
        """With those of these that it lacks, missing in every row."""
        schema = self.schema
        for about in fields:
            if find_name(about.name, schema.names) is None:
                schema = schema.append(about)
        if len(schema) == len(self.schema):
            return self
        return replace(self, schema=schema, blocks=[replace(block, schema=schema) for block in self.blocks])

    def redacted(self, redaction: Redaction) -> Table:
        if redaction == self.redaction:
            return self
        blocks = [replace(block, redaction=redaction) for block in self.blocks]
        return replace(self, blocks=blocks, redaction=redaction)

    def bad_lines(self) -> Iterator[dict[str, Any]]:
        """Those that were set aside. Nothing tells which field of a malformed line is the secret one."""
        shown, has_secret = (
            partial(redact, addresses=self.redaction.addresses),
            any(map(is_secret, self.columns)),
        )
        for line in self.set_aside() if self.set_aside else ():
            yield line | {
                "text": MASK if has_secret else shown(line["text"]),
                "reason": shown(line["reason"]),
            }

    def without_addresses(self) -> Table:
        """With e-mail addresses masked too. What is learnt from it remembers that."""
        return self.redacted(self.redaction._replace(addresses=True))

    def regrouped(self, parts: Sequence[Part], condition: Condition | None = None) -> Table:
        """The same table over other parts."""
        if self.collection is None:
            groups = _group([part for part in parts if part.rows], len(self.schema))
        else:
            groups = [[part] for part in parts]
        offsets = np.cumsum([0, *(sum(part.rows for part in group) for group in groups)])
        blocks = [
            Block(
                tuple(group),
                index,
                int(offsets[index]),
                self.schema,
                condition,
                self.templates,
                self.conversions,
                self.redaction,
            )
            for index, group in enumerate(groups)
        ]
        return replace(self, blocks=blocks)


def block_rows(columns: int) -> int:
    """The rows that make a block of a table this wide."""
    return max(1, min(BLOCK_ROWS, max(BLOCK_CELLS // max(columns, 1), BLOCK_ROWS // 20)))


def _group(parts: Sequence[Part], columns: int) -> list[list[Part]]:
    groups: list[list[Part]] = []
    room = 0
    for part in parts:
        if part.piece.rows > room or len(groups[-1]) == _BLOCK_PIECES:
            groups.append([])
            room = block_rows(columns)
        groups[-1].append(part)
        room -= part.piece.rows
    return groups
