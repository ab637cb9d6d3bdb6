"""Multi-task weights: predicting one carrier's arrival delays from 100 of its flights and 5,000 of the others'."""

from __future__ import annotations

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge

import dredist
from benchmarks.common import DATA, parser, target

# The methods to compare were chosen on the first of these groups.
CARRIERS = {"design": ["AS", "F9", "FL", "VX"], "held out": ["HA", "YV", "WN", "9E"]}
INPUTS = ["dep_delay", "distance", "hour", "month", "origin"]
OWN_ROWS, OTHER_ROWS = 100, 5000
LEARNERS = {
    "ridge": Ridge,
    "trees": lambda: HistGradientBoostingRegressor(max_iter=40, max_leaf_nodes=8, min_samples_leaf=10),
}


def trial(flights: pd.DataFrame, carrier: str, rng: np.random.Generator) -> list[dict]:
    is_own = flights["carrier"] == carrier
    own = flights[is_own].sample(frac=1, random_state=rng)
    task, test = own[:OWN_ROWS], own[OWN_ROWS:][:3000]
    pooled = pd.concat([task, flights[~is_own].sample(OTHER_ROWS, random_state=rng)])
    x, x_test = (pd.get_dummies(rows[INPUTS], dtype=float) for rows in (pooled, test))
    is_task = 1.0 * (pooled["carrier"] == carrier).to_numpy()
    pairs = pooled[[*INPUTS, "gain"]]
    half = 0.5 + 0.5 * is_task / is_task.mean()
    schemes = {
        "task alone": is_task,
        "pooled": np.ones(len(pooled)),
        "half the weight on the task": half,
        "importance_weights": dredist.importance_weights(pairs, pairs[:OWN_ROWS]).to_numpy(),
        "LogisticRatio": dredist.LogisticRatio().fit(pairs[:OWN_ROWS], pairs).ratio(pairs).to_numpy(),
    }
    records = []
    for learner, make in LEARNERS.items():
        for name, weights in schemes.items():
            used = weights > 0
            model = make().fit(
                x[used], pooled["gain"][used], sample_weight=weights[used] / weights[used].mean()
            )
            error = np.sqrt(np.mean(np.square(model.predict(x_test) - test["gain"])))
            records.append({"carrier": carrier, "learner": learner, "method": name, "rmse": error})
    return records


def main() -> bool:
    options = parser(__doc__)
    options.add_argument("--trials", type=int, default=3)
    options.add_argument(
        "--design", action="store_true", help="only the carriers that the methods were chosen on"
    )
    chosen = options.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    flights = pd.read_parquet(DATA / "flights" / "flights.parquet").dropna(subset="arr_delay")
    # The departure delay is known, so what is left to predict is the time gained in the air.
    flights = flights.assign(
        gain=flights["dep_delay"] - flights["arr_delay"], origin=flights["origin"].astype("category")
    )
    groups = (
        {"design": CARRIERS["design"][: 1 if chosen.quick else None]}
        if chosen.quick or chosen.design
        else CARRIERS
    )
    results = pd.DataFrame(
        record | {"group": group}
        for group, carriers in groups.items()
        for carrier in carriers
        for k in range(1 if chosen.quick else chosen.trials)
        for record in trial(flights, carrier, np.random.default_rng(k))
    )
    print(results.pivot_table("rmse", ["learner", "method"], "carrier", sort=False).round(1).to_string())
    means = results.pivot_table("rmse", "method", ["learner", "group"], sort=False)
    print(means.round(2).to_string())
    ratio = means.loc["importance_weights"] / means.loc[["task alone", "pooled"]].min()
    return (
        target("RMSE over the better of pooling and the task alone, worst", ratio.max(), at_most=1)
        or chosen.quick
    )


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
