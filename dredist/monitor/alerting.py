"""From verdicts to incidents and messages, and their delivery."""

from __future__ import annotations

import time

from dredist.monitor import webhook
from dredist.monitor.config import Config
from dredist.monitor.history import History
from dredist.monitor.incidents import update_incidents
from dredist.monitor.messages import alert_message, formatted, incident_message
from dredist.monitor.names import order
from dredist.monitor.state import State
from dredist.monitor.verdicts import verdicts


def raise_alerts(config: Config, state: State) -> None:
    """Note what is new, and put its messages in the outbox."""
    events, alert = update_incidents(state), config.alert
    mode = alert.notify if alert.webhook or alert.webhook_env else None
    timeline = {verdict.name: verdict for verdict in verdicts(state)}
    for name, verdict in timeline.items():
        if verdict.alert and name not in state.raised:
            state.raised.append(name)
            state.unreported.append(name)
            if mode == "snapshots" and verdict.pages:
                state.outbox.append(alert_message(config, verdict))
    # A snapshot that was mended may break again, and one that was missing may come and be broken.
    state.raised = [name for name in state.raised if name in timeline and timeline[name].status != "ok"]
    dated = [
        (each.snapshots[0] if event == "opened" else each.resolved or "", event, each)
        for event, each in events
    ]
    for name, event, incident in (
        sorted(dated, key=lambda item: order(item[0])) if mode == "incidents" else ()
    ):
        verdict = timeline.get(name) or next(reversed(timeline.values()))
        state.outbox.append(incident_message(config, event, incident, verdict))


def deliver(config: Config, history: History, address: str) -> list[str]:
    """Post the outbox, oldest first. Returns a note if some message stays in it."""
    state, reason = history.state, "it asked for a pause"
    for message in list(state.outbox) if time.time() >= state.retry_at else ():
        try:
            webhook.post(address, formatted(message, config.alert.webhook_format), message["id"])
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
