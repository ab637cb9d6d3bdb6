"""Families of values that one condition selects: a network, a URL's page or folder, a domain, a template.

Each family is a part that the values share, cut so that the condition matches no value outside it.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from dredist.findings.slices import TEMPLATE, Like, OneOf
from dredist.tables.templates.frozen import Templates
from dredist.tables.values import as_text


@dataclass(frozen=True)
class Family:
    parts: Callable[[pa.Array], pa.Array]
    """What each value shares with its family; null where it has none."""
    term: Callable[[str, str], OneOf | Like]
    """From the column and that part."""
    kind: str


def families_of(kind: str, templates: Templates | None) -> list[Family]:
    """For a column of this kind, and if it is free text, with these templates."""
    if templates is not None:
        return [Family(partial(_template, templates), partial(Like, word="fits"), TEMPLATE)]
    return [Family(partial(_part, pattern), term, own) for own, pattern, term in _PATTERNS.get(kind, ())]


def _part(pattern: str, values: pa.Array) -> pa.Array:
    return pc.struct_field(pc.extract_regex(values, pattern), "part")


def _template(templates: Templates, values: pa.Array) -> pa.Array:
    return as_text(templates.of_messages(values))


def _literally(text: str) -> str:
    return re.sub(r"([\\%_])", r"\\\1", text)


def _starting(column: str, part: str) -> Like:
    return Like(column, _literally(part) + "%")


def _ending(column: str, part: str) -> Like:
    return Like(column, "%" + _literally(part))


def _page(column: str, part: str) -> OneOf | Like:
    return _starting(column, part) if part.endswith("?") else OneOf(column, (part,))


def _network(column: str, part: str) -> OneOf:
    return OneOf(column, (f"{part}0/24",))


PAGE = Family(partial(_part, r"^(?P<part>[^?]*\??)"), _page, "page")
"""A path up to its query. Unlike the other families, it holds every value."""
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_PATTERNS: dict[str, list[tuple[str, str, Callable[[str, str], OneOf | Like]]]] = {
    "ip": [("network", rf"^(?P<part>(?:{_OCTET}\.){{3}}){_OCTET}$", _network)],
    "text": [
        ("page", r"^(?P<part>[^?\s]+\?)", _starting),
        ("folder", r"^(?P<part>/[^/?\s]+/)", _starting),
        ("domain", r"^[^/\s]*?(?P<part>\.[^./\s]+\.[[:alpha:]]+)$", _ending),
    ],
}
