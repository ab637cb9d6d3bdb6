"""Columns that the user cuts from each message, with ``--field NAME=REGEX``."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc

from dredist.errors import InputError
from dredist.redaction import redact, redact_value
from dredist.tables.formats.text.layout import Chunk, Layout, Parser, Window
from dredist.tables.formats.text.stream import to_utf8
from dredist.tables.redaction import is_secret, redact_column
from dredist.tables.strings import lines_of, loosely_typed
from dredist.tables.values.cells import blanked
from dredist.tables.values.spelling import shorten

Fields = tuple[tuple[str, str], ...]
"""Each column's name, and an RE2 pattern whose first group is its value."""

_MESSAGES = ("message", "msg", "log")
_MOST_FIELDS, _LONGEST_PATTERN = 100, 2000
# Arrow wants a name for each group. An opening bracket that is escaped, quoted or in a class opens none.
_TOKEN = re.compile(
    r"(?s)\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*+\]|(?P<group>\((?:\?P?<\w+>|(?!\?)))"
)


def compile_fields(fields: Mapping[str, str | re.Pattern[str]] | None) -> Fields:
    """Refuse what RE2 cannot run. What it can run takes time in proportion to the text."""
    if fields is not None and (not isinstance(fields, Mapping) or len(fields) > _MOST_FIELDS):
        raise InputError(
            f"`fields` takes up to {_MOST_FIELDS} names and patterns, as in {{'block': r'blk_-?\\d+'}}."
        )
    return tuple((str(name), _compiled(str(name), pattern)) for name, pattern in (fields or {}).items())


def _compiled(name: str, given: str | re.Pattern[str]) -> str:
    import re2

    pattern = given
    if isinstance(given, re.Pattern):
        pattern = f"(?i){given.pattern}" if given.flags & re.IGNORECASE else given.pattern
    if not name.strip() or name.lower() in ("message", "template"):
        raise InputError(
            f"A field cannot be named {name!r}. Give it another name, as in --field block='blk_-?\\d+'."
        )
    if not isinstance(pattern, str) or not 0 < len(pattern) <= _LONGEST_PATTERN:
        raise InputError(
            f"The pattern for the field {name!r} must be text of 1 to {_LONGEST_PATTERN:,} characters."
        )
    if r"\C" in (token[0] for token in _TOKEN.finditer(pattern)):
        raise InputError(
            f"The pattern for the field {name!r} has \\C, which can cut a character in two. Use a dot."
        )
    options = re2.Options()
    options.log_errors = False
    try:
        groups = re2.compile(pattern, options).groups
    except (re2.error, UnicodeError) as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise InputError(
            f"The pattern for the field {name!r} is not valid: {shorten(str(cause))} in {shorten(pattern)}. "
            "Patterns follow RE2, which has no look-around and no back-references."
        ) from None
    numbers = count()
    named = _TOKEN.sub(lambda token: f"(?P<g{next(numbers)}>" if token["group"] else token[0], pattern)
    closed = named + r"\E" * (named.rfind(r"\Q") > named.rfind(r"\E"))
    return named if groups else f"(?P<g0>{closed})"


def cut_field(text: pa.Array, pattern: str) -> pa.StringArray:
    """The first group that matched something; null where none did."""
    return pc.coalesce(*(blanked(group, [""]) for group in pc.extract_regex(text, pattern).flatten()))


def _masked_as_in(messages: pa.StringArray, column: pa.StringArray) -> pa.StringArray:
    """A secret that is cut out has lost its key, so nothing would tell later what it is."""
    values = [
        redact_value(cut, "token") if cut and cut not in shown and redact(cut) == cut else cut
        for shown, cut in zip(messages.to_pylist(), column.to_pylist(), strict=True)
    ]
    return pa.array(values, pa.string())


class WithFields(Parser):
    """Any format's parser, with the fields cut from each row's message, or from its line if it has none."""

    def __init__(self, parser: Parser, layout: Layout) -> None:
        self._parser, self._layout = parser, layout

    def layout_now(self) -> Layout | None:
        return self._parser.layout_now()

    def first_record(self, window: Window) -> int:
        return self._parser.first_record(window)

    def take(self, window: Window) -> tuple[list[Chunk], int]:
        chunks, used = self._parser.take(window)
        for chunk in (chunk for chunk in chunks if len(chunk.lines)):
            text = self._text(chunk, window)
            shown = redact_column("", text) if self._layout.reading_version > 2 else text
            for name, pattern in self._layout.fields:
                column = cut_field(text, pattern)
                if shown is not text and not is_secret(name):
                    column = _masked_as_in(shown, column)
                kept = [other for other in chunk.table.column_names if other.casefold() != name.casefold()]
                table, about = chunk.table.select(kept), loosely_typed(name, column)
                chunk.table = (
                    table.append_column(about, column) if kept else pa.table([column], pa.schema([about]))
                )
        return chunks, used

    def _text(self, chunk: Chunk, window: Window) -> pa.StringArray:
        texts = {about.name.lower(): about.name for about in chunk.table.schema if about.type == pa.string()}
        if name := next((texts[name] for name in _MESSAGES if name in texts), None):
            return chunk.table[name].combine_chunks()
        return pc.utf8_rtrim(lines_of(to_utf8(window.data, self._layout)[0]).take(chunk.lines), "\r\n")
