"""What Zeek's and W3C logs share: ``#`` lines name the fields, and may come again anywhere."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from dredist.tables.formats.text.layout import BadLine, Chunk, Layout, Parser, count_lines


class HeadedParser(Parser):
    def __init__(self, layout: Layout, width: int) -> None:
        self._layout, self._width = layout, width

    def _strings(self, data: bytes) -> pa.Table:
        """Lines that all have the right number of fields."""
        raise NotImplementedError

    def _check_header(self, line: int, raw: bytes) -> None:
        """Called for each line that starts with ``#``."""

    def _count_fields(self, raw: bytes) -> int:
        return raw.count(self._layout.separator.encode()) + 1

    def _rows(self, data: bytes) -> Chunk:
        return self._as_it_stands(data) or self._vetted(data)

    def _as_it_stands(self, data: bytes) -> Chunk | None:
        if data.startswith(b"#") or (b"#" in data and b"\n#" in data):
            return None
        try:
            table = self._strings(data)
        except pa.ArrowInvalid:
            return None
        return Chunk(table, np.arange(len(table))) if len(table) == count_lines(data) else None

    def _vetted(self, data: bytes) -> Chunk:
        rows, lines, bad = [b""], [], []
        for line, raw in enumerate(data.split(b"\n")):
            raw = raw.rstrip(b"\r")
            if raw.startswith(b"#"):
                self._check_header(line, raw)
            elif not raw.strip():
                continue
            elif (fields := self._count_fields(raw)) != self._width:
                bad.append(BadLine.of(line, raw, f"it has {fields} fields instead of {self._width}"))
            else:
                rows.append(raw.replace(b"\r", b"\\x0d"))
                lines.append(line)
        return Chunk(self._strings(b"\n".join(rows)), np.array(lines, np.intp), bad)
