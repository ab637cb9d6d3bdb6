"""Detectors of format 3 must keep their scores. Running this file wrote the archive, which is never made again."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dredist

ARCHIVE = Path(__file__).parents[1] / "fixtures" / "detectors-v3.tar.xz"


def orders(seed, rows):
    rng = np.random.default_rng(seed)
    columns = {"price": rng.choice([3.1, 6.0, 6.75, 9.5], rows), "kind": rng.choice(list("xyz"), rows)}
    return pd.DataFrame({**columns, "weight": rng.normal(size=rows)})


def write(folder):
    reference, rows = orders(0, 200), orders(1, 60)
    rows.loc[:2, "price"] = 70.0
    rows.to_parquet(folder / "rows.parquet")
    results = {
        "cells": dredist.outliers(reference, rows),
        "alone": dredist.outliers(reference),
        "kernels": dredist.outliers(reference[:40], rows, method="ulsif"),
    }
    for name, result in results.items():
        result.model.save(folder / name)
    expected = {name: result.model.score(rows).to_dict("list") for name, result in results.items()}
    (folder / "expected.json").write_text(json.dumps(expected))


@pytest.mark.parametrize("name", ["cells", "alone", "kernels"])
def test_a_model_gives_its_outputs(name, tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path, filter="data")
    assert json.loads((tmp_path / name / "zarr.json").read_text())["attributes"]["format_version"] == 3
    expected = pd.DataFrame(json.loads((tmp_path / "expected.json").read_text())[name])
    found = dredist.load(tmp_path / name).score(pd.read_parquet(tmp_path / "rows.parquet"))
    np.testing.assert_allclose(found[["score", "ratio"]], expected[["score", "ratio"]], 2e-3, 2e-3)
    np.testing.assert_allclose(found["p_value"], expected["p_value"], atol=0.03)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
