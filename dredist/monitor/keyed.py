"""Whether a table is dumped whole in each snapshot and by what key, and keeping its comparisons up to date."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from dredist.engine.sampling import random_generator, sample_rows
from dredist.errors import InputError
from dredist.monitor.baselines import NORMAL_MEMORY
from dredist.monitor.config import Config
from dredist.monitor.history import History
from dredist.monitor.joining import comparable, compare_by_key
from dredist.monitor.labels import RISING
from dredist.monitor.listing import Snapshot
from dredist.monitor.names import digest
from dredist.monitor.opening import open_snapshot
from dredist.monitor.signals.changes import Changes
from dredist.monitor.signals.plan import Plan
from dredist.monitor.signals.window import FEWEST
from dredist.monitor.state import Generation
from dredist.tables.names import find_name
from dredist.tables.table import Table
from dredist.tables.values import decoded

_SAMPLE_ROWS, _FEWEST_ROWS = 12_000, 10
_PAIRED_COLUMNS = 6
_UNIQUE, _STAYING = 0.99, 0.85
Opener = Callable[[str], Table | None]


def compare_recent(
    history: History, config: Config, snapshots: Sequence[Snapshot], new: Collection[str]
) -> Iterator[str]:
    """Bring the comparisons of new and recent snapshots up to date. Yields notes."""
    generation, listed = history.state.generations[-1], {each.name: each for each in snapshots}
    plan, entries = generation.plan, generation.entries
    if plan is None:
        return

    @lru_cache(2)
    def opened(name: str) -> Table | None:
        with suppress(InputError, FileNotFoundError):
            if name in listed and listed[name].inputs == entries[name].inputs:
                table = open_snapshot(
                    listed[name], config.source, history.state, history.basis(generation).encoder
                )
                return table if table.rows else None
        return None

    names = [name for name in generation.names() if entries[name].rows and name not in history.state.misdated]
    wanted = digest([repr(config.key), repr(config.table_kind)])
    if generation.keyed_for != wanted:
        generation.key = plan.keys[0] if config.key else []
        generation.is_keyed = bool(generation.key) and config.table_kind == "keyed"
        is_open = not (generation.is_keyed or config.table_kind == "events" or config.key == [])
        held = [name for name in names if name in listed][-NORMAL_MEMORY:]
        if is_open and len(held) >= 2 and (config.table_kind or len(names) >= FEWEST):
            found = _find_key(held, opened, plan, config)
            generation.key, generation.is_keyed, is_open = found or generation.key, bool(found), False
        generation.keyed_for = "" if is_open else wanted
    due = {*names[-NORMAL_MEMORY:], *new}
    for earlier, name in pairwise(["", *names]):
        entry, before = entries[name], earlier if generation.is_keyed else ""
        inputs = [digest([*generation.key, *entry.inputs]), digest(entries[before].inputs if before else ())]
        if not generation.key or (entry.changes and entry.changes.inputs[0] != inputs[0]):
            entry.changes = None
        is_stale = entry.changes.inputs != inputs if entry.changes else name in due
        if generation.key and is_stale:
            reference = opened(before) if before else None
            current = opened(name)
            if current and (
                own := changes_of(generation, current, reference, keep_examples=config.keep_rows)
            ):
                entry.changes = own.model_copy(update={"inputs": inputs, "since": own.since and before})
                if before and not own.since and name == names[-1]:
                    yield f"{name} was not compared by key: the rows of {before} are gone. Keep two snapshots."


def changes_of(
    generation: Generation, current: Table, before: Table | None, *, keep_examples: bool, listed: int = 0
) -> Changes | None:
    """None if the table lacks its key."""
    if not (key := key_in(current, generation)):
        return None
    before = before if before and key_in(before, generation) else None
    numbers, names = _shared(generation, key, current, before) if before else ({}, {})
    found = compare_by_key(current, before, key, numbers, names, keep_examples=keep_examples, listed=listed)
    return found.model_copy(update={"since": before.name if before else None})


def _name_in(table: Table, name: str, plan: Plan) -> str | None:
    """What the table calls a column, which may have been renamed."""
    return next((each for each in plan.names_of(name) if find_name(each, table.columns)), None)


def key_in(table: Table, generation: Generation) -> list[str]:
    """Empty if the table lacks a part of the key."""
    assert generation.plan
    names = [own for name in generation.key if (own := _name_in(table, name, generation.plan))]
    return names if len(names) == len(generation.key) else []


def _shared(
    generation: Generation, key: Sequence[str], current: Table, before: Table
) -> tuple[dict[str, bool], dict[str, str]]:
    """Whether each column that both have is compared as numbers, and its earlier name."""
    plan = generation.plan
    assert plan
    own = [column for column in plan.columns if find_name(column.name, current.columns)]
    names = {column.name: name for column in own if (name := _name_in(before, column.name, plan))}
    compared = [column for column in own if column.name in names and column.name not in key]
    # Running totals of like size rise as order numbers do.
    codes = {c.name for c in compared if c.is_identifier and generation.left_out.get(c.name) != RISING}
    return {column.name: column.view == "value" and column.name not in codes for column in compared}, names


def _find_key(names: list[str], opened: Opener, plan: Plan, config: Config) -> list[str] | None:
    """A key that all but one of a week's snapshots share with the one before. None is found in most event tables."""
    tables = (table for name in names[:FEWEST] if (table := opened(name)) and table.rows >= _FEWEST_ROWS)
    samples = (_Sample(table, plan, config.seed + k) for k, table in enumerate(tables))
    misses: dict[tuple[str, ...], int] = {}
    pairs = 0
    for pairs, (before, after) in enumerate(pairwise(samples), 1):
        if pairs == 1:
            keys = [tuple(plan.keys[0])] if config.key else [*before.candidates(), *after.candidates()]
            misses = dict.fromkeys(keys, 0)
        is_told = bool(config.key or config.table_kind)
        misses = {key: n + (not _persists(key, before, after, is_told)) for key, n in misses.items()}
        if not (misses := {key: n for key, n in misses.items() if n <= 2}):
            break
    best = min(misses, key=lambda key: (misses[key], len(key)), default=None)
    if best and misses[best] <= pairs // 3:
        return list(best)
    if config.table_kind:
        raise InputError(f'{config.path}: table_kind is "keyed", but no key was found. Add key = ["COLUMN"].')
    return None


class _Sample:
    """Large enough that two of them have about a hundred keys in common, if their tables have all."""

    def __init__(self, table: Table, plan: Plan, seed: int) -> None:
        columns = [column for column in plan.columns if find_name(column.name, table.columns)]
        size = max(_SAMPLE_ROWS, round(10 * table.rows**0.5))
        data = sample_rows(table, [column.name for column in columns], size, random_generator(seed)).data
        self.share = len(data) / table.rows
        self.frame = pd.DataFrame(
            {c.name: comparable(decoded(data[c.name]), is_number=c.view == "value") for c in columns}
        )
        self.labels = [
            c.name
            for c in columns
            if c.view in ("category", "length", "presence")
            or (c.view == "value" and not (self.frame[c.name] % 1).any())
        ]

    def is_unique(self, key: Sequence[str]) -> bool:
        return bool(self.frame.duplicated(list(key)).mean() <= (1 - _UNIQUE) * self.share)

    def candidates(self) -> list[tuple[str, ...]]:
        single = [name for name in self.labels if self.is_unique([name])]
        parts = [name for name in self.labels if name not in single and self.frame[name].nunique() > 1]
        pairs = [pair for pair in combinations(parts[:_PAIRED_COLUMNS], 2) if self.is_unique(pair)]
        return [*((name,) for name in single), *pairs]


def _persists(key: Sequence[str], before: _Sample, after: _Sample, is_told: bool) -> bool:
    """The keys stay, and say something about another column, as a mere row number would not."""
    if not all(set(key) <= set(each.frame) and (is_told or each.is_unique(key)) for each in (before, after)):
        return False
    a, b = (each.frame.drop_duplicates(list(key)).set_index(list(key)) for each in (before, after))
    a, b = a.align(b, join="inner")
    due = len(before.frame) * after.share
    if len(a) < max(_STAYING * due - 2 * (due * (1 - after.share)) ** 0.5, _FEWEST_ROWS):
        return False

    def stays(name: str) -> bool:
        ranks = (
            pd.concat([a[name], b[name]]).rank(method="dense", na_option="bottom").to_numpy().reshape(2, -1)
        )
        chance = np.square(np.unique(ranks, return_counts=True)[1] / ranks.size).sum()
        if np.ptp(ranks, axis=1).min() == 0:
            return False
        return bool(np.mean(ranks[0] == ranks[1]) > (1 + chance) / 2 or np.corrcoef(ranks)[0, 1] > 0.9)

    return is_told or not len(a.columns) or any(map(stays, a.columns))
