"""A detector of entities as users hold, save and reuse it."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace

import numpy as np
import pyarrow as pa

from dredist.detector import model as detector
from dredist.detector.model import OutlierModel
from dredist.encoding.encoder import Encoder
from dredist.engine.inputs import open_table
from dredist.jobs.entities.baseline import ODDEST_STEP, Baseline
from dredist.jobs.entities.profile import Profile
from dredist.jobs.entities.table import gather_entities, with_baseline
from dredist.store.stored import Stored, write_stored
from dredist.tables.names import require_name
from dredist.tables.redaction import Redaction
from dredist.tables.table import Table
from dredist.types import Location, Names, PerRow, TableLike

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Behaviour:
    """All that turns events into the rows that the detector scores, and that tells what is usual."""

    reading: Encoder
    """It has no columns. It holds the events' forms, templates and patterns, for opening other events alike."""
    profile: Profile
    baseline: Baseline
    usual: pa.Table
    """The measures of a sample of the reference's entities, without their names."""

    @property
    def detected(self) -> list[str]:
        """The measures that the detector gets. The others count through the surprise alone."""
        others = {ODDEST_STEP, *(self.profile.within.names if self.profile.within else ())}
        return [name for name in self.usual.column_names if name not in others]

    def open(self, data: TableLike) -> Table:
        events = open_table(data, like=self.reading)
        for name in self.profile.columns:
            require_name(name, events.columns, events.name, "the model")
        return events


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EntityModel(OutlierModel):
    behaviour: Behaviour

    @classmethod
    def of(cls, model: OutlierModel, behaviour: Behaviour) -> EntityModel:
        return cls(**vars(model), behaviour=behaviour)

    @property
    def detector(self) -> OutlierModel:
        """The model of the entities' rows."""
        return OutlierModel(**{name: value for name, value in vars(self).items() if name != "behaviour"})

    @property
    def redaction(self) -> Redaction:
        """That of the events, if it spares any of their columns."""
        of_events = self.behaviour.reading.redaction
        return of_events if of_events.spared else self.encoder.redaction

    def score(self, data: TableLike, *, keep: Names | None = None) -> PerRow:
        """Gather these events into entities, and score each."""
        events, profile = self.behaviour.open(data), self.behaviour.profile
        rows = with_baseline(
            gather_entities(events, profile), self.behaviour.baseline, "", is_reference=False
        )
        return self.detector.score(rows, keep=profile.kept(keep, rows))

    def save(self, path: Location) -> None:
        inner, own = self.to_stored(), self.behaviour
        meta = {
            "detector": inner.meta, "detector_version": inner.version, "reading": own.reading.to_dict(),
            "profile": asdict(own.profile), "habits": asdict(own.baseline), "measures": own.usual.column_names,
        }  # fmt: skip
        usual = (
            ("measure", "entity"),
            np.array([np.sort(column.to_numpy()) for column in own.usual.columns]),
        )
        write_stored(Stored("entities", FORMAT_VERSION, {**inner.arrays, "usual": usual}, meta), path)

    def __repr__(self) -> str:
        return f"<OutlierModel: entities of {self.behaviour.profile.entity!r}>"


def from_stored(stored: Stored) -> EntityModel:
    stored.require_version(FORMAT_VERSION)
    meta = stored.meta
    model = detector.from_stored(replace(stored, version=meta["detector_version"], meta=meta["detector"]))
    usual = pa.table(dict(zip(meta["measures"], stored["usual"], strict=True)))
    reading, profile = Encoder.from_dict(meta["reading"]), Profile(**meta["profile"])
    return EntityModel.of(model, Behaviour(reading, profile, Baseline(**meta["habits"]), usual))
