"""A model or sketch in Zarr: numeric arrays, JSON metadata, a format version and a checksum."""

from __future__ import annotations

import hashlib
import json
import os
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from dredist._version import __version__
from dredist.errors import InputError
from dredist.store.atomic import naming_missing_bucket
from dredist.tables.credentials import hiding_credentials
from dredist.tables.files import locate, shown_name

if TYPE_CHECKING:
    import xarray as xr

_Arrays = Mapping[str, tuple[tuple[str, ...], np.ndarray]]


@dataclass(frozen=True, eq=False)
class Stored:
    kind: str
    """A key of ``api.loading.READERS``."""
    version: int
    """Of this kind's format."""
    arrays: _Arrays
    """Each variable's dimensions and numeric values."""
    meta: Mapping[str, Any]
    """Anything that JSON can hold."""
    name: str = "The model"

    def __getitem__(self, variable: str) -> np.ndarray:
        return self.arrays[variable][1]

    def require_version(self, newest: int) -> None:
        if self.version > newest:
            raise InputError(
                f"{self.name} has format version {self.version}, and this dredist reads up to {newest}. "
                "Upgrade dredist."
            )

    @property
    def attributes(self) -> dict[str, Any]:
        meta = json.dumps(self.meta, allow_nan=False)
        return {
            "dredist_kind": self.kind,
            "format_version": self.version,
            "written_by": f"dredist {__version__}",
            "meta": meta,
            "checksum": _checksum(meta, self.arrays),
        }

    def to_xarray(self) -> xr.Dataset:
        import xarray as xr

        return xr.Dataset(dict(self.arrays), attrs=self.attributes)


def write_stored(stored: Stored, location: str | os.PathLike[str]) -> None:
    """Replaces an earlier model or sketch at that place, and nothing else."""
    fs, path = locate(location)
    if fs.exists(path) and not _is_replaceable(fs, path):
        raise InputError(
            f"{shown_name(fs, path)} holds something other than a dredist model. Save to another path."
        )
    # On a disk the old model stays until the new one is whole. Elsewhere the checksum shows a broken write.
    draft = f"{path}.{uuid.uuid4().hex[:8]}.draft" if isinstance(fs, LocalFileSystem) else path
    try:
        with naming_missing_bucket(fs, path):
            _write_group(stored, _zarr_store(fs, draft))
        if draft != path:
            if fs.exists(path):
                fs.rm(path, recursive=True)
            os.replace(draft, path)
    finally:
        if draft != path and fs.exists(draft):
            fs.rm(draft, recursive=True)


def _write_group(stored: Stored, store: Any) -> None:
    """In the layout of an xarray Dataset. xarray itself would import all of Dask, a fifth of a small job."""
    import zarr

    group = zarr.create_group(store, overwrite=True, zarr_format=3, attributes=stored.attributes)
    for name, (dimensions, values) in stored.arrays.items():
        group.create_array(name, data=np.asarray(values), dimension_names=dimensions)


@hiding_credentials()
def holds_stored(location: str | os.PathLike[str]) -> bool:
    """Whether a path holds a model or a sketch, even a damaged one, rather than a table."""
    fs, path = locate(location)
    if "://" in path and "?" in path:
        # A signed link names one file, and anything added to it would be refused.
        return False
    with suppress(OSError):
        return b'"dredist_kind"' in fs.cat_file(f"{path}/zarr.json")
    return False


@hiding_credentials()
def read_stored(location: str | os.PathLike[str]) -> Stored:
    import zarr

    fs, path = locate(location)
    if not _attributes(fs, path) and _attributes(fs, f"{path}/model.zarr"):
        path = f"{path}/model.zarr"
    name, attrs = shown_name(fs, path), _attributes(fs, path)
    if not attrs:
        problem = "is not a dredist model, or is damaged" if fs.exists(path) else "does not exist"
        raise InputError(f"{name} {problem}. Give the path of a model.zarr, or of what `.save` wrote.")
    damaged = InputError(f"{name} is damaged: it does not match its checksum. Restore it, or make it again.")
    try:
        group = zarr.open_group(_zarr_store(fs, path), mode="r", use_consolidated=False)
        arrays = {
            key: (tuple(getattr(item.metadata, "dimension_names", None) or ()), np.asarray(item[...]))
            for key, item in group.arrays()
        }
        intact = _checksum(attrs["meta"], arrays) == attrs["checksum"]
    except (ValueError, KeyError, TypeError, RuntimeError) as error:
        raise damaged from error
    if not intact:
        raise damaged
    return Stored(attrs["dredist_kind"], attrs["format_version"], arrays, json.loads(attrs["meta"]), name)


def _zarr_store(fs: AbstractFileSystem, path: str) -> Any:
    return path if isinstance(fs, LocalFileSystem) else fs.get_mapper(path)


def _attributes(fs: AbstractFileSystem, path: str) -> dict[str, Any]:
    try:
        attrs = json.loads(fs.cat_file(f"{path}/zarr.json"))["attributes"]
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return {}
    return attrs if "dredist_kind" in attrs and "format_version" in attrs else {}


def _is_replaceable(fs: AbstractFileSystem, path: str) -> bool:
    if fs.isfile(path):
        return False
    entries = fs.ls(path, detail=False)
    is_zarr = (entry.endswith("/zarr.json") or fs.isfile(f"{entry}/zarr.json") for entry in entries)
    return not entries or (bool(_attributes(fs, path)) and all(is_zarr))


def _checksum(meta: str, arrays: _Arrays) -> str:
    """Zarr reads a missing chunk as its fill value, so damage would otherwise pass for zeros."""
    digest = hashlib.sha256(meta.encode())
    for name in sorted(arrays):
        values = np.asarray(arrays[name][1])
        digest.update(json.dumps([name, values.dtype.name, values.shape]).encode())
        # Adding zero turns -0.0 into 0.0, which Zarr may do too.
        digest.update((values + values.dtype.type(0)).astype(values.dtype.newbyteorder("<")).tobytes())
    return digest.hexdigest()
