"""A file's bytes, decompressed and in an encoding where a line feed is the byte 10."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Generator, Iterator
from typing import IO

import pyarrow as pa
from xopen import xopen

from dredist.errors import InputError
from dredist.tables.files import File
from dredist.tables.formats.text.layout import Layout
from dredist.tables.formats.text.live import changed, open_pinned

_FIRST_BLOCK, _LARGEST_BLOCK = 2**16, 2**20
_SKIPPABLE_FRAME = b"\x50\x2a\x4d\x18"
"""What pzstd writes first. xopen does not know it."""
_NOT_UTF_8 = "text that is not UTF-8 was read as Windows-1252; --encoding names another encoding"
_AS_WINDOWS = "dredist.windows-1252"
_SPLITTABLE_ENCODINGS = re.compile(r"utf-8|ascii|cp125\d|iso8859-\d+")


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_AS_WINDOWS, _as_windows)


def decompressed(raw: IO[bytes]) -> IO[bytes]:
    """The wrappers hide the file's name from xopen, so that the content alone decides."""
    stream = io.BufferedReader(pa.PythonFile(raw, "r"))
    return xopen(
        stream, "rb", threads=0, format="zst" if stream.peek(4).startswith(_SKIPPABLE_FRAME) else None
    )


def is_compressed(start: bytes) -> bool:
    with decompressed(io.BytesIO(start)) as content:
        return not isinstance(getattr(content, "raw", None), pa.PythonFile)


def can_split(layout: Layout) -> bool:
    """Whether reading can start in the middle of the file."""
    return not (layout.is_compressed or layout.ends_in_cr or _is_transcoded(layout) or layout.as_lines)


def _is_transcoded(layout: Layout) -> bool:
    return layout.encoding is not None and not _SPLITTABLE_ENCODINGS.fullmatch(layout.encoding)


def blocks(file: File, layout: Layout, start: int = 0) -> Generator[bytes, None, None]:
    """The file's content from an offset into that content."""
    try:
        if can_split(layout):
            yield from _plain(file, start)
        else:
            with open_pinned(file) as raw:
                content = _content(file, raw, layout)
                yield from _skip(layout.as_lines(file.name, content) if layout.as_lines else content, start)
    except (FileNotFoundError, PermissionError) as error:
        cause = "it is gone" if isinstance(error, FileNotFoundError) else "permission is denied"
        raise InputError(f"{file.name} cannot be read: {cause}.") from None
    except UnicodeError:
        raise InputError(
            f"{file.name} is not valid {layout.encoding} text. Name its encoding with --encoding."
        ) from None
    except Exception as error:  # Each decompressor has an error class of its own.
        if not layout.is_compressed or isinstance(
            error, InputError | MemoryError | ConnectionError | TimeoutError
        ):
            raise
        raise InputError(
            f"{file.name} cannot be decompressed: {error}. It may be cut short or still being written; copy it again."
        ) from None


def _plain(file: File, start: int) -> Iterator[bytes]:
    """A log may grow while it is read: every pass stops where the listing saw its end."""
    size = file.stop or file.size
    # If it is truncated meanwhile, the rest is in its copy.
    for _ in range(2):
        with open_pinned(file) as raw:
            if start:
                raw.seek(start)
            for block in _read(raw, size - start if size else None):
                yield block
                start += len(block)
        if start >= size or not file.fingerprint:
            return
    raise changed(file)


def _content(file: File, raw: IO[bytes], layout: Layout) -> Iterator[bytes]:
    content = _read(decompressed(raw), file.stop) if layout.is_compressed else _read(raw, file.size or None)
    if layout.encoding and _is_transcoded(layout):
        content = (text.encode() for text in codecs.iterdecode(content, layout.encoding, "replace"))
    if layout.ends_in_cr:
        content = (block.replace(b"\r", b"\n") for block in content)
    return content


def _read(raw: IO[bytes], left: int | None) -> Iterator[bytes]:
    size = _FIRST_BLOCK
    while block := raw.read(size if left is None else max(min(size, left), 0)):
        yield block
        left = None if left is None else left - len(block)
        size = min(size * 4, _LARGEST_BLOCK)


def _skip(content: Iterator[bytes], count: int) -> Iterator[bytes]:
    for block in content:
        if count < len(block):
            yield block[count:]
        count = max(count - len(block), 0)


def to_utf8(data: bytes, layout: Layout) -> tuple[bytes, list[str]]:
    """Whole lines as valid UTF-8, and a note if some bytes were not in the file's encoding."""
    if data.isascii():
        return data, []
    encoding = "utf-8" if _is_transcoded(layout) else layout.encoding or "utf-8"
    text = data.decode(encoding, "replace" if layout.encoding else _AS_WINDOWS).encode()
    if layout.encoding and "\ufffd".encode() in text:
        return text, [f"bytes that are not valid {layout.encoding} were read as U+FFFD; check --encoding"]
    return text, [_NOT_UTF_8] * (text != data and not layout.encoding)


class Buffer:
    """Lets a parser look ahead in a stream of blocks."""

    def __init__(self, source: Iterator[bytes]) -> None:
        self._source = source
        self.data = b""
        self.at_end = False

    def fill(self, size: int) -> None:
        """Hold more than this many bytes, or all that are left."""
        parts, held = [self.data], len(self.data)
        while held <= size and not self.at_end:
            block = next(self._source, None)
            self.at_end = block is None
            parts.append(block or b"")
            held += len(parts[-1])
        self.data = b"".join(parts)

    def drop(self, size: int) -> None:
        self.data = self.data[size:]

    def drop_until(self, pattern: bytes) -> int:
        """Drop all before the first match, or all that there is, and tell how much that was."""
        dropped = 0
        while not (found := re.search(pattern, self.data)) and not self.at_end:
            dropped, self.data = dropped + len(self.data), b""
            self.fill(0)
        size = found.start() if found else len(self.data)
        self.drop(size)
        return dropped + size
