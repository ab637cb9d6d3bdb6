"""An entity's row, against pandas' group-by."""

from dataclasses import replace

import fsspec
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st

from dredist.engine.inputs import open_table
from dredist.engine.sampling import take_rows
from dredist.jobs.entities.profile import Profile
from dredist.jobs.entities.table import entity_table
from dredist.store.partitions import Partitions

PROFILE = Profile("user", "ts", "1h", {"action": ["a", "b", "c"]}, ["path"], ["ms"], "action")


def events(rows, users, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "user": rng.integers(users, size=rows).astype(str),
            "ts": pd.to_datetime(1.7e9 + rng.integers(10_000, size=rows), unit="s", utc=True),
            "action": rng.choice(list("abcde"), rows),
            "path": rng.integers(40, size=rows).astype(str),
            "ms": rng.normal(size=rows),
        }
    )
    return frame.mask((rng.random(frame.shape) < 0.1) & (np.arange(rows) > 0)[:, None])


def gathered(frame, profile=PROFILE, scratch=None):
    table = entity_table(open_table(frame), profile, scratch).table
    rows = take_rows(table, table.columns, np.arange(table.rows), label="").data.to_pandas()
    return rows.sort_values(profile.keys).reset_index(drop=True)


def by_pandas(frame):
    def describe(own):
        codes = own["action"].dropna().map({"a": 0, "b": 1, "c": 2}).fillna(3).astype(int).to_numpy()
        numbers = [len(own), *np.bincount(codes, minlength=4), own["path"].nunique(), own["ms"].mean()]
        sorts = own["action"].where(own["action"].isin([*"abc"]) | own["action"].isna(), "other")
        numbers += [own["ms"].max(), own["ms"].sum()]
        numbers += [own["path"][sorts == sort].nunique() for sort in ("a", "b", "c", "other")]
        numbers += [(own["ts"].max() - own["ts"].min()) / pd.Timedelta("1s")]
        return numbers, sorted(set(4 * codes[:-1] + codes[1:]))

    frame = frame.dropna(subset="user")
    groups = frame.groupby(["user", frame["ts"].dt.floor("h")], dropna=False)
    return zip(*(describe(own) for _, own in groups), strict=True)


def check(frame, scratch=None):
    rows, (numbers, steps) = gathered(frame, scratch=scratch), by_pandas(frame)
    np.testing.assert_allclose(rows.drop(columns=["user", "window", "steps"]), np.array(numbers, float))
    assert [list(each) for each in rows["steps"]] == list(steps)


@settings(max_examples=12)
@given(st.integers(1, 120), st.integers(1, 8), st.integers(5, 60))
def test_rows_do_not_depend_on_the_blocks(rows, users, block_rows):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dredist.tables.table.BLOCK_ROWS", block_rows)
        check(events(rows, users))


@pytest.mark.parametrize("users", [1, 30])
def test_a_shuffle_on_threads_gives_the_same_rows(monkeypatch, users):
    monkeypatch.setattr("dredist.tables.table.BLOCK_ROWS", 200)
    monkeypatch.setattr("dredist.engine.grouping.BUCKET_ROWS", 150)
    monkeypatch.setattr("dredist.jobs.entities.gathering._SLICE_ENTITIES", 7)
    check(events(900, users))


def test_workers_shuffle_and_write_the_same_rows(monkeypatch, tmp_path):
    monkeypatch.setattr("dredist.tables.table.BLOCK_ROWS", 200)
    monkeypatch.setattr("dredist.engine.grouping.BUCKET_ROWS", 300)
    with Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"):
        check(events(900, 30), Partitions(fsspec.filesystem("file"), str(tmp_path)))
    assert len(list(tmp_path.iterdir())) == 3


def test_many_distinct_values_are_estimated_closely():
    sizes = [256, 257, 3000, 30_000]
    frame = pd.DataFrame([(size, f"/{i}") for size in sizes for i in range(size)], columns=["user", "path"])
    profile = replace(PROFILE, time=None, every=None, counted={}, amounts=[], sequence=None)
    rows = gathered(pd.concat([frame, frame]), profile).sort_values("events")
    assert rows["distinct path"].iloc[0] == 256
    np.testing.assert_allclose(rows["distinct path"], sizes, rtol=0.15)
