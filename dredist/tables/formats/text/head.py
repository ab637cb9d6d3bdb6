"""The start of a text file, from which its format and layout are judged."""

from __future__ import annotations

import re
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property

from dredist.errors import InputError
from dredist.tables.files import File
from dredist.tables.formats.text.layout import LINE_TOO_LONG, MAX_LINE_BYTES, Layout
from dredist.tables.formats.text.stream import Buffer, blocks
from dredist.tables.options import TextOptions

HEAD_BYTES = 2**15
_HEAD_LINES = 30


@dataclass(frozen=True)
class Head:
    file: File
    layout: Layout
    """What is known so far: the compression, the encoding and the line ends."""
    options: TextOptions
    siblings: tuple[Layout, ...] = ()
    """Layouts of the table's other files. A format may adopt one that fits, rather than learn it again."""

    @property
    def name(self) -> str:
        return self.file.name

    def with_layout(self, **changes: object) -> Head:
        return replace(self, layout=replace(self.layout, **changes))  # type: ignore[arg-type]

    @cached_property
    def start(self) -> bytes:
        """At least the first 32 KiB. They may end within a line."""
        with closing(blocks(self.file, self.layout, self.layout.offset)) as source:
            buffer = Buffer(source)
            buffer.fill(HEAD_BYTES)
        return buffer.data

    @cached_property
    def lines(self) -> list[bytes]:
        """The whole lines among those bytes, and at least the first 30, with their line ends."""
        data = self.start if len(self.start) <= HEAD_BYTES else self._whole_lines()
        return re.findall(rb"[^\n]*\n|[^\n]+", data)

    def _whole_lines(self) -> bytes:
        wanted = _HEAD_LINES + (self.options.header or 0)
        with closing(blocks(self.file, self.layout, self.layout.offset)) as source:
            buffer = Buffer(source)
            buffer.fill(HEAD_BYTES)
            while not buffer.at_end and len(buffer.data) <= MAX_LINE_BYTES:
                if buffer.data.count(b"\n") >= wanted and buffer.data.strip():
                    break
                buffer.fill(2 * len(buffer.data))
        if buffer.at_end:
            return buffer.data
        whole = buffer.data[: buffer.data.rfind(b"\n") + 1]
        if not whole.strip():
            raise InputError(
                f"{self.name}, line {len(whole.splitlines()) + 1}: {LINE_TOO_LONG}. Put each row on a line."
            )
        return whole
