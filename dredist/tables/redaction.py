"""Masking the secrets in a column. A block does it to all that it yields, so no job or writer needs to."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.redaction import (
    ADDRESSES,
    ISSUERS,
    MASK,
    MIXED_CASE,
    RULES,
    Rule,
    any_of,
    kind_of_name,
    names_an_identifier,
    redact_known,
    redact_value,
)
from dredist.tables.names import own_name
from dredist.tables.schema import is_number, is_text
from dredist.tables.values import as_text
from dredist.tables.vectors import holds_number_lists
from dredist.types import Integers, Mask

_SHORTEST_CARD = 10**12
_SHORTEST_UNMARKED = 12
"""A secret in a shorter text follows one of the marks ``=``, ``:`` or ``@``."""
_MANY_NUMBERS, _LEAST_SECRET = 10, 100
_MANY_TEXTS = 8000
"""Arrow compiles a pattern anew for each array, which takes as long as searching so many texts."""
WORKING_DIRECTORY = ("PWD", "OLDPWD")
"""As sudo logs it. ODBC names a password so."""
_MOST_REMEMBERED = 200_000
_found_clean: set[int] = set()
"""Hashes of the columns that held no secret, as each pass meets the same ones again."""
_MASKED_CARD = r"\d{6}0{2,8}[01]\d{4}"


class Redaction(NamedTuple):
    """What a table masks."""

    addresses: bool = False
    """E-mail addresses too."""
    spared: frozenset[str] = frozenset()
    """Columns that stay as they are, such as those in which a model from before masking knows secrets."""

    known: tuple[tuple[str, str], ...] = ()
    """The secrets that such a model knows, with their masks."""

    def shown(self, text: str) -> str:
        """A sentence about the table's values. It needs masking only if some columns were spared."""
        return redact_known(text, dict(self.known), addresses=self.addresses) if self.spared else text

    @classmethod
    def none(cls, schema: pa.Schema) -> Redaction:
        return cls(spared=frozenset(schema.names))

    def apply(self, name: str, array: pa.Array) -> pa.Array:
        return array if name in self.spared else redact_column(name, array, addresses=self.addresses)


def redact_column(name: str, array: pa.Array, *, addresses: bool = False) -> pa.Array:
    """The same type, and the very same array if it holds no secret."""
    kind = array.type
    if array.null_count == len(array):
        return array
    if is_number(kind):
        return _numbers(name, array)
    if kind == pa.string():
        return _texts(name, array, (*RULES, ADDRESSES) if addresses else RULES)
    if isinstance(array, pa.DictionaryArray):
        values = redact_column(name, array.dictionary, addresses=addresses)
        return array if values is array.dictionary else values.dictionary_encode().take(array.indices)
    if isinstance(array, pa.ExtensionArray):
        return kind.wrap_array(redact_column(name, array.storage, addresses=addresses))
    if pa.types.is_nested(kind):
        return _nested(name, array, addresses)
    if is_text(kind) or kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
        try:
            text = array.cast(pa.string())
        except pa.ArrowInvalid:
            return pc.if_else(array.is_valid(), pa.scalar(MASK, kind), array) if is_secret(name) else array
        masked = redact_column(name, text, addresses=addresses)
        return array if masked is text else masked.cast(kind)
    return array


def redact_table(table: pa.Table, *, addresses: bool = False) -> pa.Table:
    columns = [
        redact_column(own_name(name), column.combine_chunks(), addresses=addresses)
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    return pa.table(columns, names=table.column_names) if columns else table


def redact_forms(forms: pa.DictionaryArray) -> pa.DictionaryArray:
    """A log's forms, in which a secret is a value like any other."""
    masked = redact_column("", forms.dictionary)
    if masked is forms.dictionary:
        return forms
    as_values = pc.replace_substring_regex(masked, r"\*\*\*(\w{4})?", "<*>")
    return (
        pc.if_else(pc.equal(masked, forms.dictionary), masked, as_values)
        .dictionary_encode()
        .take(forms.indices)
    )


def redact_lines(lines: pa.Array, cells: Mapping[str, pa.Array], *, addresses: bool = False) -> pa.Array:
    """Rows as their file has them. A CSV line does not name its fields, so the secret ``cells`` are sought in it."""
    texts = lines.to_pylist()
    for name, column in cells.items():
        pairs = (
            as_text(each).to_pylist() for each in (column, redact_column(name, column, addresses=addresses))
        )
        for row, (value, masked) in enumerate(zip(*pairs, strict=True)):
            if value != masked and texts[row]:
                texts[row] = _replaced(texts[row], name, value, MASK if masked == "0" else masked)
    return redact_column("", pa.array(texts, lines.type), addresses=addresses)


def _replaced(line: str, name: str, value: str, masked: str) -> str:
    for spelt in (value, value.replace('"', '""'), json.dumps(value)[1:-1]):
        if spelt in line:
            if len(spelt) >= _SHORTEST_UNMARKED:
                return line.replace(spelt, masked)
            return re.sub(rf"(?<![\w.])0*{re.escape(spelt)}(?!\w|\.\d*[1-9])", lambda _: masked, line)
    is_unnamed = is_secret(name) and name.rpartition(".")[2] not in line
    return MASK if is_unnamed else line


def is_secret(name: str) -> bool:
    """Whether a column is masked for its name alone."""
    return kind_of_name(name) in ("password", "token")


def may_be_masked(value: object) -> bool:
    """Whether a filter's constant may have been copied from a masked value, a part of one or a template."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value == 0 or bool(re.fullmatch(_MASKED_CARD, str(value).removesuffix(".0")))
    return isinstance(value, str) and "*" in value


def holds_masks(name: str, array: pa.Array) -> bool:
    """Whether any of these values may have been masked."""
    if is_secret(name) or (is_number(array.type) and not _may_hold_cards(array)):
        return is_secret(name)
    if holds_number_lists(array.type) or pa.types.is_temporal(array.type):
        return False
    return pc.match_substring_regex(as_text(array), rf"\*\*\*|^{_MASKED_CARD}$").true_count > 0


def _texts(name: str, array: pa.StringArray, rules: tuple[Rule, ...]) -> pa.StringArray:
    kind = kind_of_name(name)
    if kind == "if random" and not pc.match_substring_regex(array, MIXED_CASE).true_count:
        kind = None
    if kind is None and not _may_match(array, rules):
        return array
    coded = array.dictionary_encode()
    values = coded.dictionary
    is_suspect = pa.repeat(True, len(values))
    if kind is None:
        if len(values) > _MANY_TEXTS:
            is_suspect = pc.match_substring_regex(values.view(pa.binary()), any_of(rules).pattern)
        is_suspect = pc.and_not(is_suspect, _other_numbers(name, values))
    elif name in WORKING_DIRECTORY:
        is_suspect = pc.invert(pc.starts_with(values, "/"))
    suspects = values.filter(is_suspect).to_pylist()
    masked = [redact_value(value, kind) for value in suspects] if kind else suspects
    masked = [_by_rules_that_fit(value, rules) for value in masked]
    if masked == suspects:
        return array
    return pc.replace_with_mask(values, is_suspect, pa.array(masked, pa.string())).take(coded.indices)


def _by_rules_that_fit(text: str, rules: tuple[Rule, ...]) -> str:
    for place in sorted(_each_of(len(rules)).Match(text.encode()) or ()):
        text = rules[place].apply(text)
    return text


@cache
def _each_of(count: int) -> Any:
    """Tells in one pass which of the first so many rules fit a text."""
    import re2

    patterns = re2.Set.SearchSet(any_of(RULES).options)
    for rule in (*RULES, ADDRESSES)[:count]:
        patterns.Add(any_of((rule,)).pattern)
    patterns.Compile()
    return patterns


def _may_match(array: pa.StringArray, rules: tuple[Rule, ...]) -> bool:
    """One search of all the text, which is all that most columns cost."""
    if not len(array):
        return False
    bounds = np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)
    data = (array.buffers()[2] or pa.py_buffer(b""))[bounds[0] : bounds[-1]].to_pybytes()
    if np.diff(bounds).max() < _SHORTEST_UNMARKED and not any(mark in data for mark in b"=:@"):
        return False
    validity = array.offset, array.null_count and array.buffers()[0].to_pybytes()
    if (key := hash((data, bounds.tobytes(), validity, rules))) in _found_clean:
        return False
    present = array.drop_null().view(pa.binary())
    lines = pc.binary_join(pa.ListArray.from_arrays([0, len(present)], present), b"\n")
    if any_of(rules).search(lines[0].as_py()) is not None:
        return True
    if len(_found_clean) > _MOST_REMEMBERED:
        _found_clean.clear()
    _found_clean.add(key)
    return False


def _other_numbers(name: str, values: pa.StringArray) -> pa.BooleanArray:
    """The values that are only a long number, and no card."""
    is_whole = pc.match_substring_regex(values, r"^\d{13,19}$")
    numbers = values.filter(is_whole).cast(pa.uint64()).to_numpy()
    return pc.replace_with_mask(is_whole, is_whole, pa.array(~_are_cards(name, numbers)))


def _numbers(name: str, array: pa.Array) -> pa.Array:
    """A number stays one. A secret is 0, and a card has zeros in its middle and a wrong check digit."""
    if not is_secret(name) and not _may_hold_cards(array):
        return array
    floats = array.cast(pa.float64(), safe=False).fill_null(0).to_numpy()
    is_whole = floats == np.floor(floats)
    if is_secret(name):
        is_measure = not (is_whole | np.isnan(floats)).all()
        # As in `pass` and `failed_password`, which count. Only a code can be so small.
        is_count = (floats < _LEAST_SECRET) & (not re.search("(?i)pin|cv[vc]|otp|code", name))
        return array if is_measure else pc.if_else(is_whole & ~is_count, pc.subtract(array, array), array)
    is_long = is_whole & (floats >= _SHORTEST_CARD) & (floats < 9e18)
    numbers = array.filter(is_long).cast(pa.uint64(), safe=False).to_numpy()
    is_long[is_long] = is_card = _are_cards(name, numbers)
    if not is_card.any():
        return array
    cards = numbers[is_card]
    masked = cards - cards % np.uint64(10) ** (_lengths(cards) - 6) + cards % 10_000
    masked += _have_check_digits(masked) * np.uint64(10_000)
    typed = pa.array(masked).cast(pa.decimal128(20) if pa.types.is_decimal(array.type) else pa.uint64())
    return pc.replace_with_mask(array, pa.array(is_long), typed.cast(array.type, safe=False))


def _may_hold_cards(array: pa.Array) -> bool:
    if not len(array) or array.type.bit_width < 64 or pa.types.is_decimal(array.type):
        return pa.types.is_decimal(array.type) and array.type.precision - array.type.scale > 12
    is_float = pa.types.is_floating(array.type)
    values = np.frombuffer(
        array.buffers()[1], np.float64 if is_float else np.int64, len(array), 8 * array.offset
    )
    # Cards are floats only where pandas met a gap in a whole column of them, so a few rows tell.
    return bool((values[:: len(values) // 256 + 1 if is_float else 1] >= _SHORTEST_CARD).any())


def _are_cards(name: str, numbers: Integers) -> Mask:
    """One in ten other numbers has a card's check digit, so of many numbers half must."""
    if kind_of_name(name) == "card" or names_an_identifier(name):
        return np.full(len(numbers), kind_of_name(name) == "card")
    lengths, are_cards = _lengths(numbers), np.zeros(len(numbers), bool)
    firsts = numbers // np.uint64(10) ** (np.maximum(lengths, 4) - 4)
    for length, low, high in ISSUERS:
        are_cards |= (lengths == length) & (firsts >= low) & (firsts <= high)
    are_cards[are_cards] = _have_check_digits(numbers[are_cards])
    count = len(pc.unique(pa.array(numbers))) if are_cards.any() else 0
    return are_cards & (count < _MANY_NUMBERS or 2 * len(np.unique(numbers[are_cards])) >= count)


def _lengths(numbers: Integers) -> Integers:
    return np.searchsorted(10 ** np.arange(20, dtype=np.uint64), numbers, side="right").astype(np.uint64)


def _have_check_digits(numbers: Integers) -> Mask:
    pairs = np.array([low + sum(divmod(2 * high, 10)) for high in range(10) for low in range(10)])
    return np.asarray(sum(pairs[numbers // np.uint64(100**place) % 100] for place in range(10))) % 10 == 0


def _nested(name: str, array: pa.Array, addresses: bool) -> pa.Array:
    kind = array.type
    if pa.types.is_union(kind):
        return array
    if pa.types.is_struct(kind):
        parts = dict(zip((field.name for field in kind), array.flatten(), strict=True))
        masked = dict(_fields(name, parts, addresses))
        if all(masked[key] is part for key, part in parts.items()):
            return array
        return pa.StructArray.from_arrays(list(masked.values()), fields=list(kind), mask=array.is_null())
    # The values of the whole array that this one may be a slice of.
    if len(array.values) > 2 * len(array) and (
        array.offset or array.get_total_buffer_size() > 2 * array.nbytes
    ):
        array = array if pa.types.is_floating(array.values.type) else pa.concat_arrays([array])
    values = array.values
    items = values if pa.types.is_floating(values.type) else redact_column(name, values, addresses=addresses)
    if items is values:
        return array
    own = array.buffers()[: kind.num_buffers]
    return pa.Array.from_buffers(kind, len(array), own, array.null_count, array.offset, [items])


def _fields(name: str, parts: dict[str, pa.Array], addresses: bool) -> Iterator[tuple[str, pa.Array]]:
    """In a map, or in a list of names and values, each value has a name of its own."""
    keys = next((parts[key] for key in ("key", "name") if key in parts and is_text(parts[key].type)), None)
    for field, part in parts.items():
        masked = redact_column(f"{name}.{field}", part, addresses=addresses)
        for key in keys.unique().drop_null().to_pylist() if keys and field == "value" else ():
            if kind_of_name(key):
                is_named = pc.equal(keys, key).fill_null(False)
                masked = pc.if_else(is_named, _under_name(key, part), masked)
        yield field, masked


def _under_name(name: str, array: pa.Array) -> pa.Array:
    """A value that is wrapped, as in ``{"stringValue": …}``, has the name of its wrapper."""
    if not pa.types.is_struct(array.type):
        return redact_column(name, array)
    parts = [_under_name(name, part) for part in array.flatten()]
    return pa.StructArray.from_arrays(parts, fields=list(array.type), mask=array.is_null())
