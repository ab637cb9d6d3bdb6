"""Opening a store of any format. Format 1 kept measurements, and worked the verdicts out on every run."""

from __future__ import annotations

from dredist.errors import InputError
from dredist.monitor.config import Config
from dredist.monitor.history import History
from dredist.monitor.incidents import update_incidents
from dredist.monitor.judging import judge
from dredist.store.history import FORMAT, HistoryStore
from dredist.tables.names import listing


def open_history(config: Config) -> History:
    """The store must have been run."""
    if config.tables:
        raise InputError(
            f"{config.path} watches a lake. Name a table with --table: {listing(config.tables)}."
        )
    history = migrated(History(HistoryStore(config.store)))
    if not history.state.generations:
        raise InputError(
            f"{history.store.name} holds no history yet. Run `dredist monitor run {config.path}`."
        )
    return history


def migrated(history: History) -> History:
    """Keep the verdicts that earlier formats gave. Only the state in memory changes, until the next commit."""
    state = history.state
    if state.format == 1:
        for generation in state.generations:
            # A snapshot with no measurement yet was read by a run that died before it could be judged.
            last = max(
                (k for k, name in enumerate(generation.names()) if generation.entries[name].measurement),
                default=0,
            )
            for place, name in enumerate(generation.names()):
                generation.entries[name].frozen = place <= last or generation.entries[name].rows < 2
            judge(history, generation, measure=False)
        update_incidents(state)
    if state.format == 2:
        for generation in state.generations:
            for entry in generation.entries.values():
                if entry.judgement.key and not entry.frozen:
                    entry.judgement.key = generation.judged_by
    state.format = FORMAT
    return history
