"""Resuming, replacing and thinning an outlier job's output, in one process."""

import errno
import logging
import pickle
import shutil

import fsspec
import pandas as pd
import pytest
from moto.server import ThreadedMotoServer

import dredist
from benchmarks import cluster_rig as rigs
from dredist.jobs.outliers import explaining, job
from dredist.report import render
from dredist.store.output import OutputFolder
from dredist.store.partitions import Partitions

FAILING_BLOCK = 8


@pytest.fixture(scope="module", autouse=True)
def small_blocks_and_no_plots():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dredist.tables.table.BLOCK_ROWS", rigs.BLOCK_ROWS)
        patch.setattr(render, "page", lambda *_: "")
        # As on large tables, where the folds share one layout. test_faults.py resumes the other kind.
        patch.setattr("dredist.detector.fit.OWN_LAYOUTS_UP_TO", 0)
        yield


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return rigs.write_tables(tmp_path_factory.mktemp("tables"))


@pytest.fixture(scope="module")
def whole(tables, tmp_path_factory):
    out = tmp_path_factory.mktemp("whole")
    dredist.outliers(*tables, out=out)
    return out


@pytest.fixture
def written(monkeypatch):
    """The blocks that get written."""
    blocks, write = [], Partitions.write
    monkeypatch.setattr(Partitions, "write", lambda self, i, rows: (blocks.append(i), write(self, i, rows)))
    return blocks


def run_out_of_disk(*inputs, **options):
    write = Partitions.write

    def failing(self, index, rows):
        if index == FAILING_BLOCK:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(self, index, rows)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Partitions, "write", failing)
        dredist.outliers(*inputs, **options)


def stop_before_the_summary(*inputs, **options):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("dredist.api.outliers.publish", lambda *_: 1 / 0)
        dredist.outliers(*inputs, **options)


def test_only_missing_and_damaged_partitions_are_made_again(tables, whole, tmp_path, written, monkeypatch):
    stop_before_the_summary(*tables, out=tmp_path)
    (tmp_path / "scores" / "part-00000002.parquet").unlink()
    (tmp_path / "scores" / "part-00000005.parquet").write_bytes(b"PAR1")
    (tmp_path / "scores" / ".part-00000005.parquet.0123abcd.draft").touch()
    receipt = next(tmp_path.rglob("00000007.npz"))
    receipt.write_bytes(receipt.read_bytes().replace(bytes(64), b"\1" * 64, 1))
    written.clear()
    monkeypatch.delattr(job, "fit_detector")
    result = dredist.outliers(*tables, out=tmp_path)
    assert sorted(written) == [2, 5, 7]
    assert rigs.fingerprint(tmp_path) == rigs.fingerprint(whole)
    assert result.scores["score"].compute().tolist() == pd.read_parquet(whole / "scores")["score"].tolist()


def test_a_damaged_fit_is_made_again(tables, whole, tmp_path):
    run_out_of_disk(*tables, out=tmp_path)
    next(tmp_path.rglob("fit.npz")).write_bytes(b"PK")
    dredist.outliers(*tables, out=tmp_path)
    assert rigs.fingerprint(tmp_path) == rigs.fingerprint(whole)


@pytest.mark.parametrize(
    ("earlier", "named"),
    [({"random_state": 1}, "the seed"), ({"exclude": "c", "keep": "c"}, "`exclude` and `keep`")],
)
def test_changed_options_start_afresh(tables, whole, tmp_path, caplog, earlier, named):
    run_out_of_disk(*tables, out=tmp_path, **earlier)
    with caplog.at_level(logging.INFO, "dredist"):
        dredist.outliers(*tables, out=tmp_path)
    assert f"Starting afresh: {named} changed" in caplog.text
    assert rigs.fingerprint(tmp_path) == rigs.fingerprint(whole)


def test_a_rewritten_file_starts_afresh(tables, whole, tmp_path):
    model, data = dredist.load(whole), shutil.copytree(tables[1], tmp_path / "data")
    stop_before_the_summary(model, data, out=tmp_path / "out")
    shutil.copyfile(data / "part-01.parquet", data / "part-00.parquet")
    dredist.outliers(model, data, out=tmp_path / "out")
    scores = pd.read_parquet(tmp_path / "out" / "scores")["score"].to_numpy().reshape(rigs.DATA_BLOCKS, -1)
    assert (scores[0] == scores[1]).all()


def test_old_results_outlive_a_failed_overwrite(tables, whole, tmp_path):
    out, model = shutil.copytree(whole, tmp_path / "out"), dredist.load(whole)
    run_out_of_disk(model, tables[1], out=out, overwrite=True, keep="kind")
    assert rigs.fingerprint(whole).items() <= rigs.fingerprint(out).items()
    dredist.outliers(model, tables[1], out=out, overwrite=True, keep="kind")
    assert rigs.fingerprint(out).keys() == rigs.fingerprint(whole).keys()
    assert pd.read_parquet(out / "scores")["kind"].notna().sum() == 18_000


def test_flagged_only_writes_exactly_the_flagged_rows_even_after_a_failure(tables, whole, tmp_path):
    run_out_of_disk(*tables, out=tmp_path, flagged_only=True, fdr=0.2)
    result = dredist.outliers(*tables, out=tmp_path, flagged_only=True, fdr=0.2)
    every, flagged = pd.read_parquet(whole / "scores"), pd.read_parquet(tmp_path / "flagged_scores")
    assert flagged.to_numpy().tolist() == every[every["score"] >= result.threshold].to_numpy().tolist()
    assert len(flagged) == result.n_flagged > 100
    assert not (tmp_path / "scores").exists()
    assert result.scores["score"].compute().tolist() == every["score"].tolist()


def test_flagged_only_with_nothing_flagged_is_still_readable(tables, whole, tmp_path):
    quiet = pd.read_parquet(tables[0])[:50]
    assert (
        dredist.outliers(dredist.load(whole), quiet, out=tmp_path, flagged_only=True, fdr=1e-6).n_flagged == 0
    )
    assert pd.read_parquet(tmp_path / "flagged_scores")["score"].empty


@pytest.fixture
def s3(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    settings = {
        "key": "dummy",
        "secret": "dummy",
        "endpoint_url": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
    }
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setitem(fsspec.config.conf, "s3", settings)
    yield fsspec.filesystem("s3")
    server.stop()


def test_an_object_store_resumes_and_overwrites(tables, whole, s3):
    s3.mkdir("resumed")
    model, out = dredist.load(whole), "s3://resumed/out"
    for fdr in (0.05, 0.01):
        run_out_of_disk(model, tables[1], out=out, overwrite=True, fdr=fdr)
        result = dredist.outliers(model, tables[1], out=out, overwrite=True, fdr=fdr)
    assert len(result.scores.compute()) == 18_000
    assert {path.removeprefix("resumed/out/") for path in s3.find(out)} == rigs.fingerprint(whole).keys()


def test_a_mistyped_bucket_is_not_created(tables, s3):
    with pytest.raises(dredist.InputError, match=r"cannot be written .*bucket does not exist"):
        dredist.shift(*tables, out="s3://mistyped/out")
    assert "mistyped" not in s3.ls("", refresh=True)


def test_a_policy_that_allows_one_prefix_is_enough(tables, whole, s3, monkeypatch):
    s3.mkdir("shared")
    call = type(s3)._call_s3
    list_folder = type(s3)._iterdir

    async def call_within(self, method, *more, **request):
        if not request.get("Key", request.get("Prefix", "team/" * ("Delete" in request))).startswith("team/"):
            raise PermissionError("Access Denied")
        return await call(self, method, *more, **request)

    def list_within(self, bucket, **request):
        if not request["prefix"].startswith("team/"):
            raise PermissionError("Access Denied")
        return list_folder(self, bucket, **request)

    monkeypatch.setattr(type(s3), "_call_s3", call_within)
    monkeypatch.setattr(type(s3), "_iterdir", list_within)
    dredist.outliers(dredist.load(whole), tables[1], out="s3://shared/team/out")
    assert s3.isfile("shared/team/out/summary.json")
    with pytest.raises(dredist.InputError, match=r"cannot be written \(Access Denied"):
        dredist.outliers(dredist.load(whole), tables[1], out="s3://shared/other/out")


@pytest.mark.parametrize("run", [dredist.outliers, dredist.shift, dredist.importance_weights])
def test_two_runs_cannot_share_a_folder(tables, tmp_path, run):
    with OutputFolder(tmp_path).claimed(), pytest.raises(dredist.InputError, match="Another dredist"):
        run(*tables, out=tmp_path)


@pytest.mark.parametrize("run", [dredist.outliers, dredist.importance_weights])
def test_a_task_that_outlives_its_run_cannot_change_a_later_runs_scores(tables, whole, tmp_path, run):
    stragglers = []

    def stall(self, index, rows):
        stragglers.append((self, index, list(rows)))
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Partitions, "write", stall)
        run(tables[0], tables[0], out=tmp_path)
    dredist.outliers(*tables, out=tmp_path)
    partitions, index, rows = stragglers[0]
    with pytest.raises(FileNotFoundError):
        partitions.write(index, iter(rows))
    assert rigs.fingerprint(tmp_path) == rigs.fingerprint(whole)


@pytest.mark.parametrize("writer", ["to_parquet", "to_csv"])
def test_a_file_replaced_between_passes_stops_the_job(tables, whole, tmp_path, monkeypatch, writer):
    rows, path, examine = pd.read_parquet(tables[1])[:500], tmp_path / "rows", explaining._findings
    getattr(rows, writer)(path, index=False)
    replaced = lambda *given: (getattr(rows[::-1], writer)(path, index=False), examine(*given))[1]  # noqa: E731
    monkeypatch.setattr(explaining, "_findings", replaced)
    with pytest.raises(dredist.InputError, match="rows changed while it was being read"):
        dredist.outliers(dredist.load(whole), path, out=tmp_path / "out")
    assert not (tmp_path / "out" / "summary.json").exists()


def test_a_log_may_grow_between_passes(tables, whole, tmp_path, monkeypatch):
    rows, path, examine = pd.read_parquet(tables[1])[:500], tmp_path / "rows.csv", explaining._findings
    rows.to_csv(path, index=False)
    grown = lambda *given: (rows.to_csv(path, index=False, header=False, mode="a"), examine(*given))[1]  # noqa: E731
    monkeypatch.setattr(explaining, "_findings", grown)
    assert dredist.outliers(dredist.load(whole), path).summary()["rows"] == {"data": 500}


def test_a_file_may_go_once_it_is_read_and_the_result_still_pickles(tables, whole, tmp_path, monkeypatch):
    path, examine = tmp_path / "rows.parquet", explaining._findings
    pd.read_parquet(tables[1])[:500].to_parquet(path)
    monkeypatch.setattr(explaining, "_findings", lambda *given: (examine(*given), path.unlink())[0])
    result = dredist.outliers(dredist.load(whole), path)
    assert pickle.loads(pickle.dumps(result)).summary()["rows"] == {"data": 500}
