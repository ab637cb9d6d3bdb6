"""A file's compression, encoding and format, from its first bytes."""

from __future__ import annotations

import codecs
import re
from contextlib import closing
from dataclasses import replace

from dredist.errors import InputError
from dredist.tables.files import File
from dredist.tables.formats.text.access import sniff_access
from dredist.tables.formats.text.dialect import sniff_delimited
from dredist.tables.formats.text.layout import MAX_LINE_BYTES, Layout
from dredist.tables.formats.text.options import TextOptions
from dredist.tables.formats.text.stream import Buffer, blocks, compression_of
from dredist.tables.formats.text.zeek import sniff_zeek

LINE_TOO_LONG = (
    f"it is over {MAX_LINE_BYTES >> 20} MiB long, which is the limit. Check that the file has one row a line"
)
_HEAD_BYTES = 2**15
_HEAD_LINES = 30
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
    layout = Layout()
    head = _head(file, layout, lines=0)
    if compression := compression_of(head):
        layout = replace(layout, compression=compression)
        head = _head(file, layout, lines=0)
    _refuse_other_formats(file.name, head, options)
    layout = replace(layout, encoding=_encoding(head, options))
    if layout.encoding:
        head = _head(file, layout, lines=0)
    _refuse_binary(file.name, head)
    if b"\r" in head[:-1] and b"\n" not in head:
        layout = replace(layout, rewrite="cr")
    if options.format in (None, "jsonl") and not options.separator and _is_json_document(head):
        return replace(layout, format="jsonl", rewrite="document")
    if layout.rewrite or len(head) > _HEAD_BYTES:
        head = _head(file, layout, lines=_HEAD_LINES + (options.header or 0))
    if head.startswith(codecs.BOM_UTF8):
        head, layout = head[3:], replace(layout, offset=3)
    return _with_format(file.name, head, layout, options) if head.strip() else None


def _head(file: File, layout: Layout, lines: int) -> bytes:
    """The start of the file. If some lines are asked for, it ends where a line ends."""
    with closing(blocks(file, layout)) as source:
        buffer = Buffer(source)
        buffer.fill(_HEAD_BYTES)
        while lines and not buffer.at_end and len(buffer.data) <= MAX_LINE_BYTES:
            if buffer.data.count(b"\n") >= lines and buffer.data.strip():
                break
            buffer.fill(2 * len(buffer.data))
    if not lines or buffer.at_end:
        return buffer.data
    whole = buffer.data[: buffer.data.rfind(b"\n") + 1]
    if not whole.strip():
        raise InputError(f"{file.name}, line {len(whole.splitlines()) + 1}: {LINE_TOO_LONG}.")
    return whole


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
            "JSON Lines, Zeek logs and access logs. If it is text, name its --encoding."
        )


def _refuse_unknown_script(name: str, lines: list[bytes]) -> None:
    """Western text has an accent here and there. Whole words of them are some other alphabet."""
    foreign = [line for line in lines if "\ufffd" in line.decode(errors="replace")]
    runs = [len(run) for line in foreign for run in re.findall(rb"[\x80-\xff]+", line)]
    if sum(length for length in runs if length >= 4) * 2 > sum(runs):
        raise InputError(
            f"{name} is neither UTF-8 nor Western European text. "
            "Name its encoding, as in --encoding cp1251 or --encoding shift_jis."
        )


def _is_json_document(head: bytes) -> bool:
    """An array of objects, or an object that is spread over lines."""
    start = head.removeprefix(codecs.BOM_UTF8)
    return bool(re.match(rb'\s*(?:\[\s*(?:\{\s*["}]|\]\s*\Z)|\{[ \t]*[\r\n]\s*")', start))


def _with_format(name: str, head: bytes, layout: Layout, options: TextOptions) -> Layout:
    lines = re.findall(rb"[^\n]*\n|[^\n]+", head)
    format = options.format or _format(lines, layout)
    layout = replace(layout, format=format)
    if format == "zeek":
        return sniff_zeek(name, lines, layout)
    if format == "access":
        return sniff_access(lines, layout)[0]
    if format == "jsonl":
        return layout
    if layout.encoding is None and not head.isascii():
        _refuse_unknown_script(name, lines)
    return sniff_delimited(name, lines, layout, options)


def _format(lines: list[bytes], layout: Layout) -> str:
    if lines[0].startswith((b"#separator ", b"#fields\t")):
        return "zeek"
    content = [line.strip() for line in lines[:50] if not re.match(rb"\s*(#|//|```|$)", line)]
    objects = [line for line in content if re.match(rb'\{\s*["}]', line)]
    # A log may open with a banner, or with the tail of a line that rotation cut.
    if objects and (objects[0] is content[0] or sum(o.endswith(b"}") for o in objects) * 2 > len(content)):
        return "jsonl"
    return "access" if sniff_access(lines, layout)[1] >= 0.5 else "csv"
