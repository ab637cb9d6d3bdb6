"""What format 2 stored must keep opening. Running this file wrote the archive, which is never made again."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dredist

ARCHIVE = Path(__file__).parents[1] / "fixtures" / "stored-v2.tar.xz"
CONFIG = """source.path = "lake"
alert.notify = "incidents"
performance = { reference = "holdout.parquet", label = "y", prediction = "price" }
"""


def orders(seed, rows):
    rng = np.random.default_rng(seed)
    price = rng.choice([3.1, 6.0, 6.75, 9.5], rows)
    columns = {
        "price": price,
        "kind": rng.choice(list("xyz"), rows),
        "user": rng.integers(rows // 6, size=rows),
    }
    return pd.DataFrame(
        {**columns, "y": price + rng.normal(size=rows), "v": list(rng.normal(1, 1, (rows, 4)))}
    )


def land(folder, day, factor=1):
    (path := folder / "lake" / f"date=2024-01-{day:02}").mkdir(parents=True)
    rows = orders(day, 120).drop(columns=["y", "user"])
    rows.assign(price=rows["price"] * factor).to_parquet(path / "part.parquet")


def write(folder):
    reference, rows = orders(0, 300), orders(1, 60)
    rows.loc[:2, "price"] = 70.0
    rows.to_parquet(folder / "rows.parquet")
    scores = {}
    for name, options in (("detector", {}), ("entities", {"entity": "user", "exclude": "v"})):
        model = dredist.outliers(reference, rows, **options).model
        model.save(folder / name)
        scores[name] = model.score(rows)["score"].tolist()
    reference.drop(columns="user").to_parquet(folder / "holdout.parquet")
    (folder / "watch.toml").write_text(CONFIG)
    for day in range(1, 11):
        land(folder, day, 100 if day == 10 else 1)
    summary = dredist.Monitor(folder / "watch.toml").run().summary()
    (folder / "expected.json").write_text(json.dumps(scores | {"snapshots": summary["snapshots"]}))
    for name in ("lake", "watch-report"):
        shutil.rmtree(folder / name)


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path, filter="data")
    return tmp_path, json.loads((tmp_path / "expected.json").read_text())


@pytest.mark.parametrize("name", ["detector", "entities"])
def test_a_model_gives_its_scores(stored, name):
    folder, expected = stored
    scores = dredist.load(folder / name).score(pd.read_parquet(folder / "rows.parquet"))["score"]
    np.testing.assert_allclose(scores, expected[name], 2e-3, 2e-3)


def test_a_store_keeps_its_findings_and_its_incident_goes_on(stored):
    folder, expected = stored
    land(folder, 11, 100)
    *kept, new = dredist.Monitor(folder / "watch.toml").run().summary()["snapshots"]
    for name in ("snapshot", "status", "effect", "incident", "performance"):
        assert [each[name] for each in kept] == [each[name] for each in expected["snapshots"]]
    for now, before in zip(kept, expected["snapshots"], strict=True):
        for finding, stored_finding in zip(now["findings"], before["findings"], strict=True):
            assert stored_finding.items() <= finding.items()
    assert new["alert"] and new["incident"] == kept[-1]["incident"]


if __name__ == "__main__":
    write(Path(sys.argv[1]))
