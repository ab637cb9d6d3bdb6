"""From tables to findings, for every job: count, test, recount, word and select."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dredist.encoding.encoder import Encoder
from dredist.engine.sampling import sample_rows, skim_rows
from dredist.findings.candidate import Candidate, Inputs
from dredist.findings.checks.changes import changes
from dredist.findings.events import MOST_SOURCES, MOST_VALUES, Plan, count_events
from dredist.findings.exact import Exact
from dredist.findings.finding import Chart, Finding
from dredist.findings.pair import Pair
from dredist.findings.recount import STRETCHES, Request, recount
from dredist.findings.roles import Roles, learn_roles
from dredist.findings.rules import Rules
from dredist.findings.select import FALSE_ALARMS, Test, is_worth_listing, select
from dredist.findings.sentences import without_values, worded
from dredist.findings.series import Events
from dredist.findings.slices import Like, OneOf, Slice
from dredist.tables.table import Table
from dredist.tables.values import as_seconds, is_missing

Tested = list[tuple[float, Candidate]]
"""Each candidate with its test's share of the false alarms."""
_MOST_OF_A_TEST = 24
_NOTED_FROM, _TIMES = 10, 2000
_COMMON_ROWS, _COMMON_SHARE = 20, 0.005


@dataclass(frozen=True, eq=False)
class Tables:
    """The tables to examine, with what one pass over their events has counted."""

    data: Table
    reference: Table | None
    roles: Roles
    events: Events | None
    stretches: Sequence[float]
    """The times that cut the reference into equal parts."""

    @classmethod
    def of(
        cls, tables: Sequence[Table], samples: Sequence[pa.Table], encoder: Encoder, clock: str | None
    ) -> Tables:
        """The reference comes first, if there is one. The samples tell what time each table covers."""
        roles, events, stretches = learn_roles(tables, encoder, clock), None, []
        times = [as_seconds(each[roles.clock]) for each in samples if roles.clock in each.column_names]
        if roles.is_log or roles.clock:
            plan = Plan.of(roles, times, tables[-1].rows)
            events = Events.of(plan, count_events(tables, plan))
        if len(times) > 1 and np.isfinite(times[0]).any():
            stretches = np.nanquantile(times[0], np.arange(1, STRETCHES) / STRETCHES).tolist()
        return cls(tables[-1], tables[0] if len(tables) > 1 else None, roles, events, stretches)

    @property
    def inputs(self) -> Inputs:
        is_clumped = self.roles.is_log or self.roles.unit is not None
        return Inputs(
            has_reference=self.reference is not None,
            events=self.events,
            is_clumped=is_clumped,
        )

    def searched(self, kinds: dict[str, str], sample: pa.Table) -> dict[str, str]:
        """The columns that may define a slice. Each unit's name is new, so only its absence can be news."""
        unit = self.roles.unit
        is_idle = kinds.get(unit or "") in ("text", "category") and not is_missing(sample[unit]).any()
        return {name: kind for name, kind in kinds.items() if name != unit or not is_idle}

    @property
    def timeline(self) -> Chart | None:
        return self.events.chart(self.events.data.traffic) if self.events else None

    @property
    def notes(self) -> list[str]:
        """What a bound on the counts may have hidden."""
        values, sources = self.events.lost if self.events else (0, 0)
        return [
            f"A column has over {MOST_VALUES:,} values, and only the commonest were followed over time. A surge of a "
            f"rarer one, of up to {values:,.0f} rows, may have been missed."
        ] * (values >= _NOTED_FROM) + [
            f"Only the {MOST_SOURCES} busiest sources of each kind of row were kept in each part of the table. One "
            f"that spread up to {sources:,.0f} rows thinly over all of it may have been missed."
        ] * (sources >= 5 * _NOTED_FROM)

    def recounted(
        self, tested: Tested, rules: Rules, whole: Sequence[pa.Table | None] = (), *, is_private: bool = False
    ) -> Exact:
        """``whole`` may have all the rows of each table, the reference's first."""
        slices = [Slice(), *(each for _, candidate in tested for each in candidate.slices)]
        slices += [Slice((term,)) for _, candidate in tested for term in candidate.slice.terms if is_private]
        request = Request(list(dict.fromkeys(slices)), self.roles, rules, stretches=self.stretches)
        *before, now = recount(list(filter(None, [self.reference, self.data])), request, whole)
        return Exact(request, now, next(iter(before), None))


def timeline_of(table: Table, clock: str | None) -> Chart | None:
    """All rows by period, for a job that counts no events otherwise."""
    if clock is None:
        return None
    times = as_seconds(skim_rows(table, [clock], _TIMES, np.random.default_rng(0)).data[clock])
    plan = Plan.of(Roles(clock), [times], table.rows)
    events = Events.of(plan, count_events([table], plan))
    return events.chart(events.data.traffic)


def changed_slices(
    reference: Table, current: Table, encoder: Encoder, sample_size: int, rng: np.random.Generator
) -> list[Finding]:
    """The search for slices by itself, for one who knows already that the tables differ."""
    kinds = {column.name: column.kind for column in encoder.columns}
    samples = [sample_rows(table, list(kinds), sample_size, rng).data for table in (reference, current)]
    tables = Tables(current, reference, Roles(), None, [])
    tested = run_tests([Test(1.0, changes)], Inputs(Pair.of(samples[0], samples[1], kinds)), FALSE_ALARMS)
    return (
        decide(tested, tables.recounted(tested, Rules(), samples), FALSE_ALARMS, is_private=False)
        if tested
        else []
    )


def run_tests(tests: Iterable[Test[Inputs]], inputs: Inputs, false_alarms: float) -> Tested:
    tested: Tested = []
    for test in tests:
        found = [each for each in test.run(inputs) if is_worth_listing(each, test.share, false_alarms)]
        found.sort(key=lambda each: -each.gravity)
        tested += [(test.share, each) for each in found[:_MOST_OF_A_TEST]]  # type: ignore[misc]
    return tested


def decide(
    tested: Tested, exact: Exact, false_alarms: float, *, is_private: bool, may_alert: bool = True
) -> list[Finding]:
    confirmed = [(share, found) for share, each in tested if (found := exact.confirmed(each))]
    final = []
    for share, found in _with_verdicts_passed_on(confirmed):
        public = _public_part(found, exact) if is_private else found.slice
        found = (
            worded(found, exact, is_private=is_private)
            if public == found.slice
            else without_values(found, public)
        )
        final.append((share, replace(found, is_large=found.is_large and may_alert)))
    chosen = select(
        final, false_alarms, cause=exact.cause, is_ignored=exact.is_ignored, is_same=exact.is_same
    )
    # These are dropped only now, so that their effects go with them.
    ignored = exact.request.rules.findings
    finished = (_finished(each, exact, is_private) for each in chosen)
    return [each for each in finished if not {each.id, replace(each, recurrence=0).id} & ignored]


def _with_verdicts_passed_on(tested: Tested) -> Tested:
    """That a column changed is no finding of its own beside one that says how."""
    tested = list(tested)
    for share, vague in [each for each in tested if each[1].speaks_for]:
        changed = set(vague.speaks_for[:1] if vague.slice.terms else vague.speaks_for)
        plain = [
            (each.gravity, k)
            for k, (_, each) in enumerate(tested)
            if each.kind != "effect" and each.evidence > 0 and changed & {each.column, *each.slice.columns}
        ]
        if plain:
            own_share, heir = tested[place := max(plain)[1]]
            if vague.is_large:
                evidence = max(heir.evidence, vague.evidence + np.log(share / own_share))
                tested[place] = own_share, replace(heir, evidence=evidence, is_large=True)
            tested.remove((share, vague))
    return tested


def _public_part(found: Candidate, exact: Exact) -> Slice:
    """Its conditions but for those that name a value which few ordinary rows have."""
    side = exact.before is not None
    least = max(_COMMON_ROWS, _COMMON_SHARE * exact.rows(Slice())[side])

    def is_public(term: object) -> bool:
        names_value = isinstance(term, Like) or (isinstance(term, OneOf) and any(term.values))
        return not names_value or (found.kind != "excess" and exact.rows(Slice((term,)))[side] >= least)  # type: ignore[arg-type]

    return Slice(tuple(filter(is_public, found.slice.terms))) if found.counted is None else found.slice


def _finished(found: Candidate, exact: Exact, is_private: bool) -> Candidate:
    return replace(found, slice=_public_part(found, exact)) if is_private else found
