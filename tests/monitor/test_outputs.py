import json

import pyarrow as pa
import pytest

from dredist import InputError
from dredist.monitor.messages import format_for, formatted
from tests.monitor.helpers import command, configure, day, rows, run, write, write_days, written_summary


@pytest.mark.parametrize("status", [503, 400, 302])
def test_an_alert_waits_until_the_webhook_takes_it(tmp_path, receiver, monkeypatch, capsys, status):
    monkeypatch.setenv("HOOK", receiver.url.replace("//", "//me:hook-secret@"))
    config = configure(tmp_path, "[alert]", "threshold = 0.1", 'webhook_env = "HOOK"')
    write_days(tmp_path, range(2), moved=[1])
    receiver.status = status
    assert command("run", config) == 1
    assert written_summary(tmp_path)["undelivered"] == 1
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(b"hook-secret" in path.read_bytes() for path in files)
    assert "hook-secret" not in "".join(capsys.readouterr())
    receiver.status = 200
    assert command("run", config) == 0
    write_days(tmp_path, [1], moved=[1], count=310)
    assert command("run", config) == 0
    (alert,) = receiver.accepted
    assert (alert["snapshot"], alert["columns"][0]["name"]) == (day(1), "x")
    assert {(headers["Idempotency-Key"], body["id"]) for headers, body in receiver.requests} == {
        (alert["id"],) * 2
    }
    assert receiver.requests[0][0]["Authorization"] == "Basic bWU6aG9vay1zZWNyZXQ="


def test_an_unset_webhook_variable_stops_the_run(tmp_path):
    with pytest.raises(InputError, match=r"alert\.webhook_env names is not set"):
        run(configure(tmp_path, "[alert]", 'webhook_env = "DREDIST_UNSET"'))


def test_odd_column_names_stay_text_everywhere(tmp_path, receiver, capsys, drawn_report):
    name = '<b>"$\\x$"\n@all'
    for number in range(2):
        table = rows(number, move=2 * number).rename_columns({"x": name})
        write(tmp_path / "lake" / day(number) / "a.parquet", table.append_column("n", pa.nulls(300)))
    config = configure(tmp_path, "[alert]", "threshold = 0.1", f'webhook = "{receiver.url}"')
    assert command("run", config, "--json") == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary == written_summary(tmp_path)
    assert "<b>" not in (tmp_path / "watch-report" / "report.html").read_text()
    assert not {"<", "@"} & set(receiver.accepted[0]["text"])
    lines = (tmp_path / "watch-report" / "metrics.prom").read_text().splitlines()
    values = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    column = r'dredist_monitor_column_effect{column="<b>\"$\\x$\"\n@all",monitor="watch"}'
    assert float(values[column]) == summary["latest"]["columns"][0]["effect"]
    assert float(values['dredist_monitor_effect{monitor="watch"}']) == summary["latest"]["effect"]
    assert float(values['dredist_monitor_alert{monitor="watch"}']) == 1


def test_the_report_says_that_it_is_warming_up(tmp_path, drawn_report):
    config, page = configure(tmp_path), tmp_path / "watch-report" / "report.html"
    write_days(tmp_path, [0], count=10)
    run(config)
    assert "warming up, with no snapshots yet" in page.read_text()
    write_days(tmp_path, [1, 2])
    run(config)
    assert "7 comparisons, and has 2" in page.read_text()


def test_files_of_others_are_not_overwritten(tmp_path):
    write_days(tmp_path, range(2))
    (tmp_path / "summary.json").write_text("mine")
    with pytest.raises(InputError, match="not written by a monitor"):
        run(configure(tmp_path, top='out = "."'))
    assert (tmp_path / "summary.json").read_text() == "mine"


def test_no_line_of_a_chat_message_is_markup():
    text = "<!channel> R&D {{DATE(2024-01-01T00:00:00Z)}} > " + "&" * 3000
    message = {"text": text, "findings": [{"text": text}] * 2}
    for block in formatted(message, "slack")["blocks"]:
        sent = block["text"]["text"]
        assert len(sent) <= 3000
        assert "R&amp;D" in sent
        assert not set("<>&") & set(sent.replace("&amp;", "").replace("&gt;", ""))
    for line in formatted(message, "teams")["attachments"][0]["content"]["body"]:
        assert not any(sign in line["inlines"][0]["text"] for sign in ("<", "{{"))


@pytest.mark.parametrize(
    ("address", "format"),
    [
        ("https://hooks.slack.com/services/a", "slack"),
        ("https://acme.webhook.office.com/webhookb2/a", "teams"),
        ("https://prod-1.westus.logic.azure.com:443/workflows/a", "teams"),
        ("https://a.environment.api.powerplatform.com/powerautomate/a", "teams"),
        ("https://hooks.slack.com.example.com/hooks.slack.com", "json"),
    ],
)
def test_the_format_follows_from_the_address(address, format):
    assert format_for(address) == format


def test_metrics_that_the_collector_would_pass_over_get_a_note(tmp_path):
    write_days(tmp_path, [0])
    assert "*.prom" in run(configure(tmp_path, "[alert]", 'prometheus = "orders.txt"'))["notes"][0]


def test_hadoops_folder_markers_are_no_data(tmp_path):
    write_days(tmp_path, range(2))
    (tmp_path / "lake" / f"date={day(0)}_$folder$").touch()
    assert run(configure(tmp_path))["problems"] == []


@pytest.mark.parametrize(("notify", "posted"), [("incidents", [3]), ("snapshots", [3, 4])])
def test_a_first_run_posts_only_what_is_open(tmp_path, receiver, notify, posted):
    write_days(tmp_path, range(5), moved=[1, 3, 4], count=100)
    run(
        configure(
            tmp_path, "[alert]", "threshold = 0.3", f'webhook = "{receiver.url}"', f'notify = "{notify}"'
        )
    )
    assert [message["snapshot"] for message in receiver.accepted] == list(map(day, posted))
