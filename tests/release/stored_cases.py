"""What is asked of each stored kind. Run against a release, this writes that release's fixture.

python tests/release/stored_cases.py tests/fixtures/stored-v1
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

import dredist
from dredist.encoding.encoder import Encoder
from dredist.engine.sampling import take_rows
from dredist.fitting.pair import open_for

KINDS = {"forced_category": "category", "forced_text": "text", "forced_length": "length"}
NUMBERS = ["number", "skewed"]


def table(rng, rows):
    """A column for every kind, coder and view, and text that a later parser might read in another way."""

    def among(*values):
        return [values[k] for k in rng.randint(len(values), size=rows)]

    def spelt(pattern, low, high):
        return [pattern.format(value) for value in rng.uniform(low, high, rows)]

    number = rng.normal(size=rows)
    times = pd.Timestamp("2024-03-20") + pd.to_timedelta(rng.randint(20 * 86400, size=rows), "s")
    born = pd.Timestamp("1950") + pd.to_timedelta(rng.randint(15000, size=rows), "D")
    columns = {
        "number": number,
        "skewed": np.exp(2 * rng.normal(size=rows)),
        "gaps": np.where(rng.rand(rows) < 0.1, np.nan, rng.normal(size=rows)),
        "constant": 0.1,
        "constant_with_gaps": among(7.0, 7.0, np.nan),
        "empty": np.nan,
        "label": np.where(number + rng.normal(size=rows) > 0, "high", "low"),
        "many_levels": among(*(f"c{k}" for k in range(40)), None),
        "truth": among(True, False),
        "zero_or_one": among(0, 1),
        "yes_or_no": among("yes", "no"),
        "status": among(200, 404, 500),
        "message": spelt("request took {:.3f} before it was served", 0, 100),
        "address": [f"10.{a}.{b}.{c}" for a, b, c in rng.randint(4, size=(rows, 3))],
        "address_v6": spelt("2001:db8::{:.0f}", 1, 30),
        "address_with_port": spelt("10.0.0.1:{:.0f}", 1024, 65000),
        "time": times,
        "zoned_time": times.tz_localize("UTC").tz_convert("Europe/Berlin"),
        "few_days": pd.Timestamp("2024-03-20") + pd.to_timedelta(rng.randint(3 * 86400, size=rows), "s"),
        "iso_time": times.strftime("%Y-%m-%dT%H:%M:%S+02:00"),
        "created_at": (times - pd.Timestamp(0)).total_seconds(),
        "time_of_day": times.time,
        "born": born.date,
        "day_first": born.strftime("%d/%m/%Y"),
        "duration": pd.to_timedelta(rng.randint(5000, size=rows), "s"),
        "money": spelt("${:,.2f}", 500, 5000),
        "percent": spelt("{:.1f}%", 0, 100),
        "latency": spelt("{:.0f} ms", 1, 900),
        "version": among("3.1", "3.9", "3.10", "3.11"),
        "padded": spelt("{:05.0f}", 0, 20),
        "numbers_as_text": spelt("{:.2f}", -5, 5),
        "tags": [["a"] * count for count in rng.randint(5, size=rows)],
        "embedding": rng.normal(size=(rows, 16)).tolist(),
        "forced_category": among(1.5, 2.5, 4.0),
        "forced_text": among("ab", "cde", "F-1"),
        "forced_length": among("a", "bb", "cccc"),
    }
    return pd.DataFrame(columns)


def with_surprises(rows):
    """Missing, unseen and extreme values, which take other paths through a coder."""
    rows = rows.copy()
    rows.loc[0, ["number", "constant", "label", "message", "address", "time", "born", "money"]] = None
    rows.loc[1, ["number", "skewed", "constant", "constant_with_gaps", "empty", "status"]] = (
        1e6,
        -5,
        3,
        1,
        1,
        418,
    )
    rows.loc[2, ["label", "many_levels", "message", "address"]] = "new", "zz", "Qx9$ é\t7", "192.168.1.1"
    rows.at[3, "embedding"], rows.at[4, "embedding"] = [0.0] * 16, [1.0] * 3
    return rows


def fit_all(folder):
    wide = [dredist.source(folder / f"{name}.parquet", kinds=KINDS) for name in ("usual", "rows")]
    text = [dredist.source(folder / f"{name}.csv", kinds=KINDS) for name in ("usual", "rows")]
    usual = pd.read_parquet(folder / "usual.parquet")
    X, y, narrow = usual[["skewed", "gaps", "many_levels"]], usual["number"], usual[NUMBERS]
    pair = narrow[:60], narrow[60:120] + 0.3
    sketch = dredist.sketch(
        wide[0], columns=[*usual.columns[:24], "money", "latency", "version", "embedding"]
    )
    return {
        "ulsif": dredist.ULSIF(centers=8).fit(*wide),
        "ulsif_from_csv": dredist.ULSIF(centers=8).fit(*text),
        "ulsif_published": dredist.ULSIF(centers=8, shrink_to=0, alpha=0.1, standardize=False).fit(*pair),
        "lsdd": dredist.LSDD(centers=8).fit(*pair),
        "lsif": dredist.LSIF(centers=8).fit(*pair),
        "kliep": dredist.KLIEP(centers=8).fit(*pair),
        "kmm": dredist.KMM().fit(*pair),
        "logistic": dredist.LogisticRatio(centers=8).fit(*pair),
        "kde_ratio": dredist.KDERatio().fit(*pair),
        "kde_difference": dredist.KDEDifference().fit(*pair),
        "regressor": dredist.KernelRegressor(target=X[:99], centers=8).fit(X, y),
        "classifier": dredist.KernelClassifier(priors={"high": 1, "low": 3}, centers=8).fit(
            X, usual["label"]
        ),
        "conditional": dredist.ConditionalDensity(centers=8).fit(X, y),
        "weighted": dredist.ImportanceWeighted(Ridge(), pair[1]).fit(narrow, usual["zero_or_one"]),
        "outliers": dredist.outliers(*wide).model,
        "outlier_detector": dredist.OutlierDetector(reference=X[:99]).fit(X[99:]),
        "sketch": sketch,
        "sketch_basis": sketch.basis,
    }


def outputs(name, model, folder):
    """Numbers that the model gives for the stored rows, and its documented attributes."""
    path = folder / ("rows.csv" if name.endswith("csv") else "rows.parquet")
    rows = pd.read_parquet(folder / "rows.parquet")
    X, complete = rows[["skewed", "gaps", "many_levels"]], rows[NUMBERS][2:]
    match name:
        case "ulsif" | "ulsif_from_csv":
            found = {"ratio": model.ratio(path), "cv_": model.cv_}
        case "lsdd":
            found = {"difference": model.difference(complete), "error": model.standard_error(complete)}
        case "kde_difference":
            found = {"difference": model.difference(complete)}
        case "regressor":
            found = {"predict": model.predict(X)}
        case "classifier":
            found = {"predict_proba": model.predict_proba(X), "predict": model.predict(X) == "high"}
        case "conditional":
            found = {"density": model.density(X[2:], complete["number"])}
        case "weighted":
            found = {"predict": model.predict(complete)}
        case "outliers":
            found = dict(model.score(rows).items())
        case "outlier_detector":
            found = {"decision_function": model.decision_function(X)}
        case "sketch":
            found = {"rows": model.rows, "same_rows": dredist.shift(model, folder / "usual.parquet").effect}
            found["l2"] = dredist.shift(model, rows).l2
        case "sketch_basis":
            sums = dredist.sketch(rows, like=model).to_xarray()
            found = {key: sums[key] for key in ("kernel_sums", "column_counts", "feature_sums")}
        case _:
            found = {"ratio": model.ratio(complete)}
    attributes = "coef_ intercept_ sigma_ lam_ l2_ l2_interval_ priors_ offset_ n_features_in_ path_"
    found |= {key: getattr(model, key) for key in attributes.split() if hasattr(model, key)}
    return {key: np.asarray(value, np.float64) for key, value in found.items()}


def coordinates(name, folder):
    """Each column as the stored encoding turns it into floats. It says which column a wrong score is due to."""
    meta = json.loads(json.loads((folder / name / "zarr.json").read_text())["attributes"]["meta"])
    encoder = Encoder.from_dict(meta["encoder"])
    opened = open_for(encoder, folder / ("rows.csv" if name.endswith("csv") else "rows.parquet"))
    x = encoder.encode(take_rows(opened, encoder.names, np.arange(opened.rows), label="Reading").data)
    return {column: x[:, part] for column, part in encoder.slices.items()}


def write_fixture(archive):
    rng = np.random.RandomState(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for stem, rows in (("usual", table(rng, 200)), ("rows", with_surprises(table(rng, 40)))):
            rows.to_parquet(folder / f"{stem}.parquet")
            rows.drop(columns="embedding").to_csv(folder / f"{stem}.csv", index=False)
        for name, model in fit_all(folder).items():
            model.save(folder / name)
            np.savez(folder / f"{name}.npz", **outputs(name, dredist.load(folder / name), folder))
        for name in ("ulsif", "ulsif_from_csv"):
            np.savez(folder / f"{name}.coordinates.npz", **coordinates(name, folder))
        (folder / "usual.csv").unlink()
        shutil.make_archive(archive, "xztar", folder, owner="root", group="root")


if __name__ == "__main__":
    write_fixture(sys.argv[1])
