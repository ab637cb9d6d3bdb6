"""Where a time stands in a log's line, from the line's shape."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from dredist.tables.values.time_grammar import (
    AMBIGUOUS_ZONES,
    WEEKDAY,
    YEAR_FIRST,
    Stamp,
    month_numbers,
    zone_pattern,
)

_MONTH = r"(?P<name>[A-Za-z]{3,10})\.?"
_YEAR_SIGN, _MONTH_SIGN, _DAY_SIGN = "(?:ntl|vnl)", "(?:qws|wvl)", "(?:qrn|wxw)"
"""The shapes of the signs in Chinese, Japanese and Korean."""
_FRACTION = r"(?:(?:[.:]|,(?=(?:999)+(?!9)|9+ ?(?:Z|[+-]99:?99)))(?P<fraction>9{1,9}))?(?!9)"
_CLOCK = rf"(?P<hour>99?):(?P<minute>99?)(?::(?P<second>99?){_FRACTION})?(?!9)ZONE"
_FULL_CLOCK = rf"(?P<hour>99?)[:.-](?P<minute>99?)[:.-](?P<second>99?){_FRACTION}ZONE"
_PACKED_CLOCK = rf"(?P<hour>99)(?P<minute>99)(?P<second>99){_FRACTION}ZONE"
_CONTINENTS = "Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific"
_REGION = rf"(?: (?P<region>(?:{_CONTINENTS})/[\w/-]+)|\[(?:{_CONTINENTS})/[\w/-]+\])?"
_THEN = r"(?:[T_:@-]|,? +(?:- )?|\t)"

# These are times wherever they stand.
_CERTAIN = (
    rf"{WEEKDAY}{YEAR_FIRST}{_THEN}{_FULL_CLOCK}",
    rf"{WEEKDAY}{YEAR_FIRST}{_THEN}{_CLOCK}",
    rf"{WEEKDAY}(?P<day>99?)\.?[ /-]{_MONTH}[ /-](?P<year>9999|99){_THEN}{_CLOCK}",
    rf"(?P<year>9999)[ /-]{_MONTH}[ /-]+(?P<day>99?){_THEN}{_CLOCK}",
    rf"{WEEKDAY}{_MONTH} +(?P<day>99?),? (?P<year>9999),? +{_CLOCK}",
    rf"{WEEKDAY}{_MONTH} +(?P<day>99?),? +{_CLOCK}(?: (?P<year>9999)(?![\w.:-]*\w))?",
    rf"(?P<first>99?)(?P<mark>[-/.])(?P<middle>99?)(?P=mark)(?P<last>9999|99){_THEN}{_CLOCK}",
    rf"(?P<year>9999)(?P<month>99)(?P<day>99)[T _-]{_CLOCK}",
    rf"(?P<year>9999)(?P<month>99)(?P<day>99)T{_PACKED_CLOCK}",
    rf"(?:(?P<year>9999){_YEAR_SIGN} *)?(?P<month>99?){_MONTH_SIGN} *(?P<day>99?){_DAY_SIGN}? +{_CLOCK}",
)
# These could be other numbers, so they count only in a log where most lines have them, and nothing better.
_DOUBTFUL = {
    "packed": rf"^\[?(?P<year>9999|99)(?P<month>99)(?P<day>99)[ _-]?{_PACKED_CLOCK}",
    "packed date": rf"^\[?(?P<year>99)(?P<month>99)(?P<day>99) +{_CLOCK}",
    "no year": rf"(?<![\w.:/-])(?P<first>99?)(?P<mark>[-/.])(?P<middle>99?) +{_CLOCK}",
    "glog": rf"(?<=^[IWEF])(?P<year>9999)?(?P<month>99)(?P<day>99) {_CLOCK}",
    "epoch": r"(?<![\w.-])(?P<epoch>9{10})(?:\.?(?P<fraction>9{1,9}))?(?![\w-])",
    "no date": rf"(?<![\w.:/-])(?=99:99:99){_CLOCK}",
    "date": rf"^\[?{YEAR_FIRST}(?![\w.:/-])",
    "uptime": r"(?<=^\[) *(?P<uptime>9+\.9{6})",
}
SPACED_ZONE = "spaced zone"
"""The certain times, with a zone such as `` -03``. On one line alone, that could be the message's first number."""
DOUBTFUL = (SPACED_ZONE, *_DOUBTFUL)
UNKNOWN_MONTH = re.compile(
    r"(?:<9+>|\[)?(?:[^\s9]+ )?(?:(?P<name>[^\s9]{3,}) +99?,?(?: 9999,?)?"
    r"|99?\.?[ /-][^\s9]{3,}[ /-]9999)[ :]99:99:99"
)
_ANY_CLOCK, _LONGEST_DATE = re.compile(r"9:9[9:.]*|9[.-]99?[.-]9[9.-]*|9T9+"), 48


@cache
def _compiled(pattern: str, *, is_spaced: bool = False) -> re.Pattern[str]:
    return re.compile(
        pattern.replace("ZONE", zone_pattern(is_spaced=is_spaced, others=AMBIGUOUS_ZONES) + _REGION)
    )


def _certain(*, is_spaced: bool) -> Iterator[re.Pattern[str]]:
    """Each is compiled when it is first needed, as all of them take a tenth of a small job's time."""
    return (_compiled(rf"(?<![A-Za-z9])(?<!\w\.){pattern}", is_spaced=is_spaced) for pattern in _CERTAIN)


@lru_cache(maxsize=2**12)
def find_stamp(shape: str, doubtful: str | None = None) -> Stamp | None:
    """The first time in a shape. ``doubtful`` names one more way to write it."""
    if doubtful in _DOUBTFUL:
        found = _compiled(_DOUBTFUL[doubtful]).search(shape)
        certain = None if found and not found.start() and doubtful == "no date" else find_stamp(shape, None)
        return Stamp(found) if found and (not certain or found.start() < certain.found.start()) else certain
    for clock in _ANY_CLOCK.finditer(shape):
        start, stop = max(clock.start() - _LONGEST_DATE, 0), clock.end() + _LONGEST_DATE
        best = None
        for pattern in _certain(is_spaced=doubtful == SPACED_ZONE):
            found = pattern.search(shape, start, stop + _LONGEST_DATE)
            if found and found.start() < (best.start() if best else stop) and _names_a_month(found):
                best = found
                if not best.start():
                    break
        if best:
            return Stamp(best)
    return None


def _names_a_month(found: re.Match[str]) -> bool:
    return "name" not in found.re.groupindex or found["name"].lower() in month_numbers()
