"""Real processes on loopback. benchmarks/cluster_faults.py puts every fault in every pass."""

import signal
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import dask
import dask.dataframe as dd
import fsspec
import pandas as pd
import pytest
from distributed import Client

import dredist
from benchmarks import cluster_rig as rigs
from benchmarks.cluster_faults import disturbed_run
from dredist.cli.app import main
from dredist.engine import failures, health, passes
from dredist.engine.inputs import open_table

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the rig forks, and sets resource limits")


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with rigs.running_rig(tmp_path_factory.mktemp("rig")) as rig:
        rig.tables = rigs.write_tables(rig.folder)
        yield rig


@pytest.fixture(scope="module")
def undisturbed(rig):
    code, printed = rig.dredist("outliers", *rig.tables, "--out", rig.folder / "undisturbed").finish()
    assert code == 0, printed
    scores = pd.read_parquet(rig.folder / "undisturbed" / "scores")
    assert len(scores.drop_duplicates(["source_file", "source_row"])) == len(scores) == 18_000
    return rigs.fingerprint(rig.folder / "undisturbed")


@pytest.fixture
def client(rig):
    rig.keep_workers(2)
    rig.set_tripwire(None)
    with Client(rig.address) as client:
        yield client


@pytest.mark.parametrize(
    ("fault", "name"),
    [(rigs.kill_worker, "summing"), (rigs.kill_scheduler, "scoring"), (rigs.disk_fills, "scoring")],
)
def test_a_fault_changes_no_byte_of_the_output(rig, undisturbed, tmp_path, fault, name):
    assert disturbed_run(rig, ["outliers", *rig.tables, "--out", tmp_path], fault, name, read=7) is None
    assert rigs.fingerprint(tmp_path) == undisturbed


def test_ctrl_c_leaves_no_task_on_the_cluster(rig, client, tmp_path):
    rig.keep_workers(1)
    rig.set_tripwire("sampling", rigs.REFERENCE_BLOCKS + 1)
    job = rig.dredist("outliers", *rig.tables, "--out", tmp_path / "out")
    rigs.interrupt_client(rig, job)
    code, printed = job.finish()
    assert (code, printed.count("\n")) == (130, 1)
    rigs.wait_until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)), 60)
    assert rig.reads("sampling") < rigs.DATA_BLOCKS
    assert not (tmp_path / "out").exists()


def test_the_users_client_is_left_alone_and_sees_readable_tasks(rig, client):
    def groups(dask_scheduler):
        return set(dask_scheduler.task_prefixes)

    settings, own = repr(dask.config.config), client.submit(sum, [1, 2])
    frame = dd.read_parquet(rig.tables[1])
    result = dredist.outliers(rig.tables[0], frame)
    joined = frame.assign(score=result.scores["score"]).compute()
    assert (joined["score"] >= result.threshold).sum() == result.n_flagged
    assert (joined.loc[joined["a"] > 8, "score"] >= result.threshold).all()
    assert (client.status, own.result(), repr(dask.config.config)) == ("running", 3, settings)
    assert {"dredist-sampling", "dredist-scoring", "dredist-merge"} <= client.run_on_scheduler(groups)


@pytest.mark.parametrize(("blocks", "inputs"), [(2, 0), (rigs.DATA_BLOCKS, 1)])
def test_a_few_tasks_share_no_input_that_would_tie_them_to_one_worker(
    rig, client, monkeypatch, blocks, inputs
):
    table = open_table(rig.tables[1])
    some = [replace(table.blocks[0], index=index) for index in range(blocks)]
    monkeypatch.setattr(passes, "execute", lambda root, leaves, *_: [[len(leaf.dask) - 1 for leaf in leaves]])
    assert passes.reduce_blocks(table, print, "model", label="Asking", blocks=some) == [inputs] * blocks


def test_a_scheduler_that_stops_answering_ends_the_job(rig, client, monkeypatch):
    watch = health.Watch(client)
    monkeypatch.setattr(health, "_ANSWER_SECONDS", 0.2)
    monkeypatch.setattr(health, "_WAIT_FOR_SCHEDULER", 0.1)
    rig.scheduler.signal(signal.SIGSTOP)
    try:
        watch.look()
        with pytest.raises(failures.ClusterError, match="scheduler was lost"):
            watch.look()
    finally:
        rig.scheduler.signal(signal.SIGCONT)


def test_paths_that_only_the_client_sees_are_refused_before_any_pass(rig, client):
    memory = fsspec.filesystem("memory")
    memory.pipe_file("/only-here/a.parquet", next(rig.tables[0].iterdir()).read_bytes())
    with pytest.raises(dredist.InputError, match=r"Worker tcp://.* cannot see memory://.*a\.parquet"):
        dredist.outliers("memory://only-here", rig.tables[1])
    with pytest.raises(dredist.InputError, match=r"cannot see memory://.*out-here"):
        dredist.outliers(*rig.tables, out="memory://out-here")
    memory.rm("/only-here", recursive=True)
    assert rig.reads("sampling") == 0


def test_a_worker_with_another_version_is_named(rig, client):
    worker = min(client.nthreads())
    client.run(lambda: setattr(sys.modules["dredist"], "__version__", "0.0.1"), workers=[worker])
    with pytest.raises(dredist.InputError, match=f"worker {worker} has dredist 0.0.1"):
        dredist.outliers(*rig.tables)
    rig.keep_workers(0)


def test_a_cluster_with_no_workers_is_reported(rig, monkeypatch, capsys):
    rig.keep_workers(0)
    with Client(rig.address) as client:
        rigs.wait_until(lambda: not client.nthreads())
    monkeypatch.setenv("DREDIST_WORKER_WAIT", "0.1")
    with pytest.raises(SystemExit, match="1"):
        main(["outliers", *map(str, rig.tables), "--scheduler", rig.address])
    assert "has had no workers for 0.1 s" in capsys.readouterr().err


@pytest.mark.parametrize("scheme", ["tcp", "tls"])
def test_an_unreachable_scheduler_is_a_failure_that_may_pass(capsys, tmp_path, scheme):
    subprocess.run([Path(__file__).parents[2] / "cluster/certificates.sh", tmp_path], check=True)
    files = {"ca-file": "ca.pem", "client.cert": "client.pem", "client.key": "client.key"}
    settings = {f"distributed.comm.tls.{name}": str(tmp_path / file) for name, file in files.items()}
    with socket.socket() as reserved, dask.config.set(settings, distributed__comm__timeouts__connect="200ms"):
        reserved.bind(("127.0.0.1", 0))
        address = f"{scheme}://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(SystemExit, match="1"):
            main(["outliers", "a.parquet", "b.parquet", "--scheduler", address])
    assert f"No Dask scheduler answers at {address}" in capsys.readouterr().err


def test_where_spills_are_not_shared_a_task_goes_to_the_worker_that_parsed_its_span(
    client, tmp_path, monkeypatch
):
    monkeypatch.setattr(passes, "_share_spills", lambda _: False)
    monkeypatch.setattr("dredist.tables.formats.text.survey._TASK_ITEMS", 1)
    monkeypatch.setattr("dredist.tables.table.BLOCK_ROWS", 10)
    for part in range(8):
        (tmp_path / f"{part}.csv").write_text("a,b\n" + "1,x\n" * 10)
    table = open_table(tmp_path)
    homes = [block.parts[0].piece.receipt.worker for block in table.blocks]
    assert set(homes) <= set(client.nthreads())

    def preferred(*_):
        from distributed import get_worker

        task = get_worker().state.tasks[get_worker().get_current_task()]
        return task.annotations["workers"][0]

    assert passes.map_blocks(table, preferred, None, label="Asking") == homes
