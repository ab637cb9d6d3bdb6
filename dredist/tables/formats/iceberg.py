"""An Iceberg table as Parquet files: those of a snapshot, or those that a snapshot added."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from dredist.errors import InputError
from dredist.tables.extras import import_extra, install_command, not_installed
from dredist.tables.files import File, locate, shown_name
from dredist.tables.formats.registry import Format
from dredist.tables.formats.version import Commit, Version

# The same client, and so the same endpoint and credentials, as for every other file.
_FILE_IO = {"py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO"}


class Iceberg(Format):
    name = "iceberg"

    def files_at(self, location: str) -> list[File] | None:
        fs, path = locate(location)
        if fs.isdir(path) and fs.glob(f"{path}/metadata/*.metadata.json"):
            raise InputError(
                f"{shown_name(fs, path)} is an Iceberg table, whose folder also holds deleted rows. "
                "Use `dredist monitor` with its catalogue, or pass the Arrow table of a scan."
            )
        return None


FORMATS = (Iceberg(),)


class IcebergLog:
    def __init__(self, catalog: Path | str, table: str) -> None:
        """``catalog`` is a SQLite file, or the name of a catalogue in PyIceberg's own configuration."""
        self.name = table
        self._what = f"The Iceberg table {table}"
        errors = import_extra("pyiceberg.exceptions", "iceberg", self._what)
        try:
            self._table = self._catalog(catalog).load_table(table)
        except errors.NotInstalledError:
            raise not_installed(self._what, install_command("iceberg")) from None
        except (errors.NoSuchTableError, errors.NoSuchNamespaceError):
            raise InputError(f"The catalogue {catalog} has no table {table}.") from None
        except ModuleNotFoundError as error:
            cure = install_command("s3") if error.name == "s3fs" else f"pip install {error.name}"
            raise not_installed(self._what, cure) from None
        self.identity = str(self._table.metadata.table_uuid)

    def files(self, snapshot_id: int | None = None) -> list[File]:
        self._refuse_changed_columns()
        tasks = list(self._table.scan(snapshot_id=snapshot_id).plan_files())
        if any(task.delete_files for task in tasks):
            raise InputError(
                f"{self._what} has delete files, which dredist does not apply, so deleted rows would "
                'count. Compact the table, or monitor its snapshots with rows = "added".'
            )
        return sorted((self._file(task.file) for task in tasks), key=lambda file: file.name)

    def versions(self, *, whole: bool) -> list[Version]:
        """The main branch's snapshots: the rows that each added, or the whole table after it."""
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

    def _commit(self, snapshot: Any, whole: bool) -> Commit:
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
        added = [self._file(e.data_file) for e in entries if e.status == ManifestEntryStatus.ADDED]
        removed = [self._file(e.data_file) for e in entries if e.status == ManifestEntryStatus.DELETED]
        reloaded = snapshot.summary is not None and snapshot.summary["replace-partitions"] == "true"
        return Commit(time, added, removed if added and not reloaded else [])

    def _catalog(self, catalog: Path | str) -> Any:
        module = import_extra("pyiceberg.catalog", "iceberg", self._what)
        if isinstance(catalog, Path):
            name = _catalog_name(catalog, self.name)
            return module.load_catalog(name, type="sql", uri=f"sqlite:///{catalog}", **_FILE_IO)
        try:
            return module.load_catalog(catalog)
        except ValueError:
            raise InputError(
                f"{catalog} is neither a SQLite file nor a catalogue that .pyiceberg.yaml or the "
                "PYICEBERG_CATALOG__ variables describe. Check source.catalog."
            ) from None

    def _refuse_changed_columns(self) -> None:
        """Old files keep a column's old name, and are matched here by name rather than by field id."""
        current = self._table.schema()
        for schema in self._table.schemas().values():
            for field_id in schema.field_ids:
                if (name := schema.find_column_name(field_id)) != current.find_column_name(field_id):
                    raise InputError(
                        f"{self._what} has had its column {name!r} renamed or dropped, which dredist does "
                        'not apply to older files. Monitor its snapshots with rows = "added".'
                    )

    def _file(self, data_file: Any) -> File:
        fs, path = locate(data_file.file_path)
        if data_file.file_format.name != "PARQUET":
            raise InputError(f"{self._what} holds {data_file.file_format.name} files. Only Parquet is read.")
        return File(fs, path, shown_name(fs, path), data_file.file_size_in_bytes, "iceberg")


def _catalog_name(path: Path, table: str) -> str:
    """A SQLite file may hold several catalogues, and PyIceberg must be told which has the table."""
    query = "SELECT catalog_name, table_namespace || '.' || table_name FROM iceberg_tables"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            rows = connection.execute(query).fetchall()
    except sqlite3.Error as error:
        raise InputError(f"{path} cannot be read as an Iceberg catalogue: {error}.") from None
    names = [catalog for catalog, name in rows if name == table]
    if not names:
        known = ", ".join(sorted(name for _, name in rows)[:20]) or "none"
        raise InputError(f"The catalogue {path} has no table {table}. Its tables: {known}.")
    if len(names) > 1:
        raise InputError(
            f"{path} holds {table} in several catalogues ({', '.join(names)}). "
            "Describe one in .pyiceberg.yaml and give its name as source.catalog."
        )
    return names[0]
