"""Choosing the columns to compare, and learning their encodings from a sample."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.encoding.coders import (
    Coder,
    ConstantCoder,
    LevelCoder,
    LinearCoder,
    NumberCoder,
    SpellingCoder,
)
from dredist.encoding.encoder import ColumnEncoding, Encoder
from dredist.encoding.kinds import (
    LEFT_OUT_OF_LOGS,
    LeftOut,
    choose_kind,
    names_a_period,
    names_a_process,
    names_an_id,
)
from dredist.encoding.messages import TemplateCoder
from dredist.encoding.sparse import drowning_fields, rare_keys
from dredist.encoding.times import time_coders
from dredist.encoding.vectors import vector_coders
from dredist.encoding.views import Views
from dredist.encoding.wording import usual_values
from dredist.errors import InputError
from dredist.tables.names import as_names, find_name, fold, listing, require_name
from dredist.tables.reading_version import READING_VERSION
from dredist.tables.schema import is_instant, is_number, is_text
from dredist.tables.table import Table
from dredist.tables.templates.forms import FORM_COLUMN
from dredist.tables.values import as_numbers, as_seconds, as_text, decoded, is_missing
from dredist.tables.values.form import Form
from dredist.types import Names

Scaling = Literal["robust", "linear", "none"]


@dataclass(frozen=True)
class Selection:
    """The columns to sample, by the first table's spelling, and why the others are left out."""

    names: list[str]
    left_out: dict[str, str] = field(default_factory=dict)
    wanted: frozenset[str] = frozenset()
    """Named by the user, so never left out by a guess."""
    kinds: Mapping[str, str] = field(default_factory=dict)
    periods: frozenset[str] = frozenset()
    """Columns that may define the snapshot, such as hive partition keys."""
    inputs: tuple[str, ...] | None = None
    forms: Mapping[str, Form] = field(default_factory=dict)
    reading_version: int = READING_VERSION
    templates: tuple[str, ...] = ()
    cut_fields: tuple[tuple[str, str], ...] = ()
    sparse: tuple[str, ...] = ()
    masks: str | None = "credentials"
    """These seven are as in ``Encoder``."""


def select_columns(
    tables: Sequence[Table], columns: Names | None = None, exclude: Names | None = None
) -> Selection:
    """The columns that all the tables share, narrowed by the user's ``columns`` and ``exclude``."""
    first = tables[0]
    _check_widths(tables)
    held = [dict.fromkeys(table.columns) for table in tables]
    everything = dict(held[0])
    for names in held[1:]:
        everything.update({name: None for name in names if find_name(name, everything) is None})
    both = " or ".join(dict.fromkeys(table.name for table in tables))
    for name in as_names(columns):
        for table, names in zip(tables, held, strict=True):
            require_name(name, names, table.name, "`columns`")
    chosen = [require_name(name, everything, both, "`columns`") for name in as_names(columns)]
    excluded = {require_name(name, everything, both, "`exclude`") for name in as_names(exclude)}
    kinds = {
        require_name(k, everything, both, "`kinds`"): v for table in tables for k, v in table.kinds.items()
    }
    left_out, wanted = {}, frozenset([*chosen, *kinds])
    for name in everything:
        lacking = [
            table.name for table, names in zip(tables, held, strict=True) if find_name(name, names) is None
        ]
        if name in excluded or (columns is not None and name not in chosen):
            left_out[name] = "left out on request"
        elif lacking:
            left_out[name] = f"not in {lacking[0]}"
        elif name == first.split_column and name not in wanted:
            left_out[name] = "defines the split"
        elif name not in wanted and any(name in block.messages for block in first.blocks[:1]):
            # Before sampling, since a large log's spill lacks its messages.
            left_out[name] = LEFT_OUT_OF_LOGS["message"]
    used = [name for name in chosen or everything if name not in left_out]
    if not used:
        raise InputError(_no_columns(tables, left_out))
    keys = {find_name(key, everything) for table in tables for key in table.partition_columns}
    periods = frozenset(name for name in used if name in keys or names_a_period(name))
    folded = {fold(name) for name in used}
    orders = {tuple(fold(name) for name in table.columns if fold(name) in folded) for table in tables}
    inputs, forms = (
        tuple(first.columns) if len(orders) == 1 else (),
        {name: first.form(name) for name in used},
    )
    templates = first.templates.texts if first.templates and FORM_COLUMN in used else ()
    cut_fields = tuple(cut for cut in (first.source.text.fields if first.source else ()) if cut[0] in used)
    return Selection(
        used, left_out, wanted, kinds, periods, inputs, forms, first.reading_version, templates, cut_fields,
        tuple(dict.fromkeys(name for table in tables for name in table.sparse)),
        None if first.redaction.spared else "addresses" if first.redaction.addresses else "credentials",
    )  # fmt: skip


def _check_widths(tables: Sequence[Table]) -> None:
    first = tables[0]
    for table in tables[1:]:
        if (table.nameless or first.nameless) and len(table.schema) != len(first.schema):
            raise InputError(
                f"{first.name} has {len(first.schema)} columns and {table.name} has {len(table.schema)}. "
                "Arrays are matched by position, so they must be equally wide."
            )


def _no_columns(tables: Sequence[Table], left_out: Mapping[str, str]) -> str:
    if len(tables) > 1 and all(reason.startswith("not in") for reason in left_out.values()):
        contents = "; ".join(f"{table.name} has {listing(table.columns, 8)}" for table in tables)
        return (
            f"The tables have no columns in common: {contents}. Columns are matched by name, so rename them."
        )
    reasons = "; ".join(f"{name!r}: {reason}" for name, reason in list(left_out.items())[:8])
    return f"{tables[0].name} has no column left to analyse ({reasons}). Name the ones to use with --columns."


def choose_kinds(
    table: Table, selection: Selection, sample: pa.Table, other: pa.Table | None = None
) -> Selection:
    """Give each column a kind, and leave out identifiers, clocks and whatever tells ``other`` apart by date."""
    kinds, left_out = {}, dict(selection.left_out)
    fields, labels = {item.name: item for item in table.schema}, table.row_labels
    rows = sum(part.piece.rows for block in table.blocks for part in block.parts)
    for name in selection.names:
        array, wanted = decoded(sample[name]), name in selection.wanted
        kind = selection.kinds.get(name) or choose_kind(
            fields.get(name, pa.field(name, array.type)), array, rows, wanted=wanted
        )
        if kind == "number" and name in labels and pa.types.is_integer(array.type) and not wanted:
            kind = LeftOut("the rows' labels")
        if not wanted and names_a_process(name, fields):
            kind = LeftOut("a process or thread, whose number changes with every restart")
        is_period = name in selection.periods and kind != "time" and not wanted
        if is_period and other is not None and _mostly_new(decoded(other[name]), array):
            kind = LeftOut("defines the snapshot: its values differ between the tables")
        if kind == "number" and not wanted and other is not None and _counts_on(name, array, other, rows):
            kind = LeftOut("a running number, which goes on rising from one table to the other")
        if isinstance(kind, LeftOut):
            left_out[name] = kind.reason
        else:
            kinds[name] = kind
    if not kinds:
        raise InputError(_no_columns([table], left_out))
    unasked = {
        n: k for n, k in kinds.items() if n not in selection.wanted and n not in dict(selection.cut_fields)
    }
    left_out |= drowning_fields(unasked, sample) | (rare_keys(unasked, sample) if table.templates else {})
    kinds = {name: kind for name, kind in kinds.items() if name not in left_out}
    return replace(selection, names=list(kinds), left_out=left_out, kinds=kinds)


def may_count_on(name: str, array: pa.Array) -> bool:
    """Many whole numbers that rise down the table, or are named as identifiers."""
    if not (is_number(array.type) or is_text(array.type)):
        return False
    values = as_numbers(array)[0]
    values = values[np.isfinite(values)]
    is_rising = names_an_id(name) or np.count_nonzero(np.diff(values) < 0) <= 0.05 * len(values)
    return bool(is_rising and not (values % 1).any() and len(np.unique(values)) >= 30)


def _counts_on(name: str, array: pa.Array, other: pa.Table, rows: int) -> bool:
    """In small steps, and with the two tables' ranges beside each other, as order numbers do."""
    sides = [array, decoded(other[name])] if name in other.column_names else []
    if not (sides and all(may_count_on(name, each) for each in sides)):
        return False
    ranges = [np.nanquantile(as_numbers(each)[0], [0.05, 0.95]).tolist() for each in sides]
    (low, high), (next_low, next_high) = sorted(ranges)
    is_beside = 0 <= next_low - high <= 100 * max(high - low, next_high - next_low)
    return bool(is_beside and np.ptp(ranges[0]) <= 10 * rows)


def _mostly_new(values: pa.Array, known: pa.Array) -> bool:
    known = pc.unique(as_text(known))
    return len(known) <= 1000 and pc.mean(pc.is_in(as_text(values), value_set=known)).as_py() < 0.5


def learn_encoder(selection: Selection, sample: pa.Table, other: pa.Table | None = None) -> Encoder:
    """The full encoding. ``selection`` comes from ``choose_kinds``.

    With rows of the ``other`` table, vectors keep the directions in which it differs. Those rows are then no fair test.
    """
    zones = {name: form.zone for name, form in selection.forms.items()}
    columns = [
        _learn_column(name, selection.kinds[name], decoded(sample[name]), zones.get(name, ""), other)
        for name in selection.names
    ]
    return _encoder(columns, selection)


def _encoder(columns: Sequence[ColumnEncoding], selection: Selection) -> Encoder:
    forms = {}
    for column in columns:
        form = selection.forms.get(column.name, Form())
        # Text that holds plain numbers or times asks for no particular spelling.
        is_plain = form.sort == "text" and column.kind in ("number", "time", "empty")
        forms[column.name] = Form() if is_plain else form
    return Encoder(
        tuple(columns), selection.left_out, selection.inputs, forms, selection.reading_version,
        selection.templates, selection.cut_fields, selection.sparse, selection.masks,
    )  # fmt: skip


def learn_linear_encoder(selection: Selection, sample: pa.Table, *, standardize: bool) -> Encoder:
    """Numbers only, centred and, if asked, divided by their standard deviation."""
    columns = []
    for name in selection.names:
        values, foreign = as_numbers(decoded(sample[name]))
        if foreign is not None:
            word = as_text(sample[name])[int(foreign.argmax())].as_py()
            raise InputError(
                f"Column {name!r} holds {word[:40]!r}, but this method works in the input's own units and takes "
                "only numbers. Exclude the column, or encode it as numbers."
            )
        finite = values[np.isfinite(values)].astype(np.float64)
        origin, spread = (float(np.median(finite)), float(finite.std())) if len(finite) else (0.0, 0.0)
        scaled = standardize and np.ptp(finite if len(finite) else [0]) > 0
        coder = LinearCoder("value", origin, spread if scaled else 1.0)
        columns.append(
            ColumnEncoding(name, "number", (coder,), "centred and scaled" if scaled else "as it is")
        )
    return _encoder(columns, selection)


def _learn_column(name: str, kind: str, array: pa.Array, zone: str, other: pa.Table | None) -> ColumnEncoding:
    views = Views(array)
    coders: list[Coder]
    if kind == "empty" or is_missing(array).all():
        kind, coders, words = "empty", [ConstantCoder("present", 0.0)], "always missing; any value is unusual"
    elif kind in ("number", "length"):
        view = "value" if kind == "number" else "items"
        coders = [NumberCoder.learn(view, views.numbers(view))]
        words = ("its length, " if kind == "length" else "") + _number_words(coders[0])
    elif kind == "vector":
        coders, words = vector_coders(name, views, None if other is None else decoded(other[name]))
    elif kind == "time":
        coders, words = time_coders(name, views, zone)
    elif kind == "category":
        levels = LevelCoder.learn("value", views.text("value"))
        coders = [levels]
        words = f"{levels.common} common values by name, the rest by rarity"
        if levels.common == len(levels.levels):
            words = "each value by name; a new one is unusual"
    elif kind == "ip":
        subnet, *others = (LevelCoder.learn(v, views.text(v), 0.6) for v in ("subnet", "network", "value"))
        coders = [subnet, *(coder.rarity_only() for coder in others)]
        words = "by /24 network, and by the rarity of the address and its /16"
    elif by_template := TemplateCoder.of_messages(views.text("value")):
        coders = [
            by_template,
            NumberCoder.learn("characters", views.numbers("characters"), 0.5, may_log=False),
        ]
        words = f"by template ({len(by_template.templates):,} learnt; a new one is unusual) and by length"
    else:
        from dredist.kernel.shapes import SHAPES

        coders = [LevelCoder.learn("value", views.text("value")).rarity_only()]
        coders += [NumberCoder.learn(view, views.numbers(view), may_log=False) for view in SHAPES]
        coders.append(SpellingCoder.from_text(views))
        words = "by rarity and shape (length, character classes, entropy, spelling)"
    return ColumnEncoding(name, kind, tuple(coders), words, usual_values(kind, views, zone))


def _number_words(coder: Coder) -> str:
    if isinstance(coder, NumberCoder):
        words = "log scale, centred and scaled" if coder.skewed else "centred and scaled"
    else:
        words = "constant; any other value is unusual"
    return words + ("; missing is a state of its own" if getattr(coder, "missing", 0) else "")


def check_compatible(encoder: Encoder, table: Table, sample: pa.Table | None = None) -> None:
    """Refuse a table that lacks an encoded column, or whose sample holds another sort of value."""
    held = dict.fromkeys(table.columns)
    if lacking := [name for name in encoder.names if find_name(name, held) is None]:
        raise InputError(
            f"{table.name} lacks {listing(lacking)}, which the model needs; it has {listing(held)}. "
            "Add the columns, or fit again without them."
        )
    if sample is not None:
        for column in encoder.columns:
            _check_values(column, decoded(sample[column.name]), table)


def _check_values(column: ColumnEncoding, array: pa.Array, table: Table) -> None:
    present = ~is_missing(array)
    if column.kind == "number":
        foreign = present if is_instant(array.type) else as_numbers(array)[1]
    elif column.kind == "time":
        # Small numbers, such as a spreadsheet's day counts, would be read as the first hours of 1970.
        seconds = as_seconds(array)
        foreign = present & ~(seconds > 1e8 if is_number(array.type) else np.isfinite(seconds))
    else:
        return
    if foreign is not None and foreign.sum() > 0.5 * present.sum():
        value = as_text(array)[int(foreign.argmax())].as_py()
        raise InputError(
            f"Column {column.name!r} should hold {column.kind}s, but in {table.name} it holds values such as "
            f"{value[:40]!r}. Correct the file, or leave the column out with --exclude."
        )
