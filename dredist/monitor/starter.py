"""`dredist monitor init`."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import numpy as np

from dredist.engine.inputs import open_listed
from dredist.errors import InputError
from dredist.monitor.growing import is_log
from dredist.monitor.tables import find_tables
from dredist.tables.formats.lakes import Lakes
from dredist.tables.names import listing
from dredist.tables.options import TextOptions
from dredist.tables.schema import is_instant

_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")


def toml_text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def write_starter(path: str | os.PathLike[str], data: str | None = None) -> list[str]:
    """Write a commented configuration, and return sentences on what was found.

    ``data`` counts from the working folder, as a shell completes it.
    """
    file, tables, time = Path(path), [], None
    if file.exists():
        raise InputError(f"{file} exists already. Give another name.")
    # The data need not be there yet.
    with suppress(InputError, OSError):
        tables = find_tables(data) if data else []
        time = _time_column(data, of_logs_only=True) if data and not tables else None
    is_relative = data and "://" not in data and not os.path.isabs(data)
    root = os.path.relpath(data, file.parent) if data and is_relative else data or "lake/events"
    text = files(__package__).joinpath("template.toml").read_text(encoding="utf-8")
    text = text.replace('# time = "created_at"', f"time = {toml_text(time)}") if time else text
    text, left_out = text.replace("$path", toml_text(root)), []
    text += (
        '\n# The lake\'s tables. Any key above may be set for one, as in source.late_after = "2d".\n'
        * bool(tables)
    )
    for table in tables:
        lines = [f"[tables.{table.name if _BARE_KEY.fullmatch(table.name) else toml_text(table.name)}]"]
        lines += [f"source.path = {toml_text(f'{root}/{table.path}')}"] * (table.path != table.name)
        if not table.has_snapshots and (time := _time_column(f"{data}/{table.path}")):
            lines.append(f"source.time = {toml_text(time)}")
        elif not table.has_snapshots:
            lines = [f"# {line}" for line in (*lines, 'source.time = "the column of times"')]
            left_out.append(table.name)
        text += "".join(f"{line}\n" for line in lines)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        raise InputError(f"{file} cannot be written ({error.strerror}). Give another name.") from None
    watched = [each.name for each in tables if each.name not in left_out]
    told = [f"Found {len(watched):,} table{'s' * (len(watched) > 1)}: {listing(watched)}."] if watched else []
    return told + [f"Left out, having neither snapshots nor a column of times: {listing(left_out)}."] * bool(
        left_out
    )


def _time_column(location: str, *, of_logs_only: bool = False) -> str | None:
    """The first in the smallest file. In a folder of other files than logs, each file may be a snapshot."""
    with suppress(InputError, OSError):
        found = Lakes().files_at(location)
        is_one_file = os.path.basename(found[0].path) == os.path.basename(location)
        if of_logs_only and not is_one_file and not any(is_log(file.path) for file in found):
            return None
        smallest = min(found, key=lambda file: file.size or np.inf)
        schema = open_listed([smallest], location, TextOptions()).schema
        return next((field.name for field in schema if is_instant(field.type)), None)
    return None
