"""Standard output and error that outlast their reader, so that `| head` changes no exit code."""

from __future__ import annotations

import io
import sys
from typing import Any


class _Forgiving(io.FileIO):
    def write(self, content: Any, /) -> int:
        try:
            return super().write(content)
        except BrokenPipeError:
            return len(content)


def forgive_closed_pipes() -> None:
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is not None and stream is getattr(sys, f"__{name}__"):
            raw = _Forgiving(stream.fileno(), "w", closefd=False)
            # A name that the terminal's encoding lacks must not fail a finished job.
            text = io.TextIOWrapper(
                io.BufferedWriter(raw), stream.encoding, "backslashreplace", line_buffering=True
            )
            setattr(sys, name, text)
