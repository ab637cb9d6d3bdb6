"""Running a monitor, with its report."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from dredist.api.results import Shown, publish
from dredist.api.shift import ShiftResult
from dredist.findings.folder import FINDINGS
from dredist.monitor import compare, explain, result, run
from dredist.monitor.cleaning import masked_history
from dredist.monitor.config import read_config
from dredist.monitor.folder import INDEX, ReportFolder
from dredist.monitor.frames import history_dataset, history_frame, incidents_frame
from dredist.store.output import output_folder
from dredist.types import Location

if TYPE_CHECKING:
    import xarray as xr


class MonitorResult(Shown, result.MonitorResult):
    """What ``Monitor.run`` returns: ``alert``, ``new_alerts``, ``problems``, and ``summary()`` for all the rest."""


class Explanation(Shown, explain.Explanation):
    """What ``Monitor.explain`` returns: ``findings``, and ``rows_of`` for the rows of each."""


class Monitor:
    """A lake or a table that is watched on a schedule, as ``dredist monitor`` does it.

    It holds no state of its own: each call reads the configuration and the store again, so it is safe beside
    a scheduled run.

    Parameters
    ----------
    config : str or path
        The monitor's TOML file. ``dredist monitor init`` writes one.

    Examples
    --------
    >>> import pathlib, numpy as np, pandas as pd, dredist
    >>> rng, lake = np.random.default_rng(0), pathlib.Path("lake")
    >>> lake.mkdir()
    >>> for day in range(1, 11):
    ...     amount = np.where(np.arange(200) < (50 if day == 10 else 0), np.nan, rng.normal(20, 3, 200))
    ...     pd.DataFrame({"amount": amount}).to_parquet(lake / f"2024-01-{day:02}.parquet")
    >>> _ = pathlib.Path("orders.toml").write_text('source = { path = "lake", late_after = "never" }')
    >>> monitor = dredist.Monitor("orders.toml")
    >>> monitor.run().alert
    True
    >>> monitor.incidents.loc[0, ["status", "opened", "text"]].tolist()
    ['open', '2024-01-10', 'amount is missing in 25% of rows, usually 0%']
    """

    def __init__(self, config: Location) -> None:
        self._path = read_config(config).path

    def __repr__(self) -> str:
        return f"Monitor({str(self._path)!r})"

    def run(self, *, new_basis: str | None = None) -> MonitorResult:
        """Read and judge the new snapshots, post the messages, and write the report and the metrics.

        Parameters
        ----------
        new_basis : str, optional
            A snapshot's name, or "latest", from which to start afresh.

        Returns
        -------
        MonitorResult
            ``alert`` says whether to page, and ``problems`` names any data that was not judged.
        """
        return run_monitor(self._path, new_basis=new_basis)

    @property
    def history(self) -> pd.DataFrame:
        """A row for each snapshot, indexed by name: its status, figures, incident and first finding."""
        return history_frame(masked_history(read_config(self._path)).state)

    @property
    def incidents(self) -> pd.DataFrame:
        """A row for each incident, oldest first: its id, status, snapshots and first finding."""
        return incidents_frame(masked_history(read_config(self._path)).state.incidents)

    def to_xarray(self) -> xr.Dataset:
        """``history``, with each column's effect.

        Returns
        -------
        xarray.Dataset
            Over ``snapshot``, and for ``column_effect`` also over ``watched``.
        """
        return history_dataset(masked_history(read_config(self._path)).state)

    def compare(
        self, reference: str, current: str, *, out: Location | None = None, overwrite: bool = False
    ) -> ShiftResult:
        """Set one range of snapshots against another, from the store alone.

        Parameters
        ----------
        reference, current : str
            A name, the start of names such as "2024-02", "FIRST..LAST", "latest", or several with commas.
        out : str or path, optional
            A folder for the report.
        overwrite : bool
            Replace finished results in ``out``.

        Returns
        -------
        ShiftResult
            As from ``dredist.shift``.
        """
        return compare_ranges(self._path, str(reference), str(current), out=out, overwrite=overwrite)

    def explain(
        self, snapshot: str = "latest", *, out: Location | None = None, overwrite: bool = False
    ) -> Explanation:
        """Search a snapshot's rows for the slices that differ from the normal snapshots before it.

        Parameters
        ----------
        snapshot : str
            Its name, or "latest".
        out : str or path, optional
            A folder for the report and each finding's rows.
        overwrite : bool
            Replace finished results in ``out``.

        Returns
        -------
        Explanation
            With ``findings`` and ``rows_of``.
        """
        with output_folder(out, overwrite, [FINDINGS]) as folder:
            found = explain.explain_snapshot(read_config(self._path), str(snapshot))
            if folder:
                folder.begin()
            publish(found, folder)
        return Explanation.showing(found)

    def acknowledge(self, incident: str, *, expected: bool = False) -> pd.Series:
        """Stop an incident from paging. It stays in the report until it resolves.

        Parameters
        ----------
        incident : str
            Its id, a snapshot that it holds, or "latest".
        expected : bool
            The change is here to stay: close the incident, and take its snapshots as the new normal.

        Returns
        -------
        pandas.Series
            Its row of ``incidents``.
        """
        found = run.acknowledge_incident(read_config(self._path), publish, str(incident), expected=expected)
        return incidents_frame([found]).iloc[0]


def run_monitor(path: Location, *, new_basis: str | None = None) -> MonitorResult:
    return MonitorResult.showing(run.run_monitor(read_config(path), publish, new_basis=new_basis))


def report_monitor(path: Location, *, out: str | None = None) -> MonitorResult:
    return MonitorResult.showing(run.report_monitor(read_config(path), publish, out=out))


def compare_ranges(
    path: Location, reference: str, current: str, *, out: Location | None = None, overwrite: bool = False
) -> ShiftResult:
    with output_folder(out, overwrite) as folder:
        found = compare.compare_ranges(path, reference, current, folder)
        publish(found, folder)
    return ShiftResult.showing(found)


def explanation_folder(path: Location, snapshot: str) -> str:
    """Where `dredist monitor explain` writes unless it is told."""
    config = read_config(path)
    name = (snapshot == "latest" and masked_history(config).state.newest()) or snapshot
    return f"{config.out}/explain-{re.sub(r'[^0-9A-Za-z_-]', '_', name)}"


def write_index(outcomes: Sequence[tuple[str, MonitorResult | str]], folder: ReportFolder) -> None:
    """One page for many monitors: each one's configuration, with its result or what stopped it."""
    from dredist.report.monitor_index import page

    folder.write_text(INDEX, page(outcomes, folder.name))
