"""What turns a job's data into a result that shows itself, and into a finished output folder."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Self

from dredist.findings.collection import findings_of
from dredist.findings.folder import write_rows
from dredist.jobs.result import Result
from dredist.store.output import Folder

if TYPE_CHECKING:
    from matplotlib.figure import Figure


# The report room is imported late throughout: a job that shows nothing need not load it.
class Shown(Result):
    """A public result class derives from this first, and from its job's dataclass second."""

    @classmethod
    def showing(cls, result: Result) -> Self:
        assert dataclasses.is_dataclass(result)
        return cls(**{field.name: getattr(result, field.name) for field in dataclasses.fields(result)})

    def plot(self) -> Figure:
        """The main plot, as a matplotlib figure."""
        from dredist.report import render

        return render.figure(self)

    def _repr_html_(self) -> str:
        from dredist.report import render

        return render.card(self)

    def __repr__(self) -> str:
        from dredist.report import render

        return f"<{type(self).__name__}: {render.headline(self)}>"


def publish(result: Result, folder: Folder | None) -> None:
    """Write the report, and last of all the summary, which marks the folder as finished."""
    if folder is None:
        return
    from dredist.report import render

    if (findings := findings_of(result)) is not None:
        write_rows(findings, folder)
    folder.write_text("report.html", render.page(result, folder.name))
    folder.finish(result.summary())
