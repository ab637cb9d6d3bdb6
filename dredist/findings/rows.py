"""Whole rows of a table, with the place that each came from."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.engine.passes import reduce_blocks
from dredist.engine.per_row import exact_frame
from dredist.engine.sampling import SOURCE_FILE, SOURCE_ROW, stack, take_rows
from dredist.findings.slices import Slice, Term
from dredist.tables.names import as_given, fold, own_name, unmasked
from dredist.tables.origins import has_lines, origins
from dredist.tables.piece import Piece
from dredist.tables.redaction import holds_masks, redact_lines, redact_table
from dredist.tables.schema import is_text, plain_type
from dredist.tables.table import Batch, Block, Table
from dredist.tables.values import decoded
from dredist.types import Integers, Mask

SCORE, SOURCE_LINE, RAW = "score", "source_line", "raw"
_RAW_ORIGINAL = unmasked(RAW)
PREFIX = "dredist_"
Scorer = Callable[[Batch, Integers], dict[str, np.ndarray]]
"""From a batch and some of its rows to columns for those rows, among them ``SCORE``."""


def free_name(name: str, taken: Collection[str]) -> str:
    """The name of a column that we add, with a prefix if one of the user's has it."""
    folded = {fold(other) for other in taken}
    while fold(name) in folded:
        name = PREFIX + name
    return name


@dataclass(frozen=True, eq=False)
class Rows:
    data: pa.Table
    """The user's columns."""
    added: pa.Table | None = None
    """Ours: the source, and any score."""
    positions: Integers | None = None
    labels: pd.Index | None = None
    originals: pa.Table | None = None
    """The columns that hold a mask, unmasked. Only ``frame`` gives them out."""

    @classmethod
    def of_batch(
        cls, batch: Batch, piece: Piece | None, within: Integers, scorer: Scorer | None = None
    ) -> Rows:
        at = batch.positions
        source_rows = at.start + within if isinstance(at, range) else at[within]
        data = pa.table([decoded(a.take(within)) for a in batch.data.columns], names=batch.data.schema.names)
        sources = {SOURCE_FILE: pa.repeat(batch.source, len(within)), SOURCE_ROW: source_rows}
        index = getattr(piece, "index", None)
        labels = None if piece is None or index is None else index[source_rows - piece.start]
        added = pa.table({**(scorer(batch, within) if scorer else {}), **sources})
        return cls(data, added, batch.offset + within, labels)

    def __len__(self) -> int:
        return len(self.data)

    def take(self, places: Integers) -> Rows:
        parts = (self.data, self.added, self.positions, self.labels, self.originals)
        return Rows(*(None if part is None else part.take(places) for part in parts))

    def worst(self, top: int | None) -> Rows:
        """Highest score first, if there are scores; otherwise, and among equals, in the order that they have."""
        if self.added is None or SCORE not in self.added.column_names:
            return self.take(np.arange(len(self))[:top])
        return self.take(np.argsort(-self.added[SCORE].to_numpy(), kind="stable")[:top])

    def labelled_by(self, table: Table) -> Rows:
        if table.index is None or self.added is None:
            return self
        return replace(self, labels=table.index[self.added[SOURCE_ROW].to_numpy()])

    @property
    def given(self) -> pa.Table:
        """The user's columns as their source holds them, before any conversion."""
        held = self.data.column_names
        names = [name for name in held if name == own_name(name)]
        return self.data.select([as_given(n) if as_given(n) in held else n for n in names]).rename_columns(
            names
        )

    @property
    def added_names(self) -> dict[str, str]:
        """What each of our columns is called beside the user's."""
        ours = [] if self.added is None else self.added.column_names
        return {name: free_name(name, self.data.column_names) for name in ours}

    def as_table(self) -> pa.Table:
        table = self.given
        for name, shown in self.added_names.items():
            table = table.append_column(shown, self.added[name])  # type: ignore[index]
        return table

    def frame(self) -> pd.DataFrame:
        """For a user who asks for these rows, so with their secrets."""
        table = self.as_table().replace_schema_metadata()
        for name in self.originals.column_names if self.originals else ():
            shown = self.added_names[RAW] if name == _RAW_ORIGINAL else name
            if shown in table.column_names:
                table = table.set_column(table.column_names.index(shown), shown, self.originals[name])  # type: ignore[index]
        frame = exact_frame(table)
        index = self.positions if self.labels is None else self.labels
        return frame if index is None else frame.set_axis(index)


def joined(parts: Sequence[Rows | None], top: int | None = None) -> Rows | None:
    """The worst ``top`` of rows that come from one table, given in its order."""
    some = [part for part in parts if part is not None]
    if len(some) < 2:
        return some[0].worst(top) if some else None
    labels = [part.labels for part in some if part.labels is not None]
    return Rows(
        stack([part.data for part in some]),
        stack([part.added for part in some]),
        np.concatenate([part.positions for part in some]),
        labels[0].append(labels[1:]) if labels else None,
    ).worst(top)


def whole_columns(table: Table, needed: Sequence[str] = ()) -> list[str]:
    """Every column, but for those that are not ``needed`` and whose types may clash between files."""
    schemas = {part.piece.schema for block in table.blocks for part in block.parts}
    kinds = {fold(name): plain_type(table.given_field(name).type) for name in table.columns}
    clashing = {
        fold(field.name)
        for schema in schemas
        for field in schema
        if not _converts(plain_type(field.type), kinds.get(fold(field.name), pa.null()))
    }
    names = [name for name in table.columns if name in needed or fold(name) not in clashing]
    return list(
        dict.fromkeys([*names, *needed, *(as_given(name) for name in names if name in table.conversions)])
    )


def _converts(own: pa.DataType, common: pa.DataType) -> bool:
    if own == common or pa.types.is_null(own) or pa.types.is_null(common):
        return True
    if pa.types.is_integer(own):
        return is_text(common) or common == pa.float64() or (common == pa.int64() and own != pa.uint64())
    if pa.types.is_floating(own):
        return is_text(common) or common == pa.float64()
    return pa.types.is_timestamp(own) and pa.types.is_timestamp(common)


def fetch_rows(
    table: Table, inside: Slice, top: int | None, scorer: Scorer | None = None, reads: Sequence[str] = ()
) -> Rows:
    """The slice's worst rows, or its first if there is no scorer. This takes a pass over the table."""
    table.require_unchanged()
    return completed(table, fetch_together(table, [Wanted(inside, scorer)], top, reads))[0]


@dataclass(frozen=True, eq=False)
class Wanted:
    inside: Slice
    scorer: Scorer | None = None
    blocks: Collection[int] | None = None
    """Where to look, if not everywhere."""

    def is_in(self, block: Block) -> bool:
        return self.blocks is None or block.index in self._indexes

    @cached_property
    def _indexes(self) -> frozenset[int]:
        return frozenset(self.blocks or ())


def fetch_together(
    table: Table, wanted: Sequence[Wanted], top: int | None, reads: Sequence[str] = ()
) -> list[Rows]:
    """Like ``fetch_rows``, for several slices in one pass. The rows are not yet ``completed``."""
    needed = [*(name for each in wanted for name in each.inside.columns), *reads]
    late = set(table.blocks[0].messages).difference(needed)
    columns = [name for name in whole_columns(table, needed) if name not in late]
    found: list[Rows | None] = [None] * len(wanted)
    if blocks := [block for block in table.blocks if any(each.is_in(block) for each in wanted)]:
        context, merge = (wanted, columns, top), partial(_merge, top)
        found = reduce_blocks(table, _fetch, context, label="Fetching rows", merge=merge, blocks=blocks)
    sources = pa.schema({SOURCE_FILE: pa.string(), SOURCE_ROW: pa.int64()})
    none = Rows(table.schema.empty_table(), sources.empty_table(), np.zeros(0, np.int64))
    whole = iter(with_all_columns(table, [rows for rows in found if rows]))
    return [next(whole) if rows else none for rows in found]


def with_all_columns(table: Table, sets: Sequence[Rows]) -> list[Rows]:
    """Rows that were kept with the same few of the table's columns. Only the others are read."""
    if not any(map(len, sets)):
        return list(sets)
    held = sets[0].data.column_names
    names = whole_columns(table, held)
    if unread := [name for name in names if name not in held]:
        positions = np.unique(np.concatenate([rows.positions for rows in sets]))
        rest = take_rows(table, unread, positions, label="Fetching rows").data
    whole = []
    for rows in sets:
        own = rest.take(np.searchsorted(positions, rows.positions)) if unread else rows.data  # type: ignore[arg-type]
        whole.append(replace(rows, data=pa.table({n: (rows.data if n in held else own)[n] for n in names})))
    return whole


def completed(table: Table, sets: Sequence[Rows]) -> list[Rows]:
    """With the table's labels, and for text files ``source_line`` and ``raw``. Only pieces with a row are read."""
    sets = [rows.labelled_by(table) for rows in sets]
    if not any(map(len, sets)):
        return sets
    positions, first = np.unique(np.concatenate([rows.positions for rows in sets]), return_index=True)
    originals = _originals(table, sets, positions)
    lines = None
    if has_lines(table):
        places = stack([rows.added.select([SOURCE_FILE, SOURCE_ROW]) for rows in sets if rows.added])
        blocks = [block for block in table.blocks if len(_within(block, positions))]
        context = positions, places.take(first)
        lines = stack(reduce_blocks(table, _lines, context, label="Fetching lines", blocks=blocks))
        shown = redact_lines(lines[RAW].combine_chunks(), originals, addresses=table.redaction.addresses)
        originals[_RAW_ORIGINAL], lines = lines[RAW], lines.set_column(1, RAW, shown)
    for k, rows in enumerate(sets):
        assert rows.added is not None and rows.positions is not None
        own, data, added = np.searchsorted(positions, rows.positions), rows.data, rows.added
        if table.redaction.spared:
            data, added = redact_table(data), redact_table(added)
        for name in (SOURCE_LINE, RAW) if lines else ():
            added = added.append_column(name, lines[name].take(own))  # type: ignore[index]
        kept = pa.table(originals).take(own) if originals else None
        sets[k] = replace(rows, data=data, added=added, originals=kept)
    return sets


def _originals(table: Table, sets: Sequence[Rows], positions: Integers) -> dict[str, pa.Array]:
    """At these rows, the columns in which something was masked. Most tables have none, and are not read."""
    names = {
        name: unmasked(name)
        for given in (rows.given for rows in sets)
        for name in given.column_names
        if name in table.redaction.spared or holds_masks(name, decoded(given[name]))
    }
    if not names:
        return {}
    found = take_rows(table, list(names.values()), positions, label="Fetching lines").data
    return {name: decoded(found[asked]) for name, asked in names.items()}


def _within(block: Block, positions: Integers) -> Integers:
    return np.arange(*np.searchsorted(positions, [block.offset, block.offset + block.rows]))


def _lines(block: Block, context: tuple[Integers, pa.Table]) -> list[pa.Table]:
    own = context[1].take(_within(block, context[0]))
    return [origins([block], own[SOURCE_FILE].to_pylist(), own[SOURCE_ROW].to_numpy())]


def _fetch(block: Block, context: tuple[Sequence[Wanted], list[str], int | None]) -> list[Rows | None]:
    wanted, columns, top = context
    found: list[list[Rows | None]] = [[] for _ in wanted]
    offset = block.offset
    for part in block.parts:
        for batch in replace(block, parts=(part,), offset=offset).batches(columns):
            known: dict[Term, Mask] = {}
            for each, own in zip(wanted, found, strict=True):
                if each.is_in(block) and len(within := np.flatnonzero(each.inside.mask(batch.data, known))):
                    within = within[: None if each.scorer else top]
                    own.append(Rows.of_batch(batch, part.piece, within, each.scorer).worst(top))
        offset += part.rows
    return [joined(own, top) for own in found]


def _merge(top: int | None, first: list[Rows | None], second: list[Rows | None]) -> list[Rows | None]:
    return [joined(pair, top) for pair in zip(first, second, strict=True)]
