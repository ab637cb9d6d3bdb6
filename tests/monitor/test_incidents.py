"""Incidents, their messages, and acknowledging them."""

import json
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dredist
from dredist import InputError
from dredist.monitor import webhook
from dredist.store.history import HistoryStore
from tests.monitor.helpers import (
    command,
    configure,
    day,
    field,
    gauges,
    rows,
    run,
    write,
    write_days,
    written_summary,
)

INCIDENTS = ("[alert]",)


def write_broken(folder, numbers, *, factor=60, blank=False):
    """y is multiplied where kind is b."""
    for number in numbers:
        frame = rows(number).to_pandas()
        frame.loc[frame.kind == "b", "y"] *= factor
        frame.loc[: 100 * blank - 1, "x"] = np.nan
        write(folder / "lake" / f"date={day(number)}" / "part-0.parquet", pa.Table.from_pandas(frame))


def events(receiver):
    return [(message["event"], message["snapshot"]) for message in receiver.accepted]


def test_a_long_break_is_one_incident_and_a_second_cause_is_another(tmp_path, receiver):
    config = configure(tmp_path, *INCIDENTS, f'webhook = "{receiver.url}"')
    write_days(tmp_path, range(10))
    write_broken(tmp_path, range(10, 12))
    opened = run(config)["latest"]["incident"]
    write_broken(tmp_path, [*range(12, 20), *range(21, 31)])
    write_broken(tmp_path, [15], blank=True)
    write_days(tmp_path, [31])
    summary = run(config)
    assert summary["alerts"] == [day(number) for number in range(10, 31)]
    assert {field(summary, "incident")[name] for name in summary["alerts"] if name != day(20)} == {opened}
    assert (summary["latest"]["baseline"], field(summary, "status")[day(20)]) == (
        f"{day(0)}..{day(9)}",
        "missing",
    )
    assert events(receiver) == [
        ("opened", day(10)), ("opened", day(15)), ("resolved", day(16)), ("opened", day(20)),
        ("resolved", day(21)), ("resolved", day(31)),
    ]  # fmt: skip
    first, last = receiver.accepted[0], receiver.accepted[-1]
    assert (first["incident"], last["incident"], first["findings"][0]["column"]) == (opened, opened, "y")
    assert "kind = 'b'" in first["text"]
    assert len({message["id"] for message in receiver.accepted}) == 6


@pytest.fixture(scope="module")
def broken_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("broken")
    write_days(folder, range(10))
    write_broken(folder, [10, 11])
    run(configure(folder))
    return folder


@pytest.fixture
def config(broken_once, tmp_path, receiver):
    """An incident is open on days 10 and 11."""
    shutil.copytree(broken_once, tmp_path, dirs_exist_ok=True)
    return configure(tmp_path, *INCIDENTS, f'webhook = "{receiver.url}"')


def test_ack_stops_the_paging_until_another_cause_comes(tmp_path, config, receiver):
    assert (command("ack", config, "i000000"), gauges(tmp_path)["alert"]) == (2, 1)
    assert command("ack", config, written_summary(tmp_path)["latest"]["incident"]) == 0
    assert [gauges(tmp_path)[name] for name in ("alert", "open_incidents", "rows")] == [0, 0, 300]
    write_broken(tmp_path, [12])
    assert command("run", config, "--fail-on-alert") == 0
    assert (written_summary(tmp_path)["latest"]["status"], receiver.accepted) == ("alert", [])
    write_broken(tmp_path, [13], blank=True)
    assert command("run", config, "--fail-on-alert") == 3
    assert events(receiver) == [("opened", day(13))]


def test_an_expected_change_is_the_new_normal_and_going_back_alerts(tmp_path, config, receiver):
    monitor = dredist.Monitor(config)
    assert monitor.acknowledge("latest", expected=True)["status"] == "expected"
    write_broken(tmp_path, [12, 13])
    write_days(tmp_path, [14])
    monitor.run()
    assert monitor.history["status"][-5:].tolist() == ["alert", "alert", "ok", "ok", "alert"]
    assert monitor.incidents[["status", "column"]].to_numpy().tolist() == [["expected", "y"], ["open", "y"]]
    assert events(receiver) == [("resolved", day(11)), ("opened", day(14))]
    assert monitor.to_xarray()["column_effect"].sel(snapshot=day(14)).idxmax("watched") == "y"


def test_an_incident_keeps_its_id_as_its_days_are_mended(tmp_path, config, receiver):
    opened = written_summary(tmp_path)["latest"]["incident"]
    write_days(tmp_path, [10])
    assert (run(config)["latest"]["incident"], receiver.accepted) == (opened, [])
    write_days(tmp_path, [11])
    assert run(config)["incidents"] == []
    assert [(m["event"], m["incident"]) for m in receiver.accepted] == [("resolved", opened)]


@pytest.mark.parametrize("locked", [True, False])
def test_an_ack_beside_a_run_is_kept_and_loses_nothing(tmp_path, config, monkeypatch, locked):
    write_broken(tmp_path, [12])
    commit, acks = HistoryStore.commit, []
    if not locked:
        monkeypatch.setattr(HistoryStore, "lock", lambda store: nullcontext())
    with ThreadPoolExecutor(1) as pool:

        def interrupted(store, after, state):
            monkeypatch.setattr(HistoryStore, "commit", commit)
            acks.append(pool.submit(dredist.Monitor(config).acknowledge, day(10)))
            locked or acks[0].result()
            return commit(store, after, state)

        monkeypatch.setattr(HistoryStore, "commit", interrupted)
        run(config)
    acks[0].result()
    assert dredist.Monitor(config).incidents[["status", "snapshots"]].to_numpy().tolist() == [
        ["acknowledged", 3]
    ]


def test_explain_writes_the_slices_rows(tmp_path, config, capsys):
    assert command("explain", config, day(11), "--json") == 0
    first = json.loads(capsys.readouterr().out)["findings"][0]
    written = pq.read_table(
        tmp_path / "watch-report" / f"explain-{day(11)}" / "findings" / f"{first['id']}.parquet"
    )
    truth = pq.read_table(tmp_path / "lake" / f"date={day(11)}").to_pandas().query("kind == 'b'")
    assert (first["column"], written["y"].to_pylist()) == ("y", truth.y.tolist())
    shutil.rmtree(tmp_path / "lake" / f"date={day(10)}")
    with pytest.raises(InputError, match="no longer in lake"):
        dredist.Monitor(config).explain(day(10))


def test_a_rule_applies_from_the_newest_snapshot_without_history(tmp_path):
    write_days(tmp_path, range(2))
    run(configure(tmp_path))
    for rule, message in (("z > 0", "'z'"), ("y > 'abc'", "cannot be compared")):
        with pytest.raises(InputError, match=message):
            run(configure(tmp_path, "[alert]", f'rules = ["{rule}"]'))
    config = configure(tmp_path, "[alert]", 'rules = ["x < 2", "y >= 0"]')
    summary = run(config)
    (found,) = summary["latest"]["findings"]
    failing = int((rows([1, 14])["x"].to_numpy() >= 2).sum())
    assert (summary["alerts"], found["rows"], found["where"]) == ([day(1)], failing, "not (x < 2)")
    assert len(dredist.Monitor(config).explain().rows_of(found["id"], top=None)) == failing
    assert command("ack", config, "latest", "--expected") == 2
    assert run(configure(tmp_path))["alerts"] == []


def test_segments_and_keys_can_be_chosen_later(tmp_path):
    for number in range(10):
        frame = rows(number).to_pandas().assign(shop=np.arange(300) % 6, line=np.arange(300) // 6)
        frame.loc[(frame.shop == 4) & (number == 9), "x"] = np.nan
        write(tmp_path / "lake" / f"{day(number)}.parquet", pa.Table.from_pandas(frame))
    assert run(configure(tmp_path))["latest"]["findings"][0]["where"] == "x is null"
    (found,) = run(configure(tmp_path, top='by = "shop"\nkey = ["shop", "line"]'))["latest"]["findings"]
    assert found["where"] == "shop = '4' and x is null"


@pytest.mark.parametrize("format", ["slack", "teams"])
def test_chat_formats_carry_the_finding_as_plain_text_and_a_link(tmp_path, receiver, format):
    link = "https://reports.example.com/a?b=1&c=2"
    settings = [f'webhook = "{receiver.url}"', f'webhook_format = "{format}"', f'report_url = "{link}"']
    write_days(tmp_path, [0])
    run(configure(tmp_path, *INCIDENTS, *settings, "rules = \"kind = '<!here> *a*'\""))
    (body,) = receiver.accepted
    link += "#" + written_summary(tmp_path)["latest"]["incident"]
    if format == "slack":
        finding, report = (block["text"] for block in body["blocks"])
        assert (finding["type"], report["text"]) == (
            "plain_text",
            f"<{link.replace('&', '&amp;')}|Open the report>",
        )
    else:
        (attachment,) = body["attachments"]
        assert (body["type"], attachment["contentType"]) == (
            "message",
            "application/vnd.microsoft.card.adaptive",
        )
        (finding,) = attachment["content"]["body"][0]["inlines"]
        assert (finding["type"], attachment["content"]["actions"][0]["url"]) == ("TextRun", link)
    assert "300 rows fail the rule" in finding["text"]
    assert "<!" not in json.dumps(body)


def test_retry_after_is_slept_through_or_left_to_a_later_run(tmp_path, receiver, monkeypatch, caplog):
    slept, now = [], time.time()
    receiver.status, receiver.headers = 429, {"Retry-After": "7"}
    with monkeypatch.context() as patch, caplog.at_level("DEBUG"), pytest.raises(webhook.Undelivered):
        patch.setattr(time, "sleep", slept.append)
        webhook.post(receiver.url, {}, "id")
    assert (slept, len(receiver.requests)) == ([7, 7], 3)
    assert "hook-secret" not in caplog.text
    receiver.headers = {"Retry-After": "43200"}
    write_days(tmp_path, [0])
    config = configure(tmp_path, "[alert]", f'webhook = "{receiver.url}"', 'rules = "x > 0"')
    assert command("run", config) == 1
    receiver.status = 200
    assert (command("run", config), len(receiver.requests)) == (1, 4)
    monkeypatch.setattr(time, "time", lambda: now + 40_000)
    assert (command("run", config), len(receiver.requests)) == (1, 4)
    monkeypatch.setattr(time, "time", lambda: now + 44_000)
    assert (command("run", config), len(receiver.accepted)) == (0, 1)


def test_many_monitors_go_on_past_one_that_fails(tmp_path, config, capsys, drawn_report):
    (tmp_path / "gone.toml").write_text('source.path = "<nowhere>"')
    assert command("run", tmp_path / "gone.toml", config, "--json") == 2
    gone, watch = json.loads(capsys.readouterr().out)["monitors"]
    assert ("does not exist" in gone["error"], watch["alert"]) == (True, True)
    page = (tmp_path / "monitors" / "index.html").read_text()
    assert "2 of 2 monitors need attention" in page
    assert "<nowhere>" not in page
    assert (tmp_path / "monitors" / re.search(r'<a href="(.*?)"', page)[1]).is_file()
    assert command("run", tmp_path / "gone.toml", config, "--fail-on-alert") == 3
