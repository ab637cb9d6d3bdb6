"""PyIceberg's access to a table that was named by its folder. Importing this needs PyIceberg."""

from __future__ import annotations

from fsspec import AbstractFileSystem
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io.fsspec import FsspecFileIO, FsspecInputFile
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import StaticTable, Table

from dredist.errors import InputError
from dredist.tables.files import locate, shown_name


class FolderIO(FsspecFileIO):
    """Metadata holds whole addresses. In a table that was copied or mounted elsewhere, they mean this folder."""

    def __init__(self, fs: AbstractFileSystem, folder: str, written_at: str) -> None:
        super().__init__({})
        self._fs, self._folder, self._written_at = fs, folder, written_at.rstrip("/")

    def locate(self, address: str) -> tuple[AbstractFileSystem, str]:
        for root in (self._written_at, self._folder):
            if address.startswith(f"{root}/"):
                return self._fs, self._folder + address.removeprefix(root)
        return locate(address)

    def new_input(self, location: str) -> FsspecInputFile:
        fs, path = self.locate(location)
        return FsspecInputFile(path, fs)


def table_at(fs: AbstractFileSystem, metadata_file: str) -> Table:
    try:
        metadata = FromInputFile.table_metadata(FsspecInputFile(metadata_file, fs))
    except OSError:
        raise
    except Exception as error:  # PyIceberg's ValidationError derives from nothing narrower.
        reason = " ".join(str(error).split())[:200]
        raise InputError(
            f"{shown_name(fs, metadata_file)} cannot be read as Iceberg metadata: {reason}"
        ) from None
    io = FolderIO(fs, metadata_file.rpartition("/metadata/")[0], metadata.location)
    return StaticTable(("folder", metadata_file), metadata, metadata_file, io, NoopCatalog("folder"))
