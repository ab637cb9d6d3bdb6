import shutil
from pathlib import Path

import pytest

from dredist import InputError
from dredist.api.monitor import compare_ranges, run_monitor
from dredist.store.history import FORMAT, HistoryStore, Overtaken
from tests.monitor.helpers import day, field, write_days

FIXTURE = Path(__file__).parents[1] / "fixtures" / "monitor-1"


def test_a_store_of_format_1_opens_and_goes_on(tmp_path):
    """It holds two days of 100 rows from ``write_days``, the second of them moved."""
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    found = compare_ranges(tmp_path / "watch.toml", day(0), day(1))
    assert (found.alert, found.columns["name"][0]) == (True, "x")
    write_days(tmp_path, [2], count=100)
    summary = run_monitor(tmp_path / "watch.toml").summary()
    assert field(summary, "baseline_rows") == {day(0): None, day(1): 100, day(2): 100}
    assert (summary["sketched"], summary["alerts"], summary["new_alerts"]) == ([day(2)], [day(1)], [])


def test_a_newer_format_is_refused(tmp_path):
    HistoryStore(str(tmp_path)).commit(0, {})
    (state,) = (tmp_path / "states").iterdir()
    state.write_text(state.read_text().replace(f'"format":{FORMAT}', '"format":99'))
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        HistoryStore(str(tmp_path)).read()


def test_a_stalled_run_cannot_commit_under_a_number_that_was_pruned(tmp_path, monkeypatch):
    store, stalled = HistoryStore(str(tmp_path)), HistoryStore(str(tmp_path))
    for number in range(6):
        store.commit(number, {"n": number})
    assert len(list((tmp_path / "states").iterdir())) == 3
    monkeypatch.setattr(stalled, "newest", lambda: 1)
    with pytest.raises(Overtaken):
        stalled.commit(1, {"n": "stale"})
    assert store.read() == (6, {"n": 5})
