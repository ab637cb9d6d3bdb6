"""PyIceberg's access to a table that was named by its folder."""

from __future__ import annotations

import gzip
from typing import TYPE_CHECKING, Any

from fsspec import AbstractFileSystem

from dredist.errors import InputError
from dredist.tables.files import locate, shown_name

if TYPE_CHECKING:
    from pyiceberg.io import InputFile
    from pyiceberg.table import Table
    from pyiceberg.table.metadata import TableMetadata


class FolderIO:
    """Metadata holds whole addresses. In a table that was copied or mounted elsewhere, they mean this folder."""

    def __init__(self, fs: AbstractFileSystem, folder: str, written_at: str) -> None:
        self.properties: dict[str, str] = {}
        self._fs, self._folder, self._written_at = fs, folder, written_at.rstrip("/")

    def locate(self, address: str) -> tuple[AbstractFileSystem, str]:
        for root in (self._written_at, self._folder):
            if address.startswith(f"{root}/"):
                return self._fs, self._folder + address.removeprefix(root)
        return locate(address)

    def new_input(self, location: str) -> InputFile:
        """All of PyIceberg's ``FileIO`` that reading needs."""
        from pyiceberg.io.fsspec import FsspecInputFile

        fs, path = self.locate(location)
        return FsspecInputFile(path, fs)


def read_metadata(fs: AbstractFileSystem, path: str) -> TableMetadata:
    """Writers put ``.gz`` before ``.metadata.json`` or after it, so the content says whether it is compressed."""
    from pyiceberg.table.metadata import TableMetadataUtil

    content = fs.cat_file(path)
    try:
        text = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        return TableMetadataUtil.parse_raw(text.decode())
    except Exception as error:  # PyIceberg's ValidationError derives from nothing narrower.
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"{shown_name(fs, path)} cannot be read as Iceberg metadata: {reason}") from None


def table_at(fs: AbstractFileSystem, metadata_file: str) -> Table:
    from pyiceberg.catalog.noop import NoopCatalog
    from pyiceberg.table import StaticTable

    metadata, held_in = read_metadata(fs, metadata_file), metadata_file.rpartition("/")[0]
    root = metadata.location.rstrip("/")
    written_in = metadata.properties.get("write.metadata.path", f"{root}/metadata").rstrip("/")
    below = written_in.removeprefix(root)
    # Only metadata that lies inside its table's folder tells where that folder is now.
    is_inside = written_in.startswith(f"{root}/") and held_in.endswith(below)
    io: Any = FolderIO(fs, held_in.removesuffix(below), root) if is_inside else FolderIO(*locate(root), root)
    return StaticTable(("folder", metadata_file), metadata, metadata_file, io, NoopCatalog("folder"))
