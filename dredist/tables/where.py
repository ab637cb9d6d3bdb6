"""Row filters such as ``status >= 500 and host != 'test'``. They are parsed, never evaluated as code."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from dredist.errors import InputError
from dredist.redaction import redact
from dredist.tables.conditions import (
    Combination,
    Comparison,
    Condition,
    Constant,
    InNetworks,
    Match,
    Measured,
    OnUnmasked,
)
from dredist.tables.names import own_name, require_name
from dredist.tables.networks import as_network
from dredist.tables.redaction import redact_column
from dredist.tables.templates.forms import FORM_COLUMN
from dredist.tables.templates.selection import Fits
from dredist.tables.vectors import MEASURES, from_letters

_MAX_LENGTH = 10_000
_NAME = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"""\s*(?:
        [eE]'(?P<escaped>(?:[^'\\]|\\.)*)'
      | (?P<text>(?:'[^']*')+|(?:"[^"]*")+)
      | (?P<ticked>(?:`[^`]*`)+)
      | (?P<word>{_NAME})
      | (?P<number>\.?\d(?:[eE][+-]|[\w.])*)
      | (?P<symbol><>|[<>!=]=|[-+<>=,()\[\]{{}}])
    )""",
    re.VERBOSE | re.DOTALL,
)
_CONSTANTS = {"null": None, "none": None, "true": True, "false": False}
# These are operators only after a column, so they remain usable as names.
_OPERATORS = ("like", "contains", "fits", "between")
_RESERVED = {"and", "or", "not", "in", "is", *_CONSTANTS}
_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_EXAMPLE = "Write it like: status >= 500 and host not in ('a', 'b') and `user name` is not null"


def parse_where(text: str, columns: Sequence[str], table: str) -> Condition:
    """Comparisons of a column with constants, joined by and, or, not and brackets."""
    columns = list(dict.fromkeys(map(own_name, columns)))
    try:
        if len(text) > _MAX_LENGTH:
            raise InputError(f"The filter is longer than {_MAX_LENGTH:,} characters. Shorten it.")
        text.encode()
        return _Parser(_tokens(text), lambda name: require_name(name, columns, table, "the filter")).whole()
    except InputError:
        raise
    except (ValueError, RecursionError):
        raise InputError(f"The filter {redact(text)[:200]!r} is not understood. {_EXAMPLE}") from None


def quote_name(name: str) -> str:
    """A column's name as a filter spells it."""
    is_plain = re.fullmatch(_NAME, name) and name.lower() not in _RESERVED
    return name if is_plain else "`" + name.replace("`", "``") + "`"


def quote_text(text: str) -> str:
    """A value as a filter spells it. Control characters are escaped, so the filter can be shown and copied."""
    if text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return "e'" + text.encode("unicode_escape").decode().replace("'", "\\'") + "'"


def redact_where(text: str) -> tuple[str, dict[str, str]]:
    """The filter with its secrets masked, and the mask of each."""
    column, secrets = "", {}

    def masked(found: re.Match[str]) -> str:
        nonlocal column
        kind = str(found.lastgroup)
        token = _token(kind, found[kind])
        if token.kind == "name" and token.word not in _OPERATORS:
            column = str(token.value)
        if token.kind != "constant" or (shown := _masked(column, token.value)) == token.value:
            return found[0]
        secrets[str(token.value)] = str(shown)
        spaces = found[0][: len(found[0]) - len(found[0].lstrip())]
        return spaces + (quote_text(shown) if isinstance(shown, str) else str(shown))

    try:
        return _TOKEN.sub(masked, text), secrets
    except ValueError:
        return redact(text), secrets


def _masked(column: str, value: Constant) -> Constant:
    if value is None or (not isinstance(value, str) and abs(value) >= 2**63):
        return value
    return redact_column(column, pa.array([value]))[0].as_py()


class _Token(NamedTuple):
    kind: str
    """"name", "constant", or the symbol or reserved word itself."""
    value: Constant = None
    word: str = ""
    """For a name without backticks, its lower case."""


def _tokens(text: str) -> list[_Token]:
    tokens, position, text = [], 0, text.rstrip()
    while position < len(text):
        if not (found := _TOKEN.match(text, position)):
            raise ValueError
        tokens.append(_token(str(found.lastgroup), found[str(found.lastgroup)]))
        position = found.end()
    return tokens


def _token(kind: str, text: str) -> _Token:
    match kind:
        case "escaped":
            return _Token("constant", re.sub(r"\\(x\w{2}|u\w{4}|U\w{8}|.)", _unescaped, text))
        case "text" | "ticked":
            return _Token("constant" if kind == "text" else "name", text[1:-1].replace(text[0] * 2, text[0]))
        case "number":
            return _Token("constant", _number(text))
        case "word" if text.lower() in _CONSTANTS:
            return _Token("constant", _CONSTANTS[text.lower()])
        case "word" if text.lower() not in _RESERVED:
            return _Token("name", text, text.lower())
    return _Token({"==": "=", "<>": "!="}.get(text, text.lower()))


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    if len(code) == 1:
        return {"n": "\n", "r": "\r", "t": "\t"}.get(code, code)
    if (point := int(code[1:], 16)) > 0x10FFFF or 0xD800 <= point < 0xE000:
        raise ValueError
    return chr(point)


def _number(text: str) -> int | float:
    if re.fullmatch(r"[\d_]*\.[\d_]*|[\d_.]+[eE][+-]?\d+", text):
        return float(text)
    if (number := int(text, 0)) > 10**300:
        raise ValueError
    return number


@dataclass(frozen=True)
class _Column:
    name: str
    measure: str = ""
    """The function of the column's lists that stands in its place, if any."""
    toward: tuple[float, ...] = ()


_Operand = _Column | list[Constant] | Constant


class _Parser:
    """Recursive descent. From loosest to tightest: or, and, not, a comparison."""

    def __init__(self, tokens: list[_Token], resolve: Callable[[str], str]) -> None:
        self._tokens, self._resolve, self._at = [*tokens, _Token("end"), _Token("end")], resolve, 0

    def whole(self) -> Condition:
        condition = self._joined("or")
        self._expect("end")
        return condition

    def _take(self, *kinds: str) -> bool:
        """Step over the next tokens if they are these."""
        ahead = self._tokens[self._at : self._at + len(kinds)]
        found = all(kind in (token.kind, token.word) for kind, token in zip(kinds, ahead, strict=True))
        self._at += len(kinds) * found
        return found

    def _expect(self, kind: str) -> None:
        if not self._take(kind):
            raise ValueError

    def _joined(self, word: str) -> Condition:
        terms: list[Condition] = []
        while not terms or self._take(word):
            terms.append(self._joined("and") if word == "or" else self._term())
        return terms[0] if len(terms) == 1 else Combination(word, tuple(terms))

    def _term(self) -> Condition:
        if self._take("not"):
            return _negated(self._term())
        if self._opens_group():
            self._expect("(")
            inner = self._joined("or")
            self._expect(")")
            return inner
        left = self._operand()
        if isinstance(left, _Column) and (condition := self._worded(left)):
            return condition
        links = []
        while relation := self._relation():
            right = self._operand()
            links.append(_compared(left, *relation, right))
            left = right
        if links:
            return links[0] if len(links) == 1 else Combination("and", tuple(links))
        return _compared(left, "=", False, True)

    def _opens_group(self) -> bool:
        """Whether a bracket here holds a condition, as against a lone operand such as ``(n) = 1``."""
        kinds = [token.kind for token in self._tokens[self._at :] if token.kind not in ("(", "-", "+")]
        return self._tokens[self._at].kind == "(" and kinds[1] != ")"

    def _worded(self, column: _Column) -> Condition | None:
        for word in _OPERATORS:
            if (is_negated := self._take("not", word)) or self._take(word):
                condition = self._between(column) if word == "between" else self._match(column, word)
                return _negated(condition) if is_negated else condition
        return None

    def _between(self, column: _Column) -> Condition:
        low = self._operand()
        self._expect("and")
        bounds = (_compared(column, ">=", False, low), _compared(column, "<=", False, self._operand()))
        return Combination("and", bounds)

    def _match(self, column: _Column, word: str) -> Condition:
        if column.measure:
            raise ValueError
        if not isinstance(pattern := self._operand(), str):
            raise InputError(
                f"`{word}` takes text in quotes, as in: path like '/api/%' or path contains '.php'"
            )
        if word == "fits":
            return Fits(column.name, (pattern,))
        return _spelling(Match(column.name, word, pattern), [pattern.strip("%")])

    def _relation(self) -> tuple[str, bool] | None:
        """A symbol, and whether it is negated."""
        if self._take("not", "in"):
            return "in", True
        if self._take("!=") or self._take("is", "not"):
            return "=", True
        if self._take("is"):
            return "=", False
        return next(((symbol, False) for symbol in ("in", *_MIRRORED) if self._take(symbol)), None)

    def _operand(self) -> _Operand:
        token = self._tokens[self._at]
        self._at += 1
        if token.word in (*MEASURES, "cosine") and self._take("("):
            return self._measured(token.word)
        if token.kind == "name":
            return _Column(self._resolve(str(token.value)))
        if token.kind == "constant":
            return token.value
        if token.kind in _CLOSERS:
            return self._bracketed(token.kind)
        if token.kind in ("+", "-") and isinstance(number := self._operand(), int | float):
            return -number if token.kind == "-" else number
        raise ValueError

    def _measured(self, measure: str) -> _Column:
        if not isinstance(column := self._operand(), _Column) or column.measure:
            raise ValueError
        toward = _direction(self._operand() if self._take(",") else None) if measure == "cosine" else ()
        self._expect(")")
        return _Column(column.name, measure, toward)

    def _bracketed(self, opener: str) -> _Operand:
        items: list[Constant] = []
        while not self._take(_CLOSERS[opener]):
            item = self._operand()
            if opener == "(" and not items and self._take(")"):
                return item
            if isinstance(item, _Column | list):
                raise ValueError
            items.append(item)
            if self._tokens[self._at].kind != _CLOSERS[opener]:
                self._expect(",")
        return items


def _direction(given: _Operand) -> tuple[float, ...]:
    items = from_letters(given) if isinstance(given, str) else given if isinstance(given, list) else ()
    numbers = tuple(float(item) for item in items if isinstance(item, int | float))
    if len(numbers) < len(items) or not 0 < math.hypot(*numbers) < 1e150:
        raise InputError(
            "`cosine` takes a column and a direction that is not zero, as in: cosine(v, [1, 0.5]) > 0.9"
        )
    return numbers


def _spelling(condition: Comparison | Match, values: Sequence[Constant]) -> Condition:
    """A filter that spells a secret out can only match the unmasked column."""
    column = condition.column
    is_plain = column == FORM_COLUMN or all(_masked(column, value) == value for value in values)
    return condition if is_plain else OnUnmasked(condition)


def _negated(condition: Condition) -> Condition:
    return Combination("not", (condition,))


def _compared(left: _Operand, symbol: str, is_negated: bool, right: _Operand) -> Condition:
    if not isinstance(left, _Column) and symbol != "in":
        left, right, symbol = right, left, _MIRRORED[symbol]
    if not isinstance(left, _Column) or isinstance(right, _Column):
        raise ValueError
    if symbol == "in" or (symbol == "=" and not isinstance(right, list)):
        condition = _equal_to_any(left.name, right if isinstance(right, list) else [right])
    elif right is None or isinstance(right, list):
        raise ValueError
    else:
        condition = _spelling(Comparison(left.name, symbol, (right,)), [] if left.measure else [right])
    if left.measure:
        condition = Measured(left.name, left.measure, left.toward, condition)
    return _negated(condition) if is_negated else condition


def _equal_to_any(column: str, values: Sequence[Constant]) -> Condition:
    """A CIDR range also matches its own spelling, for a column that holds ranges."""
    equal = _spelling(Comparison(column, "=", tuple(values)), values)
    networks = [network for value in values if isinstance(value, str) and (network := as_network(value))]
    return Combination("or", (equal, InNetworks(column, tuple(networks)))) if networks else equal
