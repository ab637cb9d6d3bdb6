"""`dredist monitor run` and `report`."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Container

from dredist.errors import InputError
from dredist.kernel.threads import single_threaded_blas
from dredist.monitor import webhook
from dredist.monitor.config import Config, read_config
from dredist.monitor.eras import FEWEST_ROWS, prepare_era
from dredist.monitor.folder import ReportFolder
from dredist.monitor.history import History, open_history
from dredist.monitor.keys import with_keys
from dredist.monitor.measuring import measure
from dredist.monitor.prometheus import metrics_text
from dredist.monitor.reading import Reader
from dredist.monitor.result import MonitorResult, alert_message
from dredist.monitor.sources import Listing, discover
from dredist.monitor.verdicts import verdicts
from dredist.store.atomic import write_durably
from dredist.store.history import HistoryStore, Overtaken
from dredist.tables.files import locate

_SECONDS_BETWEEN_COMMITS = 10
_MOST_NOTES = 20

Publish = Callable[[MonitorResult, ReportFolder], None]
"""Writes the report and the summary."""


def run_monitor(
    path: str | os.PathLike[str], publish: Publish, *, new_basis: str | None = None
) -> MonitorResult:
    """Sketch and judge what is new, post its alerts, and write the outputs."""
    config = read_config(path)
    address, store = webhook.webhook_address(config), HistoryStore(config.store)
    ReportFolder(config.out)  # Refuses a bad folder before any work.
    with store.lock():
        while True:
            try:
                return _attempt(config, History(store), address, new_basis, publish)
            except Overtaken:
                continue
            except InputError as error:
                error.args = (with_keys(str(error)),)
                raise


def report_monitor(
    path: str | os.PathLike[str], publish: Publish, *, out: str | None = None
) -> MonitorResult:
    """Write the report and the summary from the store alone, which is left as it is."""
    config = read_config(path)
    history = open_history(config)
    history.check()
    history.state.eras[-1].threshold = config.threshold
    result = MonitorResult.of(config, history.state)
    result.out = out or config.out
    result.notes += history.damage().values()
    publish(result, ReportFolder(result.out))
    return result


def _attempt(
    config: Config, history: History, address: str | None, new_basis: str | None, publish: Publish
) -> MonitorResult:
    """Each step is committed before anything outside hears of it, and is safe to do again."""
    state, known_damage = history.state, history.damage()
    listing, reader = discover(config.source, state), Reader(history, config.source)
    prepare_era(history, config, listing, new_basis)
    if state.eras:
        history.store.sweep(state.sketches())
        _update(history, listing, reader)
    else:
        listing.notes.append(f"Waiting for the first {FEWEST_ROWS} rows.")
    _raise_alerts(config, history, posted=address is not None)
    failure = _deliver(history, address) if address else []
    result = _result(config, history, reader, known_damage, [*failure, *listing.notes])
    result.delivery_failed = bool(failure)
    write_durably(*locate(config.prometheus), metrics_text(result, time.time()).encode(errors="replace"))
    publish(result, ReportFolder(result.out))
    if history.store.newest() != history.number:
        raise Overtaken
    state.unreported = []
    history.commit()
    return result


def _result(
    config: Config, history: History, reader: Reader, known_damage: Container[str], notes: list[str]
) -> MonitorResult:
    """A lost sketch is a problem in the run that finds it, and only a note from then on."""
    result = MonitorResult.of(config, history.state)
    result.rows_read, result.sketched = reader.rows, reader.sketched
    result.problems = [with_keys(text) for text in dict.fromkeys(reader.problems.values())]
    notes = [*notes, *map(with_keys, reader.notes)]
    for name, damage in history.damage().items():
        told = notes if name in known_damage else result.problems
        told.append(f"{damage} Its rows are gone, so baselines leave it out.")
    result.notes += _few(notes)
    return result


def _update(history: History, listing: Listing, reader: Reader) -> None:
    history.check()
    committed = time.monotonic()
    while True:
        for _ in reader.sketch(listing.snapshots):
            if time.monotonic() - committed > _SECONDS_BETWEEN_COMMITS:
                history.commit()
                committed = time.monotonic()
        history.commit()
        damage = history.damage()
        with single_threaded_blas():
            for era in history.state.eras:
                measure(history, era)
        # Measuring may come upon damage that the check did not look for.
        if history.damage() == damage:
            return


def _raise_alerts(config: Config, history: History, posted: bool) -> None:
    state = history.state
    for verdict in verdicts(state):
        if verdict.status == "alert" and verdict.name not in state.raised:
            state.raised.append(verdict.name)
            state.unreported.append(verdict.name)
            if posted:
                state.outbox.append(alert_message(config, verdict))
        elif verdict.status == "ok" and verdict.name in state.raised:
            # A snapshot that was mended may break again.
            state.raised.remove(verdict.name)
    history.commit()


def _deliver(history: History, address: str) -> list[str]:
    """Post the outbox, oldest first. Returns a note if some alert stays in it."""
    notes = []
    for alert in list(history.state.outbox):
        try:
            webhook.post(address, alert)
            history.state.outbox.remove(alert)
        except webhook.Undelivered as error:
            notes = [f"The webhook has not taken every alert ({error}). The next run tries again."]
            if not error.refused:
                break
    history.commit()
    return notes


def _few(notes: list[str]) -> list[str]:
    notes = list(dict.fromkeys(notes))
    more = len(notes) - _MOST_NOTES
    return [*notes[:_MOST_NOTES], f"And {more:,} more notes."] if more > 1 else notes
