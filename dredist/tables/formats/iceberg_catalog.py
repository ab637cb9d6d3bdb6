"""Finding an Iceberg table's current metadata: in a catalogue, or in the table's own folder."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from fsspec import AbstractFileSystem

from dredist.errors import InputError
from dredist.tables.extras import import_extra, install_command, not_installed
from dredist.tables.files import shown_name
from dredist.tables.formats.iceberg_io import read_metadata

if TYPE_CHECKING:
    from pyiceberg.catalog import Catalog
    from pyiceberg.table import Table

METADATA_FILE = re.compile(r"(.*)/(?:v(\d+)|(\d+)-[0-9a-f-]+)(?:\.gz)?\.metadata\.json(?:\.gz)?")
"""Its groups are the folder, and the number in one of two spellings."""
_DATA_FILE = re.compile(
    r"(.*)/data/(?:.*/)?\d{5}-\d+-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}[\w-]*\.parquet"
)
# The same client, and so the same endpoint and credentials, as for every other file.
_FILE_IO = {"py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO"}
_NAME_IT = "Name the table as iceberg:CATALOG/NAMESPACE.TABLE, or give the path of the metadata file."


def load_table(catalog: Path | str, table: str) -> Table:
    """``catalog`` is a SQLite file, or the name of a catalogue in PyIceberg's own configuration."""
    what = f"The Iceberg table {table}"
    errors = import_extra("pyiceberg.exceptions", "iceberg", what)
    try:
        return _catalog(catalog, table).load_table(table)
    except errors.NotInstalledError:
        raise not_installed(what, install_command("iceberg")) from None
    except (errors.NoSuchTableError, errors.NoSuchNamespaceError, errors.NoSuchIdentifierError):
        raise InputError(f"The catalogue {catalog} has no table {table}.") from None
    except (errors.UnauthorizedError, errors.ForbiddenError, errors.OAuthError):
        raise InputError(
            f"The catalogue {catalog} refuses access to {table}. Check its credentials."
        ) from None
    except ModuleNotFoundError as error:
        cure = install_command("s3") if error.name == "s3fs" else f"pip install {error.name}"
        raise not_installed(what, cure) from None


def _catalog(catalog: Path | str, table: str) -> Catalog:
    from pyiceberg.catalog import load_catalog

    if isinstance(catalog, Path):
        return load_catalog(_catalog_name(catalog, table), type="sql", uri=f"sqlite:///{catalog}", **_FILE_IO)
    try:
        return load_catalog(catalog)
    except ValueError:
        raise InputError(
            f"{catalog} is neither a SQLite file nor a catalogue that .pyiceberg.yaml or the "
            "PYICEBERG_CATALOG__ variables describe. Check the catalogue's name or path."
        ) from None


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
            "Describe one in .pyiceberg.yaml and give its name as the catalogue."
        )
    return names[0]


def metadata_files(fs: AbstractFileSystem, folder: str) -> dict[str, int]:
    """The number of each of the folder's metadata files. There are none unless it is an Iceberg table."""
    names = fs.ls(f"{folder}/metadata", detail=False) if fs.isdir(f"{folder}/metadata") else []
    return {match[0]: int(match[2] or match[3]) for match in map(METADATA_FILE.fullmatch, names) if match}


def newest_metadata(fs: AbstractFileSystem, folder: str) -> str:
    """The file of the highest number. A commit that lost a race leaves a second one, which is refused."""
    numbers = metadata_files(fs, folder)
    highest = max(numbers.values())
    newest = [path for path, number in numbers.items() if number == highest]
    if len(newest) > 1:
        raise InputError(
            f"The Iceberg table {shown_name(fs, folder)} has {len(newest)} metadata files of number {highest}, "
            f"and only its catalogue knows which is current. {_NAME_IT}"
        )
    return newest[0]


def require_one_history(fs: AbstractFileSystem, folder: str, table: Table) -> None:
    """A table that was dropped and made anew counts from 0 again, so the highest number may be the old one's."""
    logged = {entry.metadata_file.rpartition("/")[2] for entry in table.metadata.metadata_log}
    strays = [path for path in metadata_files(fs, folder) if path.rpartition("/")[2] not in logged]
    written = fs.modified(table.metadata_location)
    for path in strays:
        if fs.modified(path) > written and table.metadata.table_uuid != read_metadata(fs, path).table_uuid:
            raise InputError(f"{shown_name(fs, folder)} holds more than one Iceberg table. {_NAME_IT}")


def refuse_loose_files(fs: AbstractFileSystem, root: str, paths: Iterable[str]) -> None:
    """Without its metadata, a table's folder would give rows that were deleted or replaced."""
    for path in paths:
        found = _DATA_FILE.fullmatch(path) or METADATA_FILE.fullmatch(path)
        if found and f"{found[1]}/".startswith(f"{root.rstrip('/')}/"):
            raise InputError(
                f"{shown_name(fs, found[1])} holds a part of an Iceberg table whose data and metadata lie apart. "
                f"{_NAME_IT} To read every data file, with the rows that were deleted, name the folder `data`."
            )
