"""The monitor's TOML file, read and checked."""

from __future__ import annotations

import os
import tomllib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dredist.errors import InputError
from dredist.monitor.baseline import Baseline
from dredist.monitor.keys import checked, with_keys
from dredist.monitor.names import Range
from dredist.tables.files import redact
from dredist.tables.formats.text.options import TextOptions
from dredist.tables.periods import Periods

# Without source.snapshots, the first of these keys that is given sets the kind of snapshot.
_IMPLIES = {
    "time": "periods",
    "every": "periods",
    "table": "iceberg",
    "rows": "delta",
    "partition": "partitions",
}
_APPLIES_TO = {
    "partition": ("partitions",),
    "marker": ("partitions", "folders"),
    "time": ("periods",),
    "every": ("periods",),
    "timezone": ("periods",),
    "rows": ("delta", "iceberg"),
}


@dataclass(frozen=True)
class Source:
    location: str = field(repr=False)
    """The data's absolute path or URL. Empty for an Iceberg table."""
    label: str
    """The path or table as the file gives it, without credentials."""
    kind: str | None
    """None if what is at the location decides."""
    since: str
    partition: tuple[str, ...]
    marker: str | None
    periods: Periods | None
    whole: bool
    catalog: Path | str | None
    table: str | None
    where: str | None
    kinds: dict[str, str]
    text: TextOptions


@dataclass(frozen=True)
class Config:
    path: Path
    name: str
    store: str = field(repr=False)
    out: str = field(repr=False)
    source: Source
    columns: list[str] | None
    exclude: list[str]
    keep_rows: bool
    seed: int
    baseline: Baseline
    threshold: float | None
    webhook: str | None = field(repr=False)
    webhook_env: str | None
    prometheus: str = field(repr=False)


def read_config(location: str | os.PathLike[str]) -> Config:
    path = Path(location)
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. `dredist monitor init {path}` writes one.") from None
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path} cannot be read as TOML: {error}.") from None
    try:
        return _build(path.absolute(), checked(document))
    except InputError as error:
        raise InputError(f"{path}: {with_keys(str(error))}") from None


def _build(path: Path, values: dict[str, Any]) -> Config:
    name = values.get("name", path.stem)
    out = _resolve(values.get("out", f"{path.stem}-report"), path.parent)
    if values.get("columns") == []:
        raise InputError("columns is empty. Name some, or remove the key to watch every column.")
    if "alert.webhook" in values:
        if "alert.webhook_env" in values:
            raise InputError("give alert.webhook or alert.webhook_env, not both.")
        check_webhook(values["alert.webhook"], "alert.webhook")
    config = Config(
        path=path,
        name=name,
        store=_resolve(values.get("store", f"{path.stem}-store"), path.parent),
        out=out,
        source=_source(values, path.parent),
        columns=values.get("columns"),
        exclude=values.get("exclude", []),
        keep_rows=values.get("keep_rows", True),
        seed=values.get("seed", 0),
        baseline=_baseline(values),
        threshold=values.get("alert.threshold"),
        webhook=values.get("alert.webhook"),
        webhook_env=values.get("alert.webhook_env"),
        prometheus=_resolve(values.get("alert.prometheus", f"{out}/metrics.prom"), path.parent),
    )
    _keep_apart(config)
    return config


def check_webhook(url: str, origin: str) -> None:
    """The address is often the secret, so it is not repeated."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isascii() or not url.isprintable() or " " in url:
        raise InputError(f"{origin} must be an address that starts with https:// or http://.")


def _resolve(location: str, folder: Path) -> str:
    """Paths count from the file's folder, as a scheduler may start the command anywhere."""
    if "://" in location:
        return location.rstrip("/")
    return os.path.normpath(folder / os.path.expanduser(location))


def _keep_apart(config: Config) -> None:
    data = config.source.location
    for key, location in (("store", config.store), ("out", config.out)):
        inside = data and f"{location}/".startswith(f"{data}/")
        if inside and not location[len(data) + 1 :].startswith(("_", ".")):
            raise InputError(
                f"{key} ({redact(location)}) lies inside source.path, where it would be read as data. "
                f"Set {key} to a folder elsewhere, or to one whose name starts with an underscore."
            )


def _section(values: dict[str, Any], name: str) -> dict[str, Any]:
    return {key.partition(".")[2]: value for key, value in values.items() if key.startswith(f"{name}.")}


def _baseline(values: dict[str, Any]) -> Baseline:
    given = _section(values, "baseline")
    if len(given) > 1:
        raise InputError(f"{' and '.join(f'baseline.{key}' for key in given)} exclude each other. Keep one.")
    if "range" in given:
        try:
            last = Range.parse(given["range"]).last
        except InputError as error:
            raise InputError(f"baseline.range: {error}") from None
        if not last:
            raise InputError('baseline.range needs an end, as in "2024-01-01..2024-01-28".')
    return Baseline(**given) if given else Baseline(last=28)


def _source(values: dict[str, Any], folder: Path) -> Source:
    given = _section(values, "source")
    kind = _kind(given)
    catalog = given.get("catalog")
    if catalog:
        file = catalog.removeprefix("sqlite:///")
        if "://" in file:
            raise InputError("source.catalog takes a SQLite file, or a catalogue's name in .pyiceberg.yaml.")
        if "/" in file or "." in file or (folder / file).is_file():
            catalog = Path(_resolve(file, folder))
    periods = None
    if kind == "periods":
        periods = Periods(given["time"], given.get("every", "1d"), given.get("timezone", "UTC"))
    return Source(
        location=_resolve(given["path"], folder) if "path" in given else "",
        label=redact(given["path"]).rstrip("/") if "path" in given else given["table"],
        kind=kind,
        since=given.get("since", ""),
        partition=tuple(given.get("partition", ())),
        marker=given.get("marker"),
        periods=periods,
        whole=given.get("rows") == "all",
        catalog=catalog,
        table=given.get("table"),
        where=given.get("where"),
        kinds=given.get("kinds", {}),
        text=TextOptions(**{key.name: given[key.name] for key in fields(TextOptions) if key.name in given}),
    )


def _kind(given: dict[str, Any]) -> str | None:
    """The kind of snapshot that the keys ask for, once they are found to agree."""
    iceberg = "table" in given or "catalog" in given or given.get("snapshots") == "iceberg"
    for key in ("catalog", "table") if iceberg else ("path",):
        if key not in given:
            raise InputError(f'source.{key} is missing. Under [source], add {key} = "...".')
    if iceberg and "path" in given:
        raise InputError("source.path is not used with source.catalog and source.table. Remove it.")
    implied = (kind for key, kind in _IMPLIES.items() if key in given)
    kind = given.get("snapshots") or next(implied, None)
    if iceberg and kind not in ("iceberg", "periods"):
        raise InputError('source.snapshots must be "iceberg" or "periods" for an Iceberg table.')
    if kind == "periods" and "time" not in given:
        raise InputError('source.time is missing. Under [source], add time = "the column of times".')
    for key, kinds in _APPLIES_TO.items():
        if key in given and (kind or "folders") not in kinds:
            wanted = " or ".join(f'"{name}"' for name in kinds)
            raise InputError(f"source.{key} applies only when source.snapshots is {wanted}. Remove it.")
    return kind
