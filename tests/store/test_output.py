"""dredist deletes only what it wrote, and one run at a time owns a folder."""

import json

import fsspec
import numpy as np
import pandas as pd
import pytest

import dredist
from dredist.report import render
from dredist.store.ledger import LEDGER
from dredist.store.output import OutputFolder

ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["a", "b"])
PAIR = ROWS[:200], ROWS[200:]


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    monkeypatch.setattr(render, "page", lambda *_: "")


def add(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("mine")


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("has_ledger", [True, False])
def test_a_users_files_outlive_every_overwrite(tmp_path, has_ledger):
    mine = [
        "scores/exam.csv",
        ".draft",
        ".notes.draft",
        "flagged.parquet",
        "flagged_scores/part-00000000.parquet",
    ]
    dredist.shift(*PAIR, out=tmp_path)
    if not has_ledger:
        (tmp_path / LEDGER).unlink()
    add(tmp_path, *mine)
    for job in (dredist.shift, dredist.importance_weights, dredist.shift):
        job(*PAIR, out=tmp_path, overwrite=True)
        assert [(tmp_path / name).read_text() for name in mine] == ["mine"] * len(mine)
    assert files(tmp_path) - {*mine, LEDGER, ".dredist"} == set(json.loads((tmp_path / LEDGER).read_text()))
    assert files(tmp_path / "scores") == {"exam.csv"}


@pytest.mark.parametrize(
    "name", ["flagged.parquet", "scores", "scores/part-00000000.parquet", "model.zarr/a.txt"]
)
def test_a_file_in_the_way_is_refused_before_anything_is_deleted(tmp_path, name):
    dredist.shift(*PAIR, out=tmp_path)
    add(tmp_path, name)
    before = files(tmp_path)
    with pytest.raises(dredist.InputError, match=f"{name} was not written by dredist"):
        dredist.outliers(*PAIR, out=tmp_path, overwrite=True)
    assert files(tmp_path) == before


def test_results_from_before_the_ledger_are_replaced_whole(tmp_path):
    dredist.importance_weights(*PAIR, out=tmp_path / "old")
    (tmp_path / "old" / LEDGER).unlink()
    for name in ("old", "new"):
        dredist.shift(*PAIR, out=tmp_path / name, overwrite=True)
    assert files(tmp_path / "old") == files(tmp_path / "new")
    assert not (tmp_path / "old" / "scores").exists()


def test_a_run_that_starts_second_never_replaces_finished_results(tmp_path):
    late = OutputFolder(tmp_path)
    dredist.shift(*PAIR, out=tmp_path)
    with pytest.raises(dredist.InputError, match="holds finished results"), late.claimed():
        pass
    assert (tmp_path / "summary.json").exists()


def test_without_locks_the_slower_run_gives_way(tmp_path):
    out = f"memory://{tmp_path.name}"
    with OutputFolder(out).claimed() as slower:
        dredist.shift(*PAIR, out=out)
        with pytest.raises(dredist.InputError, match="holds finished results"):
            slower.begin()
    assert fsspec.filesystem("memory").exists(f"{out}/summary.json")
