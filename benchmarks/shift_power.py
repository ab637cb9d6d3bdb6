"""How often planted shifts are found, beside KS per column and a classifier, and whether their column is named."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier

import dredist
from benchmarks.common import DATA, exit_by_targets, parser, target

# Every ADBench set with over 4,000 inliers. The test was designed on the first group, without sight of the second.
DESIGN = ("annthyroid", "cover", "http", "landsat", "mammography", "pendigits", "skin")
HELD_OUT = ("aloi", "donors", "magic.gamma", "optdigits", "satellite", "shuttle", "wilt")
KINDS = ("none", "shuffled", "anomalies", "raised", "reweighted")
ONE_COLUMN = ("shuffled", "raised", "reweighted")
ROWS = 2000


def load(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Inliers and anomalies."""
    stored = np.load(DATA / "adbench" / f"{name}.npz")
    x, y = stored["X"].astype(float), stored["y"]
    return x[y == 0], x[y == 1]


def plant(
    kind: str, inliers: np.ndarray, anomalies: np.ndarray, column: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    drawn = inliers[rng.choice(len(inliers), min(len(inliers), 3 * ROWS), replace=False)]
    reference, rest = drawn[:ROWS], drawn[ROWS:]
    if kind == "reweighted":
        weights = 1 + 0.5 * stats.rankdata(rest[:, column]) / len(rest)
        rest = rest[rng.random(len(rest)) < weights / 1.5]
    current = rest[:ROWS].copy()
    if kind == "shuffled":
        current[: ROWS // 3, column] = rng.permutation(current[: ROWS // 3, column])
    elif kind == "anomalies":
        current[: ROWS // 100] = anomalies[rng.choice(len(anomalies), ROWS // 100, replace=False)]
    elif kind == "raised":
        current[: ROWS // 10, column] += reference[:, column].std()
    return reference, rng.permutation(current)


def ks_p(a: np.ndarray, b: np.ndarray) -> float:
    return min(1, stats.ks_2samp(a, b, method="asymp").pvalue.min() * a.shape[1])


def classifier_p(a: np.ndarray, b: np.ndarray) -> float:
    """Gradient boosting on half the rows, and a rank test of its scores on the other half."""
    labels = np.repeat([0, 1], [len(a[::2]), len(b[::2])])
    model = HistGradientBoostingClassifier(random_state=0).fit(np.vstack([a[::2], b[::2]]), labels)
    scores = (model.decision_function(side[1::2]) for side in (b, a))
    return stats.mannwhitneyu(*scores, alternative="greater").pvalue


def run(name: str, trials: int, peers: bool) -> list[dict]:
    inliers, anomalies = load(name)
    varied = [j for j in range(inliers.shape[1]) if len(np.unique(inliers[:, j])) > 10]
    rng, records = np.random.default_rng(1), []
    for kind in KINDS:
        for _ in range(trials):
            column = int(rng.choice(varied))
            a, b = plant(kind, inliers, anomalies, column, rng)
            result = dredist.shift(a, b)
            record = {"set": name, "kind": kind, "dredist": result.p_value < 0.05}
            if peers:
                record |= {"KS": ks_p(a, b) < 0.05, "classifier": classifier_p(a, b) < 0.05}
            if kind in ONE_COLUMN and record["dredist"]:
                record["named first"] = float(result.columns.name[0] == str(column))
            records.append(record)
    return records


def by_kind(records: pd.DataFrame) -> pd.DataFrame:
    return records.drop(columns="set").groupby("kind", sort=False).mean()


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--trials", type=int, default=8, help="for each set and kind")
    options.add_argument("--sets", nargs="+", default=[*DESIGN, *HELD_OUT])
    options.add_argument("--no-peers", action="store_true")
    arguments = options.parse_args()
    names, trials = (["skin"], 1) if arguments.quick else (arguments.sets, arguments.trials)
    records = pd.DataFrame([record for name in names for record in run(name, trials, not arguments.no_peers)])
    for value in ("dredist", "named first"):
        print(f"\n{value}\n{records.pivot_table(value, 'set', 'kind', sort=False).round(2)}")
    for title, group in (("Design sets", DESIGN), ("Held-out sets", HELD_OUT), ("All sets", names)):
        print(f"\n{title}\n{by_kind(records[records.set.isin(group)]).round(2)}")
    power = by_kind(records).drop(index="none", columns="named first")
    ours, peers = power.dredist, power.drop(columns="dredist")
    target("mean power", ours.mean(), at_least=0.62)
    if not peers.empty:
        target("lead over the better peer's mean", ours.mean() - peers.mean().max(), at_least=0)
        target("worst gap to the better peer on one kind", (ours - peers.max(axis=1)).min(), at_least=-0.1)
    target("planted column named first", records["named first"].mean(), at_least=0.9)


if __name__ == "__main__":
    main()
    exit_by_targets()
