"""A message's *form* is its first line with the values masked. Counts of forms add up over blocks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.schema import KIND
from dredist.tables.strings import Strings, as_mask
from dredist.tables.values.columns import filled
from dredist.types import Integers

MAX_FORMS = 20_000
FORM_COLUMN, FORM_KIND = "template", b"template"
"""A raw log's pieces hold each line's form in this column. Its blocks give the form's template instead."""
_AFTER_OBJECT = r"(\b[A-Z]\w*[({]<\*>[)}])[^\pL]+$"
"""Long objects get cut short, so the marks after a line's last one do not tell lines apart."""


def is_raw_log(schema: pa.Schema) -> bool:
    place = schema.get_field_index(FORM_COLUMN)
    return place >= 0 and (schema.field(place).metadata or {}).get(KIND) == FORM_KIND


class Shortened(NamedTuple):
    """Messages with one 9 for each run of digits. Most differ only in these, so few distinct ones are left."""

    coded: pa.DictionaryArray
    starts: Integers
    origins: Integers

    @classmethod
    def of(cls, messages: pa.StringArray) -> Shortened:
        from dredist.kernel.masking import shorten_numbers

        given = Strings.of(messages)
        short = Strings.empty(len(messages), int(given.bounds[-1] - given.bounds[0]) + 1)
        origins = np.empty(len(short.data), np.int32)
        shorten_numbers(*given, *short, origins)
        valid = as_mask(messages.is_valid()) if messages.null_count else None
        return cls(short.to_arrow(valid).dictionary_encode(), short.bounds, origins)

    def located(self, spans: Integers) -> tuple[Integers, Integers, Integers]:
        """From a span in each distinct one, or -1: the messages that have one, and where it lies in their bytes."""
        codes = filled(self.coded.indices, len(spans))
        starts, ends = np.append(spans, [[-1, -1]], axis=0).T
        rows = np.flatnonzero((starts >= 0).take(codes))
        codes, at = codes.take(rows), self.starts.take(rows)
        return rows, self.origins.take(at + starts.take(codes)), self.origins.take(at + ends.take(codes))


def masked(messages: pa.StringArray | Shortened, *, folds: bool = False) -> pa.DictionaryArray:
    """Each message's form: numbers, addresses, paths, dates and assigned values become ``<*>``.

    With ``folds``, so does all that a printed object, map or list holds.
    """
    from dredist.kernel.masking import ROOM, mask_messages

    coded = (messages if isinstance(messages, Shortened) else Shortened.of(messages)).coded
    distinct = Strings.of(coded.dictionary)
    # The worst case is a one-byte value, which takes three.
    forms = Strings.empty(
        len(coded.dictionary), int(np.minimum(3 * np.diff(distinct.bounds) + 2, ROOM).sum()) + 4
    )
    mask_messages(*distinct, folds, *forms)
    found = forms.to_arrow().dictionary_encode()
    if folds:
        texts = pc.replace_substring_regex(found.dictionary, _AFTER_OBJECT, r"\1")
        found = texts.dictionary_encode().take(found.indices)
    return found.take(coded.indices)


@dataclass(frozen=True, eq=False)
class FormCounts:
    """The most frequent forms, most frequent first."""

    table: pa.Table
    """The columns ``form`` and ``count``."""
    is_cut: bool = False
    """There were more than ``MAX_FORMS``, and the rarest were left out."""

    @classmethod
    def of(cls, forms: pa.Array) -> FormCounts:
        values, counts = pc.value_counts(forms.drop_null()).flatten()
        return cls._bounded(pa.table({"form": values.cast(pa.string()), "count": counts}), is_cut=False)

    @classmethod
    def none(cls) -> FormCounts:
        return cls.of(pa.nulls(0, pa.string()))

    def __add__(self, other: FormCounts) -> FormCounts:
        both = pa.concat_tables([self.table, other.table])
        sums = both.group_by("form", use_threads=False).aggregate([("count", "sum")])
        table = pa.table({"form": sums["form"], "count": sums["count_sum"]})
        return self._bounded(table, is_cut=self.is_cut or other.is_cut)

    @classmethod
    def _bounded(cls, table: pa.Table, *, is_cut: bool) -> FormCounts:
        order = np.argsort(-table["count"].to_numpy(), kind="stable")
        return cls(table.take(order[:MAX_FORMS]), is_cut or len(order) > MAX_FORMS)

    def to_dict(self) -> dict[str, int]:
        return dict(zip(self.table["form"].to_pylist(), self.table["count"].to_pylist(), strict=True))
