"""A file's bytes, decompressed and in an encoding where a line feed is the byte 10."""

from __future__ import annotations

import codecs
import lzma
import re
from collections.abc import Generator, Iterator
from typing import IO

import pyarrow as pa

from dredist.errors import InputError
from dredist.tables.files import File
from dredist.tables.formats.registry import format_named
from dredist.tables.formats.text.layout import Layout

_FIRST_BLOCK, _LARGEST_BLOCK = 2**16, 2**18
_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bz2": rb"BZh[1-9](?:1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\x00",
}
_SPLITTABLE_ENCODINGS = re.compile(r"utf-8|ascii|cp125\d|iso8859-\d+")


def compression_of(head: bytes) -> str | None:
    return next((name for name, magic in _COMPRESSIONS.items() if re.match(magic, head)), None)


def can_split(layout: Layout) -> bool:
    """Whether reading can start in the middle of the file."""
    return not (layout.compression or layout.ends_in_cr or _is_transcoded(layout) or _is_rewritten(layout))


def _is_rewritten(layout: Layout) -> bool:
    return format_named(layout.format).rewrites


def _is_transcoded(layout: Layout) -> bool:
    return layout.encoding is not None and not _SPLITTABLE_ENCODINGS.fullmatch(layout.encoding)


def blocks(file: File, layout: Layout, start: int = 0) -> Generator[bytes, None, None]:
    """The file's content from an offset into that content."""
    try:
        with file.open() as raw:
            if can_split(layout):
                if start:
                    raw.seek(start)
                # A log may grow while it is read: every pass stops where the listing saw its end.
                yield from _read(raw, file.size - start if file.size else None)
            else:
                yield from _skip(_content(file, raw, layout), start)
    except (OSError, EOFError, lzma.LZMAError, pa.ArrowInvalid) as error:
        if layout.compression:
            raise InputError(
                f"{file.name} cannot be decompressed as {layout.compression}: {error}. "
                "It may be cut short or still being written; copy it again."
            ) from None
        if isinstance(error, FileNotFoundError | PermissionError):
            cause = "it is gone" if isinstance(error, FileNotFoundError) else "permission is denied"
            raise InputError(f"{file.name} cannot be read: {cause}.") from None
        raise
    except UnicodeError:
        raise InputError(
            f"{file.name} is not valid {layout.encoding} text. Name its encoding with --encoding."
        ) from None


def _content(file: File, raw: IO[bytes], layout: Layout) -> Iterator[bytes]:
    if layout.compression == "xz":
        raw = lzma.LZMAFile(raw)  # noqa: SIM115 (it holds nothing but the caller's file)
    elif layout.compression:
        raw = pa.CompressedInputStream(raw, layout.compression)
    content = _read(raw, None if layout.compression else file.size or None)
    if layout.encoding and _is_transcoded(layout):
        content = (text.encode() for text in codecs.iterdecode(content, layout.encoding))
    if layout.ends_in_cr:
        content = (block.replace(b"\r", b"\n") for block in content)
    return format_named(layout.format).as_lines(file.name, content)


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
    """Whole lines as valid UTF-8, and a note if that took a guess."""
    if data.isascii() or _is_transcoded(layout):
        return data, []
    try:
        text = data.decode(layout.encoding or "utf-8")
    except UnicodeDecodeError:
        if layout.encoding:
            note = f"bytes that are not valid {layout.encoding} were read as U+FFFD; check --encoding"
            return data.decode(layout.encoding, "replace").encode(), [note]
        note = "text that is not UTF-8 was read as Windows-1252; --encoding names another encoding"
        return b"\n".join(map(_western_line, data.split(b"\n"))), [note]
    return (text.encode() if layout.encoding else data), []


def _western_line(line: bytes) -> bytes:
    try:
        line.decode()
    except UnicodeDecodeError:
        return line.decode("cp1252", "replace").encode()
    return line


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
