"""What syslog daemons and auditd do to a message: structured data, escapes, folded repeats and hex."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.formats.logs.values import Columns, logfmt_columns
from dredist.tables.strings import Strings, as_mask, rewritten
from dredist.types import Integers, Mask

ECHO = "last message repeated"
_SEVERITIES = pa.array(["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"])
_STRUCTURED_DATA = r'(?s)^(?P<data>(?:\[[^\] ]+(?: [^=\] ]+="(?:[^"\\]|\\.)*")*\])+) ?(?P<rest>.*)'
_ESCAPES = {r"#015|#033\[[0-9;]*[mK]|^\x{feff}": "", "#012": "\n", "#011": "\t"}
_REPEATED = r"(?s)^message repeated (?P<count>[1-9]\d{0,6}) times: \[ ?(?P<message>.*?) ?\]$"
_ECHOED = rf"^(?:--- )?{ECHO} (?P<count>[1-9]\d{{0,6}}) times?(?: ---)?$"
_AUDIT_STRINGS = re.compile(
    r"acct|cmd|o?comm|cwd|data|dir|exe|file|grp|key|name|path|proctitle|watch|(?P<argument>a\d+)"
)


def severities(priorities: pa.Array) -> pa.StringArray:
    return _SEVERITIES.take(pc.bit_wise_and(priorities.cast(pa.int64()), 7))


def take_structured_data(columns: Columns, has_data: Mask) -> Columns:
    """RFC 5424 puts ``[id key="value"]`` before the message."""
    data, rest = pc.extract_regex(pc.if_else(has_data, columns["message"], None), _STRUCTURED_DATA).flatten()
    columns["message"] = pc.coalesce(rest, columns["message"])
    return logfmt_columns(data.fill_null(""), is_rfc_5424=True)


def unescaped(messages: pa.StringArray) -> pa.StringArray:
    """rsyslog writes a control character as ``#`` and its octal code. A message may start with a byte-order mark."""
    data = Strings.of(messages).data
    if 0xEF not in data and not ((data[:-1] == ord("#")) & (data[1:] == ord("0"))).any():
        return messages
    for escape, plain in _ESCAPES.items():
        messages = pc.replace_substring_regex(messages, escape, plain)
    return pc.ascii_trim_whitespace(messages)


def are_echoes(lines: Strings) -> Mask:
    """The lines that may tell of repeats of the line before."""
    if ECHO.encode() not in lines.to_bytes():
        return np.zeros(len(lines.bounds) - 1, bool)
    return as_mask(pc.match_substring(lines.to_arrow(), ECHO))


def take_repeats(columns: Columns) -> Integers | None:
    """How many messages each row stands for. A row that tells of repeats becomes the message that was repeated."""
    messages = columns["message"]
    if not any(pc.starts_with(messages, start).true_count for start in ("message rep", ECHO, f"--- {ECHO}")):
        return None
    counts, repeated = pc.extract_regex(messages, _REPEATED).flatten()
    (echoes,) = pc.extract_regex(messages, _ECHOED).flatten()
    columns["message"] = pc.coalesce(repeated, messages)
    sources = np.maximum.accumulate(np.where(as_mask(echoes.is_valid()), -1, np.arange(len(messages))))
    echoes = pc.if_else(sources >= 0, echoes, None)
    sources = np.where(sources >= 0, sources, np.arange(len(messages)))
    columns |= {name: column.take(sources) for name, column in columns.items() if name != "time"}
    counts = pc.coalesce(counts, echoes)
    return counts.cast(pa.int64()).fill_null(1).to_numpy() if counts.null_count < len(counts) else None


def without_audit_hex(pairs: Columns, messages: pa.StringArray) -> Columns:
    """auditd quotes a string, or writes it in hex if it has a space or a quote. Only EXECVE's arguments are strings."""
    for key, values in pairs.items():
        if found := _AUDIT_STRINGS.fullmatch(key):
            is_hex = as_mask(pc.match_substring_regex(values, "^(?:[0-9A-F]{2})+$"))
            if is_hex.any():
                is_hex = is_hex & ~as_mask(pc.match_substring_regex(messages, rf'\b{key}="'))
                is_hex &= as_mask(pc.match_substring(messages, "argc=")) if found["argument"] else True
                pairs[key] = rewritten(values, is_hex, _from_hex)
    return pairs


def _from_hex(text: str) -> str:
    return bytes.fromhex(text).decode(errors="replace").replace("\0", " ").strip()
