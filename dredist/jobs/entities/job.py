"""Entities are a table made from the events. The outlier job scores it, and this explains its rows."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from dredist.detector.fit import MIN_REFERENCE_ROWS
from dredist.detector.model import OutlierModel
from dredist.encoding.encoder import Encoder
from dredist.engine.sampling import random_generator, sample_rows
from dredist.errors import InputError
from dredist.jobs.entities.baseline import SURPRISE, Baseline
from dredist.jobs.entities.model import Behaviour, EntityModel
from dredist.jobs.entities.naming import explain_entities
from dredist.jobs.entities.profile import Profile, learn_profile
from dredist.jobs.entities.table import Gathered, gather_entities, with_baseline
from dredist.jobs.ignoring import without_ignored
from dredist.jobs.outliers.job import find_outliers, open_inputs
from dredist.jobs.outliers.options import Options
from dredist.jobs.outliers.result import OutlierResult
from dredist.store.output import OutputFolder
from dredist.tables.table import Table
from dredist.types import TableLike

_BASELINE_SAMPLE = 20_000


def find_odd_entities(
    reference: TableLike | OutlierModel | None, data: TableLike, folder: OutputFolder | None, options: Options
) -> OutlierResult:
    rng, saved = (
        random_generator(options.random_state),
        reference if isinstance(reference, EntityModel) else None,
    )
    opened = _open_events(reference, data, options)
    if folder:
        folder.admit(list(opened.values()))
    ignored = without_ignored(options.ignore, list(opened.values()))
    events = dict(zip(opened, ignored.tables, strict=True))
    if saved:
        profile = saved.behaviour.profile
    else:
        profile = learn_profile(
            ignored.tables, str(options.entity), options.time, options.every, rng, columns=options.columns,
            exclude=options.exclude,
        )  # fmt: skip
    gathered = {role: gather_entities(table, profile, folder, role) for role, table in events.items()}
    first = next(iter(events))
    behaviour = saved.behaviour if saved else _learn(events[first], gathered[first].table, profile, rng)
    tables = {
        role: with_baseline(
            own, behaviour.baseline, events[role].token, is_reference=role == first and not saved
        )
        for role, own in gathered.items()
    }
    summary = ignored.added_to({
        "entity": profile.entity, "every": profile.every, "left_out": profile.left_out,
        "events": {role: table.rows for role, table in events.items()},
        "notes": _unjudged(events["data"], gathered["data"], profile),
    })  # fmt: skip
    own = replace(
        options, columns=None if saved else behaviour.detected, exclude=None, time=None, ignore=None,
        keep=profile.kept(options.keep, tables["data"]),
    )  # fmt: skip
    return find_outliers(
        saved.detector if saved else tables.get("reference"), tables["data"], folder, own, surprise=SURPRISE,
        explain=partial(explain_entities, events["data"], behaviour, summary),
    )  # fmt: skip


def _open_events(
    reference: TableLike | OutlierModel | None, data: TableLike, options: Options
) -> dict[str, Table]:
    if not options.sample:
        raise InputError(
            "Findings about entities name them, so --entity cannot go with --no-sample. Drop one."
        )
    if isinstance(reference, EntityModel):
        _require_same(reference.behaviour.profile, options)
        return {"data": reference.behaviour.open(data)}
    if isinstance(reference, OutlierModel):
        raise InputError(
            "This model judges single rows. Fit one on a reference with --entity, or drop --entity."
        )
    if options.entity is None:
        raise InputError("--every cuts each entity's events into windows, so it needs --entity COLUMN.")
    return open_inputs(reference, data, is_narrowed=False)


def _require_same(profile: Profile, options: Options) -> None:
    if (
        options.is_narrowed
        or options.entity not in (None, profile.entity)
        or options.every not in (None, profile.every)
    ):
        windows = f" in windows of {profile.every}" if profile.every else ""
        raise InputError(
            f"This model judges each {profile.entity!r}{windows}, and its columns are fixed. "
            "Drop `entity`, `every`, `columns` and `exclude`, or fit again."
        )


def _unjudged(events: Table, gathered: Gathered, profile: Profile) -> list[str]:
    if not (lost := events.rows - gathered.events):
        return []
    return [
        f"{lost:,} of the {events.rows:,} rows of {events.name} have no {profile.entity}, and were not judged."
    ]


def _learn(events: Table, entities: Table, profile: Profile, rng: np.random.Generator) -> Behaviour:
    if entities.rows < MIN_REFERENCE_ROWS:
        cure = "a shorter --every" if profile.every else "--every, which judges each window of an entity"
        raise InputError(
            f"{events.name} has only {entities.rows} of {profile.entity!r} to learn from, and at least "
            f"{MIN_REFERENCE_ROWS} are needed. Use more events, or {cure}."
        )
    sample = sample_rows(entities, entities.columns, _BASELINE_SAMPLE, rng)
    (batch,) = sample.data.combine_chunks().to_batches()
    baseline = Baseline.learn(profile, batch, is_whole=sample.is_whole)
    usual = {item.name: batch[item.name] for item in batch.schema if item.type == pa.float64()}
    usual |= baseline.columns(batch, is_reference=True)
    reading = Encoder(
        (), dict.fromkeys(profile.columns, ""), forms={name: events.form(name) for name in profile.columns},
        templates=events.templates.texts if events.templates else (),
        cut_fields=events.source.text.fields if events.source else (),
    )  # fmt: skip
    return Behaviour(reading, profile, baseline, pa.table(usual))
