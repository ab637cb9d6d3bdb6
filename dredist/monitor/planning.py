"""Learning what a generation tallies, following the table's columns, and checking the user's rules against the rows."""

from __future__ import annotations

import json
import re

from dredist.encoding.kinds import choose_kind
from dredist.engine.sampling import random_generator, sample_rows
from dredist.errors import InputError
from dredist.monitor.config import Config
from dredist.monitor.history import History
from dredist.monitor.listing import Snapshot
from dredist.monitor.names import digest, order
from dredist.monitor.signals.counting import column_types
from dredist.monitor.signals.plan import IDENTIFIER, Plan, could_be_renamed, learn_column, learn_plan
from dredist.monitor.state import Generation
from dredist.monitor.training import first_rows
from dredist.sketches.basis import SketchBasis
from dredist.sketches.summing import present_columns
from dredist.tables.names import find_name, require_name
from dredist.tables.schema import is_instant
from dredist.tables.table import Table
from dredist.tables.values import decoded
from dredist.tables.where import parse_where

_SNAPSHOTS, _PLAN_ROWS = 7, 12_000


def prepare_plan(history: History, config: Config, generation: Generation, snapshots: list[Snapshot]) -> None:
    """Learn what to tally, and check new rules. Unlike a basis, a plan is replaced without being asked."""
    wanted = digest([repr(config.by), repr(config.key)])
    new_rules = [rule for rule in config.alert.rules if rule not in generation.tuning.rules]
    if not snapshots or (generation.plan and generation.planned_for == wanted and not new_rules):
        return
    normal = [
        s
        for s in snapshots[::-1]
        if s.name in generation.entries and not generation.entries[s.name].judgement.findings
    ]
    chosen = [*normal, *(s for s in snapshots if s.name not in generation.entries)] or snapshots
    try:
        table = first_rows(history, config, chosen, _SNAPSHOTS, history.basis(generation).encoder)[0]
    except InputError:  # Reading the snapshots will name the fault.
        return
    if not table.rows:
        return
    for rule in new_rules:
        condition = parse_where(
            rule, [*dict.fromkeys([*table.columns, *generation.columns])], config.source.label
        )
        generation.tuning.rules[rule] = list(dict.fromkeys(condition.columns))
        # A rule that cannot be evaluated on ordinary rows is a mistake, and no breach.
        condition.mask(next(table.blocks[0].batches(generation.tuning.rules[rule])).data)
    if not generation.plan or generation.planned_for != wanted:
        generation.plan, generation.planned_for = (
            _learn_plan(table, history.basis(generation), generation.left_out, config),
            wanted,
        )
        generation.plan_id = digest([json.dumps(generation.plan.model_dump())])


def _learn_plan(table: Table, basis: SketchBasis, left_out: dict[str, str], config: Config) -> Plan:
    by, key = (
        names
        and [
            require_name(name, [*basis.names, *table.columns], config.source.label, option) for name in names
        ]
        for names, option in ((config.by, "by"), (config.key, "key"))
    )
    # The joint effect has no use for identifiers and load times, but they too go missing, repeat or stall.
    unwatched = [] if config.columns else [n for n in left_out if n in table.columns]
    unwatched = [n for n in unwatched if not find_name(n, [*config.exclude, *table.partition_columns])]
    identifiers = [name for name in unwatched if re.search("identifier|row counter|^rises", left_out[name])]
    clocks = [n for n in unwatched if is_instant(table.schema.field(n).type) and n != config.source.time]
    # The basis may know a column that came later. The plan takes that up when it comes.
    held = present_columns(table, basis)
    kinds = {
        each.name: each.kind
        for each in basis.encoder.columns
        if each.name in held or each.name in basis.encoder.sparse
    }
    kinds |= dict.fromkeys(clocks, "time")
    names = list(dict.fromkeys([*kinds, *identifiers, *(by or ()), *(key or ())]))
    sample = sample_rows(table, names, _PLAN_ROWS, random_generator(config.seed))
    return learn_plan(sample.data, kinds, identifiers, by, key)


def follow_columns(history: History, generation: Generation, table: Table, name: str) -> None:
    """Add the snapshot's new columns to the plan. One that takes another's place also takes its bins."""
    if (plan := generation.plan) is None or not table.rows:
        return
    known = {*plan.positions, *generation.left_out}
    if not (
        names := [each for each in present_columns(table, history.basis(generation)) if each not in known]
    ):
        return
    earlier = [
        each for each in generation.names() if order(each) < order(name) and generation.entries[each].rows
    ]
    held = tallies.types if earlier and (tallies := history.tallies(generation, earlier[-1])) else {}
    gone = [each for each in plan.columns if each.name in held and not find_name(each.name, table.columns)]
    sample = sample_rows(table, names, _PLAN_ROWS, random_generator(generation.settings["seed"])).data
    types, columns, segments = column_types(table.schema), [], []
    for new in names:
        array, field = decoded(sample[new]), table.schema.field(new)
        if old := next((e for e in gone if held[e.name] == types[new] and could_be_renamed(e, array)), None):
            gone.remove(old)
            columns.append(old.model_copy(update={"name": new, "was": old.name}))
            segments += [(new, value) for value in plan.segment_places.get(old.name, ())]
        elif (kind := choose_kind(field, array, table.rows, wanted=False)) != "empty":
            kind = kind if isinstance(kind, str) else "time" if is_instant(field.type) else IDENTIFIER
            columns.append(learn_column(new, kind, array))
    generation.plan = plan.grown(columns, segments) if columns else plan
