"""A Delta Lake table as Parquet files: those of a version, or those that a commit added."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import pyarrow as pa
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from dredist.errors import InputError
from dredist.tables.conditions import Condition
from dredist.tables.extras import import_extra
from dredist.tables.files import File, locate, redact, shown_name
from dredist.tables.formats.column_names import ColumnNames
from dredist.tables.formats.lake_file import Column, DeletionVector, LakeFile
from dredist.tables.formats.version import Commit, Version
from dredist.tables.some_rows import Bits
from dredist.tables.where import parse_where

if TYPE_CHECKING:
    from deltalake import DeltaTable

_Json = Mapping[str, Any]
# Reader features that are applied here, or that leave the meaning of the Parquet files as it is.
_UNDERSTOOD = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantShredding",
    "variantType",
}
_COPYING_OPERATIONS = {"UPDATE", "MERGE"}
_SETTINGS = {
    "key": "aws_access_key_id", "secret": "aws_secret_access_key", "token": "aws_session_token",
    "aws_access_key_id": "aws_access_key_id", "aws_secret_access_key": "aws_secret_access_key",
    "aws_session_token": "aws_session_token", "region_name": "aws_region", "anon": "aws_skip_signature",
    "account_name": "azure_storage_account_name", "account_key": "azure_storage_account_key",
    "sas_token": "azure_storage_sas_token",
}  # fmt: skip
_MAPPING = "delta.columnMapping."


class DeltaLog:
    def __init__(self, url: str | os.PathLike[str]) -> None:
        self._fs, root = locate(url)
        self._root = root.rstrip("/")
        self.name = shown_name(self._fs, self._root)
        self._url = self._root if isinstance(self._fs, LocalFileSystem) else os.fspath(url)
        self._current = self._open(None)
        self._schema = _Schema.of(self._current)
        self._names = ColumnNames(self._schema.names)
        self._has_metadata: dict[str, bool] = {}
        self.identity = str(self._current.metadata().id)

    def keep_names(self, names: Collection[str]) -> dict[str, str]:
        """Read renamed columns under these earlier names. Returns each such column's current name."""
        return self._names.keep(names, self._earlier_names()) if self._schema.is_mapped else {}

    def files(self, version: int | None = None) -> list[File]:
        """Oldest first, with typed partition values."""
        table = self._current if version is None else self._open(version)
        with self._reading():
            actions = pa.table(table.get_add_actions())
        if actions.num_rows == 0:
            return []
        wanted = ("path", "size_bytes", "modification_time", "partition")
        rows = actions.select([name for name in wanted if name in actions.column_names])
        rows = rows.sort_by([("modification_time", "ascending"), ("path", "ascending")])
        make, vectors = self._file_maker(_Schema.of(table)), self._deletion_vectors(table)
        keys = table.metadata().partition_columns
        files = [
            make(row["path"], row["size_bytes"], {key: row["partition"][key] for key in keys}, vectors)
            for row in rows.to_pylist()
        ]
        if sum(len(file.deletes) for file in files) != len(vectors):
            raise InputError(f"The Delta table {self.name} has deletion vectors that fit none of its files.")
        return list(files)

    def versions(self, *, whole: bool) -> list[Version]:
        """The commits that the log still holds: the rows that each added, or the whole table after it."""
        return [
            Version(number, f"{self.identity}|{number}|{size}", partial(self._commit, number, path, whole))
            for number, path, size in self._commit_files()
        ]

    def _commit_files(self) -> list[tuple[int, str, int]]:
        entries = self._fs.ls(f"{self._root}/_delta_log", detail=True)
        matches = ((re.search(r"/(\d{20})\.json$", entry["name"]), entry) for entry in entries)
        found = sorted((int(match[1]), entry["name"], entry["size"]) for match, entry in matches if match)
        return [each for each in found if each[0] <= self._current.version()]

    def _actions(self, path: str) -> list[_Json]:
        return [json.loads(line) for line in self._fs.cat_file(path).splitlines() if line.strip()]

    def _earlier_names(self) -> Iterator[dict[str, str]]:
        for _, path, _ in reversed(self._commit_files()):
            for metadata in filter(None, (action.get("metaData") for action in self._actions(path))):
                yield {stored: name for stored, name, *_ in _leaves(json.loads(metadata["schemaString"]))}
        # In a table that took up column mapping later, these are the names that it began with.
        yield {stored: stored for stored in self._schema.names}

    def _commit(self, number: int, path: str, whole: bool) -> Commit:
        actions = self._actions(path)
        info: _Json = next((action["commitInfo"] for action in actions if action.get("commitInfo")), {})
        stamp = info.get("inCommitTimestamp") or info.get("timestamp")
        time = datetime.fromtimestamp(stamp / 1000, UTC) if stamp else self._fs.modified(path)
        added, removed = _data_changes(actions, "add"), _data_changes(actions, "remove")
        if whole:
            return Commit(time, self.files(number) if added or removed else [])
        # A file on both sides only had its deletion vector changed.
        new = [action for name, action in added.items() if name not in removed]
        old = [action for name, action in removed.items() if name not in added]
        if not new or info.get("operation") in ("DELETE", "RESTORE"):
            return Commit(time, [])
        files, has_copies = self._logged_files(new, number), info.get("operation") in _COPYING_OPERATIONS
        if old and not has_copies and (predicate := (info.get("operationParameters") or {}).get("predicate")):
            # An overwrite's own rows pass its predicate. The others were copied from the files that it replaced.
            if not (condition := self._condition(predicate)):
                has_copies = predicate != "[]"
            elif not set(condition.columns) <= set(files[0].partition):
                files = [replace(file, only=condition) for file in files]
        return Commit(time, list(files), list(self._logged_files(old, number - 1)) if has_copies else [])

    def _condition(self, predicate: str) -> Condition | None:
        """None for SQL that our filters do not cover. Double quotes would mean a name there, and text here."""
        with suppress(InputError):
            if '"' not in predicate:
                return parse_where(predicate, list(self._names.of(self._schema.names).values()), self.name)
        return None

    def _logged_files(self, actions: list[_Json], version: int) -> list[LakeFile]:
        """Opening a version replays the log, so that is done only where the actions do not say enough."""
        schema, vectors = self._schema, {}
        if any(action.get("deletionVector") for action in actions):
            table = self._open(version)
            schema, vectors = _Schema.of(table), self._deletion_vectors(table)
        elif actions and self._changed_after(version):
            # The oldest commits outlive the checkpoint that they would be opened from.
            with suppress(InputError):
                schema = _Schema.of(self._open(version))
        make = self._file_maker(schema)
        return [
            make(
                action["path"],
                action.get("size") or 0,
                schema.typed(action.get("partitionValues") or {}),
                vectors,
            )
            for action in actions
        ]

    def _changed_after(self, version: int) -> bool:
        """Whether a later commit may have changed the schema."""
        return any(
            map(self._sets_metadata, (path for number, path in self._newest_first if number > version))
        )

    @cached_property
    def _newest_first(self) -> list[tuple[int, str]]:
        return [(number, path) for number, path, _ in reversed(self._commit_files())]

    def _sets_metadata(self, path: str) -> bool:
        if path not in self._has_metadata:
            self._has_metadata[path] = any(action.get("metaData") for action in self._actions(path))
        return self._has_metadata[path]

    def _open(self, version: int | None) -> DeltaTable:
        deltalake = import_extra("deltalake", "delta", f"The Delta table {self.name}")
        with self._reading():
            table = deltalake.DeltaTable(
                self._url, version=version, storage_options=_storage_options(self._fs)
            )
        features = table.protocol().reader_features or ()
        if unknown := sorted(name for name in features if name.removesuffix("-preview") not in _UNDERSTOOD):
            raise InputError(
                f"The Delta table {self.name} uses {', '.join(unknown)}, which dredist does not apply. "
                "Copy the rows to a table without that, or to Parquet."
            )
        return table

    @contextmanager
    def _reading(self) -> Iterator[None]:
        from deltalake.exceptions import DeltaError

        try:
            yield
        except (DeltaError, pa.ArrowException) as error:
            reason = " ".join(redact(word) for word in str(error).split())
            raise InputError(f"{self.name} cannot be read as a Delta table: {reason}") from None

    def _deletion_vectors(self, table: DeltaTable) -> dict[str, Bits]:
        """The deleted rows, by the file's path within the table, or its whole path if it lies elsewhere."""
        if "deletionVectors" not in (table.protocol().reader_features or ()):
            return {}
        root, found = unquote(table.table_uri).rstrip("/") + "/", {}
        with self._reading():
            for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors()):
                for url, kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
                    name = unquote(url)
                    path = (
                        f"{self._root}/{name.removeprefix(root)}"
                        if name.startswith(root)
                        else locate(name)[1]
                    )
                    found[path] = Bits.of(~kept.values.to_numpy(zero_copy_only=False))
        return found

    def _file_maker(self, schema: _Schema) -> partial[LakeFile]:
        """Only the schema's columns are data. A file may hold others, such as those of row tracking."""
        is_mapped = schema.is_mapped or self._schema.is_mapped
        names = self._names.of(schema.names) if is_mapped else schema.names
        columns = tuple(
            Column(name, schema.ids.get(stored), (stored,))
            for stored, name in names.items()
            if stored not in schema.variants
        )
        renamed = {schema.names[stored]: name for stored, name in names.items()}
        notes = [
            f"Column {schema.names[stored]!r} of {self.name} holds variants, which dredist does not decode, so it "
            "is not examined. Copy the fields that matter to columns of their own."
            for stored in schema.variants
        ]
        return partial(self._file, columns, renamed, notes)

    def _file(
        self, columns: tuple[Column, ...], renamed: Mapping[str, str], notes: list[str], logged: str,
        size: int, partition: Mapping[str, object], vectors: Mapping[str, Bits],
    ) -> LakeFile:  # fmt: skip
        name = unquote(logged)
        # A shallow clone points at another table's files by their full address.
        fs, path = locate(name) if re.match(r"\w+:/|/", logged) else (self._fs, f"{self._root}/{name}")
        partition = {renamed.get(key, key): value for key, value in partition.items()}
        # Delta never rewrites a file under the same name, so only its deleted rows can change.
        bits = vectors.get(path)
        version, deletes = (f"delta|{bits.digest}", [DeletionVector(bits)]) if bits else ("delta", [])
        return LakeFile(
            fs, path, shown_name(fs, path), size, version, partition, columns, deletes, notes=notes
        )


@dataclass(frozen=True)
class _Schema:
    """One version's columns, by their names in the files. Under column mapping those outlast a rename."""

    table: DeltaTable
    is_mapped: bool
    """Whether the table has ever used column mapping."""
    names: dict[str, str]
    ids: dict[str, int | None]
    """Empty unless files are to be matched by field id."""
    variants: tuple[str, ...]

    @classmethod
    def of(cls, table: DeltaTable) -> _Schema:
        settings = table.metadata().configuration
        mode = settings.get(f"{_MAPPING}mode", "none")
        leaves = list(_leaves(json.loads(table.schema().to_json())))
        names = {name if mode == "none" else stored: name for stored, name, *_ in leaves}
        ids = {stored: number for stored, _, number, _ in leaves} if mode == "id" else {}
        variants = tuple(key for key, leaf in zip(names, leaves, strict=True) if _holds_variants(leaf[3]))
        return cls(table, mode != "none" or f"{_MAPPING}maxColumnId" in settings, names, ids, variants)

    @cached_property
    def _types(self) -> pa.Schema:
        return pa.schema(self.table.schema().to_arrow())

    def typed(self, partition: Mapping[str, str | None]) -> dict[str, object]:
        """Partition values, which the log holds as text, under their columns' names and in their types."""
        named = {self.names.get(key, key): text for key, text in partition.items()}
        return {key: _typed(text, self._types, key) for key, text in named.items()}


def _leaves(struct: _Json, stored: str = "", name: str = "") -> Iterator[tuple[str, str, int | None, Any]]:
    """Each column's name in the files, its name in the table, its field id and its type."""
    for field in struct["fields"]:
        metadata = field.get("metadata") or {}
        own = stored + metadata.get(f"{_MAPPING}physicalName", field["name"]), name + field["name"]
        if isinstance(field["type"], dict) and field["type"]["type"] == "struct":
            yield from _leaves(field["type"], f"{own[0]}.", f"{own[1]}.")
        else:
            yield *own, metadata.get(f"{_MAPPING}id"), field["type"]


def _holds_variants(kind: str | _Json) -> bool:
    if isinstance(kind, str):
        return kind == "variant"
    inner = [kind[key] for key in ("elementType", "valueType") if key in kind]
    return any(map(_holds_variants, [*inner, *(field["type"] for field in kind.get("fields", ()))]))


def _storage_options(fs: AbstractFileSystem) -> dict[str, str] | None:
    """What fsspec's configuration says of the store, in deltalake's words. It has a client of its own."""
    given = {**fs.storage_options, **(fs.storage_options.get("client_kwargs") or {})}
    options = {theirs: str(given[ours]) for ours, theirs in _SETTINGS.items() if given.get(ours)}
    if "s3" not in fs.protocol:
        return {key: value for key, value in options.items() if key.startswith("azure")} or None
    if not (endpoint := fs.s3.meta.endpoint_url).endswith(".amazonaws.com") or "endpoint_url" in given:
        options |= {"aws_endpoint_url": endpoint, "allow_http": str(endpoint.startswith("http://")).lower()}
    return options or None


def _data_changes(actions: list[_Json], kind: str) -> dict[str, _Json]:
    chosen = (action[kind] for action in actions if action.get(kind))
    return {action["path"]: action for action in chosen if action.get("dataChange", True)}


def _typed(text: str | None, schema: pa.Schema, key: str) -> object:
    if not text or key not in schema.names:
        return text or None
    kind = schema.field(key).type
    if pa.types.is_timestamp(kind):
        time = datetime.fromisoformat(text)
        return time.replace(tzinfo=UTC) if kind.tz and time.tzinfo is None else time
    return pa.scalar(text).cast(kind).as_py()
