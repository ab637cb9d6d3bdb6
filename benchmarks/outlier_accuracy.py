"""Outlier accuracy on ADBench, OddBench and NSL-KDD, beside the peers. No method sees a label."""

from __future__ import annotations

import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.svm import OneClassSVM

import dredist
from benchmarks.common import DATA, parser, target
from dredist.detector.fit import fit_detector
from dredist.detector.scoring import OUTPUTS
from dredist.engine.inputs import open_table, open_tables
from dredist.engine.per_row import RowMap, map_rows
from dredist.tables.memory import to_arrow

# The detector's design was chosen on the first half alone. Sets from one source share a half.
HALVES = {
    "design": "aloi cardio cardiotocography donors landsat satellite mammography optdigits spambase wilt",
    "held out": "annthyroid thyroid cover http magic.gamma musk pendigits shuttle skin waveform",
}
# The shares of anomalies in the reference, or None for no reference, and in the data.
PROTOCOLS = {
    "clean": [(0, 0.05), (0, 0.01)],
    "dirty": [(0.01, 0.05), (0.01, 0.01), (0.05, 0.05), (0.05, 0.01)],
    "alone": [(None, 0.03)],
}
FOREST = "Isolation Forest"
CASCADE, NO_CASCADE = "saved", "saved, no cascade"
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


def knn(reference: np.ndarray, data: np.ndarray) -> np.ndarray:
    return NearestNeighbors(n_neighbors=5).fit(reference).kneighbors(data)[0][:, -1]


def ecod(reference: np.ndarray, data: np.ndarray) -> np.ndarray:
    from pyod.models.ecod import ECOD

    return ECOD().fit(reference).decision_function(data)


def on_z_scores(peer: Callable[[np.ndarray, np.ndarray], np.ndarray]):
    def run(reference: np.ndarray | None, data: np.ndarray) -> np.ndarray:
        reference = data if reference is None else reference
        mean, deviation = reference.mean(axis=0), reference.std(axis=0)
        deviation[deviation == 0] = 1
        with warnings.catch_warnings(action="ignore"):
            return peer((reference - mean) / deviation, (data - mean) / deviation)

    return run


def dredist_scores(reference: np.ndarray | None, data: np.ndarray) -> dict[str, np.ndarray]:
    """The scores of ``dredist.outliers``, without the time that its findings take.

    Tables of this size skip the cascade, so its cost is measured on the model that the fit saves.
    """
    tables = (None, open_table(data)) if reference is None else open_tables(reference=reference, data=data)
    fit = fit_detector(*tables, "combined")
    saved = fit.model.scoring
    full = replace(saved, scorers=[replace(saved.scorers[0], screen=None)])
    return {
        name: map_rows(tables[1], RowMap(scoring, scoring.columns, OUTPUTS))[0]["score"].to_numpy()
        for name, scoring in (("dredist", fit.scoring), (CASCADE, saved), (NO_CASCADE, full))
    }


PEERS = {
    "kNN": on_z_scores(knn),
    "LOF": on_z_scores(lambda r, d: -LocalOutlierFactor(20, novelty=True).fit(r).score_samples(d)),
    FOREST: on_z_scores(lambda r, d: -IsolationForest(random_state=0).fit(r).score_samples(d)),
    "ECOD": on_z_scores(ecod),
    "one-class SVM": on_z_scores(lambda r, d: -OneClassSVM().fit(r).score_samples(d)),
}


def measure(labels: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    return {"AUC": roc_auc_score(labels, scores), "AP": average_precision_score(labels, scores)}


def cases(protocol: str, seeds: int, is_quick: bool) -> Iterator[tuple[str, str, str, Case]]:
    """Each case's setting, half and table. OddBench's design half is every other table by name, from the first."""
    if protocol == "oddbench":
        paths = sorted((DATA / "oddbench").glob("*.npz"))[: 1 if is_quick else None]
        for (number, path), seed in product(enumerate(paths), range(seeds)):
            yield (
                "OddBench",
                list(HALVES)[number % 2],
                path.stem,
                odd_split(path, seed, 300 if is_quick else 5000),
            )
        return
    sets = (
        [("design", "wilt")]
        if is_quick
        else [(half, name) for half in HALVES for name in HALVES[half].split()]
    )
    for (dirt, rate), (half, name), seed in product(PROTOCOLS[protocol], sets, range(seeds)):
        reference, data, labels = split(name, rate, seed, 300 if is_quick else 15_000, dirt or 0)
        setting = f"{rate:.0%}" + {None: " alone", 0: ""}.get(dirt, f" against {dirt or 0:.0%}")
        yield setting, half, name, (None if dirt is None else reference, data, labels)


def check(protocol: str, results: pd.DataFrame) -> list[bool]:
    means = results.groupby(["setting", "method"])[FIGURES].mean()

    def at_least(setting: str, goals: tuple[float, float], over: str | None = None) -> list[bool]:
        values = means.loc[setting, "dredist"] - (means.loc[setting, over] if over else 0)
        name = f"{setting}, lead over {over}" if over else setting
        return [
            target(f"{name}: {f}", values[f], at_least=goal) for f, goal in zip(FIGURES, goals, strict=True)
        ]

    if protocol == "oddbench":
        return at_least("OddBench", (0.84, 0.52))
    if protocol != "clean":
        goals = (0.07, 0.12) if protocol == "alone" else (0, 0)
        return [met for setting in results["setting"].unique() for met in at_least(setting, goals, FOREST)]
    met = at_least("5%", (0.927, 0.738)) + at_least("1%", (0.904, 0.483))
    if len(unseen := results.query("setting == '1%' and half == 'held out'")):
        auc = unseen.groupby("method")["AUC"].mean()
        met.append(target("1%, held out, lead over kNN: AUC", auc["dredist"] - auc["kNN"], at_least=0.02))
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
    options, protocols = parser(__doc__), [*PROTOCOLS, "oddbench", "nsl-kdd"]
    options.add_argument("--only", nargs="+", choices=protocols, default=protocols)
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--all-peers", action="store_true", help="LOF, ECOD and the one-class SVM too")
    options.add_argument("--by-table", action="store_true", help="print each table's figures")
    given = options.parse_args()
    seeds, met = 1 if given.quick else given.seeds, []
    peers = list(PEERS) if given.all_peers else ["kNN", FOREST]
    for protocol in given.only:
        if protocol == "nsl-kdd":
            met += network(seeds, given.quick)
            continue
        results = pd.DataFrame(
            {"setting": setting, "half": half, "table": table, "method": method} | measure(labels, scores)
            for setting, half, table, (reference, data, labels) in cases(protocol, seeds, given.quick)
            for method, scores in (
                dredist_scores(reference, data) | {peer: PEERS[peer](reference, data) for peer in peers}
            ).items()
        )
        for by in (["setting", "table"], ["setting", "half"], ["setting"])[not given.by_table :]:
            print(results.pivot_table(FIGURES, by, "method").round(3).to_string(), end="\n\n")
        means = results.groupby("method")[FIGURES].mean()
        loss = (means.loc[NO_CASCADE] - means.loc[CASCADE]).max()
        met += [*check(protocol, results), target("What the cascade costs", loss, at_most=0.005)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
