"""Posting messages. One stays in the store's outbox until the receiver has answered 2xx."""

from __future__ import annotations

import json
import logging
import os
from contextlib import suppress
from typing import Any
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader

from dredist._version import __version__
from dredist.errors import InputError
from dredist.monitor.config import Config, check_address

_TIMEOUT = 10
_LONGEST_SLEEP, _LONGEST_DEFERRAL = 60, 30 * 86400
_LOGS = ("connectionpool", "connection", "util.retry")
_PASSING = (408, 429, *range(500, 600))


class Undelivered(Exception):
    """The message says why, without the address, which is often the secret."""

    def __init__(self, reason: str, *, refused: bool = False, wait: float = 0) -> None:
        super().__init__(reason)
        self.refused = refused
        """The receiver turned this message down, and may yet accept the next."""
        self.wait = wait
        """The seconds for which it asked to be left alone."""


class _Retry(urllib3.Retry):
    """A run does not sleep through a long Retry-After, as it holds the store. It leaves that to a later run."""

    def get_retry_after(self, response: urllib3.BaseHTTPResponse) -> float | None:
        with suppress(InvalidHeader):
            return super().get_retry_after(response)
        return None

    def sleep_for_retry(self, response: urllib3.BaseHTTPResponse) -> bool:
        if (self.get_retry_after(response) or 0) > _LONGEST_SLEEP:
            raise _failure(response)
        return super().sleep_for_retry(response)


# A redirect would be followed by a GET with no body, and the message would count as delivered.
RETRY = _Retry(
    total=2,
    redirect=False,
    allowed_methods=None,
    status_forcelist=_PASSING,
    backoff_factor=1,
    raise_on_status=False,
    retry_after_max=_LONGEST_DEFERRAL,
)


def webhook_address(config: Config) -> str | None:
    if (variable := config.alert.webhook_env) is None:
        return config.alert.webhook
    if not (address := os.environ.get(variable, "").strip()):
        raise InputError(
            f"{config.path}: the environment variable that alert.webhook_env names is not set. "
            "Set it to the webhook's address."
        )
    check_address(address, f"${variable}")
    return address


def post(address: str, body: dict[str, Any], identity: str) -> None:
    url = urllib3.util.parse_url(address)
    headers = urllib3.make_headers(
        user_agent=f"dredist/{__version__}", basic_auth=url.auth and _login(url.auth)
    )
    headers |= {"Content-Type": "application/json", "Idempotency-Key": identity}
    # urllib3 logs the address of each request that it repeats.
    logs, hide = [logging.getLogger(f"urllib3.{name}") for name in _LOGS], lambda record: False
    for log in logs:
        log.addFilter(hide)
    try:
        with _pool(url) as pool:
            response = pool.request(
                "POST", url._replace(auth=None).url, body=json.dumps(body), headers=headers, retries=RETRY,
                redirect=False, timeout=_TIMEOUT,
            )  # fmt: skip
    except HTTPError as error:
        raise Undelivered(
            f"it could not be reached: {type(getattr(error, 'reason', error)).__name__}"
        ) from None
    finally:
        for log in logs:
            log.removeFilter(hide)
    if not 200 <= response.status < 300:
        raise _failure(response)


def _pool(url: urllib3.util.Url) -> urllib3.PoolManager:
    proxy = None if proxy_bypass(url.netloc or "") else getproxies().get(url.scheme or "")
    if proxy is None:
        return urllib3.PoolManager()
    through = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib3.make_headers(proxy_basic_auth=through.auth and _login(through.auth))
    return urllib3.ProxyManager(through._replace(auth=None).url, proxy_headers=login)


def _login(auth: str) -> str:
    """urllib3 encodes it as Latin-1, and this way the bytes of any other encoding pass through."""
    return unquote(auth if ":" in auth else f"{auth}:", "latin-1")


def _failure(response: urllib3.BaseHTTPResponse) -> Undelivered:
    wait = RETRY.get_retry_after(response) or 0
    return Undelivered(f"it answered {response.status}", refused=response.status not in _PASSING, wait=wait)
