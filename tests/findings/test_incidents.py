"""Incidents in a log: each has its own finding and span, however the log is cut, and leads back to its lines."""

import gzip
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dredist
from dredist.engine.inputs import open_table
from dredist.findings.events import Plan, count_events
from dredist.findings.roles import Roles, Trait
from tests.jobs.commands import run

MIDNIGHT = pd.Timestamp("2024-05-01", tz="UTC")
HOUR = 3600


def ordinary(seed):
    rng = np.random.default_rng(seed)
    events = [(at, "INFO health: heartbeat ok") for at in range(0, 24 * HOUR, 120)]
    for at in rng.integers(24 * HOUR - 9, size=1500).tolist():
        who = f"10.0.{rng.integers(4)}.{rng.integers(99)}"
        events.append((at, f"INFO shop: order placed from {who} took {rng.integers(20, 60)} ms"))
        events.append((at + 1, f"INFO mail: receipt queued from {who}"))
        events += [(at + 2, f"WARN auth: failed login from {who}")] * (rng.random() < 0.04)
    return events


def written(path, events, day=1):
    start = MIDNIGHT + pd.Timedelta(days=day - 1)
    path.write_text(
        "".join(f"{start + pd.Timedelta(seconds=at):%FT%T}Z {text}\n" for at, text in sorted(events))
    )
    return path


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    events = [
        (at, text) for at, text in ordinary(1) if not ("heartbeat" in text and 3 * HOUR < at < 5 * HOUR)
    ]
    events += [(10 * HOUR + 550 + k, "WARN auth: failed login from 10.9.9.9") for k in range(120)]
    events += [(10 * HOUR + 671, "INFO auth: accepted login from 10.9.9.9")]
    events += [(15 * HOUR + 20 * k, "ERROR store: no space left on device") for k in range(30)]
    return written(folder / "before.log", ordinary(0), day=0), written(folder / "today.log", events)


def spans(result):
    alerts = result.findings.query("alert")
    return {
        each.kind: (each.rows, *((end - MIDNIGHT).total_seconds() for end in (each.start, each.end)))
        for each in alerts.itertuples()
    }, len(alerts)


PLANTED = {
    "excess": (120, 10 * HOUR + 550, 10 * HOUR + 669),
    "new": (30, 15 * HOUR, 15 * HOUR + 580),
    "silent": (0, 3 * HOUR + 1, 5 * HOUR),
}


@pytest.fixture(scope="module")
def out(logs):
    result = dredist.outliers(*logs, out=logs[0].parent / "out")
    return result, logs[0].parent / "out"


def test_each_incident_is_one_alert_against_a_log_or_its_model(logs, out):
    assert spans(out[0]) == (PLANTED, 3)
    assert spans(dredist.outliers(out[0].model, logs[1])) == (PLANTED, 3)
    kinds = out[0].findings.set_index("kind")
    assert '"accepted login from <*>" at 10:11:11' in kinds["text"]["excess"]
    assert set(out[0].rows_of(kinds["id"]["silent"])["source_file"]) == {str(logs[1])}


def test_with_no_reference_and_in_many_blocks_they_are_the_same(logs, monkeypatch):
    rows = dredist.read(logs[1]).compute().reset_index(drop=True)
    monkeypatch.setattr("dredist.tables.table.BLOCK_ROWS", 300)
    result = dredist.outliers(rows)
    assert spans(result) == (PLANTED, 3)
    before_gap = result.rows_of(result.findings.set_index("kind")["id"]["silent"], top=1)
    assert before_gap["time"].tolist() == [MIDNIGHT + pd.Timedelta(hours=3)]


def test_a_clean_day_is_silent_but_for_a_fatal_line(logs, tmp_path):
    day = [*ordinary(2), (0, "INFO store: cache started"), (HOUR, "FATAL kernel: out of memory")]
    found = dredist.shift(logs[0], written(tmp_path / "a.log", day)).findings
    assert found[["rows", "alert"]].values.tolist() == [[1, True]] and "out of memory" in found["text"][0]


def test_a_line_that_falls_behind_its_partner_is_found_though_traffic_varies_more(logs, tmp_path):
    day = [(at, text) for at, text in ordinary(2) if not ("receipt" in text and at % 3 == 0)]
    found = dredist.shift(logs[0], written(tmp_path / "a.log", day)).findings
    assert found[["kind", "alert"]].values.tolist() == [["shrunk", True]]
    assert found["text"][0].startswith('"receipt queued') and "which has 1,500 rows" in found["text"][0]


def test_a_latency_that_moves_and_a_hole_in_a_table_of_requests():
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.integers(24 * HOUR, size=6000))
    rows = pd.DataFrame({"time": MIDNIGHT + pd.to_timedelta(seconds, unit="s"), "level": "INFO"})
    rows = rows.assign(host=rng.choice(list("abcd"), 6000), latency=rng.lognormal(3, 0.5, 6000))
    is_slow = (rows["host"] == "c") & (seconds // HOUR == 7)
    rows = rows.assign(latency=rows["latency"].mask(is_slow, 5 * rows["latency"]))[seconds // HOUR != 13]
    found = dredist.outliers(rows).findings.query("alert").set_index("kind")
    assert (
        sorted(found.index) == ["higher", "silent"] and found["start"].dt.round("h").dt.hour.sum() == 7 + 13
    )
    assert "host = 'c'" in found["where"]["higher"] and abs(found["rows"]["higher"] - is_slow.sum()) <= 3


def test_show_gives_the_lines_in_time_order_around_them_and_after_them(logs, out, capsys):
    lines, id = logs[1].read_text().splitlines(), out[0].findings.set_index("kind")["id"]["excess"]
    placed = [f"{logs[1]}:{k}: {line}" for k, line in enumerate(lines, 1)]
    theirs = [line for line in placed if "10.9.9.9" in line]
    assert run(capsys, "show", out[1], id, "--top", "500")[1].splitlines() == theirs[:-1]
    assert run(capsys, "show", out[1], id, "--follow", "ip")[1].splitlines() == theirs
    before, own, after = run(capsys, "show", out[1], id, "--top", "1", "--context", "1")[1].splitlines()
    k = placed.index(own)
    assert [before, after] == [placed[at].replace(": ", "- ", 1) for at in (k - 1, k + 1)]
    assert run(capsys, "show", out[1], id, "--follow", "nothing")[0] == 2


def test_lines_from_the_source_are_masked_and_a_changed_source_is_refused(tmp_path, capsys):
    day = [
        *ordinary(1)[::3],
        (HOUR, "FATAL db: refused 10.9.9.9"),
        (HOUR, "INFO db: 10.9.9.9 password=hunter2x"),
    ]
    logs = written(tmp_path / "a.log", ordinary(0)[::3], 0), written(tmp_path / "b.log", day)
    dredist.shift(*logs, out=tmp_path / "out")
    for flags in (["--context", "2"], ["--follow", "ip"]):
        printed = run(capsys, "show", tmp_path / "out", "1", *flags)[1]
        assert "password=" in printed and "hunter2x" not in printed
    written(logs[1], day[5:])
    assert run(capsys, "show", tmp_path / "out", "1", "--context", "2") == (2, "")


def test_rules_made_from_findings_hold_at_other_times(logs, out, tmp_path, capsys):
    for rank in "123":
        assert run(capsys, "ignore", out[1], rank, "--rules", tmp_path / "known.toml")[0] == 0
    (later := tmp_path / "later.log").write_text(logs[1].read_text().replace("2024-05-01", "2024-05-02"))
    printed = run(capsys, "outliers", logs[0], later, "--ignore", tmp_path / "known.toml", "--json")[1]
    assert json.loads(printed)["alert"] is False


def of_hosts(seed, is_dead=lambda at: False):
    hosts = np.random.default_rng(seed).choice(list("abc"), 100_000).tolist()
    lines = [(at, host, text) for (at, text), host in zip(ordinary(seed), hosts, strict=False)]
    return [(at, f"{text} host={host}") for at, host, text in lines if not (host == "c" and is_dead(at))]


@pytest.mark.parametrize("hour", [16, 22])
def test_a_host_that_stays_dead_did_not_surge_before(tmp_path, hour):
    before = written(tmp_path / "a.log", of_hosts(0), day=0)
    today = written(tmp_path / "b.log", of_hosts(1, lambda at: at > hour * HOUR))
    for result in (dredist.outliers(today), dredist.shift(before, today)):
        assert result.findings.query("alert")["kind"].tolist() == ["silent"]
        assert set(result.rows_of(1)["source_file"]) == {str(today)}


def test_to_ignore_a_silence_is_not_to_ignore_the_host(tmp_path, capsys):
    day = of_hosts(1, lambda at: 3 * HOUR < at < 6 * HOUR)
    dredist.outliers(written(tmp_path / "a.log", day), out=tmp_path / "out")
    assert run(capsys, "ignore", tmp_path / "out", "1", "--rules", tmp_path / "known.toml")[0] == 0
    day += [(15 * HOUR + 20 * k, "ERROR store: no space left host=c") for k in range(30)]
    result = dredist.outliers(written(tmp_path / "b.log", day, day=2), ignore=tmp_path / "known.toml")
    assert result.findings.query("alert")[["kind", "rows"]].values.tolist() == [["new", 30]]
    assert result.n_ignored == 0


def test_an_outage_and_the_silence_of_its_successes_are_one_finding(tmp_path):
    day = ordinary(1) + [(at, "INFO pay: charge accepted") for at in range(0, 24 * HOUR, 10)]
    day = [
        (at, "ERROR pay: charge failed" if "charge" in text and at // HOUR == 9 else text) for at, text in day
    ]
    found = dredist.outliers(written(tmp_path / "a.log", day)).findings.query("alert")
    assert found[["kind", "rows"]].values.tolist() == [["new", 360]]


def test_a_page_that_a_bound_kept_in_only_some_blocks_did_not_appear(monkeypatch):
    monkeypatch.setattr("dredist.findings.events.MOST_VALUES", 20)
    monkeypatch.setattr("dredist.tables.table.BLOCK_ROWS", 5000)
    rng, count = np.random.default_rng(0), 40_000
    times = MIDNIGHT + pd.to_timedelta(np.sort(rng.integers(24 * HOUR, size=count)), unit="s")
    paths = rng.choice([f"/page{letter}" for letter in "ghijklmnopqrstuvwxy"], count).astype(object)
    place = np.arange(count)
    paths[place % 50 == 0] = "/steady"
    # Outside the middle, a rival that is new in each block takes the last place.
    is_rival = (place % 40 == 1) & (np.abs(place - 19_999.5) > 5000)
    paths[is_rival] = [f"/rival{'ghijklmn'[k // 5000]}" for k in place[is_rival]]
    found = dredist.outliers(pd.DataFrame({"time": times, "level": "INFO", "path": paths})).findings
    assert not found["where"].str.contains("/steady").any()


def test_one_fatal_line_alerts_with_no_reference_but_a_habit_does_not(tmp_path):
    for hours, alerts in (([5], True), ([1, 9, 20], False)):
        day = ordinary(1) + [(hour * HOUR, "FATAL kernel: out of memory") for hour in hours]
        assert dredist.outliers(written(tmp_path / "a.log", day)).alert == alerts


def test_error_lines_without_a_time_are_rows_of_their_own(logs, tmp_path):
    lines = written(tmp_path / "a.log", ordinary(2)).read_text().splitlines()
    lines[2000:2060] = [f"{line}\nERROR: write failed" for line in lines[2000:2060]]
    (tmp_path / "a.log").write_text("\n".join(lines))
    found = dredist.shift(logs[0], tmp_path / "a.log").findings
    assert found[["kind", "rows", "alert"]].values.tolist() == [["new", 60, True]]


def test_the_brute_force_in_a_real_log_is_told_with_what_followed(data_dir):
    first = dredist.outliers(data_dir / "logs/auth.log.gz").findings.iloc[0]
    with gzip.open(data_dir / "logs/auth.log.gz", "rt") as log:
        failed = [line for line in log if "Failed password for elastic_user_0 from 24.151.103.17" in line]
    tried = [line[7:15] for line in failed if "Mar 30 15:54" <= line[:12] <= "Mar 30 16:01"]
    assert first["alert"] and first["rows"] == len(tried) == 147
    assert f"{tried[0]} to {tried[-1]}" in first["text"] and "Failed password" in first["text"]
    assert '"Accepted password for <*> from <*> port <*>" at 16:01:36' in first["text"]


def test_the_bound_on_hidden_rows_holds_for_every_slice(monkeypatch):
    monkeypatch.setattr("dredist.findings.events.MOST_VALUES", 30)
    monkeypatch.setattr("dredist.tables.table.BLOCK_ROWS", 1000)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"page": (rng.zipf(1.2, 20_000) % 60).astype(str)})
    plan = Plan(Roles(traits=[Trait("page", "other", pa.string())]), 1, [(0, 1)])
    (counts,) = count_events([open_table(frame)], plan)
    kept = counts.slices.table.to_pandas().assign(hidden=counts.hidden).query("facet == 1").set_index("one")
    lacking = frame["page"].value_counts()[kept.index] - kept["rows"]
    assert lacking.max() > 0 == kept["hidden"].min()
    assert (lacking <= kept["hidden"]).all()


def test_all_the_rows_of_a_busy_source_are_listed_as_extreme_though_few_were_sampled(monkeypatch):
    monkeypatch.setattr("dredist.jobs.outliers.tally._SEARCHED_ROWS", 500)
    rng, count = np.random.default_rng(0), 20_000
    times = MIDNIGHT + pd.to_timedelta(np.sort(rng.integers(24 * HOUR, size=count)), unit="s")
    clients = np.array([f"10.0.{k // 250}.{k % 250}" for k in range(2000)])[rng.zipf(1.3, count) % 2000]
    status = rng.choice([200, 401], count, p=[0.9, 0.1])
    clients[5000:5080], status[5000:5080] = "10.0.0.30", 401
    result = dredist.outliers(pd.DataFrame({"time": times, "client": clients, "status": status}))
    assert result.n_extreme == len(result.extreme)
    assert set(result.extreme.index) >= set(range(5000, 5080))
    np.testing.assert_array_equal(result.extreme["score"], result.scores["score"][result.extreme.index])
