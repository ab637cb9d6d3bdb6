import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import dredist
from dredist.jobs.explain import drawing
from tests.jobs.commands import run


def calls(seed, rows=4000):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "region": rng.choice(["eu", "us", "asia", None], rows),
            "app": rng.choice(["ios", "web", "tv"], rows),
            "size": rng.uniform(0, 100, rows),
            "load": rng.uniform(0.5, 2, rows),
        }
    )
    return frame.assign(ms=rng.lognormal(3, 0.5, rows) * np.where(frame.app == "tv", 3, 1))


def found_rows(result, rank=1):
    return set(result.rows_of(rank, top=None).index)


def test_a_slice_of_a_range_and_a_missing_value_with_exact_weighted_means():
    reference, current = calls(0), calls(1)
    inside = current.region.isna() & (current["size"] > 60)
    current["ms"] = current.ms.mask(inside, current.ms * 4).mask(current.index % 50 == 0)
    result = dredist.explain(reference, current, metric="ms", weight="load")
    rows = found_rows(result)
    assert len(result.findings) == 1 and len(rows ^ set(current.index[inside])) < 0.1 * inside.sum()

    def mean(frame):
        return np.average(frame.ms.dropna(), weights=frame.load[frame.ms.notna()])

    summary = result.summary()
    assert (result.before, result.after) == pytest.approx((mean(reference), mean(current)))
    assert summary["findings"][0]["mean_after"] == pytest.approx(mean(current.loc[list(rows)]))
    assert summary["findings"][0]["rows"] == len(rows) and "80 of the 4,000 rows" in summary["notes"][0]
    assert result.rows_of(1).index[0] == (current.load * (current.ms - result.before))[list(rows)].idxmax()


@pytest.mark.parametrize(
    "change", [lambda ms: ms, lambda ms: 5 - ms, lambda ms: ms * 1e-9, lambda ms: ms + 1e9]
)
def test_two_causes_in_any_unit(change):
    reference, current = calls(0), calls(1)
    causes = [
        current.query("region == 'eu' and app == 'ios'").index,
        current.query("region == 'us' and app == 'web'").index,
    ]
    for cause, added in zip(causes, (90, 50), strict=True):
        current.loc[cause, "ms"] += added
    result = dredist.explain(*(f.assign(ms=change(f.ms)) for f in (reference, current)), metric="ms")
    assert [found_rows(result, k + 1) for k in range(len(result.findings))] == list(map(set, causes))


def test_a_change_of_mix_is_not_blamed_on_any_rate():
    current = pd.concat([calls(1), calls(2).query("app == 'tv'")], ignore_index=True)
    found = dredist.explain(calls(0), current, metric="ms").findings
    assert found[["kind", "where"]].to_numpy().tolist() == [["grown", "app = 'tv'"]]


def test_a_change_everywhere_is_not_blamed_on_a_slice():
    found = dredist.explain(calls(0), calls(1).eval("ms = ms * 1.5"), metric="ms").findings
    assert found[["where", "rows"]].to_numpy().tolist() == [["ms is not null", 4000]]


def test_heavy_tails_and_rare_events_give_no_finding_by_chance():
    for seed in range(4):
        reference, current = (
            calls(2 * seed + k, rows).eval("tail = ms ** 4\nrare = ms > 150")
            for k, rows in enumerate((3000, 300))
        )
        for metric in ("tail", "rare"):
            result = dredist.explain(reference, current, metric=metric, exclude=["ms", "tail", "rare"])
            assert result.findings.empty and not result.alert


def test_one_odd_reference_row_does_not_set_the_usual_mean_of_many():
    reference, current = calls(0), calls(1)
    reference.loc[0, ["size", "ms"]] = 500, 900
    current.loc[:1000, "size"] = 500
    assert dredist.explain(reference, current, metric="ms").findings.empty


def minutes(rates, seed=0):
    """A row for each minute, server and plan, with the failure rate that ``rates`` gives them."""
    grid = pd.MultiIndex.from_product(
        [range(5), range(6), range(3)], names=["minute", "server", "plan"]
    ).to_frame(index=False)
    failed = np.random.default_rng(seed).binomial(4000, [rates(*row) for row in grid.to_numpy()])
    table = grid.assign(failed=failed, requests=4000, rate=failed / 4000)
    return table[table.minute < 4], table[table.minute == 4]


def test_a_slice_that_always_swings_comes_after_a_quiet_one_that_broke():
    def rates(minute, server, plan):
        return (
            [0.02, 0.2, 0.01, 0.12, 0.26][minute]
            if server == 0
            else 0.12
            if (minute, server, plan) == (4, 3, 1)
            else 0.01
        )

    result = dredist.explain(*minutes(rates), metric="rate", weight="requests")
    assert set(result.findings["where"][0].split(" and ")) == {"server = 3", "plan = 1"}
    assert set(result.summary()["left_out"]) == {"minute", "failed"}


def test_rare_errors_in_a_table_far_larger_than_the_sample(monkeypatch):
    monkeypatch.setattr(drawing, "_ROWS", 2000)
    rng = np.random.default_rng(0)
    reference, current = calls(0, 60_000), calls(1, 60_000)
    inside = (current.region == "eu") & (current.app == "web")
    reference["ms"], current["ms"] = (
        rng.random(60_000) < 0.001,
        rng.random(60_000) < np.where(inside, 0.02, 0.001),
    )
    result = dredist.explain(reference, dd.from_pandas(current, npartitions=5), metric="ms")
    assert found_rows(result) == set(current.index[inside])
    assert result.summary()["findings"][0]["mean_after"] == pytest.approx(current.ms[inside].mean())


def test_the_command_its_folder_and_hostile_text(tmp_path, capsys):
    reference, current = (calls(seed).replace("ios", "<b>i'os$") for seed in (0, 1))
    current.loc[current.app == "<b>i'os$", "ms"] *= 3
    paths = [tmp_path / "before.parquet", tmp_path / "now.parquet"]
    for frame, path in zip((reference, current), paths, strict=True):
        frame.to_parquet(path)
    command, out = ("explain", *paths, "--metric", "MS", "--fail-on-alert"), tmp_path / "out"
    assert run(capsys, *command, "--out", out)[0] == 3
    assert "<b>i" not in (out / "report.html").read_text()
    assert (
        json.loads((out / "summary.json").read_text())["findings"][0]["rows"]
        == (current.app == "<b>i'os$").sum()
    )
    assert "<b>i'os$" in run(capsys, "show", out, "1")[1]
    run(capsys, "ignore", out, "1", "--rules", tmp_path / "known.toml")
    assert run(capsys, *command, "--ignore", tmp_path / "known.toml")[0] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "mss"}, "Did you mean 'ms'"),
        ({"metric": "app"}, "not a number"),
        ({"metric": "ms", "weight": "debt"}, "cannot be negative"),
        ({"metric": "blank"}, "has no mean"),
        ({"metric": "ms", "columns": ["blank"]}, "no varying column"),
    ],
)
def test_bad_input(options, message):
    table = calls(0, 50).assign(debt=-1, blank=np.nan)
    with pytest.raises(dredist.InputError, match=message):
        dredist.explain(table, table, **options)
