"""JSON whose records sit in one array under one key, as CloudTrail's do under ``Records``."""

from __future__ import annotations

import json
import re
from contextlib import closing
from dataclasses import replace

from dredist.tables.formats.text.head import Head
from dredist.tables.formats.text.json_document import MAX_DOCUMENT_BYTES, JsonDocument
from dredist.tables.formats.text.layout import Layout
from dredist.tables.formats.text.stream import Buffer, blocks

_USUAL_KEYS = frozenset(
    {"records", "events", "logevents", "logs", "entries", "results", "rows", "data", "value"}
)
_MANY_RECORDS = 100
_CLOUDTRAIL = re.compile(rb'\s*\{\s*"Records"\s*:\s*\[\s*[{\]]')
_MAY_HOLD_RECORDS = re.compile(rb'"\s*:\s*\[\s*\{')


def _records_key(value: object) -> str | None:
    """The key of an object's longest list of objects."""
    if not isinstance(value, dict):
        return None
    lists = [
        key for key, item in value.items() if isinstance(item, list) and item and isinstance(item[0], dict)
    ]
    return max(lists, key=lambda key: len(value[key]), default=None)


class JsonRecords(JsonDocument):
    name = "json-records"
    rank = 4

    def recognises(self, head: Head) -> bool:
        """An order with a list of its items is one record. So the list must be alone, long, or named as such."""
        if head.options.reading_version == 1 or head.options.separator:
            return False
        if _CLOUDTRAIL.match(head.start):
            return True
        if not re.match(rb"\s*\{", head.start) or not _MAY_HOLD_RECORDS.search(head.start):
            return False
        first, is_whole_file = _first_value(head)
        if not isinstance(first, dict) or (key := _records_key(first)) is None:
            return False
        is_named = key.lower() in _USUAL_KEYS
        if not is_whole_file:
            return len(first) == 1 and is_named
        return len(first) == 1 or is_named or len(first[key]) >= _MANY_RECORDS

    def layout(self, head: Head) -> Layout:
        note = "the rows are the objects in the document's list, and what stands beside that list is not read"
        return replace(super().layout(head), notes=() if _CLOUDTRAIL.match(head.start) else (note,))

    def records_of(self, value: object) -> list[object]:
        key = _records_key(value)
        if not isinstance(value, dict):
            return super().records_of(value)
        return value[key] if key is not None else [] if [] in value.values() else [value]


def _first_value(head: Head) -> tuple[object, bool]:
    """The file's first JSON value, and whether nothing follows it."""
    with closing(blocks(head.file, head.layout, head.layout.offset)) as source:
        buffer = Buffer(source)
        while not buffer.at_end and len(buffer.data) <= MAX_DOCUMENT_BYTES:
            buffer.fill(8 * len(buffer.data) + 1)
            text = buffer.data.decode(errors="replace").lstrip()
            try:
                value, end = json.JSONDecoder().raw_decode(text)
            except (ValueError, RecursionError):
                if re.search(r"\}\r?\n\{", text):  # JSON Lines, whose first line is malformed.
                    break
                continue
            if text[end:].strip() or buffer.at_end:
                return value, not text[end:].strip()
    return None, False


FORMATS = (JsonRecords(),)
