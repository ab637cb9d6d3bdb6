"""`ShiftDirections`, `SufficientReduction` and `LSICA` beside their peers, on data whose answer is known."""

from __future__ import annotations

import sys
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.linalg import subspace_angles
from scipy.stats import norm, ortho_group
from sklearn.decomposition import PCA, FastICA

import dredist
from benchmarks.common import parser, target

Draw = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]


def zero_kurtosis(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Three peaks whose first four moments are a Gaussian's."""
    return 0.95 * rng.choice([-(3**0.5), 0, 3**0.5], shape, p=[1 / 6, 2 / 3, 1 / 6]) + rng.normal(
        0, 0.312, shape
    )


# All have mean 0 and variance 1.
SHAPES: dict[str, Draw] = {
    "uniform": lambda rng, shape: rng.uniform(-(3**0.5), 3**0.5, shape),
    "two peaks": lambda rng, shape: 0.9 * rng.choice([-1, 1], shape) + rng.normal(0, 0.436, shape),
    "Laplace": lambda rng, shape: rng.laplace(0, 0.5**0.5, shape),
    "t(5)": lambda rng, shape: rng.standard_t(5, shape) * 0.6**0.5,
    "exponential": lambda rng, shape: rng.exponential(size=shape) - 1,
    "logistic": lambda rng, shape: rng.logistic(0, 3**0.5 / np.pi, shape),
    "three peaks": zero_kurtosis,
}
DIFFERENCES: dict[str, Draw] = {
    "mean and variance": lambda rng, shape: rng.normal([0.5, 0], [1, 1.5], shape),
    **{name: SHAPES[name] for name in ("two peaks", "uniform", "Laplace", "exponential")},
    "a ring": lambda rng, shape: (lambda z: 2**0.5 * z / np.linalg.norm(z, axis=1)[:, None])(
        rng.normal(size=shape)
    ),
}
# The number of directions, and y from them and standard noise.
LINKS: dict[str, tuple[int, Callable[[np.ndarray, np.ndarray], np.ndarray]]] = {
    "linear": (1, lambda z, e: z[:, 0] + 0.5 * e),
    "two classes": (1, lambda z, e: z[:, 0] + 0.5 * e > 0),
    "quotient": (2, lambda z, e: z[:, 0] / (0.5 + (z[:, 1] + 1.5) ** 2) + 0.2 * e),
    "square": (1, lambda z, e: z[:, 0] ** 2 + 0.5 * e),
    "product": (2, lambda z, e: z[:, 0] * z[:, 1] + 0.3 * e),
    "spread only": (1, lambda z, e: z[:, 0] * e),
}
RATIOS = {
    f"{kind}, {columns} columns, {rows} rows": (kind, columns, rows)
    for kind, rows in (("mean", 100), ("mean", 1000), ("two peaks", 1000))
    for columns in (5, 20, 50)
}
SOURCES = {
    "sub-Gaussian": ["uniform", "two peaks"] * 3,
    "super-Gaussian": ["Laplace", "t(5)"] * 3,
    "mixed": ["uniform", "two peaks", "Laplace", "t(5)", "exponential", "uniform"],
    "nearly Gaussian": ["logistic"] * 6,
    "skewed": ["exponential"] * 6,
    "zero kurtosis": ["three peaks"] * 6,
}


def cosine(found: np.ndarray, truth: np.ndarray) -> float:
    """Of the largest principal angle between the spans of two sets of rows."""
    return float(np.cos(subspace_angles(found.T, truth.T).max()))


def amari(product: np.ndarray) -> float:
    """How far unmixing times mixing is from a scaled permutation: from 0 to 1."""
    size, count = np.abs(product), len(product)
    excess = sum((size.sum(axis) / size.max(axis) - 1).sum() for axis in (0, 1))
    return float(excess / (2 * count * (count - 1)))


def sliced_inverse_regression(x: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
    """Li (1991), with ten slices."""
    white = PCA(whiten=True).fit(x)
    slices = y if y.dtype == bool else pd.qcut(y, 10, labels=False)
    groups = pd.DataFrame(white.transform(x)).groupby(slices)
    means = groups.mean().to_numpy() * np.sqrt(groups.size().to_numpy())[:, None]
    return np.linalg.svd(means)[2][:count] / np.sqrt(white.explained_variance_) @ white.components_


def moment_directions(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """The two leading directions of the differences in mean and in covariance."""
    gap, spread = p.mean(axis=0) - q.mean(axis=0), np.cov(p.T) - np.cov(q.T)
    return np.linalg.svd(np.outer(gap, gap) + spread @ spread / 2)[2][:2]


def timed(methods: dict[str, Callable[[], float]], case: str) -> list[dict]:
    records = []
    for name, method in methods.items():
        started = time.process_time()
        records.append(
            {"case": case, "method": name, "figure": method(), "seconds": time.process_time() - started}
        )
    return records


def shift_trial(case: str, rng: np.random.Generator, rows: int = 10_000) -> list[dict]:
    (p, q), turn = rng.normal(size=(2, rows, 30)), ortho_group.rvs(30, random_state=rng)
    p[:, :2] = DIFFERENCES[case](rng, (rows, 2))
    p, q = p @ turn, q @ turn
    methods = {
        "dredist": lambda: cosine(dredist.ShiftDirections().fit(p, q).components_, turn[:2]),
        "means and covariances": lambda: cosine(moment_directions(p, q), turn[:2]),
    }
    return timed(methods, case)


def reduction_trial(case: str, rng: np.random.Generator, rows: int = 1000) -> list[dict]:
    (count, link), z = LINKS[case], rng.normal(size=(rows, 10))
    mixing = ortho_group.rvs(10, random_state=rng) * rng.uniform(0.7, 1.4, 10)
    x, y, truth = z @ mixing, link(z, rng.normal(size=rows)), np.linalg.inv(mixing).T[:count]
    methods = {
        "dredist": lambda: cosine(dredist.SufficientReduction(count).fit(x, y).components_, truth),
        "SIR": lambda: cosine(sliced_inverse_regression(x, y, count), truth),
        "PCA": lambda: cosine(PCA(count).fit(x).components_, truth),
    }
    return timed(methods, case)


def ica_trial(case: str, rng: np.random.Generator, rows: int = 2000) -> list[dict]:
    mixing = rng.normal(size=(6, 6))
    x = np.hstack([SHAPES[shape](rng, (rows, 1)) for shape in SOURCES[case]]) @ mixing.T
    models = {"dredist": dredist.LSICA()}
    models |= {f"FastICA, {fun}": FastICA(fun=fun, random_state=0) for fun in ("logcosh", "exp", "cube")}
    return timed(
        {name: lambda m=model: amari(m.fit(x).components_ @ mixing) for name, model in models.items()}, case
    )


def ratio_trial(case: str, rng: np.random.Generator, rows: int | None = None) -> list[dict]:
    """The uLSIF paper's experiment and its error, with more columns and rows, and with a change of shape."""
    kind, columns, denominator_rows = RATIOS[case]
    p, q = rng.normal(size=(rows or 1000, columns)), rng.normal(size=(rows or denominator_rows, columns))
    if kind == "mean":
        p[:, 0], truth = p[:, 0] + 1, np.exp(q[:, 0])
    else:
        p[:, :1] = SHAPES[kind](rng, (len(p), 1))
        truth = (norm.pdf(q[:, 0], -0.9, 0.436) + norm.pdf(q[:, 0], 0.9, 0.436)) / norm.pdf(q[:, 0])

    def error(model: dredist.ULSIF) -> float:
        weights = model.fit(p, q).ratio(q)
        return float(
            np.mean(np.square(weights / weights.mean() - truth / truth.mean())) / np.var(truth / truth.mean())
        )

    methods = {
        "dredist": lambda: error(dredist.ULSIF(n_directions=1)),
        "all columns": lambda: error(dredist.ULSIF()),
    }
    return timed(methods, case)


PARTS = {
    "ratio": ("Squared error of the ratio in one direction, over that of equal weights", ratio_trial, RATIOS),
    "shift": ("Cosine with the two true directions", shift_trial, DIFFERENCES),
    "reduction": ("Cosine with the true directions", reduction_trial, LINKS),
    "ica": ("Amari index", ica_trial, SOURCES),
}


def measure(part: str, trials: int, seed: int, quick: bool) -> bool:
    title, trial, cases = PARTS[part]
    records = [
        record
        for index, case in enumerate(list(cases)[:1] if quick else cases)
        for k in range(trials)
        for record in trial(case, np.random.default_rng([seed, index, k]), **({"rows": 300} if quick else {}))
    ]
    results = pd.DataFrame(records)
    means = results.pivot_table("figure", "case", "method", sort=False)
    ours, peers = (
        results[results["method"] == "dredist"].groupby("case")["figure"],
        means.drop(columns="dredist"),
    )
    print(
        title,
        means.assign(worst=ours.max() if part in ("ica", "ratio") else ours.min()).round(3).to_string(),
        sep="\n",
    )
    print("Median CPU seconds:", results.groupby("method")["seconds"].median().round(3).to_dict())
    if part == "ratio":
        gains = (means["dredist"] / means["all columns"]).filter(regex="." if quick else "peaks, 20")
        return target(
            "A change of shape in 20 columns: error over that with all columns", gains.max(), at_most=0.5
        )
    if part == "shift":
        return target("Lowest mean cosine", means["dredist"].min(), at_least=0.95)
    if part == "reduction":
        return target(
            "Least lead over the best peer", (means["dredist"] - peers.max(axis=1)).min(), at_least=-0.005
        )
    return target(
        "Largest Amari index over the best peer's", (means["dredist"] / peers.min(axis=1)).max(), at_most=1.05
    )


def main() -> bool:
    options = parser(__doc__)
    options.add_argument("--only", choices=PARTS)
    options.add_argument("--trials", type=int, default=5)
    options.add_argument("--seed", type=int, default=1, help="the methods were designed on seed 0")
    chosen = options.parse_args()
    warnings.filterwarnings("ignore", "FastICA did not converge")
    trials = 1 if chosen.quick else chosen.trials
    met = [
        measure(part, trials, chosen.seed, chosen.quick) for part in ([chosen.only] if chosen.only else PARTS)
    ]
    return all(met) or chosen.quick


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
