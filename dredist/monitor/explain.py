"""`dredist monitor explain`: search one snapshot for the slices that changed, and fetch their rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from dredist.encoding.encoder import Encoder
from dredist.engine.passes import reduce_blocks
from dredist.engine.sampling import random_generator, sample_rows
from dredist.errors import InputError
from dredist.findings.collection import Findings, HasFindings, RowSource
from dredist.findings.counting import SliceCounter
from dredist.findings.finding import Finding
from dredist.findings.leads import conclude
from dredist.findings.rows import Rows, fetch_rows
from dredist.findings.two_sample import search_changes
from dredist.jobs.result import Result
from dredist.monitor.compare import select
from dredist.monitor.config import Config
from dredist.monitor.migration import open_history
from dredist.monitor.names import order, span
from dredist.monitor.opening import open_snapshot
from dredist.monitor.signals.finding import Filter, SignalFinding
from dredist.monitor.sources import discover
from dredist.monitor.training import first_rows
from dredist.tables.table import Block, Table
from dredist.tables.where import parse_where
from dredist.types import Integers

_REFERENCE_SNAPSHOTS, _SAMPLE_ROWS = 7, 10_000
_WRITTEN_ROWS = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(HasFindings, Result):
    kind: ClassVar[str] = "monitor_explain"

    name: str
    snapshot: str
    alert: bool
    rows: int
    reference: str | None
    """The normal snapshots that it was searched against. None if their rows are gone."""
    _findings: Findings

    def summary(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in ("snapshot", "alert", "rows", "reference")}
        return {"monitor": self.name, **fields, "findings": self._findings.records()}


def explain_snapshot(config: Config, given: str) -> Explanation:
    history = open_history(config)
    state = history.state
    if given in state.missing:
        raise InputError(f"{given} never arrived, so it has no rows to explain.")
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
    items = _merged(
        [_with_condition(finding, [*current.columns, *generation.columns]) for finding in judgement.findings],
        searched,
    )
    source = _Source(current, reference)
    examples = {each.id: source(each, _WRITTEN_ROWS) for each in items if current.rows}
    findings = Findings(items, examples, source if current.rows else None)
    return Explanation(
        config.name,
        name,
        bool(judgement.findings),
        current.rows,
        span(normal) if reference else None,
        findings,
    )


class _Source(RowSource):
    def __call__(self, finding: Finding, top: int | None) -> Rows:
        is_gone = finding.rows == 0 and self.reference is not None
        return fetch_rows(self.reference if self.reference and is_gone else self.current, finding.slice, top)


def _search(reference: Table, current: Table, encoder: Encoder, seed: int) -> list[Finding]:
    kinds, rng = {column.name: column.kind for column in encoder.columns}, random_generator(seed)
    before, after = (
        sample_rows(table, list(kinds), _SAMPLE_ROWS, rng).data for table in (reference, current)
    )
    if not (leads := search_changes(before, after, kinds)):
        return []
    counter = SliceCounter.of(leads)
    counts = [reduce_blocks(table, _count, counter, label="Counting") for table in (reference, current)]
    return conclude(leads, counter, counts[0], counts[1], reference.rows, current.rows)


def _count(block: Block, counter: SliceCounter) -> Integers:
    return np.sum([counter(batch.data) for batch in block.batches(counter.columns)], axis=0)


def _with_condition(finding: SignalFinding, columns: list[str]) -> Finding:
    condition = (
        parse_where(finding.where, [*dict.fromkeys([*columns, *finding.columns])], "the snapshot")
        if finding.where
        else None
    )
    return replace(finding, slice=Filter(text=finding.where, condition=condition))


def _merged(raised: list[Finding], searched: list[Finding]) -> list[Finding]:
    """Each of the monitor's findings, or in its place a searched one that pins the same column down further."""
    items, rest = [], list(searched)
    for finding in raised:
        own = [each for each in rest if each.column == finding.column or finding.kind == "effect"]
        named = {finding.column, *finding.slice.columns}
        is_narrower = own and named < {own[0].column, *(term.column for term in own[0].slice.terms)}
        is_closer = own and (not finding.where or (is_narrower and own[0].rows >= 0.7 * finding.rows))
        items.append(own[0] if is_closer else finding)
        rest = [each for each in rest if each not in (own[:1] if finding.kind == "effect" else own)]
    return [*items, *rest]
