"""From verdicts to incidents and messages, and their delivery."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from itertools import takewhile

from dredist.monitor import webhook
from dredist.monitor.config import Config
from dredist.monitor.incidents import update_incidents
from dredist.monitor.messages import Message, build_message, format_for, formatted, join_messages
from dredist.monitor.names import order
from dredist.monitor.state import State
from dredist.monitor.verdicts import verdicts


def raise_alerts(config: Config, state: State) -> None:
    """Note what is new, and put its messages in the outbox."""
    changes, alert = update_incidents(state), config.alert
    timeline = {verdict.name: verdict for verdict in verdicts(state)}
    new = [verdict for name, verdict in timeline.items() if verdict.findings and name not in state.raised]
    state.unreported += [v.name for v in new if not (state.is_new and all(e.resolved for e in v.incidents))]
    # A snapshot that was mended may break again, and one that was missing may come and be broken.
    state.raised = [name for name in state.raised if name in timeline and timeline[name].status != "ok"]
    state.raised += [verdict.name for verdict in new]
    if alert.notify == "snapshots":
        due = [
            (v.name, "alert", min(v.incidents, key=lambda e: bool(e.resolved)))
            for v in new
            if v.incidents and not v.is_acknowledged
        ]
    else:
        due = [(e.snapshots[0] if event == "opened" else e.resolved or "", event, e) for event, e in changes]
    for name, event, incident in sorted(due, key=lambda each: order(each[0])):
        if (alert.webhook or alert.webhook_env) and not (state.is_new and incident.resolved):
            verdict = timeline.get(name) or next(reversed(timeline.values()))
            state.outbox.append(build_message(config, event, verdict, incident))
    state.is_new = state.is_new and not timeline


def deliver(config: Config, tables: Sequence[tuple[Config, State]]) -> list[str]:
    """Post the tables' outboxes, oldest first. Returns a note for each webhook that leaves a message in them."""
    by_webhook: dict[tuple[str, str], list[State]] = {}
    for table, state in tables:
        if state.outbox and (address := webhook.webhook_address(table)):
            by_webhook.setdefault((address, table.alert.webhook_format or format_for(address)), []).append(
                state
            )
    return [note for target, states in by_webhook.items() if (note := _post(config, states, *target))]


def _post(config: Config, states: list[State], address: str, format: str) -> str | None:
    reason, retry_at = "it asked for a pause", max(state.retry_at for state in states)
    for batch in _batches(states) if time.time() >= retry_at else ():
        message = batch[0] if len(batch) == 1 else join_messages(config, batch)
        try:
            webhook.post(address, formatted(message, format), message["id"])
        except webhook.Undelivered as error:
            reason = str(error)
            if not error.refused:
                retry_at = error.wait and time.time() + error.wait
                break
        else:
            for state in states:
                state.outbox = [each for each in state.outbox if not any(each is sent for sent in batch)]
    for state in states:
        state.retry_at = retry_at
    if not any(state.outbox for state in states):
        return None
    later = f"A run in {wait:.0f} seconds or more" if (wait := retry_at - time.time()) > 1 else "The next run"
    return f"The webhook has not taken every alert ({reason}). {later} tries again."


def _batches(states: list[State]) -> Iterator[list[Message]]:
    """What several tables have to tell of one event goes together. Each table's messages keep their order."""
    queues = [list(state.outbox) for state in states]
    while queues := [queue for queue in queues if queue]:
        # Ends go first, so that the incidents which open after them are not split.
        heads = [queue[0].get("event") for queue in queues]
        event = "resolved" if "resolved" in heads else heads[0]
        due = [list(takewhile(lambda each: each.get("event") == event, queue)) for queue in queues]  # noqa: B023
        queues = [queue[len(own) :] for queue, own in zip(queues, due, strict=True)]
        messages = [message for own in due for message in own]
        yield from [messages] if sum(map(bool, due)) > 1 else ([each] for each in messages)
