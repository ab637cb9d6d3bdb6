"""`dredist monitor run`, `report` and `ack`."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from typing import TypeVar

from dredist.errors import InputError
from dredist.kernel.threads import single_threaded_blas
from dredist.monitor import unjudged, webhook
from dredist.monitor.alerting import deliver, raise_alerts
from dredist.monitor.arrivals import find_missing
from dredist.monitor.cleaning import clean_store, masked_history
from dredist.monitor.config import Config
from dredist.monitor.evidence import gather_evidence
from dredist.monitor.folder import ReportFolder
from dredist.monitor.generations import FEWEST_ROWS, apply_alerting, prepare_generation
from dredist.monitor.history import History
from dredist.monitor.incidents import acknowledge, find_incidents, update_incidents
from dredist.monitor.judging import judge
from dredist.monitor.keyed import compare_recent
from dredist.monitor.keys import with_keys
from dredist.monitor.listing import Listing
from dredist.monitor.migration import migrated, open_history
from dredist.monitor.performance import estimate_recent
from dredist.monitor.prometheus import amend_metrics, paging_gauges, write_metrics
from dredist.monitor.reading import Reader
from dredist.monitor.result import MonitorResult
from dredist.monitor.sources import discover
from dredist.monitor.state import Incident
from dredist.redaction import redact
from dredist.store.history import HistoryStore, Overtaken

_SECONDS_BETWEEN_COMMITS = 10
_MOST_NOTES = 20

T = TypeVar("T")
Publish = Callable[[MonitorResult, ReportFolder], None]
"""Writes the report and the summary."""


def run_monitor(config: Config, publish: Publish, *, new_basis: str | None = None) -> MonitorResult:
    """Sketch and judge what is new, post its alerts, and write the outputs."""
    ReportFolder(config.out)  # Refuses a bad folder before any work.
    try:
        address, store = webhook.webhook_address(config), HistoryStore(config.store)
        return _in_turn(
            store, lambda: _attempt(config, migrated(History(store)), address, new_basis, publish)
        )
    except Exception as error:
        # The last run's gauges would go on saying that all is well.
        with suppress(OSError, InputError):
            amend_metrics(config, {"problems": 1})
        if isinstance(error, InputError):
            error.args = (with_keys(str(error)),)
        raise


def report_monitor(config: Config, publish: Publish, *, out: str | None = None) -> MonitorResult:
    """Write the report and the summary from the store alone, which is left as it is."""
    history = masked_history(config)
    history.check()
    generation = history.state.generations[-1]
    # Another baseline would need new measurements, which are left to the next run.
    apply_alerting(generation, config.model_copy(update={"baseline": generation.baseline}))
    judge(history, generation, measure=False)
    update_incidents(history.state)
    return _published(config, history, publish, out or config.out)


def acknowledge_incident(config: Config, publish: Publish, given: str, *, expected: bool) -> Incident:
    """Record it in the store, and bring the gauges and the report in line. It waits for a run that is under way."""

    def attempt() -> Incident:
        clean_store(history := open_history(config), config)
        incidents = find_incidents(history.state, given)
        for incident in incidents:
            acknowledge(incident, expected=expected)
        raise_alerts(config, history.state)
        history.commit()
        amend_metrics(config, paging_gauges(_published(config, history, publish, config.out)))
        return find_incidents(history.state, incidents[0].id)[0]

    open_history(config)  # Taking the lock would make the folder of a store that is not there.
    return _in_turn(HistoryStore(config.store), attempt)


def _in_turn(store: HistoryStore, attempt: Callable[[], T]) -> T:
    with store.lock():
        while True:
            with suppress(Overtaken):
                return attempt()


def _published(config: Config, history: History, publish: Publish, out: str) -> MonitorResult:
    result = MonitorResult.of(config, history.state)
    result.out, result.evidence = out, gather_evidence(history)
    result.notes += history.damage().values()
    publish(result, ReportFolder(out))
    return result


def _attempt(
    config: Config, history: History, address: str | None, new_basis: str | None, publish: Publish
) -> MonitorResult:
    """Each step is committed before anything outside hears of it, and is safe to do again."""
    clean_store(history, config)
    state, known_damage = history.state, history.damage()
    listing, reader = discover(config, state), Reader(history, config.source)
    prepare_generation(history, config, listing, new_basis)
    if state.generations:
        history.store.sweep(state.files())
        _update(config, history, listing, reader)
        _note_arrivals(config, history, listing)
    else:
        listing.notes.append(f"Waiting for the first {FEWEST_ROWS} rows.")
    notes = _settle_problems(config, history, listing, reader, known_damage)
    raise_alerts(config, state)
    history.commit()
    failure = deliver(config, history, address) if address else []
    result = MonitorResult.of(config, state)
    result.rows_read, result.sketched, result.waiting = reader.rows, reader.sketched, len(listing.waiting)
    result.delivery_failed, result.evidence = bool(failure), gather_evidence(history)
    result.notes += _few([*failure, *notes])
    write_metrics(config, result)
    publish(result, ReportFolder(result.out))
    if history.store.newest() != history.number:
        raise Overtaken
    state.unreported, state.losses = [], []
    history.commit()
    return result


def _update(config: Config, history: History, listing: Listing, reader: Reader) -> None:
    history.check()
    committed = time.monotonic()
    while True:
        for _ in reader.sketch(listing.snapshots):
            if time.monotonic() - committed > _SECONDS_BETWEEN_COMMITS:
                history.commit()
                committed = time.monotonic()
        reader.problems |= dict(estimate_recent(history, config, listing.snapshots)) | reader.problems
        reader.notes += compare_recent(history, config, listing.snapshots, reader.sketched)
        history.commit()
        damage = history.damage()
        with single_threaded_blas():
            for generation in history.state.generations:
                judge(history, generation)
        # Measuring may come upon damage that the check did not look for.
        if history.damage() == damage:
            return


def _note_arrivals(config: Config, history: History, listing: Listing) -> None:
    state = history.state
    present = [*(snapshot.name for snapshot in listing.snapshots), *listing.waiting]
    missing, state.holidays = find_missing(state, config.source, present, time.time())
    # A missing snapshot that has come is judged afresh, so that a fault in it is news.
    state.raised = [name for name in state.raised if name in missing or name not in state.missing]
    state.missing = missing


def _settle_problems(
    config: Config, history: History, listing: Listing, reader: Reader, known_damage: Container[str]
) -> list[str]:
    """Returns the notes. A lost sketch is a problem in the run that finds it, and only a note from then on."""
    state = history.state
    problems = [
        *reader.problems.values(),
        *state.losses,
        *listing.problems,
        *unjudged.unread_problems(listing, state),
    ]
    notes = [*listing.notes, *reader.notes]
    for name, damage in history.damage().items():
        (notes if name in known_damage else problems).append(
            f"{damage} Its rows are gone, so baselines leave it out."
        )
    shown = partial(redact, addresses=not config.keep_rows)
    state.problems = [with_keys(shown(text)) for text in dict.fromkeys(problems)]
    return [with_keys(shown(text)) for text in notes]


def _few(notes: list[str]) -> list[str]:
    """A note on a column that holds for many snapshots is given once, with the examples of the first."""
    alike = [re.sub(r"(?s)^(Column .*?): .*", r"\1", note) for note in notes]
    notes = list({key: notes[alike.index(key)] for key in dict.fromkeys(alike)}.values())
    more = len(notes) - _MOST_NOTES
    return [*notes[:_MOST_NOTES], f"And {more:,} more notes."] if more > 1 else notes
