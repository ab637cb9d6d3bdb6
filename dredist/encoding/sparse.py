"""Events such as CloudTrail's have a few fields in every record, and hundreds that few records have."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import pyarrow as pa

_SPARSE_BELOW, _KEPT_FROM, _RARE_BELOW = 0.2, 0.05, 0.01
_ALWAYS_JUDGED = ("time", "level", "host", "program", "ip", "user", "exception", "duration_ms", "size_bytes")
_MANY, _KEPT = 24, 8


def rare_keys(names: Iterable[str], sample: pa.Table) -> dict[str, str]:
    """A raw log's keys that hardly any line has. They say little more than those lines' templates do."""
    keys = (name for name in names if name not in _ALWAYS_JUDGED)
    rare = (name for name in keys if sample[name].null_count > (1 - _RARE_BELOW) * len(sample))
    return dict.fromkeys(
        rare, f"under {_RARE_BELOW:.0%} of lines have this key; they are judged by their templates"
    )


def drowning_fields(kinds: Mapping[str, str], sample: pa.Table) -> dict[str, str]:
    """The sparse columns to leave out, with the reason, where they would outweigh the others.

    The best filled stay, unless merely having one would make a row odd. So do the columns of a sparse matrix
    of numbers, which are its content.
    """
    filled = {name: 1 - sample[name].null_count / len(sample) for name in kinds}
    sparse = sorted((name for name in kinds if filled[name] < _SPARSE_BELOW), key=lambda name: -filled[name])
    dense, numbers = len(kinds) - len(sparse), sum(kinds[name] == "number" for name in sparse)
    is_matrix = numbers > 0.9 * sum(kinds[name] != "empty" for name in sparse)
    if not dense or len(sparse) <= max(_MANY, dense) or is_matrix:
        return {}
    reason = f"one of {len(sparse):,} sparse fields, which would drown those that most rows have"
    kept = sum(filled[name] >= _KEPT_FROM for name in sparse[:_KEPT])
    return dict.fromkeys(sparse[kept:], reason)
