"""Which client runs the work: the user's, one for a given scheduler, or a local cluster started on demand."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

from dredist.engine.failures import ClusterError
from dredist.engine.tls import isolate_tls_errors
from dredist.errors import InputError
from dredist.tables.files import redact

if TYPE_CHECKING:
    from distributed import Client, LocalCluster

log = logging.getLogger("dredist")

# Below this, local threads finish before a cluster would have started.
_CLUSTER_FROM_ROWS = 20_000_000
_on_demand: ContextVar[Callable[[], Client] | None] = ContextVar("on_demand", default=None)
# A client that loses its scheduler stops being the current one. The job must fail then, not move to this machine.
_chosen: ContextVar[Client | None] = ContextVar("chosen", default=None)
_CONNECT_SECONDS = 10
# A terminal sends Ctrl-C to the workers too, and each would print a traceback. The client stops them.
_IGNORE_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"
LEAN_DASK = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "500ms"}
"""For clusters that dredist starts. Dask's profiler and its frequent tick take about 6% of each core."""
# Dask retires for good a worker that takes 15 s to restart, as one may on a busy machine.
_PATIENT_DASK = {"distributed.deploy.lost-worker-timeout": "1h"}
_TLS_ADVICE = (
    "Dask reads the files that DASK_DISTRIBUTED__COMM__TLS__CA_FILE, __CLIENT__CERT and __CLIENT__KEY name."
)


def client_for(rows: int) -> Client | None:
    """The client for a pass over this many rows, or None for local threads."""
    if chosen := _chosen.get():
        return chosen
    if "distributed" in sys.modules:
        from distributed import Client

        with suppress(ValueError):
            client = Client.current()
            # A job blocks, so it cannot wait on an event loop that it is holding up.
            return None if client.asynchronous else client
    start = _on_demand.get()
    return start() if start and rows >= _CLUSTER_FROM_ROWS else None


@contextmanager
def cluster(scheduler: str | None = None, workers: int | None = None) -> Iterator[None]:
    """Run the jobs inside on ``scheduler``, or on a local cluster that starts when a table is large enough."""
    if scheduler and workers:
        raise InputError("--workers sizes the local cluster, so it cannot go with --scheduler. Drop one.")
    with ExitStack() as stack:
        start = cache(lambda: _start_local(stack, workers))
        if scheduler:
            _silence_dask(stack)
            stack.callback(_chosen.reset, _chosen.set(stack.enter_context(_connect(scheduler))))
        elif os.environ.get("DASK_SCHEDULER_ADDRESS"):
            log.info(
                'Running on this machine. To use your cluster, add --scheduler "$DASK_SCHEDULER_ADDRESS".'
            )
        if workers:
            start()
        stack.callback(_on_demand.reset, _on_demand.set(start))
        yield


def _silence_dask(stack: ExitStack) -> None:
    """Its client logs pages of tracebacks about what the job then says in a sentence."""
    import distributed  # noqa: F401  # Importing it sets its loggers' levels.

    for logger in map(logging.getLogger, ("distributed", "distributed.client", "tornado.application")):
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)


def _connect(scheduler: str) -> Client:
    """Certificates come from Dask's own configuration, as for any client."""
    import dask
    from distributed import Client

    shown, has_certificate = redact(scheduler), dask.config.get("distributed.comm.tls.client.cert", None)
    if scheduler.startswith("tls://"):
        if not has_certificate:
            raise InputError(f"{shown} needs a client certificate. {_TLS_ADVICE}")
        isolate_tls_errors()
    try:
        # Dask's default is half a minute; a longer one in the user's configuration is meant.
        wait = dask.config.get("distributed.comm.timeouts.connect")
        return Client(scheduler, timeout=_CONNECT_SECONDS if wait == "30s" else wait)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise _why_unreachable(scheduler, error) from error


def _why_unreachable(scheduler: str, error: Exception) -> Exception:
    """A scheduler that is down may come back, so that is a failure. The rest is bad input."""
    shown, cause = redact(scheduler), error.__cause__
    if isinstance(error, ValueError):
        return InputError(f"{shown} is not a scheduler's address. Give one like tcp://host:8786.")
    is_absent = isinstance(cause, TimeoutError) or "ConnectionRefused" in str(cause)
    if scheduler.startswith("tls://") and not is_absent:
        return InputError(
            f"No Dask scheduler at {shown} accepts this client. Check the address, and that its "
            f"authority signed the certificate. {_TLS_ADVICE}"
        )
    return ClusterError(
        f"No Dask scheduler answers at {shown}. Check that it runs, and the address, which starts with tls:// "
        "only if the cluster uses TLS."
    )


def _start_local(stack: ExitStack, workers: int | None) -> Client:
    import dask
    from dask.system import CPU_COUNT
    from distributed import Client, LocalCluster

    # LocalCluster sets thread counts in the caller's environment.
    stack.callback(_restore_environment, dict(os.environ))
    stack.enter_context(dask.config.set(LEAN_DASK | _PATIENT_DASK))
    local = LocalCluster(
        n_workers=workers or CPU_COUNT, threads_per_worker=1, host="127.0.0.1",
        dashboard_address="127.0.0.1:0", silence_logs=logging.CRITICAL,
        preload=[*dask.config.get("distributed.worker.preload"), _IGNORE_CTRL_C],
    )  # fmt: skip
    stack.callback(_close, local)
    return stack.enter_context(Client(local))


def _close(local: LocalCluster) -> None:
    # A worker that has been told to stop is not gone until its spill is freed, and Dask waits only five seconds.
    with suppress(TimeoutError):
        local.close()


def _restore_environment(saved: dict[str, str]) -> None:
    for name in set(os.environ) - set(saved):
        del os.environ[name]
    os.environ.update(saved)
