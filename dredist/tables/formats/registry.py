"""The protocol that every format follows, and the registry that finds them.

To add a format, put a module anywhere in this package that subclasses ``Format`` and lists an instance in
a module-level ``FORMATS`` tuple. No other file needs to change.
"""

from __future__ import annotations

import pkgutil
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dredist.tables.files import File
    from dredist.tables.piece import Piece


class Format:
    """One way to store a table. A format overrides the methods of its own stage, and inherits the rest.

    1. A *table format*, such as Delta Lake, decides which files a location stands for: ``files_at``.
    2. A *binary format*, such as Parquet, cuts a file into pieces: ``pieces``.
    3. A ``TextFormat`` is offered the files that are left, decompressed and decoded.

    At each stage the formats are asked in order of ``rank``, and the first that answers wins.
    """

    name: str
    """Unique among the formats."""
    rank = 50
    """Lower is asked earlier. Delimited text, which accepts anything, has 100."""

    def files_at(self, location: str) -> list[File] | None:
        """The data files that a path, glob or URL stands for, if it lies in a table of this format."""
        return None

    def pieces(self, file: File, magic: bytes) -> list[Piece] | None:
        """The file as pieces, if it has this format. ``magic`` is its first eight bytes."""
        return None


@cache
def formats() -> tuple[Format, ...]:
    """Every format, in the order in which they are asked."""
    package = import_module(__package__ or "")
    modules = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    found = {
        each.name: each for module in modules for each in getattr(import_module(module.name), "FORMATS", ())
    }
    return tuple(sorted(found.values(), key=lambda each: (each.rank, each.name)))
