"""What a table's columns say about its rows: when they happened, who did what, and which belong together."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.encoding.encoder import Encoder
from dredist.encoding.kinds import names_an_id
from dredist.engine.sampling import take_rows
from dredist.findings.families import PAGE, Family, families_of
from dredist.findings.grid import typed
from dredist.findings.slices import TEMPLATE, OneOf, Range, Term
from dredist.findings.wording import instant
from dredist.tables.names import find_name
from dredist.tables.schema import is_number, is_text, plain_type
from dredist.tables.table import Table
from dredist.tables.values import as_numbers, as_text, decoded, distinct, is_missing
from dredist.tables.values.spelling import words_of
from dredist.types import Integers, Mask

_FIRST_ROWS = 20_000
_FEWEST_UNITS = 30
_MOST_TRAITS, _MOST_NUMBERS = 10, 3
_NAMES = {
    "time": r"(^|_)(ts|time|timestamp|eventtime)(_?(s|ms|us|ns|unix_nano))?$",
    "level": r"(^|_)(level|levelname|severity|severity_text|loglevel)$",
    "status": r"(^|_)(status|status_code|response_code|outcome|result)$",
    "message": r"(^|_)(message|msg|body|event|event_name|action)$",
    "place": r"(^|_)(service|service_name|host|hostname|program|app|pod|node|endpoint|route|method)$",
    "user": r"(^|_)(user|user_?name|user_?id|account)$",
    "trace": r"(^|_)(trace|request|correlation|session)_?id$",
    "latency": r"(^|_)(duration|latency|took|elapsed|rt|ms|seconds|response_time|request_time)(_|$)",
}
_FATAL = r"(?i)^(f|fatal|crit|critical|emerg|emergency|alert|panic)$"
_FAILING = {
    "level": r"(?i)^(e|w|f|err|error|severe|warn|warning|fatal|crit|critical|emerg|emergency|alert|panic)$",
    "status": r"(?i)^[45]\d\d$|fail|error|denied",
    "message": r"(?i)\b(fail|error|denied|refused|reject|invalid|unauthori|timeout|timed out|cannot|unable|fault)|exception",  # noqa: E501
}


def is_named(role: str, name: str) -> bool:
    return bool(re.search(_NAMES[role], words_of(name)))


@dataclass(frozen=True, eq=False)
class Trait:
    """A column of a few values, or one that is counted by its values' families."""

    column: str
    role: str
    """"level", "status" or "message" if it tells a row's outcome; else "page", "place" or "other"."""
    type: pa.DataType
    family: Family | None = None

    def codes(self, data: pa.RecordBatch | pa.Table) -> tuple[pa.Array, Integers]:
        """The distinct values, with null last, and each row's place among them."""
        values, places = distinct(_single(data.column(self.column)))
        if self.family is None:
            return values, places
        parts, part_of = distinct(self.family.parts(values))
        return parts, part_of[places]

    def term(self, value: str) -> Term:
        if self.family:
            return self.family.term(self.column, value)
        return OneOf(self.column, (typed(value, self.type),))

    def are_failures(self, values: pa.Array) -> Mask:
        return _matching(values, _FAILING.get(self.role))

    def are_fatal(self, values: pa.Array) -> Mask:
        return _matching(values, _FATAL if self.role == "level" else None)


def _single(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _matching(values: pa.Array, pattern: str | None) -> Mask:
    if pattern is None:
        return np.zeros(len(values), bool)
    return pc.match_substring_regex(values, pattern).fill_null(False).to_numpy(zero_copy_only=False)


@dataclass(frozen=True, eq=False)
class Roles:
    clock: str | None = None
    ticks: float | None = None
    """In a second, if the clock holds numbers."""
    source: Trait | None = None
    """The address that a row came from."""
    user: Trait | None = None
    trace: Trait | None = None
    unit: str | None = None
    """Rows that agree in this column are not independent."""
    traits: Sequence[Trait] = ()
    numbers: Sequence[str] = ()

    def first(self, *roles: str) -> Trait | None:
        """The trait with the earliest of these roles."""
        return next((trait for role in roles for trait in self.traits if trait.role == role), None)

    @property
    def is_log(self) -> bool:
        return any(t.column == TEMPLATE for t in self.traits) or bool(
            self.clock and (self.source or self.first("message", "level"))
        )

    @property
    def actors(self) -> list[Trait]:
        """The columns that say whose rows they are."""
        return [each for each in (self.source, self.user, self.trace) if each]

    def during(self, start: float, end: float) -> Range:
        assert self.clock
        if self.ticks:
            return Range(self.clock, start * self.ticks, end * self.ticks)
        return Range(self.clock, instant(start), instant(end))


def find_clock(table: Table, encoder: Encoder, time: str | None) -> str | None:
    """The column that the user named, or else the first of times, unless it was left out on request."""
    if time is not None:
        return time
    found = [
        field.name
        for field in table.schema
        if "on request" not in (why := encoder.left_out.get(field.name, "")) or is_named("time", field.name)
        if pa.types.is_timestamp(field.type)
        or (
            is_named("time", field.name)
            and ("running clock" in why or _kinds(encoder).get(field.name) == "time")
        )
    ]
    return min(found, key=lambda name: not is_named("time", name), default=None)


def _kinds(encoder: Encoder) -> dict[str, str]:
    return {column.name: column.kind for column in encoder.columns}


def learn_roles(tables: Sequence[Table], encoder: Encoder, clock: str | None) -> Roles:
    """From the encoding, and from the first rows of each table. The examined table comes last."""
    table, kinds = tables[-1], _kinds(encoder)
    unjudged = [name for name, why in encoder.left_out.items() if "on request" not in why]
    unjudged = [name for name in unjudged if name not in table.blocks[0].messages]
    types = {
        name: plain_type(table.schema.field(name).type)
        for name in table.columns
        if name in (*kinds, *unjudged, clock) and all(find_name(name, each.columns) for each in tables)
    }
    names = [
        name for name, kind in types.items() if is_text(kind) or pa.types.is_integer(kind) or name == clock
    ]
    if not names:
        return Roles()
    heads = [_head(each, names) for each in tables]
    source = next((name for name in names if kinds.get(name) == "ip"), None)
    user, trace = (next((name for name in names if is_named(role, name)), None) for role in ("user", "trace"))
    who = (Trait(name, "other", types[name]) if name else None for name in (source, user, trace))
    clock = clock if clock in names else None
    numbers = sorted((n for n in types if kinds.get(n) == "number"), key=lambda n: not is_named("latency", n))
    traits = _traits(encoder, types, heads[-1], skipped=(user, trace))
    roles = Roles(
        clock,
        _ticks(heads[-1], clock),
        next(who),
        next(who),
        next(who),
        None,
        traits,
        numbers[:_MOST_NUMBERS],
    )
    if roles.is_log:
        units = [name for name in (source, trace) if name and _count(heads, name) >= _FEWEST_UNITS]
        if source and source not in units:
            # A few addresses are places, as hosts are.
            roles = replace(roles, traits=[*traits, Trait(source, "place", types[source])])
    else:
        others = [name for name in names if name != clock and (name == source or _may_be_unit(name, heads))]
        units = sorted(
            (n for n in others if _is_one_sided(n, heads)), key=lambda n: -_clump_size(heads[0][n])
        )
    return replace(roles, unit=next(iter(units), None))


def _head(table: Table, names: Sequence[str]) -> pa.Table:
    return take_rows(table, names, np.arange(min(table.rows, _FIRST_ROWS)), label="Checking").data


def _ticks(head: pa.Table, clock: str | None) -> float | None:
    if clock is None or not is_number(head[clock].type):
        return None
    return 1000.0 ** int(
        np.searchsorted([1e11, 1e14, 1e17], np.nanmax(np.abs(as_numbers(head[clock])[0]), initial=0))
    )


def _traits(
    encoder: Encoder, types: Mapping[str, pa.DataType], head: pa.Table, skipped: Sequence[str | None]
) -> list[Trait]:
    traits = []
    for column in (each for each in encoder.columns if each.name in types and each.name not in skipped):
        name, kind = column.name, types[column.name]
        role = next(
            (role for role in ("level", "status", "message", "place") if is_named(role, name)), "other"
        )
        if column.templates:
            traits.append(Trait(name, "message", kind, families_of(column.kind, column.templates)[0]))
        elif name == TEMPLATE:
            traits.append(Trait(name, "message", kind))
        elif is_text(kind) and _matching(as_text(decoded(head[name]).drop_null()), "^/").sum() > 0.8 * len(
            head
        ):
            traits.append(Trait(name, "page", kind, PAGE))
        elif column.kind == "category" or (column.kind in ("text", "empty") and role != "other"):
            traits.append(Trait(name, role, kind))
    return sorted(traits, key=lambda trait: (trait.role == "other", trait.column != TEMPLATE))[:_MOST_TRAITS]


def _count(heads: Sequence[pa.Table], name: str) -> int:
    return max(len(distinct(_single(head[name]))[0]) - 1 for head in heads)


def _may_be_unit(name: str, heads: Sequence[pa.Table]) -> bool:
    """Its name says that it is an identifier, or equal values stand together."""
    places = distinct(decoded(heads[0][name]).drop_null())[1]
    values = places.max(initial=0) + 1
    # Were nearly all the data one unit, as when the column itself is broken, nothing could be found in it.
    if _clump_size(heads[-1][name]) > max(10 * _clump_size(heads[0][name]), len(heads[-1]) / 20):
        return False
    is_in_runs = np.count_nonzero(np.diff(places)) < min(2 * values, len(places) / 2)
    return bool(values >= _FEWEST_UNITS and (is_in_runs or names_an_id(name) or is_named("user", name)))


def _is_one_sided(name: str, heads: Sequence[pa.Table]) -> bool:
    """Under half as many of its values occur in both tables as would if the rows had been dealt at random."""
    if len(heads) < 2:
        return False
    sides = [as_text(decoded(head[name]).drop_null()) for head in heads]
    values, places = distinct(pa.concat_arrays(sides))
    first, second = (np.bincount(own, minlength=len(values)) for own in np.split(places, [len(sides[0])]))
    share, rows = len(sides[0]) / max(len(places), 1), (first + second)[first + second > 1]
    expected = (1 - share**rows - (1 - share) ** rows).sum()
    return bool(expected >= _FEWEST_UNITS / 2 and np.count_nonzero(first * second) < expected / 2)


def _clump_size(array: pa.ChunkedArray) -> float:
    """The mean, over rows, of the number of rows with the same value."""
    sizes = np.bincount(distinct(decoded(array).filter(~is_missing(array)))[1])
    return float(sizes @ sizes / len(array))
