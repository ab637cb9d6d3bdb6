"""From verdicts to incidents and messages, and their delivery."""

from __future__ import annotations

import time

from dredist.monitor import webhook
from dredist.monitor.config import Config
from dredist.monitor.history import History
from dredist.monitor.incidents import update_incidents
from dredist.monitor.messages import build_message, format_for, formatted
from dredist.monitor.names import order
from dredist.monitor.state import State
from dredist.monitor.verdicts import verdicts


def raise_alerts(config: Config, state: State) -> None:
    """Note what is new, and put its messages in the outbox."""
    changes, alert = update_incidents(state), config.alert
    timeline = {verdict.name: verdict for verdict in verdicts(state)}
    new = [verdict for name, verdict in timeline.items() if verdict.alert and name not in state.raised]
    state.unreported += [verdict.name for verdict in new]
    # A snapshot that was mended may break again, and one that was missing may come and be broken.
    state.raised = [name for name in state.raised if name in timeline and timeline[name].status != "ok"]
    state.raised += [verdict.name for verdict in new]
    if alert.notify == "snapshots":
        due = [
            (v.name, "alert", min(v.incidents, key=lambda e: bool(e.resolved)))
            for v in new
            if v.pages and v.incidents
        ]
    else:
        due = [(e.snapshots[0] if event == "opened" else e.resolved or "", event, e) for event, e in changes]
    for name, event, incident in sorted(due, key=lambda each: order(each[0])):
        if (alert.webhook or alert.webhook_env) and not (state.is_new and incident.resolved):
            verdict = timeline.get(name) or next(reversed(timeline.values()))
            state.outbox.append(build_message(config, event, verdict, incident))
    state.is_new = state.is_new and not timeline


def deliver(config: Config, history: History, address: str) -> list[str]:
    """Post the outbox, oldest first. Returns a note if some message stays in it."""
    state, reason = history.state, "it asked for a pause"
    format = config.alert.webhook_format or format_for(address)
    for message in list(state.outbox) if time.time() >= state.retry_at else ():
        try:
            webhook.post(address, formatted(message, format), message["id"])
            state.outbox.remove(message)
        except webhook.Undelivered as error:
            reason = str(error)
            if not error.refused:
                state.retry_at = error.wait and time.time() + error.wait
                break
    history.commit()
    if not state.outbox:
        return []
    later = (
        f"A run in {wait:.0f} seconds or more"
        if (wait := state.retry_at - time.time()) > 1
        else "The next run"
    )
    return [f"The webhook has not taken every alert ({reason}). {later} tries again."]
