"""What the compiled loops share: the decorator and bit casts."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.core import event
from numba.extending import intrinsic


class _Announcer(event.Listener):
    """Says once why the first run is slow. Loading from the cache raises no event."""

    is_told = False

    def on_start(self, started: event.Event) -> None:
        if not self.is_told and str(started.data["dispatcher"].py_func.__module__).startswith("dredist"):
            self.is_told = True
            logging.getLogger("dredist.compiling").info("Compiling the inner loops. Later runs reuse them.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


def compiled(function: Callable[..., Any]) -> Any:
    """Compile without the GIL, cached on disk where a folder is writable."""
    # Full fastmath would drop NaN checks, and let a row's rounding depend on its place in a batch.
    options: dict[str, Any] = {"nogil": True, "fastmath": {"contract", "nsz"}, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:
        return numba.njit(**options)(function)


def _bit_cast(source: types.Type, target: types.Type) -> Any:
    @intrinsic
    def cast(typing_context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), generate

    return cast


bits_of = _bit_cast(types.float32, types.int32)
float_of = _bit_cast(types.int32, types.float32)
