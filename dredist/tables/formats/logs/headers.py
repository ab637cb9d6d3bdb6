"""Where a line's time, level, host and program stand, judged from the shape of its first words.

In a shape every digit is a 9, so that lines which differ only in their numbers are parsed once. The patterns here match
shapes: ``9+`` is a number.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import NamedTuple

from dredist.redaction import kind_of_name
from dredist.tables.formats.logs.families import FAMILIES
from dredist.tables.formats.logs.stamps import find_stamp
from dredist.tables.reading_version import READING_VERSION
from dredist.tables.values.time_grammar import Stamp

LEVELS = (
    "TRACE|DEBUG|DBG|VERBOSE|FINE|FINER|FINEST|INFO|INF|INFORMATION|NOTICE|NOTE|LOG|SUCCESS|WARN|WARNING|WRN|"
    "ERR|ERROR|SEVERE|CRIT|CRITICAL|ALERT|EMERG|FATAL|FTL|PANIC"
)
MOST_WORDS = 48
"""A time or level further into the line than this is not found."""
TAIL_PARTS = ("pid", "thread", "program")

_LEVEL = re.compile(
    rf"(?:(?<![\w./=-])|(?<=\.)(?=[A-Z]+:))(?P<capitals>{LEVELS})(?![\w.=-]|/(?![\w-]+\]))"
    rf"|(?:[\[<(|] *(?:\w+:)?|\b(?:level|lvl|severity)=\"?)(?P<marked>(?i:{LEVELS}))(?= *[\]>)|]|\"|(?<=\w)$| +\w+=)"
)
_LEVEL_HERE = re.compile(rf"[\s|:;,\]-]*(?P<level>(?i:{LEVELS})\b(?![./=-])|(?<= \[)[VDIWEF](?=\]))")
_PYTHON_DEFAULT = re.compile(rf"(?P<level>{LEVELS}):(?P<program>[\w.]+):")
_CELERY = re.compile(rf"(?P<level>{LEVELS})/(?P<thread>[\w-]+)\]")
_PRIORITY = re.compile(r"<(?P<priority>9{1,3})>")
_HEADERS = [re.compile(family.header) for family in FAMILIES if family.header]
_AFTER_TIME = [(family, re.compile(pattern)) for family in FAMILIES for pattern in family.after_time]
JSON_OBJECT = re.compile(r'\{ ?"')
_ACCESS_TIME = re.compile(r" \[99/\w{3}/9999[: ]99:99:99")
_FIELD = re.compile(r"[\[(] *(?P<bracketed>[^\])]*?) *[\])]|[^\s|;]*[^\s|;:,-]")
_NAME = r"9*[A-Za-z_](?:[\w.$/:<>-]*[\w>])?"
_SEPARATORS = re.compile(r"(?:[\s|;]|[:,-]+(?=\s|$))*")
_MOST_FIELDS_BEFORE_LEVEL, _MOST_WORDS_BEFORE = 6, 2

Span = tuple[int, int]


class Style(NamedTuple):
    """How the lines of one log begin."""

    family: str = "general"
    """``general``, ``syslog``, or ``pairs`` for lines that are nothing but ``key=value``."""
    doubtful: str | None = None
    """A way to write times that needs the evidence of many lines."""
    time_leads: bool = False
    """Only a time near the start of the line counts."""
    has_level: bool = True
    tail: tuple[str, ...] = ()
    """Which of ``TAIL_PARTS`` follow the time and the level."""
    reading_version: int = READING_VERSION


@dataclass
class Header:
    stamp: Stamp | None = None
    spans: dict[str, Span] = field(default_factory=dict)
    """Where the level, the host and the like stand."""
    leftovers: list[Span] = field(default_factory=list)
    """Text within the header that is none of those. The message starts with it."""
    end: int = 0

    def take(self, found: re.Match[str]) -> None:
        self.spans |= {name: found.span(name) for name, text in found.groupdict().items() if text}
        self.spans.pop("time", None)
        if "logger" in self.spans:
            self.spans["program"] = self.spans.pop("logger")
        self.end = found.end()

    @property
    def reach(self) -> int:
        """How much of the line was needed to find all this."""
        return max(self.end, self.stamp.found.end() if self.stamp else 0)

    @property
    def parts(self) -> set[str]:
        return {*self.spans, *(["time"] if self.stamp else [])}


@lru_cache(maxsize=2**14)
def parse_header(shape: str, style: Style) -> Header:
    header = Header()
    if style.family == "pairs" or JSON_OBJECT.match(shape):  # Their own keys say what is what.
        return header
    if found := next(filter(None, (pattern.match(shape) for pattern in _HEADERS)), None):
        header.take(found)
        header.stamp = find_stamp(shape[: found.end("time")], "epoch")
        header.leftovers = [header.spans["type"]] if "type" in header.spans else []
        return header
    if found := _PRIORITY.match(shape):
        header.take(found)
    stamp = find_stamp(shape, style.doubtful)
    leads = stamp is not None and len(shape[header.end : stamp.found.start()].strip(" [(")) <= 1
    if stamp and not leads and _ACCESS_TIME.match(shape, stamp.found.start() - 2):
        header.stamp = stamp  # It stays in the message, which is parsed as a line of an access log.
        return header
    is_near = stamp is not None and len(shape[: stamp.found.start()].split()) <= _MOST_WORDS_BEFORE
    header.stamp = stamp if leads or is_near or not style.time_leads else None
    if stamp and stamp.part("uptime"):
        header.spans["uptime"] = stamp.found.span("uptime")
    if stamp and leads and _take_known(header, shape, stamp.found.end(), style):
        return header
    if found := _PYTHON_DEFAULT.match(shape):
        header.take(found)
    else:
        _take_general(header, shape, style)
    return header


def _take_known(header: Header, shape: str, after_time: int, style: Style) -> bool:
    family = "glog" if style.doubtful == "glog" and style.family != "syslog" else style.family
    if family == "glog":
        header.spans["level"] = (0, 1)
    patterns = (
        pattern
        for each, pattern in _AFTER_TIME
        if each.only_in == family and each.since <= style.reading_version
    )
    found = next(filter(None, (pattern.match(shape, after_time) for pattern in patterns)), None)
    if found:
        header.take(found)
    return found is not None


def _take_general(header: Header, shape: str, style: Style) -> None:
    """Take out the time and the level, and name what stands between them and right after them."""
    time = header.stamp.found.span() if header.stamp else None
    level = _find_level(shape, header.end, time) if style.has_level else None
    if level:
        header.spans["level"] = level
    taken = sorted(_with_marks(shape, span) for span in (time, level) if span)
    is_header = len(shape[: taken[0][0]].split()) <= _MOST_WORDS_BEFORE if taken else False
    for place, (start, end) in enumerate(taken):
        if place and is_header and not header.leftovers:
            _name_fields(header, shape, start)
        elif shape[header.end : start].strip(" \t|:;,-"):
            header.leftovers.append((header.end, len(shape[:start].rstrip(" \t|;,-"))))
        header.end = _skip_separators(shape, max(end, header.end))
    if level and (found := _PYTHON_DEFAULT.match(shape, level[0]) or _CELERY.match(shape, level[0])):
        header.take(found)
    elif is_header and (wanted := tuple(part for part in style.tail if part not in header.spans)):
        found = _tail(wanted, style.reading_version).match(shape, header.end)
        assert found is not None
        if style.reading_version > 2 and _names_a_secret(found):
            return
        header.take(found)
        header.end = _skip_separators(shape, header.end)


def _names_a_secret(tail: re.Match[str]) -> bool:
    """As in "INFO password: …". Without its key, the message would not be masked."""
    name = tail.groupdict().get("program") or ""
    return "." not in name and name != "passwd" and kind_of_name(name) in ("password", "token")


def _skip_separators(shape: str, at: int) -> int:
    found = _SEPARATORS.match(shape, at)
    return found.end() if found else at


def _find_level(shape: str, start: int, time: Span | None) -> Span | None:
    """In capitals or between marks near the time, or in any case right beside it or at the line's start."""
    for at in (start, *(time[1:] if time else ())):
        if (found := _LEVEL_HERE.match(shape, at)) and (time or shape[found.end() :].startswith(":")):
            return found.span("level")
    for found in _LEVEL.finditer(shape, start):
        before = shape[time[1] if time else start : found.start()]
        if sum(1 for _ in _FIELD.finditer(before)) <= _MOST_FIELDS_BEFORE_LEVEL:
            return found.span(found.lastgroup or 0)
    return None


def _with_marks(shape: str, span: Span) -> Span:
    """A time or level together with its brackets or its ``name=``."""
    start, end = span
    opening = re.search(r"(?:[\[(<] *(?:\w+:)?|\b\w+=\"?|\")$", shape[:start])
    closing = re.match(r" *[\])>]|\"", shape[end:])
    if opening and (closing or opening[0].endswith("=")):
        return opening.start(), end + (closing.end() if closing else 0)
    if opening and opening[0] == "[":  # As in [time level].
        return opening.start(), end
    return start, end + (closing.end() if closing else 0)


def _name_fields(header: Header, shape: str, stop: int) -> None:
    """Numbers are the process and the thread, brackets hold a thread, and a lone name is the program."""
    fields = list(_FIELD.finditer(shape, header.end, max(stop, header.end)))
    names = [found for found in fields if re.fullmatch(_NAME, found[0])]
    spans: dict[str, Span] = {}
    for found in fields:
        group = "bracketed" if found["bracketed"] else 0
        if re.fullmatch("9{1,9}", found[group]):
            name = "thread" if "pid" in spans else "pid"
        else:
            name = "thread" if group else "program" if names == [found] else ""
        if not name or name in spans:
            header.leftovers.append((fields[0].start(), fields[-1].end()))
            return
        spans[name] = found.span(group)
    header.spans |= spans


@cache
def _tail(parts: tuple[str, ...], version: int) -> re.Pattern[str]:
    with_line = r"|(?P<logger>\S*[\w\]])#9+ " if version > 2 else ""
    patterns = {
        "pid": r"(?:(?:\[pid )?(?P<pid>9+)(?:#9+: | --- |(?::tid 9+)?\] ))?",
        "thread": r"(?:\[ *(?P<thread>(?:[^\[\]]|\[[^\]]*\])*?) *\][\s:-]*)?",
        "program": rf"(?:(?P<program>{_NAME})(?:\[9+\])?(?::\s|(?: [^\sA-Za-z]+)??\s+[-:|]\s|\t){with_line})?",
    }
    return re.compile("".join(patterns[part] for part in parts))
