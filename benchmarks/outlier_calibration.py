"""Whether p-values and false-discovery rates are honest, on the inliers of real tables."""

from __future__ import annotations

from unittest.mock import patch

import numpy as np
import pandas as pd

import dredist
from benchmarks.common import DATA, parser, target
from benchmarks.outlier_accuracy import HALVES

LEVELS = (0.01, 0.05)
# Name: rows of reference and data, and the size from which one layout serves all folds, as on huge tables.
SETTINGS = {
    "small tables": (1000, 1000, 10**6),
    "as on huge tables": (1000, 1000, 0),
    "as on huge, little data": (2000, 100, 0),
}


def trial(name: str, seed: int, references: int, rows: int) -> dict[str, float]:
    stored, rng = np.load(DATA / "adbench" / f"{name}.npz"), np.random.default_rng(seed)
    x = rng.permutation(stored["X"][stored["y"] == 0].astype(float))
    sizes = np.array([references, rows, rows]) * min(1, len(x) / (references + 2 * rows))
    reference, data, new, _ = np.split(x, np.cumsum(sizes.astype(int)))
    clean = dredist.outliers(reference, data)
    p_values = {"fit": clean.scores["p_value"], "new": clean.model.score(new)["p_value"]}
    figures = {f"{where} {level}": np.mean(p <= level) for where, p in p_values.items() for level in LEVELS}
    anomalies = rng.permutation(stored["X"][stored["y"] == 1].astype(float))[: len(data) // 20]
    flagged = dredist.outliers(reference, np.r_[data, anomalies], fdr=0.1).flagged.index
    false = np.sum(flagged < len(data))
    return figures | {
        "FDR 0.1": false / max(len(flagged), 1),
        "found": (len(flagged) - false) / len(anomalies),
    }


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    names = ["wilt", "landsat"] if quick else " ".join(HALVES.values()).split()
    for setting, (references, rows, limit) in SETTINGS.items():
        with patch("dredist.detector.fit.OWN_LAYOUTS_UP_TO", limit):
            trials = pd.DataFrame(
                trial(n, s, references, rows) for n in names for s in range(1 if quick else 3)
            )
        print(f"{setting}: {len(trials)} trials; {trials.pop('found').mean():.0%} of anomalies flagged")
        for figure in trials:
            level, error = float(figure.split()[1]), trials[figure].sem()
            target(f"{figure} (standard error {error:.2g})", trials[figure].mean(), at_most=level + 2 * error)


if __name__ == "__main__":
    main()
