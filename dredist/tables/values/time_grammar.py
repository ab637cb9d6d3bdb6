"""How times are written, in cells and in logs alike. The patterns match shapes, so no digit's value counts."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

_ENGLISH = "january february march april may june july august september october november december"
ENGLISH_MONTHS = _ENGLISH.split()
# As the C library abbreviates them. A slash parts a month's spellings.
_OTHER_MONTHS = (
    "janv/janvier févr/fév/février mars avr/avril mai juin juil/jui/juillet août/aoû sept/septembre octobre novembre"
    " déc/décembre",
    "jän/januar februar mär/mrz/märz april mai juni juli august september okt/oktober november dez/dezember",
    "ene feb mar abr may jun jul ago sept oct nov dic",
    "gen feb mar apr mag giu lug ago set ott nov dic",
    "jan fev mar abr mai jun jul ago set out nov dez",
    "jan feb mrt apr mei jun jul aug sep okt nov dec",
    "jan feb mars apr maj juni juli aug sep okt nov des",
    "tammi helmi maalis huhti touko kesä heinä elo syys loka marras joulu",
    "sty lut mar kwi maj cze lip sie wrz paź lis gru",
    "led úno bře dub kvě čen čec srp zář říj lis pro",
    "jan febr márc ápr máj jún júl aug szept okt nov dec",
    "ian feb mar apr mai iun iul aug sep oct nov dec",
    "oca şub mar nis may haz tem ağu eyl eki kas ara",
    "янв фев мар апр май/мая июн июл авг сен окт ноя дек",
    "січ лют бер кві тра чер лип сер вер жов лис гру",  # noqa: RUF001
)
_ZONE_HOURS = {
    "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MET": 1, "MEST": 2, "MEZ": 1, "MESZ": 2,
    "EET": 2, "EEST": 3, "MSK": 3, "WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3, "IDT": 3, "PKT": 5, "ICT": 7, "WIB": 7,
    "WITA": 8, "WIT": 9, "HKT": 8, "SGT": 8, "PHT": 8, "JST": 9, "KST": 9, "AWST": 8, "ACST": 9.5, "ACDT": 10.5,
    "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "NDT": -2.5, "NST": -3.5, "ADT": -3, "BRT": -3, "ART": -3,
    "EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8, "AKDT": -8, "AKST": -9, "HDT": -9,
    "HST": -10,
}  # fmt: skip
AMBIGUOUS_ZONES = ("CST", "IST", "BST", "AST")

WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
YEAR_FIRST = r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)"


def zone_pattern(*, is_spaced: bool, others: tuple[str, ...] = ()) -> str:
    """AM or PM, a zone's name, and an offset. ``is_spaced`` allows a space before hours alone, as in `` -03``."""
    names, gap = "|".join([*_ZONE_HOURS, *others]), " ?" if is_spaced else r"(?: (?=[+-]\d\d:?\d\d))?"
    return (
        rf"(?: ?(?P<half>[AaPp][Mm])\b)?(?: ?(?P<zone>{names})\b)?"
        rf"(?:{gap}(?P<sign>[+-])(?P<zone_hour>\d\d|(?<=[CT][+-])\d)(?::?(?P<zone_minute>\d\d))?(?!\d)"
        rf"(?: (?:{names})\b| [A-Z]{{3,4}}(?= m=))?)?"
    )


@cache
def month_numbers() -> dict[str, int]:
    """By the shape of each name, in lower case."""
    from dredist.kernel.lines import SHAPE_OF

    english = " ".join(f"{name}/{name[:3]}" for name in ENGLISH_MONTHS)
    return {
        spelt.encode().translate(SHAPE_OF.data).decode().lower(): number
        for language in (english, *_OTHER_MONTHS)
        for number, names in enumerate(language.split(), 1)
        for name in names.split("/")
        for spelt in (name, name.title())
    }


class Stamp(NamedTuple):
    """A time within a shape."""

    found: re.Match[str]

    def part(self, name: str) -> str | None:
        return self.found[name] if name in self.found.re.groupindex else None

    @property
    def has_zone(self) -> bool:
        return (
            any(map(self.part, ("sign", "epoch", "region")))
            or (self.part("zone") or "").upper() in _ZONE_HOURS
        )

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
        return ("ymd", *usual) if len(self.found["last"]) == len(self.found["first"]) == 2 else usual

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
        month, half, sign, zone = map(self.part, ("name", "half", "sign", "zone"))
        return [
            *recipe,
            int(not self.part("uptime")),
            month_numbers()[month.lower()] if month else int("month" not in spans),
            1 + (half.lower() == "pm") if half else 0,
            -1 if sign == "-" else 1,
            0 if sign else int(60 * _ZONE_HOURS.get((zone or "").upper(), 0)),
        ]
