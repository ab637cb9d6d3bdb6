"""A JSON array of objects, or a series of indented objects, read as JSON Lines."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from dredist.errors import InputError
from dredist.tables.formats.text.format import TextFormat, format_named
from dredist.tables.formats.text.head import Head
from dredist.tables.formats.text.layout import Layout, Parser

MAX_DOCUMENT_BYTES = 2**26
_AS_FOUND = "surrogateescape"
"""Bytes that are not UTF-8 pass through, and are decoded as in any other file."""
_LONE_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")
_REMARKS = r"(?:\s|(?://|#|```).*)*+"
"""What may stand around a document: spaces, comments and Markdown's fences."""
_VISIBLE, _VALUE_START = re.compile(_REMARKS + r"(?=\S)"), re.compile(r"[^\s,:]")
_DECODER = json.JSONDecoder()


class JsonDocument(TextFormat):
    name = "json-document"
    rank = 5  # The others ask for lines, and a document may be one line beyond their limit.
    flags: tuple[str, ...] = ("jsonl", "json", "ndjson")
    unit = "record"
    nests = has_optional_fields = True

    def recognises(self, head: Head) -> bool:
        opening = rb'(?:\[\s*(?:\{\s*["}]|\]\s*\Z)|\{[ \t]*[\r\n]\s*")'
        return not head.options.separator and bool(re.match(_REMARKS.encode() + opening, head.start))

    def layout(self, head: Head) -> Layout:
        return head.with_layout(offset=0, as_lines=self.as_lines).layout

    def parser(self, layout: Layout) -> Parser:
        return format_named("jsonl").parser(layout)

    def records_of(self, value: object) -> list[object]:
        return value if isinstance(value, list) else [value]

    def as_lines(self, name: str, content: Iterator[bytes]) -> Iterator[bytes]:
        for _, value in _values(name, _text(name, content)):
            for record in self.records_of(value):
                # Half of a surrogate pair, which JSON may spell, has no bytes.
                line = _LONE_SURROGATE.sub("?", json.dumps(record, ensure_ascii=False))
                yield line.encode(errors=_AS_FOUND) + b"\n"

    def originals(self, name: str, content: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
        text, line, counted = _text(name, content), 1, 0
        for position, value in _values(name, text):
            records = self.records_of(value)
            if records and records[0] is not value:
                position = _list_of(records, text, position)
            for _ in records:
                start = _next_value(text, position)
                position = _DECODER.raw_decode(text, start)[1]
                line, counted = line + text.count("\n", counted, start), start
                yield line, text[start:position].encode(errors=_AS_FOUND)


FORMATS = (JsonDocument(),)


def _text(name: str, content: Iterator[bytes]) -> str:
    document = bytearray()
    for block in content:
        document += block
        if len(document) > MAX_DOCUMENT_BYTES:
            raise InputError(
                f"{name} is a JSON document of over {MAX_DOCUMENT_BYTES >> 20} MiB. "
                "Write it with one object a line, for example with: jq -c '.[]'"
            )
    return document.decode(errors=_AS_FOUND).lstrip("\ufeff")


def _values(name: str, text: str) -> Iterator[tuple[int, object]]:
    """Each value at the top, with where it starts."""
    position = 0
    try:
        while found := _VISIBLE.match(text, position):
            value, position = _DECODER.raw_decode(text, found.end())
            yield found.end(), value
    except ValueError as error:
        raise InputError(f"{name} is not valid JSON: {error}. Mend it there.") from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply. Flatten its records.") from None


def _list_of(records: list[object], text: str, start: int) -> int:
    """Just inside the list that holds these records: the value at ``start``, or one of its fields."""
    position = start if text[start] == "[" else start + 1
    while True:
        position = _next_value(text, position)
        value, end = _DECODER.raw_decode(text, position)
        if value == records:
            return position + 1
        position = end


def _next_value(text: str, position: int) -> int:
    return next(_VALUE_START.finditer(text, position)).start()
