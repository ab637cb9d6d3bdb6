"""The protocol that every format follows, and the registry that finds them.

To add a format, put a module anywhere in this package that subclasses ``Format`` and lists an instance in
a module-level ``FORMATS`` tuple. No other file needs to change.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from dredist.errors import InputError

if TYPE_CHECKING:
    from dredist.tables.files import File
    from dredist.tables.formats.text.head import Head
    from dredist.tables.formats.text.layout import Layout, Parser
    from dredist.tables.piece import Piece


class Format:
    """One way to store a table. A format overrides the methods of its own stage, and inherits the rest.

    1. A *table format*, such as Delta Lake, decides which files a location stands for: ``files_at``.
    2. A *binary format*, such as Parquet, cuts a file into pieces: ``pieces``.
    3. A *text format* is offered the files that are left, decompressed and decoded: ``recognises``,
       ``layout`` and ``parser``.

    At each stage the formats are asked in order of ``rank``, and the first that answers wins.
    """

    name: str
    """Unique among the formats."""
    rank = 50
    """Lower is asked earlier. Delimited text, which accepts anything, has 100."""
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

    def files_at(self, location: str) -> list[File] | None:
        """The data files that a path, glob or URL stands for, if it lies in a table of this format."""
        return None

    def pieces(self, file: File, magic: bytes) -> list[Piece] | None:
        """The file as pieces, if it has this format. ``magic`` is its first eight bytes."""
        return None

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


@cache
def formats() -> tuple[Format, ...]:
    """Every format, in the order in which they are asked."""
    package = import_module(__package__ or "")
    modules = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    found = {
        each.name: each for module in modules for each in getattr(import_module(module.name), "FORMATS", ())
    }
    return tuple(sorted(found.values(), key=lambda each: (each.rank, each.name)))


@cache
def format_named(name: str) -> Format:
    return next(each for each in formats() if each.name == name)


def flag_values() -> dict[str, str]:
    """Each value that ``--format`` accepts, and its usual spelling."""
    return {flag: each.flags[0] for each in formats() for flag in each.flags}


def usual_flag(given: object) -> str | None:
    if given is None:
        return None
    flags = flag_values()
    if (flag := str(given).lower()) not in flags:
        choices = " or ".join(map(repr, sorted(set(flags.values()))))
        raise InputError(f"--format cannot be {given!r}. Use {choices}.")
    return flags[flag]
