"""Whether a file is a log, and how its lines begin, from a sample of them."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

from dredist.tables.formats.logs.cutting import is_indented
from dredist.tables.formats.logs.families import RUBY
from dredist.tables.formats.logs.headers import LEVELS, MOST_WORDS, TAIL_PARTS, Style, parse_header
from dredist.tables.formats.logs.parser import TRACE, LogLayout
from dredist.tables.formats.logs.stamps import DOUBTFUL, UNKNOWN_MONTH, find_stamp
from dredist.tables.strings import COLOUR

_MOST_LINES, FEW_LINES = 300, 20
_NEARLY_ALL = 0.9
# Stack traces may far outnumber the lines that they follow.
_ENOUGH = 0.3
_COLOUR = re.compile(COLOUR.encode())
_NO_EPOCH = re.compile(rb"(?<![\d.,])[03-9]\d{9}(?:\d{3})*(?![\d:-])")  # Before 2001 or after 2065.
_PAIRS = re.compile(r'(?:[\w.@-]+=(?:"(?:[^"\\]|\\.)*+"?|\S*+)(?: +|$)){2,}+[\w.@-]*$')
_PAIR = r'[^\s="]+=(?:"(?:[^"\\]|\\.)*+"?|\S*+)(?: +|$)'
_BARE = r'[a-z][^\s="]*+(?: +|$)'
_LOGFMT = re.compile(
    rf'(?=[\w.@/-]+=){_PAIR}(?:{_BARE})?+{_PAIR}(?:(?:{_BARE}){{0,2}}+{_PAIR})*+(?:{_BARE})?+[^\s="]*$'
)
_WORD = re.compile(r"(?<![\w.:-])[A-Za-z]{2,}(?![\w.-])")
_LOG_NAME = re.compile(
    r"(?i)(?:[._-]log|\.out|\.err|syslog|/messages|/secure|/dmesg)(?:[.-][\d-]+)?(?:\.(?:gz|bz2|xz|zst))?$"
)
_COMMA_IN_TIME = re.compile(r"(?<=:99),(?=999[ \t\]|:;])|(?<=9),(?= 9999 99?:99)")
_TABLE_NAME = re.compile(r"(?i)\.[ct]sv(?:\.\w+)?$")


def shapes_of(lines: Sequence[bytes]) -> list[str]:
    """The shapes of some lines that may start a record, spread over those given."""
    from dredist.kernel.lines import SHAPE_OF

    plain = (_COLOUR.sub(b"", line[:400]) for line in lines)
    plain = (_NO_EPOCH.sub(lambda run: b"x" * len(run[0]), line) for line in plain)
    every = (line.translate(SHAPE_OF.data).decode().rstrip() for line in plain)
    shapes = [shape for shape in every if shape and not is_indented(shape) and not TRACE.match(shape)]
    return shapes[:: len(shapes) // _MOST_LINES + 1]


def learn_layout(shapes: list[str], version: int, siblings: Sequence[LogLayout] = ()) -> LogLayout:
    """The header of another file is adopted if these lines have all of its parts."""
    few = shapes[:: len(shapes) // FEW_LINES + 1]
    if known := next((each.style for each in siblings if fits(few, each)), None):
        shapes, style = few, known if known.family == "syslog" else _with_tail(few, known)
    else:
        shapes = _without_banner(shapes)
        style = _learn_style(shapes, Style(reading_version=version))
    headers = [parse_header(shape, style) for shape in shapes]
    shares = Counter(part for header in headers for part in header.parts)
    opener = next(
        (part for part in ("time", "level", "priority") if shares[part] > _ENOUGH * len(shapes)), None
    )
    usual = [(shape, header) for shape, header in zip(shapes, headers, strict=True) if opener in header.parts]
    expected = sorted(part for part, count in shares.items() if opener and count >= _NEARLY_ALL * len(usual))
    words = max((len(shape[: header.reach].split()) for shape, header in usual), default=1)
    return LogLayout(style, min(words, MOST_WORDS), tuple(expected), opener)


def fits(shapes: list[str], layout: LogLayout) -> bool:
    parts = set(layout.expected)
    has_all = lambda shape: parts <= parse_header(shape, layout.style).parts  # noqa: E731
    return {"time", "level"} <= parts and layout.style.time_leads and _share(shapes, has_all) >= _NEARLY_ALL


def _without_banner(shapes: list[str]) -> list[str]:
    """A program may print a logo or its settings before its first line with a time."""
    timed = [
        at for at, shape in enumerate(shapes) if (stamp := find_stamp(shape)) and stamp.found.start() <= 1
    ]
    is_banner = len(timed) >= 3 and len(timed) > 0.5 * (len(shapes) - timed[0])
    return shapes[timed[0] :] if is_banner else shapes


def _share(shapes: Sequence[str], test: Callable[[str], object]) -> float:
    return sum(bool(test(shape)) for shape in shapes) / max(len(shapes), 1)


def _share_with(part: str, shapes: Sequence[str], style: Style) -> float:
    return _share(shapes, lambda shape: part in parse_header(shape, style).parts)


def _learn_style(shapes: list[str], style: Style) -> Style:
    pairs = _LOGFMT if style.reading_version > 2 else _PAIRS
    if _share(shapes, lambda shape: pairs.match(shape) and "msg=audit(" not in shape) > 0.5:
        return style._replace(family="pairs")
    style = style._replace(doubtful=_doubtful_stamp(shapes))
    leading = _share_with("time", shapes, style._replace(time_leads=True))
    anywhere = _share_with("time", shapes, style)
    # Where few lines have a time, it is a value in their messages.
    style = style._replace(time_leads=leading > 0.5 * anywhere or anywhere <= _ENOUGH)
    timed = [shape for shape in shapes if parse_header(shape, style).stamp] if anywhere > _ENOUGH else []
    if _is_syslog(
        timed or [shape for shape in shapes if shape.startswith("<9")], style._replace(family="syslog")
    ):
        return style._replace(family="syslog")
    style = style._replace(has_level=_share_with("level", timed or shapes, style) > _ENOUGH)
    return _with_tail(timed or [shape for shape in shapes if parse_header(shape, style).parts], style)


def _with_tail(shapes: list[str], style: Style) -> Style:
    for part in TAIL_PARTS[TAIL_PARTS.index(style.tail[-1]) + 1 if style.tail else 0 :]:
        longer = style._replace(tail=(*style.tail, part))
        style = longer if _share_with(part, shapes, longer) >= _NEARLY_ALL else style
    return style


def _doubtful_stamp(shapes: list[str]) -> str | None:
    """The doubtful way to write times that is the header's in most lines, if it beats the certain ways."""

    def is_header(shape: str, name: str) -> bool:
        certain = find_stamp(shape)
        if (
            certain
            and not certain.found.start()
            and not shape.startswith((" +9", " -9"), certain.found.end())
        ):
            return False
        stamp = find_stamp(shape, name)
        if stamp is None or len(shape[: stamp.found.start()].split()) > 5:
            return False
        if certain is None or stamp.found.start() == certain.found.start():
            return certain is None or stamp.found.end() > certain.found.end()
        # After a word, a date belongs to the message.
        between = shape[stamp.found.end() : certain.found.start()]
        return len(shape[: stamp.found.start()].split()) <= 1 and bool(_WORD.search(between))

    few = shapes[:: len(shapes) // 40 + 1]
    if has_unknown_months(few):
        return None
    won = {name: [shape for shape in few if is_header(shape, name)] for name in DOUBTFUL}
    best = max(won, key=lambda name: len(won[name]))
    others = sum(bool(find_stamp(shape)) for shape in few if shape not in won[best])
    return best if len(won[best]) > max(_ENOUGH * len(few), others) else None


def has_unknown_months(shapes: list[str]) -> bool:
    """Most lines start with a date whose month is no known word. Their clocks alone would give the wrong days."""

    def is_unknown(shape: str) -> bool:
        found = UNKNOWN_MONTH.match(shape)
        is_level = found and re.fullmatch(rf"\W*(?i:{LEVELS})\W*", found["name"] or "")
        return bool(found and not is_level and not find_stamp(shape[: found.end() + 1]))

    return _share(shapes, is_unknown) > 0.5


def _is_syslog(shapes: list[str], style: Style) -> bool:
    """``host program:`` could be two words of a message, so something more must speak for it."""

    def is_sure(shape: str) -> bool:
        header = parse_header(shape, style)
        program = shape[slice(*header.spans.get("program", (0, 0)))]
        is_traditional = header.stamp and header.stamp.part("name") and not header.stamp.has_year
        return bool(is_traditional or {"pid", "priority"} & header.parts or program == "kernel")

    def is_named(shape: str) -> bool:
        header, general = parse_header(shape, style), parse_header(shape, style._replace(family="general"))
        level = general.spans.get("level", (header.end, 0))
        return "priority" in header.spans or ("program" in header.spans and level[0] >= header.end)

    if _share(shapes, is_named) < 0.6:
        return False
    hosts = {shape[slice(*parse_header(shape, style).spans.get("host", (0, 0)))] for shape in shapes}
    is_one_host = len(hosts) == 1 and hosts != {""} and bool(re.search("T9.*[+Z-]", shapes[0].split()[0]))
    return is_one_host or _share(shapes, is_sure) > 0.1


def is_log(name: str, lines: Sequence[bytes], version: int, siblings: Sequence[LogLayout] = ()) -> bool:
    """Tables have times and levels too, so a file that has the regular columns of one is left to be one."""
    shapes = shapes_of(lines[:300])
    if not shapes or _is_table(shapes, is_named_log=bool(_LOG_NAME.search(name))):
        return False
    layout = learn_layout(shapes, version, siblings)
    if layout.style.family != "general":  # Unless a table's one column holds such lines.
        return not _TABLE_NAME.search(name) or len(shapes[0].split()) > 2
    if _TABLE_NAME.search(name):
        first_cell = re.split(r"[;\t|]|,(?!999 )", shapes[0])[0]
        return {"time", "level"} <= set(layout.expected) and _starts_as_log(first_cell)
    if _share(shapes, lambda shape: re.search("[A-Za-z]{2}", _without_stamp(shape, layout.style))) < 0.5:
        return False
    if _LOG_NAME.search(name) or has_unknown_months(shapes):
        return True
    if _is_spaced_table(shapes, layout):
        return False
    is_prose = (
        len(shapes[0].split()) > 2 and _share(shapes, lambda shape: len(shape.split()) > 2) > _NEARLY_ALL
    )
    has_separators = any(_share(shapes, lambda shape, mark=mark: mark in shape) > 0.7 for mark in ",;\t|")  # type: ignore[misc]
    return layout.opener is not None or (is_prose and not has_separators and len(shapes) >= 5)


def _without_stamp(shape: str, style: Style) -> str:
    stamp = find_stamp(shape, style.doubtful or "date")
    return f"{shape[: stamp.found.start()]}9{shape[stamp.found.end() :]}" if stamp else shape


def _is_table(shapes: list[str], *, is_named_log: bool) -> bool:
    """A separator gives most lines as many cells, and these are not a log's time, level and message."""
    for separator in ",;\t|":
        if sum(separator in shape for shape in shapes) < 0.5 * len(shapes):
            continue
        rows = [_cells(_COMMA_IN_TIME.sub(".", shape), separator) for shape in shapes]
        width, count = Counter(map(len, rows)).most_common(1)[0]
        if width < 2 or count < 0.5 * len(rows) or re.match(RUBY.header, shapes[0]):
            continue
        first, last = (next(row for row in order if len(row) == width) for order in (rows, rows[::-1]))
        is_first_timed, is_timed = (any(map(find_stamp, row[:12])) for row in (first, last))
        if is_timed and not is_first_timed and "9" not in "".join(first) and rows[0] is first:
            return True  # Its first line names the columns.
        if is_named_log and count < _NEARLY_ALL * len(rows) and find_stamp(shapes[0]):
            continue
        has_level = any(re.match(rf"({LEVELS})\b", cell.strip().upper()) for cell in last[:6])
        ends_in_words = bool(re.search(r"[A-Za-z]{2}.* |\s.*[A-Za-z]{2}", last[-1].strip()))
        is_loglike = (has_level and (ends_in_words or separator in "\t|")) or (
            ends_in_words and (is_named_log or separator == "|")
        )
        is_loglike |= is_timed and any(re.match(rf"({LEVELS})  ", cell.strip().upper()) for cell in last[:2])
        if not (is_timed and is_first_timed and is_loglike) and not _starts_as_log(last[0]):
            return True
    return False


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return line.split(separator)


def _starts_as_log(cell: str) -> bool:
    """Whether a line's first cell goes on after a time or a level, as when every message holds a comma."""
    styles = [
        Style(doubtful=name) for name in (None, "packed", "no year", "glog", "no date", "epoch", "uptime")
    ]
    headers = [parse_header(cell, style) for style in styles]
    header = max(headers, key=lambda each: each.end)
    goes_on = bool(re.search("[A-Za-z]{2}", cell[header.end :])) or len(header.parts) > 1
    return bool(header.parts and goes_on) or bool(_PAIRS.match(cell))


def _is_spaced_table(shapes: list[str], layout: LogLayout) -> bool:
    """As many words in every line, no level, and a first line of names or mostly numbers."""
    rows = [_cells(" ".join(shape.split()), " ") for shape in shapes]
    if "level" in layout.expected and parse_header(shapes[0], layout.style).parts:
        return False
    if any(len(one) != len(other) for one, other in pairwise(rows[1:])):
        return False
    cells = _without_stamp(shapes[-1], layout.style).split()
    is_numeric = 2 * sum(bool(re.fullmatch(r"[-+]?9*[.,]?9+", cell)) for cell in cells) > len(cells)
    has_names = len(rows) > 1 and "9" in shapes[-1] and "9" not in shapes[0]
    return is_numeric or has_names
