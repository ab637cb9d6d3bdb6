"""Alerts as incidents: consecutive alerts with one cause open one, go on with it, and resolve it."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

from dredist.errors import InputError
from dredist.monitor.names import digest, order, short
from dredist.monitor.signals.finding import SignalFinding
from dredist.monitor.signals.kinds import ARRIVAL, UNREADABLE
from dredist.monitor.state import Acknowledgement, Incident, State
from dredist.monitor.verdicts import Verdict, verdicts
from dredist.tables.names import listing

_MOST_AT_ONCE = 5


def update_incidents(state: State) -> list[tuple[str, Incident]]:
    """Work the incidents out anew from the verdicts. Returns what has "opened" or "resolved" since last time."""
    known, events = list(state.incidents), []
    found = _group([verdict for verdict in verdicts(state) if verdict.name not in state.misdated], known)
    for incident in found:
        # Late rows may move an incident's start, and it must keep its id and its acknowledgement.
        old = next((each for each in known if _is_same(each, incident)), None)
        if old:
            known.remove(old)
            incident.id, incident.acknowledgement = old.id, None if old.mended else old.acknowledgement
        if old is None or old.mended or (old.resolved and not incident.resolved):
            events.append(("opened", incident))
        if incident.resolved and (old is None or old.mended or not old.resolved):
            events.append(("resolved", incident))
    for old in known:
        is_merged = any(_is_same(old, incident) for incident in found)
        events += [("resolved", old)] * (not old.resolved and not is_merged)
        old.resolved, old.mended = old.resolved or old.snapshots[-1], True
    taken = {each.id for each in found}
    state.incidents = sorted(
        [*found, *(e for e in known if e.id not in taken)], key=lambda e: order(e.snapshots[0])
    )
    return events


def _is_same(old: Incident, new: Incident) -> bool:
    return bool(old.causes & new.causes) and not set(old.snapshots).isdisjoint(new.snapshots)


def _group(timeline: list[Verdict], known: list[Incident]) -> list[Incident]:
    found: list[Incident] = []
    going: list[Incident] = []
    accepted = [each for each in known if each.status == "expected"]
    paused: set[str] = set()
    for verdict in timeline:
        fresh = list(verdict.findings)
        for incident in going:
            shared = [each for each in verdict.findings if _continues(incident, each)]
            if incident.id in paused:
                shared = [each for each in shared if not _is_event(each, verdict)]
            own = _own(incident, shared, going)
            fresh = [each for each in fresh if each not in shared or _is_another(each, incident)]
            # A graver finding may have taken this incident's for its side effect.
            if own or {column for _, column in incident.causes if column} & _side_effects(verdict):
                incident.snapshots.append(verdict.name)
                incident.covers = list(dict.fromkeys([*incident.covers, *_covers(own)]))
            elif _shows_an_end(verdict, incident):
                paused.add(incident.id)
                incident.resolved = None if _is_unmended(incident, verdict) else verdict.name
        for own in _by_cause(fresh, [each for each in known if each.snapshots[0] == verdict.name]):
            identity = digest([verdict.name, *sorted(map(repr, own[0].causes))])[:6]
            found.append(
                Incident(id=f"i{identity}", snapshots=[verdict.name], findings=own, covers=_covers(own))
            )
            going.append(found[-1])
        for old in (each for each in accepted if each.snapshots[-1] == verdict.name):
            for incident in (each for each in going if _is_same(old, each)):
                incident.resolved = old.resolved or verdict.name
        going = [incident for incident in going if not incident.resolved]
    return found


def _by_cause(findings: list[SignalFinding], known: list[Incident]) -> list[list[SignalFinding]]:
    """Each finding opens an incident, up to a few at once. Those that a store already has together stay so."""
    groups: list[list[SignalFinding]] = []
    for finding in findings:
        causes = finding.causes.union(*(old.causes for old in known if old.causes & finding.causes))
        group = next((each for each in groups if each[0].causes & causes), None)
        if group is None and len(groups) < _MOST_AT_ONCE:
            groups.append([])
        (group or groups[-1]).append(finding)
    return groups


def _covers(findings: list[SignalFinding]) -> list[str]:
    return list(dict.fromkeys(column for finding in findings for column in finding.covers))


def _side_effects(verdict: Verdict) -> set[str]:
    return {
        column for finding in verdict.findings for column in finding.covers if column not in finding.columns
    }


def _continues(incident: Incident, finding: SignalFinding) -> bool:
    """What was put down to the incident on one day may stand out by itself on the next."""
    is_effect = (finding.side_effect or finding.test == "rows") and finding.column in incident.covers
    return is_effect or bool(finding.causes & incident.causes)


def _own(incident: Incident, shared: list[SignalFinding], going: list[Incident]) -> list[SignalFinding]:
    """Of two incidents in one column, one is over when the findings tell only of the other, unless that hides it."""
    firsts = [each.findings[0] for each in going]
    told = [
        k for k, first in enumerate(firsts) if any(f.test == first.test and f.holds(first) for f in shared)
    ]
    place = next(k for k, each in enumerate(going) if each is incident)
    is_told = any(k >= place and firsts[k].holds(firsts[place]) for k in told)
    return [f for f in shared if is_told or not any(f.holds(firsts[k]) or firsts[k].holds(f) for k in told)]


def _is_another(finding: SignalFinding, incident: Incident) -> bool:
    """A fault that ebbs and comes back as it began is still one."""
    first = incident.findings[0]
    growth = (finding.rows - finding.expected) / (first.rows - first.expected or 1)
    return finding.is_further and (finding.id != first.id or not 0 <= growth <= 2)


def _is_event(finding: SignalFinding, verdict: Verdict) -> bool:
    """It happened on this snapshot, and is not what an earlier one left behind."""
    steps = verdict.entry.judgement.unmended
    return finding.kind == UNREADABLE or any(
        each.snapshot == verdict.name and each.column in finding.covers for each in steps
    )


def _is_unmended(incident: Incident, verdict: Verdict) -> bool:
    """Later snapshots may be as usual while it lasts."""
    steps = verdict.entry.judgement.unmended
    return incident.findings[0].kind == UNREADABLE or any(
        each.snapshot in incident.snapshots and each.column in incident.covers for each in steps
    )


def _shows_an_end(verdict: Verdict, incident: Incident) -> bool:
    """A snapshot whose rows were not examined shows nothing, except that data arrives again."""
    if incident.findings[0].kind == ARRIVAL:
        return verdict.status not in ("missing", "holiday")
    return verdict.entry.rows >= 2 and verdict.status != "damaged"


def find_incidents(state: State, given: str) -> list[Incident]:
    """One by its id. By a snapshot that they hold, or as `latest`, those that opened together. Open ones go first."""
    held = [each for each in state.incidents if not each.mended]
    going = [each for each in held if not each.resolved]
    name = (going or held)[-1].snapshots[0] if given == "latest" and held else given
    chosen = [each for each in held if each.id == given.strip().lower()]
    for end in (1, None):
        chosen = chosen or [e for e in held if any(name in (n, short(n)) for n in e.snapshots[:end])]
    chosen = [each for each in chosen if not each.resolved] or chosen
    if len({each.snapshots[0] for each in chosen}) != 1:
        options = [each.id for each in chosen or going]
        cure = f"Give one of {listing(options)}." if options else "None is open."
        raise InputError(f"{given!r} names {'several incidents' if chosen else 'no incident'}. {cure}")
    return chosen


def acknowledge(incident: Incident, *, expected: bool) -> None:
    if expected and all(finding.kind in ("rule", ARRIVAL, UNREADABLE) for finding in incident.findings):
        raise InputError(
            f"Incident {incident.id} is of a failed rule or of absent data, which cannot become the normal. "
            "Acknowledge it without --expected, or change alert.rules or source.late_after."
        )
    old = incident.acknowledgement
    if old is None or (expected and not old.expected):
        now = datetime.now(UTC).isoformat(timespec="seconds")
        incident.acknowledgement = Acknowledgement(at=now, expected=expected, lasting=not incident.resolved)


def incident_record(incident: Incident) -> dict[str, Any]:
    """As summary.json gives it."""
    first = incident.findings[0]
    return {
        "id": incident.id,
        "status": incident.status,
        "opened": incident.snapshots[0],
        "last": incident.snapshots[-1],
        "resolved": incident.resolved,
        "snapshots": len(incident.snapshots),
        "acknowledged": incident.acknowledgement and incident.acknowledgement.at,
        **{name: first.record()[name] for name in ("kind", "column", "where", "text")},
    }
