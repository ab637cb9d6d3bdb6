"""What every job's result is: data, and its summary."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from dredist.tables.table import Table


class Result(ABC):
    """Subclasses are dataclasses that pass ``repr=False``."""

    kind: ClassVar[str]
    """Names the module of ``dredist.report`` that shows it."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""


def input_summary(tables: Mapping[str, Table]) -> dict[str, Any]:
    """The fields that every summary has, from the inputs by role."""
    return {
        "rows": {role: table.rows for role, table in tables.items()},
        "bad_rows": {role: table.bad_rows for role, table in tables.items()},
        "inputs": {role: table.name for role, table in tables.items()},
        "notes": list(dict.fromkeys(note for table in tables.values() for note in table.notes)),
    }
