"""A snapshot's counts, from which all its signals follow. Those of two sets of rows add."""

from __future__ import annotations

import json
import zlib
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from dredist.monitor.signals.plan import SLOTS, Plan
from dredist.sketches.copies import DistinctRows
from dredist.types import Floats, Integers

LISTED = 300
"""The most values of one column that are counted by name."""
SAMPLED = 1024
"""The most distinct rows or keys whose copies are counted."""


@dataclass(eq=False)
class Tallies:
    rows: int
    counts: Integers
    """By segment, column and slot."""
    sums: Floats
    """By segment and column: the sum of the values less the column's center, and of the squares of that."""
    ends: Floats
    """By column: the least and the greatest value."""
    fingerprints: Integers
    """By column: equal for the same values in any order."""
    copies: list[DistinctRows]
    """Of whole rows, then of each key."""
    values: dict[str, dict[str, int]] = field(default_factory=dict)
    """By column, the counts of its commonest values."""
    breaches: dict[str, int] = field(default_factory=dict)
    """By rule, the rows that fail it."""
    types: dict[str, str] = field(default_factory=dict)
    """What each column of the table holds, watched or not."""
    unsegmented: dict[str, dict[str, int]] = field(default_factory=dict)
    """By segmented column, the commonest values that are in no segment. It is not stored."""
    inherited: frozenset[str] = frozenset()
    """The columns that have the counts of the one that they were later renamed from."""
    derived: dict[str, np.ndarray] = field(default_factory=dict)
    """What signals have worked out from these. It is not stored."""

    @classmethod
    def blank(cls, plan: Plan, rows: int = 0) -> Tallies:
        """With ``rows``, it stands for a snapshot of which nothing else is known."""
        shape, nothing = (len(plan.segments), len(plan.columns)), np.empty(0, np.int64)
        return cls(
            rows, np.zeros((*shape, SLOTS), np.int64), np.zeros((*shape, 2)),
            np.tile([np.inf, -np.inf], (shape[1], 1)), np.zeros(shape[1], np.int64),
            [DistinctRows(nothing, nothing)] * (1 + len(plan.keys)),
        )  # fmt: skip

    def __add__(self, other: Tallies) -> Tallies:
        ends = np.column_stack([np.fmin(self.ends, other.ends)[:, 0], np.fmax(self.ends, other.ends)[:, 1]])
        pairs = zip(self.copies, other.copies, strict=True)
        copies = [DistinctRows.merged([each for each in pair if len(each.hashes)]) for pair in pairs]
        return Tallies(
            self.rows + other.rows, self.counts + other.counts, self.sums + other.sums, ends,
            self.fingerprints + other.fingerprints, copies,
            _listed(self.values, other.values), dict(_added(self.breaches, other.breaches)),
            self.types | other.types, _listed(self.unsegmented, other.unsegmented),
        )  # fmt: skip

    def holds(self, column: str) -> bool:
        return not self.types or column in self.types or column in self.inherited

    def padded(self, plan: Plan) -> Tallies:
        """With zeros for the columns and segments that the plan has gained since."""
        whole, (segments, columns) = self.blank(plan), self.counts.shape[:2]
        whole.counts[:segments, :columns], whole.sums[:segments, :columns] = self.counts, self.sums
        whole.ends[:columns], whole.fingerprints[:columns] = self.ends, self.fingerprints
        arrays = {name: getattr(whole, name) for name in ("counts", "sums", "ends", "fingerprints")}
        return replace(self, **arrays, derived={})

    def under_later_names(self, plan: Plan) -> Tallies:
        """As a history for renamed columns: each also has the counts that were taken under its earlier name."""
        own = self
        for place, column in enumerate(plan.columns):
            if column.was and own.holds(column.was) and not own.holds(column.name):
                old, own = plan.positions[column.was], own.padded(plan)
                for array in (own.counts.swapaxes(0, 1), own.sums.swapaxes(0, 1), own.ends, own.fingerprints):
                    array[place] = array[old]
                for value, segment in plan.segment_places.get(column.name, {}).items():
                    if earlier := plan.segment_places.get(column.was, {}).get(value):
                        own.counts[segment], own.sums[segment] = own.counts[earlier], own.sums[earlier]
                own.values = own.values | {column.name: own.values.get(column.was, {})}
                own.inherited |= {column.name}
        return own

    def to_bytes(self) -> bytes:
        """A line of JSON, then the arrays as 8-byte items, all compressed."""
        header = {
            "rows": self.rows, "values": self.values, "breaches": self.breaches, "types": self.types,
            "copies": [len(each.hashes) for each in self.copies], "shape": self.counts.shape[:2],
        }  # fmt: skip
        floats = np.append(self.sums, self.ends).astype("<f8").view("<i8")
        sampled = [part for each in self.copies for part in (np.diff(each.hashes, prepend=0), each.copies)]
        items = np.concatenate([self.counts.ravel(), self.fingerprints, floats, *sampled]).astype("<i8")
        # With the items' first bytes together, then their second and so on, the zeros form long runs.
        planes = items.view(np.uint8).reshape(-1, 8).T.tobytes()
        return zlib.compress(json.dumps(header).encode() + b"\n" + planes, 3)

    @classmethod
    def from_bytes(cls, content: bytes, plan: Plan) -> Tallies:
        line, _, planes = zlib.decompress(content).partition(b"\n")
        header = json.loads(line)
        first = len(plan.segments) - len(plan.added_segments), len(plan.columns) - plan.added_columns
        segments, columns = header.get("shape", first)
        items = np.frombuffer(planes, np.uint8).reshape(8, -1).T.copy().view("<i8").ravel()
        cells = segments * columns
        sizes = [cells * SLOTS, columns, 2 * cells, 2 * columns, *np.repeat(header["copies"], 2)]
        counts, fingerprints, sums, ends, *sampled = np.split(items, np.cumsum(sizes)[:-1])
        return cls(
            header["rows"], counts.reshape(segments, columns, SLOTS), sums.view("<f8").reshape(segments, columns, 2),
            ends.view("<f8").reshape(-1, 2), fingerprints,
            [DistinctRows(a.cumsum(), b, SAMPLED) for a, b in zip(sampled[::2], sampled[1::2], strict=True)],
            header["values"], header["breaches"], header["types"],
        ).padded(plan)  # fmt: skip


def _listed(first: dict[str, dict[str, int]], second: dict[str, dict[str, int]]) -> dict[str, dict[str, int]]:
    return {n: dict(_added(first.get(n, {}), second.get(n, {})).most_common(LISTED)) for n in first | second}


def _added(first: dict[str, int], second: dict[str, int]) -> Counter[str]:
    """Unlike ``+``, it keeps counts of zero."""
    total = Counter(first)
    total.update(second)
    return total
