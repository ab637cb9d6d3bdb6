"""NannyML's estimates, at its defaults, for the cases that `benchmarks.performance` wrote to a folder."""

import json
import sys
import warnings
from pathlib import Path

import nannyml
import pandas as pd

# NannyML has no estimator of log loss.
NAMES = {"mae": "mae", "rmse": "rmse", "accuracy": "accuracy", "f1": "f1", "auc": "roc_auc"}


def estimate(reference: pd.DataFrame, current: pd.DataFrame, metrics: list[str]) -> dict[str, float]:
    names = {name: NAMES[name] for name in metrics if name in NAMES}
    shared = {"y_true": "y", "metrics": list(names.values()), "chunk_number": 1}
    if "mae" in names:
        inputs = [name for name in current.columns if name != "guess"]
        estimator = nannyml.DLE(feature_column_names=inputs, y_pred="guess", **shared)
    else:
        reference, current = (
            table.assign(decision=1 * (table["guess"] > 0.5)) for table in (reference, current)
        )
        estimator = nannyml.CBPE(
            y_pred_proba="guess", y_pred="decision", problem_type="classification_binary", **shared
        )
    found = estimator.fit(reference).estimate(current).filter(period="analysis").to_df()
    return {name: float(found[theirs, "value"].iloc[0]) for name, theirs in names.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # NannyML cannot take the string type that pandas 3 infers.
    pd.set_option("future.infer_string", False)
    folder = Path(sys.argv[1])
    estimates = [
        estimate(*(pd.read_csv(folder / f"{k}-{role}.csv") for role in ("reference", "current")), metrics)
        for k, metrics in enumerate(json.loads(sys.argv[2]))
    ]
    (folder / "estimates.json").write_text(json.dumps(estimates))
