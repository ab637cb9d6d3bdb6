"""What a user may say about a table when its content does not settle it."""

from __future__ import annotations

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dredist.errors import InputError
from dredist.tables.reading_version import READING_VERSION

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_DECIMAL_NAMES = {"comma": ",", "point": ".", "dot": "."}


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    """How to read text files. ``None`` means that the content decides."""

    format: str | None = None
    """A text format, such as ``csv`` (any separator) or ``jsonl``."""
    separator: str | None = None
    """One character, or ``tab`` or ``space``."""
    decimal: str | None = None
    """``.`` or ``,``."""
    encoding: str | None = None
    """Any name that Python knows, such as ``cp1250`` or ``shift_jis``."""
    header: int | None = None
    """The line that names the columns, from 1. With 0 there is none."""
    date_order: str | None = None
    """``dmy`` or ``mdy``, for dates such as 01/02/2024."""
    on_bad_rows: str = "stop"
    """``stop`` at a malformed line, or ``skip`` it and set it aside."""
    fields: tuple[tuple[str, str], ...] = ()
    """Columns to cut from each message, as ``compile_fields`` gives them."""
    reading_version: int = READING_VERSION
    """Set from a stored model, never by the user."""

    def __post_init__(self) -> None:
        self._choose("decimal", (".", ",", None), _DECIMAL_NAMES)
        self._choose("date_order", ("dmy", "mdy", None), {})
        self._choose("on_bad_rows", ("stop", "skip"), {})
        if self.separator is not None:
            object.__setattr__(self, "separator", _separator(self.separator))
        if self.encoding is not None:
            object.__setattr__(self, "encoding", _encoding(self.encoding))
        if self.header is not None and (type(self.header) is not int or self.header < 0):
            raise InputError(
                f"--header cannot be {self.header!r}. Give the line that names the columns, "
                "counting from 1, or 0 if there is none."
            )

    def _choose(self, name: str, allowed: tuple[str | None, ...], aliases: dict[str, str]) -> None:
        value = getattr(self, name)
        if isinstance(value, str):
            value = aliases.get(value.lower(), value.lower())
        if value not in allowed:
            choices = " or ".join(repr(choice) for choice in allowed if choice)
            raise InputError(f"--{name.replace('_', '-')} cannot be {value!r}. Use {choices}.")
        object.__setattr__(self, name, value)


def _separator(given: object) -> str:
    value = _SEPARATOR_NAMES.get(given.lower(), given) if isinstance(given, str) else ""
    if len(value) != 1 or not value.isascii() or value in '"\r\n\0':
        raise InputError(
            f"--separator cannot be {given!r}. Give one ASCII character other than a quote "
            "or a line break, or the word 'tab'."
        )
    return value


def _encoding(given: str) -> str:
    try:
        "".encode(given)  # Unlike a look-up, this refuses codecs such as base64 that are not for text.
        return codecs.lookup(given).name
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"--encoding cannot be {given!r}. Use a name such as utf-8, utf-16, cp1252 or shift_jis."
        ) from None


@dataclass(frozen=True, eq=False)
class Source:
    data: Any = field(repr=False)
    where: str | None = None
    kinds: Mapping[str, str] = field(default_factory=dict)
    text: TextOptions = field(default_factory=TextOptions)
    split: tuple[str, str, str] | None = None
    """A column, "<" or ">=", and the value at which the table is cut."""
