"""A Delta Lake table as Parquet files: those of a version, or those that a commit added."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from dredist.errors import InputError
from dredist.tables.extras import import_extra
from dredist.tables.files import File, locate, redact, shown_name
from dredist.tables.formats.registry import Format
from dredist.tables.formats.version import Commit, Version

# Reader features that leave the meaning of the Parquet files as it is, or that are checked by their use.
_UNDERSTOOD = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
}
_COPYING_OPERATIONS = {"UPDATE", "MERGE"}


class Delta(Format):
    name = "delta"

    def files_at(self, location: str) -> list[File] | None:
        fs, path = locate(location)
        return delta_files(location) if fs.isdir(path) and fs.isdir(f"{path}/_delta_log") else None


FORMATS = (Delta(),)


def delta_files(url: str | os.PathLike[str]) -> list[File]:
    """The data files of the table's current version, oldest first, with typed partition values."""
    table = DeltaLog(url)
    files = table.files()
    if not files:
        raise InputError(f"The Delta table {table.name} holds no rows in its current version.")
    return files


class DeltaLog:
    def __init__(self, url: str | os.PathLike[str]) -> None:
        self._fs, root = locate(url)
        self._root = root.rstrip("/")
        self.name = shown_name(self._fs, self._root)
        self._url = os.fspath(url) if "://" in os.fspath(url) else self._root
        self._current = self._open(None)
        self.identity = str(self._current.metadata().id)

    def files(self, version: int | None = None) -> list[File]:
        table = self._current if version is None else self._open(version)
        actions = pa.table(table.get_add_actions(flatten=True))
        if actions.num_rows == 0:
            return []
        if any(name.startswith("deletion_vector.") for name in actions.column_names):
            if actions["deletion_vector.cardinality"].null_count < actions.num_rows:
                raise self._deletion_vectors()
        elif "deletionVectors" in (table.protocol().reader_features or ()) and (
            pa.table(table.deletion_vectors()).num_rows
        ):
            raise self._deletion_vectors()
        keys = {key: f"partition.{key}" for key in table.metadata().partition_columns}
        rows = actions.select(["path", "size_bytes", "modification_time", *keys.values()])
        return [
            self._file(row["path"], row["size_bytes"], {key: row[column] for key, column in keys.items()})
            for row in rows.sort_by([("modification_time", "ascending"), ("path", "ascending")]).to_pylist()
        ]

    def versions(self, *, whole: bool) -> list[Version]:
        """The commits that the log still holds: the rows that each added, or the whole table after it."""
        found = []
        for entry in self._fs.ls(f"{self._root}/_delta_log", detail=True):
            match = re.search(r"/(\d{20})\.json$", entry["name"])
            if match and (number := int(match[1])) <= self._current.version():
                load = partial(self._commit, number, entry["name"], whole)
                found.append(Version(number, f"{self.identity}|{number}|{entry['size']}", load))
        return sorted(found, key=lambda version: version.number)

    def _commit(self, number: int, path: str, whole: bool) -> Commit:
        actions = [json.loads(line) for line in self._fs.cat_file(path).splitlines() if line.strip()]
        info: dict[str, Any] = next(
            (action["commitInfo"] for action in actions if action.get("commitInfo")), {}
        )
        stamp = info.get("inCommitTimestamp") or info.get("timestamp")
        time = datetime.fromtimestamp(stamp / 1000, UTC) if stamp else self._fs.modified(path)
        added, removed = _data_changes(actions, "add"), _data_changes(actions, "remove")
        if whole:
            return Commit(time, self.files(number) if added or removed else [])
        if info.get("operation") in ("DELETE", "RESTORE"):
            return Commit(time, [])
        # A file on both sides only had its deletion vector changed.
        new = [action for name, action in added.items() if name not in removed]
        old = [action for name, action in removed.items() if name not in added]
        if not new or info.get("operation") not in _COPYING_OPERATIONS:
            old = []
        if any(action.get("deletionVector") for action in new):
            raise self._deletion_vectors()
        return Commit(time, [self._logged_file(a) for a in new], [self._logged_file(a) for a in old])

    def _open(self, version: int | None) -> Any:
        deltalake = import_extra("deltalake", "delta", f"The Delta table {self.name}")
        endpoint = os.environ.get("AWS_ENDPOINT_URL", "")
        # s3fs accepts a plain HTTP endpoint as it stands; deltalake wants to be told.
        options = {"allow_http": "true"} if endpoint.startswith("http://") and "://" in self._url else None
        try:
            table = deltalake.DeltaTable(self._url, version=version, storage_options=options)
        except deltalake.exceptions.DeltaError as error:
            reason = " ".join(redact(word) for word in str(error).split())
            raise InputError(f"{self.name} cannot be read as a Delta table: {reason}") from None
        if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            raise InputError(
                f"The Delta table {self.name} uses column mapping, which dredist does not apply. "
                "Copy the rows to a table without it, or to Parquet."
            )
        if unknown := sorted(set(table.protocol().reader_features or ()) - _UNDERSTOOD):
            raise InputError(
                f"The Delta table {self.name} uses {', '.join(unknown)}, which dredist does not apply. "
                "Copy the rows to a table without that, or to Parquet."
            )
        return table

    def _deletion_vectors(self) -> InputError:
        return InputError(
            f"The Delta table {self.name} has deletion vectors, which dredist does not apply, so deleted "
            "rows would count. Remove them with REORG TABLE ... APPLY (PURGE), or copy the rows to Parquet."
        )

    def _logged_file(self, action: Mapping[str, Any]) -> File:
        schema = pa.schema(self._current.schema().to_arrow())
        values = action.get("partitionValues") or {}
        partition = {key: _typed(text, schema, key) for key, text in values.items()}
        return self._file(action["path"], action.get("size") or 0, partition)

    def _file(self, logged: str, size: int, partition: Mapping[str, Any]) -> File:
        name = unquote(logged)
        # A shallow clone points at another table's files by their full address.
        fs, path = locate(name) if re.match(r"\w+:/|/", logged) else (self._fs, f"{self._root}/{name}")
        # Delta never rewrites a file under the same name.
        return File(fs, path, shown_name(fs, path), size, "delta", partition)


def _data_changes(actions: list[dict[str, Any]], kind: str) -> dict[str, dict[str, Any]]:
    chosen = (action[kind] for action in actions if action.get(kind))
    return {action["path"]: action for action in chosen if action.get("dataChange", True)}


def _typed(text: str | None, schema: pa.Schema, key: str) -> Any:
    """A partition value, which the log holds as text, in its column's type."""
    if not text or key not in schema.names:
        return text or None
    kind = schema.field(key).type
    if pa.types.is_timestamp(kind):
        time = datetime.fromisoformat(text)
        return time.replace(tzinfo=UTC) if kind.tz and time.tzinfo is None else time
    return pa.scalar(text).cast(kind).as_py()
