"""Suggesting ``--entity`` for a log whose rows were judged one by one."""

from __future__ import annotations

import shlex
from dataclasses import replace

from dredist.encoding.encoder import Encoder
from dredist.jobs.outliers.result import OutlierResult

_CLOCKS = {"time", "ts", "timestamp", "@timestamp", "eventtime"}


def suggesting_entity(result: OutlierResult) -> OutlierResult:
    if (entity := _obvious_entity(result.model.encoder)) is None:
        return result
    note = (
        f"Rows were judged one by one. To judge each {entity} by all that it did, add "
        f"--entity {shlex.quote(entity)}, and for example --every 1h."
    )
    return replace(result, _inputs=result._inputs | {"notes": [*result._inputs["notes"], note]})


def _obvious_entity(encoder: Encoder) -> str | None:
    """In a table of events: a column cut by ``--field``, an address, or a user."""
    held = [*encoder.names, *encoder.left_out]
    if _CLOCKS.isdisjoint(map(str.lower, held)):
        return None
    names = [name for name, _ in encoder.cut_fields]
    names += [column.name for column in encoder.columns if column.kind == "ip"]
    names += [name for name in held if name.lower() in ("user", "user_id", "username", "session_id")]
    return next(iter(names), None)
