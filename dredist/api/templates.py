"""Templates for messages in memory."""

from __future__ import annotations

import os
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.errors import InputError
from dredist.tables.templates.forms import FormCounts, masked
from dredist.tables.templates.frozen import Templates
from dredist.tables.values import as_text

_STEP = 2**14


def templates(messages: Iterable[str | None]) -> list[str | None]:
    """One template for each message: its constant words, with ``<*>`` for each variable.

    Parameters
    ----------
    messages
        A list, array or Series of log messages, without their times and levels. For a log file, use the
        ``template`` column of ``read``.

    Returns
    -------
    list of str
        In the order of the messages, with None for a missing one.

    Examples
    --------
    >>> import dredist
    >>> users = ["ann", "bob", "cy", "dee"]
    >>> dredist.templates([*(f"login by {user} took 12 ms" for user in users), "disk 3 is full"])[-2:]
    ['login by <*> took <*>', 'disk <*> is full']
    """
    text = _as_arrow(messages)
    forms = [masked(as_text(text[start : start + _STEP]), folds=True) for start in range(0, len(text), _STEP)]
    learnt = Templates.learn(sum(map(FormCounts.of, forms), FormCounts.none()))
    found: list[str | None] = []
    for some in map(learnt.of_forms, forms):
        texts = np.array([*some.dictionary.to_pylist(), None], object)
        found += texts[some.indices.fill_null(-1).to_numpy()].tolist()
    return found


def _as_arrow(messages: Iterable[str | None]) -> pa.Array | pa.ChunkedArray:
    if isinstance(messages, str | bytes | os.PathLike | pd.DataFrame) or not isinstance(messages, Iterable):
        raise InputError(
            "`messages` must be a list, array or Series of texts. For a log file, use dredist.read(path)['template']."
        )
    if isinstance(messages, pa.Array | pa.ChunkedArray):
        return messages
    values = messages if isinstance(messages, list | np.ndarray | pd.Series) else list(messages)
    try:
        return pa.array(values, pa.string(), from_pandas=True)
    except (pa.ArrowException, UnicodeError):  # Numbers among the texts, or bytes that are not UTF-8.
        return pa.array(map(_spelled, values), pa.string())


def _spelled(value: object) -> str | None:
    if pd.isna(value) is True:
        return None
    raw = value if isinstance(value, bytes) else str(value).encode(errors="replace")
    return raw.decode(errors="replace")
