"""Outlier accuracy on ADBench, OddBench, NSL-KDD and two further tasks, beside the peers. No method sees a label.

The peers LUNAR and Deep SVDD need PyTorch, which the project does not install.
"""

from __future__ import annotations

import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.svm import OneClassSVM

import dredist
from benchmarks.common import DATA, parser, shared, target
from dredist.detector.fit import Fit, fit_detector
from dredist.detector.scoring import OUTPUTS
from dredist.engine.inputs import open_table, open_tables
from dredist.engine.per_row import RowMap, map_rows
from dredist.tables.memory import to_arrow
from dredist.tables.table import Table

# Sets from one source share a half.
HALVES = {
    "design": "aloi cardio cardiotocography donors landsat satellite mammography optdigits spambase wilt",
    "other": "annthyroid thyroid cover http magic.gamma musk pendigits shuttle skin waveform",
}
# The shares of anomalies in the reference, or None for no reference, and in the data.
PROTOCOLS = {
    "clean": [(0, 0.05)],
    "few": [(0, 0.01)],
    "dirty": [(0.01, 0.01), (0.05, 0.05)],
    "uneven": [(0.01, 0.05), (0.05, 0.01)],
    "alone": [(None, 0.03)],
}
GOALS = {"5%": (0.93, 0.745), "1%": (0.91, 0.52), "OddBench": (0.855, 0.545)}
LAKES, FAULTS = ["flights", "retail", "provinces"], ["swapped", "stuck", "blank", "tenfold"]
FOREST = "Isolation Forest"
FIGURES = ["AUC", "AP"]
Case = tuple[np.ndarray | None, np.ndarray, np.ndarray]
"""The reference, the data, and the data's labels."""


def split(name: str, rate: float, seed: int, most: int = 15_000, contamination: float = 0.0) -> Case:
    """Reference: half the inliers. Data: as many others, plus anomalies. Returns both, and the data's labels."""
    stored, rng = np.load(DATA / "adbench" / f"{name}.npz"), np.random.default_rng(seed)
    x, y = stored["X"].astype(float), stored["y"]
    inliers, anomalies = (rng.permutation(np.flatnonzero(y == label)) for label in (0, 1))
    size = min(len(inliers) // 2, most)
    planted = max(10, int(rate * size))
    data = rng.permutation(np.r_[inliers[size : 2 * size], anomalies[:planted]])
    reference = np.r_[inliers[:size], anomalies[planted:][: int(contamination * size)]]
    return x[rng.permutation(reference) if contamination else reference], x[data], y[data]


def odd_split(path: Path, seed: int, most: int) -> Case:
    stored, rng = np.load(path), np.random.default_rng(seed)
    reference, labels = rng.permutation(stored["train"].astype(float))[:most], stored["test_labels"]
    normal, anomalies = (rng.permutation(np.flatnonzero(labels == label))[:most] for label in (0, 1))
    rows = rng.permutation(np.r_[normal, anomalies[: max(10, len(normal) // 20)]])
    return reference, stored["test"].astype(float)[rows], labels[rows]


def one_class(path: Path, label: int, seed: int) -> Case:
    """Half of one IDA class, against its other half plus 5% as many rows of the other class."""
    stored, rng = np.load(path), np.random.default_rng(seed)
    x, is_other = stored["X"].astype(float), stored["y"].ravel() != label
    (reference, own), others = np.array_split(rng.permutation(x[~is_other]), 2), rng.permutation(x[is_other])
    data = np.vstack([own, others[: max(10, len(own) // 20)]])
    order = rng.permutation(len(data))
    return reference, data[order], order >= len(own)


def real_table(name: str) -> pd.DataFrame:
    """The flights, or the first 30 days of a lake."""
    if name == "flights":
        return pd.read_parquet(DATA / "flights" / "flights.parquet")
    with tempfile.TemporaryDirectory() as folder:
        days = sorted(shared("lakes").unpack(name, folder).glob("*/*.csv"))[:30]
        return pd.concat(pd.read_csv(day, low_memory=False) for day in days)


def planted(table: pd.DataFrame, fault: str, seed: int, rows: int) -> Case:
    """Two random samples of a real table. In 2% of the second, one column that has over ten values goes wrong."""
    rng = np.random.default_rng(seed)
    both = table.sample(min(2 * rows, len(table)), random_state=seed).reset_index(drop=True)
    reference, data = both[::2], both[1::2].copy()
    columns = table.select_dtypes("number") if fault == "tenfold" else table
    name, labels = rng.choice(columns.columns[columns.nunique() > 10]), rng.random(len(data)) < 0.02
    others = reference[name].dropna().sample(len(data), replace=True, random_state=seed).set_axis(data.index)
    wrong = {"swapped": others, "stuck": others.iloc[0], "blank": None}.get(fault, data[name])
    data[name] = data[name].mask(labels, 10 * wrong if fault == "tenfold" else wrong)
    return reference, data, labels


def knn(reference: np.ndarray, data: np.ndarray) -> np.ndarray:
    return NearestNeighbors(n_neighbors=5).fit(reference).kneighbors(data)[0][:, -1]


def from_pyod(name: str, module: str, options: Callable[[np.ndarray], dict] = lambda _: {}):
    def run(reference: np.ndarray, data: np.ndarray) -> np.ndarray:
        model = getattr(import_module(f"pyod.models.{module}"), name)(**options(reference))
        return model.fit(reference).decision_function(data)

    return run


def on_z_scores(peer: Callable[[np.ndarray, np.ndarray], np.ndarray]):
    def run(reference: np.ndarray | None, data: np.ndarray) -> np.ndarray:
        reference = data if reference is None else reference
        if isinstance(data, pd.DataFrame):
            encoder = fitted(reference, data)[0].model.encoder
            return peer(*(encoder.encode(to_arrow(frame, "the table")) for frame in (reference, data)))
        mean, deviation = reference.mean(axis=0), reference.std(axis=0)
        deviation[deviation == 0] = 1
        with warnings.catch_warnings(action="ignore"):
            return peer((reference - mean) / deviation, (data - mean) / deviation)

    return run


def fitted(reference: np.ndarray | None, data: np.ndarray) -> tuple[Fit, Table]:
    tables = (None, open_table(data)) if reference is None else open_tables(reference=reference, data=data)
    return fit_detector(*tables, "combined"), tables[1]


def dredist_scores(reference: np.ndarray | None, data: np.ndarray) -> np.ndarray:
    """The scores of ``dredist.outliers``, without the time that its findings take."""
    fit, table = fitted(reference, data)
    return map_rows(table, RowMap(fit.scoring, fit.scoring.columns, OUTPUTS))[0]["score"].to_numpy()


METHODS = {
    "dredist": dredist_scores,
    "kNN": on_z_scores(knn),
    "LOF": on_z_scores(lambda r, d: -LocalOutlierFactor(20, novelty=True).fit(r).score_samples(d)),
    FOREST: on_z_scores(lambda r, d: -IsolationForest(random_state=0).fit(r).score_samples(d)),
    "ECOD": on_z_scores(from_pyod("ECOD", "ecod")),
    "LUNAR": on_z_scores(from_pyod("LUNAR", "lunar")),
    "Deep SVDD": on_z_scores(
        from_pyod("DeepSVDD", "deep_svdd", lambda x: {"n_features": x.shape[1], "verbose": 0})
    ),
    "one-class SVM": on_z_scores(lambda r, d: -OneClassSVM().fit(r).score_samples(d)),
}


def measure(labels: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    return {"AUC": roc_auc_score(labels, scores), "AP": average_precision_score(labels, scores)}


def timed(method: str, case: Case) -> dict[str, float]:
    started = time.process_time()
    scores = METHODS[method](*case[:2])
    return {"CPU s": time.process_time() - started} | measure(case[2], scores)


def cases(protocol: str, seeds: int, most: int, tables: int | None) -> Iterator[tuple[str, str, str, Case]]:
    """Each case's setting, part and table. OddBench's design half is every other table by name, from the first."""
    if protocol == "oddbench":
        paths = sorted((DATA / "oddbench").glob("*.npz"))[:tables]
        for (number, path), seed in product(enumerate(paths), range(seeds)):
            yield "OddBench", list(HALVES)[number % 2], path.stem, odd_split(path, seed, min(most, 5000))
    elif protocol == "ida":
        for path, label, seed in product(
            sorted((DATA / "ida").glob("*.npz"))[:tables], (1, -1), range(seeds)
        ):
            yield "IDA", "other", path.stem, one_class(path, label, seed)
    elif protocol == "planted":
        for name in LAKES[:tables]:
            table = real_table(name)
            for fault, seed in product(FAULTS, range(seeds)):
                yield "planted", fault, name, planted(table, fault, seed, min(most, 3000))
    else:
        sets = [(half, name) for half in HALVES for name in HALVES[half].split()[::-1]][:tables]
        for (dirt, rate), (half, name), seed in product(PROTOCOLS[protocol], sets, range(seeds)):
            reference, data, labels = split(name, rate, seed, most, dirt or 0)
            setting = f"{rate:.0%}" + {None: " alone", 0: ""}.get(dirt, f" against {dirt or 0:.0%}")
            yield setting, half, name, (None if dirt is None else reference, data, labels)


def check(results: pd.DataFrame) -> list[bool]:
    """Where there is no figure to reach, dredist must be ahead of Isolation Forest."""
    means, met = results.groupby(["setting", "method"])[FIGURES].mean(), []
    for setting in results["setting"].unique():
        if setting in GOALS or (setting, FOREST) in means.index:
            name = setting if setting in GOALS else f"{setting}, beside {FOREST}"
            goals = zip(FIGURES, GOALS.get(setting) or means.loc[setting, FOREST], strict=True)
            met += [
                target(f"{name}: {f}", means.loc[(setting, "dredist"), f], at_least=goal) for f, goal in goals
            ]
    return met


def nsl_kdd(seed: int, most: int | None) -> dict[str, dict[str, float]]:
    """dredist reads CSV files; kNN gets dredist's encoding."""
    train, test = (pd.read_csv(DATA / "nsl-kdd" / f"{part}.csv.gz", nrows=most) for part in ("train", "test"))
    reference, normal = train[train["label"] == "normal"], test[test["label"] == "normal"]
    attacks = test[test["label"] != "normal"].sample(len(normal) // 20, random_state=seed)
    data = pd.concat([normal, attacks]).sample(frac=1, random_state=seed)
    with tempfile.TemporaryDirectory() as folder:
        reference.to_csv(f"{folder}/reference.csv", index=False)
        data.to_csv(f"{folder}/data.csv", index=False)
        result = dredist.outliers(f"{folder}/reference.csv", f"{folder}/data.csv", exclude=["label"])
        scores = result.scores["score"].compute()
    encoded = (result.model.encoder.encode(to_arrow(frame, "NSL-KDD")) for frame in (reference, data))
    labels = data["label"].to_numpy() != "normal"
    return {"dredist": measure(labels, scores), "kNN": measure(labels, knn(*encoded))}


def network(seeds: int, is_quick: bool) -> list[bool]:
    runs = pd.concat([pd.DataFrame(nsl_kdd(seed, 1500 if is_quick else None)) for seed in range(seeds)])
    means = runs.groupby(level=0).mean()
    print("NSL-KDD", means.round(3), sep="\n")
    ours, theirs = means.loc["AP"]
    return [target("NSL-KDD: AP", ours, at_least=0.72), target("  lead over kNN", ours - theirs, at_least=0)]


def main() -> None:
    options, protocols = parser(__doc__), [*PROTOCOLS, "oddbench", "ida", "planted", "nsl-kdd"]
    options.add_argument("--only", nargs="+", choices=protocols, default=protocols)
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--peers", nargs="*", choices=list(METHODS)[1:], default=["kNN", FOREST])
    options.add_argument("--most", type=int, default=15_000, help="rows of a reference")
    options.add_argument("--by-table", action="store_true", help="print each table's figures")
    given = options.parse_args()
    seeds, met = 1 if given.quick else given.seeds, []
    most, tables = (300, 1) if given.quick else (given.most, None)
    for protocol in given.only:
        if protocol == "nsl-kdd":
            met += network(seeds, given.quick)
            continue
        results = pd.DataFrame(
            {"setting": setting, "part": part, "table": table, "method": method} | timed(method, case)
            for setting, part, table, case in cases(protocol, seeds, most, tables)
            for method in ["dredist", *given.peers]
        )
        for by in (["setting", "table"], ["setting", "part"], ["setting"])[not given.by_table :]:
            print(results.pivot_table([*FIGURES, "CPU s"], by, "method").round(4).to_string(), end="\n\n")
        met += check(results)
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
