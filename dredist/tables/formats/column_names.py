"""What to call the columns of a table whose columns may have been renamed."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)


class ColumnNames(Generic[Key]):
    """Every version is read under the same names. A key is what identifies a column through its renames."""

    def __init__(self, current: Mapping[Key, str]) -> None:
        self._names = dict(current)

    def keep(self, wanted: Collection[str], history: Iterable[Mapping[Key, str]]) -> dict[str, str]:
        """Go back to these names, where columns once had them. Returns each such column's current name."""
        lost, renamed = set(wanted) - set(self._names.values()), {}
        for schema in history if lost else ():
            for key, old in schema.items():
                if old in lost and key in self._names and self._names[key] not in wanted:
                    renamed[old], self._names[key] = self._names[key], old
                    lost.remove(old)
        return renamed

    def of(self, schema: Mapping[Key, str]) -> dict[Key, str]:
        """For one version. A column that was dropped since keeps its name, unless another has taken it."""
        taken = {self._names[key] for key in schema if key in self._names}
        return {
            key: self._names.get(key, name)
            for key, name in schema.items()
            if key in self._names or name not in taken
        }
