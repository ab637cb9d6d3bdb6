"""Incidents in logs, at default settings: planted in a simulated day of any length, and injected into real services.

The tests were designed on the five incidents in two styles. The other incidents, in JSON lines, are reported apart.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import dredist
from benchmarks.common import DATA, exit_by_targets, parser, shared, target

traffic, services = shared("traffic"), shared("services")
Change = Callable[[pd.DataFrame, np.random.Generator, int, str], pd.DataFrame]


def json_lines(rows: pd.DataFrame, midnight: pd.Timestamp) -> pa.Array:
    return traffic.joined(
        '{"ts":"', traffic.stamps(rows, midnight, "%FT%TZ"), '","host":"web-', rows.host, '","remote_addr":"',
        traffic.address(rows.client), '","path":"', rows.path, '","status":', rows.status, ',"duration_ms":', rows.ms,
        "}\n",
    )  # fmt: skip


def _changed(chosen: Callable[[pd.DataFrame, np.random.Generator], pd.Series], **values: Callable) -> Change:
    def change(rows: pd.DataFrame, rng: np.random.Generator, _: int, name: str) -> pd.DataFrame:
        inside = chosen(rows, rng)
        new = {column: rows[column].mask(inside, value(rows[column])) for column, value in values.items()}
        return rows.assign(**new, incident=rows["incident"].mask(inside, name))

    return change


def _probes(rng: np.random.Generator, count: int) -> list[str]:
    return [f"/old/{k:x}.bak" for k in rng.integers(2**30, size=count)]


OTHER_INCIDENTS = {
    "a host stops": (5, 9, "web-4", lambda rows, *_: rows[rows.host != 4]),
    "a scan": (8, 6, "", traffic.added(25, 2, _probes, 404)),
    "slow searches": (13, 6, "", _changed(lambda rows, _: rows.path == "/api/search", ms=lambda ms: 8 * ms)),
    "one host fails": (
        17, 6, "", _changed(lambda rows, rng: (rows.host == 2) & (rng.random(len(rows)) < 0.3), status=lambda _: 502),
    ),
}  # fmt: skip
STYLES = {
    "service": ("service", traffic.INCIDENTS),
    "access": ("access", traffic.INCIDENTS),
    "json": (json_lines, OTHER_INCIDENTS),
}


def simulated(folder: Path, lines: int, name: str, day: int, *, with_clean: bool) -> None:
    (style, incidents), before, today = STYLES[name], folder / "before.log", folder / "today.log"
    traffic.write(before, lines, style, day - 1)
    for planted in (incidents, {})[: 1 + with_clean]:
        truth = traffic.write(today, lines, style, day, planted)
        for form, tables in (("alone", [today]), ("against a day", [before, today])):
            named, others = traffic.judge(dredist.outliers(*tables), truth)
            case = f"{lines:,} lines, {name}, {form}"
            if planted and not target(f"{case}: incidents named", len(named), at_least=len(truth)):
                print("  missed:", sorted(set(truth) - named))
            if not target(
                f"{case}: {'other alerts' if planted else 'alerts on a clean day'}", len(others), at_most=0
            ):
                print(*(f"  {text}" for text in others), sep="\n")


def injected(folder: Path) -> None:
    outcomes, rows = [], pd.read_parquet(services.DATA / "logs.parquet")
    for name, label in services.unpack(folder).items():
        if label.get("reference") in (None, name):
            continue
        result = dredist.outliers(folder / label["reference"], folder / name)
        kind = (
            "quiet" if not label["fault"] else "code" if label["fault"] in services.CODE_FAULTS else "other"
        )
        peer = services.counted_suspect(*(rows[rows.window == each] for each in (label["reference"], name)))
        is_hit = result.alert and services.suspect(result) == label["service"]
        outcomes.append((kind, result.alert, is_hit, peer == label["service"]))
    table = pd.DataFrame(outcomes, columns=["windows", "alerts", "hits", "the peer's hits"]).groupby(
        "windows"
    )
    print(sums := table.sum().assign(of=table.size()))
    target("code faults with an alert and the guilty service first", sums["hits"]["code"], at_least=10)
    target("quiet windows that alert", sums["alerts"]["quiet"], at_most=1)


def ordinary() -> None:
    days = sorted(DATA.glob("logs/intranet/*"), reverse=True)
    for form, pairs in (("alone", zip(days)), ("against the day before", pairwise(days))):
        results = [dredist.outliers(*tables) for tables in pairs]
        print(*(f"  {text}" for each in results for text in each.findings.query("alert")["text"]), sep="\n")
        target(f"days of the intranet that alert, {form}", sum(each.alert for each in results), at_most=1)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--lines", type=int, nargs="*", default=[30_000, 300_000, 3_000_000, 30_000_000])
    options.add_argument("--styles", nargs="+", default=list(STYLES), choices=list(STYLES))
    options.add_argument("--day", type=int, default=21, help="of March, and the seed")
    options.add_argument("--no-clean-days", action="store_true")
    options.add_argument("--no-real-logs", action="store_true")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.quick:
            simulated(Path(folder), 5000, "json", arguments.day, with_clean=False)
            return
        for lines in arguments.lines:
            for name in arguments.styles:
                simulated(Path(folder), lines, name, arguments.day, with_clean=not arguments.no_clean_days)
        if not arguments.no_real_logs:
            ordinary()
            injected(Path(folder))


if __name__ == "__main__":
    main()
    exit_by_targets()
