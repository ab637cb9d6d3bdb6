"""A monitor's open incidents, its timeline, its past incidents and its snapshots, linked both ways."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dredist.findings.rows import Rows
from dredist.monitor.evidence import Evidence
from dredist.monitor.names import short, span
from dredist.monitor.result import MonitorResult
from dredist.monitor.signals.kinds import ARRIVAL, UNREADABLE
from dredist.monitor.state import Incident
from dredist.monitor.threshold import WARM_UP
from dredist.monitor.verdicts import Verdict
from dredist.report import html
from dredist.report.cards import Card, command
from dredist.report.charts import Bars, Line, Picture, chart_of
from dredist.report.findings import Examples
from dredist.report.overview import Overview, Section, left_out
from dredist.report.text import count_of, figures
from dredist.tables.names import listing

_SNAPSHOTS, _PAST_INCIDENTS, _LINKED, _LISTED = 400, 100, 10, 5
_NEVER = ", as it varies too much in this table to alert on"


class Day(NamedTuple):
    """A snapshot's entry on the page."""

    name: str
    status: str
    alert: bool
    rows: int
    texts: Sequence[str]
    incidents: Sequence[str]
    steps: Mapping[str, str]


def overview(result: MonitorResult) -> Overview:
    details = []
    if result.rows_read is not None:
        read = f"Read {count_of(result.rows_read, 'row')} in {count_of(len(result.sketched), 'snapshot')}."
        details.append(read if result.sketched else "Nothing new was read.")
    if result.warming_up and result.verdicts:
        details.append(_warm_up(result))
    if result.latest:
        details.append(
            f"{len(result.alerts):,} of {count_of(len(result.verdicts), 'snapshot')} since {result.verdicts[0].name} "
            "alerted" + f", in {count_of(len(result.incidents), 'incident')}" * bool(result.incidents) + "."
        )
    is_told = any(not incident.resolved for incident in result.incidents)
    return Overview(
        f"{result.name}: {headline(result, is_short=is_told)}", result.alert, details, {"Source": result.source},
        notes=list(dict.fromkeys([*result.problems, *result.notes])),
    )  # fmt: skip


def cards(result: MonitorResult) -> list[Card]:
    """For the terminal and the notebook: what is open, and the last few others that this run found."""
    news = [e for e in _in_order(result) if not e.resolved or set(e.snapshots) & set(result.new_alerts)]
    return [_card(result, each, {}) for each in news[: sum(not each.resolved for each in news) + _LISTED]]


def _in_order(result: MonitorResult) -> list[Incident]:
    """Those that page, those acknowledged, then those resolved; among each, the newest first."""
    return sorted(result.incidents, key=lambda each: (not each.resolved, each.status != "acknowledged"))[::-1]


def headline(result: MonitorResult, *, is_short: bool = False) -> str:
    """A short one leaves out what was found, for a page that goes on to tell it."""
    latest = result.latest
    if latest is None:
        return "warming up, with no snapshots yet." + " Some data could not be read." * bool(result.problems)
    is_unmended = any(
        not each.resolved and each.findings[0].kind not in (ARRIVAL, UNREADABLE) for each in result.incidents
    )
    sentence = {
        "ok": f"{latest.name} has no new fault, but an earlier one is not mended."
        if is_unmended
        else f"{latest.name} is as usual.",
        "unreadable": f"{latest.name} is not judged.",
        "alert": f"{latest.name} has shifted{'' if is_short else f': {_first(latest)}'}."
        + " That is acknowledged." * (not latest.pages),
        "warming up": f"warming up, as of {latest.name}.",
        "baseline": f"warming up; {latest.name} is part of the baseline.",
        "empty": f"{latest.name} has too few rows to judge.",
        "damaged": f"the sketch of {latest.name} is damaged.",
    }[latest.status]
    if overdue := [verdict.name for verdict in result.overdue]:
        sentence = f"{span(overdue)} {'is' if len(overdue) == 1 else 'are'} missing. Before that, {sentence}"
    if earlier := [name for name in result.new_alerts if name not in (latest.name, *overdue)]:
        sentence += f" {count_of(len(earlier), 'new alert')} on earlier snapshots." * (
            not (is_short and result.pages)
        )
    return sentence + (" Some data could not be read." if result.problems else "")


def _first(verdict: Verdict) -> str:
    return verdict.findings[0].text if verdict.findings else ""


def _warm_up(result: MonitorResult) -> str:
    if result.generations[-1].threshold is not None:
        return "The monitor is warming up: alerts start with the first snapshot that has a baseline."
    known = sum(1 for v in result.verdicts if v.basis == len(result.generations) and v.entry.measurement)
    return (
        f"The monitor is warming up: it learns its threshold from {WARM_UP} comparisons, and has "
        f"{min(known, WARM_UP)}. To alert before that, set alert.threshold."
    )


def pictures(result: MonitorResult) -> list[Picture]:
    if not (verdicts := result.verdicts):
        return []
    effects = [v.entry.measurement.effect if v.entry.measurement else np.nan for v in verdicts]
    chart = chart_of(
        "joint effect against the baseline, from 0 to 1", [short(v.name) for v in verdicts], effects, (),
        [np.nan if v.threshold is None else 0 for v in verdicts], [v.threshold or np.nan for v in verdicts],
    )  # fmt: skip
    holidays = {
        k: v.holiday
        for k, v in enumerate(verdicts)
        if v.holiday and not v.alert and effects[k] > (v.threshold or 1)
    }
    return [_timeline(verdicts), Line(chart, band="threshold", holidays=holidays)]


def _timeline(verdicts: Sequence[Verdict]) -> Line:
    chart = chart_of("rows per snapshot", [short(v.name) for v in verdicts], [v.entry.rows for v in verdicts])
    return Line(
        replace(chart, marked=tuple(k for k, v in enumerate(verdicts) if v.alert)),
        marked="alert",
        is_filled=True,
    )


def page(result: MonitorResult) -> str:
    verdicts = result.verdicts[-_SNAPSHOTS:]
    places = {verdict.name: place for place, verdict in enumerate(verdicts)}
    incidents = _in_order(result)[: sum(not each.resolved for each in result.incidents) + _PAST_INCIDENTS]
    ids = {incident.id for incident in incidents}
    gist = overview(result)
    return html.page(
        f"monitor of {result.name}",
        replace(gist, alert=gist.alert or bool(result.problems), details=[*gist.details, *result.learnt[:1]]),
        "monitor.html",
        cards=[_card(result, incident, places) for incident in incidents],
        timeline=_timeline(verdicts) if verdicts else None,
        days=[_day(result, verdict, ids) for verdict in verdicts[::-1]],
        sections=_sections(result) if verdicts else [],
        index=result.index and html.link(result.index, result.out),
        is_warming_up=result.warming_up,
        graver="open incident",
        lesser="past incident",
    )


def _command(result: MonitorResult, verb: str, *words: str) -> str:
    return command("monitor", verb, result.config, *words, *["--table", result.table] * bool(result.table))


def _card(result: MonitorResult, incident: Incident, places: Mapping[str, int]) -> Card:
    (first, *others), names = incident.findings, incident.snapshots
    evidence, days = result.evidence.get(incident.id, Evidence()), [name for name in names if name in places]
    chart, profile, rows = evidence.chart, evidence.profile, evidence.rows
    drawn: list[Picture] = (
        [Line(chart, marked="alert", holidays=evidence.holidays)] if chart and chart.x else []
    )
    drawn += [Bars(profile, observed=names[0], expected="usually")] if profile and profile.x else []
    title = f"Sample rows of {names[0]}" if first.where else f"Rows of {names[0]}, picked at random"
    steps = {}
    if arrived := [v.name for v in result.arrived if v.name in names]:
        steps["Find its rows"] = _command(result, "explain", arrived[0])
    if incident.status == "open":
        steps["Acknowledge it, to stop the paging"] = _command(result, "ack", incident.id)
    if not incident.resolved and arrived:
        steps["Accept it as the new normal"] = _command(result, "ack", incident.id, "--expected")
    return Card(
        incident.id, incident.status.capitalize(), not incident.resolved, first.text,
        when=names[0] + f" to {names[-1]}, {len(names):,} snapshots" * (len(names) > 1),
        span=(places[days[0]], places[days[-1]] + 1) if days else None,
        facts={"Acknowledged": incident.acknowledgement.at} if incident.acknowledgement else {},
        story=" ".join(f"And {each.text}." for each in others), also=first.also, pictures=drawn,
        examples=Examples(title, Rows(rows), len(rows), first.columns) if rows else None,
        where=first.where, steps=steps, days=[*days[: _LINKED - 1], *days[_LINKED - 1 :][-1:]],
    )  # fmt: skip


def _day(result: MonitorResult, verdict: Verdict, ids: set[str]) -> Day:
    texts = [finding.text for finding in verdict.findings[:_LISTED]]
    texts += [f"A holiday: {verdict.holiday}."] if verdict.holiday else []
    if measured := verdict.entry.measurement:
        effect, threshold = figures(np.array([measured.effect, verdict.threshold], float).round(3))
        moved = f" Most of it is in {listing(measured.worst())}." if measured.columns else ""
        texts.append(
            f"The joint effect against {measured.baseline} is {effect}"
            + f", and the threshold {threshold}" * bool(threshold) + _NEVER * (verdict.threshold == 1) + f".{moved}"
        )  # fmt: skip
    steps = {"Find its rows": _command(result, "explain", verdict.name)} if verdict.status == "alert" else {}
    incidents = [incident.id for incident in verdict.incidents if incident.id in ids]
    texts = texts or ["It was not compared with a baseline."]
    return Day(
        verdict.name, verdict.status, bool(verdict.findings), verdict.entry.rows, texts, incidents, steps
    )


def _sections(result: MonitorResult) -> list[Section]:
    newest = result.generations[-1]
    watched = {
        f"Columns, since {newest.start}": ", ".join(result.columns[:40]) + ", …" * (len(result.columns) > 40),
        "Also within the values of": ", ".join(newest.plan.segmented) if newest.plan else "",
        "Rules": "; ".join(newest.tuning.rules),
        "Muted": ", ".join(newest.tuning.mute),
        "Baseline": str(newest.baseline),
    }
    table = pd.DataFrame([each for each in watched.items() if each[1]], columns=["setting", "value"])
    return [
        Section("What is watched", " ".join(result.learnt[1:]), table=table),
        left_out(newest.left_out),
        Section("The fit", "Beside its signals, each snapshot is compared as a whole.", pictures(result)[1:]),
    ]
