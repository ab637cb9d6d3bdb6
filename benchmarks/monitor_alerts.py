"""Does the monitor alert on the right days, at its default settings?

The flights of 2013 by day, and simulated lakes in which some days are broken on purpose.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import DATA, parser, target
from dredist.api.monitor import run_monitor
from dredist.monitor.demo import configure_flights

STORMS = ("2013-02-08", "2013-02-09", "2013-03-08")
# Rows a day, how far the mean wanders from day to day, and how far it moves at weekends.
LAKES = {
    "steady, 200 rows a day": (200, 0.0, 0.0),
    "steady, 2,000 rows a day": (2000, 0.0, 0.0),
    "a mean that wanders": (2000, 0.15, 0.0),
    "weekends that differ": (2000, 0.03, 1.0),
}


def flights(folder: Path, quick: bool) -> bool:
    path = DATA / "flights" / "flights.parquet"
    if quick:
        frame, path = pd.read_parquet(path), folder / "february.parquet"
        frame[(frame["month"] == 2) & (frame["day"] <= 10)].to_parquet(path)
    result = run_monitor(configure_flights(path, folder / "flights"))
    alerts = [verdict.name for verdict in result.alerts]
    print(f"{len(alerts)} alerts in {len(result.verdicts)} days: {' '.join(alerts)}")
    caught = target("storm days that alert", sum(day in alerts for day in STORMS), at_least=len(STORMS))
    return target("share of days that alert", len(alerts) / len(result.verdicts), at_most=0.0799) and caught


def one_day(rng: np.random.Generator, rows: int, mean: float, fault: int | None) -> pd.DataFrame:
    x = rng.normal(mean, 1, rows)
    frame = pd.DataFrame({"x": x, "y": x + rng.normal(0, 0.3, rows), "price": rng.lognormal(3, 1, rows)})
    frame["region"] = rng.choice(list("abcde"), rows, p=[0.4, 0.3, 0.15, 0.1, 0.05])
    some = rng.random(rows) < 0.3
    if fault == 0:
        frame.loc[some, "price"] = np.nan
    elif fault == 1:
        frame.loc[some, "region"] = "f"
    elif fault == 2:
        frame.loc[some, "price"] *= 100
    elif fault == 3:
        frame["y"] = rng.permutation(frame["y"])
    return frame


def simulated(folder: Path, lake: tuple[int, float, float], days: int, seed: int) -> np.ndarray:
    """Alerts on ordinary days, ordinary days judged, alerts on broken days, and broken days."""
    rows, wander, weekend = lake
    rng = np.random.default_rng(seed)
    dates = pd.date_range(pd.Timestamp("2024-01-01") + pd.Timedelta(days=2 * seed), periods=days)
    faults = {date: index % 4 for index, date in enumerate(dates[20::11])}
    frames = [
        one_day(rng, rows, rng.normal(0, wander) + weekend * (date.weekday() > 4), faults.get(date)).assign(
            at=date
        )
        for date in dates
    ]
    folder.mkdir()
    pd.concat(frames, ignore_index=True).to_parquet(folder / "rows.parquet")
    (folder / "lake.toml").write_text('[source]\npath = "rows.parquet"\ntime = "at"\n')
    judged = [v for v in run_monitor(folder / "lake.toml").verdicts if v.status in ("ok", "alert")]
    alert, broken = np.array([(v.status == "alert", pd.Timestamp(v.name) in faults) for v in judged]).T
    return np.array([(alert & ~broken).sum(), (~broken).sum(), (alert & broken).sum(), broken.sum()])


def main() -> bool:
    quick = parser(__doc__).parse_args().quick
    with tempfile.TemporaryDirectory() as scratch:
        met = flights(Path(scratch), quick)
        for number, (name, lake) in enumerate(list(LAKES.items())[: 1 if quick else None]):
            runs = [
                simulated(Path(scratch, f"{number}-{seed}"), lake, 21 if quick else 100, seed)
                for seed in range(1 if quick else 3)
            ]
            print("{}: alerts on {} of {} ordinary days and {} of {} broken ones".format(name, *sum(runs)))
    return met or quick


if __name__ == "__main__":
    sys.exit(not main())
