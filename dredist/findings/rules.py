"""Ignore rules: filters in a TOML file that people can edit. Rows that pass one raise no alert."""

from __future__ import annotations

import datetime
import os
import tomllib
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import tomlkit

from dredist.errors import InputError
from dredist.store.atomic import write_durably
from dredist.tables.conditions import Condition
from dredist.tables.files import locate, redact
from dredist.tables.names import listing
from dredist.tables.table import Table
from dredist.tables.where import parse_where, redact_where
from dredist.types import Location, Mask

_KEYS = ("where", "why", "until", "finding")
_MOST_BYTES = 2**20
_EXAMPLE = "Each rule is an [[ignore]] table with a `where`, and may have `why`, `until` and `finding`."
_HEADER = "Rows that pass a rule's `where` raise no alert. `until` is the last day on which the rule holds."


@dataclass(frozen=True)
class Rule:
    where: str
    why: str = ""
    until: datetime.date | None = None
    finding: str = ""
    """The id of the finding that it came from. A rule with no ``where`` ignores that finding, and no rows."""

    @property
    def is_expired(self) -> bool:
        return self.until is not None and self.until < datetime.date.today()


@dataclass(frozen=True, eq=False)
class Rules:
    """The rules in force, parsed for one table."""

    active: tuple[Rule, ...] = ()
    conditions: tuple[Condition, ...] = ()
    expired: tuple[Rule, ...] = ()
    findings: frozenset[str] = frozenset()
    """The ids that rules without a filter name."""

    @classmethod
    def read(cls, path: Location | None, table: Table) -> Rules:
        if path is None:
            return cls()
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"`ignore` must be the path of a rules file; got a {type(path).__name__}.")
        name = redact(os.fspath(path))
        if (text := _read(os.fspath(path))) is None:
            raise InputError(f"The rules file {name} does not exist. `dredist ignore` makes one.")
        rules, conditions = _parse(text, name), []
        for rule in (rule for rule in rules if rule.where and not rule.is_expired):
            try:
                conditions.append(parse_where(rule.where, table.columns, table.name))
            except InputError as error:
                raise InputError(f"{name}, rule {rules.index(rule) + 1}: {error}") from None
        # From here on a rule's text is only shown.
        shown = [replace(rule, where=redact_where(rule.where)[0]) for rule in rules]
        active, expired = (tuple(rule for rule in shown if rule.is_expired == past) for past in (False, True))
        findings = frozenset(rule.finding for rule in active if not rule.where)
        return cls(tuple(rule for rule in active if rule.where), tuple(conditions), expired, findings)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for condition in self.conditions for name in condition.columns))

    def masks(self, data: pa.RecordBatch) -> Mask:
        """By rule and row."""
        return np.array([each.mask(data) for each in self.conditions], bool).reshape(-1, len(data))

    def any_match(self, rows: pa.Table | pa.RecordBatch) -> Mask:
        """The rows that pass any rule for which they have the columns."""
        passed = np.zeros(len(rows), bool)
        for batch in rows.combine_chunks().to_batches() if isinstance(rows, pa.Table) else [rows]:
            for condition in self.conditions:
                if set(condition.columns) <= set(rows.column_names):
                    passed |= condition.mask(batch)
        return passed

    @property
    def notes(self) -> list[str]:
        return [
            f"The ignore rule {rule.where or rule.finding} ended on {rule.until}." for rule in self.expired
        ]


def as_date(value: object, what: str) -> datetime.date:
    if isinstance(value, datetime.date):
        return value.date() if isinstance(value, datetime.datetime) else value
    try:
        return datetime.datetime.fromisoformat(str(value).strip()).date()
    except ValueError:
        raise InputError(f"{what} must be a date such as 2027-03-31; got {str(value)[:40]!r}.") from None


def add_rule(path: str, rule: Rule) -> bool:
    """Write the rule, and keep the file's other rules and comments. False if it updated one with that filter."""
    text = _read(path) or ""
    filters = [each.where or each.finding for each in _parse(text, redact(path))]
    document = tomlkit.parse(text or f"# {_HEADER}\n\n")
    given = {key: value for key in _KEYS if (value := getattr(rule, key))}
    if (own := rule.where or rule.finding) in filters:
        entry = document["ignore"][filters.index(own)]
        entry.pop("until", None)
        entry.update(given)
    else:
        document.setdefault("ignore", tomlkit.aot()).append(given)
    try:
        write_durably(*locate(path), tomlkit.dumps(document).encode(errors="replace"))
    except OSError as error:
        raise InputError(
            f"{redact(path)} cannot be written ({error.strerror}). Give --rules another file."
        ) from None
    return own not in filters


def _read(path: str) -> str | None:
    fs, own = locate(path)
    try:
        with fs.open(own, "rb") as stream:
            content = stream.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise InputError(f"{redact(path)} is over 1 MB, too large for a rules file.")
        return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except FileNotFoundError:
        return None
    except UnicodeError:
        raise InputError(f"The rules file {redact(path)} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"The rules file {redact(path)} cannot be read ({error.strerror}).") from None


def _parse(text: str, name: str) -> list[Rule]:
    try:
        content = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{name} is not valid TOML: {error}. {_EXAMPLE}") from None
    entries = content.pop("ignore", [])
    entries = [entries] if isinstance(entries, dict) else entries
    if content or not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise InputError(f"{name} holds {listing(content) or 'something'}, which is not a rule. {_EXAMPLE}")
    return [_rule(entry, f"{name}, rule {number}") for number, entry in enumerate(entries, 1)]


def _rule(entry: dict[str, object], name: str) -> Rule:
    if unknown := [key for key in entry if key not in _KEYS]:
        raise InputError(f"{name} has the unknown key {listing(unknown)}. {_EXAMPLE}")
    where = entry.get("where", "")
    if not isinstance(where, str) or not (where.strip() if "where" in entry else entry.get("finding")):
        raise InputError(f"{name} has no filter. Give it one, as in where = \"host = 'test'\".")
    until = as_date(entry["until"], f"{name}: `until`") if "until" in entry else None
    return Rule(where, str(entry.get("why", "")), until, str(entry.get("finding", "")))
