"""What a parsed filter is made of. Each condition says which rows of a batch pass."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dredist.errors import InputError
from dredist.tables.names import own_name, unmasked
from dredist.tables.networks import Network, in_networks
from dredist.tables.redaction import Redaction, may_be_masked, redact_forms
from dredist.tables.schema import is_instant, is_number, is_text, plain_type
from dredist.tables.strings import as_mask
from dredist.tables.values import as_instants, as_numbers, as_text, decoded, distinct, is_missing
from dredist.tables.vectors import MEASURES, cosines, holds_number_lists
from dredist.types import Mask

Constant = str | int | float | None
_DATE_LIKE = r"\d{4}-\d\d|\d{1,4}[/.-]\d{1,2}[/.-]\d{2,4}($|[ T])"
_COMPARISONS = {"=": pc.equal, "<": pc.less, "<=": pc.less_equal, ">": pc.greater, ">=": pc.greater_equal}
_MATCHERS = {"like": pc.match_like, "contains": pc.match_substring}


class Condition(Protocol):
    @property
    def columns(self) -> list[str]: ...

    def mask(self, data: pa.RecordBatch) -> Mask: ...


@dataclass(frozen=True)
class Comparison:
    """A column against a value; with "=", against any of several. None stands for missing."""

    column: str
    symbol: str
    values: tuple[Constant, ...]

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def mask(self, data: pa.RecordBatch) -> Mask:
        array = data.column(self.column)
        passed = np.zeros(len(array), dtype=bool)
        for value in self.values:
            if value is None:
                passed |= is_missing(array)
            elif array.null_count < len(array):
                result = _COMPARISONS[self.symbol](*self._comparable(array, value))
                passed |= as_mask(result)
        return passed

    def _comparable(self, array: pa.Array, value: str | float) -> tuple[pa.Array, object]:
        kind, is_ordering = plain_type(array.type), self.symbol != "="
        if isinstance(value, str) and (is_instant(kind) or (is_ordering and re.match(_DATE_LIKE, value))):
            return self._instants(array), self._instant(value)
        number = _as_number(value)
        if is_text(kind) or pa.types.is_boolean(kind):
            if isinstance(value, bool):
                return pc.utf8_lower(as_text(array)), str(value).lower()
            # In the order of the alphabet, "9" would come after "10".
            if isinstance(value, str) and not (is_ordering and pd.notna(number)):
                return as_text(array), value
            return pa.array(as_numbers(array)[0], from_pandas=True), float(number)
        if pa.types.is_integer(kind) and isinstance(number, int | np.integer) and abs(int(number)) < 10**20:
            exact = pa.int64() if kind != pa.uint64() and abs(int(number)) < 2**63 else pa.decimal128(20)
            return decoded(array).cast(exact), pa.scalar(int(number), exact)
        if is_number(kind) and pd.notna(number):
            numbers = as_numbers(array)[0]
            with np.errstate(over="ignore"):
                return pa.array(numbers), numbers.dtype.type(number)
        raise InputError(f"Column {self.column!r} holds {kind}, which cannot be compared with {value!r}.")

    def _instants(self, array: pa.Array) -> pa.Array:
        instants = as_instants(array)
        if (
            instants.null_count > array.null_count
            and (unread := is_missing(instants) & ~is_missing(array)).any()
        ):
            raise InputError(
                f"Column {self.column!r} holds {as_text(array)[int(unread.argmax())].as_py()[:40]!r}, which is not "
                "an ISO 8601 time, so it cannot be compared with one. Store the column as timestamps."
            )
        return instants

    def _instant(self, value: str) -> pa.Scalar:
        if (instant := _as_instant(value)) is None:
            raise InputError(
                f"{value!r} is not a time for column {self.column!r}. Write it like 2024-03-01T12:00."
            )
        return instant


@lru_cache(maxsize=1024, typed=True)
def _as_number(value: str | float) -> Any:
    return pd.to_numeric(value if isinstance(value, str) else value + 0, errors="coerce")


@lru_cache(maxsize=1024)
def _as_instant(text: str) -> pa.Scalar | None:
    instant = as_instants(pa.array([text]))[0] if re.match(r"\d{4}-\d\d", text) else None
    return instant if instant is not None and instant.is_valid else None


@dataclass(frozen=True)
class Match:
    """A column's text against a pattern."""

    column: str
    word: str
    """"like" or "contains"."""
    pattern: str

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def mask(self, data: pa.RecordBatch) -> Mask:
        matches = _MATCHERS[self.word](as_text(data.column(self.column)), self.pattern)
        return matches.fill_null(False).to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class InNetworks:
    """A column of IP addresses against CIDR ranges."""

    column: str
    networks: tuple[Network, ...]

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def mask(self, data: pa.RecordBatch) -> Mask:
        values, codes = distinct(data.column(self.column))
        return in_networks(values, self.networks)[codes]


@dataclass(frozen=True)
class Measured:
    """A condition on a measure of a column's lists, such as their norm."""

    column: str
    measure: str
    toward: tuple[float, ...]
    """The direction of a cosine."""
    condition: Condition

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def mask(self, data: pa.RecordBatch) -> Mask:
        array = decoded(data.column(self.column))
        if array.null_count < len(array) and not holds_number_lists(array.type):
            raise InputError(
                f"`{self.measure}` takes lists of numbers, but column {self.column!r} holds {array.type}."
            )
        values = cosines(array, self.toward) if self.toward else MEASURES[self.measure](array)
        return self.condition.mask(pa.record_batch({self.column: pa.array(values, from_pandas=True)}))


@dataclass(frozen=True)
class Combination:
    word: str
    """"and", "or", or "not" with one term."""
    terms: tuple[Condition, ...]

    @property
    def columns(self) -> list[str]:
        return [name for term in self.terms for name in term.columns]

    def mask(self, data: pa.RecordBatch) -> Mask:
        masks = [term.mask(data) for term in self.terms]
        if self.word == "not":
            return ~masks[0]
        return reduce(np.logical_and if self.word == "and" else np.logical_or, masks)


@dataclass(frozen=True)
class OnUnmasked:
    """A condition that asks for its column with the secrets, and takes the masked one if it gets no other."""

    condition: Comparison | Match

    @property
    def columns(self) -> list[str]:
        return [unmasked(self.condition.column)]

    def mask(self, data: pa.RecordBatch) -> Mask:
        name = self.condition.column
        held = unmasked(name) if unmasked(name) in data.schema.names else name
        return self.condition.mask(pa.record_batch({name: data.column(held)}))


@dataclass(frozen=True)
class _OnMasked:
    condition: Condition
    addresses: bool

    @property
    def columns(self) -> list[str]:
        return self.condition.columns

    def mask(self, data: pa.RecordBatch) -> Mask:
        (name,) = self.columns
        array, redaction = data.column(name), Redaction(self.addresses)
        if getattr(self.condition, "is_masked", False):
            masked = redact_forms(array.dictionary_encode())
        else:
            masked = redaction.apply(own_name(name), array)
        return self.condition.mask(pa.record_batch({name: masked}))


def or_masked(condition: Condition) -> Condition:
    """The condition for unmasked rows: a value may be named as it is, or as a finding shows it."""
    if isinstance(condition, OnUnmasked):
        return or_masked(condition.condition)
    if isinstance(condition, Combination):
        return replace(condition, terms=tuple(map(or_masked, condition.terms)))
    parts = (getattr(condition, name, ()) for name in ("values", "templates"))
    constants = [getattr(condition, "pattern", None), *(each for part in parts for each in part)]
    if not any(map(may_be_masked, constants)):
        return condition
    masked = _OnMasked(condition, any("***@" in str(each) for each in constants))
    if isinstance(condition, Comparison) and condition.symbol != "=":
        return condition if constants[-1] == 0 else masked
    return Combination("or", (condition, masked))
