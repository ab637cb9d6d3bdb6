"""Columns cut from messages: addresses, users, ``key=value`` pairs, JSON and access-log lines."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.formats.logs.cutting import cut
from dredist.tables.formats.logs.headers import JSON_OBJECT, LEVELS
from dredist.tables.formats.text.access import access_columns
from dredist.tables.formats.text.jsonl import object_columns
from dredist.tables.strings import Strings, as_mask, scattered
from dredist.tables.values.cells import blanked
from dredist.types import Integers

MOST_KEYS = 200
"""Where a stretch of a log has more keys than this, they are data, and only the common ones become columns."""

_USER = (
    r"(?i)(?:\b(?:password|publickey|none|pam|failures?|exceeded|login) for (?:(?:invalid |illegal )?user )?"
    r"|(?:^|[\s(\[,;])user(?:name)?(?:[=:] ?| ))[\"'(\[<]?(?P<user>[\w$][\w$.@\\-]*[\w$]|\w)(?P<key>=)?"
)
_ACTOR = r"^(?P<user>\S+) : .*USER="
_MAY_NAME_USER = r"(?i)\buser(name)?\b|(password|publickey|none|pam|failures?|exceeded|login|>) for "
# What follows "user" in a sentence, as against a name.
_NOT_NAMES = (
    "unknown from not is was has had does did to in on of for with and or by at request requests authentication "
    "session sessions login logged name id agent account data input defined found created deleted "
    "exists invalid illegal child"
)
_LEADING_LEVEL = rf"^(?:[\[<](?P<marked>(?i:{LEVELS}))[\]>]|(?P<said>(?i:{LEVELS})):|(?P<capitals>{LEVELS}) )"
_EXCEPTION = (
    r"(?s)^.*\n\s*(?:Caused by: )?(?P<name>[\w.$]*(?:Error|Exception|Interrupt|Throwable))(?::|\s*\n|\s*$)"
)
_METHOD = "(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|CONNECT|TRACE)"
_QUOTED_REQUEST = rf'"(?P<method>{_METHOD}) (?P<path>\S+) HTTP/[\d.]+"(?: (?P<status>[1-5]\d\d)\b)?'
_UNITS: dict[str, dict[str, float]] = {
    "duration_ms": {
        "ns": 1e-6,
        "us": 1e-3,
        "µs": 1e-3,
        "ms": 1,
        "s": 1e3,
        "sec": 1e3,
        "secs": 1e3,
        "seconds": 1e3,
    },
    "size_bytes": {
        "B": 1,
        "bytes": 1,
        "kB": 1e3,
        "KB": 1e3,
        "MB": 1e6,
        "GB": 1e9,
        "KiB": 2**10,
        "MiB": 2**20,
        "GiB": 2**30,
    },
}
_MEASURE = r"(?:^|[ (\[])(?P<number>\d+(?:\.\d+)?) ?(?P<unit>{})(?:$|[\s,.;:)\]])"
_ANY_MEASURE = _MEASURE.format("|".join(unit for units in _UNITS.values() for unit in units))

Columns = dict[str, pa.Array]


class Messages:
    """Each kind of value is looked for only in the messages whose form shows that they may hold it."""

    def __init__(self, messages: pa.StringArray, forms: pa.DictionaryArray) -> None:
        self._messages = messages
        self._forms = forms

    def addresses(self) -> pa.StringArray:
        from dredist.kernel.lines import first_addresses

        text, count = Strings.of(self._messages), len(self._messages)
        spans, bounds = np.zeros((count, 1, 2), np.int64), text.bounds.astype(np.int64)
        first_addresses(*text, spans)
        return cut(text.data, bounds[:-1], bounds[1:], np.arange(count), spans).to_arrow_or_null()

    def users(self) -> pa.StringArray | None:
        return self._in_forms_like(_MAY_NAME_USER, _users).get("user")

    def actors(self) -> pa.StringArray | None:
        """sudo names who ran the command first, and the user that it ran as in ``USER=``."""
        return self._in_forms_like(
            _ACTOR, lambda some: {"": pc.extract_regex(some, _ACTOR).flatten()[0]}
        ).get("")

    def exceptions(self) -> pa.StringArray | None:
        """The last one that a stack trace names: in Python what was raised, and in Java the root cause."""
        if not (Strings.of(self._messages).data == ord("\n")).any():
            return None
        rows = np.flatnonzero(as_mask(pc.match_substring(self._messages, "\n")))
        names = pc.struct_field(pc.extract_regex(self._messages.take(rows), _EXCEPTION), "name")
        return scattered(names, rows, len(self._messages))

    def measures(self) -> Columns:
        """The first duration and the first size. A unit tells such numbers from ports, counters and the like."""
        rows = np.flatnonzero(as_mask(pc.match_substring_regex(self._messages, _ANY_MEASURE)))
        some = self._messages.take(rows)
        found = {name: _measure(some, units) for name, units in _UNITS.items()} if len(rows) else {}
        return {
            name: scattered(c, rows, len(self._messages))
            for name, c in found.items()
            if c.null_count < len(c)
        }

    def levels(self) -> pa.StringArray:
        """For logs that have no place for a level, but start some messages with one."""
        found = pc.extract_regex(self._forms.dictionary, _LEADING_LEVEL).flatten()
        return pc.binary_join_element_wise(*found, "").take(self._forms.indices)

    def pairs(self) -> Columns:
        return self._in_forms_like("=<", pair_columns)

    def objects(self) -> Columns:
        return self._in_forms_like(f"^{JSON_OBJECT.pattern}", object_columns)

    def requests(self) -> Columns:
        return self._in_forms_like(r'\] "', access_columns)

    def quoted_requests(self) -> Columns:
        """Servers and proxies that follow no access-log format still quote the request, and then its status."""
        return self._in_forms_like(f'"{_METHOD} ', _quoted_requests)

    def _in_forms_like(self, pattern: str, parse: Callable[[pa.StringArray], Columns]) -> Columns:
        is_like = as_mask(pc.match_substring_regex(self._forms.dictionary, pattern))
        if not is_like.any():
            return {}
        rows, count = np.flatnonzero(is_like[self._forms.indices.to_numpy()]), len(self._messages)
        found = parse(self._messages if len(rows) == count else self._messages.take(rows))
        return {name: scattered(c, rows, count) for name, c in found.items() if c.null_count < len(c)}


def _measure(messages: pa.StringArray, units: dict[str, float]) -> pa.DoubleArray:
    numbers, names = pc.extract_regex(messages, _MEASURE.format("|".join(units))).flatten()
    factors = pa.array(list(units.values()), pa.float64()).take(pc.index_in(names, pa.array(list(units))))
    return pc.multiply(numbers.cast(pa.float64()), factors)


def _quoted_requests(messages: pa.StringArray) -> Columns:
    method, path, status = pc.extract_regex(messages, _QUOTED_REQUEST).flatten()
    return {"method": method, "path": path, "status": blanked(status, [""]).cast(pa.int64())}


def _users(messages: pa.StringArray) -> Columns:
    names, keys = pc.extract_regex(messages, _USER).flatten()
    return {"user": pc.if_else(pc.equal(keys, ""), blanked(names, _NOT_NAMES.split()), None)}


def pair_columns(messages: pa.StringArray) -> Columns:
    """A column for each key. Where a message repeats a key, its first value counts."""
    from dredist.kernel.lines import find_pairs

    text = Strings.of(messages)
    found = np.empty((np.count_nonzero(text.data == ord("=")), 5), np.int64)
    found = found[: find_pairs(*text, found)]
    rows = found[:, 0]
    keys = _between(text.data, found[:, 1], found[:, 2]).dictionary_encode()
    values = _between(text.data, found[:, 3], found[:, 4])
    if ord("\\") in text.data:
        values = pc.replace_substring_regex(values, r'\\(["\\])', r"\1")
    codes = keys.indices.to_numpy()
    counts, order = np.bincount(codes), np.argsort(codes, kind="stable")
    least = 1 if len(counts) <= MOST_KEYS else max(np.sort(counts)[-MOST_KEYS] + 1, len(messages) // 100)
    columns = {}
    for key, count, end in zip(keys.dictionary.to_pylist(), counts, np.cumsum(counts), strict=True):
        if count >= least:
            own = order[end - count : end]
            own = own[np.diff(rows[own], prepend=-1) > 0]
            columns[key] = scattered(values.take(own), rows[own], len(messages))
    return columns


def _between(data: Integers, starts: Integers, ends: Integers) -> pa.StringArray:
    whole, codes = np.array([[[0, -1]]]), np.zeros(len(starts), np.int64)
    return cut(data, starts.copy(), ends.copy(), codes, whole).to_arrow_or_null()
