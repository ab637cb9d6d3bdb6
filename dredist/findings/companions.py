"""What a slice's rows have in common beyond its conditions: who it was, and what they did."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from dredist.findings.grid import Cut, Levels
from dredist.findings.leads import Companion
from dredist.findings.pair import Pair
from dredist.findings.slices import Like, OneOf
from dredist.types import Mask

_MOST_COLUMNS = 2
_MOST_TEMPLATES, _TEMPLATE_SHARE = 3, 0.2


def companions(pair: Pair, rows: Mask, named: Collection[str]) -> tuple[Companion, ...]:
    """The source address and the templates of these rows, then values that half of them share and few others do."""
    inside, outside = (pair.sides[0] * each for each in (rows, ~rows))
    if pair.is_private or not (inside.any() and outside.any()):
        return ()
    count, found = np.count_nonzero(inside), []
    for index, axis in enumerate(pair.grid.axes):
        if axis.column in named or not isinstance(axis, Levels):
            continue
        own, others = (
            np.bincount(axis.codes, side, axis.size)[:-1] / side.sum() for side in (inside, outside)
        )
        codes = [
            code
            for code in np.argsort(-own, kind="stable")[:_MOST_TEMPLATES]
            if axis.values[code] is not None
        ]
        is_source = index == pair.source
        if axis.holds_templates:
            codes = [code for code in codes if own[code] >= _TEMPLATE_SHARE]
        else:
            codes = [code for code in codes[:1] if own[code] >= 0.5]
            # Among a few rows, a shared value must be rare to be more than chance.
            is_telling = [others[c] <= own[c] / 4 and count > 1 and others[c] ** count < 1e-4 for c in codes]
            codes = codes if is_source or all(is_telling) else []
        if codes:
            terms = [axis.term(Cut(index, (int(code),))) for code in codes]
            rank = (is_source, axis.holds_templates, own[codes[0]] * -np.log(others[codes[0]] + 1e-3))
            found.append(
                (rank, axis.column, [Companion(t, is_source) for t in terms if isinstance(t, OneOf | Like)])
            )
    by_column: dict[str, list[Companion]] = {}
    for _, column, own_companions in sorted(found, key=lambda each: each[0], reverse=True):
        by_column.setdefault(column, own_companions)
    return tuple(each for some in list(by_column.values())[:_MOST_COLUMNS] for each in some)
