"""Learning a basis: the first, or a new one once the data has moved for good."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import pyarrow as pa

from dredist.errors import InputError
from dredist.findings.rules import Rules
from dredist.monitor.config import Config
from dredist.monitor.history import History
from dredist.monitor.labels import RISING, label_columns
from dredist.monitor.listing import Listing, Snapshot
from dredist.monitor.names import Range, date_in, span
from dredist.monitor.planning import prepare_plan
from dredist.monitor.signals.departures import Tuning
from dredist.monitor.signals.roles import Role
from dredist.monitor.state import Generation
from dredist.monitor.training import first_rows
from dredist.sketches.learning import learn_basis
from dredist.tables.names import find_name, require_name
from dredist.tables.table import Table

# A basis is learnt from a week of snapshots, or from more if they are small.
_SNAPSHOTS, _ENOUGH_ROWS, _MOST_SNAPSHOTS = 7, 3000, 112
FEWEST_ROWS = 50


def prepare_generation(history: History, config: Config, listing: Listing, new_basis: str | None) -> None:
    """Bring the newest generation in line with the configuration. There is none until there are enough rows."""
    state, snapshots = history.state, listing.snapshots
    if new_basis is not None:
        snapshots = _starting_at(snapshots, new_basis)
    if not state.generations or (
        new_basis is not None and not _has_basis_from(history, config, snapshots[0].name)
    ):
        generation = _learn(history, config, listing, snapshots)
        if generation is None and state.generations:
            raise InputError(
                f"There are under {FEWEST_ROWS} readable rows from {new_basis} on. Start earlier."
            )
        if generation is None:
            return
        state.source = listing.identity
        state.generations.append(generation)
    generation = state.generations[-1]
    for key, value in _settings(config).items():
        if generation.settings.get(key) != value:
            was = "not set" if generation.settings.get(key) is None else repr(generation.settings[key])
            raise InputError(
                f"{config.path}: {key} was {was} when the store's basis was learnt. Change it "
                "back, or run once with --new-basis SNAPSHOT to apply it from that snapshot on."
            )
    history.basis(generation)  # Refuses a damaged basis before any work.
    own = [s for s in listing.snapshots if state.generation_for(s.name) is generation]
    _check_baseline(config, [*generation.names(), *(s.name for s in own)], dated=any(s.version for s in own))
    apply_alerting(generation, config)
    prepare_plan(history, config, generation, own)


def apply_alerting(generation: Generation, config: Config) -> None:
    """The settings that may change at any time without reading a row."""
    alert, known = config.alert, [*generation.columns, *generation.left_out]
    known += generation.plan.positions if generation.plan else ()
    for column in (each.partition(":")[2] for each in alert.mute):
        if column and "*" not in column:
            require_name(column, known, config.source.label, "alert.mute")
    roles = {
        require_name(name, known, config.source.label, "roles"): cast(Role, role)
        for name, role in config.roles.items()
    }
    generation.baseline, generation.threshold = config.baseline, alert.threshold
    rules = {rule: columns for rule, columns in generation.tuning.rules.items() if rule in alert.rules}
    columns = Table(config.source.label, pa.schema(dict.fromkeys(known, pa.null())), [])
    ignore = Rules.read(config.ignore and config.resolve(config.ignore), columns)
    generation.tuning = Tuning(
        sensitivity=alert.sensitivity,
        false_alarms=alert.false_alarms,
        mute=alert.mute,
        rules=rules,
        ignore={
            rule.where: rule.until.isoformat() if rule.until else None
            for rule in (*ignore.expired, *ignore.active)
        },
        roles=roles,
        holidays=config.source.holidays,
    )


def _settings(config: Config) -> dict[str, Any]:
    return {
        "source.path": config.source.label,
        "columns": config.columns and sorted(config.columns),
        "exclude": sorted(config.exclude),
        "keep_rows": config.keep_rows,
        "seed": config.seed,
        "source.where": config.source.where,
        "source.kinds": config.source.kinds or None,
    }


def _starting_at(snapshots: list[Snapshot], start: str) -> list[Snapshot]:
    wanted = Range(Range.parse(start).first, "")
    chosen = snapshots[-1:] if start == "latest" else [s for s in snapshots if s.name in wanted]
    # A misspelt name may sort before every snapshot, and would have them all read again.
    if not chosen or (start != "latest" and chosen[0].name not in Range.parse(start)):
        held = span([snapshot.name for snapshot in snapshots]) if snapshots else "none"
        raise InputError(f"--new-basis names no snapshot: {start}. The source has {held}, or say `latest`.")
    return chosen


def _has_basis_from(history: History, config: Config, start: str) -> bool:
    """Repeating the command, as after a crash, must not add another basis."""
    generation = history.state.generations[-1]
    with suppress(InputError):
        same = all(generation.settings.get(key) == value for key, value in _settings(config).items())
        return generation.start == start and same and bool(history.basis(generation))
    return False


def _check_baseline(config: Config, names: Sequence[str], dated: bool) -> None:
    if config.baseline.range and not Range.parse(config.baseline.range).select(names):
        raise InputError(
            f"{config.path}: baseline.range {config.baseline.range} holds no snapshot on the current basis, "
            f"which has {span(list(names)) if names else 'none'}. Move the range."
        )
    if config.baseline.same_weekday and names and not dated and not any(map(date_in, names)):
        raise InputError(
            f"{config.path}: baseline.same_weekday needs snapshots that are named by date, and these have "
            f"names such as {names[-1]!r}. Use baseline.last."
        )


def _learn(
    history: History, config: Config, listing: Listing, snapshots: list[Snapshot]
) -> Generation | None:
    training = snapshots
    if snapshots:
        _check_baseline(config, [s.name for s in snapshots], dated=bool(snapshots[0].version))
    if config.baseline.range:
        training = [snapshot for snapshot in snapshots if snapshot.name in Range.parse(config.baseline.range)]
    count = _SNAPSHOTS
    table, owners = first_rows(history, config, training, count)
    while table.rows < _ENOUGH_ROWS and count < min(len(training), _MOST_SNAPSHOTS):
        count *= 2
        table, owners = first_rows(history, config, training, count)
    table = table if config.keep_rows else table.without_addresses()
    if config.source.where and training and not table.rows:
        raise InputError(
            f"{config.path}: no row of {span([s.name for s in training[:count]])} passes source.where. "
            "Check the filter, or start later with source.since."
        )
    if table.rows < FEWEST_ROWS:
        return None
    named = [*(config.columns or ()), *config.source.kinds]
    labels, rising = (
        [name for name in names if not find_name(name, named)]
        for names in label_columns(table, owners, config.source.periods)
    )
    split = [found for name in (*listing.split, *labels) if (found := find_name(name, table.columns))]
    rising = [
        name for name in rising if name not in split and not find_name(name, [*config.exclude, *config.roles])
    ]
    is_left = any(not find_name(name, [*split, *rising, *config.exclude]) for name in table.columns)
    split += (rising := rising if is_left and not config.columns else [])
    basis = learn_basis(
        replace(table, name=config.source.label, kinds=config.source.kinds), columns=config.columns,
        exclude=config.exclude, split=list(dict.fromkeys(split)), sample=config.keep_rows,
        random_state=config.seed,
    )  # fmt: skip
    return Generation(
        start=snapshots[0].name, basis=history.add_basis(basis), settings=_settings(config), columns=basis.names,
        left_out=dict(basis.left_out) | dict.fromkeys(rising, RISING),
        baseline=config.baseline, threshold=config.alert.threshold,
    )  # fmt: skip
