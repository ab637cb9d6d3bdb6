"""Mistakes in the monitor's TOML file, in words that name the key and the cure."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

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
    "source.late_after": ("freshness", "delay", "sla"),
    "baseline.last": ("window", "n", "size", "days", "rolling"),
    "baseline.same_weekday": ("weeks", "weekday"),
    "baseline.range": ("fixed", "start", "end", "from", "to"),
    "alert.rules": ("checks", "expect"),
    "out": ("output", "report"),
    "by": ("segments", "group_by"),
    "key": ("unique", "primary_key"),
    "seed": ("random_state",),
}
_FLAG = re.compile(
    r"(?<!\S)--(format|separator|decimal|encoding|header|date-order|on-bad-rows|columns|exclude)\b"
    r"(?: ([.,](?!\S)|(?:dmy|mdy|skip|csv|cp1251|shift_jis|1)\b))?"
)


def dotted_keys(model: type[BaseModel]) -> dict[str, FieldInfo]:
    keys: dict[str, FieldInfo] = {}
    for name, field in model.model_fields.items():
        inner = getattr(field.annotation, "model_fields", None)
        keys |= {f"{name}.{key}": each for key, each in inner.items()} if inner else {name: field}
    return keys


def in_words(error: ValidationError, keys: Mapping[str, FieldInfo]) -> str:
    """One mistake. A misspelt key comes first, as it may be the cause of the others."""
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    path, value = [str(part) for part in first["loc"]], first["input"]
    key = path[0] if path and path[0] in keys else ".".join(path[:2])
    sections = list(dict.fromkeys(known.partition(".")[0] for known in keys if "." in known))
    if first["type"] == "value_error":
        return str(first["ctx"]["error"])
    if key in sections:
        inside = ", ".join(known.partition(".")[2] for known in keys if known.startswith(f"{key}."))
        return f"{key} is a section. Write [{key}] on its own line, then any of: {inside}."
    if key not in keys and len(path) == 1 and isinstance(value, dict) and key != "kinds":
        close = closest(key, sections)
        cure = (
            f"Did you mean [{close}]?"
            if close
            else "There are [source], [baseline], [alert] and [performance]."
        )
        return f"unknown section [{key}]. {cure}"
    if key not in keys:
        return f"unknown key {key}. {_suggestion(key, keys)}"
    if first["type"] == "literal_error":
        return f"{key} cannot be {value!r}. {choose_from(value, _choices(keys[key].annotation))}"
    shown = "" if "webhook" in key or "reference" in key else f", not {json.dumps(value, default=str)}"
    return f"{key} must be {keys[key].description}{shown}."


def closest(word: str, options: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower(), list(options), n=1, cutoff=0.65)), None)


def choose_from(value: object, options: Iterable[str]) -> str:
    close = "partitions" if value == "hive" else closest(str(value), options := list(options))
    return f'Did you mean "{close}"?' if close else f"Choose from: {', '.join(options)}."


def _choices(annotation: Any) -> list[str]:
    return [c for each in get_args(annotation) for c in ([each] if isinstance(each, str) else _choices(each))]


def _suggestion(key: str, keys: Iterable[str]) -> str:
    section, _, word = key.rpartition(".")
    words = {known.rpartition(".")[2]: known for known in keys}
    words |= {synonym: known for known, synonyms in _SYNONYMS.items() for synonym in synonyms}
    here = [known.rpartition(".")[2] for known in keys if known.rpartition(".")[0] == section]
    if (close := closest(word, words)) is None:
        return f"The keys here are: {', '.join(here)}."
    home = words[close].rpartition(".")[0]
    place = "" if home == section else f" It goes under [{home}]." if home else " It goes above all sections."
    return f"Did you mean {words[close]}?{place}"


def with_keys(message: str) -> str:
    """The readers that all commands share give their cures as flags. Here the same options are keys."""

    def as_key(flag: re.Match[str]) -> str:
        word, value = flag[1].replace("-", "_"), flag[2]
        key = word if word in ("columns", "exclude") else f"source.{word}"
        return key if value is None else f"{key} = {value if value.isdigit() else json.dumps(value)}"

    return _FLAG.sub(as_key, message)
