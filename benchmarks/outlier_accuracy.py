"""Outlier accuracy on ADBench and NSL-KDD, beside the peers. No method sees a label."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.svm import OneClassSVM

import dredist
from benchmarks.common import DATA, parser, target
from dredist.tables.memory import to_arrow

# The detector's design was chosen on the first half alone. Sets from one source share a half.
HALVES = {
    "design": "aloi cardio cardiotocography donors landsat satellite mammography optdigits spambase wilt",
    "held out": "annthyroid thyroid cover http magic.gamma musk pendigits shuttle skin waveform",
}
TARGETS = {0.05: (0.92, 0.66), 0.01: (0.90, 0.43)}


def split(name: str, rate: float, seed: int, most: int = 15_000, contamination: float = 0.0):
    """Reference: half the inliers. Data: as many others, plus anomalies. Returns both, and the data's labels."""
    stored, rng = np.load(DATA / "adbench" / f"{name}.npz"), np.random.default_rng(seed)
    x, y = stored["X"].astype(float), stored["y"]
    inliers, anomalies = (rng.permutation(np.flatnonzero(y == label)) for label in (0, 1))
    size = min(len(inliers) // 2, most)
    planted = max(10, int(rate * size))
    data = rng.permutation(np.r_[inliers[size : 2 * size], anomalies[:planted]])
    reference = np.r_[inliers[:size], anomalies[planted:][: int(contamination * size)]]
    return x[rng.permutation(reference) if contamination else reference], x[data], y[data]


def knn(reference: np.ndarray, data: np.ndarray) -> np.ndarray:
    return NearestNeighbors(n_neighbors=5).fit(reference).kneighbors(data)[0][:, -1]


def ecod(reference: np.ndarray, data: np.ndarray) -> np.ndarray:
    from pyod.models.ecod import ECOD

    return ECOD().fit(reference).decision_function(data)


def on_z_scores(peer: Callable[[np.ndarray, np.ndarray], np.ndarray]):
    def run(reference: np.ndarray, data: np.ndarray) -> np.ndarray:
        mean, deviation = reference.mean(axis=0), reference.std(axis=0)
        deviation[deviation == 0] = 1
        with warnings.catch_warnings(action="ignore"):
            return peer((reference - mean) / deviation, (data - mean) / deviation)

    return run


METHODS = {
    "dredist": lambda r, d: dredist.outliers(r, d).scores["score"].to_numpy(),
    "kNN": on_z_scores(knn),
    "LOF": on_z_scores(lambda r, d: -LocalOutlierFactor(20, novelty=True).fit(r).score_samples(d)),
    "Isolation Forest": on_z_scores(lambda r, d: -IsolationForest(random_state=0).fit(r).score_samples(d)),
    "ECOD": on_z_scores(ecod),
    "one-class SVM": on_z_scores(lambda r, d: -OneClassSVM().fit(r).score_samples(d)),
}


def measure(labels: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    return {"AUC": roc_auc_score(labels, scores), "AP": average_precision_score(labels, scores)}


def adbench(
    sets: dict[str, str], methods: list[str], seeds: int, most: int, contamination: float
) -> pd.DataFrame:
    rows = []
    for half, name in ((half, name) for half, names in sets.items() for name in names.split()):
        for rate, seed in ((rate, seed) for rate in TARGETS for seed in range(seeds)):
            reference, data, labels = split(name, rate, seed, most, contamination)
            for method in methods:
                figures = measure(labels, METHODS[method](reference, data))
                rows.append({"half": half, "set": name, "rate": rate, "method": method, **figures})
    return pd.DataFrame(rows)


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


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--half", choices=list(HALVES))
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--methods", nargs="+", choices=list(METHODS), default=list(METHODS))
    options.add_argument(
        "--contamination", type=float, default=0.0, help="the reference's share of anomalies"
    )
    given = options.parse_args()
    sets = {"design": "wilt"} if given.quick else {h: n for h, n in HALVES.items() if given.half in (None, h)}
    seeds = 1 if given.quick else given.seeds
    results = adbench(sets, given.methods, seeds, 300 if given.quick else 15_000, given.contamination)
    for rows, by in (
        (results[results["method"] == given.methods[0]], ["set"]),
        (results, ["half", "method"]),
    ):
        print(rows.pivot_table(["AUC", "AP"], by, "rate").round(3), end="\n\n")
    means = results.groupby(["rate", "method"])[["AUC", "AP"]].mean()
    print(means.round(3), end="\n\n")
    if given.contamination:
        return
    for rate, goals in TARGETS.items() if "dredist" in given.methods else ():
        for figure, goal in zip(("AUC", "AP"), goals, strict=True):
            by_method = means.loc[rate, figure]
            target(f"{figure} at {rate:.0%}", by_method["dredist"], at_least=goal)
            if len(by_method) > 1:
                target(
                    "  lead over the best peer",
                    by_method["dredist"] - by_method.drop("dredist").max(),
                    at_least=0,
                )
    runs = pd.concat([pd.DataFrame(nsl_kdd(seed, 1500 if given.quick else None)) for seed in range(seeds)])
    network = runs.groupby(level=0).mean()
    print("\nNSL-KDD", network.round(3), sep="\n")
    target("NSL-KDD AUC", network.loc["AUC", "dredist"], at_least=max(0.955, network.loc["AUC", "kNN"]))


if __name__ == "__main__":
    main()
