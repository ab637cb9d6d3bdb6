"""Families of values that one condition selects: a network, a URL's page or folder, a domain.

Each family is a part that the values share, cut so that the condition matches no value outside it.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from dredist.findings.slices import Like, OneOf


@dataclass(frozen=True)
class Family:
    pattern: str
    """Its group ``part`` is what the family's values share."""
    term: Callable[[str, str], OneOf | Like]
    """From the column and that part."""

    def parts(self, values: pa.Array) -> pa.Array:
        """Null where a value is of no such family."""
        return pc.struct_field(pc.extract_regex(values, self.pattern), "part")


def _literally(text: str) -> str:
    return re.sub(r"([\\%_])", r"\\\1", text)


def _starting(column: str, part: str) -> Like:
    return Like(column, _literally(part) + "%")


def _ending(column: str, part: str) -> Like:
    return Like(column, "%" + _literally(part))


def _network(column: str, part: str) -> OneOf:
    return OneOf(column, (f"{part}0/24",))


_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
FAMILIES = {
    "ip": [Family(rf"^(?P<part>(?:{_OCTET}\.){{3}}){_OCTET}$", _network)],
    "text": [
        Family(r"^(?P<part>[^?\s]+\?)", _starting),
        Family(r"^(?P<part>/[^/?\s]+/)", _starting),
        Family(r"^[^/\s]*?(?P<part>\.[^./\s]+\.[[:alpha:]]+)$", _ending),
    ],
}
"""By a column's kind."""
