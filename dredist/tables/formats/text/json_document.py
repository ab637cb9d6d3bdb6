"""A JSON array of objects, or a series of indented objects, read as JSON Lines."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from dredist.errors import InputError
from dredist.tables.formats.registry import Format, format_named
from dredist.tables.formats.text.head import Head
from dredist.tables.formats.text.layout import Layout, Parser

MAX_DOCUMENT_BYTES = 2**26
_AS_FOUND = "surrogateescape"
"""Bytes that are not UTF-8 pass through, and are decoded as in any other file."""


class JsonDocument(Format):
    name = "json-document"
    rank = 5  # The others ask for lines, and a document may be one line beyond their limit.
    flags = ("jsonl", "json", "ndjson")
    unit = "record"
    rewrites = True
    nests = True

    def recognises(self, head: Head) -> bool:
        opening = rb'\s*(?:\[\s*(?:\{\s*["}]|\]\s*\Z)|\{[ \t]*[\r\n]\s*")'
        return not head.options.separator and bool(re.match(opening, head.start))

    def layout(self, head: Head) -> Layout:
        return head.with_layout(offset=0).layout

    def parser(self, layout: Layout) -> Parser:
        return format_named("jsonl").parser(layout)

    def records_of(self, value: object) -> list[object]:
        return value if isinstance(value, list) else [value]

    def as_lines(self, name: str, content: Iterator[bytes]) -> Iterator[bytes]:
        document = bytearray()
        for block in content:
            document += block
            if len(document) > MAX_DOCUMENT_BYTES:
                raise InputError(
                    f"{name} is a JSON document of over {MAX_DOCUMENT_BYTES >> 20} MiB. "
                    "Write it with one object a line, for example with: jq -c '.[]'"
                )
        text = document.decode(errors=_AS_FOUND).lstrip("\ufeff")
        decoder, position, visible = json.JSONDecoder(), 0, re.compile(r"\S")
        while found := visible.search(text, position):
            try:
                value, position = decoder.raw_decode(text, found.start())
                for record in self.records_of(value):
                    yield json.dumps(record, ensure_ascii=False).encode(errors=_AS_FOUND) + b"\n"
            except ValueError as error:
                raise InputError(f"{name} is not valid JSON: {error}. Mend it there.") from None
            except RecursionError:
                raise InputError(f"{name} is nested too deeply. Flatten its records.") from None


FORMATS = (JsonDocument(),)
