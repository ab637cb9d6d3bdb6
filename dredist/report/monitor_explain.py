"""What `dredist monitor explain` found in one snapshot."""

from __future__ import annotations

from dredist.monitor.explain import Explanation
from dredist.report.cards import pictures_of
from dredist.report.charts import Picture
from dredist.report.overview import Overview, Section
from dredist.report.text import count_of


def overview(result: Explanation) -> Overview:
    findings = result._findings
    gist = f"{count_of(len(findings), 'finding')}." if findings else "nothing stands out."
    searched = f"Its {count_of(result.rows, 'row')} were searched against {result.reference}."
    details = [searched if result.reference else "No normal snapshot before it is left to search it against."]
    details += [] if result.alert else ["The monitor raised no alert on this snapshot."]
    return Overview(f"{result.name}, {result.snapshot}: {gist}", result.alert, details, findings=findings)


def pictures(result: Explanation) -> list[Picture]:
    gist = overview(result)
    return [each for finding in result._findings for each in pictures_of(gist, finding)]


def sections(result: Explanation) -> list[Section]:
    return []
