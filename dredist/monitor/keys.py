"""The keys of the monitor's TOML file: which there are, and what each may hold."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Callable, Iterable
from datetime import date
from typing import Any

from dredist.encoding.encoder import KINDS
from dredist.errors import InputError

_SNAPSHOTS = ("partitions", "folders", "periods", "delta", "iceberg")

_TEXT, _NAMES, _COUNT = "text in quotes", 'a list such as ["a", "b"]', "a whole number from 1"
_WHOLE, _SHARE, _SWITCH = "a whole number from 0", "a number from 0 to 1", "true or false"
_CHARACTER, _BY_COLUMN = "a character in quotes", 'a table such as { zip = "category" }'
_FITS: dict[str, Callable[[Any], bool]] = {
    _TEXT: lambda value: isinstance(value, str) and bool(value.strip()),
    _NAMES: lambda value: isinstance(value, list) and all(map(_FITS[_TEXT], value)),
    _COUNT: lambda value: type(value) is int and value >= 1,
    _WHOLE: lambda value: type(value) is int and value >= 0,
    _SHARE: lambda value: type(value) in (int, float) and 0 <= value <= 1,
    _SWITCH: lambda value: isinstance(value, bool),
    _CHARACTER: lambda value: isinstance(value, str),
    _BY_COLUMN: lambda value: isinstance(value, dict),
}
KEYS: dict[str, str | tuple[str, ...]] = {
    "name": _TEXT,
    "store": _TEXT,
    "out": _TEXT,
    "columns": _NAMES,
    "exclude": _NAMES,
    "keep_rows": _SWITCH,
    "seed": _WHOLE,
    "source.path": _TEXT,
    "source.snapshots": _SNAPSHOTS,
    "source.since": _TEXT,
    "source.partition": _NAMES,
    "source.marker": _TEXT,
    "source.time": _TEXT,
    "source.every": _TEXT,
    "source.timezone": _TEXT,
    "source.rows": ("added", "all"),
    "source.catalog": _TEXT,
    "source.table": _TEXT,
    "source.where": _TEXT,
    "source.kinds": _BY_COLUMN,
    "source.format": _TEXT,
    "source.separator": _CHARACTER,
    "source.decimal": _TEXT,
    "source.encoding": _TEXT,
    "source.header": _WHOLE,
    "source.date_order": ("dmy", "mdy"),
    "source.on_bad_rows": ("stop", "skip"),
    "baseline.last": _COUNT,
    "baseline.same_weekday": _COUNT,
    "baseline.range": _TEXT,
    "alert.threshold": _SHARE,
    "alert.webhook": _TEXT,
    "alert.webhook_env": _TEXT,
    "alert.prometheus": _TEXT,
}
_SECTIONS = ("source", "baseline", "alert")
# Words that other tools use for the same thing.
_SYNONYMS = {
    "source.path": ("url", "uri", "location", "data", "input"),
    "source.snapshots": ("kind", "type"),
    "source.where": ("filter", "query"),
    "source.kinds": ("dtypes",),
    "source.separator": ("sep", "delimiter"),
    "source.time": ("column", "time_column", "timestamp"),
    "source.every": ("period", "freq", "frequency", "interval"),
    "source.timezone": ("tz",),
    "baseline.last": ("window", "n", "size", "days", "rolling"),
    "baseline.same_weekday": ("weeks", "weekday"),
    "baseline.range": ("fixed", "start", "end", "from", "to"),
    "out": ("output", "report"),
    "seed": ("random_state",),
}

_FLAG = re.compile(
    r"(?<!\S)--(format|separator|decimal|encoding|header|date-order|on-bad-rows|columns|exclude)\b"
    r"(?: ([.,](?!\S)|(?:dmy|mdy|skip|csv|cp1251|shift_jis|1)\b))?"
)


def checked(document: dict[str, Any]) -> dict[str, Any]:
    """The file's values by dotted key, each known and of the right type."""
    values = {}
    for name, value in document.items():
        if name in _SECTIONS and isinstance(value, dict):
            values.update({f"{name}.{key}": item for key, item in value.items()})
        elif name in _SECTIONS:
            keys = ", ".join(key.partition(".")[2] for key in KEYS if key.startswith(f"{name}."))
            raise InputError(f"{name} is a section. Write [{name}] on its own line, then any of: {keys}.")
        elif isinstance(value, dict) and name not in KEYS and name != "kinds":
            close = _closest(name, _SECTIONS)
            cure = f"Did you mean [{close}]?" if close else "There are [source], [baseline] and [alert]."
            raise InputError(f"unknown section [{name}]. {cure}")
        else:
            values[name] = value
    for key in values:
        if key not in KEYS:
            raise InputError(f"unknown key {key}. {_suggestion(key)}")
    return {key: _value(key, value) for key, value in values.items()}


def _closest(word: str, options: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower(), list(options), n=1, cutoff=0.65)), None)


def _suggestion(key: str) -> str:
    section, _, word = key.rpartition(".")
    words = {known.rpartition(".")[2]: known for known in KEYS}
    words |= {synonym: known for known, synonyms in _SYNONYMS.items() for synonym in synonyms}
    if (close := _closest(word, words)) is None:
        keys = [known.rpartition(".")[2] for known in KEYS if known.rpartition(".")[0] == section]
        return f"The keys here are: {', '.join(keys)}."
    home = words[close].rpartition(".")[0]
    place = "" if home == section else f" It goes under [{home}]." if home else " It goes above all sections."
    return f"Did you mean {words[close]}?{place}"


def _value(key: str, value: Any) -> Any:
    expected = KEYS[key]
    if isinstance(expected, tuple):
        if value in expected:
            return value
        close = "partitions" if value == "hive" else _closest(str(value), expected)
        cure = f'Did you mean "{close}"?' if close else f"Choose from: {', '.join(expected)}."
        raise InputError(f"{key} cannot be {value!r}. {cure}")
    if expected == _NAMES and isinstance(value, str):
        value = [name.strip() for name in value.split(",")]
    if key == "source.since" and type(value) in (date, int):
        value = str(value)
    if key == "baseline.range" and isinstance(value, list) and len(value) == 2:
        value = "..".join(end.isoformat() if isinstance(end, date) else str(end) for end in value)
    if not _FITS[expected](value):
        shown = "" if "webhook" in key else f", not {json.dumps(value, default=str)}"
        raise InputError(f"{key} must be {expected}{shown}.")
    if expected == _BY_COLUMN:
        _check_kinds(key, value)
    return value


def _check_kinds(key: str, kinds: dict[str, Any]) -> None:
    for column, kind in kinds.items():
        if not isinstance(kind, str) or kind not in KINDS:
            raise InputError(f"{key} gives {column!r} the kind {kind!r}. Choose from: {', '.join(KINDS)}.")


def with_keys(message: str) -> str:
    """The readers that all commands share give their cures as flags. Here the same options are keys."""

    def as_key(flag: re.Match[str]) -> str:
        word, value = flag[1].replace("-", "_"), flag[2]
        key = word if word in KEYS else f"source.{word}"
        return key if value is None else f"{key} = {value if value.isdigit() else json.dumps(value)}"

    return _FLAG.sub(as_key, message)
