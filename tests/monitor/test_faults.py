import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from dredist import InputError
from dredist.api.monitor import compare_ranges, report_monitor
from dredist.store.history import HistoryStore
from tests.monitor.helpers import (
    command,
    configure,
    day,
    field,
    run,
    sketch_file,
    write_days,
    written_summary,
)

KILLED_AT_A_RENAME = """
import os, signal, sys
from dredist.cli.app import main
rename = os.replace
def fatal(source, target):
    if sys.argv[1] in str(target):
        os.kill(os.getpid(), signal.SIGKILL)
    rename(source, target)
os.replace = fatal
main(sys.argv[2:])
"""


class Died(BaseException):
    pass


@pytest.fixture
def config(tmp_path, receiver):
    write_days(tmp_path, range(3), moved=[1], count=100)
    return configure(tmp_path, "[alert]", "threshold = 0.3", f'webhook = "{receiver.url}"')


@pytest.fixture
def broken(tmp_path, config):
    """The incident of day 1 is still open, so a first run posts it."""
    write_days(tmp_path, [2], moved=[2], count=100)


def afresh(folder, receiver):
    receiver.accepted.clear()
    for name in ("watch-store", "watch-report"):
        shutil.rmtree(folder / name)


def test_dying_before_any_write_loses_nothing(tmp_path, config, broken, receiver, monkeypatch):
    expected, ids = run(config), {alert["id"] for alert in receiver.accepted}
    assert expected["new_alerts"] == [day(1), day(2)]
    assert len(ids) == 1
    rename = os.replace
    for fatal in itertools.count():
        afresh(tmp_path, receiver)
        writes = itertools.count()

        def dying(source, target, writes=writes, fatal=fatal):
            if ".draft/" not in str(target) and next(writes) == fatal:
                raise Died
            rename(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", dying)
            patch.setattr("dredist.monitor.updating._SECONDS_BETWEEN_COMMITS", -1)
            try:
                run(config)
                break
            except Died:
                pass
        summary = run(config)
        assert (summary["snapshots"], summary["new_alerts"]) == (expected["snapshots"], [day(1), day(2)])
        assert {alert["id"] for alert in receiver.accepted} == ids
    assert fatal >= 12


def test_a_killed_run_frees_the_store(tmp_path, config, broken, receiver):
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_A_RENAME, "0002.json", "monitor", "run", config])
    assert (killed.returncode, receiver.accepted) == (-signal.SIGKILL, [])
    summary = run(config)
    assert (summary["rows"]["read"], summary["new_alerts"], len(receiver.accepted)) == (
        0,
        [day(1), day(2)],
        1,
    )


def test_runs_on_one_disk_take_turns(config, broken, receiver):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(run, [config] * 2)
    assert first["snapshots"] == second["snapshots"]
    assert sorted(summary["rows"]["read"] for summary in (first, second)) == [0, 300]
    assert len(receiver.accepted) == 1


@pytest.mark.parametrize("overtaken_at", range(4))
def test_without_a_lock_the_slower_run_starts_again(
    tmp_path, config, broken, receiver, monkeypatch, overtaken_at
):
    commit, commits = HistoryStore.commit, itertools.count()

    def interrupted(store, after, state):
        if next(commits) == overtaken_at:
            write_days(tmp_path, [3], moved=[3], count=100)
            run(config)
        return commit(store, after, state)

    monkeypatch.setattr(HistoryStore, "lock", lambda store: nullcontext())
    monkeypatch.setattr(HistoryStore, "commit", interrupted)
    summary = run(config)
    assert field(summary, "rows") == {day(number): 100 for number in range(4)}
    assert written_summary(tmp_path)["snapshots"] == summary["snapshots"]
    assert (len(summary["bases"]), {alert["snapshot"] for alert in receiver.accepted}) == (1, {day(1)})


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("harm", [flip, os.remove, lambda path: path.write_bytes(bytes(path.stat().st_size))])
def test_a_damaged_sketch_is_named_and_made_again(config, harm):
    before, file = run(config), sketch_file(config, day(1))
    harm(file)
    with pytest.raises(InputError, match=f"sketch of {day(1)} is damaged.*{file.name}"):
        compare_ranges(config, day(0), day(1))
    assert file.name in report_monitor(config).notes[0]
    after = run(config)
    assert (after["sketched"], after["snapshots"]) == ([day(1)], before["snapshots"])
    assert file.name in after["notes"][0]


def test_damage_that_the_check_passes_over_is_found_on_use(tmp_path, config, monkeypatch):
    monkeypatch.setattr("dredist.monitor.history._VERIFIED", 1)
    run(config)
    flip(sketch_file(config, day(0)))
    write_days(tmp_path, [3], count=100)
    summary = run(config)
    assert (summary["sketched"], summary["latest"]["baseline_rows"]) == ([day(3), day(0)], 200)


def test_a_sketch_that_cannot_be_made_again_is_left_out_until_it_is_restored(tmp_path, config, capsys):
    before, file = run(config), sketch_file(config, day(0))
    backup = file.read_bytes()
    flip(file)
    shutil.rmtree(tmp_path / "lake" / f"date={day(0)}")
    write_days(tmp_path, [3], count=100)
    assert command("run", config) == 2
    assert file.name in capsys.readouterr().err
    summary = run(config)
    assert (summary["problems"], summary["latest"]["baseline_rows"]) == ([], 100)
    assert file.name in summary["notes"][0]
    assert summary["snapshots"][1:3] == before["snapshots"][1:]
    file.write_bytes(backup)
    assert run(config)["latest"]["baseline_rows"] == 200


def test_a_damaged_state_or_basis_is_named_and_the_cure_works(tmp_path, config):
    before = run(config)
    newest = max((tmp_path / "watch-store" / "states").iterdir())
    flip(newest)
    with pytest.raises(InputError, match=f"{newest.name} is damaged"):
        run(config)
    newest.unlink()
    assert run(config)["snapshots"] == before["snapshots"]
    shutil.rmtree(next((tmp_path / "watch-store" / "bases").iterdir()) / "centers" / "c")
    with pytest.raises(InputError, match=r"basis.*damaged.*--new-basis"):
        run(config)
    assert set(field(run(config, new_basis=day(1)), "basis").values()) == {1, 2}


def test_superseded_sketches_are_deleted_after_a_day(tmp_path, config):
    run(config)
    old = sketch_file(config, day(2))
    write_days(tmp_path, [2], count=120)
    run(config)
    run(config)
    assert old.exists()
    for file in old.parent.iterdir():
        os.utime(file, (time.time() - 90_000,) * 2)
    run(config)
    assert set(old.parent.iterdir()) == {sketch_file(config, day(number)) for number in range(3)}
