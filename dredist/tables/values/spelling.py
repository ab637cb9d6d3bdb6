"""What one value looks like: a number, a date, a word for missing, a code or plain text.

A spelling depends on where a value's digits are and hardly on which they are. So a column is judged
by its few distinct *shapes*, in which the digits have become nines, but for zeros in the first two places.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection
from enum import IntEnum, auto
from functools import lru_cache
from typing import NamedTuple

from dredist.redaction import redact
from dredist.tables.values.time_grammar import ENGLISH_MONTHS, WEEKDAY, Stamp, zone_pattern


class Kind(IntEnum):
    MISSING = auto()
    WHOLE = auto()
    REAL = auto()  # 1e5, inf: the same with either decimal mark
    POINT = auto()  # 1.5 and 1,234,567: the decimal mark must be a point
    COMMA = auto()
    POINT_OR_GROUP = auto()  # 1.234
    COMMA_OR_GROUP = auto()  # 1,234
    DIGITS = auto()  # 007, or too long for an integer
    BOOL = auto()
    TIME = auto()
    DAY_FIRST = auto()
    MONTH_FIRST = auto()
    EITHER_FIRST = auto()  # 01/02/2024
    DOTTED = auto()  # 01.02.2024: day first wherever it is the custom
    CODE = auto()  # A123
    CAPITALS = auto()  # EU: beside these, NA is a name
    TEXT = auto()
    LIST = auto()


NUMBERS = frozenset({Kind.WHOLE, Kind.REAL, Kind.POINT, Kind.COMMA, Kind.POINT_OR_GROUP, Kind.COMMA_OR_GROUP})
TIMES = frozenset({Kind.TIME, Kind.DAY_FIRST, Kind.MONTH_FIRST, Kind.EITHER_FIRST, Kind.DOTTED})
WORDS = frozenset({Kind.CODE, Kind.CAPITALS, Kind.TEXT})

ALWAYS_MISSING = ("", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "<NA>", "NaT", "\\N", "(null)")
"""Missing even in a column of text."""
_STAND_INS = "na n.a. none nil missing undefined - -- \u2013 \u2014 . ? -nan"
_SPREADSHEET_ERRORS = "#value! #ref! #name? #num! #null! #nv"
_MISSING = {*(word.lower() for word in ALWAYS_MISSING), *_STAND_INS.split(), *_SPREADSHEET_ERRORS.split()}

PLAIN_CHARACTERS = {
    **dict.fromkeys("\xa0\u202f\u2009\u3000", " "),
    **{chr(0xFF10 + digit): str(digit) for digit in range(10)},
    "\u2212": "-",
    "\uff0d": "-",
    "\uff0e": ".",
    "\uff0c": ",",
    "\u2019": "'",
}
"""Typographic forms of the characters in numbers and dates."""
PADDING = " \t\r\n\0\xa0\ufeff"

CURRENCY = r"[$€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY"
UNIT = rf"{CURRENCY}|%|°[CF]?|[mk]?g|lbs?|[cmk]m|m|km/h|mph|[mnuµ]?s|sec|min|h|[kKMGT]i?B|[kM]?Wh?|[kMG]?Hz"
_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])?(?:(?P<before>{CURRENCY}) ?(?P<inner>-)?)?"
    r"(?P<body>[0-9.,](?:[0-9.,' ]*[0-9.,])?)(?P<exponent>[eE][-+]?[0-9]{1,3})?"
    rf"(?P<minus>-)?(?: ?(?P<after>{UNIT}))?(?(open)\))"
)


def _body(decimal: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?P<g>[{group}' ])[0-9]{{3}}(?:(?P=g)[0-9]{{3}})*"
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if group == "," else ""
    fraction = r"\.[0-9]*" if decimal == "." else ",[0-9]+"
    return re.compile(rf"(?:[0-9]+|{grouped}{lakhs})(?:{fraction})?|[{decimal}][0-9]+")


_BODIES = {".": _body(".", ","), ",": _body(",", ".")}

_NAME = rf"(?P<name>sept|{'|'.join(f'{name}|{name[:3]}' for name in ENGLISH_MONTHS)})\.?"
_ZONE = zone_pattern(is_spaced=True)
_FRACTION = r"(?:[.,](?P<fraction>\d+))?"
_HOURS = rf"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d){_FRACTION})?{_ZONE}"
_CLOCK = rf"(?:(?:T|,? +|:|_){_HOURS})?"
TIME_OF_DAY = re.compile(_HOURS, re.IGNORECASE | re.ASCII)
SHORT_ISO = re.compile(
    r"(?P<year>\d{4})(?:(?:-|(?=\d{4}))(?P<month>\d\d)(?:-?(?P<day>\d\d)"
    rf"(?:[T ](?P<hour>\d\d)(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d){_FRACTION})?)?{_ZONE})?)?)?",
    re.ASCII,
)
WITH_PORT = r"^(?:(\d{1,3}(?:\.\d{1,3}){3})|\[([0-9a-fA-F:.]+)\]):\d{1,5}$"
_DATES = [
    (kind, re.compile(date + _CLOCK, re.IGNORECASE | re.ASCII))
    for kind, date in [
        (Kind.TIME, r"(?P<year>\d{4})(?P<s>[-/])(?P<month>\d\d?)(?P=s)(?P<day>\d\d?)"),
        (Kind.TIME, r"(?P<year>\d{4})\.(?P<month>\d\d)\.(?P<day>\d\d)"),
        (Kind.TIME, rf"{WEEKDAY}(?P<day>\d\d?)\.?[-/ ]{_NAME}[-/ ](?P<year>\d{{4}}|\d\d)"),
        (Kind.TIME, rf"{WEEKDAY}{_NAME} +(?P<day>\d\d?),? (?P<year>\d{{4}})"),
        (Kind.EITHER_FIRST, r"(?P<first>\d\d?)/(?P<middle>\d\d?)/(?P<last>\d{4}|\d\d)"),
        (Kind.EITHER_FIRST, r"(?P<first>\d\d?)-(?P<middle>\d\d?)-(?P<last>\d{4})"),
        (Kind.DOTTED, r"(?P<first>\d\d?)\.(?P<middle>\d\d?)\.(?P<last>\d{4})"),
        (Kind.DOTTED, r"(?P<first>\d\d)\.(?P<middle>\d\d)\.(?P<last>\d\d)"),
    ]
]
NINES = bytes.maketrans(b"012345678", b"9" * 9)
_ZEROS_AND_NINES = bytes.maketrans(b"12345678", b"9" * 8)
_PLAIN = str.maketrans(PLAIN_CHARACTERS)
_LONGEST = 400
_VERSION_NAME = re.compile(r"(^|_)(version|ver|firmware)(_(no|number|name|string|id))?$")
_BIRTH_NAME = re.compile(r"birth|(^|_)(born|dob)($|_)")


class Spelling(NamedTuple):
    kind: Kind
    parts: re.Match[str] | None = None
    """Where the parts of a number or a date lie."""
    unit: str = ""

    @property
    def is_zoned(self) -> bool:
        return self.kind in TIMES and self.parts is not None and Stamp(self.parts).has_zone


def spelling_of(value: str) -> Spelling:
    if len(value) > _LONGEST:
        return Spelling(Kind.TEXT)
    plain = (value if value.isascii() else value.translate(_PLAIN)).strip(PADDING).encode()
    return _spelling((plain[:2].translate(_ZEROS_AND_NINES) + plain[2:].translate(NINES)).decode())


def kind_of(value: str) -> Kind:
    return spelling_of(value).kind


def spelling_of_shape(shape: str) -> Spelling:
    return Spelling(Kind.TEXT) if len(shape) > _LONGEST else _spelling(shape)


@lru_cache(maxsize=2**14)
def _spelling(shape: str) -> Spelling:
    lower = shape.lower()
    # The others are the shapes of #DIV/0! and of MySQL's 0000-00-00.
    if lower in _MISSING or lower == "#div/9!" or shape.startswith("0099-99-99"):
        return Spelling(Kind.MISSING)
    if lower in ("true", "false"):
        return Spelling(Kind.BOOL)
    if re.fullmatch("[-+]?inf(inity)?", lower):
        return Spelling(Kind.REAL)
    if number := _number(shape):
        return number
    for kind, pattern in _DATES:
        if parts := pattern.fullmatch(shape):
            return Spelling(kind, parts)
    if re.fullmatch("[A-Z]{2,5}", shape):
        return Spelling(Kind.CAPITALS)
    return Spelling(Kind.CODE if re.fullmatch(r"(?=.*[0-9])[\w-]+", shape) else Kind.TEXT)


def _number(shape: str) -> Spelling | None:
    parts = _NUMBER.fullmatch(shape)
    if not parts or sum(bool(parts[sign]) for sign in ("open", "sign", "inner", "minus")) > 1:
        return None
    body, unit = parts["body"], (parts["before"] or "") + (parts["after"] or "")
    point, comma = (bool(_BODIES[mark].fullmatch(body)) for mark in ".,")
    if not point and not comma:
        return None
    if point != comma:
        kind = Kind.POINT if point else Kind.COMMA
    elif "." in body or "," in body:
        kind = Kind.POINT_OR_GROUP if "." in body else Kind.COMMA_OR_GROUP
    elif parts["exponent"]:
        kind = Kind.REAL
    elif shape == body and len(body) > 1 and body[0] == "0":
        kind = Kind.DIGITS
    else:
        kind = Kind.WHOLE
    return Spelling(kind, parts, unit)


def words_of(name: str) -> str:
    """A column's name in snake case."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").lower()


def names_a_version(name: str) -> bool:
    return bool(_VERSION_NAME.search(words_of(name)))


def names_a_birth(name: str) -> bool:
    return bool(_BIRTH_NAME.search(words_of(name)))


def version_among(values: Collection[str]) -> str | None:
    """A value such as 3.10 beside 3.9. A program that writes numbers pads all of them with zeros, or none."""
    if not all(re.fullmatch(r"\d+\.\d+", value) for value in values):
        return None
    fractions = {value: value.partition(".")[2] for value in sorted(values)}
    shortest = min(map(len, fractions.values()), default=0)
    return next(
        (value for value, part in fractions.items() if part[-1] == "0" and len(part) > shortest), None
    )


def tidy_name(name: str) -> str:
    """A column's name without padding, and with its accents composed."""
    return unicodedata.normalize("NFC", name.strip(PADDING).replace("\xa0", " "))


def shorten(text: str) -> str:
    """A value as a message quotes it: brief, and with control characters spelt out."""
    text = redact(text[:2000])  # First, as a secret that is cut short is no longer known for one.
    return repr(text if len(text) <= 60 else text[:57] + "...")
