"""The one place that says "alert": it spends the budget of false alarms, joins causes and ranks."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Generic, TypeVar

from dredist.errors import InputError
from dredist.findings.finding import Finding

FALSE_ALARMS = 0.01
MOST_FINDINGS = 10
_HINTS_UP_TO = 0.05
Input = TypeVar("Input")
Found = TypeVar("Found", bound=Finding)


@dataclass(frozen=True)
class Test(Generic[Input]):
    """A pure function to candidates, and its fixed share of the budget. The shares of one job add up to at most 1."""

    share: float
    run: Callable[[Input], Iterable[Finding]]


def check_false_alarms(false_alarms: object) -> float:
    if not isinstance(false_alarms, Real) or not 0 < float(false_alarms) < 1:
        raise InputError(f"`false_alarms` must lie between 0 and 1, as in 0.01; got {false_alarms!r}.")
    return float(false_alarms)


def needed(false_alarms: float, share: float) -> float:
    """The evidence from which a candidate alerts, in a test with this share."""
    return -math.log(false_alarms * share)


def is_worth_listing(candidate: Finding, share: float, false_alarms: float) -> bool:
    return candidate.is_listed or candidate.evidence >= needed(max(false_alarms, _HINTS_UP_TO), share)


def select(
    tested: Iterable[tuple[float, Found]],
    false_alarms: float,
    *,
    cause: Callable[[Found, Sequence[Found]], int | None] = lambda finding, graver: None,
    is_ignored: Callable[[Found], bool] = lambda finding: False,
    is_same: Callable[[Found, Found], bool] = lambda first, second: False,
    most: int = MOST_FINDINGS,
) -> list[Found]:
    """Alerts and then hints, gravest first, from candidates that each come with their test's share.

    ``cause`` gives the place of the graver finding that explains a candidate, if one does. The candidate is then
    told with it, unless it ``is_same`` as one that is told already.
    """
    listed = [
        replace(each, alert=bool(each.is_large and each.evidence >= needed(false_alarms, share)))
        for share, each in tested
        if is_worth_listing(each, share, false_alarms) and not is_ignored(each)
    ]
    groups: list[list[Found]] = []
    for each in sorted(listed, key=lambda each: (not each.alert, -each.gravity)):
        if (place := cause(each, [group[0] for group in groups])) is None:
            groups.append([each])
        elif each.text and not any(each.text == told.text or is_same(each, told) for told in groups[place]):
            groups[place].append(each)
    return numbered(
        replace(first, also=(*first.also, *(each.text for each in rest))) for first, *rest in groups[:most]
    )


def numbered(findings: Iterable[Found]) -> list[Found]:
    seen: Counter[str] = Counter()
    items = []
    for each in findings:
        items.append(replace(each, recurrence=seen[each.id]))
        seen[each.id] += 1
    return items
