"""A result on a terminal, in the order of its page and within its width."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dredist.encoding.wording import spell
from dredist.report.cards import Card
from dredist.report.findings import is_log, row_lines
from dredist.report.overview import Overview
from dredist.report.text import cell, inert

_ROWS, _COMPARED, _ALSO, _LONGEST_LINE = 2, 10, 2, 300


def show(gist: Overview, found: Sequence[Card], console: Console) -> None:
    _print(console, gist.headline, "bold red" if gist.alert else "bold")
    alerts = [card for card in found if card.alert]
    for card in alerts:
        console.print()
        _print(console, _title(card), "bold", 0, 3)
        _show_details(card, console)
    if alerts and gist.details:
        console.print()
    for line in gist.details:
        _print(console, line)
    if hints := found[len(alerts) :]:
        console.print()
    for card in hints:
        _print(console, _title(card), "", 0, 3)
    has_table = gist.table is not None and len(gist.table) > 0
    if has_table:
        console.print()
        console.print(_table(gist.table))
    if found or has_table:
        console.print()
    for note in gist.warnings:
        _print(console, f"Note: {note}", "yellow", 0, 2)
    for purpose, command in found[0].steps.items() if found else ():
        # A command is never broken, so that it can be copied.
        console.print(Text(f"{purpose}:\n  {inert(command)}"), soft_wrap=True)


def _title(card: Card) -> str:
    if card.rank:
        return f"{card.rank}. {'' if card.alert else 'Hint: '}{card.text}  [{card.id}]"
    return f"{card.status}, {card.when}: {card.text}  [{card.id}]"


def _show_details(card: Card, console: Console) -> None:
    facts = "; ".join(f"{name.lower()}: {value}" for name, value in card.facts.items())
    also = [f"also: {text}" for text in card.also[:_ALSO]]
    also += [f"and {len(card.also) - _ALSO} more, put down to the same cause"] * (len(card.also) > _ALSO)
    for line in filter(None, [card.when if card.rank else "", facts, card.story, *also]):
        _print(console, line, "", 3, 5)
    if examples := card.examples:
        longest = _LONGEST_LINE if is_log(examples.rows) else max(console.width - 3, 140)
        lines = row_lines(examples.rows.worst(_COMPARED), examples.named, is_short=True)
        for line in list(dict.fromkeys(lines))[:_ROWS]:
            _print(console, spell(line, longest), "dim", 3, 5)


def _print(console: Console, text: str, style: str = "", first: int = 0, rest: int = 0) -> None:
    """Wrapped, with these indents for its first line and for the rest."""
    for k, line in enumerate(Text(inert(text), style).wrap(console, max(console.width - rest, 20))):
        line.rstrip()
        console.print(Text(" " * (rest if k else first)) + line, soft_wrap=True)


def _table(frame: pd.DataFrame) -> Table:
    table = Table(box=None, pad_edge=False)
    for name, kind in frame.dtypes.items():
        table.add_column(
            Text(inert(str(name))), justify="right" if kind.kind in "iuf" else "left", overflow="fold"
        )
    for row in frame.itertuples(index=False):
        table.add_row(*(Text(cell(value, 400)) for value in row))
    return table
