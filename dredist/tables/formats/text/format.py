"""What a text format adds to the protocol of formats."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache

from dredist.errors import InputError
from dredist.tables.files import File
from dredist.tables.formats.registry import Format, formats
from dredist.tables.formats.text.head import Head
from dredist.tables.formats.text.layout import Layout, Parser


class TextFormat(Format):
    flags: tuple[str, ...] = ()
    """The values of ``--format`` that choose it. Messages list the first."""
    unit = "line"
    """What the positions in its messages count."""
    nests = False
    """Whether ``a.b`` is a field within ``a``, so that an ``a`` without values is no column."""
    has_optional_fields = False
    """Whether a column is there only because some line has it."""
    first_line_advice = ""
    """Added to the error when the very first row is malformed."""

    def recognises(self, head: Head) -> bool:
        """Whether a text file that starts like this has this format."""
        return False

    def layout(self, head: Head) -> Layout:
        """All that ``parser`` needs to read any stretch of the file. ``head.layout`` is the start."""
        return head.layout

    def reconcile(self, files: Sequence[File], layouts: Sequence[Layout]) -> Sequence[Layout]:
        """The layouts of one table's files of this format, after each has learnt what the others show."""
        return layouts

    def parser(self, layout: Layout) -> Parser:
        raise NotImplementedError

    def originals(self, name: str, content: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
        """For each line of ``Layout.as_lines``, the line of the content on which its record starts, and its text."""
        raise NotImplementedError


def text_formats() -> list[TextFormat]:
    return [each for each in formats() if isinstance(each, TextFormat)]


@cache
def format_named(name: str) -> TextFormat:
    return next(each for each in text_formats() if each.name == name)


def flag_values() -> dict[str, str]:
    """Each value that ``--format`` accepts, and its usual spelling."""
    return {flag: each.flags[0] for each in text_formats() for flag in each.flags}


def usual_flag(given: object) -> str | None:
    if given is None:
        return None
    flags = flag_values()
    if (flag := str(given).lower()) not in flags:
        choices = " or ".join(map(repr, sorted(set(flags.values()))))
        raise InputError(f"--format cannot be {given!r}. Use {choices}.")
    return flags[flag]
