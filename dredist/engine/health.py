"""Whether a cluster can do the work: it is there, has workers, runs this dredist and sees the files."""

from __future__ import annotations

import logging
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, WeakSet

from fsspec import AbstractFileSystem

from dredist._version import __version__
from dredist.engine.failures import ClusterError
from dredist.errors import InputError
from dredist.tables.files import redact, shown_name

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger("dredist")
_ANSWER_SECONDS = 10
_WAIT_FOR_FIRST_WORKER, _WAIT_FOR_REPLACEMENT = 10.0, 300.0
_WAIT_FOR_SCHEDULER = 300.0
_WAIT_FOR_QUEUE = 24 * 3600.0
_checked: WeakKeyDictionary[Client, set[str]] = WeakKeyDictionary()
_started: WeakKeyDictionary[Client, WeakSet[object]] = WeakKeyDictionary()
"""The batch jobs whose workers have been seen. Weakly, as a cluster cannot close while its jobs are held."""


def lost_scheduler() -> ClusterError:
    return ClusterError("The connection to the Dask scheduler was lost. Run the job again when it is back.")


@contextmanager
def talking_to(client: Client) -> Iterator[None]:
    """A dead scheduler shows as any of a dozen exceptions, which all become one."""
    if client.status != "running":
        raise lost_scheduler()
    try:
        yield
    except Exception as error:
        if client.status != "running":
            raise lost_scheduler() from error
        raise


class Watch:
    """Checks the cluster now, and again whenever ``look`` is called."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.empty_since: float | None = None
        self.silent_since: float | None = None
        if client not in _checked:
            _require_version({"the scheduler": client.run_on_scheduler(_version_reader())})
            _checked[client] = set()
        self.look()

    def look(self) -> None:
        workers = _workers(self.client)
        if workers is None:
            self._bear_with_silence()
            return
        self.silent_since = None
        if new := sorted(workers.keys() - _checked[self.client]):
            versions = _ask(self.client, _version_reader(), workers=new)
            _require_version({f"worker {address}": version for address, version in versions.items()})
            _checked[self.client].update(new)
        if workers:
            self.empty_since = None
            self._note_started_jobs()
        else:
            self._bear_with_no_workers()

    def _bear_with_silence(self) -> None:
        if self.silent_since is None:
            self.silent_since = time.monotonic()
            log.warning("The Dask scheduler does not answer. Waiting for it.")
        if time.monotonic() - self.silent_since >= _WAIT_FOR_SCHEDULER:
            raise lost_scheduler()

    def _bear_with_no_workers(self) -> None:
        name, had_workers = f"The cluster at {redact(self.client.scheduler.address)}", _checked[self.client]
        default = _WAIT_FOR_REPLACEMENT if had_workers else _WAIT_FOR_FIRST_WORKER
        seconds = _seconds_from_environment("DREDIST_WORKER_WAIT", default)
        if self.empty_since is None:
            self.empty_since = time.monotonic()
            log.warning(f"{name} has no workers. Waiting for one.")
        waited, planned = time.monotonic() - self.empty_since, getattr(self.client.cluster, "plan", None)
        if waited < (max(seconds, _WAIT_FOR_QUEUE) if planned and self._has_queued_jobs() else seconds):
            return
        if planned:
            raise ClusterError(
                f"{name} has had no workers for {waited:.0f} s: its batch jobs have ended, most likely at their "
                "wall time, or never started. Submit new ones with a longer wall time, and run the job again."
            )
        raise ClusterError(
            f"{name} has had no workers for {seconds:g} s. Start some with `dask worker`, "
            "or set DREDIST_WORKER_WAIT to the seconds to wait for them."
        )

    def _jobs(self) -> dict[str, object] | None:
        """What a cluster object has submitted, or None if it does not say. Its ``plan`` includes jobs that ended."""
        jobs = getattr(self.client.cluster, "workers", None)
        return {str(name): job for name, job in jobs.copy().items()} if isinstance(jobs, dict) else None

    def _note_started_jobs(self) -> None:
        if jobs := self._jobs():
            # A job of several processes numbers them after its own name.
            seen = [str(name) for name in self.client.cluster.observed]
            names = {*seen, *(name.rpartition("-")[0] for name in seen)}
            _started.setdefault(self.client, WeakSet()).update(jobs[name] for name in names & jobs.keys())

    def _has_queued_jobs(self) -> bool:
        jobs, started = self._jobs(), _started.get(self.client, ())
        return jobs is None or any(job not in started for job in jobs.values())


def require_visible(client: Client, fs: AbstractFileSystem, path: str, size: int | None = None) -> None:
    """Every worker must find this file, and with this size if one is given."""

    # Nested, so that it is sent whole and runs whatever the worker has installed.
    def obstacle() -> str | None:
        fs.invalidate_cache()
        try:
            return None if fs.size(path) == size or size is None else "it finds another file there"
        except (FileNotFoundError, NotADirectoryError):
            return "it finds no such file"
        except Exception as error:
            is_refused = isinstance(error, PermissionError) or "Credentials" in type(error).__name__
            return "it lacks the permission or the credentials" if is_refused else None

    with talking_to(client):
        blind = {worker: why for worker, why in _ask(client, obstacle).items() if why}
    if blind:
        worker, why = min(blind.items())
        others = f" (and {len(blind) - 1} more)" if len(blind) > 1 else ""
        raise InputError(
            f"Worker {worker}{others} cannot see {shown_name(fs, path)}: {why}. Inputs and --out must be "
            "on storage that every worker reaches by the same path or URL."
        )


def require_same_version(clients: str) -> None:
    """In a task, as a worker may take one before the client has noticed it."""
    if clients != __version__:
        raise _other_version(f"a worker on {socket.gethostname()}", __version__, clients)


def _require_version(versions: dict[str, str | None]) -> None:
    for who, version in versions.items():
        if version != __version__:
            raise _other_version(who, version, __version__)


def _other_version(who: str, theirs: str | None, clients: str) -> InputError:
    has = f"dredist {theirs}" if theirs else "no dredist"
    return InputError(
        f"This is dredist {clients}, but {who} has {has}. "
        "Install the same version on the scheduler and every worker, and restart them."
    )


def _version_reader() -> Callable[[], str | None]:
    # Nested, so that it is sent whole and needs no dredist where it runs.
    def installed() -> str | None:
        try:
            return getattr(import_module("dredist"), "__version__", None)
        except ImportError:
            return None

    return installed


def threads_by_worker(client: Client) -> dict[str, int]:
    with talking_to(client):
        return _workers(client) or {}


def _workers(client: Client) -> dict[str, int] | None:
    """Each worker's threads, or None if the scheduler is too busy to say."""
    with suppress(TimeoutError):
        return client.nthreads(callback_timeout=_ANSWER_SECONDS)
    return None


def _ask(client: Client, question: Callable[[], Any], workers: list[str] | None = None) -> dict[str, Any]:
    """Each worker's answer. One that dies meanwhile is no reason to stop."""
    with suppress(TimeoutError):
        return client.run(question, workers=workers, on_error="ignore", callback_timeout=_ANSWER_SECONDS)
    return {}


def _seconds_from_environment(name: str, default: float) -> float:
    try:
        return float(os.environ.get(name) or default)
    except ValueError:
        raise InputError(f"{name} must be a number of seconds; got {os.environ[name]!r}.") from None
