"""Which leads a comparison follows: from the samples, from the tables' columns, and from the sketches' counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dredist.engine.sampling import Sample, subsample
from dredist.findings.leads import TEMPLATE, Lead
from dredist.findings.pair import LEAST_RATIO
from dredist.findings.slices import OneOf, Slice
from dredist.findings.two_sample import MOST_FINDINGS, search_changes
from dredist.jobs.shift.counted import CountedLead, counted_leads, kept_mask
from dredist.jobs.shift.templates import MOST_TEMPLATES, TemplateCounts, with_companions
from dredist.sketches.basis import SketchBasis
from dredist.sketches.comparison import Comparison
from dredist.sketches.learning import SAMPLE_ROWS
from dredist.sketches.summing import present_columns
from dredist.tables.names import find_name
from dredist.tables.table import Table

_BESIDE_TEMPLATES = 3
_SEARCHED_CELLS, _FEWEST_SEARCHED = 600_000, 4000
_TOO_FEW_TO_JUDGE = 40


def sampled_leads(
    samples: Sequence[Sample], searched: Sequence[pa.Table], basis: SketchBasis, by: Sequence[str]
) -> list[Lead]:
    """In a log, its templates come first, and the search is of the other columns in the other lines."""
    kinds, is_private = _kinds(basis, by), not basis.kept_rows
    if kinds.get(TEMPLATE) != "category":
        templates = {each.name: each.templates for each in basis.encoder.columns if each.templates}
        return search_changes(searched[0], searched[1], kinds, private=is_private, templates=templates)
    leads = TemplateCounts.of(samples[0].data, samples[1].data).leads(is_private)
    leads = leads if is_private else [with_companions(lead, searched[1]) for lead in leads]
    told = Slice((OneOf(TEMPLATE, tuple(lead.slice.terms[0].values[0] for lead in leads)),))  # type: ignore[union-attr]
    before, after = (rows.filter(~told.mask(rows)) if leads else rows for rows in searched)
    if has_templates := bool(leads):
        # What is left of these follows from the templates that were taken out.
        kinds = {name: kind for name, kind in kinds.items() if name not in (TEMPLATE, "level", "program")}
    if min(len(before), len(after)) < 2 or not kinds:
        return leads
    for lead in search_changes(before, after, kinds, most=_BESIDE_TEMPLATES, private=is_private):
        earlier, now = (lead.slice.mask(rows).mean() for rows in searched)
        if has_templates and not (lead.kind or now > 2 * earlier):
            continue
        if any((lead.slice.mask(rows) & told.mask(rows)).any() for rows in searched if has_templates):
            lead = replace(lead, slice=replace(lead.slice, excluding=(*lead.slice.excluding, told)))
        leads.append(lead)
    return leads


def sketched_leads(found: Comparison, kept: Sequence[pa.Table]) -> list[CountedLead]:
    """From the counts alone. ``kept`` has the rows that each sketch kept."""
    chosen: list[CountedLead] = []
    for each in counted_leads(found):
        if len(chosen) == _most(found.reference.basis):
            break
        if _is_distinct(each, chosen, [c.lead for c in chosen], kept) and not _is_diluted(
            each, chosen, found
        ):
            chosen.append(each)
    return chosen


def _is_diluted(each: CountedLead, earlier: Sequence[CountedLead], found: Comparison) -> bool:
    """Whether its share changed only because the categories or templates of earlier leads came or went."""
    is_loss = each.now * found.reference.rows < each.before * found.current.rows
    if is_loss and each.lead.column != TEMPLATE and any(c.lead.column == TEMPLATE for c in earlier):
        return True
    others = [c for c in earlier if c.lead.column != each.lead.column and _names_a_value(c.lead)]
    now, before = (
        found.current.rows - sum(c.now for c in others),
        found.reference.rows - sum(c.before for c in others),
    )
    if not others or min(now, before) <= 0:
        return False
    shares = each.now / now, each.before / before
    return max(shares) < LEAST_RATIO * min(shares)


def _names_a_value(lead: Lead) -> bool:
    return any(isinstance(term, OneOf) and term.values != (None,) for term in lead.slice.terms)


def _most(basis: SketchBasis) -> int:
    return MOST_TEMPLATES + _BESIDE_TEMPLATES if TEMPLATE in basis.names else MOST_FINDINGS


def _kinds(basis: SketchBasis, by: Sequence[str]) -> dict[str, str]:
    """A column of ``by`` may say where a change is even if it is not compared."""
    cuttable = {each.name: each.kind for each in basis.encoder.columns if each.kind != "length"}
    places = [name for name in by if not basis.left_out.get(name, "").startswith("defines")]
    return dict.fromkeys(places, "category") | cuttable


def searched_rows(sample: Sample, columns: int) -> pa.Table:
    size = min(SAMPLE_ROWS, max(_SEARCHED_CELLS // columns, _FEWEST_SEARCHED))
    return sample.data.take(np.searchsorted(sample.positions, np.sort(subsample(sample.positions, size))))


def columns_come_and_gone(reference: Table, current: Table, basis: SketchBasis) -> list[Lead]:
    """One lead each way at most, as all such columns have the same rows."""
    leads = []
    for table, other, kind in ((reference, current, "vanished"), (current, reference, "new")):
        theirs = present_columns(other, basis)
        if names := [name for name in present_columns(table, basis) if not find_name(name, theirs)]:
            listed = ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
            subject = f"the column {listed} is" if len(names) == 1 else f"the columns {listed} are"
            inside = Slice((OneOf(names[0], (None,), negated=True),))
            leads.append(
                Lead(inside, names[0], np.inf, kind, f"{subject} {'new' if kind == 'new' else 'gone'}")
            )
    return leads


def rare_leads(found: Comparison, leads: Sequence[Lead], searched: Sequence[pa.Table]) -> list[CountedLead]:
    """What the sketches' counts show of slices that are too small for the samples to judge."""
    rare: list[CountedLead] = []
    for each in counted_leads(found):
        sampled = sum(int(each.lead.slice.mask(rows).sum()) for rows in searched)
        earlier = [*leads, *(other.lead for other in rare)]
        is_told = any(
            lead.slice == each.lead.slice or (lead.kind and lead.column == each.lead.column) for lead in leads
        )
        if sampled < _TOO_FEW_TO_JUDGE and not is_told and _is_distinct(each, rare, earlier, searched):
            rare.append(each)
    # Beside a grave finding, the side effects that only every row reveals would be clutter.
    least = max((lead.gravity for lead in leads if lead.gravity < np.inf), default=0) / 20
    return [each for each in rare if each.lead.gravity > least or each.lead.column == TEMPLATE][
        : max(_most(found.reference.basis) - len(leads), 0)
    ]


def _is_distinct(
    each: CountedLead, counted: Sequence[CountedLead], earlier: Sequence[Lead], sides: Sequence[pa.Table]
) -> bool:
    """Whether it is about other rows than the earlier leads are, as far as some rows of each table show."""
    column = each.lead.column
    if column == TEMPLATE:
        return True
    if any(
        (other.before, other.now) == (each.before, each.now) and other.lead.column != column
        for other in counted
    ):
        return False
    rows = sides[each.now > 0]
    own = kept_mask(each.lead.slice, rows)
    masks = {
        lead: kept_mask(lead.slice, rows)
        for lead in earlier
        if set(lead.slice.columns) <= set(rows.column_names)
    }
    # A column that is wrong in most rows is no reason to pass over the faults of others.
    told = [mask for lead, mask in masks.items() if mask.sum() < 0.6 * len(rows) or _names_a_value(lead)]
    return not (told and own.any() and np.any(told, axis=0)[own].mean() > 0.5)
