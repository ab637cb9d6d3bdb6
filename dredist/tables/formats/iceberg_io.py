"""PyIceberg's access to a table that was named by its folder."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fsspec import AbstractFileSystem

from dredist.errors import InputError
from dredist.tables.files import locate, shown_name

if TYPE_CHECKING:
    from pyiceberg.io import InputFile
    from pyiceberg.table import Table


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


def table_at(fs: AbstractFileSystem, metadata_file: str) -> Table:
    from pyiceberg.catalog.noop import NoopCatalog
    from pyiceberg.io.fsspec import FsspecInputFile
    from pyiceberg.serializers import FromInputFile
    from pyiceberg.table import StaticTable

    try:
        metadata = FromInputFile.table_metadata(FsspecInputFile(metadata_file, fs))
    except OSError:
        raise
    except Exception as error:  # PyIceberg's ValidationError derives from nothing narrower.
        reason = " ".join(str(error).split())[:200]
        raise InputError(
            f"{shown_name(fs, metadata_file)} cannot be read as Iceberg metadata: {reason}"
        ) from None
    io: Any = FolderIO(fs, metadata_file.rpartition("/metadata/")[0], metadata.location)
    return StaticTable(("folder", metadata_file), metadata, metadata_file, io, NoopCatalog("folder"))
