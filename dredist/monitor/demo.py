"""The year of New York flights under the monitor."""

from __future__ import annotations

import os
from pathlib import Path

import pandas as pd

from dredist.monitor.starter import toml_text
from dredist.types import Location

_CONFIG = """\
store = "store"
out = "."
columns = ["dep_delay", "arr_delay", "air_time", "distance", "sched_dep_time", "carrier", "origin"]

[source]
path = {path}
time = "time_hour"
every = "1d"
timezone = "America/New_York"
late_after = "never"

[baseline]
last = 28
"""


def configure_flights(flights: Location, out: Location, *, broken_days: int = 0) -> Path:
    """Write flights.toml in ``out``: a monitor that judges each day of 2013 against those before it.

    With ``broken_days``, it watches a copy in which LaGuardia's air times come in seconds on the last days.
    """
    folder = Path(out)
    folder.mkdir(parents=True, exist_ok=True)
    if broken_days:
        table = pd.read_parquet(flights)
        days = pd.to_datetime(table[["year", "month", "day"]])
        table.loc[
            (days > days.max() - pd.Timedelta(days=broken_days)) & (table.origin == "LGA"), "air_time"
        ] *= 60
        table.to_parquet(flights := folder / "broken-flights.parquet", index=False)
    config = folder / "flights.toml"
    config.write_text(_CONFIG.format(path=toml_text(os.path.abspath(flights))), encoding="utf-8")
    return config
