"""`dredist monitor compare`: any range of snapshots against any other, from the store alone."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby
from typing import Any

from dredist.errors import InputError
from dredist.jobs.shift import ShiftResult, find_shift
from dredist.monitor.cleaning import masked_history
from dredist.monitor.config import Config
from dredist.monitor.names import Range, order, span
from dredist.monitor.state import Generation, State
from dredist.store.output import OutputFolder


def compare_ranges(config: Config, reference: str, current: str, folder: OutputFolder | None) -> ShiftResult:
    """Snapshots that are in both ranges count only as current."""
    history = masked_history(config)
    after = select(history.state, current)
    before = sorted(set(select(history.state, reference)) - set(after), key=order)
    if not before:
        raise InputError(f"Every snapshot of {reference} is also in {current}. Give two different ranges.")
    generation = _shared_generation(history.state, [*before, *after])
    options: dict[str, Any] = {} if config.alert.threshold is None else {"threshold": config.alert.threshold}
    sketches = history.total(generation, before), history.total(generation, after)
    result = find_shift(*sketches, folder, **options)
    names = {"reference": _label(history.state, before), "current": _label(history.state, after)}
    return replace(result, _inputs=result._inputs | {"inputs": names})


def select(state: State, text: str) -> list[str]:
    names = list(state.timeline())
    if "," in text and not any("," in name for name in names):
        return sorted({name for part in text.split(",") for name in select(state, part.strip())}, key=order)
    chosen = [state.newest() or ""] if text == "latest" and names else Range.parse(text).select(names)
    if not chosen:
        raise InputError(f"The store has no snapshot in {text}. It has {span(names) if names else 'none'}.")
    return chosen


def _label(state: State, chosen: list[str]) -> str:
    runs = groupby(state.timeline(), set(chosen).__contains__)
    return ",".join(span(list(names)) for inside, names in runs if inside)


def _shared_generation(state: State, names: list[str]) -> Generation:
    for generation in reversed(state.generations):
        if set(names) <= set(generation.names()):
            return generation
    held = " and ".join(span(generation.names()) for generation in state.generations if generation.names())
    raise InputError(
        f"These snapshots were sketched on different bases, which cannot be compared. The bases hold {held}: "
        "keep both ranges within one."
    )
