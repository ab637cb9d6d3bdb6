"""Every job still gives the exit codes, files and fields that it gave in a release. It may give more.

``outputs-v1.json`` is ``describe(folder)`` as commit 1c53720 gives it. It is never regenerated.
"""

import contextlib
import io
import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import dredist
from dredist.cli.app import main

# In order: some use the results of earlier ones.
COMMANDS = [
    "outliers usual.csv odd.csv --keep shop --out outliers",
    "outliers usual.csv odd.csv --out outliers",
    "outliers usual.csv odd.csv --out outliers --overwrite --fail-on-alert",
    "outliers usual.csv odd.csv --method ulsif --flagged-only --out published",
    "outliers usual.csv odd.csv --dry-run",
    "outliers usual.csv absent.csv",
    "outliers usual.csv odd.csv --fdr 2",
    "score outliers/model.zarr odd.csv --out score --fail-on-alert",
    "score outliers alike.csv --fail-on-alert",
    "shift usual.csv moved.csv --by shop --out shift --fail-on-alert",
    "shift shift/model.zarr moved.csv",
    "shift usual.csv alike.csv --fail-on-alert",
    "shift usual.csv moved.csv --columns absent",
    "shift usual.csv",
    "score shift/model.zarr odd.csv",
    "changes series.csv --out changes --fail-on-alert",
    "changes series.csv --time at --every 1d --out periods",
    "changes usual.csv --fail-on-alert",
    "changes series.csv --score absent",
    "weights usual.csv moved.csv --keep shop --clip 5 --out weights",
    "weights usual.csv alike.csv --fail-on-alert",
    "weights usual.csv moved.csv --flatten 2",
    "priors usual.csv alike.csv --label shop --out priors --fail-on-alert",
    "priors usual.csv moved.csv --label shop --fail-on-alert",
    "priors usual.csv alike.csv --label absent",
    "inspect usual.csv",
    "inspect usual.csv --no-such-flag",
]
ATTRIBUTES = {
    "outliers": "scores flagged n_flagged threshold fdr model",
    "shift": "effect effect_interval p_value l2 alert threshold columns segments",
    "changes": "change_points details scores",
    "priors": "priors intervals train_priors misfit alert",
}


def tables():
    # The legacy generator, whose stream is frozen.
    rng = np.random.RandomState(0)

    def orders():
        shop = rng.randint(2, size=300)
        price, size = rng.normal(10 + 3 * shop), rng.normal(5, 1, 300)
        return pd.DataFrame({"price": price, "size": size, "shop": np.array(["east", "west"])[shop]})

    made = {name: orders() for name in ("usual", "alike", "odd", "moved")}
    made["odd"].loc[:29, "price"] += 50
    made["moved"]["size"] += 1.5
    level = rng.normal(size=480) + 5 * (np.arange(480) >= 240)
    return made | {
        "series": pd.DataFrame({"at": pd.date_range("2024", periods=480, freq="h"), "level": level})
    }


def fields(value, path=""):
    """Each path into a JSON value or a result, with the sort of thing found there."""
    if isinstance(value, pd.DataFrame):
        return {f"{path}.{name}: column of {_sort(kind)}" for name, kind in value.dtypes.items()}
    if isinstance(value, pd.Series):
        return {f"{path}: series {value.name} of {_sort(value.dtype)}"}
    if isinstance(value, dict):
        return {f"{path}: object"}.union(*(fields(item, f"{path}.{key}") for key, item in value.items()))
    if isinstance(value, list | tuple):
        return {f"{path}: list"}.union(*(fields(item, f"{path}[]") for item in value))
    if value is None:
        return {path}
    value = value.item() if isinstance(value, np.generic) else value
    return {path, f"{path}: {type(value).__name__}"}


def _sort(dtype):
    return {"b": "truth values", "i": "integers", "u": "integers", "f": "floats", "M": "times"}.get(
        dtype.kind, "text"
    )


def contents(folder):
    found = set()
    for path in folder.rglob("*"):
        name = re.sub(r"\d+", "N", path.relative_to(folder).as_posix())
        if name.startswith((".", "model.zarr/")):
            continue
        found.add(name)
        if path.suffix == ".parquet":
            found |= fields(pq.read_table(path).to_pandas(), name)
        elif path.name == "summary.json":
            found |= fields(json.loads(path.read_text()), name)
    return found


def run(command):
    words, printed, code = command.split(), io.StringIO(), 0
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(io.StringIO()):
        try:
            main([*words, "--json"])
        except SystemExit as stop:
            code = stop.code
    found = {f"exit code {code}"}
    if code in (0, 3):
        found |= fields(json.loads(printed.getvalue()), "--json")
        found |= contents(Path(words[words.index("--out") + 1])) if "--out" in words else set()
    return found


def results(made):
    usual, odd, moved = made["usual"], made["odd"], made["moved"]
    jobs = {
        "outliers": dredist.outliers(usual, odd, keep="shop"),
        "shift": dredist.shift(usual, moved, by="shop"),
        "changes": dredist.changes(made["series"], time="at"),
        "priors": dredist.class_priors(usual, made["alike"], label="shop"),
    }
    found = {
        name: fields({key: getattr(result, key) for key in ATTRIBUTES[name].split()})
        | {f"summary()[{key}]" for key in result.summary()}
        | {f"{method}()" for method in ("plot", "_repr_html_") if callable(getattr(result, method, None))}
        for name, result in jobs.items()
    }
    divergence, sketches = dredist.divergence(moved, usual), dredist.sketch(usual, by="shop")
    others = {
        "model.score": jobs["outliers"].model.score(odd, keep="shop"),
        "model.method": jobs["outliers"].model.method,
        "importance_weights": dredist.importance_weights(usual, moved),
        "divergence": {"pearson": divergence.pearson, "kl": divergence.kl},
        "mutual_information": dredist.mutual_information(usual, "price", "shop"),
        "rank_features": dredist.rank_features(usual, label="shop"),
        "sketch": {key: sketch.rows for key, sketch in sketches.items()},
        "sketch.to_xarray": dict.fromkeys(sum(sketches.values()).to_xarray().variables),
    }
    return found | {"functions": fields(others)}


def describe(folder):
    made = tables()
    for name, table in made.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    with contextlib.chdir(folder), warnings.catch_warnings(action="ignore"):
        found = {command: run(command) for command in COMMANDS} | results(made)
    return {name: sorted(items) for name, items in found.items()}


@pytest.fixture(scope="module")
def now(tmp_path_factory):
    return describe(tmp_path_factory.mktemp("release"))


def test_released_exit_codes_files_and_fields_remain(now):
    released = json.loads(Path(__file__).with_name("outputs-v1.json").read_text())
    removed = re.compile(r"\bgroups?\b").search  # CHANGELOG.md has the upgrade step.
    released = {name: [item for item in items if not removed(item)] for name, items in released.items()}
    # A run on clean data has no note to give.
    released["score outliers alike.csv --fail-on-alert"] = [
        item for item in released["score outliers alike.csv --fail-on-alert"] if "notes[]" not in item
    ]
    lost = {name: sorted(set(items) - set(now[name])) for name, items in released.items()}
    assert {name: items for name, items in lost.items() if items} == {}
