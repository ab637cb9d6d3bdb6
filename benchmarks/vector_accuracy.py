"""Shift and outliers in embeddings, beside a domain classifier, MMD and kNN.

Real texts come from ``benchmarks.vector_texts``. One topic at a time is held out of the reference, and makes up 5% of
the other table. Every other topic, in alphabetical order, is the design half.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.neighbors import NearestNeighbors

import dredist
from benchmarks.common import DATA, parser, target

TEXTS = DATA / "embeddings" / "fortunes.parquet"
_ROWS, _NEW = 1900, 100


def table(x: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"embedding": list(x.astype(np.float32))})


def classifier_p(reference: np.ndarray, current: np.ndarray, rng: np.random.Generator) -> float:
    """Logistic regression on half of the rows, and a rank test on the other half."""
    x, y = np.vstack([reference, current]), np.repeat([False, True], [len(reference), len(current)])
    teaches = rng.random(len(x)) < 0.5
    scores = LogisticRegression().fit(x[teaches], y[teaches]).decision_function(x[~teaches])
    return mannwhitneyu(scores[y[~teaches]], scores[~y[~teaches]], alternative="greater").pvalue


def mmd_p(reference: np.ndarray, current: np.ndarray, rng: np.random.Generator) -> float:
    """A Gaussian kernel of the median width, and 499 permutations."""
    distances = euclidean_distances(np.vstack([reference, current]), squared=True)
    kernel = np.exp(-distances / np.median(distances[::10]))
    signs = np.repeat([1 / len(reference), -1 / len(current)], [len(reference), len(current)]).astype(
        np.float32
    )
    labels = np.column_stack([signs, *(rng.permutation(signs) for _ in range(499))])
    statistics = np.einsum("ij,ij->j", labels, (kernel - kernel.mean()) @ labels)
    return float(np.mean(statistics >= statistics[0]))


def held_out(texts: pd.DataFrame, topic: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The new rows come last."""
    x, is_new = np.stack(texts["embedding"]), (texts["topic"] == topic).to_numpy()
    rng = np.random.default_rng(seed)
    others = rng.permutation(x[~is_new])
    return others[:_ROWS], np.vstack([others[_ROWS : 2 * _ROWS], rng.permutation(x[is_new])[:_NEW]])


def real_trials(trials: int) -> Iterator[dict[str, object]]:
    texts = pd.read_parquet(TEXTS)
    for rank, topic in enumerate(sorted(texts["topic"].unique())):
        for seed in range(trials):
            (reference, current), rng = held_out(texts, topic, seed), np.random.default_rng(seed)
            row = {
                "half": "held out" if rank % 2 else "design",
                "power: dredist": dredist.shift(table(reference), table(current)).p_value < 0.05,
                "power: classifier": classifier_p(reference, current, rng) < 0.05,
                "power: MMD": mmd_p(reference, current, rng) < 0.05,
            }
            if seed < 2:
                is_new = np.arange(len(current)) >= _ROWS
                scores = dredist.outliers(table(reference), table(current)).scores["score"]
                fifth = NearestNeighbors(n_neighbors=5).fit(reference).kneighbors(current)[0][:, -1]
                row["precision: dredist"] = average_precision_score(is_new, scores)
                row["precision: kNN"] = average_precision_score(is_new, fifth)
            yield row


def topics(rng: np.random.Generator, centers: np.ndarray, rows: int) -> np.ndarray:
    x = centers[rng.integers(len(centers), size=rows)] + rng.normal(size=(rows, centers.shape[1]))
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def simulated(rows: int, equal_trials: int) -> list[bool]:
    """Twenty Gaussian topics in 384 dimensions, with half the spread between topics that there is within one."""
    rng = np.random.default_rng(0)
    centers, new = rng.normal(0, 0.5, (21, 384)), round(0.03 * rows)
    reference, same = (topics(rng, centers[:20], rows) for _ in range(2))
    tables = table(reference), table(np.vstack([same[new:], topics(rng, centers[20:], new)]))
    rotated = table(same @ np.linalg.qr(rng.normal(size=(384, 384)))[0])
    auc = roc_auc_score(np.arange(rows) >= rows - new, dredist.outliers(*tables).scores["score"])
    equal = [
        dredist.shift(*(table(topics(rng, centers, rows // 4)) for _ in "ab")) for _ in range(equal_trials)
    ]
    false_alarms = np.mean([each.alert or len(each.findings) > 0 for each in equal])
    print(f"Equal tables with p < 0.05: {np.mean([each.p_value < 0.05 for each in equal]):.3f}")
    return [
        target("A new topic: p of shift", dredist.shift(*tables).p_value, at_most=0.001),
        target("A new topic: AUC of outliers", auc, at_least=0.98),
        target("A rotated space alerts", dredist.shift(tables[0], rotated).alert, at_least=1),
        target("Equal tables with an alert or a finding", false_alarms, at_most=0.05),
    ]  # fmt: skip


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    met = simulated(*((400, 1) if quick else (4000, 100)))
    if not quick:
        means = pd.DataFrame(real_trials(4)).groupby("half").mean().astype(float)
        print(means.T.round(3).to_string())
        both = means.mean()
        lead = both["power: dredist"] - both[["power: classifier", "power: MMD"]].max()
        met.append(target("Power over the better peer", lead, at_least=0))
        met.append(
            target(
                "Average precision over kNN", both["precision: dredist"] - both["precision: kNN"], at_least=0
            )
        )
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
