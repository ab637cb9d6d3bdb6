"""Every kind that commit 1c53720 stored still opens, and gives what it gave then. The fixture is never regenerated."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import dredist
from tests.release.stored_cases import coordinates, outputs

ARCHIVE = Path(__file__).parents[1] / "fixtures" / "stored-v1.tar.xz"
with tarfile.open(ARCHIVE) as archive:
    NAMES = sorted(path.stem for path in map(Path, archive.getnames()) if path.suffixes == [".npz"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("stored")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(path, filter="data")
    return path


def differing(found, path):
    with np.load(path) as expected:
        return [
            key
            for key, values in expected.items()
            if np.shape(found[key]) != values.shape
            or not np.allclose(found[key], values, 2e-3, 2e-4 * np.abs(values).max() + 1e-9)
        ]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_a_stored_model_gives_what_it_gave(name, folder, tmp_path):
    model = dredist.load(folder / name)
    assert differing(outputs(name, model, folder), folder / f"{name}.npz") == []
    model.save(tmp_path / name)
    assert differing(outputs(name, dredist.load(tmp_path / name), folder), folder / f"{name}.npz") == []


@pytest.mark.parametrize("name", ["ulsif", "ulsif_from_csv"])
def test_a_stored_encoding_reads_each_column_as_it_did(name, folder):
    assert differing(coordinates(name, folder), folder / f"{name}.coordinates.npz") == []


def test_the_fixture_holds_every_released_kind_and_encoding(folder):
    stored = [json.loads((folder / name / "zarr.json").read_text())["attributes"] for name in NAMES]
    assert {(item["dredist_kind"], item["format_version"]) for item in stored} == {
        (kind, 1)
        for kind in (
            "baselines", "conditional", "least_squares", "lsdd", "lsif", "outlier_detector", "outliers", "sketch",
            "sketch_basis", "ulsif", "weighted",
        )
    }  # fmt: skip
    metas = [json.loads(item["meta"]) for item in stored]
    columns = [column for meta in metas if "encoder" in meta for column in meta["encoder"]["columns"]]
    assert {column["kind"] for column in columns} == {
        "number",
        "category",
        "text",
        "ip",
        "time",
        "length",
        "empty",
    }
    coders = [coder for column in columns for coder in column["coders"]]
    assert {coder["type"] for coder in coders} == {"number", "spelling", "constant", "linear", "levels"}
    views = {
        "value",
        "present",
        "items",
        "day_sine",
        "day_cosine",
        "weekday",
        "subnet",
        "network",
        "spelling",
    }
    assert {coder["view"] for coder in coders} > views
