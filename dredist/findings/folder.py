"""The findings' rows in an output folder: ``ID.parquet``, ``worst.parquet`` and ``sources.json`` in ``findings``."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dredist.errors import InputError
from dredist.findings.collection import Findings, place_of
from dredist.findings.examples import RowSource
from dredist.findings.rows import RAW, Rows
from dredist.redaction import redact_known
from dredist.store.atomic import make_folder
from dredist.store.ledger import SUMMARY
from dredist.store.output import Folder
from dredist.tables.files import redact
from dredist.tables.options import TextOptions
from dredist.tables.redaction import redact_lines, redact_table
from dredist.tables.schema import is_sequence
from dredist.tables.source import Source
from dredist.tables.values import decoded
from dredist.tables.where import redact_where

FINDINGS, WORST, _SOURCES = "findings", "worst", "sources.json"
_ADDED = b"dredist.added"


def write_rows(findings: Findings, folder: Folder) -> None:
    named = {**findings.examples, **({WORST: findings.worst} if findings.worst else {})}
    for name, rows in named.items():
        make_folder(folder.fs, f"{folder.path}/{FINDINGS}")
        table = rows.as_table().replace_schema_metadata({_ADDED: json.dumps(rows.added_names)})
        folder.write_table(f"{FINDINGS}/{name}.parquet", table)
    if findings.examples and isinstance(rows_from := findings.source, RowSource):
        tables = {each.id: rows_from.table_of(each) for each in findings}
        sources = {
            id: _described(table.opened_from) for id, table in tables.items() if table and table.opened_from
        }
        folder.write_text(f"{FINDINGS}/{_SOURCES}", json.dumps(sources))


def _described(source: Source) -> dict[str, Any]:
    """Enough to open its files again from any directory, without a filter."""
    path = os.fspath(source.data)
    shown = redact(path) if "://" in path else os.path.abspath(os.path.expanduser(path))
    return {"location": shown, "options": asdict(source.text)}


@dataclass(frozen=True, eq=False)
class SavedFindings:
    """What a finished run left in its folder."""

    folder: Folder
    records: list[dict[str, Any]]

    @classmethod
    def open(cls, location: str) -> SavedFindings:
        folder = Folder(location.rstrip("/") or location)
        try:
            summary = json.loads(folder.fs.cat_file(f"{folder.path}/{SUMMARY}"))
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(
                f"{folder.name} holds no finished results. Give the --out folder of outliers, shift or explain."
            ) from None
        except ValueError:
            raise InputError(f"{folder.name}/{SUMMARY} is damaged. Run the job again.") from None
        if not (isinstance(summary, dict) and isinstance(summary.get("findings"), list)):
            raise InputError(
                f"{folder.name} holds no findings: another job wrote it, or an older dredist. "
                "Run outliers, shift or explain with --out."
            )
        return cls(folder, [_masked(record) for record in summary["findings"]])

    def find(self, given: str) -> dict[str, Any]:
        """By id, or by rank from 1."""
        return self.records[place_of(given, [record["id"] for record in self.records])]

    def source(self, id: str) -> Source:
        """The files that a finding's rows came from."""
        try:
            found = json.loads(self.folder.fs.cat_file(f"{self.folder.path}/{FINDINGS}/{_SOURCES}"))[id]
            location, options = found["location"], found["options"]
            text = TextOptions(**options | {"fields": tuple(map(tuple, options["fields"]))})
        except (FileNotFoundError, KeyError, TypeError, ValueError):
            raise InputError(
                f"{self.folder.name} does not say which files the finding's rows came from. Run the job again on "
                "files, with --out."
            ) from None
        return Source(location, text=text)

    def rows(self, name: str) -> Rows | None:
        """A finding's rows by its id, or ``WORST``. None if the run kept none."""
        path = f"{self.folder.path}/{FINDINGS}/{name}.parquet"
        try:
            with self.folder.fs.open(path, "rb") as stream:
                table = pq.ParquetFile(stream).read()
            added = json.loads(table.schema.metadata[_ADDED])
        except FileNotFoundError:
            return None
        except (pa.ArrowException, KeyError, TypeError, ValueError):
            raise InputError(
                f"{self.folder.name}/{FINDINGS}/{name}.parquet is damaged. Run the job again."
            ) from None
        ours = table.select(list(added.values())).rename_columns(list(added)) if added else None
        data = table.drop_columns(list(added.values()))
        if ours and RAW in added:
            cells = {
                name: decoded(data[name]) for name in data.column_names if not is_sequence(data[name].type)
            }
            ours = ours.set_column(list(added).index(RAW), RAW, redact_lines(decoded(ours[RAW]), cells))
        return Rows(redact_table(data), ours and redact_table(ours))


def _masked(record: dict[str, Any]) -> dict[str, Any]:
    """Folders from before masking hold secrets."""
    where, secrets = redact_where(record["where"] or "")
    texts = {
        key: redact_known(record[key], secrets)
        for key in ("text", "before", "after", "story")
        if record.get(key)
    }
    return record | texts | {"where": where}
