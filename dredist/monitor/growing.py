"""Text files that grow, as stretches of lines. A stretch keeps its key through rotation and compression."""

from __future__ import annotations

import re
import time
import zlib
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from dredist.engine.passes import map_items
from dredist.errors import InputError
from dredist.monitor.config import Source
from dredist.monitor.listing import keyed
from dredist.monitor.names import digest
from dredist.monitor.state import Followed, State, Stretch
from dredist.tables.files import File, rotated_log
from dredist.tables.formats.lake_file import LakeFile
from dredist.tables.formats.text.layout import Layout
from dredist.tables.formats.text.sniff import sniff
from dredist.tables.formats.text.stream import blocks, can_split
from dredist.tables.options import TextOptions

_EDGE = 4096
_STILL_WRITTEN = 300
"""The seconds for which a last line without its end is taken to be unfinished."""
_BINARY = re.compile(r"(?i)\.(parquet|parq|pq|arrow|feather|orc)$")
_PACKED = re.compile(r"\.(gz|bz2|xz|zst)$")
# In W3C's and Zeek's logs, this changes the meaning of all later lines.
_NEW_FIELDS = re.compile(rb"\n#[fF]ields")


def is_log(path: str) -> bool:
    return bool(re.search(r"(?i)(log|\.out|\.err|/messages|/secure)$", _unrotated(path)))


def _unrotated(path: str) -> str:
    return rotated_log(_PACKED.sub("", path))


def follow(files: Sequence[File], root: str, state: State, source: Source) -> dict[str, File]:
    """Each stretch as a file, and other files whole, by key. It brings ``state.followed`` up to date."""
    listed, known = keyed(files, root), state.followed
    # What a store has read as a whole file stays one until it changes.
    changed = {
        key: file
        for key, file in listed.items()
        if not (
            key in known or key in state.periods or isinstance(file, LakeFile) or _BINARY.search(file.path)
        )
    }
    tasks = []
    for file in changed.values():
        log = digest([_unrotated(file.path[len(root) :])])
        tasks.append(
            (
                file,
                log,
                [
                    own
                    for key, own in known.items()
                    if own.stretches and (own.log == log or key not in listed)
                ],
            )
        )
    found = dict(
        zip(changed, map_items(partial(_examine, options=source.text), tasks) if tasks else (), strict=True)
    )
    state.followed, parts = {}, {}
    for key, file in listed.items():
        own, is_whole = (known[key], True) if key in known else found.get(key, (None, True))
        if own is None:
            parts[key] = file
            continue
        # Under another key, it is examined again by the next run.
        state.followed[key if is_whole else f"{key}."] = own
        for before, stretch in pairwise([Stretch(key="", stop=0, lines=0, crc=0), *own.stretches]):
            parts[stretch.key] = replace(file, start=before.stop, stop=stretch.stop, lines_above=before.lines)
    return parts


def joined(files: Sequence[File]) -> list[File]:
    """With the stretches that follow each other as one."""
    by_path: dict[str, list[File]] = {}
    for file in sorted(files, key=lambda file: file.start):
        own = by_path.setdefault(file.path, [])
        if own and own[-1].stop == file.start:
            own[-1] = replace(own[-1], stop=file.stop)
        else:
            own.append(file)
    return [file for path in dict.fromkeys(file.path for file in files) for file in by_path[path]]


@dataclass
class _Content:
    """What is known of a file's content up to some byte."""

    stop: int = 0
    lines: int = 0
    crc: int = 0
    last: bytes = b""

    def add(self, block: bytes) -> None:
        self.stop, self.lines = self.stop + len(block), self.lines + block.count(b"\n")
        self.crc, self.last = zlib.crc32(block, self.crc), (self.last + block[-_EDGE:])[-_EDGE:]


def _examine(task: tuple[File, str, list[Followed]], options: TextOptions) -> tuple[Followed | None, bool]:
    """The file as it is now, or None if it can only be read whole; and whether that has all of its lines."""
    file, log, earlier = task
    # Reading the file will name any fault.
    with suppress(InputError, OSError):
        layout = sniff(file, options)
        if layout and can_split(replace(layout, is_compressed=False)):
            head = _bytes(file, layout, 0, _EDGE)
            alike = [own for own in earlier if zlib.crc32(head[: own.stretches[-1].stop]) == own.first]
            for before in (*sorted(alike, key=lambda own: -own.stretches[-1].stop), None):
                if found := _continued(file, layout, log, before, head):
                    return found
    return None, True


def _continued(
    file: File, layout: Layout, log: str, before: Followed | None, head: bytes
) -> tuple[Followed, bool] | None:
    """None unless the file starts with all that ``before`` had."""
    content = _known_start(file, layout, before) if before else _Content()
    if content is None:
        return None
    known, rest = content.stop, b""
    with closing(blocks(file, layout, known)) as source:
        for block in source:
            lines, end, rest = (rest + block).rpartition(b"\n")
            # The first header is the one that every stretch is read by.
            if _NEW_FIELDS.search(content.last[-1:] + lines, max(layout.offset - content.stop, 0)):
                return None
            content.add(lines + end)
    may_grow = not layout.is_compressed and (before is not None or is_log(file.path))
    is_unfinished = (
        bool(rest) and may_grow and time.time() - file.fs.modified(file.path).timestamp() < _STILL_WRITTEN
    )
    content.add(b"" if is_unfinished else rest)
    stretches = list(before.stretches) if before else []
    if content.stop > known:
        if before and not before.has_line_end:
            return None
        origin = stretches[0].key.partition(".")[0] if stretches else digest([log, str(content.crc)])[:12]
        key = f"{origin}.{digest(map(str, (known, content.stop, content.crc)))[:12]}"
        stretches.append(Stretch(key=key, stop=content.stop, lines=content.lines, crc=content.crc))
    return Followed(
        log=log, stretches=stretches, first=zlib.crc32(head[: content.stop]), last=zlib.crc32(content.last),
        has_line_end=content.last.endswith(b"\n"),
    ), not is_unfinished  # fmt: skip


def _known_start(file: File, layout: Layout, before: Followed) -> _Content | None:
    """A log is only appended to, so its ends identify it. In any other file, a row may have been corrected."""
    end = before.stretches[-1]
    if is_log(file.path) and not layout.is_compressed:
        last = _bytes(file, layout, max(end.stop - _EDGE, 0), end.stop) if file.size >= end.stop else b""
        return _Content(end.stop, end.lines, end.crc, last) if zlib.crc32(last) == before.last else None
    content = _Content()
    with closing(blocks(replace(file, stop=end.stop), layout)) as source:
        for block in source:
            content.add(block)
    return content if (content.stop, content.crc) == (end.stop, end.crc) else None


def _bytes(file: File, layout: Layout, start: int, stop: int) -> bytes:
    return b"".join(blocks(replace(file, stop=stop), layout, start))
