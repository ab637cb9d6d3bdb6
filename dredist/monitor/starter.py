"""`dredist monitor init`."""

from __future__ import annotations

import json
import os
from importlib.resources import files
from pathlib import Path

from dredist.errors import InputError


def toml_text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def write_starter(path: str | os.PathLike[str], data: str | None = None) -> None:
    """Write a commented configuration. ``data`` counts from the working folder, as a shell completes it."""
    file = Path(path)
    if data and "://" not in data and not os.path.isabs(data):
        data = os.path.relpath(data, file.parent)
    text = files(__package__).joinpath("template.toml").read_text(encoding="utf-8")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text.replace("$path", toml_text(data or "lake/events")))
    except OSError as error:
        problem = "exists already" if file.exists() else f"cannot be written ({error.strerror})"
        raise InputError(f"{file} {problem}. Give another name.") from None
