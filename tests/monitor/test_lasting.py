"""An incident lasts as long as its fault and no longer, and hides no other."""

import numpy as np
import pandas as pd
import pytest

import dredist
from dredist.monitor import evidence
from tests.monitor.helpers import command, configure, day, field, rows, run, write, write_days
from tests.monitor.test_kinds_of_table import land


def accounts(number):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"id": [f"A{k}" for k in range(400)], "region": np.resize(["eu", "us", "asia"], 400)}
    )
    table["plan"] = rng.choice(list("abcdef"), 400)
    table["spent"] = rng.integers(500, 900, 400) + rng.poisson(4, (30, 400))[: number + 1].sum(axis=0)
    return table[: 300 + 2 * number]


def dump(folder, numbers, fault=lambda table: table):
    (folder / "lake").mkdir(exist_ok=True)
    for number in numbers:
        fault(accounts(number)).to_parquet(folder / "lake" / f"accounts_{day(number)}.parquet", index=False)


def spans(summary):
    return [
        (each["opened"][-2:], each["resolved"] and each["resolved"][-2:]) for each in summary["incidents"]
    ]


def lose(table):
    return table.drop(range(20, 50))


@pytest.mark.parametrize(
    ("fault", "where", "touched"),
    [
        (lose, "", 30),
        (lambda t: t[:40], "", 286),
        (lambda t: t.assign(spent=t.spent.mask(t.region == "eu", t.spent / 100)), "region = 'eu'", 109),
        (lambda t: t.assign(spent=t.spent.mask(t.region == "eu", t.spent * 100)), "region = 'eu'", None),
        (lambda t: t.assign(plan=[*t.plan[:60][::-1], *t.plan[60:]]), "", None),
    ],
)
def test_a_fault_in_a_dump_is_open_until_mended_even_from_a_holiday(
    tmp_path, receiver, fault, where, touched
):
    """Day 14 is a holiday."""
    config = configure(tmp_path, 'holidays = "US"', "[alert]", f'webhook = "{receiver.url}"')
    dump(tmp_path, range(14))
    dump(tmp_path, range(14, 17), fault)
    summary = run(config)
    assert (spans(summary), summary["alert"], summary["incidents"][0]["where"]) == (
        [("15", None)],
        True,
        where,
    )
    if touched:
        explained = dredist.Monitor(config).explain(day(14))
        assert len(explained.rows_of(explained.findings["id"][0], top=None)) == touched
    dump(tmp_path, [17, 18])
    summary = run(config)
    assert (spans(summary), summary["alert"]) == ([("15", "18")], False)
    assert [each["event"] for each in receiver.accepted] == ["opened", "resolved"]


def test_a_second_loss_is_another_incident_and_either_can_be_accepted(tmp_path, drawn_report):
    monitor = dredist.Monitor(config := configure(tmp_path))
    dump(tmp_path, range(11))
    dump(tmp_path, [11, 12], lose)
    dump(tmp_path, [13, 14], lambda table: lose(table).drop(range(100, 115)))
    assert spans(run(config)) == [("12", None), ("14", None)]
    page = (tmp_path / "watch-report" / "report.html").read_text()
    assert "an earlier one is not mended" in page
    assert f'style="left:0">{day(0)}<' in page
    lost = monitor.explain(day(11))
    assert lost.rows_of(lost.findings["id"][0], top=None)["id"].tolist() == [f"A{k}" for k in range(20, 50)]
    monitor.acknowledge(day(11), expected=True)
    assert [each["status"] for each in run(config)["incidents"]] == ["expected", "open"]
    monitor.acknowledge("latest", expected=True)
    assert not run(config)["alert"]


def test_a_point_that_a_holiday_excuses_is_labelled(tmp_path, drawn_report):
    land(tmp_path, [rows(n, 60 if n in (14, 16) else 300).to_pandas() for n in range(17)])
    assert run(configure(tmp_path, 'holidays = "US"'))["alerts"] == [day(16)]
    assert "excused by a holiday: Martin Luther" in (tmp_path / "watch-report" / "report.html").read_text()


def test_a_monthly_peak_blinds_no_other_day_and_must_come(tmp_path):
    def bills(number, size=300, shares=(0.3, 0.4, 0.3)):
        return pd.DataFrame({"kind": np.random.default_rng(number).choice(list("abc"), size, p=shares)})

    days = [bills(n, 2000, (0.8, 0.1, 0.1)) if day(n).endswith("01") else bills(n) for n in range(22, 122)]
    days[95 - 22], days[-1] = bills(95, shares=(0.57, 0.13, 0.3)), bills(121)
    land(tmp_path, days, 22)
    summary = run(configure(tmp_path))
    assert summary["alerts"] == ["2024-02-01", "2024-03-01", day(95), "2024-05-01"]
    assert "clumps" not in " ".join(summary["learnt"])


def priced(number, **factors):
    table = rows(number).to_pandas()
    return table.assign(y=(table.y + 1) * table.kind.map(factors).fillna(1))


@pytest.mark.parametrize(
    ("second", "where"),
    [
        ({"a": 0, "b": 0, "c": 0}, "y = 0"),
        ({"b": 100, "c": 0}, "kind = 'c' and y = 0"),
        ({"b": 100, "c": 100}, ""),
    ],
)
def test_an_acknowledged_incident_hides_no_other_fault_in_its_column(tmp_path, second, where):
    config = configure(tmp_path)
    land(tmp_path, [*map(priced, range(10)), priced(10, b=100)])
    run(config)
    dredist.Monitor(config).acknowledge("latest")
    land(tmp_path, [priced(11, **second), priced(12, **second)], 11)
    summary = run(config)
    assert (spans(summary), summary["alert"]) == ([("11", None), ("12", None)], True)
    assert where in summary["incidents"][1]["where"]
    if second == {"b": 100, "c": 0}:
        assert {each["where"] for each in summary["latest"]["findings"]} == {where, "kind = 'b'"}
    if second["b"]:
        explained = " ".join(dredist.Monitor(config).explain(day(12)).findings["where"])
        assert ("'b'" in explained, "'c'" in explained) == (True, True)
    land(tmp_path, [priced(13, b=100)], 13)
    assert spans(run(config)) == [("11", None), ("12", "14")]
    assert dredist.Monitor(config).acknowledge("latest", expected=True)["opened"] == day(10)


def test_an_unreadable_snapshot_is_an_incident_until_it_can_be_read(tmp_path, receiver, drawn_report):
    config = configure(tmp_path, "[alert]", f'webhook = "{receiver.url}"')
    write_days(tmp_path, range(4))
    (path := tmp_path / "lake" / f"date={day(2)}" / "part-0.parquet").write_bytes(b"PAR1 cut short")
    assert command("run", config, "--fail-on-alert") == 2
    page = (tmp_path / "watch-report" / "report.html").read_text()
    assert (f"{day(2)}: unreadable" in page, "No alert" in page) == (True, False)
    assert [f"{day(2)} was not read" in each["text"] for each in receiver.accepted] == [True]
    write(path, rows(2))
    assert field(run(config), "status")[day(2)] == "warming up"
    assert [each["event"] for each in receiver.accepted] == ["opened", "resolved"]


def test_a_first_run_passes_over_what_has_ended(tmp_path):
    land(tmp_path, [rows(n).to_pandas().replace("c", "not known" if n == 9 else "c") for n in range(11)])
    summary = run(configure(tmp_path))
    assert (summary["alerts"], summary["new_alerts"], summary["alert"]) == ([day(9)], [], False)
    assert summary["incidents"][0]["text"].startswith("kind c is gone, and 'not known' is new")


def test_a_chart_of_any_signal_may_begin_at_the_first_snapshot(tmp_path, monkeypatch):
    def of_every_kind(baselines, place, kind, signal):
        for other in evidence.KINDS if place < 2 else ():
            signal_point(baselines, place, other, signal)
        return signal_point(baselines, place, kind, signal)

    signal_point = evidence._signal_point
    monkeypatch.setattr(evidence, "_signal_point", of_every_kind)
    dump(tmp_path, range(14))
    dump(tmp_path, [14], lambda table: table.assign(plan="a"))
    (incident,) = run(configure(tmp_path))["incidents"]
    assert incident["column"] == "plan"
