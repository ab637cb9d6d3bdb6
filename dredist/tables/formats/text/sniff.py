"""A file's compression, encoding and format, from its first bytes."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from dredist.errors import InputError
from dredist.tables.files import File
from dredist.tables.formats.text.format import text_formats
from dredist.tables.formats.text.head import Head
from dredist.tables.formats.text.layout import Layout
from dredist.tables.formats.text.live import pinned
from dredist.tables.formats.text.stream import blocks, can_split, is_compressed
from dredist.tables.options import TextOptions

_OTHER_FORMATS = {
    rb"PK\x03\x04": "a ZIP archive or an Excel workbook. Unpack it, or save the sheet as CSV",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    rb"PAR1\x15|ARROW1\0": "Parquet or Arrow. Decompress it if need be, and keep it apart from text files",
    rb"\x93NUMPY": "a NumPy file. Load it, and pass the array",
    rb"SQLite format 3": "an SQLite database. Export the table as CSV or Parquet",
    rb"Obj\x01": "an Avro file. Convert it to Parquet",
    rb"%PDF-": "a PDF document, not a table",
    rb"(?s).{257}ustar[ \0]": "a tar archive. Unpack it",
    rb"(?i)\s*<(?:\?xml|!doctype|html[ >])": "HTML or XML, not a table. Export it as CSV or JSON Lines",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch its content with git lfs pull",
}
_CONTROLS = bytes([*range(2, 8), *range(14, 26), 28, 29, 30])


def sniff_all(files: Sequence[File], options: TextOptions) -> list[tuple[File, Layout | None]]:
    """Each file as it stands now, with its layout. The largest goes first, as it shows the most of a shared one."""
    layouts: dict[int, Layout | None] = {}
    for place in sorted(range(len(files)), key=lambda place: -files[place].size):
        layouts[place] = sniff(files[place], options, tuple(filter(None, layouts.values())))
    return [
        (pinned(file, has_plain_lines=can_split(layout)), layout)
        if (layout := layouts[place])
        else (file, None)
        for place, file in enumerate(files)
    ]


def sniff(file: File, options: TextOptions, siblings: tuple[Layout, ...] = ()) -> Layout | None:
    """``None`` for a file that holds nothing."""
    head = Head(file, Layout(reading_version=options.reading_version), options, siblings)
    if is_compressed(head.start):
        head = head.with_layout(is_compressed=True)
    _refuse_other_formats(file.name, head.start, options)
    if head.start.startswith(bytes(4)):
        head = head.with_layout(offset=_leading_zeros(head))
    # A byte-order mark or the zero bytes of wide text outrank the option, which may be meant for other files.
    found = json.detect_encoding(head.start)
    if encoding := {"utf-8": options.encoding, "utf-8-sig": None}.get(found, found):
        head = head.with_layout(encoding=encoding)
    _refuse_binary(file.name, head.start, is_wide=found.endswith(("-le", "-be")))
    if _ends_in_cr(head.start):
        head = head.with_layout(ends_in_cr=True)
    if head.start.startswith(codecs.BOM_UTF8):
        head = head.with_layout(offset=head.layout.offset + len(codecs.BOM_UTF8))
    if not head.start.strip() and not b"".join(head.lines).strip():
        return None
    allowed = [each for each in text_formats() if options.format in (None, *each.flags)]
    format = next((each for each in allowed if each.recognises(head)), allowed[-1])
    return replace(format.layout(head), format=format.name, fields=options.fields)


def _refuse_other_formats(name: str, head: bytes, options: TextOptions) -> None:
    for magic, what in _OTHER_FORMATS.items():
        if not options.format and re.match(magic, head):
            raise InputError(f"{name} is {what}.")


def _leading_zeros(head: Head) -> int:
    """After ``copytruncate``, a log starts with as many zero bytes as it was long."""
    count = 0
    with closing(blocks(head.file, head.layout)) as source:
        for block in source:
            if rest := block.lstrip(b"\0"):
                return count + len(block) - len(rest)
            count += len(block)
    return count


def _ends_in_cr(start: bytes) -> bool:
    """As on old Macs. Such a file may still have line feeds: within quotes, or one that an editor put last."""
    if b"\r" not in start:
        return False
    ends = re.findall(rb"\r+\n?|\n", start.removesuffix(b"\r"))
    lone = sum(not end.endswith(b"\n") for end in ends)
    return bool(ends) and not ends[0].endswith(b"\n") and lone * 2 >= len(ends)


def _refuse_binary(name: str, head: bytes, *, is_wide: bool) -> None:
    controls = len(head) - len(head.translate(None, _CONTROLS))
    starts_with_nul = re.match(rb"\0|[^\n\0]{0,256}\0+[^\0\r\n,;\t]", head)
    if controls > max(1, len(head) / 50) or starts_with_nul or (is_wide and not re.search(rb"[\r\n]", head)):
        raise InputError(
            f"{name} is a binary file of no known format. dredist reads Parquet, Arrow, Zarr, CSV, "
            "JSON and text logs. If it is text, name its --encoding."
        )
