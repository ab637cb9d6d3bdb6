"""The year of New York flights under the monitor."""

from __future__ import annotations

import os
from pathlib import Path

from dredist.monitor.starter import toml_text

_CONFIG = """\
store = "store"
out = "."
columns = ["dep_delay", "arr_delay", "air_time", "distance", "sched_dep_time", "carrier", "origin"]

[source]
path = {path}
time = "time_hour"
every = "1d"
timezone = "America/New_York"

[baseline]
last = 28
"""


def configure_flights(flights: str | os.PathLike[str], out: str | os.PathLike[str]) -> Path:
    """Write flights.toml in ``out``: a monitor that judges each day of 2013 against the 28 before it."""
    folder = Path(out)
    folder.mkdir(parents=True, exist_ok=True)
    config = folder / "flights.toml"
    config.write_text(_CONFIG.format(path=toml_text(os.path.abspath(flights))), encoding="utf-8")
    return config
