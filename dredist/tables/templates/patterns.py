"""Templates as sequences of words, and the search for those that a form fits."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

ANY = "<*>"
"""In a template: a value, or any one word but an outcome. In a form: a value."""
VALUE = "<#>"
"""In a template: a value, but no word. It is written only where ``<*>`` would fit another template's lines."""

OUTCOMES = frozenset(
    """ok success successful successfully succeeded succeeds done complete completed finished passed accepted
    allowed granted valid fail failed fails failure error errors fatal critical panic warning denied refused
    rejected blocked invalid illegal aborted timeout killed crashed lost missing unknown unavailable not no
    start started starting startup stop stopped stopping shutdown open opened close closed connected
    disconnected enabled disabled added removed created deleted up down on off""".split()  # noqa: SIM905
)
"""Words that say how something went. They tell events apart, so they never become variables."""

_WORD = re.compile(r"(<[*#]>|\w(?:[\w.$+-]*\w)?)")

_Node: TypeAlias = dict[str, "_Node"]


class Pattern(NamedTuple):
    gaps: tuple[str, ...]
    """The spaces and punctuation before, between and after the words."""
    words: tuple[str, ...]

    @classmethod
    def of_template(cls, text: str) -> Pattern:
        parts = _WORD.split(text)
        return cls(tuple(parts[::2]), tuple(parts[1::2]))

    @classmethod
    def of_form(cls, form: str) -> Pattern:
        return cls.of_template(form.replace(ANY, VALUE))

    @property
    def text(self) -> str:
        return "".join(gap + word for gap, word in zip(self.gaps, (*self.words, ""), strict=True))


def is_outcome(word: str) -> bool:
    return word.lower() in OUTCOMES


class PatternIndex:
    """A prefix tree of words for each arrangement of punctuation."""

    def __init__(self, patterns: Iterable[Pattern]) -> None:
        self._trees: dict[tuple[str, ...], _Node] = {}
        self._places: dict[int, list[int]] = {}
        for place, pattern in enumerate(patterns):
            node = self._trees.setdefault(pattern.gaps, {})
            for word in pattern.words:
                node = node.setdefault(word, {})
            self._places.setdefault(id(node), []).append(place)

    def matches(self, form: Pattern) -> list[int]:
        """The positions of the patterns that this form fits, ascending."""
        nodes = [self._trees[form.gaps]] if form.gaps in self._trees else []
        for word in form.words:
            if not nodes:
                break
            keys = (word,) if word == ANY or is_outcome(word) else (word, ANY)
            nodes = [node[key] for node in nodes for key in keys if key in node]
        return sorted(place for node in nodes for place in self._places[id(node)])
