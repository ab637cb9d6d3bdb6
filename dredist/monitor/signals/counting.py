"""From a batch of rows to tallies. The sketching pass calls this on the rows that it reads anyway."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.errors import InputError
from dredist.findings.slices import literal
from dredist.monitor.signals.plan import FIRST_BIN, FOREIGN, MISSING, SLOTS, ColumnPlan, Plan
from dredist.monitor.signals.tallies import LISTED, SAMPLED, Tallies
from dredist.sketches.copies import DistinctRows
from dredist.tables.conditions import Condition
from dredist.tables.schema import is_instant, is_number, is_sequence, plain_type
from dredist.tables.values import as_numbers, as_seconds, as_text, decoded, distinct, is_missing
from dredist.tables.vectors import holds_vectors, weighted_sums
from dredist.types import Floats, Integers

LONGEST_VALUE = 200
_SAMPLED_VALUES = 1024


@dataclass(frozen=True)
class Counting:
    plan: Plan
    rules: Mapping[str, Condition]

    @property
    def columns(self) -> list[str]:
        ruled = [name for rule in self.rules.values() for name in rule.columns]
        return [*self.plan.positions, *self.plan.segment_places, *ruled]

    def __call__(self, data: pa.RecordBatch, positions: Integers) -> Tallies:
        from dredist.monitor.signals.loops import fold_in

        plan, tallies = self.plan, Tallies.blank(self.plan, len(data))
        coded = [c.name for c in plan.columns if c.view == "category"]
        levels = {name: distinct(data.column(name)) for name in {*coded, *plan.segment_places}}
        members = self._members(levels, tallies)
        keys = [list(plan.positions), *plan.keys]
        hashes = np.zeros((len(keys), len(data)), np.uint64)
        for index, column in enumerate(plan.columns):
            array = data.column(column.name)
            if column.view == "category":
                values, places = levels[column.name]
                _count_categories(tallies, index, column, values, places, members)
                bits = _text_hashes(values)[places]
            else:
                _count_others(tallies, index, column, decoded(array), members)
                bits = value_bits(decoded(array))
            tallies.fingerprints.view(np.uint64)[index] = fold_in(hashes[0], bits)
            for key, line in zip(plan.keys, hashes[1:], strict=True):
                if column.name in key:
                    fold_in(line, bits)
        # 48 bits keep chance collisions under one in 100,000 for a billion rows, and store smaller.
        tallies.copies = [DistinctRows.of((line >> np.uint64(16)).view(np.int64), SAMPLED) for line in hashes]
        tallies.breaches = {text: _breaches(rule, data) for text, rule in self.rules.items()}
        first = [0, *next(iter(plan.segment_places.values()), {}).values()]
        # Line 0 came with the rows in no segment of the first column. Adding those segments makes it the whole.
        tallies.counts[0], tallies.sums[0] = (
            tallies.counts[first].sum(axis=0),
            tallies.sums[first].sum(axis=0),
        )
        return tallies

    def _members(self, levels: dict[str, tuple[pa.Array, Integers]], tallies: Tallies) -> Integers:
        """Each row's segment in each segmented column. Rows in none of a column's segments get a spare one."""
        members = np.zeros((max(1, len(self.plan.segment_places)), tallies.rows), np.uint16)
        for line, (name, chosen) in enumerate(self.plan.segment_places.items()):
            values, places = levels[name]
            found = _places(values, list(chosen))
            members[line] = np.array([*chosen.values(), len(self.plan.segments) if line else 0])[found][
                places
            ]
            if (is_other := (found < 0) & ~is_missing(values)).any():
                counts = np.bincount(places, minlength=len(values)) * is_other
                tallies.unsegmented[name] = _commonest(values, counts)
        return members


def column_types(schema: pa.Schema) -> dict[str, str]:
    """Whole and fractional numbers are one type, as a text file's column may be either by chance."""
    tests = {
        "nothing": pa.types.is_null, "true or false": pa.types.is_boolean, "times": is_instant,
        "numbers": is_number, "lists": is_sequence,
    }  # fmt: skip
    return {
        field.name: next((word for word, test in tests.items() if test(plain_type(field.type))), "text")
        for field in schema
    }


def _breaches(rule: Condition, data: pa.RecordBatch) -> int:
    try:
        return len(data) - int(rule.mask(data).sum())
    except InputError:  # The column's type has changed, so that no row can pass.
        return len(data)


def _places(values: pa.Array, among: list[str]) -> Integers:
    return pc.index_in(values, value_set=pa.array(among, pa.string())).fill_null(-1).to_numpy()


def _count_categories(
    tallies: Tallies, index: int, column: ColumnPlan, values: pa.Array, places: Integers, members: Integers
) -> None:
    named = _places(values, column.categories)
    slots = np.where(is_missing(values), MISSING, np.where(named >= 0, FIRST_BIN + named, FOREIGN))
    _count_slots(tallies, index, slots.astype(np.uint8)[places], members)
    tallies.values[column.name] = _commonest(
        values, np.bincount(places, minlength=len(values)) * (slots != MISSING)
    )


def _commonest(values: pa.Array, counts: Integers) -> dict[str, int]:
    commonest = np.argsort(-counts, kind="stable")[: min(LISTED, np.count_nonzero(counts))]
    listed: dict[str, int] = {}
    for value, rows in zip(values.take(commonest).to_pylist(), counts[commonest].tolist(), strict=True):
        listed[value[:LONGEST_VALUE]] = listed.get(value[:LONGEST_VALUE], 0) + rows
    return listed


def _count_others(
    tallies: Tallies, index: int, column: ColumnPlan, array: pa.Array, members: Integers
) -> None:
    from dredist.monitor.signals.loops import count_numbers

    if column.view == "presence":
        _count_slots(
            tallies, index, np.where(is_missing(array), MISSING, FIRST_BIN).astype(np.uint8), members
        )
        return
    values = np.require(column.numbers(array), np.float64, ("C", "W"))
    counts, sums = np.zeros((len(tallies.counts) + 1, SLOTS), np.int64), np.zeros((len(tallies.sums) + 1, 2))
    tallies.ends[index] = count_numbers(values, np.array(column.cuts), column.center, members, counts, sums)
    tallies.counts[:, index], tallies.sums[:, index] = (
        counts[:-1],
        sums[:-1],
    )
    if column.view == "value":
        ends = [end for end in tallies.ends[index].tolist() if np.isfinite(end) and column.is_outside(end)]
        named = [*_commonest_number(values), *ends]
        tallies.values[column.name] = {literal(each): int(np.count_nonzero(values == each)) for each in named}
    elif column.view == "length":
        tallies.values[column.name] = _commonest_text(as_text(array))


def _count_slots(tallies: Tallies, index: int, slots: Integers, members: Integers) -> None:
    from dredist.monitor.signals.loops import count_slots

    counts = np.zeros((len(tallies.counts) + 1, SLOTS), np.int64)
    count_slots(slots, members, counts)
    tallies.counts[:, index] = counts[:-1]


def _commonest_number(values: Floats) -> list[float]:
    """From a sample of the batch. None if no value repeats."""
    sample = values[:: -(-len(values) // _SAMPLED_VALUES)]
    seen, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    return [float(seen[counts.argmax()])] if len(seen) and counts.max() >= min(2, len(values)) else []


def _commonest_text(text: pa.Array) -> dict[str, int]:
    tally = pc.value_counts(text[:: -(-len(text) // _SAMPLED_VALUES)].drop_null())
    counts = tally.field("counts").to_numpy()
    if not len(counts) or counts.max() < min(2, len(text)):
        return {}
    value = tally.field("values")[int(counts.argmax())]
    return {value.as_py()[:LONGEST_VALUE]: pc.sum(pc.equal(text, value)).as_py()}


def value_bits(array: pa.Array) -> Integers:
    """64 bits for each value, which differ between values."""
    if pa.types.is_integer(array.type):
        bits = array.cast(pa.int64(), safe=False).fill_null(-(2**63)).to_numpy()
    elif pa.types.is_floating(array.type):
        bits = as_numbers(array)[0].astype(np.float64)
    elif is_instant(array.type):
        bits = as_seconds(array)
    elif holds_vectors(array):
        bits = weighted_sums(array)
    elif is_sequence(array.type):
        bits = _list_bits(array)
    else:
        bits = _text_hashes(as_text(array))
    return np.require(bits.view(np.uint64), requirements=("C", "W"))


def _list_bits(array: pa.Array) -> Integers:
    items = pc.list_flatten(array) if not pa.types.is_map(array.type) else pa.array([], pa.int64())
    owners = pc.list_parent_indices(array).to_numpy() if len(items) else np.empty(0, np.int64)
    bits = np.zeros(len(array), np.uint64)
    if len(items) == len(owners):
        place = (np.arange(len(owners)) - np.searchsorted(owners, owners)).astype(np.uint64)
        np.add.at(bits, owners, value_bits(decoded(items)) * (np.uint64(2) * place + np.uint64(1)))
    return bits


def _text_hashes(text: pa.Array) -> Integers:
    from dredist.kernel.counting import hash_texts

    _, offsets, content = text.buffers()
    bounds = np.frombuffer(offsets, np.int32)[text.offset : text.offset + len(text) + 1]
    return hash_texts(
        np.frombuffer(content or b"", np.uint8)[bounds[0] : bounds[-1]].copy(), bounds - bounds[0]
    )
