"""The outlier job, on entities in place of rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dredist.detector.fit import MIN_REFERENCE_ROWS
from dredist.detector.model import OutlierModel
from dredist.encoding.encoder import Encoder
from dredist.engine.grouping import count_buckets
from dredist.engine.inputs import rows_where
from dredist.engine.passes import reduce_blocks, require_shared
from dredist.engine.sampling import SOURCE_ROW, random_generator, sample_rows, take_rows
from dredist.errors import InputError
from dredist.findings.rules import Rules
from dredist.jobs.entities.deeds import Conduct
from dredist.jobs.entities.habits import SURPRISE, Habits
from dredist.jobs.entities.model import Behaviour, EntityModel
from dredist.jobs.entities.naming import Suspects, name_entities
from dredist.jobs.entities.profile import Profile, learn_profile
from dredist.jobs.entities.table import Gathered, entity_table, with_habits
from dredist.jobs.outliers.job import check_fdr, find_outliers, open_inputs
from dredist.jobs.outliers.result import OutlierResult
from dredist.solve.discovery import bin_floors
from dredist.store.output import OutputFolder
from dredist.tables.conditions import Combination
from dredist.tables.table import Block, Table
from dredist.types import Integers, Location, Names, Seed, TableLike

_HABIT_SAMPLE = 20_000
_NOTABLE, _NOTABLE_ALONE, _MOST_NOTABLE_ALONE = 12, 6, 5


def find_odd_entities(
    reference: TableLike | OutlierModel | None,
    data: TableLike,
    folder: OutputFolder | None,
    *,
    entity: str | None,
    every: str | None,
    time: str | None,
    columns: Names | None,
    exclude: Names | None,
    keep: Names | None,
    ignore: Location | None,
    sample: bool,
    random_state: Seed,
    **options: Any,
) -> OutlierResult:
    """``options`` go to ``find_outliers``."""
    check_fdr(options["fdr"])
    if not sample:
        raise InputError(
            "Findings about entities name them, so --entity cannot go with --no-sample. Drop one."
        )
    rng, saved = random_generator(random_state), reference if isinstance(reference, EntityModel) else None
    if saved:
        _require_same(saved.behaviour.profile, entity, every, is_narrowed=(columns, exclude) != (None, None))
        events = {"data": saved.behaviour.open(data)}
    elif isinstance(reference, OutlierModel):
        raise InputError(
            "This model judges single rows. Fit one on a reference with --entity, or drop --entity."
        )
    elif entity is None:
        raise InputError("--every cuts each entity's events into windows, so it needs --entity COLUMN.")
    else:
        events = open_inputs(reference, data, is_narrowed=False)
    if folder:
        folder.admit(list(events.values()))
    rules = Rules.read(ignore, events["data"])
    ignored = _count_ignored(events["data"], rules)
    events = {role: _without(table, rules) for role, table in events.items()}
    if saved:
        profile = saved.behaviour.profile
    else:
        profile = learn_profile(
            [*events.values()], str(entity), time, every, rng, columns=columns, exclude=exclude
        )
    gathered = {role: _gather(table, profile, folder, role) for role, table in events.items()}
    first = next(iter(events))
    behaviour = saved.behaviour if saved else _learn(events[first], gathered[first].table, profile, rng)
    tables = {
        role: with_habits(
            own.table, behaviour.habits, events[role].token, is_reference=role == first and not saved
        )
        for role, own in gathered.items()
    }

    def concluded(result: OutlierResult) -> OutlierResult:
        inputs = result._inputs | {
            "notes": [*_notes(events, gathered, profile, rules), *result._inputs["notes"]],
            "entity": profile.entity, "every": profile.every,
            "events": {role: table.rows for role, table in events.items()}, "left_out": profile.left_out,
        }  # fmt: skip
        by_rule = [vars(rule) | {"rows": int(n)} for rule, n in zip(rules.active, ignored[1:], strict=True)]
        result = replace(result, _inputs=inputs, n_ignored=int(ignored[0]), _ignored=by_rule)
        return _told(result, events["data"], tables["data"], behaviour)

    return find_outliers(
        saved.detector if saved else tables.get("reference"), tables["data"], folder,
        columns=None if saved else behaviour.detected, exclude=None, keep=profile.kept(keep, tables["data"]),
        random_state=random_state, surprise=SURPRISE, conclude=concluded, **options,
    )  # fmt: skip


def _require_same(profile: Profile, entity: str | None, every: str | None, *, is_narrowed: bool) -> None:
    if is_narrowed or entity not in (None, profile.entity) or every not in (None, profile.every):
        windows = f" in windows of {profile.every}" if profile.every else ""
        raise InputError(
            f"This model judges each {profile.entity!r}{windows}, and its columns are fixed. "
            "Drop `entity`, `every`, `columns` and `exclude`, or fit again."
        )


def _count_ignored(events: Table, rules: Rules) -> Integers:
    """The events that any rule matches, and then those of each rule."""
    return (
        reduce_blocks(events, _count_matches, rules, label="Ignoring") if rules.active else np.zeros(1, int)
    )


def _count_matches(block: Block, rules: Rules) -> Integers:
    counts = np.zeros(1 + len(rules.active), np.int64)
    for batch in block.batches(rules.columns):
        masks = rules.masks(batch.data)
        counts += [masks.any(axis=0).sum(), *masks.sum(axis=1)]
    return counts


def _without(events: Table, rules: Rules) -> Table:
    if not rules.active:
        return events
    rest = rows_where(events, Combination("not", (Combination("or", rules.conditions),)))
    if not rest.rows:
        raise InputError(f"The ignore rules match every row of {events.name}, so none is left to judge.")
    return rest


def _gather(events: Table, profile: Profile, folder: OutputFolder | None, role: str) -> Gathered:
    if folder is None or count_buckets(events) == 1:
        return entity_table(events, profile, None)
    require_shared(folder.fs, folder.marker)
    return entity_table(events, profile, folder.scratch(role))


def _learn(events: Table, entities: Table, profile: Profile, rng: np.random.Generator) -> Behaviour:
    if entities.rows < MIN_REFERENCE_ROWS:
        cure = "a shorter --every" if profile.every else "--every, which judges each window of an entity"
        raise InputError(
            f"{events.name} has only {entities.rows} of {profile.entity!r} to learn from, and at least "
            f"{MIN_REFERENCE_ROWS} are needed. Use more events, or {cure}."
        )
    sample = sample_rows(entities, entities.columns, _HABIT_SAMPLE, rng)
    (batch,) = sample.data.combine_chunks().to_batches()
    habits = Habits.learn(profile, batch, is_whole=sample.is_whole)
    usual = {item.name: batch[item.name] for item in batch.schema if item.type == pa.float64()}
    usual |= habits.columns(batch, is_reference=True)
    reading = Encoder(
        (), dict.fromkeys(profile.columns, ""), forms={name: events.form(name) for name in profile.columns},
        templates=events.templates.texts if events.templates else (),
        cut_fields=events.source.text.fields if events.source else (),
    )  # fmt: skip
    return Behaviour(reading, profile, habits, pa.table(usual))


def _notes(
    events: dict[str, Table], gathered: dict[str, Gathered], profile: Profile, rules: Rules
) -> list[str]:
    notes = [f"The ignore rule {rule.where} ended on {rule.until}." for rule in rules.expired]
    if lost := events["data"].rows - gathered["data"].events:
        notes.append(
            f"{lost:,} of the {events['data'].rows:,} rows of {events['data'].name} have no {profile.entity}, "
            "and were not judged."
        )
    return notes


def _told(result: OutlierResult, events: Table, entities: Table, behaviour: Behaviour) -> OutlierResult:
    """The result with its findings and reasons in terms of events."""
    worst, profile = result._worst, behaviour.profile
    positions, order = np.unique(worst[SOURCE_ROW].to_numpy(), return_inverse=True)
    rows = take_rows(entities, entities.columns, positions, label="Explaining").data.take(order)
    conduct = Conduct(profile, behaviour.habits, behaviour.usual)
    suspects = Suspects(rows, worst["score"].to_numpy(), conduct.deeds(rows), profile, conduct)
    reasons, n_extreme = (
        suspects.reasons(),
        int(result._histograms[1][bin_floors() >= result.extreme_threshold].sum()),
    )
    alerting = min(max(result.n_flagged, n_extreme, _count_notable(result)), len(worst))
    labels = np.full(len(worst), -1)
    for label, group in enumerate(suspects.groups(alerting)):
        labels[np.concatenate(group)] = label
    worst = worst.assign(
        top_column=[deeds[0].measure for deeds in suspects.deeds], reason=reasons, group=labels
    )
    flagged = worst[: result.n_flagged]
    groups = flagged.groupby("group", as_index=False).agg(
        rows=("score", "size"), top_column=("top_column", "first"), reason=("reason", "first")
    )
    return replace(
        result, model=EntityModel.of(result.model, behaviour), flagged=flagged, extreme=worst[:n_extreme],
        n_extreme=n_extreme, groups=groups, _worst=worst,
        _findings=name_entities(events, suspects, alerting, reasons),
    )  # fmt: skip


def _count_notable(result: OutlierResult) -> int:
    """A reference that holds attacks itself makes alerts rare. Entities that outdo those still get a finding."""
    reference, data = result._histograms
    if not result.model.has_reference:
        # Several attackers in one table make each other look less rare.
        return min(int(data[bin_floors() >= _NOTABLE_ALONE].sum()), _MOST_NOTABLE_ALONE)
    return int(
        data[(bin_floors() >= _NOTABLE) & (np.arange(len(data)) > np.flatnonzero(reference)[-1])].sum()
    )
