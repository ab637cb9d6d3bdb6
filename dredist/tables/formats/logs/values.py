"""Columns cut from messages: addresses, users, ``key=value`` pairs, JSON and access-log lines."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.formats.logs.cutting import between
from dredist.tables.formats.logs.headers import JSON_OBJECT, LEVELS, Style
from dredist.tables.formats.text.access import access_columns
from dredist.tables.formats.text.jsonl import object_columns
from dredist.tables.formats.text.layout import count_byte
from dredist.tables.strings import Strings, as_mask, rewritten, scattered, stretches
from dredist.tables.templates.forms import Shortened, masked
from dredist.tables.templates.secret_words import without_secret_words
from dredist.tables.values.cells import blanked
from dredist.tables.values.columns import filled
from dredist.types import Integers, Mask

MOST_KEYS = 200
"""Where a stretch of a log has more keys than this, they are data, and only the common ones become columns."""

_USER = (
    r"(?i)(?:\b(?:password|publickey|none|pam|failures?|exceeded|login) for (?:(?:invalid |illegal )?user )?"
    r"|(?:^|[\s(\[,;])user(?:name)?(?:= ?|: | |(?P<colon>:)))[\"'(\[<]?(?P<user>[\w$][\w$.@\\-]*[\w$]|\w)(?P<key>=)?"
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
_LABEL = r"[_. -]?id[\"']? ?[:=] ?[\"']?"
_TRACE_ID = (
    rf"(?i)trace(?:{_LABEL}|parent[\"']? ?[:=] ?[\"']?00-)"
    r"(?P<trace>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{8,})(?:-(?P<parent>[0-9a-f]{16})-)?"
)
_SPAN_ID = rf"(?i)\b(?:otel)?span{_LABEL}(?P<span>[0-9a-f]{{8,}})"
NO_IDS = ["", "0", "0" * 16, "0" * 32]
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

Columns = dict[str, pa.Array]


class Messages:
    """Each kind of value is looked for only in the messages whose form shows that they may hold it."""

    def __init__(self, messages: pa.StringArray, style: Style) -> None:
        self._messages, self._folds = messages, style.reading_version > 2
        self._is_logfmt = self._folds and style.family == "pairs"
        self._short = Shortened.of(messages)
        self.forms = masked(self._short, folds=self._folds)
        if self._folds and not self._is_logfmt:
            self.forms, self._messages = without_secret_words(self.forms, messages)
        if self._messages is not messages:
            self._short = Shortened.of(self._messages)

    def addresses(self) -> pa.StringArray:
        from dredist.kernel.lines import first_addresses

        text, spans = Strings.of(self._messages), np.zeros((2, len(self._messages)), np.int32)
        first_addresses(*text, spans)
        return stretches(text.data, *spans).to_arrow_or_null()

    def users(self) -> pa.StringArray | None:
        return self._in_forms_like(_MAY_NAME_USER, _users).get("user")

    def actors(self) -> pa.StringArray | None:
        """sudo names who ran the command first, and the user that it ran as in ``USER=``."""
        return self._in_forms_like(
            _ACTOR, lambda some: {"": pc.extract_regex(some, _ACTOR).flatten()[0]}
        ).get("")

    def exceptions(self) -> pa.StringArray | None:
        """The last one that a stack trace names: in Python what was raised, and in Java the root cause."""
        if not count_byte(Strings.of(self._messages).data, ord("\n")):
            return None
        rows = np.flatnonzero(as_mask(pc.match_substring(self._messages, "\n")))
        names = pc.struct_field(pc.extract_regex(self._messages.take(rows), _EXCEPTION), "name")
        return scattered(names, rows, len(self._messages))

    def measures(self) -> Columns:
        """The first duration and the first size. A unit tells such numbers from ports, counters and the like."""
        from dredist.kernel.fields import find_measures

        short, data, columns = self._short, Strings.of(self._messages).data, {}
        found, (units, kinds, factors) = (
            np.full((len(_UNITS), len(short.coded.dictionary), 3), -1),
            _unit_arrays(),
        )
        find_measures(*Strings.of(short.coded.dictionary), units, kinds, found)
        for name, own in zip(_UNITS, found, strict=True):
            if (own >= 0).any():
                rows, starts, ends = short.located(own[:, :2])
                numbers, values = (
                    stretches(data, starts, ends).to_arrow(),
                    np.full(len(self._messages), np.nan),
                )
                scales = factors[own[:, 2]].take(filled(short.coded.indices, 0).take(rows))
                values[rows] = numbers.cast(pa.float64()).to_numpy() * scales
                columns[name] = pa.array(values, from_pandas=True)
        return columns

    def levels(self) -> pa.StringArray:
        """For logs that have no place for a level, but start some messages with one."""
        found = pc.extract_regex(self.forms.dictionary, _LEADING_LEVEL).flatten()
        return pc.binary_join_element_wise(*found, "").take(self.forms.indices)

    def pairs(self) -> Columns:
        if self._is_logfmt:
            return self._in_forms_like("=", logfmt_columns)
        is_like = as_mask(pc.match_substring(self.forms.dictionary, "=<"))
        if not is_like.any():
            return {}
        chosen = is_like[self.forms.indices.to_numpy()]
        found = self._plain_pairs(chosen) or pair_columns(self._messages, chosen, folds=self._folds)
        return {name: column for name, column in found.items() if column.null_count < len(column)}

    def _plain_pairs(self, chosen: Mask) -> Columns | None:
        """Looked for only in the distinct shortened messages, unless their digits may matter."""
        short, count = self._short, len(self._messages)
        if 4 * len(distinct := short.coded.dictionary) > count or short.coded.null_count:
            return None
        text, is_chosen = Strings.of(distinct), np.zeros(len(distinct), bool)
        is_chosen[short.coded.indices.to_numpy()[chosen]] = True
        found = _found_pairs(text, is_chosen, self._folds)
        keys, values = (between(text.data, found[:, k], found[:, k + 1]).to_arrow() for k in (1, 3))
        keys = keys.dictionary_encode()
        may_differ = pc.match_substring(keys.dictionary, "9"), pc.match_substring_regex(values, r"[(\[{\\]")
        if len(keys.dictionary) > MOST_KEYS or any(each.true_count for each in may_differ):
            return None
        data, columns = Strings.of(self._messages).data, {}
        for code, key in enumerate(keys.dictionary.to_pylist()):
            own, spans = found[keys.indices.to_numpy() == code], np.full((len(distinct), 2), -1)
            own = own[np.diff(own[:, 0], prepend=-1) > 0]
            spans[own[:, 0]] = own[:, 3:] - text.bounds[own[:, :1]]
            rows, starts, ends = short.located(spans)
            columns[key] = scattered(between(data, starts, ends).to_arrow_or_null(), rows, count)
        return columns

    def trace_ids(self) -> Columns:
        return self._in_forms_like(r"(?i)trace[_. -]?(id|parent)", trace_columns) if self._folds else {}

    def objects(self) -> Columns:
        return self._in_forms_like(f"^{JSON_OBJECT.pattern}", object_columns)

    def requests(self) -> Columns:
        return self._in_forms_like(r'\] "', access_columns)

    def quoted_requests(self) -> Columns:
        """Servers and proxies that follow no access-log format still quote the request, and then its status."""
        return self._in_forms_like(f'"{_METHOD} ', _quoted_requests)

    def _in_forms_like(self, pattern: str, parse: Callable[[pa.StringArray], Columns]) -> Columns:
        is_like = as_mask(pc.match_substring_regex(self.forms.dictionary, pattern))
        if not is_like.any():
            return {}
        rows, count = np.flatnonzero(is_like[self.forms.indices.to_numpy()]), len(self._messages)
        found = parse(self._messages if len(rows) == count else self._messages.take(rows))
        return {name: scattered(c, rows, count) for name, c in found.items() if c.null_count < len(c)}


@cache
def _unit_arrays() -> list[np.ndarray]:
    every = [
        (int.from_bytes(unit.encode()), kind, float(factor))
        for kind, units in enumerate(_UNITS.values())
        for unit, factor in units.items()
    ]
    return [np.array(each) for each in zip(*every, strict=True)]


def _quoted_requests(messages: pa.StringArray) -> Columns:
    method, path, status = pc.extract_regex(messages, _QUOTED_REQUEST).flatten()
    return {"method": method, "path": path, "status": blanked(status, [""]).cast(pa.int64())}


def _users(messages: pa.StringArray) -> Columns:
    colons, names, keys = pc.extract_regex(messages, _USER).flatten()
    is_password = pc.and_(pc.equal(colons, ":"), pc.match_substring(names, "@"))  # As in user:secret@host.
    is_name = pc.and_not(pc.equal(keys, ""), is_password)
    return {"user": pc.if_else(is_name, blanked(names, _NOT_NAMES.split()), None)}


def trace_columns(messages: pa.StringArray) -> Columns:
    traces, parents = pc.extract_regex(messages, _TRACE_ID).flatten()
    (spans,) = pc.extract_regex(messages, _SPAN_ID).flatten()
    ids = {"trace_id": traces, "span_id": pc.coalesce(spans, parents)}
    return {name: blanked(column, NO_IDS) for name, column in ids.items()}


def pair_columns(messages: pa.StringArray, chosen: Mask | None = None, *, folds: bool) -> Columns:
    """A column for each key among other words."""
    text, chosen = Strings.of(messages), np.ones(len(messages), bool) if chosen is None else chosen
    return _columns(text, _found_pairs(text, chosen, folds), r'\\(["\\])', int(chosen.sum()))


def _found_pairs(text: Strings, chosen: Mask, folds: bool) -> Integers:
    from dredist.kernel.pairs import find_pairs

    found = np.empty((count_byte(text.data, ord("=")), 5), np.int64)
    return found[: find_pairs(*text, chosen, folds, found)]


def logfmt_columns(messages: pa.StringArray, *, is_rfc_5424: bool = False) -> Columns:
    """A key alone is true in logfmt. In RFC 5424 it is the name of an element, and no column."""
    from dredist.kernel.pairs import find_logfmt

    text = Strings.of(messages)
    found = np.empty((np.count_nonzero((text.data <= 34) | (text.data == 39)) + len(messages), 5), np.int64)
    found = found[: find_logfmt(*text, found)]
    is_pair = found[:, 3] > 0
    if is_rfc_5424:
        return _columns(text, found[is_pair], r'\\(["\\\]])', len(messages))
    if not is_pair.all():  # A word that slipped out of an unquoted value could be a secret.
        words = between(text.data, found[:, 1], found[:, 2]).to_arrow()
        found = found[is_pair | as_mask(pc.match_substring_regex(words, "^[A-Za-z_][a-z_.-]{0,23}$"))]
    return _columns(text, found, r'\\(["\\/nrt]|u[0-9a-fA-F]{4}(?:\\ud[c-f][0-9a-f]{2})?)', len(messages))


def _unescaped(escape: re.Match[str]) -> str:
    return "]" if escape[1] == "]" else json.loads(f'"{escape[0]}"').encode(errors="replace").decode()


def _columns(text: Strings, found: Integers, escapes: str, searched: int) -> Columns:
    """Where a message repeats a key, its first value counts. Escapes count only within quotes."""
    rows, row_count = found[:, 0], len(text.bounds) - 1
    keys = between(text.data, found[:, 1], found[:, 2]).to_arrow().dictionary_encode()
    codes, has_escapes = keys.indices.to_numpy(), bool(count_byte(text.data, ord("\\")))
    counts = np.bincount(codes)
    order = np.argsort(codes.astype(np.min_scalar_type(len(counts))), kind="stable")
    least = 1 if len(counts) <= MOST_KEYS else max(np.sort(counts)[-MOST_KEYS] + 1, searched // 100)
    columns = {}
    for key, count, end in zip(keys.dictionary.to_pylist(), counts, np.cumsum(counts), strict=True):
        if count < least:
            continue
        own = order[end - count : end]
        own = own[np.diff(rows[own], prepend=-1) > 0]
        held, firsts = rows[own], found[own, 3]
        values = between(text.data, firsts, found[own, 4]).to_arrow_or_null()
        if has_escapes:
            is_escaped = as_mask(pc.match_substring(values, "\\")) & (text.data[firsts - 1] != ord("="))
            values = rewritten(values, is_escaped, partial(re.sub, escapes, _unescaped))
        if not firsts.all():
            values = pc.if_else(firsts == 0, "true", values)
        columns[key] = scattered(values, held, row_count)
    return columns
