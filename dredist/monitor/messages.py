"""What the webhook gets: a message as the outbox keeps it, and the same in Slack's and Teams' formats."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from dredist.monitor.alarm import Alarm, digest
from dredist.monitor.config import Config
from dredist.monitor.incidents import incident_record
from dredist.monitor.state import Incident
from dredist.monitor.verdicts import Verdict
from dredist.tables.files import redact

Message = dict[str, Any]
_LISTED, _LONGEST = 5, 2800
# Chat tools read these as mentions and links.
_HARMLESS = {ord("<"): "\N{FULLWIDTH LESS-THAN SIGN}", ord("@"): "\N{FULLWIDTH COMMERCIAL AT}"}


def alert_message(config: Config, verdict: Verdict) -> Message:
    """The id is the same for this snapshot in any run, and in a rebuilt store."""
    state = "is missing" if verdict.status == "missing" else "has shifted"
    return _message(config, verdict, "alert", f"{verdict.name} {state}", verdict.alarms, [verdict.name])


def incident_message(config: Config, event: str, incident: Incident, verdict: Verdict) -> Message:
    """``verdict`` is that of the snapshot on which the incident opened or resolved."""
    count, first = len(incident.snapshots), incident.snapshots[0]
    if event == "opened":
        what = f"incident {incident.id} opened on {first}"
    else:
        how = (
            "was mended"
            if incident.mended
            else "is expected"
            if incident.status == "expected"
            else "is resolved"
        )
        what = (
            f"incident {incident.id} {how}, after {count:,} snapshot{'s' * (count > 1)} from {first}. It was"
        )
    message = _message(config, verdict, event, what, incident.alarms, [incident.id, event])
    record = incident_record(incident)
    return message | {"incident": incident.id, **{key: record[key] for key in ("opened", "resolved")}}


def _message(
    config: Config, verdict: Verdict, event: str, what: str, alarms: list[Alarm], identity: list[str]
) -> Message:
    more = f" And {len(alarms) - 1} more." if len(alarms) > 1 else ""
    text = f"{config.name}: {what}: {alarms[0].text}.{more}".translate(_HARMLESS)
    return {
        "id": digest([config.name, config.source.label, *identity]),
        "monitor": config.name,
        "event": event,
        "text": text + (f" {config.alert.report_url}" if config.alert.report_url else ""),
        "report": _report(config),
        **verdict.record(),
        "findings": [alarm.record() for alarm in alarms],
    }


def _report(config: Config) -> str:
    if config.alert.report_url:
        return config.alert.report_url
    return (
        f"{redact(config.out)}/report.html"
        if "://" in config.out
        else Path(config.out, "report.html").as_uri()
    )


def formatted(message: Message, format: str) -> Message:
    """Users' text goes only where neither tool reads markup."""
    if format == "json":
        return message
    # A message that an older version left in the outbox has neither findings nor a link.
    report = message.get("report", "")
    is_link = report.startswith(("http://", "https://"))
    lines = [
        message["text"].removesuffix(f" {report}"),
        *(finding["text"] for finding in message.get("findings", [])[1:_LISTED]),
        *([f"Report: {report}"] if report and not is_link else []),
    ]
    lines = [line[:_LONGEST] for line in lines]
    return {"slack": _slack, "teams": _teams}[format](lines, report if is_link else None)


def _slack(lines: list[str], link: str | None) -> Message:
    def escaped(text: str) -> str:
        return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

    texts = [{"type": "plain_text", "text": line, "emoji": False} for line in lines]
    texts += (
        [{"type": "mrkdwn", "text": f"<{escaped(link).replace('|', '%7C')}|Open the report>"}] if link else []
    )
    return {
        "text": escaped(lines[0]),
        "mrkdwn": False,
        "blocks": [{"type": "section", "text": t} for t in texts],
    }


def _teams(lines: list[str], link: str | None) -> Message:
    runs = [
        {"type": "TextRun", "text": line, "weight": "default" if k else "bolder"}
        for k, line in enumerate(lines)
    ]
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [{"type": "RichTextBlock", "inlines": [run]} for run in runs],
        "actions": [{"type": "Action.OpenUrl", "title": "Open the report", "url": link}] if link else [],
    }
    attachment = {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": None,
        "content": card,
    }
    return {"type": "message", "attachments": [attachment]}
