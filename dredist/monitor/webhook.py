"""Posting alerts. One stays in the store's outbox until the receiver has answered 2xx."""

from __future__ import annotations

import base64
import json
import os
import time
import urllib.error
import urllib.request
from http.client import HTTPException
from typing import Any
from urllib.parse import unquote, urlsplit

from dredist._version import __version__
from dredist.errors import InputError
from dredist.monitor.config import Config, check_webhook

_PAUSES = (0.0, 0.5, 2.0)
_TIMEOUT = 10


class Undelivered(Exception):
    """The message says why, without the address, which is often the secret."""

    def __init__(self, reason: str, *, refused: bool) -> None:
        super().__init__(reason)
        self.refused = refused
        """The receiver turned this alert down, and may yet accept the next."""


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow with a GET that has no body, and the alert would count as delivered."""

    def redirect_request(self, *args: Any, **kwargs: Any) -> None:
        return None


def webhook_address(config: Config) -> str | None:
    if config.webhook_env is None:
        return config.webhook
    address = os.environ.get(config.webhook_env, "").strip()
    if not address:
        raise InputError(
            f"{config.path}: the environment variable that alert.webhook_env names is not set. "
            "Set it to the webhook's address."
        )
    check_webhook(address, f"${config.webhook_env}")
    return address


def post(address: str, alert: dict[str, Any]) -> None:
    request = _request(address, alert)
    for pause in _PAUSES:
        time.sleep(pause)
        try:
            urllib.request.build_opener(_NoRedirects).open(request, timeout=_TIMEOUT).close()
            return
        except urllib.error.HTTPError as error:
            error.close()
            refused = error.code < 500 and error.code not in (408, 429)
            failure = Undelivered(f"it answered {error.code}", refused=refused)
            if refused:
                break
        except (OSError, HTTPException) as error:
            cause = type(getattr(error, "reason", error)).__name__
            failure = Undelivered(f"it could not be reached: {cause}", refused=False)
    raise failure


def _request(address: str, alert: dict[str, Any]) -> urllib.request.Request:
    headers = {
        "Content-Type": "application/json",
        "Idempotency-Key": alert["id"],
        "User-Agent": f"dredist/{__version__}",
    }
    parts = urlsplit(address)
    if parts.username:
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return urllib.request.Request(address, json.dumps(alert).encode(), headers, method="POST")
