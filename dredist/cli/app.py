"""The `dredist` command. Exit codes: 0 done, 1 failed, 2 bad input, 3 alert."""

from __future__ import annotations

import atexit
import gc
import logging
import os
import pkgutil
import sys
import warnings
from importlib import import_module
from typing import Annotated, Any

import typer

from dredist._version import __version__
from dredist.cli import commands
from dredist.cli.streams import forgive_closed_pipes
from dredist.errors import InputError


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"dredist {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Which rows are strange, and has the data shifted? For tables of any size."""


def build_app() -> typer.Typer:
    # Plain help: loading rich would double the time that `--help` takes.
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )
    app.callback()(_root)
    for module in pkgutil.iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        # The libraries make a million objects as they load, and collecting them again and again takes seconds.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        forgive_closed_pipes()
    log, handler = logging.getLogger("dredist"), logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.getChild("compiling").disabled = arguments is not None
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            build_app()(arguments, prog_name="dredist")
    except InputError as error:
        _say(f"Error: {error}")
        sys.exit(2)
    except Exception as error:
        if os.environ.get("DREDIST_TRACEBACK"):
            raise
        _say(f"Failed: {_explained(error)}")
        sys.exit(1)
    finally:
        log.removeHandler(handler)


def _explained(error: Exception) -> str:
    from dredist.engine.failures import ClusterError, is_disk_full
    from dredist.tables.credentials import redact_within

    if isinstance(error, ClusterError):
        return str(error)
    if is_disk_full(error):
        text = f"the disk is full ({error}). Make room, then run the same command again."
    else:
        advice = getattr(error, "__notes__", ["Set DREDIST_TRACEBACK=1 to see where."])
        text = "\n".join([f"{type(error).__name__}: {error}", *advice])
    return redact_within(text)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _say(f"Warning: {message}")


def _say(message: str) -> None:
    from dredist.report.text import inert

    print("\n".join(map(inert, message.split("\n"))), file=sys.stderr)
