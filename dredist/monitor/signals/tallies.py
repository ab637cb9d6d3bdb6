"""A snapshot's counts, from which all its signals follow. Those of two sets of rows add."""

from __future__ import annotations

import json
import zlib
from collections import Counter
from dataclasses import dataclass, field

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
        values = {
            name: dict(_added(self.values.get(name, {}), other.values.get(name, {})).most_common(LISTED))
            for name in self.values | other.values
        }
        ends = np.column_stack([np.fmin(self.ends, other.ends)[:, 0], np.fmax(self.ends, other.ends)[:, 1]])
        pairs = zip(self.copies, other.copies, strict=True)
        copies = [DistinctRows.merged([each for each in pair if len(each.hashes)]) for pair in pairs]
        return Tallies(
            self.rows + other.rows, self.counts + other.counts, self.sums + other.sums, ends,
            self.fingerprints + other.fingerprints, copies,
            values, dict(_added(self.breaches, other.breaches)), self.types | other.types,
        )  # fmt: skip

    def to_bytes(self) -> bytes:
        """A line of JSON, then the arrays as 8-byte items, all compressed."""
        header = {
            "rows": self.rows, "values": self.values, "breaches": self.breaches, "types": self.types,
            "copies": [len(each.hashes) for each in self.copies],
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
        header, like = json.loads(line), cls.blank(plan)
        items = np.frombuffer(planes, np.uint8).reshape(8, -1).T.copy().view("<i8").ravel()
        sizes = [
            like.counts.size,
            len(like.ends),
            like.sums.size,
            like.ends.size,
            *np.repeat(header["copies"], 2),
        ]
        counts, fingerprints, sums, ends, *sampled = np.split(items, np.cumsum(sizes)[:-1])
        return cls(
            header["rows"], counts.reshape(like.counts.shape), sums.view("<f8").reshape(like.sums.shape),
            ends.view("<f8").reshape(-1, 2), fingerprints,
            [DistinctRows(a.cumsum(), b, SAMPLED) for a, b in zip(sampled[::2], sampled[1::2], strict=True)],
            header["values"], header["breaches"], header["types"],
        )  # fmt: skip


def _added(first: dict[str, int], second: dict[str, int]) -> Counter[str]:
    """Unlike ``+``, it keeps counts of zero."""
    total = Counter(first)
    total.update(second)
    return total
