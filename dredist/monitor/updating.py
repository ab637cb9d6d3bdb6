"""Bringing one table's history up to date: read what is new, judge it, and fill the outbox."""

from __future__ import annotations

import re
import time
from collections.abc import Container
from dataclasses import dataclass

from dredist._version import __version__
from dredist.kernel.threads import single_threaded_blas
from dredist.monitor import unjudged
from dredist.monitor.alerting import raise_alerts
from dredist.monitor.arrivals import find_missing
from dredist.monitor.cleaning import clean_store
from dredist.monitor.config import Config
from dredist.monitor.generations import FEWEST_ROWS, apply_alerting, prepare_generation
from dredist.monitor.history import History
from dredist.monitor.judging import judge
from dredist.monitor.keyed import compare_recent
from dredist.monitor.keys import with_keys
from dredist.monitor.listing import Listing
from dredist.monitor.migration import migrated
from dredist.monitor.names import digest
from dredist.monitor.performance import estimate_recent
from dredist.monitor.reading import Reader
from dredist.monitor.result import MonitorResult
from dredist.monitor.signals.finding import SignalFinding
from dredist.monitor.signals.kinds import UNREADABLE
from dredist.monitor.sources import discover
from dredist.redaction import redact
from dredist.store.history import HistoryStore

_SECONDS_BETWEEN_COMMITS = 10
_MOST_NOTES = 20


@dataclass(eq=False)
class Update:
    config: Config
    history: History
    reader: Reader
    listing: Listing
    notes: list[str]
    is_idle: bool
    """It is in a lake, and nothing has changed since the last run."""

    def result(self, undelivered: list[str]) -> MonitorResult:
        result = MonitorResult.of(self.config, self.history.state)
        result.rows_read, result.sketched = self.reader.rows, self.reader.sketched
        result.waiting, result.delivery_failed = (
            len(self.listing.waiting),
            bool(undelivered and result.undelivered),
        )
        result.notes += _few([*undelivered * result.delivery_failed, *self.notes])
        return result


def update_table(config: Config, new_basis: str | None) -> Update:
    """Each step is committed before anything outside hears of it, and is safe to do again."""
    history = migrated(History(HistoryStore(config.store)))
    state = history.state
    if not state.settled:
        clean_store(history, config)
    told = state.model_dump(exclude={"generations"})
    known_damage, listing, reader = history.damage(), discover(config, state), Reader(history, config.source)
    is_settled = (
        new_basis is None and bool(state.settled) and state.settled == _inputs(config, history, listing)
    )
    if not is_settled:
        prepare_generation(history, config, listing, new_basis)
        state.settled = ""
    if state.generations and not is_settled:
        history.store.sweep(state.files())
        _update(config, history, listing, reader)
        if config.table and not (reader.problems or config.performance.reference):
            state.settled = _inputs(config, history, listing)
    if state.generations:
        _note_arrivals(config, history, listing, reader)
    else:
        listing.notes.append(f"Waiting for the first {FEWEST_ROWS} rows.")
    notes = _settle_problems(config, history, listing, reader, known_damage)
    raise_alerts(config, state)
    if not (is_idle := is_settled and told == state.model_dump(exclude={"generations"})):
        history.commit()
    return Update(config, history, reader, listing, notes, is_idle)


def _inputs(config: Config, history: History, listing: Listing) -> str:
    """A digest of all that the verdicts follow from."""
    generation = history.state.generations[-1]
    if config.ignore:
        apply_alerting(generation, config)
    settings = repr(config.model_dump(exclude={"alert": {"webhook"}, "source": {"path"}, "store": True}))
    files = (part for each in listing.snapshots for part in (each.name, *each.inputs))
    return digest([__version__, settings, config.source.label, generation.judged_by, *files])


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


def _note_arrivals(config: Config, history: History, listing: Listing, reader: Reader) -> None:
    state = history.state
    present = [*(snapshot.name for snapshot in listing.snapshots), *listing.waiting]
    missing, state.holidays = find_missing(state, config.source, present, time.time())
    unreadable = {
        name: SignalFinding.of(UNREADABLE, alert=True, expected=0, text=_shown(config, text).rstrip("."))
        for name, text in reader.unreadable.items()
    }
    # A snapshot that has come, or can be read at last, is judged afresh, so that a fault in it is news.
    changed = (missing.keys() ^ state.missing.keys()) | (unreadable.keys() ^ state.unreadable.keys())
    state.raised = [name for name in state.raised if name not in changed]
    state.missing, state.unreadable = missing, unreadable


def _shown(config: Config, text: str) -> str:
    return with_keys(redact(text, addresses=not config.keep_rows))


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
    state.problems = [_shown(config, text) for text in dict.fromkeys(problems)]
    return [type(text)(_shown(config, text)) for text in notes]


def _few(notes: list[str]) -> list[str]:
    """A note on a column that holds for many snapshots is given once, with the examples of the first."""
    alike = [re.sub(r"(?s)^(Column .*?): .*", r"\1", note) for note in notes]
    notes = list({key: notes[alike.index(key)] for key in dict.fromkeys(alike)}.values())
    more = len(notes) - _MOST_NOTES
    return [*notes[:_MOST_NOTES], f"And {more:,} more notes."] if more > 1 else notes
