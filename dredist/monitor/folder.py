"""The monitor's output folder."""

from __future__ import annotations

from dredist.errors import InputError
from dredist.store.atomic import write_durably
from dredist.store.output import SUMMARY, Folder

INDEX = "index.html"


class ReportFolder(Folder):
    """Unlike a job's folder it is written again and again, in place, and may hold other things too."""

    def __init__(self, location: str, *, is_index: bool = False) -> None:
        super().__init__(location)
        if self.fs.isfile(self.path):
            raise InputError(f"{self.name} is a file. Give `out` a folder.")
        self.page = INDEX if is_index else "report.html"
        for name, sign in ((SUMMARY, b'"monitor":'), (self.page, b"<title>dredist: monitor")):
            path = f"{self.path}/{name}"
            if self.fs.isfile(path) and (head := self.fs.head(path, 2048)) and sign not in head:
                raise InputError(
                    f"{self.name}/{name} was not written by a monitor. Give `out` another folder."
                )

    def shows(self, alert: bool) -> bool:
        """Whether it has a page, and a summary with this verdict."""
        summary = f"{self.path}/{SUMMARY}"
        is_there = self.fs.isfile(summary) and self.fs.isfile(f"{self.path}/{self.page}")
        return (
            is_there
            and f'"alert": {str(alert).lower()},'.encode()
            in self.fs.head(summary, 512).partition(b'"latest"')[0]
        )

    def write_text(self, name: str, text: str) -> None:
        write_durably(self.fs, f"{self.path}/{name}", text.encode(errors="replace"))
