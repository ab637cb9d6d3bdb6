"""Keeps freed memory at hand while a task runs.

glibc hands large arrays back to the system, and Dask's nanny makes it do so from 128 kB on. The page faults then cost
a pass up to half as much again as its arithmetic.
"""

from __future__ import annotations

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from dredist.kernel.threads import process_wide

_DEFAULT = 2**17
# mallopt's parameter, the variable that sets it, its value in a task, and the most that glibc chooses if left alone.
_SETTINGS = (
    (-1, "MALLOC_TRIM_THRESHOLD_", 2**28, 2**26),
    (-2, "MALLOC_TOP_PAD_", 2**26, _DEFAULT),
    (-3, "MALLOC_MMAP_THRESHOLD_", 2**25, 2**25),
)
_IS_GLIBC = platform.libc_ver()[0] == "glibc"


@process_wide
@contextmanager
def reusing_memory() -> Iterator[None]:
    """Afterwards the process has its own settings again."""
    if not _IS_GLIBC:
        yield
        return
    mallopt, given = ctypes.CDLL(None).mallopt, [os.environ.get(setting[1], "") for setting in _SETTINGS]
    for parameter, _, size, _ in _SETTINGS:
        mallopt(parameter, size)
    try:
        yield
    finally:
        for (parameter, _, _, adapted), own in zip(_SETTINGS, given, strict=True):
            # Any of the variables stops glibc from adapting.
            unset = _DEFAULT if any(map(str.isdecimal, given)) else adapted
            mallopt(parameter, min(int(own), 2**31 - 1) if own.isdecimal() else unset)
