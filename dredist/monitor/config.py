"""The monitor's TOML file, read and checked."""

from __future__ import annotations

import fnmatch
import os
import re
import tomllib
from dataclasses import fields
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import quote, urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from dredist.encoding.encoder import KINDS
from dredist.errors import InputError
from dredist.findings.select import FALSE_ALARMS
from dredist.monitor.holiday import holiday_on
from dredist.monitor.keys import choose_from, dotted_keys, in_words, with_keys
from dredist.monitor.names import Range
from dredist.monitor.signals.kinds import NAMES
from dredist.monitor.signals.roles import Role
from dredist.tables.files import redact
from dredist.tables.formats.text.format import usual_flag
from dredist.tables.names import listing
from dredist.tables.options import TextOptions
from dredist.tables.periods import Periods
from dredist.types import Location

_Snapshots = Literal["partitions", "folders", "periods", "delta", "iceberg"]
# Without source.snapshots, the first of these keys that is given sets the kind of snapshot.
_IMPLIES: dict[str, _Snapshots] = {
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
_SECONDS = {"min": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def _split(value: object) -> object:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def _as_range(value: object) -> object:
    if isinstance(value, list) and len(value) == 2:
        return "..".join(end.isoformat() if isinstance(end, date) else str(end) for end in value)
    return value


_Filled = Annotated[str, Field(pattern=r"\S")]
_LIST = Field(description='a list such as ["a", "b"]')
Text = Annotated[_Filled | None, Field(description="text in quotes")]
Secret = Annotated[Text, Field(repr=False)]
Names = Annotated[list[_Filled], BeforeValidator(_split), _LIST]
MaybeNames = Annotated[list[_Filled] | None, BeforeValidator(_split), _LIST]
Count = Annotated[int | None, Field(ge=1, description="a whole number from 1")]
_WHOLE = Field(ge=0, description="a whole number from 0")


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Source(_Section):
    """After reading, ``path`` is absolute, and ``snapshots`` is None only if what is at the path decides."""

    path: Secret = None
    snapshots: _Snapshots | None = None
    since: Annotated[Text, BeforeValidator(lambda v: str(v) if type(v) in (date, int) else v)] = None
    partition: Names = []
    marker: Text = None
    time: Text = None
    every: Text = "1d"
    timezone: Text = "UTC"
    rows: Literal["added", "all"] = "added"
    catalog: Text = None
    table: Text = None
    where: Text = None
    kinds: Annotated[dict[str, str], Field(description='a table such as { zip = "category" }')] = {}
    late_after: Annotated[
        str | None,
        Field(pattern=r"^(\d{1,6} ?(min|h|d|w)|never)$", description='a time such as "6h" or "2d"'),
    ] = None
    holidays: Text = None
    allow_unread: Names = []
    format: Text = None
    separator: Annotated[str | None, Field(description="a character in quotes")] = None
    decimal: Text = None
    encoding: Text = None
    header: Annotated[int | None, _WHOLE] = None
    date_order: Literal["dmy", "mdy"] | None = None
    on_bad_rows: Literal["stop", "skip"] = "stop"
    _label: str = ""

    @property
    def label(self) -> str:
        """The path or table as the file gives it, without credentials."""
        return self._label

    @cached_property
    def periods(self) -> Periods | None:
        return Periods(self.time, self.every or "", self.timezone or "") if self.time else None

    @cached_property
    def text(self) -> TextOptions:
        given = self.model_fields_set & {key.name for key in fields(TextOptions)}
        options = {key: getattr(self, key) for key in given}
        options["format"] = usual_flag(self.format)
        return TextOptions(**options)

    @property
    def allowed_delay(self) -> float | None:
        """In seconds. None if it is to be learnt."""
        found = re.fullmatch(r"(\d+) ?(\w+)", self.late_after or "")
        return int(found[1]) * _SECONDS[found[2]] if found else float("inf") if self.late_after else None

    @model_validator(mode="after")
    def _agree(self) -> Self:
        given = self.model_fields_set
        iceberg = bool(given & {"table", "catalog"}) or (self.snapshots == "iceberg" and not self.path)
        for key in ("catalog", "table") if iceberg else ("path",):
            if key not in given:
                raise InputError(f'source.{key} is missing. Under [source], add {key} = "...".')
        if iceberg and self.path:
            raise InputError("source.path is not used with source.catalog and source.table. Remove it.")
        kind = self.snapshots = self.snapshots or next((_IMPLIES[k] for k in _IMPLIES if k in given), None)
        if iceberg and kind not in ("iceberg", "periods"):
            raise InputError('source.snapshots must be "iceberg" or "periods" for an Iceberg table.')
        if kind == "periods" and not self.time:
            raise InputError('source.time is missing. Under [source], add time = "the column of times".')
        for key, kinds in _APPLIES_TO.items():
            if key in given and (kind or "folders") not in kinds:
                wanted = " or ".join(f'"{name}"' for name in kinds)
                raise InputError(f"source.{key} applies only when source.snapshots is {wanted}. Remove it.")
        for column, name in self.kinds.items():
            if name not in KINDS:
                raise InputError(f"source.kinds gives {column!r} the kind {name!r}. {choose_from('', KINDS)}")
        if "://" in (self.catalog or "").removeprefix("sqlite:///"):
            raise InputError("source.catalog takes a SQLite file, or a catalogue's name in .pyiceberg.yaml.")
        holiday_on(date(2020, 1, 1), self.holidays)
        self._label = redact(self.path).rstrip("/") if self.path else self.table or ""
        _ = self.periods, self.text  # Each checks its own keys.
        return self


class Baseline(_Section):
    """Exactly one of the three is set."""

    last: Count = None
    same_weekday: Count = None
    range: Annotated[Text, BeforeValidator(_as_range)] = None

    @model_validator(mode="after")
    def _one(self) -> Self:
        if len(given := [f"baseline.{key}" for key, value in self if value]) > 1:
            raise InputError(f"{' and '.join(given)} exclude each other. Keep one.")
        try:
            is_open = self.range and not Range.parse(self.range).last
        except InputError as error:
            raise InputError(f"baseline.range: {error}") from None
        if is_open:
            raise InputError('baseline.range needs an end, as in "2024-01-01..2024-01-28".')
        self.last = self.last if given else 28
        return self

    def __str__(self) -> str:
        if self.range:
            return f"the snapshots {self.range}"
        if self.same_weekday:
            return f"the same weekday in the {self.same_weekday} weeks before it"
        return "the snapshot before it" if self.last == 1 else f"the {self.last} snapshots before it"


class Alert(_Section):
    threshold: Annotated[float | None, Field(ge=0, le=1, description="a number from 0 to 1")] = None
    sensitivity: Annotated[float, Field(ge=0.1, le=4, description="a number from 0.1 to 4")] = 1.0
    false_alarms: Annotated[float, Field(gt=0, lt=1, description="a number between 0 and 1")] = FALSE_ALARMS
    mute: Names = []
    rules: Annotated[list[_Filled], BeforeValidator(lambda v: [v] if isinstance(v, str) else v), _LIST] = []
    notify: Literal["snapshots", "incidents"] = "incidents"
    webhook: Secret = None
    webhook_env: Text = None
    webhook_format: Literal["json", "slack", "teams"] | None = None
    report_url: Secret = None
    prometheus: Secret = None

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.webhook and self.webhook_env:
            raise InputError("give alert.webhook or alert.webhook_env, not both.")
        for key in ("webhook", "report_url"):
            if address := getattr(self, key):
                check_address(address, f"alert.{key}")
        for kind in (each.partition(":")[0] for each in self.mute):
            if not fnmatch.filter(NAMES, kind):
                cure = f'{choose_from(kind, NAMES)} For all the signals of a column, write "*:{kind}".'
                raise InputError(f"alert.mute names no signal: {kind!r}. {cure}")
        return self


class Performance(_Section):
    """Either empty, or with a reference, a label and a prediction."""

    reference: Secret = None
    label: Text = None
    prediction: Text = None
    metric: Literal["mae", "rmse", "accuracy", "f1", "log_loss", "auc"] = "mae"
    positive: Annotated[str | int | bool | None, Field(description="a class")] = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for key in ("reference", "label", "prediction") if self.model_fields_set else ():
            if not getattr(self, key):
                raise InputError(f'performance.{key} is missing. Under [performance], add {key} = "...".')
        return self


class Config(_Section):
    """After reading, the name and the locations are filled in."""

    name: Annotated[_Filled, Field(description="text in quotes")] = ""
    store: Annotated[_Filled, Field(description="text in quotes", repr=False)] = ""
    out: Annotated[_Filled, Field(description="text in quotes", repr=False)] = ""
    columns: MaybeNames = None
    exclude: Names = []
    by: MaybeNames = None
    key: MaybeNames = None
    table_kind: Literal["events", "keyed"] | None = None
    roles: Annotated[dict[str, str], Field(description='a table such as { order_id = "rising" }')] = {}
    ignore: Secret = None
    keep_rows: Annotated[bool, Field(description="true or false")] = True
    seed: Annotated[int, _WHOLE] = 0
    source: Source = Field(default={}, validate_default=True)
    baseline: Baseline = Baseline()
    alert: Alert = Field(default_factory=Alert)
    performance: Performance = Performance()
    tables: Annotated[
        dict[str, dict[str, Any]],
        BeforeValidator(lambda v: {str(name): {} for name in v} if isinstance(v, list) else v),
        Field(description="sections such as [tables.orders]", repr=False),
    ] = {}
    _path: Path = Path()
    _members: dict[str, Config] = {}
    _place: tuple[Config, str] | None = None

    @property
    def path(self) -> Path:
        return self._path

    @property
    def whole(self) -> Config:
        """The lake that this table is in, or else itself."""
        return self._place[0] if self._place else self

    @property
    def table(self) -> str:
        """Its name in that lake."""
        return self._place[1] if self._place else ""

    @property
    def members(self) -> list[Config]:
        """A lake's tables, or else itself."""
        return list(self._members.values()) or [self]

    def member(self, table: str | None) -> Config:
        if table is not None and table not in self._members:
            cure = f"It has {listing(self._members)}." if self.tables else "It watches one table."
            raise InputError(f"{self.path} has no table {table!r}. {cure}")
        return self if table is None else self._members[table]

    @property
    def metrics(self) -> str:
        return self.resolve(self.whole.alert.prometheus or f"{self.whole.out}/metrics.prom")

    @property
    def catalog(self) -> Path | str | None:
        """A SQLite file, or a name in PyIceberg's configuration."""
        file = (self.source.catalog or "").removeprefix("sqlite:///")
        is_file = "/" in file or "." in file or (self.path.parent / file).is_file()
        return Path(self.resolve(file)) if is_file else self.source.catalog

    def resolve(self, location: str) -> str:
        """Paths count from the file's folder, as a scheduler may start the command anywhere."""
        if "://" in location or location.startswith("iceberg:"):
            return location.rstrip("/")
        return os.path.normpath(self.path.parent / os.path.expanduser(location))

    def settle(self, path: Path) -> Self:
        if self.columns == []:
            raise InputError("columns is empty. Name some, or remove the key to watch every column.")
        for column, role in self.roles.items():
            if role not in get_args(Role):
                raise InputError(
                    f"roles gives {column!r} the role {role!r}. {choose_from(role, get_args(Role))}"
                )
        self._path, self.name = path, self.name or path.stem
        self.store = self.resolve(self.store or f"{path.stem}-store")
        self.out = self.resolve(self.out or f"{path.stem}-report")
        data = self.source.path = self.source.path and self.resolve(self.source.path)
        for key, location in (("store", self.store), ("out", self.out)):
            inside = data and f"{location}/".startswith(f"{data}/")
            if inside and not location.removeprefix(f"{data}/").startswith(("_", ".")):
                raise InputError(
                    f"{key} ({redact(location)}) lies inside source.path, where it would be read as data. "
                    f"Set {key} to a folder elsewhere, or to one whose name starts with an underscore."
                )
        return self


KEYS = dotted_keys(Config)


def read_config(location: Location) -> Config:
    path = Path(location)
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. `dredist monitor init {path}` writes one.") from None
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path} cannot be read as TOML: {error}.") from None
    config = _checked(document, path, str(path))
    for name in config.tables:
        origin = f"{path}, table {name!r}"
        if {"", ".", ".."} & set(name.split("/")):
            raise InputError(
                f"{origin}: name it by its folder below source.path, or give it a path of its own."
            )
        config._members[name] = member = _checked(_table_document(document, config, name), path, origin)
        member._place = config, name
    return config


def _checked(document: dict[str, Any], path: Path, origin: str) -> Config:
    try:
        return Config.model_validate(document).settle(path.absolute())
    except (ValidationError, InputError) as error:
        mistake = in_words(error, KEYS) if isinstance(error, ValidationError) else str(error)
        raise InputError(f"{origin}: {with_keys(mistake)}") from None


def _table_document(document: dict[str, Any], lake: Config, name: str) -> dict[str, Any]:
    """The lake's keys, and over them the table's own."""
    own = lake.tables[name]
    source, alert = dict(document["source"]), dict(document.get("alert", {}))
    is_catalogued = isinstance(own.get("source"), dict) and "table" in own["source"]
    if (root := source.pop("path", None)) and not is_catalogued:
        source["path"] = f"{root.rstrip('/')}/{name}"
    if index := alert.get("report_url"):
        alert["report_url"] = f"{index.removesuffix('index.html').rstrip('/')}/{quote(name)}/report.html"
    places = {
        "name": f"{lake.name}/{name}",
        "store": f"{lake.store}/tables/{name}",
        "out": f"{lake.out}/{name}",
    }
    sections = {
        key: shared | given if isinstance(given := own.get(key, {}), dict) else given
        for key, shared in (("source", source), ("alert", alert))
    }
    return document | places | own | sections | {"tables": {}}


def check_address(url: str, origin: str) -> None:
    """The address is often the secret, so it is not repeated."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isascii() or not url.isprintable() or " " in url:
        raise InputError(f"{origin} must be an address that starts with https:// or http://.")
