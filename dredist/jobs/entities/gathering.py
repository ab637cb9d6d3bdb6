"""From a table of events to one row for each entity, or each entity and window."""

from __future__ import annotations

from functools import partial
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.engine.grouping import group_blocks
from dredist.jobs.entities.measures import Entries
from dredist.jobs.entities.profile import Profile
from dredist.store.partitions import Partitions
from dredist.tables.table import Block, Run, Table
from dredist.tables.values import as_text, decoded
from dredist.types import Integers

# Packed into bytes, which pandas and Dask's shuffle carry untouched. A list of structs they do not.
_ENTRY = np.dtype([("slot", "<i4"), ("value", "<f8")])
_PARTIAL = pa.schema(
    [
        ("key", pa.large_string()), ("window", pa.int64()), ("offset", pa.int64()), ("events", pa.int64()),
        ("entries", pa.large_binary()),
    ]
)  # fmt: skip
_NO_WINDOW = np.iinfo(np.int64).max
_SLICE_ENTITIES = 2**15


def gather(events: Table, profile: Profile, scratch: Partitions | None) -> list[tuple[int, pa.Table | None]]:
    """For each bucket, its number of events, and its entities' rows unless they were written to ``scratch``."""
    finish = partial(_finish, profile, scratch)
    rows = partial(_partial_rows, profile)
    return group_blocks(events, rows, _PARTIAL, ["key", "window"], finish, label="Grouping")


def _partial_rows(profile: Profile, block: Block) -> pa.Table:
    reduced = (_reduce(profile, run) for run in block.runs(profile.columns))
    return pa.concat_tables([_PARTIAL.empty_table(), *reduced])


def _reduce(profile: Profile, run: Run) -> pa.Table:
    keys = as_text(run.data.column(profile.entity))
    has_key = pc.not_equal(keys, "").fill_null(False)
    data, keys = run.data.filter(has_key), keys.filter(has_key).dictionary_encode()
    if not len(data):
        return _PARTIAL.empty_table()
    windows = np.full(len(data), _NO_WINDOW)
    if profile.every:
        windows = profile.windows(data).cast(pa.int64()).fill_null(_NO_WINDOW).to_numpy()
    starts, window_codes = np.unique(windows, return_inverse=True)
    key_codes = keys.indices.to_numpy().astype(np.int64)
    cells, groups = np.unique(key_codes * len(starts) + window_codes, return_inverse=True)
    parts = [measure.reduce(data, groups, len(cells)) for measure in profile.measures]
    entries = Entries.join(
        *(
            part._replace(slots=part.slots + first)
            for part, first in zip(parts, _first_slots(profile), strict=False)
        )
    )
    columns = [
        keys.dictionary.take(cells // len(starts)),
        starts[cells % len(starts)],
        np.full(len(cells), run.offset),
    ]
    return pa.table([*columns, np.bincount(groups), _packed(entries, len(cells))], _PARTIAL.names).cast(
        _PARTIAL
    )


def _first_slots(profile: Profile) -> list[int]:
    return [0, *accumulate(measure.slots for measure in profile.measures)]


def _packed(entries: Entries, size: int) -> pa.Array:
    order = np.argsort(entries.groups, kind="stable")
    packed = np.empty(len(order), _ENTRY)
    packed["slot"], packed["value"] = entries.slots[order], entries.values[order]
    offsets = np.searchsorted(entries.groups[order], np.arange(size + 1)) * _ENTRY.itemsize
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(packed.view(np.uint8))]
    return pa.Array.from_buffers(pa.large_binary(), size, buffers)


def _unpacked(packed: pa.Array, groups: Integers) -> Entries:
    _, offsets, content = packed.buffers()
    bounds = np.frombuffer(offsets, np.int64)[packed.offset :][: len(packed) + 1]
    entries = np.frombuffer(content[bounds[0] : bounds[-1]], _ENTRY)
    return Entries(
        np.repeat(groups, np.diff(bounds) // _ENTRY.itemsize),
        entries["slot"].astype(np.int64),
        entries["value"],
    )


def _finish(
    profile: Profile, scratch: Partitions | None, rows: pa.Table, bucket: int
) -> tuple[int, pa.Table | None]:
    if not len(rows):
        return 0, None
    # In the order of the input, so that sums and steps do not depend on how the shuffle went.
    rows = rows.sort_by([(name, "ascending") for name in ("key", "window", "offset")])
    keys, windows = decoded(rows["key"]), rows["window"].to_numpy()
    is_first = np.r_[True, pc.not_equal(keys[1:], keys[:-1]).to_numpy(False) | (windows[1:] != windows[:-1])]
    edges = [*np.flatnonzero(is_first)[::_SLICE_ENTITIES], len(rows)]
    slices = (_widen(profile, rows[a:b], is_first[a:b]) for a, b in pairwise(edges))
    events = pc.sum(rows["events"]).as_py()
    if scratch is None:
        return events, pa.concat_tables(slices)
    scratch.write(bucket, slices)
    return events, None


def _widen(profile: Profile, rows: pa.Table, is_first: np.ndarray) -> pa.Table:
    entries = _unpacked(decoded(rows["entries"]), np.cumsum(is_first) - 1)
    firsts = rows.filter(is_first)
    columns = {profile.entity: firsts["key"].cast(pa.string())}
    if profile.every:
        starts = firsts["window"].to_numpy()
        columns[profile.window] = pa.array(starts, pa.timestamp("us", "UTC"), mask=starts == _NO_WINDOW)
    edges = _first_slots(profile)
    for measure, first, last in zip(profile.measures, edges, edges[1:], strict=False):
        own = (first <= entries.slots) & (entries.slots < last)
        mine = Entries(entries.groups[own], entries.slots[own] - first, entries.values[own])
        columns |= measure.finish(mine, len(firsts))
    return pa.table(columns)
