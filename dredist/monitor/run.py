"""`dredist monitor run`, `report` and `ack`, for one table or a lake of them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from dredist.errors import InputError
from dredist.monitor.alerting import deliver, raise_alerts
from dredist.monitor.cleaning import clean_store, masked_history
from dredist.monitor.config import Config
from dredist.monitor.evidence import gather_evidence
from dredist.monitor.folder import ReportFolder
from dredist.monitor.generations import apply_alerting
from dredist.monitor.history import History
from dredist.monitor.incidents import acknowledge, find_incidents, update_incidents
from dredist.monitor.judging import judge
from dredist.monitor.keys import with_keys
from dredist.monitor.migration import open_history
from dredist.monitor.prometheus import paging_gauges, write_metrics
from dredist.monitor.result import LakeResult, MonitorResult
from dredist.monitor.state import Incident
from dredist.monitor.tables import unwatched_tables
from dredist.monitor.updating import Update, update_table
from dredist.monitor.webhook import webhook_address
from dredist.redaction import redact
from dredist.store.history import HistoryStore, Overtaken
from dredist.tables.credentials import redact_within

T = TypeVar("T")
Outcome = MonitorResult | LakeResult
Publish = Callable[[Outcome, ReportFolder], None]
"""Writes the page and the summary."""


def run_monitor(config: Config, publish: Publish, *, new_basis: str | None = None) -> Outcome:
    """Sketch and judge what is new, post its alerts, and write the outputs.

    Of a table in a lake, the whole lake is run, and ``new_basis`` applies to that table alone.
    """
    whole = config.whole
    ReportFolder(whole.out, is_index=bool(whole.tables))  # Refuses a bad folder before any work.
    try:
        for table in whole.members:
            webhook_address(table)
        return _in_turn(
            whole, lambda: _run(whole, publish, {each.table: new_basis for each in config.members})
        )
    except Exception as error:
        # The last run's gauges would go on saying that all is well.
        with suppress(OSError, InputError):
            write_metrics(whole, [], {each.name: {"problems": 1} for each in whole.members})
        if isinstance(error, InputError):
            error.args = (with_keys(str(error)),)
        raise


def report_monitor(config: Config, publish: Publish, *, out: str | None = None) -> Outcome:
    """Write the pages and the summaries from the store alone, which is left as it is."""

    def report(table: Config) -> MonitorResult:
        history = masked_history(table)
        history.check()
        generation = history.state.generations[-1]
        # Another baseline would need new measurements, which are left to the next run.
        apply_alerting(generation, table.model_copy(update={"baseline": generation.baseline}))
        judge(history, generation, measure=False)
        update_incidents(history.state)
        folder = out if table is config else out and f"{out}/{table.table}"
        return _published(table, history, publish, folder or table.out)

    if not config.tables:
        return report(config)
    return _indexed(LakeResult(config.name, out or config.out, _for_each(config, report)), publish)


def acknowledge_incident(config: Config, publish: Publish, given: str, *, expected: bool) -> list[Incident]:
    """Record it, in every table that has it, and bring the outputs in line. It waits for a run that is under way."""
    if config.tables and given == "latest":
        raise InputError("In a lake, give an incident's id, or name a table with --table.")

    def in_table(table: Config) -> Incident:
        clean_store(history := open_history(table), table)
        incidents = find_incidents(history.state, given)
        for incident in incidents:
            acknowledge(incident, expected=expected)
        raise_alerts(table, history.state)
        history.state.settled = ""
        history.commit()
        write_metrics(table, [], {table.name: paging_gauges(_published(table, history, publish, table.out))})
        return find_incidents(history.state, incidents[0].id)[0]

    def attempt() -> list[Incident]:
        holding = _for_each(config, lambda table: find_incidents(open_history(table).state, given))
        if not (chosen := [each for each in config.members if not isinstance(holding[each.table], str)]):
            raise InputError(f"{given!r} names no incident in any table. The index page lists them.")
        found = list(map(in_table, chosen))
        if (lake := config.whole).tables:
            results = _for_each(lake, lambda table: MonitorResult.of(table, masked_history(table).state))
            _indexed(LakeResult(lake.name, lake.out, results), publish)
        return found

    if not config.tables:
        open_history(config)  # Taking the lock would make the folder of a store that is not there.
    return _in_turn(config, attempt)


def reason_for(error: Exception) -> str:
    is_input = isinstance(error, InputError)
    return redact_within(with_keys(str(error)) if is_input else f"{type(error).__name__}: {error}")


def _in_turn(config: Config, attempt: Callable[[], T]) -> T:
    with HistoryStore(config.whole.store).lock():
        while True:
            with suppress(Overtaken):
                return attempt()


def _for_each(config: Config, step: Callable[[Config], T]) -> dict[str, T | str]:
    """By table, the outcome or what stopped it. In a lake, one that fails stops no other."""
    outcomes: dict[str, T | str] = {}
    for table in config.members:
        try:
            outcomes[table.table] = step(table)
        except Exception as error:
            if isinstance(error, Overtaken) or not config.tables:
                raise
            outcomes[table.table] = redact(reason_for(error), addresses=not table.keep_rows)
    return outcomes


def _run(config: Config, publish: Publish, new_basis: dict[str, str | None]) -> Outcome:
    def update(table: Config) -> Update:
        ReportFolder(table.out)
        return update_table(table, new_basis.get(table.table))

    outcomes = _for_each(config, update)
    updates = [each for each in outcomes.values() if isinstance(each, Update)]
    failures = {name: each for name, each in outcomes.items() if isinstance(each, str)}
    for name, reason in failures.items():
        _record_failure(config.member(name), reason)
    posting = [each for each in updates if each.history.state.outbox]
    undelivered = deliver(config, [(each.config, each.history.state) for each in posting])
    for each in posting:
        each.history.commit()
    results = {each.config.table: each.result(undelivered) for each in updates}
    write_metrics(
        config, [*results.values()], {config.member(name).name: {"problems": 1} for name in failures}
    )
    for each, result in zip(updates, results.values(), strict=True):
        folder = ReportFolder(result.out)
        if each in posting or not (each.is_idle and folder.shows(result.alert)):
            result.evidence = gather_evidence(each.history)
            publish(result, folder)
    tables = {name: failures.get(name) or results[name] for name in outcomes}
    lake = LakeResult(config.name, config.out, tables, delivery_failed=bool(undelivered))
    if config.tables:
        lake.notes = [*undelivered, *unwatched_tables(config)]
        _indexed(lake, publish)
    for history in (each.history for each in updates):
        if history.store.newest() != history.number:
            raise Overtaken
    for history in (
        each.history for each in updates if each.history.state.unreported or each.history.state.losses
    ):
        history.state.unreported, history.state.losses = [], []
        history.commit()
    return lake if config.tables else results[""]


def _record_failure(table: Config, reason: str) -> None:
    """So that pages which are made from the store do not show the table as sound."""
    with suppress(OSError, InputError):
        history = open_history(table)
        history.state.problems = [reason]
        history.commit()


def _published(config: Config, history: History, publish: Publish, out: str) -> MonitorResult:
    result = MonitorResult.of(config, history.state)
    result.out, result.evidence = out, gather_evidence(history)
    result.notes += history.damage().values()
    publish(result, ReportFolder(out))
    return result


def _indexed(lake: LakeResult, publish: Publish) -> LakeResult:
    publish(lake, ReportFolder(lake.out, is_index=True))
    return lake
