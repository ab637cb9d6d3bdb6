"""An Iceberg table as Parquet files: those of a snapshot, or those that a snapshot added."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlparse
from uuid import UUID

import pyarrow as pa
from fsspec import AbstractFileSystem

from dredist.errors import InputError
from dredist.tables.extras import import_extra
from dredist.tables.files import File, locate, shown_name
from dredist.tables.formats.column_names import ColumnNames
from dredist.tables.formats.iceberg_catalog import load_table, newest_metadata, require_one_history
from dredist.tables.formats.iceberg_deletes import EqualityDeletes, PositionDeletes, PuffinDeletes
from dredist.tables.formats.iceberg_io import FolderIO, table_at
from dredist.tables.formats.lake_file import Column, Deletes, LakeFile
from dredist.tables.formats.version import Commit, Version

if TYPE_CHECKING:
    from pyiceberg.manifest import DataFile, ManifestEntry, ManifestFile
    from pyiceberg.schema import Schema
    from pyiceberg.table import Table
    from pyiceberg.table.snapshots import Snapshot
    from pyiceberg.types import NestedField


class IcebergLog:
    def __init__(self, source: Path | str | Table, name: str) -> None:
        """``source`` is a SQLite catalogue, the name of one in PyIceberg's configuration, or a loaded table."""
        self.name = name
        self._table = load_table(source, name) if isinstance(source, Path | str) else source
        self._names = ColumnNames(_names(self._table.schema()))
        self._stores: dict[tuple[str, str], AbstractFileSystem] = {}
        self.identity = str(self._table.metadata.table_uuid)

    @classmethod
    def at(cls, fs: AbstractFileSystem, path: str) -> IcebergLog:
        """The table of a metadata file, or that of the newest one in a table's folder."""
        name, is_folder = shown_name(fs, path), fs.isdir(path)
        import_extra("pyiceberg.exceptions", "iceberg", f"The Iceberg table {name}")
        table = table_at(fs, newest_metadata(fs, path) if is_folder else path)
        if is_folder:
            require_one_history(fs, path, table)
        return cls(table, name)

    def keep_names(self, names: Collection[str]) -> dict[str, str]:
        """Read renamed columns under these earlier names. Returns each such column's current name."""
        return self._names.keep(names, map(_names, reversed(self._table.metadata.schemas)))

    def files(self, snapshot_id: int | None = None) -> list[File]:
        """Oldest first, with their identity partition values."""
        from pyiceberg.manifest import ManifestContent

        table = self._table
        snapshot = table.current_snapshot() if snapshot_id is None else table.snapshot_by_id(snapshot_id)
        if snapshot is None:
            return []
        entries = self._entries(
            [m for m in snapshot.manifests(table.io) if m.content == ManifestContent.DATA]
        )
        entries.sort(key=lambda entry: (entry.sequence_number or 0, entry.data_file.file_path))
        return self._files(
            entries, table.schema() if snapshot_id is None else self._schema_of(snapshot), snapshot
        )

    def versions(self, *, whole: bool) -> list[Version]:
        """The main branch's snapshots, oldest first: the rows that each added, or the whole table after it."""
        from pyiceberg.table.snapshots import ancestors_of

        snapshots = list(ancestors_of(self._table.current_snapshot(), self._table.metadata))[::-1]
        # Format 1 has no sequence numbers, so there the commit's time in milliseconds names it.
        numbered = self._table.metadata.format_version > 1
        return [
            Version(
                snapshot.sequence_number if numbered and snapshot.sequence_number else snapshot.timestamp_ms,
                str(snapshot.snapshot_id),
                partial(self._commit, snapshot, whole),
                None if snapshot.parent_snapshot_id is None else str(snapshot.parent_snapshot_id),
            )
            for snapshot in snapshots
        ]

    def _commit(self, snapshot: Snapshot, whole: bool) -> Commit:
        from pyiceberg.manifest import ManifestContent, ManifestEntryStatus

        time = datetime.fromtimestamp(snapshot.timestamp_ms / 1000, UTC)
        operation = snapshot.summary.operation.value if snapshot.summary else "append"
        if operation == "replace" or (operation == "delete" and not whole):
            return Commit(time, [])
        if whole:
            return Commit(time, self.files(snapshot.snapshot_id))
        entries = [
            entry
            for manifest in snapshot.manifests(self._table.io)
            if manifest.content == ManifestContent.DATA and manifest.added_snapshot_id == snapshot.snapshot_id
            for entry in manifest.fetch_manifest_entry(self._table.io, discard_deleted=False)
        ]
        added = [entry for entry in entries if entry.status == ManifestEntryStatus.ADDED]
        removed = [entry for entry in entries if entry.status == ManifestEntryStatus.DELETED]
        reloaded = snapshot.summary is not None and snapshot.summary["replace-partitions"] == "true"
        schema, parent = (
            self._schema_of(snapshot),
            self._table.snapshot_by_id(snapshot.parent_snapshot_id or -1),
        )
        replaced = self._files(removed, schema, parent) if added and removed and not reloaded else []
        return Commit(time, self._files(added, schema, snapshot), replaced)

    def _schema_of(self, snapshot: Snapshot) -> Schema:
        known = self._table.schemas()
        return known[snapshot.schema_id] if snapshot.schema_id in known else self._table.schema()

    def _entries(self, manifests: Sequence[ManifestFile]) -> list[ManifestEntry]:
        from pyiceberg.utils.concurrent import ExecutorFactory

        each = ExecutorFactory.get_or_create().map(
            lambda m: m.fetch_manifest_entry(self._table.io), manifests
        )
        return [entry for entries in each for entry in entries]

    def _files(
        self, entries: Sequence[ManifestEntry], schema: Schema, snapshot: Snapshot | None
    ) -> list[File]:
        """The entries' files, less what is deleted as of the snapshot."""
        from pyiceberg.manifest import ManifestContent

        manifests = snapshot.manifests(self._table.io) if snapshot and entries else []
        index = _DeleteIndex(self._entries([m for m in manifests if m.content == ManifestContent.DELETES]))
        names = self._names.of(_names(schema))
        columns = self._columns(schema, names)
        files: list[File] = []
        for entry in entries:
            file, listed = self._file(entry.data_file), index.for_entry(entry)
            paths = "|".join(each.file_path for each in listed)
            version = f"iceberg|{hashlib.sha256(paths.encode()).hexdigest()[:16]}" if listed else "iceberg"
            partition = self._partition(entry.data_file, schema, names)
            deletes = self._deletes(entry.data_file, listed, names)
            files.append(
                LakeFile(file.fs, file.path, file.name, file.size, version, partition, columns, deletes)
            )
        return files

    def _columns(self, schema: Schema, names: dict[int, str]) -> tuple[Column, ...]:
        """Files that were imported have no field ids. The table's name mapping then says what they hold."""
        from pyiceberg.types import StructType

        former: dict[int | None, list[str]] = defaultdict(list)
        waiting = [([""], field) for field in self._table.name_mapping() or ()]
        for parents, field in waiting:
            former[field.field_id] = [parent + name for parent in parents for name in field.names]
            waiting += [([f"{name}." for name in former[field.field_id]], inner) for inner in field.fields]

        def columns(fields: Sequence[NestedField], prefix: str, parent: Column | None) -> Iterator[Column]:
            for field in fields:
                name, number = prefix + field.name, field.field_id
                stored_as = tuple(former[number] or [name])
                if isinstance(field.field_type, StructType):
                    is_present = (
                        pa.scalar(True) if field.required or field.initial_default is not None else None
                    )
                    struct = Column(name, number, stored_as, is_present, parent)
                    yield from columns(field.field_type.fields, f"{name}.", struct)
                elif number in names:
                    yield Column(names[number], number, stored_as, _default(field), parent)

        return tuple(columns(schema.fields, "", None))

    def _partition(self, file: DataFile, schema: Schema, names: dict[int, str]) -> dict[str, object]:
        """Other transforms, such as day(ts), hold nothing that the file's own columns do not."""
        from pyiceberg.transforms import IdentityTransform

        return {
            names[field.source_id]: _scalar(file.partition[place], schema.find_field(field.source_id)).as_py()
            for place, field in enumerate(self._table.specs()[file.spec_id].fields)
            if isinstance(field.transform, IdentityTransform) and field.source_id in names
        }

    def _deletes(self, data: DataFile, listed: Sequence[DataFile], names: dict[int, str]) -> list[Deletes]:
        from pyiceberg.manifest import DataFileContent, FileFormat

        deletes: list[Deletes] = []
        by_key: dict[tuple[int, ...], list[File]] = defaultdict(list)
        for each in listed:
            if each.content == DataFileContent.EQUALITY_DELETES:
                by_key[tuple(each.equality_ids or ())].append(self._file(each))
            else:
                kind = PuffinDeletes if each.file_format == FileFormat.PUFFIN else PositionDeletes
                deletes.append(kind(self._file(each), data.file_path))
        return deletes + [EqualityDeletes(files, self._keys(ids, names)) for ids, files in by_key.items()]

    def _keys(self, ids: Sequence[int], names: dict[int, str]) -> tuple[Column, ...]:
        """A key's column counts even if it has been dropped since."""
        schemas = (s for s in reversed(self._table.metadata.schemas) if set(ids) <= _names(s).keys())
        if not ids or (schema := next(schemas, None)) is None:
            raise InputError(f"The Iceberg table {self.name} deletes rows by columns that it does not know.")
        return self._columns(schema, {number: names.get(number, f"field {number}") for number in ids})

    def _file(self, listed: DataFile) -> File:
        if listed.file_format.name not in ("PARQUET", "PUFFIN"):
            raise InputError(
                f"The Iceberg table {self.name} holds {listed.file_format.name} files, and only Parquet is read. "
                "Rewrite its data files as Parquet."
            )
        fs, path = self._locate(listed.file_path)
        return File(fs, path, shown_name(fs, path), listed.file_size_in_bytes, "iceberg")

    def _locate(self, address: str) -> tuple[AbstractFileSystem, str]:
        """With the endpoint and the credentials that the catalogue gives."""
        from pyiceberg.io.fsspec import SCHEME_TO_FS, FsspecFileIO

        if isinstance(self._table.io, FolderIO):
            return self._table.io.locate(address)
        url = urlparse(address)
        if url.scheme in ("", "file") or url.scheme not in SCHEME_TO_FS:
            return locate(address)
        if (key := (url.scheme, url.netloc)) not in self._stores:
            self._stores[key] = FsspecFileIO(self._table.io.properties).get_fs(url.scheme, url.hostname)
        return self._stores[
            key
        ], f"{url.netloc}/{address.split('/', 3)[3]}" if "@" not in url.netloc else address


class _DeleteIndex:
    """Which delete files apply to which data file. PyIceberg's own index leaves out equality deletes."""

    def __init__(self, entries: Sequence[ManifestEntry]) -> None:
        from pyiceberg.manifest import DataFileContent
        from pyiceberg.table.delete_file_index import DeleteFileIndex

        self._by_position = DeleteFileIndex()
        self._by_value: dict[object, list[ManifestEntry]] = defaultdict(list)
        for entry in entries:
            file = entry.data_file
            if file.content == DataFileContent.EQUALITY_DELETES:
                # One that was written without a partition applies to every partition.
                self._by_value[(file.spec_id, file.partition) if len(file.partition) else None].append(entry)
            else:
                self._by_position.add_delete_file(entry, file.partition)

    def for_entry(self, entry: ManifestEntry) -> list[DataFile]:
        file, written = entry.data_file, entry.sequence_number or 0
        by_value = [*self._by_value.get(None, ()), *self._by_value.get((file.spec_id, file.partition), ())]
        later = {each.data_file for each in by_value if (each.sequence_number or 0) > written}
        found = later | self._by_position.for_data_file(written, file, file.partition)
        return sorted(found, key=lambda each: each.file_path)


def _leaves(fields: Sequence[NestedField], parent: str = "") -> Iterator[tuple[str, NestedField]]:
    from pyiceberg.types import StructType

    for field in fields:
        if isinstance(field.field_type, StructType):
            yield from _leaves(field.field_type.fields, f"{parent}{field.name}.")
        else:
            yield parent + field.name, field


def _names(schema: Schema) -> dict[int, str]:
    return {field.field_id: name for name, field in _leaves(schema.fields)}


def _default(field: NestedField) -> pa.Scalar | None:
    return None if field.initial_default is None else _scalar(field.initial_default, field)


def _scalar(value: object, field: NestedField) -> pa.Scalar:
    """Iceberg holds dates and times as counts since 1970."""
    from pyiceberg.io.pyarrow import schema_to_pyarrow

    kind = schema_to_pyarrow(field.field_type)
    return pa.scalar(value.bytes if isinstance(value, UUID) else value, getattr(kind, "storage_type", kind))
