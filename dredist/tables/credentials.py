"""Errors that are safe to show and to log. A client library's own may hold the request, with its URL and headers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from dredist import redaction
from dredist.errors import InputError
from dredist.tables.files import redact


class StorageError(OSError):
    """Stands in for a library's error that may hold credentials."""


def redact_within(text: str) -> str:
    """A library's message without its URLs' queries, and without any other secret."""
    text = re.sub(r"\S+://\S*[^\s'\"]", lambda url: redact(url.group().partition("?")[0]), text)
    return redaction.redact(text)


def is_refusal(error: BaseException) -> bool:
    return getattr(error, "status", None) in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


def without_credentials(error: Exception) -> Exception:
    """The error itself, unless it or one of its causes quotes a URL, or it has a plainer wording."""
    if type(error) is ValueError and "support range requests" in str(error):
        return InputError(
            "The web server cannot send parts of a file, and this one is large. Download it first."
        )
    chain: list[BaseException] = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    if not any("://" in repr(link) + str(link) for link in chain):
        return error
    text = redact_within(str(error))
    plain: Exception
    if isinstance(error, InputError):
        plain = InputError(str(error))
    elif is_refusal(error):
        plain = InputError(f"Access was refused ({text}). Check the credentials, or renew the signed link.")
    elif type(error).__module__ != "builtins" or not isinstance(error, OSError):
        plain = StorageError(f"{type(error).__name__}: {text}")
    elif error.errno is None:
        plain = type(error)(text)
    else:
        plain = type(error)(error.errno, text.removeprefix(f"[Errno {error.errno}] "))
    for note in getattr(error, "__notes__", ()):
        plain.add_note(note)
    return plain.with_traceback(error.__traceback__)


@contextmanager
def hiding_credentials() -> Iterator[None]:
    """For the client's own reads. Tracebacks leave the original error out."""
    try:
        yield
    except Exception as error:
        if (plain := without_credentials(error)) is error:
            raise
        raise plain from None
