"""`dredist monitor explain`: search one snapshot for the slices that changed, and fetch their rows."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from dredist.encoding.encoder import Encoder
from dredist.engine.sampling import random_generator
from dredist.errors import InputError
from dredist.findings.collection import Findings, HasFindings
from dredist.findings.examine import changed_slices
from dredist.findings.examples import RowSource
from dredist.findings.finding import Finding
from dredist.findings.rows import Rows, fetch_rows
from dredist.findings.slices import Term
from dredist.jobs.result import Result
from dredist.monitor.cleaning import masked_history
from dredist.monitor.compare import select
from dredist.monitor.config import Config
from dredist.monitor.joining import key_hashes
from dredist.monitor.keyed import changes_of, key_in
from dredist.monitor.names import order, short, span
from dredist.monitor.opening import open_snapshot
from dredist.monitor.signals.finding import Filter, SignalFinding
from dredist.monitor.signals.of_keys import CHANGED, FALLS, MEMBERSHIP, REPEATED_KEYS, SIZES
from dredist.monitor.signals.of_tables import ROWS
from dredist.monitor.sources import discover
from dredist.monitor.state import Generation
from dredist.monitor.training import first_rows
from dredist.tables.table import Table
from dredist.tables.values import decoded
from dredist.tables.where import parse_where
from dredist.types import Mask

_REFERENCE_SNAPSHOTS, _SAMPLE_ROWS = 7, 10_000
_WRITTEN_ROWS = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(HasFindings, Result):
    kind: ClassVar[str] = "monitor_explain"

    name: str
    snapshot: str
    rows: int
    reference: str | None
    """The normal snapshots that it was searched against. None if their rows are gone."""
    _findings: Findings

    def summary(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in ("snapshot", "alert", "rows", "reference")}
        return {"monitor": self.name, **fields, "findings": self._findings.records()}


def explain_snapshot(config: Config, given: str) -> Explanation:
    history = masked_history(config)
    state = history.state
    for name in state.missing | state.unreadable:
        if given in (name, short(name)):
            reason = "never arrived" if name in state.missing else "cannot be read"
            raise InputError(f"{given} {reason}, so it has no rows to explain.")
    if len(names := select(state, given)) > 1:
        raise InputError(f"{given} holds {len(names):,} snapshots, {span(names)}. Name one.")
    name, generation = names[0], state.timeline()[names[0]]
    held = {snapshot.name: snapshot for snapshot in discover(config, state).snapshots}
    encoder, judgement = history.basis(generation).encoder, generation.entries[name].judgement
    try:
        current = open_snapshot(held[name], config.source, state, encoder)
    except (KeyError, FileNotFoundError):
        raise InputError(
            f"The rows of {name} are no longer in {config.source.label}. "
            "`dredist monitor compare` works from the store alone."
        ) from None
    earlier = [each for each in generation.names() if order(each) < order(name) and each in held]
    normal = [each for each in earlier if not generation.entries[each].judgement.findings][
        -_REFERENCE_SNAPSHOTS:
    ]
    reference = (
        first_rows(history, config, [held[each] for each in normal], len(normal), encoder)[0]
        if normal
        else None
    )
    reference = reference if reference and reference.rows else None
    searched = _search(reference, current, encoder, config.seed) if reference and current.rows > 1 else []
    changes, before = generation.entries[name].changes, None
    with suppress(InputError, FileNotFoundError):
        if changes and changes.since in held:
            before = open_snapshot(held[changes.since], config.source, state, encoder)
    by_key = _by_key(judgement.findings, generation, current, before) if changes else {}
    raised = [_with_condition(each, [*current.columns, *generation.columns]) for each in judgement.findings]
    items = _merged(raised, searched, by_key)
    source = _Source(current, reference, by_key=by_key)
    examples = {each.id: source(each, _WRITTEN_ROWS) for each in items if current.rows}
    findings = Findings(items, examples, source if current.rows else None)
    return Explanation(
        config.name,
        name,
        current.rows,
        span(normal) if reference else None,
        findings,
    )


@dataclass(frozen=True)
class _Keys(Filter):
    """The rows whose key has one of these hashes."""

    key: tuple[str, ...] = ()
    hashes: tuple[int, ...] = ()

    @property
    def columns(self) -> list[str]:
        return list(self.key)

    def mask(self, data: pa.RecordBatch | pa.Table, known: dict[Term, Mask] | None = None) -> Mask:
        own = key_hashes([decoded(data.column(name)) for name in self.key])
        return np.isin(own, np.array(self.hashes, np.uint64))


_ByKey = dict[str, tuple[Table, _Keys]]


@dataclass(frozen=True, eq=False)
class _Source(RowSource):
    by_key: _ByKey = field(default_factory=dict)

    def __call__(self, finding: Finding, top: int | None) -> Rows:
        table = self.reference if finding.rows == 0 and self.reference else self.current
        assert table
        return fetch_rows(*self.by_key.get(finding.id, (table, finding.slice)), top)


def _by_key(
    findings: list[SignalFinding], generation: Generation, current: Table, before: Table | None
) -> _ByKey:
    """The rows of the findings that no filter selects. There are none if the snapshot before is gone."""
    wanted = {}
    for each in findings:
        if signal := each.signal:
            measures = {
                MEMBERSHIP.measure: ("", signal.detail),
                REPEATED_KEYS.measure: ("", "repeated"),
                FALLS.measure: (signal.column, "falls"),
                **dict.fromkeys([CHANGED.measure, SIZES.measure], (signal.column, "changed")),
            }
            if generation.is_keyed:
                measures[ROWS.measure] = "", "lost" if each.rows < each.expected else "added"
            if signal.measure in measures:
                wanted[each.id] = measures[signal.measure]
    changes = wanted and changes_of(generation, current, before, keep_examples=False, listed=_WRITTEN_ROWS)
    found: _ByKey = {}
    for identity, name in wanted.items() if changes else ():
        table = before if before and changes and changes.since and name[1] == "lost" else current
        hashes = tuple(changes.hashes.get(name, ()) if changes else ())
        found[identity] = table, _Keys(key=tuple(key_in(table, generation)), hashes=hashes)
    return found


def _search(reference: Table, current: Table, encoder: Encoder, seed: int) -> list[Finding]:
    return changed_slices(reference, current, encoder, _SAMPLE_ROWS, random_generator(seed))


def _with_condition(finding: SignalFinding, columns: list[str]) -> Finding:
    condition = (
        parse_where(finding.where, [*dict.fromkeys([*columns, *finding.columns])], "the snapshot")
        if finding.where
        else None
    )
    return replace(finding, slice=Filter(text=finding.where, condition=condition))


def _is_within(term: Term, finding: Finding) -> bool:
    return (
        term.column == finding.column
        or term.column not in finding.slice.columns
        or term.where in finding.where
    )


def _merged(raised: list[Finding], searched: list[Finding], by_key: _ByKey) -> list[Finding]:
    """Each of the monitor's findings, or in its place a searched one that pins the same column down further."""
    items, rest = [], list(searched)
    for finding in raised:
        own = [each for each in rest if each.column == finding.column or finding.kind == "effect"]
        named = {finding.column, *finding.slice.columns}
        # One in another place is another fault.
        own = [each for each in own if all(_is_within(term, finding) for term in each.slice.terms)]
        is_narrower = own and named < {own[0].column, *(term.column for term in own[0].slice.terms)}
        is_closer = own and (not finding.where or (is_narrower and own[0].rows >= 0.7 * finding.rows))
        items.append(replace(own[0] if is_closer and finding.id not in by_key else finding, alert=True))
        rest = [each for each in rest if each not in own[:1] and each.id != finding.id]
    # The snapshot's verdict is the monitor's, which knows how much its days differ.
    return [*items, *(replace(each, alert=False) for each in rest)]
