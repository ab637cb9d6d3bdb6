"""Findings in real logs: the brute force in auth.log, and attacks planted in a day of access.log.

Each case is run on the lines as they are, and with an entity. The attacks were first tried on 20 May.
"""

from __future__ import annotations

import gzip
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import dredist
from benchmarks.common import DATA, parser, target

BRUTE_FORCER = "24.151.103.17"
DAYS = (20, 19, 18)
_BROWSER = "Mozilla/5.0 (Windows NT 6.1; WOW64; rv:27.0) Gecko/20100101 Firefox/27.0"
_FOLDERS = [
    "",
    "/admin",
    "/backup",
    "/old",
    "/wp-admin",
    "/phpmyadmin",
    "/cgi-bin",
    "/.git",
    "/test",
    "/api",
    "/db",
]
_NAMES = ["index", "login", "config", "setup", "dump", "info", "users", "debug", "install", "secret"]
_ENDINGS = [".php", ".bak", ".sql", ".zip", ".cgi"]
_COMMANDS = ["id", "uname+-a", "cat+/etc/passwd", "ls+-la+/var/www", "ps+aux"]
Request = tuple[int, str, int, int, str]
"""The second of the day, the request, the status, the bytes and the user agent."""


def _probes(count: int, rng: np.random.Generator) -> list[str]:
    paths = [f"GET {folder}/{name}{ending}" for folder in _FOLDERS for name in _NAMES for ending in _ENDINGS]
    return rng.choice(paths, count, replace=False).tolist()


def scan(rng: np.random.Generator) -> list[Request]:
    start = int(rng.integers(70_000))
    return [
        (start + k // 3, probe, 404, 292, "Mozilla/5.00 (Nikto/2.1.6)")
        for k, probe in enumerate(_probes(300, rng))
    ]


def slow_scan(rng: np.random.Generator) -> list[Request]:
    """Three requests an hour, from a common browser."""
    return [(1200 * k + 300, probe, 404, 292, _BROWSER) for k, probe in enumerate(_probes(60, rng))]


def webshell(rng: np.random.Generator) -> list[Request]:
    start = int(rng.integers(70_000))
    return [
        (
            start + 40 * k,
            f"POST /images/thumb.php?cmd={command}",
            200,
            int(rng.integers(50, 3000)),
            "curl/7.35.0",
        )
        for k, command in enumerate(_COMMANDS)
    ]


ATTACKS: dict[str, Callable[[np.random.Generator], list[Request]]] = {
    "scan": scan, "slow scan": slow_scan, "webshell": webshell,
}  # fmt: skip


def _lines(name: str) -> list[str]:
    with gzip.open(DATA / "logs" / name, "rt") as log:
        return list(log)


def _written(path: Path, lines: list[str]) -> Path:
    path.write_text("".join(lines))
    return path


def attacked_day(folder: Path, day: int, attack: str | None, seed: int) -> tuple[Path, Path, str, int]:
    """The other days, the day with the attack, the attacker's address, and the number of its requests."""
    rng, lines, date = np.random.default_rng([seed, day]), _lines("access.log.gz"), f"[{day}/May/2015:"
    address = ".".join(map(str, rng.integers(11, 99, 4)))
    planted = [
        f'{address} - - {date}{at // 3600:02}:{at // 60 % 60:02}:{at % 60:02} +0000] "{request} HTTP/1.1" '
        f'{status} {size} "-" "{agent}"\n'
        for at, request, status, size, agent in (ATTACKS[attack](rng) if attack else ())
    ]
    own = sorted(
        [line for line in lines if date in line] + planted, key=lambda line: line.partition(date)[2][:8]
    )
    others = [line for line in lines if date not in line]
    return _written(folder / "others.log", others), _written(folder / "day.log", own), address, len(planted)


def auth_logs(folder: Path) -> Iterator[tuple[str, list[Path]]]:
    lines = _lines("auth.log.gz")
    first, last = (
        next(k for k, line in enumerate(lines) if line.startswith(day)) for day in ("Mar 30", "Mar 31")
    )
    yield "alone", [DATA / "logs/auth.log.gz"]
    yield (
        "30 March",
        [_written(folder / "before.log", lines[:first]), _written(folder / "30.log", lines[first:last])],
    )


def is_first(result: dredist.OutlierResult, address: str, requests: int) -> bool:
    """The first finding's rows and the attacker's overlap by over 0.8."""
    if not len(result.findings):
        return False
    clients = result.rows_of(1, top=None)["client"]
    shared = (clients == address).sum()
    return bool(shared / (len(clients) + requests - shared) > 0.8)


def main() -> bool:
    options = parser(__doc__)
    options.add_argument("--seed", type=int, default=0)
    arguments, met, outcomes = options.parse_args(), [], []
    with tempfile.TemporaryDirectory() as folder:
        for name, tables in auth_logs(Path(folder)):
            for entity in [None] if arguments.quick else [None, "ip"]:
                texts = dredist.outliers(*tables, entity=entity).findings["text"]
                rank = next((k for k, text in enumerate(texts, 1) if BRUTE_FORCER in text), np.inf)
                met.append(
                    target(f"auth.log, {name}, entity {entity}: the brute force's rank", rank, at_most=3)
                )
        for day in () if arguments.quick else DAYS:
            for attack in ATTACKS:
                others, own, address, requests = attacked_day(Path(folder), day, attack, arguments.seed)
                for tables, entity in ((t, e) for t in ([others, own], [own]) for e in (None, "client")):
                    result = dredist.outliers(*tables, entity=entity)
                    form = (
                        f"{'reference' if len(tables) == 2 else 'alone'}, {'entity' if entity else 'lines'}"
                    )
                    outcomes.append((day, attack, form, is_first(result, address, requests) and result.alert))
        for day in () if arguments.quick else (17, *DAYS):
            others, own, _, _ = attacked_day(Path(folder), day, None, arguments.seed)
            print(f"{day} May, untouched: alert {dredist.outliers(others, own).alert}")
    if outcomes:
        table = pd.DataFrame(outcomes, columns=["day", "attack", "form", "first and alerts"])
        print(table.pivot_table("first and alerts", ["attack", "day"], "form").astype(bool))
        hits = table[table["form"].str.startswith("reference")].groupby("form")["first and alerts"].mean()
        met += [
            target(f"access.log, {form}: first and alerts", share, at_least=1) for form, share in hits.items()
        ]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
