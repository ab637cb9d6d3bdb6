"""From distinct forms to templates: a position where otherwise equal forms show many words is a variable.

No two templates fit the same form among those that they were learnt from. So a template, taken alone as a
pattern, selects exactly its own lines.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import TypeAlias

from dredist.tables.templates.patterns import ANY, VALUE, Pattern, PatternIndex, is_outcome

_MANY = 4
"""This many different words at one position make it a variable."""
_MANY_ON_WEAK_GROUNDS = 8
"""The same, at the first word, beside only one other word, or at two positions that vary together."""
_NAMING_WORDS = frozenset({"user", "username", "login", "account", "host", "hostname", "group", "named"})
_MOST_POSITIONS_IN_PAIRS = 12

_Words: TypeAlias = tuple[str, ...]
_Groups: TypeAlias = dict[_Words, list[_Words]]
"""Patterns with the same punctuation, each with the forms that it stands for."""


def learn_patterns(counts: Mapping[str, int], taken: Iterable[str] = ()) -> list[str]:
    """Templates for these forms, most frequent first. None fits a form that is ``taken`` by other templates."""
    weights = {Pattern.of_form(form): count for form, count in counts.items()}
    families: dict[tuple[str, ...], _Groups] = defaultdict(dict)
    for form in sorted(weights):
        families[form.gaps][form.words] = [form.words]
    others: dict[tuple[str, ...], list[_Words]] = defaultdict(list)
    for form in map(Pattern.of_form, taken):
        others[form.gaps].append(form.words)
    for gaps, groups in families.items():
        _generalise(gaps, groups, frozenset())
    names = frozenset(word for groups in families.values() for word in _variable_words(groups))
    totals = {}
    for gaps, groups in families.items():
        _generalise(gaps, groups, names)
        for words, members in _kept_apart(groups, others[gaps]).items():
            totals[Pattern(gaps, words).text] = sum(weights[Pattern(gaps, member)] for member in members)
    return sorted(totals, key=lambda text: (-totals[text], text))


def _variable_words(groups: _Groups) -> Iterable[str]:
    """Words that stand in a variable, such as the names of users. Elsewhere two of them are evidence enough."""
    for words, members in groups.items():
        for position in (at for at, word in enumerate(words) if word == ANY):
            yield from (member[position] for member in members)


def _generalise(gaps: tuple[str, ...], groups: _Groups, names: frozenset[str]) -> None:
    """Merge patterns until none merge. The name in ``name=value`` is never a variable."""
    positions = [at for at, gap in enumerate(gaps[1:]) if not gap.startswith("=")]
    before = None
    while len(groups) > 1 and len(groups) != before:
        before = len(groups)
        spread = {at: len({words[at] for words in groups}) for at in positions}
        for position in (at for at in positions if spread[at] > 1):
            is_labelled = gaps[position] in (":", ": ") and gaps[position + 1].startswith(("]", ","))
            _merge_at(groups, (position,), names, is_labelled=is_labelled)
        if len(groups) == before:
            varied = [at for at in positions if spread[at] >= _MANY_ON_WEAK_GROUNDS]
            for pair in combinations(varied if len(varied) <= _MOST_POSITIONS_IN_PAIRS else (), 2):
                _merge_at(groups, pair, names)


def _merge_at(
    groups: _Groups, positions: tuple[int, ...], names: frozenset[str], *, is_labelled: bool = False
) -> None:
    """After a label, as in ``[city: york]``, two words are evidence enough."""
    alike: dict[_Words, list[_Words]] = defaultdict(list)
    for words in groups:
        general = list(words)
        for at in positions:
            if is_outcome(words[at]):
                break
            general[at] = ANY
        else:
            alike[tuple(general)].append(words)
    for merged, patterns in alike.items():
        if len(patterns) > 1 and (is_labelled or _is_variable(merged, patterns, positions, names)):
            _join(groups, patterns, merged)


def _is_variable(
    merged: _Words, patterns: list[_Words], positions: tuple[int, ...], names: frozenset[str]
) -> bool:
    if merged in patterns:
        return True
    constants = sum(word not in (ANY, VALUE) for word in merged)
    if len(positions) > 1:
        spread = min(len({words[at] for words in patterns}) for at in positions)
        return constants >= 2 and spread >= _MANY_ON_WEAK_GROUNDS
    (at,) = positions
    fillers = {words[at] for words in patterns}
    if at == 0 or constants < 2:
        return constants > 0 and len(fillers) >= _MANY_ON_WEAK_GROUNDS
    is_name = merged[at - 1].lower() in _NAMING_WORDS or len(fillers & names) >= 2
    stands_for_value = VALUE in fillers and constants > 2 and all(word == word.lower() for word in fillers)
    return is_name or stands_for_value or len(fillers) + (VALUE in fillers) >= _MANY


def _join(groups: _Groups, patterns: Sequence[_Words], merged: _Words) -> None:
    members = [member for words in patterns for member in groups.pop(words)]
    groups.setdefault(merged, []).extend(members)


def _kept_apart(groups: _Groups, taken: list[_Words]) -> _Groups:
    """The patterns as they are written, such that each form fits only its own."""
    while _resolve_overlaps(groups, taken):
        pass
    patterns = list(groups)
    # A template of nothing but <*> would fit any line of as many words.
    written = [
        [ANY if word == VALUE else word for word in words] if set(words) - {ANY, VALUE} else list(words)
        for words in patterns
    ]
    if len(groups) + len(taken) > 1:
        index = PatternIndex(Pattern((), tuple(words)) for words in written)
        owned = [(form, place) for place, words in enumerate(patterns) for form in groups[words]]
        for form, owner in [*owned, *((form, -1) for form in taken)]:
            for place in index.matches(Pattern((), form)):
                if place != owner:
                    at = next(i for i, word in enumerate(patterns[place]) if word == VALUE != form[i])
                    written[place][at] = VALUE
    return {tuple(words): groups[pattern] for words, pattern in zip(written, patterns, strict=True)}


def _resolve_overlaps(groups: _Groups, taken: list[_Words]) -> bool:
    """Join patterns that share a form, and then break up those that fit a taken one. True if any joined."""
    patterns = list(groups)
    if not any(ANY in words for words in patterns):
        return False
    index = PatternIndex(Pattern((), words) for words in patterns)
    for form in [form for words in patterns for form in groups[words]]:
        fitting = [patterns[place] for place in index.matches(Pattern((), form))]
        if len(fitting) > 1 and all(words in groups for words in fitting):
            merged = tuple(words[0] if len(set(words)) == 1 else ANY for words in zip(*fitting, strict=True))
            _join(groups, fitting, merged)
    if len(groups) < len(patterns):
        return True
    for place in sorted({place for form in taken for place in index.matches(Pattern((), form))}):
        groups.update({form: [form] for form in groups.pop(patterns[place])})
    return False
