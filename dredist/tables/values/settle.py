"""From the tallies of every row of every file to one type per column."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import pyarrow as pa

from dredist.errors import InputError, Remark
from dredist.redaction import kind_of_name, redact_value
from dredist.tables.options import TextOptions
from dredist.tables.schema import KIND
from dredist.tables.values.evidence import Evidence, Example
from dredist.tables.values.form import Form
from dredist.tables.values.reading import Reading
from dredist.tables.values.spelling import (
    NUMBERS,
    TIMES,
    WORDS,
    Kind,
    names_a_birth,
    names_a_version,
    shorten,
    version_among,
    words_of,
)
from dredist.tables.values.times import POSIX_LAST_YEAR, choose_last_year
from dredist.tables.values.units import common_unit, factor

STRAY_SHARE = 0.01
"""Up to this share of a column, or one value, may be of another type without making it text."""

_DATE_NAME = re.compile(r"(^|_)(date|day|datum|datetime|timestamp|created|updated|born)($|_|\d)|_at$")
_DOTTED_NUMBERS = frozenset({Kind.POINT, Kind.POINT_OR_GROUP})
_FAMILIES = {"numbers": NUMBERS | {Kind.DIGITS}, "dates": TIMES, "true or false": frozenset({Kind.BOOL})}


class Convention(NamedTuple):
    """A choice between two ways to write values, which some values prove and others leave open."""

    proofs: dict[str, Kind]
    open: frozenset[Kind]
    cure: str


_DECIMAL = Convention(
    {".": Kind.POINT, ",": Kind.COMMA},
    frozenset({Kind.POINT_OR_GROUP, Kind.COMMA_OR_GROUP}),
    "Name the decimal mark with --decimal . or --decimal ,",
)
_ORDER = Convention(
    {"dmy": Kind.DAY_FIRST, "mdy": Kind.MONTH_FIRST},
    frozenset({Kind.EITHER_FIRST, Kind.DOTTED}),
    "Say whether the day or the month comes first with --date-order dmy or --date-order mdy.",
)


@dataclass
class Column:
    """One name, in all the files that have it."""

    name: str
    evidence: Evidence
    type: pa.DataType = None
    unit: str = ""
    has_other_units: bool = False
    last_year: int = POSIX_LAST_YEAR
    version: str | None = None
    """A value that may be a version, though the column is read as numbers."""


class Settlement:
    """Types are settled over all files. Decimal marks and date orders may differ from file to file."""

    def __init__(
        self,
        files: Iterable[dict[str, Evidence]],
        options: TextOptions,
        *,
        like: Mapping[str, Form] | None = None,
        unit: str = "line",
    ) -> None:
        """``like`` has the forms of a table that this one is compared with. ``unit`` is what examples count."""
        self.notes: list[str] = []
        self._like, self._unit = like or {}, unit
        self._is_first_version = options.reading_version == 1
        self._options = options
        self._columns: dict[str, Column] = {}
        files = list(files)
        # Names that differ only in case are one column, unless some file holds both.
        self._reading_version = options.reading_version
        self._exact = {key for columns in files for key in _clashes(columns)}
        for columns in files:
            for name, evidence in columns.items():
                self._columns.setdefault(self._key(name), Column(name, Evidence())).evidence.absorb(evidence)
        for column in self._columns.values():
            column.type = self._type(column)

    def _key(self, name: str) -> str:
        return name if name.casefold() in self._exact else name.casefold()

    def field(self, name: str) -> pa.Field:
        column = self._columns[self._key(name)]
        meaning = column.evidence.meaning
        return pa.field(name, column.type, metadata={KIND: meaning} if meaning else None)

    def form(self, name: str, reading: Reading) -> Form:
        column = self._columns[self._key(name)]
        evidence, kinds = column.evidence, set(column.evidence.counts)
        are_numerals = bool(kinds) and kinds <= _FAMILIES["numbers"] and evidence.units.keys() <= {""}
        has_order = bool(kinds & TIMES - {Kind.TIME})
        return Form(
            parsed=True,
            unit=column.unit,
            decimal=reading.decimal if column.type == pa.float64() else "",
            date_order=("mdy" if reading.month_first else "dmy") if has_order else "",
            last_year=column.last_year if evidence.short_years else 0,
            offsets=", ".join(sorted(evidence.offsets)),
            keeps_na=reading.keeps_na,
            numerals=are_numerals and column.type == pa.string(),
            merges=column.version is not None,
            ports=evidence.has_ports,
        ).with_type(column.type)

    def readings(self, file: dict[str, Evidence], separator: str) -> dict[str, Reading]:
        """How to read the columns of one file."""
        in_file = self._typed_kinds(file)
        readings = {}
        for name, own in file.items():
            # Semicolons are the custom where 1.234 is over a thousand.
            usual = None if Kind.COMMA_OR_GROUP in own.counts or separator == ";" else "."
            readings[name] = self._reading(name, own, in_file, usual)
        return readings

    def reading(self, name: str, table: dict[str, Evidence], usual_decimal: str | None) -> Reading:
        """How to read one column of a table that is no text file."""
        usual = usual_decimal if Kind.COMMA_OR_GROUP in table[name].counts else "."
        return self._reading(name, table[name], self._typed_kinds(table), usual)

    def _typed_kinds(self, file: dict[str, Evidence]) -> set[Kind]:
        typed = [e for name, e in file.items() if self._columns[self._key(name)].type != pa.string()]
        return {kind for evidence in typed for kind in evidence.counts}

    def _reading(self, name: str, own: Evidence, in_file: set[Kind], usual_decimal: str | None) -> Reading:
        column, like = self._columns[self._key(name)], self._like.get(name, Form())
        around = [in_file, set(column.evidence.counts)]
        if column.type == pa.float64():
            usual = like.decimal or usual_decimal
            decimal = self._choose(_DECIMAL, name, own, self._options.decimal, around, usual)
            return Reading(
                column.type, decimal=decimal or ".", unit=column.unit if column.has_other_units else None
            )
        if pa.types.is_timestamp(column.type):
            usual = like.date_order or (None if Kind.EITHER_FIRST in own.counts else "dmy")
            order = self._choose(_ORDER, name, own, self._options.date_order, around, usual)
            return Reading(column.type, month_first=order == "mdy", last_year=column.last_year)
        words = column.evidence.count(WORDS)
        return Reading(column.type, keeps_na=column.evidence.count([Kind.CAPITALS]) * 2 > words)

    def _choose(
        self,
        convention: Convention,
        name: str,
        own: Evidence,
        given: str | None,
        around: list[set[Kind]],
        usual: str | None,
    ) -> str | None:
        """The column's own values decide; then the option, the rest of the file, the other files, custom."""
        proven = [choice for choice, kind in convention.proofs.items() if kind in own.counts]
        if len(proven) == 1:
            if given and given != proven[0] and own.count(convention.open):
                raise _conflict(name, self._cite(name, own.first([convention.proofs[proven[0]]])), given)
            return proven[0]
        if proven and not given:
            one, other = (own.examples[kind] for kind in convention.proofs.values())
            raise InputError(
                f"Column {name!r} is written in two ways: "
                f"{self._cite(name, one)} and {self._cite(name, other)}. {convention.cure}"
            )
        if proven:
            others = [kind for choice, kind in convention.proofs.items() if choice != given]
            self._note_strays(name, own, others, f"written as {given!r} asks")
        if given or not own.count(convention.open):
            return given
        for kinds in around:
            proven = [choice for choice, kind in convention.proofs.items() if kind in kinds]
            if len(proven) == 1:
                return proven[0]
            if proven:
                usual = None
                break
        if usual is None:
            example = self._cite(name, own.first(convention.open))
            raise InputError(f"Column {name!r} can be read in two ways, as in {example}. {convention.cure}")
        return usual

    def _type(self, column: Column) -> pa.DataType:
        evidence = column.evidence
        kinds = set(evidence.counts)
        if not kinds:
            return pa.string() if evidence.has_stand_ins else pa.null()
        if Kind.LIST in kinds:
            return pa.list_(_item_type(evidence))
        if not self._is_first_version and names_a_version(column.name) and kinds & _DOTTED_NUMBERS:
            return pa.string()
        family = max(_FAMILIES, key=lambda f: (evidence.count(_FAMILIES[f]), bool(kinds & _FAMILIES[f])))
        strays = kinds - _FAMILIES[family]
        fitting, stray = evidence.count(_FAMILIES[family]), evidence.count(strays)
        if kinds == strays or (stray and fitting <= stray):
            return pa.string()
        told = len(self.notes)
        type = self._number_type(column) if family == "numbers" else _other_type(family, evidence)
        if stray and type != pa.string():
            are_codes = type == pa.int64() and Kind.CODE in strays
            if are_codes or stray > max(1, STRAY_SHARE * (fitting + stray)):
                del self.notes[told:]
                column.unit, column.has_other_units = "", False
                note = (
                    f"Column {column.name!r} was read as text: it holds {family}, "
                    f"but also values such as {self._cite(column.name, evidence.first(strays))}."
                )
                self.notes.append(Remark(note) if are_codes else note)
                return pa.string()
            self._note_strays(column.name, evidence, strays, family)
        if family == "dates" and len(evidence.zoned) > 1:
            self.notes.append(f"In column {column.name!r}, the times that name no zone were read as UTC.")
        if family == "dates" and evidence.short_years and not self._is_first_version:
            self._choose_century(column)
        return type

    def _choose_century(self, column: Column) -> None:
        years, now = column.evidence.short_years, date.today().year
        column.last_year = max(
            choose_last_year(years, are_past=names_a_birth(column.name)),
            self._like.get(column.name, Form()).last_year,
        )
        if any(now < 2000 + year <= POSIX_LAST_YEAR for year in years):
            full = [column.last_year - (column.last_year - year) % 100 for year in years]
            self.notes.append(
                f"Column {column.name!r} has two-digit years, so the century is a guess: they were read as "
                f"{min(full)} to {max(full)}. If that is wrong, write the years in full."
            )

    def _number_type(self, column: Column) -> pa.DataType:
        evidence = column.evidence
        units = evidence.units.keys() - {""}
        if len(units) > 1 or (units and "" in evidence.units and not factor("", min(units))):
            return self._with_several_units(column)
        column.unit = min(units, default="")
        self._note_serial_dates(column)
        if evidence.counts.keys() & (NUMBERS - {Kind.WHOLE}):
            self._note_versions(column)
            return pa.float64()
        if Kind.DIGITS in evidence.counts:
            return pa.string()
        return pa.int64()

    def _with_several_units(self, column: Column) -> pa.DataType:
        counts = column.evidence.units
        unit = common_unit(counts)
        strays = sum(count for other, count in counts.items() if not factor(other, unit))
        are_few = strays <= max(1, STRAY_SHARE * counts.total()) and strays * 2 < counts.total()
        differ = f"its units differ ({', '.join(sorted(other or 'none' for other in counts)[:8])})"
        # 35004S among whole numbers is a product's code, and no number of seconds.
        is_whole = not column.evidence.counts.keys() & (NUMBERS - {Kind.WHOLE})
        are_codes = not unit and is_whole and any(len(other) == 1 and other.isalpha() for other in counts)
        if self._is_first_version or not are_few or (are_codes and self._reading_version > 2):
            self.notes.append(f"Column {column.name!r} was read as text: {differ}.")
            return pa.string()
        column.unit, column.has_other_units = unit, True
        lost = f" Values that cannot be converted were read as missing: {strays:,} in all." if strays else ""
        self.notes.append(
            f"Column {column.name!r} was converted to {unit or 'plain numbers'}: {differ}.{lost}"
        )
        return pa.float64()

    def _note_serial_dates(self, column: Column) -> None:
        examples = [example for kind, example in column.evidence.examples.items() if kind in NUMBERS]
        are_serial = examples and all(
            re.fullmatch(r"[34][0-9]{4}([.,][0-9]+)?", each.value) for each in examples
        )
        if are_serial and _DATE_NAME.search(words_of(column.name)):
            self.notes.append(
                f"Column {column.name!r} was read as numbers, but {self._cite(column.name, examples[0])} "
                "may be a spreadsheet's "
                "serial number for a date. If so, format the cells as dates and save the file again."
            )

    def _note_versions(self, column: Column) -> None:
        column.version = version_among(column.evidence.spellings or ())
        if column.version:
            self.notes.append(
                f"Column {column.name!r} was read as numbers, so {column.version} is {float(column.version):g}. "
                "If its values are versions or other labels, give it the kind 'category' with --kind."
            )

    def _cite(self, name: str, example: Example) -> str:
        value = redact_value(example.value, kind_of_name(name))
        return f"{shorten(value)} ({example.file}, {self._unit} {example.line})"

    def _note_strays(self, name: str, evidence: Evidence, kinds: Iterable[Kind], expected: str) -> None:
        count = f"{'about ' if evidence.estimated else ''}{evidence.count(kinds):,}"
        self.notes.append(
            f"In column {name!r}, values that are not {expected} were read as missing: "
            f"{count} in all, such as {self._cite(name, evidence.first(kinds))}."
        )


def _other_type(family: str, evidence: Evidence) -> pa.DataType:
    return pa.timestamp("us", "UTC" if True in evidence.zoned else None) if family == "dates" else pa.bool_()


def _item_type(evidence: Evidence) -> pa.DataType:
    items = evidence.items - {pa.null()}
    if len(evidence.counts) > 1:
        return pa.string()
    if items == {pa.int64(), pa.float64()}:
        return pa.float64()
    return items.pop() if len(items) == 1 else pa.string()


def _clashes(names: Iterable[str]) -> set[str]:
    seen: dict[str, str] = {}
    return {name.casefold() for name in names if seen.setdefault(name.casefold(), name) != name}


def _conflict(name: str, example: str, given: str) -> InputError:
    flag = "--decimal" if given in ".," else "--date-order"
    return InputError(
        f"Column {name!r} holds {example}, which contradicts {flag} {given} . Leave that option out."
    )
