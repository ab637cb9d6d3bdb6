"""The ways in which logs write times, as patterns over shapes, where every digit is a 9."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ZONE_HOURS = {
    "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3,
    "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7,
    "PDT": -7, "PST": -8,
}  # fmt: skip
_AMBIGUOUS_ZONES = ("CST", "IST", "BST")

_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_MONTH = rf"(?P<name>(?i:{'|'.join(_MONTHS)}))[a-z]{{0,6}}\.?"
_FRACTION = r"(?:(?:[.:]|,(?=(?:999)+(?!9)))(?P<fraction>9{1,9}))?"
_ZONE = (
    rf"(?: ?(?P<half>[AaPp][Mm])\b)?(?: ?(?P<zone>{'|'.join([*_ZONE_HOURS, *_AMBIGUOUS_ZONES])})\b)?"
    r"(?:(?: (?=[+-]99:?99))?(?P<sign>[+-])(?P<zone_hour>99)(?::?(?P<zone_minute>99))?(?!9)(?: [A-Z]{3,4}(?= m=))?)?"
)
_CLOCK = rf"(?P<hour>99?):(?P<minute>99?)(?::(?P<second>99?){_FRACTION})?(?!9){_ZONE}"
_FULL_CLOCK = rf"(?P<hour>99?)[:.-](?P<minute>99?)[:.-](?P<second>99?){_FRACTION}(?!9){_ZONE}"
_PACKED_CLOCK = rf"(?P<hour>99)(?P<minute>99)(?P<second>99){_FRACTION}(?!9){_ZONE}"
_THEN = r"(?:[T_:@-]|,? +(?:- )?|\t)"
_YMD = r"(?P<year>9999)[-/.](?P<month>99?)[-/.](?P<day>99?)"

# These are times wherever they stand.
_CERTAIN = (
    rf"{_WEEKDAY}{_YMD}{_THEN}{_FULL_CLOCK}",
    rf"{_WEEKDAY}{_YMD}{_THEN}{_CLOCK}",
    rf"{_WEEKDAY}(?P<day>99?)[ /-]{_MONTH}[ /-](?P<year>9999|99){_THEN}{_CLOCK}",
    rf"(?P<year>9999)[ /-]{_MONTH}[ /-]+(?P<day>99?){_THEN}{_CLOCK}",
    rf"{_WEEKDAY}{_MONTH} +(?P<day>99?),? (?P<year>9999),? +{_CLOCK}",
    rf"{_WEEKDAY}{_MONTH} +(?P<day>99?),? +{_CLOCK}(?: (?P<year>9999)(?![\w.:-]*\w))?",
    rf"(?P<first>99?)(?P<mark>[-/.])(?P<middle>99?)(?P=mark)(?P<last>9999|99){_THEN}{_CLOCK}",
    rf"(?P<year>9999)(?P<month>99)(?P<day>99)[T _-]{_CLOCK}",
    rf"(?P<year>9999)(?P<month>99)(?P<day>99)T{_PACKED_CLOCK}",
)
# These could be other numbers, so they count only in a log where most lines have them, and nothing better.
_DOUBTFUL = {
    "packed": rf"^\[?(?P<year>9999|99)(?P<month>99)(?P<day>99)[ _-]?{_PACKED_CLOCK}",
    "packed date": rf"^\[?(?P<year>99)(?P<month>99)(?P<day>99) +{_CLOCK}",
    "no year": rf"(?<![\w.:/-])(?P<first>99?)(?P<mark>[-/.])(?P<middle>99?) +{_CLOCK}",
    "glog": rf"(?<=^[IWEF])(?P<year>9999)?(?P<month>99)(?P<day>99) {_CLOCK}",
    "epoch": r"(?<![\w.-])(?P<epoch>9{10})(?:\.?(?P<fraction>9{1,9}))?(?![\w-])",
    "no date": rf"(?<![\w.:/-])(?=99:99:99){_CLOCK}",
    "date": rf"^\[?{_YMD}(?![\w.:/-])",
    "uptime": r"(?<=^\[) *(?P<uptime>9+\.9{6})",
}
_ANY_CLOCK, _LONGEST_DATE = re.compile(r"9:9[9:.]*|9[.-]99?[.-]9[9.-]*|9T9+"), 48
DOUBTFUL = tuple(_DOUBTFUL)
_CERTAIN_PATTERNS = tuple(re.compile(rf"(?<![A-Za-z9])(?<!\w\.){pattern}") for pattern in _CERTAIN)
_DOUBTFUL_PATTERNS = {name: re.compile(pattern) for name, pattern in _DOUBTFUL.items()}


class Stamp(NamedTuple):
    """A time within a shape."""

    found: re.Match[str]

    def part(self, name: str) -> str | None:
        return self.found.groupdict().get(name)

    @property
    def has_zone(self) -> bool:
        return bool(self.part("sign") or self.part("epoch") or self.part("zone") in _ZONE_HOURS)

    @property
    def has_date(self) -> bool:
        return any(map(self.part, ("day", "first", "epoch")))

    @property
    def has_year(self) -> bool:
        return any(map(self.part, ("year", "last", "epoch")))

    @property
    def orders(self) -> tuple[str, ...]:
        """The orders in which its numbers may be meant, the most usual first."""
        if not self.part("first"):
            return ()
        if not self.part("last"):
            return ("mdy", "dmy")
        usual = ("mdy", "dmy") if self.part("mark") == "/" else ("dmy", "mdy")
        return ("ymd", *usual) if self.part("last") == self.part("first") == "99" else usual

    def recipe(self, order: str) -> list[int]:
        """What the loop ``read_times`` needs."""
        from dredist.kernel.lines import TIME_PARTS

        spans = {name: self.found.span(name) for name, text in self.found.groupdict().items() if text}
        if orders := self.orders:
            letters = order if order in orders else orders[0]
            for letter, place in zip(letters, ("first", "middle", "last"), strict=True):
                spans[{"y": "year", "m": "month", "d": "day"}[letter]] = spans.get(place, (0, 0))
        recipe = []
        for name in TIME_PARTS:
            start, end = spans.get(name, (0, 0))
            recipe += [start, min(end - start, 6) if name == "fraction" else end - start]
        month, half, sign = (self.part(name) for name in ("name", "half", "sign"))
        return [
            *recipe,
            int(not self.part("uptime")),
            1 + _MONTHS.index(month.lower()) if month else 0,
            1 + (half.lower() == "pm") if half else 0,
            -1 if sign == "-" else 1,
            0 if sign else 60 * _ZONE_HOURS.get(self.part("zone") or "", 0),
        ]


@lru_cache(maxsize=2**12)
def find_stamp(shape: str, doubtful: str | None = None) -> Stamp | None:
    """The first time in a shape. ``doubtful`` names one more way to write it."""
    if doubtful:
        found = _DOUBTFUL_PATTERNS[doubtful].search(shape)
        certain = None if found and not found.start() and doubtful == "no date" else find_stamp(shape)
        return Stamp(found) if found and (not certain or found.start() < certain.found.start()) else certain
    for clock in _ANY_CLOCK.finditer(shape):
        start, stop = max(clock.start() - _LONGEST_DATE, 0), clock.end() + _LONGEST_DATE
        every = (pattern.search(shape, start, stop + _LONGEST_DATE) for pattern in _CERTAIN_PATTERNS)
        if matches := [match for match in every if match and match.start() < stop]:
            return Stamp(min(matches, key=re.Match.start))
    return None
