"""Which character separates the fields of a delimited file."""

from __future__ import annotations

import csv
import re

from dredist.errors import InputError
from dredist.tables.formats.text.delimited import NO_SEPARATOR
from dredist.tables.formats.text.records import MOST_RECORDS, ROWS_BELOW, Record, read_records, usual_width
from dredist.tables.values.spelling import NUMBERS, WORDS, kind_of, shorten

_SEPARATORS = ",\t;|\x01"


def find_separator(name: str, lines: list[str], top: int) -> str:
    sample = "".join(lines[top : top + MOST_RECORDS])
    found = {mark: read_records(lines, top, mark) for mark in _SEPARATORS if mark in sample}
    scores = {mark: score for mark, records in found.items() if (score := _agreement(records, mark))}
    best = [mark for mark, score in scores.items() if score >= 0.9 * max(scores.values())]
    if len(best) > 1:
        shares = {mark: _tidiness(found[mark]) for mark in best}
        best = [mark for mark in best if shares[mark] == max(shares.values())]
    if len(best) > 1:
        try:
            return csv.Sniffer().sniff(sample[:4096], "".join(best)).delimiter
        except csv.Error:
            choices = " or ".join(map(repr, best))
            raise InputError(f"The fields of {name} may be split by {choices}. Use --separator.") from None
    return best[0] if best else _without_separator(name, lines, top, found)


def _agreement(records: list[Record], separator: str) -> float:
    """The share of records that have the usual number of fields, if that is more than one."""
    records = [record for record in records if not record.is_remark] or records
    if not records or (width := usual_width(records)) == 1:
        return 0
    first = next(index for index, record in enumerate(records) if len(record.cells) == width)
    if first and separator == ",":
        # Under a heading, 1,5 is one number and Lee, Ann one name.
        values = [",".join(record.cells) for record in records[first:][:ROWS_BELOW]]
        is_headed = len(records[first - 1].cells) == 1 and kind_of(records[0].cells[0]) in WORDS
        if is_headed and all(kind_of(value) in NUMBERS for value in values):
            return 0
    share = sum(len(record.cells) == width for record in records[first:]) / len(records[first:])
    return share * (0.85 if first else 1) if share >= 0.5 and first < len(records) * 0.75 else 0


def _tidiness(records: list[Record]) -> float:
    """The share of cells that are typed or hold no other separator."""
    cells = [cell for record in records[:ROWS_BELOW] for cell in record.cells]
    return sum(kind_of(cell) not in WORDS or not re.search('[,;\t|"]', cell) for cell in cells) / len(cells)


def _without_separator(name: str, lines: list[str], top: int, found: dict[str, list[Record]]) -> str:
    spaced = read_records(lines, top, " ")
    cells = [cell for record in spaced[1:ROWS_BELOW] for cell in record.cells]
    whole = [record.cells[0] for record in read_records(lines, top, NO_SEPARATOR) if not record.is_remark]
    is_one_value = all(kind_of(value) not in WORDS for value in whole[1:ROWS_BELOW])
    are_numbers = sum(kind_of(cell) in NUMBERS for cell in cells) * 2 > len(cells)
    if _agreement(spaced, " ") > 0.8 and are_numbers and not is_one_value:
        return " "
    for mark, records in found.items():  # A header whose rows are ragged: they will be reported.
        if records and len(records[0].cells) > 1 and not records[0].is_remark and not is_one_value:
            return mark
    if whole and len(whole[0].split()) > 5 and not is_one_value:
        raise InputError(
            f"{name} is not CSV or JSON Lines: it starts with "
            f"{shorten(whole[0])}. If it is a log, give --format log. "
            "If it is a table, give --separator, and --header if it has one."
        )
    return NO_SEPARATOR
