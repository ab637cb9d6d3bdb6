"""What the webhook gets: a message as the outbox keeps it, and the same in Slack's and Teams' formats."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dredist.monitor.config import Config
from dredist.monitor.folder import INDEX
from dredist.monitor.names import digest
from dredist.monitor.signals.phrases import some_of
from dredist.monitor.state import Incident
from dredist.monitor.verdicts import Verdict
from dredist.tables.files import redact

Message = dict[str, Any]
_LISTED, _LONGEST = 5, 2800
# Chat tools read these as mentions and links.
_HARMLESS = {ord("<"): "\N{FULLWIDTH LESS-THAN SIGN}", ord("@"): "\N{FULLWIDTH COMMERCIAL AT}"}
_HOSTS = {
    "slack": ("hooks.slack.com", "hooks.slack-gov.com"),
    "teams": (
        "webhook.office.com", "outlook.office.com", "outlook.office365.com", "webhook.office365.us",
        "logic.azure.com", "logic.azure.us", "api.powerplatform.com",
    ),
}  # fmt: skip


def build_message(config: Config, event: str, verdict: Verdict, incident: Incident) -> Message:
    """``event`` happened on the verdict's snapshot. The id is the same in any run, and in a rebuilt store."""
    count, first = len(incident.snapshots), incident.snapshots[0]
    ending = "was mended" if incident.mended else f"is {incident.status}"
    length = f"{count:,} alerting snapshot{'s' * (count > 1)}"
    what = {
        "alert": f"{verdict.name} {'has shifted' if verdict.status == 'alert' else f'is {verdict.status}'}",
        "opened": f"incident {incident.id} opened on {first}",
        "resolved": f"incident {incident.id} {ending}, after {length} from {first}. It was",
    }[event]
    findings, identity = (
        (verdict.findings, [verdict.name]) if event == "alert" else (incident.findings, [incident.id, event])
    )
    more = f" And {len(findings) - 1} more." if len(findings) > 1 else ""
    text = f"{config.name}: {what}: {findings[0].text}.{more}".translate(_HARMLESS)
    report = _report(config, "report.html")
    link = f"{report.partition('#')[0]}#{incident.id}"
    return {
        "id": digest([config.name, config.source.label, *identity]),
        "monitor": config.name,
        "event": event,
        "text": text + (f" {link}" if config.alert.report_url else ""),
        "report": report,
        "link": link,
        **verdict.record(),
        "findings": [finding.record() for finding in findings],
        "incident": incident.id,
        "opened": first,
        "resolved": incident.resolved,
    }


def join_messages(lake: Config, messages: list[Message]) -> Message:
    """Those of several tables that have one event."""
    event, index = messages[0].get("event", "alert"), _report(lake, INDEX)
    tables = list(dict.fromkeys(each["monitor"].removeprefix(f"{lake.name}/") for each in messages))
    what = {"alert": "alerts", "opened": "incidents opened", "resolved": "incidents ended"}[event]
    text = f"{lake.name}: {what} in {len(tables):,} tables: {some_of(tables, _LISTED)}."
    for each in (each for each in messages[:_LISTED] if each.get("findings")):
        text += f" {each['monitor'].removeprefix(f'{lake.name}/')}: {each['findings'][0]['text']}."
    text = text.translate(_HARMLESS)
    return {
        "id": digest(each["id"] for each in messages),
        "monitor": lake.name,
        "event": event,
        "text": text + (f" {index}" if lake.alert.report_url else ""),
        "report": index,
        "link": index,
        "tables": messages,
    }


def format_for(address: str) -> str:
    """Slack refuses any format but its own, and Teams answers 2xx and drops the message."""
    host = f".{urlsplit(address).hostname}"
    return next(
        (name for name, hosts in _HOSTS.items() if any(host.endswith(f".{h}") for h in hosts)), "json"
    )


def _report(config: Config, page: str) -> str:
    if config.alert.report_url:
        return config.alert.report_url
    return f"{redact(config.out)}/{page}" if "://" in config.out else Path(config.out, page).as_uri()


def formatted(message: Message, format: str) -> Message:
    """Users' text goes only where neither tool reads markup."""
    if format == "json":
        return message
    # A message that an older version left in the outbox may have neither findings nor a link.
    link = message.get("link") or message.get("report") or ""
    is_web = link.startswith(("http://", "https://"))
    lines = [
        message["text"].removesuffix(f" {link}"),
        *(finding["text"] for finding in message.get("findings", [])[1:_LISTED]),
        *([f"Report: {link}"] if link and not is_web else []),
    ]
    lines = [line[:_LONGEST].translate(_HARMLESS) for line in lines]
    return {"slack": _slack, "teams": _teams}[format](lines, link if is_web else None)


def _slack(lines: list[str], link: str | None) -> Message:
    def escaped(text: str) -> str:
        return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

    # A section holds 3,000 characters once escaped, and a cut must not leave half an entity.
    lines = [re.sub(r"&\w*$", "", escaped(line)[:_LONGEST]) for line in lines]
    texts = [{"type": "plain_text", "text": line, "emoji": False} for line in lines]
    texts += (
        [{"type": "mrkdwn", "text": f"<{escaped(link).replace('|', '%7C')}|Open the report>"}] if link else []
    )
    return {
        "text": lines[0],
        "mrkdwn": False,
        "blocks": [{"type": "section", "text": t} for t in texts],
    }


def _teams(lines: list[str], link: str | None) -> Message:
    # A text run takes no markdown, but it does evaluate {{DATE(...)}}.
    runs = [
        {"type": "TextRun", "text": re.sub(r"\{(?=\{)", "{ ", line), "weight": "default" if k else "bolder"}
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
