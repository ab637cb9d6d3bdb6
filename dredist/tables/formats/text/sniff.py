"""A file's compression, encoding and format, from its first bytes."""

from __future__ import annotations

import codecs
import re
from dataclasses import replace

from dredist.errors import InputError
from dredist.tables.files import File
from dredist.tables.formats.registry import formats
from dredist.tables.formats.text.head import Head
from dredist.tables.formats.text.layout import Layout
from dredist.tables.formats.text.options import TextOptions
from dredist.tables.formats.text.stream import compression_of

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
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


def sniff(file: File, options: TextOptions) -> Layout | None:
    """``None`` for a file that holds nothing."""
    head = Head(file, Layout(reading_version=options.reading_version), options)
    if compression := compression_of(head.start):
        head = head.with_layout(compression=compression)
    _refuse_other_formats(file.name, head.start, options)
    if encoding := _encoding(head.start, options):
        head = head.with_layout(encoding=encoding)
    _refuse_binary(file.name, head.start)
    if b"\r" in head.start[:-1] and b"\n" not in head.start:
        head = head.with_layout(ends_in_cr=True)
    if head.start.startswith(codecs.BOM_UTF8):
        head = head.with_layout(offset=len(codecs.BOM_UTF8))
    if not head.start.strip() and not b"".join(head.lines).strip():
        return None
    allowed = [each for each in formats() if options.format in (None, *each.flags)]
    format = next((each for each in allowed if each.recognises(head)), allowed[-1])
    return replace(format.layout(head), format=format.name, fields=options.fields)


def _refuse_other_formats(name: str, head: bytes, options: TextOptions) -> None:
    for magic, what in _OTHER_FORMATS.items():
        if not options.format and re.match(magic, head):
            raise InputError(f"{name} is {what}.")


def _encoding(head: bytes, options: TextOptions) -> str | None:
    """A byte-order mark outranks the option, which may be meant for the other files."""
    if head.startswith(codecs.BOM_UTF8):
        return None
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[:2000:2].count(0), head[1:2000:2].count(0)
    is_wide = max(even, odd) > len(head[:2000]) / 4 and min(even, odd) * 10 < max(even, odd)
    if is_wide and options.encoding in (None, "utf-16"):
        return "utf-16-be" if even > odd else "utf-16-le"
    return options.encoding


def _refuse_binary(name: str, head: bytes) -> None:
    controls = len(head) - len(head.translate(None, _CONTROLS))
    starts_with_nul = re.match(rb"\0|[^\n\0]{0,256}\0+[^\0\r\n,;\t]", head)
    if controls > max(1, len(head) / 50) or starts_with_nul:
        raise InputError(
            f"{name} is a binary file of no known format. dredist reads Parquet, Arrow, Zarr, CSV, "
            "JSON and text logs. If it is text, name its --encoding."
        )
