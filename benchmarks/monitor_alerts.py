"""Does the monitor alert on the right days and name the right cause, at its default settings?

Daily lakes of flights and of Elec2 are judged untouched, and again with faults planted on days that did not
alert. docs/monitor-signals.md says which parts took part in the design.
"""

from __future__ import annotations

import sys
import tempfile
from collections import Counter
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import DATA, parser, target
from benchmarks.monitor_breaks import DESIGN, ELECTRICITY, OTHER, Break
from dredist import Monitor

Days = dict[str, pd.DataFrame]
STORMS = ("2013-02-08", "2013-02-09", "2013-03-08")
# Rows a day, further columns of noise, how far the mean wanders from day to day, and how far it moves at weekends.
LAKES = {
    "steady, 200 rows a day": (200, 0, 0.0, 0.0),
    "steady, 10 columns": (2000, 6, 0.0, 0.0),
    "steady, 500 columns": (500, 496, 0.0, 0.0),
    "a mean that wanders": (2000, 0, 0.15, 0.0),
    "weekends that differ": (2000, 0, 0.03, 1.0),
}
PARTS = ("design", "may", "september", "elec2", "simulated")


def flights(start: str, count: int) -> Days:
    table = pd.read_parquet(DATA / "flights" / "flights.parquet").astype({"distance": "float64"})
    calendar = ["year", "month", "day"]
    days = dict(list(table.drop(columns=calendar).groupby(pd.to_datetime(table[calendar]))))
    return {
        f"{day:%Y-%m-%d}": days[day].reset_index(drop=True) for day in pd.date_range(start, periods=count)
    }


def electricity(count: int) -> Days:
    """The last days of the series, 48 rows each. Victoria's columns are constant in its first year."""
    table = pd.read_csv(DATA / "streams" / "elec2.csv.gz")
    names = pd.date_range("1996-05-07", periods=len(table) // 48).strftime("%Y-%m-%d")
    return {name: table[48 * k : 48 * k + 48] for k, name in list(enumerate(names))[-count:]}


def judged(folder: Path, days: Days) -> dict[str, dict[str, Any]]:
    """Write these days into the folder's lake, over any that are there, and run its monitor."""
    for name, rows in days.items():
        (folder / "lake" / f"date={name}").mkdir(parents=True, exist_ok=True)
        rows.to_parquet(folder / "lake" / f"date={name}" / "part.parquet", index=False)
    (folder / "lake.toml").write_text('source = { path = "lake", late_after = "never" }')
    return {each["snapshot"]: each for each in Monitor(folder / "lake.toml").run().summary()["snapshots"]}


def untouched(folder: Path, days: Days) -> list[str]:
    found = list(judged(folder, days).values())[28:]
    alerts = [each for each in found if each["alert"]]
    print(
        f"Untouched, {len(alerts)} of {len(found)} days alert, in {len({a['incident'] for a in alerts})} incidents:"
    )
    for each in alerts[:12]:
        print(f"    {each['snapshot']} {each['findings'][0]['text']}")
    return [each["snapshot"] for each in alerts]


def planted(folder: Path, days: Days, quiet: list[str], breaks: dict[str, Break], count: int) -> int:
    """The planted days that alert with the right column and place in their first finding."""
    chosen = [quiet[k] for k in np.unique(np.linspace(0, len(quiet) - 1, count).astype(int))]
    plan = dict(zip(chosen, cycle(breaks), strict=False))
    found = judged(folder, {name: breaks[fault].change(days[name]) for name, fault in plan.items()})
    tally: Counter[str] = Counter()
    for name, fault in plan.items():
        first, (_, columns, place) = next(iter(found[name]["findings"]), None), breaks[fault]
        is_right = first and first["column"] in (columns or (None,)) and place in first["where"]
        tally.update(alert=bool(first), right=bool(is_right), single=len(found[name]["findings"]) == 1)
        if not is_right:
            print(f"    {name}, {fault}: {first['text'] if first else 'no alert'}")
    print(
        "Of {} planted days, {alert} alert, {right} rightly, and {single} with one finding".format(
            len(plan), **tally
        )
    )
    for name in plan:
        days[name].to_parquet(folder / "lake" / f"date={name}" / "part.parquet", index=False)
    return tally["right"]


def three_weeks(folder: Path, days: Days, fault: Break) -> bool:
    names = list(days)[-28:-7]
    found = judged(folder, {name: fault.change(days[name]) for name in names})
    lasts = target(
        "days of a three-week break that alert", sum(found[n]["alert"] for n in names), at_least=21
    )
    return target("incidents that they make", len({found[n]["incident"] for n in names}), at_most=1) and lasts


def real(folder: Path, days: Days, part: str) -> bool:
    alerts = untouched(folder, days)
    quiet = [name for name in list(days)[min(57, len(days) - 10) :] if name not in alerts]
    if not quiet:
        return target("days left to plant a break on", 0, at_least=1)
    if part == "elec2":
        planted(folder, days, quiet, ELECTRICITY, 28)
        return True
    met = [
        target("untouched days that alert", len(alerts), at_most=6),
        target(
            "planted days with the right first finding", planted(folder, days, quiet, DESIGN, 30), at_least=29
        ),
    ]
    if part == "design":
        met.append(target("storm days that alert", len({*STORMS} & {*alerts}), at_least=len(STORMS)))
    print("Other breaks:")
    planted(folder, days, quiet, OTHER, 30)
    return three_weeks(folder, days, DESIGN["seconds at LGA"]) and all(met)


def simulated(folder: Path, name: str, count: int) -> bool:
    (rows, wide, wander, weekend), rng, days = LAKES[name], np.random.default_rng(0), {}
    for day in pd.date_range("2024-01-01", periods=count):
        x = rng.normal(rng.normal(0, wander) + weekend * (day.weekday() > 4), 1, rng.poisson(rows))
        columns = {"x": x, "y": x + rng.normal(0, 0.3, len(x)), "price": rng.lognormal(3, 1, len(x))}
        columns["region"] = rng.choice(list("abcde"), len(x), p=[0.4, 0.3, 0.15, 0.1, 0.05])
        draws = cycle((rng.standard_normal, rng.standard_exponential, lambda size: rng.poisson(0.1, size)))
        days[f"{day:%Y-%m-%d}"] = pd.DataFrame(columns | {f"n{k}": next(draws)(len(x)) for k in range(wide)})
    found = [each["alert"] for each in judged(folder, days).values() if each["status"] != "warming up"]
    return target(f"{name}: share of {len(found)} days that alert", np.mean(found), at_most=0.01)


def main() -> bool:
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    given, met = options.parse_args(), []
    count, starts = (
        30 if given.quick else 120,
        {"design": "2013-01-01", "may": "2013-05-01", "september": "2013-09-01"},
    )
    for part in given.parts[: 1 if given.quick else None]:
        print(f"\n{part}")
        with tempfile.TemporaryDirectory() as scratch:
            if part == "simulated":
                met += [simulated(Path(scratch, str(k)), name, 108) for k, name in enumerate(LAKES)]
            else:
                days = electricity(count) if part == "elec2" else flights(starts[part], count)
                met.append(real(Path(scratch), days, part))
    return all(met) or given.quick


if __name__ == "__main__":
    sys.exit(not main())
