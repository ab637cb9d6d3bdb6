"""Running a monitor, with its report."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from dredist.api.results import Shown, publish
from dredist.api.shift import ShiftResult
from dredist.findings.folder import FINDINGS
from dredist.monitor import compare, explain, result, run
from dredist.monitor.cleaning import masked_history
from dredist.monitor.config import Config, read_config
from dredist.monitor.folder import INDEX, ReportFolder
from dredist.monitor.frames import history_dataset, history_frame, incidents_frame
from dredist.store.output import output_folder
from dredist.types import Location

if TYPE_CHECKING:
    import xarray as xr


class MonitorResult(Shown, result.MonitorResult):
    """What ``Monitor.run`` returns: ``alert``, ``new_alerts``, ``problems``, and ``summary()`` for all the rest."""


class LakeResult(Shown, result.LakeResult):
    """What ``Monitor.run`` returns for a lake: ``alert``, ``problems``, ``summary()``, and each of its ``tables``."""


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
    table : str, optional
        In a lake of several tables, the one that the history, ``compare`` and ``explain`` are of.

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

    def __init__(self, config: Location, *, table: str | None = None) -> None:
        self._path, self._table = _config(config, table).path, table

    def __repr__(self) -> str:
        return f"Monitor({str(self._path)!r}" + f", table={self._table!r}" * bool(self._table) + ")"

    @property
    def _config(self) -> Config:
        return _config(self._path, self._table)

    def run(self, *, new_basis: str | None = None) -> MonitorResult | LakeResult:
        """Read and judge the new snapshots, post the messages, and write the report and the metrics.

        Parameters
        ----------
        new_basis : str, optional
            A snapshot's name, or "latest", from which to start afresh.

        Returns
        -------
        MonitorResult or LakeResult
            ``alert`` says whether to page, and ``problems`` names any data that was not judged.
        """
        return run_monitor(self._path, table=self._table, new_basis=new_basis)

    @property
    def history(self) -> pd.DataFrame:
        """A row for each snapshot, indexed by name: its status, figures, incident and first finding."""
        return history_frame(masked_history(self._config).state)

    @property
    def incidents(self) -> pd.DataFrame:
        """A row for each incident, oldest first: its id, status, snapshots and first finding."""
        return incidents_frame(masked_history(self._config).state.incidents)

    def to_xarray(self) -> xr.Dataset:
        """``history``, with each column's effect.

        Returns
        -------
        xarray.Dataset
            Over ``snapshot``, and for ``column_effect`` also over ``watched``.
        """
        return history_dataset(masked_history(self._config).state)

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
        return compare_ranges(
            self._path, str(reference), str(current), table=self._table, out=out, overwrite=overwrite
        )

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
            found = explain.explain_snapshot(self._config, str(snapshot))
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
        found = run.acknowledge_incident(self._config, _publish, str(incident), expected=expected)
        return incidents_frame(found).iloc[0]


def _config(path: Location, table: str | None) -> Config:
    return read_config(path).member(table)


def _publish(found: run.Outcome, folder: ReportFolder) -> None:
    from dredist.report import render

    folder.write_text(folder.page, render.page(found))
    folder.finish(found.summary())


def _shown(found: run.Outcome) -> MonitorResult | LakeResult:
    if isinstance(found, result.MonitorResult):
        return MonitorResult.showing(found)
    tables = {name: e if isinstance(e, str) else MonitorResult.showing(e) for name, e in found.tables.items()}
    return LakeResult.showing(replace(found, tables={**tables}))


def run_monitor(
    path: Location, *, table: str | None = None, new_basis: str | None = None
) -> MonitorResult | LakeResult:
    return _shown(run.run_monitor(_config(path, table), _publish, new_basis=new_basis))


def report_monitor(
    path: Location, *, table: str | None = None, out: str | None = None
) -> MonitorResult | LakeResult:
    return _shown(run.report_monitor(_config(path, table), _publish, out=out))


def compare_ranges(
    path: Location, reference: str, current: str, *, table: str | None = None, out: Location | None = None,
    overwrite: bool = False,
) -> ShiftResult:  # fmt: skip
    with output_folder(out, overwrite) as folder:
        found = compare.compare_ranges(_config(path, table), reference, current, folder)
        publish(found, folder)
    return ShiftResult.showing(found)


def explanation_folder(path: Location, table: str | None, snapshot: str) -> str:
    """Where `dredist monitor explain` writes unless it is told."""
    config = _config(path, table)
    name = (snapshot == "latest" and masked_history(config).state.newest()) or snapshot
    return f"{config.out}/explain-{re.sub(r'[^0-9A-Za-z_-]', '_', name)}"


def write_index(outcomes: Mapping[str, MonitorResult | LakeResult | str], folder: ReportFolder) -> None:
    """One page for many monitors: by configuration, each one's result or what stopped it."""
    from dredist.report import render

    tables: dict[str, result.MonitorResult | str] = {}
    for config, each in outcomes.items():
        if isinstance(each, LakeResult):
            tables |= {f"{each.name}/{name}": own for name, own in each.tables.items()}
        else:
            tables[config if isinstance(each, str) or each.name in tables else each.name] = each
    folder.write_text(INDEX, render.page(LakeResult("", folder.name, tables)))
