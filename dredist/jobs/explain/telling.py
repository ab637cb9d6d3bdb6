"""A slice's exact sums as a finding."""

from __future__ import annotations

import math
from dataclasses import dataclass

from dredist.findings.exact import kind_by_counts
from dredist.findings.finding import Chart, Finding
from dredist.findings.slices import Slice
from dredist.findings.wording import rows_in_words, share_in_words, terms_in_words
from dredist.jobs.explain.metric import Totals


@dataclass(frozen=True)
class Move:
    """What happened in one slice."""

    before: Totals
    after: Totals
    whole: tuple[Totals, Totals]
    is_mix: bool
    is_usual: bool

    @property
    def shares(self) -> tuple[float, float]:
        """Of each table's weight."""
        return self.before.weight / self.whole[0].weight, self.after.weight / self.whole[1].weight

    @property
    def contribution(self) -> float:
        """What it added to the whole table's mean: by its own mean, or by its share if that is the finding."""
        if not self.is_mix:
            return self.shares[1] * (self.after.mean - self.before.mean)
        own = self.before.mean if self.before.weight else self.after.mean
        return (self.shares[1] - self.shares[0]) * (own - self.rest)

    @property
    def rest(self) -> float:
        """The mean of the other rows, in the reference if it has any."""
        for own, whole in zip((self.before, self.after), self.whole, strict=True):
            if own.measured < whole.measured:
                return (whole.amount - own.amount) / (whole.weight - own.weight)
        return math.nan

    def record(self) -> dict[str, float]:
        return {
            "mean_before": self.before.mean,
            "mean_after": self.after.mean,
            "contribution": self.contribution,
        }


def means_in_words(before: float, after: float) -> tuple[str, str]:
    """With three significant digits, or as many as it takes to show how the two differ."""
    size, gap = max(abs(before), abs(after)), abs(after - before)
    digits = min(max(3, math.ceil(math.log10(size / gap)) + 1), 15) if 0 < gap < math.inf else 3
    first, second = (f"{float(f'{mean:.{digits}g}'):,.15g}" for mean in (before, after))
    return first, second


def tell(metric: str, inside: Slice, move: Move) -> Finding:
    rows, expected = move.after.rows, move.before.rows * move.whole[1].rows / move.whole[0].rows
    if move.is_mix:
        kind = kind_by_counts(rows, expected)
        kind = (
            kind if kind in ("new", "vanished") else "grown" if move.shares[1] > move.shares[0] else "shrunk"
        )
        before, after = map(share_in_words, move.shares)
        chart = Chart("share of the table", ("these rows",), move.shares[1:], move.shares[:1])
        own, rest = means_in_words((move.after if move.after.weight else move.before).mean, move.rest)
        claim = (
            f"{terms_in_words(*inside.terms)} went from {before} to {after} of the table, "
            f"and its {metric} is {own} against {rest} elsewhere"
        )
    else:
        kind = "higher" if move.after.mean > move.before.mean else "lower"
        before, after = means_in_words(move.before.mean, move.after.mean)
        old, new = (move.before.mean, move.whole[0].mean), (move.after.mean, move.whole[1].mean)
        chart = Chart(f"mean of {metric}", ("these rows", "all rows"), new, old)
        place = (
            "across the table"
            if inside.terms[0].column == metric
            else f"where {terms_in_words(*inside.terms)}"
        )
        claim = f"{metric} {'rose' if kind == 'higher' else 'fell'} from {before} to {after} {place}"
    text = f"{claim}{' (apart from the other findings)' * bool(inside.excluding)}: {rows_in_words(rows)}{_part(move)}"
    if move.is_usual:
        text += "; it swings about as much within the reference"
    means = means_in_words(move.before.mean, move.after.mean)
    earlier, now = map(_side, (move.before, move.after), means, move.shares)
    return Finding(kind, metric, inside, rows, expected, text, earlier, now, chart=chart)


def _part(move: Move) -> str:
    overall = move.whole[1].mean - move.whole[0].mean
    word, part = "rise" if overall > 0 else "fall", move.contribution / overall if overall else math.nan
    if part > 0:
        return f", {share_in_words(part) if part < 1.5 else 'more than all'} of the overall {word}"
    return f", against the overall {word}" if part < 0 else ""


def _side(totals: Totals, mean: str, share: float) -> str:
    if not totals.weight:
        return rows_in_words(totals.rows)
    return f"mean {mean} in {rows_in_words(totals.rows)}, {share_in_words(share)} of the table"
